"""From the JSON that a user typed to the JSON of a whole description."""

from dataclasses import fields

from ..runtime.errors import InputError, blaming
from ..runtime.names import unknown_name
from ..runtime.records import Json
from .description import Anatomy, Extent, SolverRoles, ThickWall, Walls

_RECIPE_KEYS = ("measurements", "landmarks")
_REPLACING_KEYS = ("colours", *_RECIPE_KEYS)  # a list under these is one value, and not a list of regions


def check_keys(stated: Json) -> None:
    """Refuse a mistyped key, at any depth. A value of the wrong form is left for `from_json` to refuse."""
    _check_keys_of(Anatomy, stated)
    walls = _entries(stated).get("walls")
    solver = _entries(stated).get("solver")
    with blaming("walls"):
        _check_keys_of(Walls, walls)
    with blaming("solver"):
        _check_keys_of(SolverRoles, solver)

    thick_walls = _entries(walls).get("thick")
    for name, wall in _entries(thick_walls).items():
        with blaming(f"walls.thick.{name}"):
            _check_keys_of(ThickWall, wall)
    extents = _entries(solver).get("extents")
    for name, extent in _entries(extents).items():
        with blaming(f"solver.extents.{name}"):
            _check_keys_of(Extent, extent)


def _check_keys_of(record: type, stated: Json) -> None:
    keys = [entry.name for entry in fields(record)]
    for key in _entries(stated):
        if key not in keys:
            raise unknown_name(key, "a key", keys)


def _entries(stated: Json) -> dict[str, Json]:
    return stated if isinstance(stated, dict) else {}


def extended(base: dict[str, Json], stated: dict[str, Json]) -> dict[str, Json]:
    """`base` with a user's changes. A recipe that is stated as null stays, but is listed as unmeasured.

    That list is stored with the atlas, and keeps it from gaining the recipe again when it is opened.
    """
    whole = dict(base)
    removed = []
    for key, value in stated.items():
        if key in _RECIPE_KEYS and isinstance(value, dict):
            removed += [name for name, recipe in value.items() if recipe is None]
            value = {name: recipe for name, recipe in value.items() if recipe is not None}
        if key in _REPLACING_KEYS and isinstance(value, dict):
            whole[key] = base[key] | value
        else:
            whole[key] = _merged(base[key], value)
    if not isinstance(whole["unmeasured"], list):
        raise InputError("'unmeasured' must be a list. Correct it.")
    whole["unmeasured"] = whole["unmeasured"] + removed
    return whole


def _merged(base: Json, additions: Json) -> Json:
    """Objects are merged key by key, and lists are joined. Any other value replaces the base's."""
    if isinstance(base, list) and isinstance(additions, list):
        new_items = [item for item in additions if item not in base]
        return base + new_items
    if isinstance(base, dict) and isinstance(additions, dict):
        changed = {key: _merged(base.get(key), value) for key, value in additions.items()}
        return base | changed
    return additions
