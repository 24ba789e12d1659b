"""How a description states a measurement or a landmark: as its kind, followed by that kind's arguments.

Nothing heavy is imported here. `gauges.py` and `points.py` do the work for each kind.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..geometry.mesh import OUTSIDE

type Recipe = list[Any]  # such as ["mass", "lv_wall", 1.05]


class Surface(NamedTuple):
    """The boundary of a region or, with `against`, only the part of it that touches another."""

    region: str
    against: str = ""
    is_rim: bool = False  # only the line around that part


class Kind(NamedTuple):
    arguments: tuple[str, ...]  # each names a region, unless it is in NUMBERS
    surfaces: Callable[..., list[Surface]]  # from the arguments to what a subject must show


NUMBERS = ("grams_per_ml", "sign")


def _boundary(region: str, *_: Any) -> list[Surface]:
    return [Surface(region)]


def _sides(wall: str, outer: str, inner: str) -> list[Surface]:
    return [Surface(wall, outer), Surface(wall, inner)]


def _rim(valve: str, pool: str) -> list[Surface]:
    return [Surface(valve, pool, is_rim=True)]


def _rim_and_lining(valve: str, pool: str) -> list[Surface]:
    return [*_rim(valve, pool), Surface(pool)]


_AT_A_VALVE = ("valve", "pool")
_OF_A_RIM = ("rim_diameter", "rim_perimeter", "rim_area", "rim_least_width", "rim_greatest_width")

MEASUREMENT_KINDS = {
    "volume": Kind(("region",), _boundary),
    "mass": Kind(("region", "grams_per_ml"), _boundary),
    "thickness": Kind(("wall", "outer", "inner"), _sides),
    "extreme_thickness": Kind(("wall", *_AT_A_VALVE, "sign"), lambda wall, _, pool, sign: _sides(wall, OUTSIDE, pool)),
    "long_axis": Kind(_AT_A_VALVE, _rim_and_lining),
    "sphericity": Kind(_AT_A_VALVE, _rim_and_lining),
    "cavity_diameter": Kind(_AT_A_VALVE, lambda _, pool: _boundary(pool)),
    "root_diameter": Kind(_AT_A_VALVE, lambda _, pool: _boundary(pool)),
    "rim_angle": Kind(("valve", "valve", "pool"), lambda first, second, pool: _rim(first, pool) + _rim(second, pool)),
    **dict.fromkeys(_OF_A_RIM, Kind(_AT_A_VALVE, _rim)),
}
LANDMARK_KINDS = {
    "centre": Kind(_AT_A_VALVE, _rim),
    "apex": Kind(_AT_A_VALVE, _rim_and_lining),
}
_KINDS = MEASUREMENT_KINDS | LANDMARK_KINDS


def surfaces_of(recipe: Recipe) -> list[Surface]:
    kind, *arguments = recipe
    return _KINDS[str(kind)].surfaces(*arguments)


def regions_of(recipe: Recipe) -> list[str]:
    return [argument for argument in recipe[1:] if isinstance(argument, str)]


def contacts_of(recipe: Recipe) -> list[tuple[str, str]]:
    """The pairs of regions that must touch."""
    kind, *arguments = recipe
    pairs = [(surface.region, surface.against) for surface in surfaces_of(recipe) if surface.against]
    named = list(zip(_KINDS[str(kind)].arguments, map(str, arguments), strict=True))
    return pairs + [(valve, dict(named)["pool"]) for role, valve in named if role == "valve"]
