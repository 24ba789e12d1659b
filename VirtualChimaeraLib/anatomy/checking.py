"""Refusing a description that contradicts itself, with a message that says where and what to do."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ..geometry.mesh import OUTSIDE
from ..runtime.errors import InputError, blaming
from ..runtime.names import unknown_name
from .description import Anatomy
from .recipes import LANDMARK_KINDS, MEASUREMENT_KINDS, NUMBERS, Kind, Recipe, regions_of

_OTHER_COLUMNS = ("id", "status", "reason", "source", "parts", "mirrored", "excluded", "stratum", "assumed", "dice")
_CHANNELS = 3  # red, green and blue


def check_anatomy(anatomy: Anatomy) -> None:
    """Refuse a description that names a part, a region or a kind that it does not have, or an impossible number."""
    for part, regions in anatomy.parts.items():
        if not regions:
            raise InputError(f"parts: {part} has no regions. Give it one, or leave it out.")
    for key, parts in _parts_by_key(anatomy).items():
        with blaming(key):
            _check_known(parts, "one of its parts", anatomy.parts)
    for key, regions in _regions_by_key(anatomy).items():
        with blaming(key):
            _check_known(regions, "a region of its parts", anatomy.regions[1:])
    for part, chamber in anatomy.chambers.items():
        with blaming("chambers"):
            _check_known([chamber], f"a region of {part}", anatomy.parts[part])

    _check_colours(anatomy)
    _check_positive("walls.least_mm", anatomy.walls.least_mm)
    for name, wall in anatomy.walls.thick.items():
        _check_positive(f"walls.thick.{name}.least_mm", wall.least_mm)

    for name, recipe in anatomy.measurements.items():
        with blaming(f"measurements.{name}"):
            if name in _OTHER_COLUMNS:
                raise InputError("tables have another column of that name. Choose another, with its unit at the end.")
            _check_recipe(recipe, MEASUREMENT_KINDS, anatomy.regions)
    for name, recipe in anatomy.landmarks.items():
        with blaming(f"landmarks.{name}"):
            _check_recipe(recipe, LANDMARK_KINDS, anatomy.regions)


def check_recipe_names(anatomy: Anatomy) -> None:
    """For a user's file: refuse a name that stands for two things, and the removal of what is not there."""
    for part, name in anatomy.volume_names.items():
        if name in anatomy.measurements or name in anatomy.unmeasured:
            raise InputError(
                f"{name} is always the volume of the chamber of {part}. Leave it out, or change 'chambers' instead."
            )
    measurements = anatomy.recipes
    for name in anatomy.landmarks:
        if name in measurements:
            raise InputError(f"{name} is both a measurement and a landmark. Rename one of them.")
    removable = [*anatomy.measurements, *anatomy.landmarks]
    _check_known(anatomy.unmeasured, "a measurement or a landmark that can be removed", removable)


def _parts_by_key(anatomy: Anatomy) -> dict[str, list[str]]:
    """The parts that each key of the description refers to."""
    parts = {"chambers": list(anatomy.chambers), "colours": list(anatomy.colours)}
    for name, extent in anatomy.solver.extents.items():
        parts[f"solver.extents.{name}"] = extent.parts
    return parts


def _regions_by_key(anatomy: Anatomy) -> dict[str, list[str]]:
    """The regions that each key of the description refers to, apart from those in chambers and recipes."""
    solver = anatomy.solver
    regions = {
        "pools": anatomy.pools,
        "vessels": [*anatomy.vessels, *anatomy.vessels.values()],
        "openings": [*anatomy.openings, *anatomy.openings.values()],
        "valves": anatomy.valves,
        "solver.myocardium": solver.myocardium,
        "solver.blind_ends": solver.blind_ends,
        "solver.ventricles": [*solver.ventricles, *solver.ventricles.values()],
    }
    for name, wall in anatomy.walls.thick.items():
        regions[f"walls.thick.{name}"] = [name, wall.valve, wall.pool]
    for name, extent in solver.extents.items():
        regions[f"solver.extents.{name}"] = extent.without
    return regions


def _check_known(names: Iterable[str], what: str, known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown_name(name, what, known)


def _check_colours(anatomy: Anatomy) -> None:
    for part in anatomy.parts:
        colour = anatomy.colours.get(part, [])
        is_in_range = all(0 <= value <= 1 for value in colour)
        if len(colour) != _CHANNELS or not is_in_range:
            raise InputError(f"the colour of {part} is not three numbers from 0 to 1. Correct it.")


def _check_positive(what: str, number: float) -> None:
    if not 0 < number < math.inf:
        raise InputError(f"{what} is {number}. Give a number above 0.")


def _check_recipe(recipe: Recipe, kinds: Mapping[str, Kind], regions: tuple[str, ...]) -> None:
    if not recipe:
        raise InputError(f"it is empty. Start it with one of: {', '.join(kinds)}.")
    kind, *arguments = recipe
    _check_known([str(kind)], "a kind", kinds)

    roles = kinds[kind].arguments
    if len(arguments) != len(roles) or not all(map(_has_type_for, roles, arguments)):
        raise InputError(f"{kind} takes {', '.join(roles)}. Give those, in that order.")
    for role, argument in zip(roles, arguments, strict=True):
        _check_argument(role, argument, regions)

    named = regions_of(recipe)
    if len(set(named)) < len(named):
        raise InputError(f"it names a region twice. Give a different one for each of {', '.join(roles)}.")


def _has_type_for(role: str, argument: Any) -> bool:
    if role in NUMBERS:
        return type(argument) in (int, float)  # `isinstance` would let true and false through
    return isinstance(argument, str)


def _check_argument(role: str, argument: Any, regions: tuple[str, ...]) -> None:
    if role == "sign":
        if argument not in (1, -1):
            raise InputError(f"its sign is {argument}. Give 1 for the greatest thickness, or -1 for the least.")
    elif role in NUMBERS:
        _check_positive(role, argument)
    elif role == "outer":
        _check_known([argument], f"{OUTSIDE} or a region of its parts", regions)
    else:
        _check_known([argument], "a region of its parts", regions[1:])


def check_pools(anatomy: Anatomy) -> None:
    """Refuse a pool where tissue is meant, or the reverse, as swapped arguments give.

    This is for a user's file. An organ that was named by its labels alone has no pools, whatever its regions are.
    """
    solver = anatomy.solver
    pools = [*solver.ventricles.values(), *anatomy.openings.values(), *anatomy.vessels]
    tissue = [*solver.ventricles, *solver.myocardium, *anatomy.valves, *anatomy.openings, *anatomy.walls.thick]
    kinds = MEASUREMENT_KINDS | LANDMARK_KINDS
    for kind, *arguments in (*anatomy.measurements.values(), *anatomy.landmarks.values()):
        roles = list(zip(kinds[kind].arguments, arguments, strict=True))
        pools += [region for role, region in roles if role == "pool"]
        tissue += [region for role, region in roles if role == "valve"]
    for region in tissue:
        if region in anatomy.pools:
            raise InputError(f"{region} is a pool, and stands where a wall, a valve or a lid belongs. Check the order.")
    for region in pools:
        if region not in anatomy.pools:
            raise InputError(f"{region} stands where a pool belongs. Check the order, or list it among the pools.")
