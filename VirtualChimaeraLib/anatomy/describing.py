"""Where a description comes from: the bundled heart, a user's file, an atlas, or just the names of some labels."""

import colorsys
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..geometry.mesh import OUTSIDE, RegionMesh
from ..runtime.errors import InputError, blaming
from ..runtime.names import unknown_name
from ..runtime.records import Json, MalformedError, from_json, to_json
from ..runtime.tables import read_json
from .description import ASSETS, HEART, Anatomy, Extent, SolverRoles, Walls
from .recipes import LANDMARK_KINDS, MEASUREMENT_KINDS, NUMBERS, Kind, Recipe, contacts_of, regions_of

_GOLDEN_TURN = 0.381966  # keeps any number of hues apart
_SATURATION, _BRIGHTNESS = 0.62, 0.8


@cache
def heart_anatomy() -> Anatomy:
    return from_json(Anatomy, json.loads((ASSETS / "heart.json").read_bytes()), strict=True)


def organ_anatomy(name: str, labels: Sequence[str]) -> Anatomy:
    """Each label is a part of one solid region."""
    parts = {label: [label] for label in labels}
    return _coloured(Anatomy(name, parts, chambers={label: label for label in labels}))


def with_further_parts(anatomy: Anatomy, labels: Sequence[str]) -> Anatomy:
    """Each label is added as a part of one solid region, whose volume is measured."""
    parts = anatomy.parts | {label: [*anatomy.parts.get(label, []), label] for label in labels}
    volumes: dict[str, Recipe] = {f"{label}_volume_ml": ["volume", label] for label in labels}
    return _coloured(replace(anatomy, parts=parts, measurements=anatomy.measurements | volumes))


def read_anatomy(path: Path) -> Anatomy:
    """A user's description. One that `extends` the heart states only what it adds."""
    with blaming(path):
        stated = read_json(path)
        if isinstance(stated, dict) and stated.get("extends"):
            if stated["extends"] != HEART:
                raise unknown_name(stated["extends"], "a bundled description", [HEART])
            stated = _merged(to_json(heart_anatomy()), stated)
        try:
            anatomy = _coloured(from_json(Anatomy, stated, strict=True))
        except MalformedError as error:
            raise InputError(f"{error}. See the manual's example of an anatomy.") from error
        check_anatomy(anatomy)
    return anatomy


def _merged(base: Json, additions: Json, key: str = "") -> Json:
    """Objects are merged, and lists of regions are joined. A colour or a recipe replaces its namesake."""
    if isinstance(base, list) and isinstance(additions, list):
        return base + [item for item in additions if item not in base]
    if not (isinstance(base, dict) and isinstance(additions, dict)):
        return additions
    if key in ("colours", "measurements", "landmarks"):
        return base | additions
    return base | {name: _merged(base.get(name), value, name) for name, value in additions.items()}


def stored_anatomy(stored: Json) -> Anatomy:
    """An atlas's description, with the measurements and landmarks that the bundled heart has gained since."""
    anatomy = from_json(Anatomy, stored, strict=True)
    heart = heart_anatomy()
    if "extends" not in stored:
        # In format 1 every atlas took all the rest from the heart, as far as it had those regions.
        extends = HEART if anatomy.name == HEART else ""
        anatomy = replace(anatomy, valves=heart.valves, walls=heart.walls, solver=heart.solver, extends=extends)
    if "extends" not in stored or anatomy.is_heart:
        anatomy = replace(
            anatomy,
            measurements=heart.measurements | anatomy.measurements,
            landmarks=heart.landmarks | anatomy.landmarks,
        )
        anatomy = _with_roles_in(anatomy, anatomy.regions)
    check_anatomy(anatomy)
    return anatomy


def restricted(anatomy: Anatomy, regions: Collection[str]) -> Anatomy:
    """With only these regions. Vessels have no lids then, and end where their labels do."""
    kept = {part: _among(its_regions, regions) for part, its_regions in anatomy.parts.items()}
    parts = {part: its_regions for part, its_regions in kept.items() if its_regions}
    smaller = replace(
        anatomy,
        parts=parts,
        chambers={part: region for part, region in anatomy.chambers.items() if region in regions},
        pools=_among(anatomy.pools, regions),
        vessels={},
        openings={},
        colours={part: anatomy.colours[part] for part in parts},
    )
    return _with_roles_in(smaller, smaller.regions)


def measurable_on(mesh: RegionMesh, anatomy: Anatomy) -> Anatomy:
    """Without the measurements and landmarks that need a surface which `mesh` lacks."""
    touching = mesh.touching_regions()
    recipes = anatomy.measurements | anatomy.landmarks
    lacking = [name for name, recipe in recipes.items() if not touching.issuperset(map(frozenset, contacts_of(recipe)))]
    return _with_roles_in(replace(anatomy, unmeasured=[*anatomy.unmeasured, *lacking]), anatomy.regions)


def _with_roles_in(anatomy: Anatomy, regions: Collection[str]) -> Anatomy:
    """Without all that names another region, or is unmeasured."""

    def possible(recipes: Mapping[str, Recipe]) -> dict[str, Recipe]:
        measured = {name: recipe for name, recipe in recipes.items() if name not in anatomy.unmeasured}
        return {name: recipe for name, recipe in measured.items() if set(regions_of(recipe)) <= set(regions)}

    walls, solver = anatomy.walls, anatomy.solver
    thick = {name: wall for name, wall in walls.thick.items() if {name, wall.valve, wall.pool} <= set(regions)}
    ventricles = {wall: pool for wall, pool in solver.ventricles.items() if {wall, pool} <= set(regions)}
    if list(ventricles)[:1] != list(solver.ventricles)[:1]:
        ventricles = {}  # the others' fibres are laid from the first
    extents = {
        name: Extent(extent.parts, _among(extent.without, regions))
        for name, extent in solver.extents.items()
        if set(extent.parts) <= set(anatomy.parts)
    }
    return replace(
        anatomy,
        valves=_among(anatomy.valves, regions),
        walls=Walls(walls.least_mm, thick),
        measurements=possible(anatomy.measurements),
        landmarks=possible(anatomy.landmarks),
        solver=SolverRoles(_among(solver.myocardium, regions), _among(solver.blind_ends, regions), ventricles, extents),
    )


def _among(names: Iterable[str], kept: Collection[str]) -> list[str]:
    return [name for name in names if name in kept]


def _coloured(anatomy: Anatomy) -> Anatomy:
    """With a colour for each part that has none."""
    colours = {}
    for index, part in enumerate(anatomy.parts):
        hue = index * _GOLDEN_TURN % 1
        colours[part] = [round(value, 2) for value in colorsys.hsv_to_rgb(hue, _SATURATION, _BRIGHTNESS)]
    return replace(anatomy, colours=colours | anatomy.colours)


def check_anatomy(anatomy: Anatomy) -> None:
    """Refuse a description that names a part, a region or a kind that it does not have."""
    solver, thick = anatomy.solver, anatomy.walls.thick
    parts = [
        *anatomy.chambers,
        *anatomy.colours,
        *(part for extent in solver.extents.values() for part in extent.parts),
    ]
    for part in parts:
        if part not in anatomy.parts:
            raise unknown_name(part, "one of its parts", anatomy.parts)
    for part in anatomy.parts:
        colour = anatomy.colours.get(part, [])
        if len(colour) != 3 or not all(0 <= value <= 1 for value in colour):
            raise InputError(f"the colour of {part} is not three numbers from 0 to 1. Correct it.")

    regions = [*anatomy.chambers.values(), *anatomy.pools, *anatomy.valves, *solver.myocardium, *solver.blind_ends]
    for pairs in (anatomy.vessels, anatomy.openings, solver.ventricles):
        regions += [*pairs, *pairs.values()]
    regions += [region for name, wall in thick.items() for region in (name, wall.valve, wall.pool)]
    regions += [region for extent in solver.extents.values() for region in extent.without]
    for region in regions:
        if region not in anatomy.regions[1:]:
            raise unknown_name(region, "a region of its parts", anatomy.regions[1:])

    for recipes, kinds in ((anatomy.measurements, MEASUREMENT_KINDS), (anatomy.landmarks, LANDMARK_KINDS)):
        for name, recipe in recipes.items():
            with blaming(name):
                _check_recipe(recipe, kinds, anatomy.regions)


def _check_recipe(recipe: Recipe, kinds: Mapping[str, Kind], regions: Collection[str]) -> None:
    kind, *arguments = recipe or [""]
    if str(kind) not in kinds:
        raise unknown_name(kind, "a kind", kinds)
    roles = kinds[str(kind)].arguments
    wanted = [float if role in NUMBERS else str for role in roles]
    given = [float if type(argument) is int else type(argument) for argument in arguments]
    if given != wanted:
        raise InputError(f"{kind} takes {', '.join(roles)}. Give those, in that order.")
    for role, argument in zip(roles, arguments, strict=True):
        if role not in NUMBERS and (argument not in regions or (argument == OUTSIDE and role != "outer")):
            raise unknown_name(argument, "a region of its parts", list(regions)[1:])
