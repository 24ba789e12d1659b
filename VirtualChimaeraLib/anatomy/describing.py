"""Where a description comes from: the bundled heart, a user's file, an atlas, or just the names of some labels."""

import colorsys
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..geometry.mesh import RegionMesh
from ..runtime.errors import InputError, blaming
from ..runtime.names import unknown_name
from ..runtime.records import Json, MalformedError, from_json, to_json
from ..runtime.tables import read_json
from .checking import check_anatomy, check_pools, check_recipe_names
from .description import ASSETS, HEART, Anatomy, Extent, SolverRoles
from .recipes import Recipe, contacts_of, regions_of
from .stated import check_keys, extended

_GOLDEN_TURN = 0.381966  # of the colour wheel: it keeps any number of hues apart
_SATURATION = 0.62
_BRIGHTNESS = 0.8
_COLOUR_DECIMALS = 2


@cache
def heart_anatomy() -> Anatomy:
    """The bundled description of the heart."""
    stated = json.loads((ASSETS / "heart.json").read_bytes())
    return from_json(Anatomy, stated, strict=True)


def organ_anatomy(name: str, labels: Sequence[str]) -> Anatomy:
    """Each label is a part of one solid region."""
    parts = {label: [label] for label in labels}
    chambers = {label: label for label in labels}
    return _coloured(Anatomy(name, parts, chambers=chambers))


def with_further_parts(anatomy: Anatomy, labels: Sequence[str]) -> Anatomy:
    """Each label is added as a part of one solid region, whose volume is measured."""
    parts = dict(anatomy.parts)
    measurements = dict(anatomy.measurements)
    for label in labels:
        parts[label] = [*anatomy.parts.get(label, []), label]
        measurements[f"{label}_volume_ml"] = ["volume", label]
    return _coloured(replace(anatomy, parts=parts, measurements=measurements))


def read_anatomy(path: Path) -> Anatomy:
    """A user's description. One that `extends` the heart states only what it adds, replaces or removes."""
    with blaming(path):
        stated = read_json(path)
        check_keys(stated)
        if isinstance(stated, dict) and stated.get("extends"):
            if stated["extends"] != HEART:
                raise unknown_name(stated["extends"], "a bundled description", [HEART])
            stated = extended(to_json(heart_anatomy()), stated)
        try:
            anatomy = _coloured(from_json(Anatomy, stated, strict=True))
        except MalformedError as error:
            raise InputError(f"{error}. See the example in docs/anatomy.md.") from error
        check_anatomy(anatomy)
        check_pools(anatomy)
        check_recipe_names(anatomy)
    return _without_the_impossible(anatomy)


def stored_anatomy(stored: Json) -> Anatomy:
    """An atlas's description, with the measurements and landmarks that the bundled heart has gained since."""
    anatomy = from_json(Anatomy, stored, strict=True)
    is_older = "extends" not in stored  # it has no valves, walls, recipes or solver roles either
    if is_older:
        anatomy = _with_the_hearts_roles(anatomy)
    if anatomy.is_heart or is_older:
        anatomy = _with_the_hearts_recipes(anatomy)
        anatomy = _without_the_impossible(anatomy)
    check_anatomy(anatomy)
    return anatomy


def _with_the_hearts_roles(anatomy: Anatomy) -> Anatomy:
    """Every older atlas took these from the heart, as far as it had those regions. Its name said if it was one."""
    heart = heart_anatomy()
    extends = HEART if anatomy.name == HEART else ""
    return replace(anatomy, valves=heart.valves, walls=heart.walls, solver=heart.solver, extends=extends)


def _with_the_hearts_recipes(anatomy: Anatomy) -> Anatomy:
    """Where both have a name, the atlas's recipe stays."""
    heart = heart_anatomy()
    measurements = heart.measurements | anatomy.measurements
    landmarks = heart.landmarks | anatomy.landmarks
    return replace(anatomy, measurements=measurements, landmarks=landmarks)


def restricted(anatomy: Anatomy, regions: Collection[str]) -> Anatomy:
    """With only these regions. Vessels have no lids then, and end where their labels do."""
    parts = {}
    for part, part_regions in anatomy.parts.items():
        kept = _among(part_regions, regions)
        if kept:
            parts[part] = kept
    smaller = replace(
        anatomy,
        parts=parts,
        chambers={part: region for part, region in anatomy.chambers.items() if region in regions},
        pools=_among(anatomy.pools, regions),
        vessels={},
        openings={},
        colours={part: anatomy.colours[part] for part in parts},
    )
    # If a user's recipe were merely dropped, its namesake in the heart would take its place when the atlas is opened.
    lost = [name for name, recipe in _named_recipes(smaller) if not _has_regions(smaller, regions_of(recipe))]
    return _with_unmeasured(smaller, lost)


def measurable_on(mesh: RegionMesh, anatomy: Anatomy) -> Anatomy:
    """Without the measurements, landmarks and thick walls that need a surface which `mesh` lacks."""
    recipes = _named_recipes(anatomy)
    if not recipes and not anatomy.walls.thick:
        return anatomy
    touching = mesh.touching_regions()

    def all_touch(pairs: Iterable[tuple[str, str]]) -> bool:
        return all(frozenset(pair) in touching for pair in pairs)

    lacking = [name for name, recipe in recipes if not all_touch(contacts_of(recipe))]
    thick = {}
    for name, wall in anatomy.walls.thick.items():
        if all_touch([(name, wall.pool), (wall.valve, wall.pool)]):
            thick[name] = wall
    walls = replace(anatomy.walls, thick=thick)
    return _with_unmeasured(replace(anatomy, walls=walls), lacking)


def _named_recipes(anatomy: Anatomy) -> list[tuple[str, Recipe]]:
    return [*anatomy.measurements.items(), *anatomy.landmarks.items()]


def _with_unmeasured(anatomy: Anatomy, names: Iterable[str]) -> Anatomy:
    unmeasured = list(dict.fromkeys([*anatomy.unmeasured, *names]))
    return _without_the_impossible(replace(anatomy, unmeasured=unmeasured))


def _without_the_impossible(anatomy: Anatomy) -> Anatomy:
    """Without the roles and recipes that name a region which the parts lack, and the recipes that are unmeasured."""
    thick = {}
    for name, wall in anatomy.walls.thick.items():
        if _has_regions(anatomy, [name, wall.valve, wall.pool]):
            thick[name] = wall
    return replace(
        anatomy,
        valves=_among(anatomy.valves, anatomy.regions),
        walls=replace(anatomy.walls, thick=thick),
        measurements=_possible_recipes(anatomy, anatomy.measurements),
        landmarks=_possible_recipes(anatomy, anatomy.landmarks),
        solver=_possible_solver_roles(anatomy),
    )


def _possible_recipes(anatomy: Anatomy, recipes: Mapping[str, Recipe]) -> dict[str, Recipe]:
    possible = {}
    for name, recipe in recipes.items():
        if name not in anatomy.unmeasured and _has_regions(anatomy, regions_of(recipe)):
            possible[name] = recipe
    return possible


def _possible_solver_roles(anatomy: Anatomy) -> SolverRoles:
    solver = anatomy.solver
    regions = anatomy.regions

    ventricles = {wall: pool for wall, pool in solver.ventricles.items() if _has_regions(anatomy, [wall, pool])}
    first_wall = next(iter(solver.ventricles), None)
    if first_wall not in ventricles:
        ventricles = {}  # the others' fibres are laid from the first

    extents = {}
    for name, extent in solver.extents.items():
        if all(part in anatomy.parts for part in extent.parts):
            extents[name] = Extent(extent.parts, without=_among(extent.without, regions))

    return SolverRoles(
        myocardium=_among(solver.myocardium, regions),
        blind_ends=_among(solver.blind_ends, regions),
        ventricles=ventricles,
        extents=extents,
    )


def _has_regions(anatomy: Anatomy, regions: Iterable[str]) -> bool:
    return set(regions).issubset(anatomy.regions)


def _among(names: Iterable[str], kept: Collection[str]) -> list[str]:
    return [name for name in names if name in kept]


def _coloured(anatomy: Anatomy) -> Anatomy:
    """With a colour for each part that has none."""
    colours = {}
    for index, part in enumerate(anatomy.parts):
        hue = (index * _GOLDEN_TURN) % 1
        colour = colorsys.hsv_to_rgb(hue, _SATURATION, _BRIGHTNESS)
        colours[part] = [round(value, _COLOUR_DECIMALS) for value in colour]
    return replace(anatomy, colours=colours | anatomy.colours)
