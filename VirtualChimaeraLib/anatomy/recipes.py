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
    """What a kind of recipe takes, and what its value rests on."""

    arguments: tuple[str, ...]  # the role of each; it names a region, unless it is in NUMBERS
    surfaces: Callable[..., list[Surface]]  # from the arguments to what a subject must show


NUMBERS = ("grams_per_ml", "sign")


def _boundary(region: str) -> list[Surface]:
    return [Surface(region)]


def _weighed_boundary(region: str, grams_per_ml: float) -> list[Surface]:
    return _boundary(region)


def _sides(wall: str, outer: str, inner: str) -> list[Surface]:
    return [Surface(wall, against=outer), Surface(wall, against=inner)]


def _sides_of_ventricle(wall: str, valve: str, pool: str, sign: int) -> list[Surface]:
    return _sides(wall, outer=OUTSIDE, inner=pool)


def _lining(valve: str, pool: str) -> list[Surface]:
    """The valve only places a section of the pool, so a subject need not show it."""
    return _boundary(pool)


def _rim(valve: str, pool: str) -> list[Surface]:
    return [Surface(valve, against=pool, is_rim=True)]


def _rim_and_lining(valve: str, pool: str) -> list[Surface]:
    return _rim(valve, pool) + _boundary(pool)


def _two_rims(first_valve: str, second_valve: str, pool: str) -> list[Surface]:
    return _rim(first_valve, pool) + _rim(second_valve, pool)


MEASUREMENT_KINDS = {
    "volume": Kind(("region",), _boundary),
    "mass": Kind(("region", "grams_per_ml"), _weighed_boundary),
    "thickness": Kind(("wall", "outer", "inner"), _sides),
    "extreme_thickness": Kind(("wall", "valve", "pool", "sign"), _sides_of_ventricle),
    "long_axis": Kind(("valve", "pool"), _rim_and_lining),
    "sphericity": Kind(("valve", "pool"), _rim_and_lining),
    "cavity_diameter": Kind(("valve", "pool"), _lining),
    "root_diameter": Kind(("valve", "pool"), _lining),
    "rim_angle": Kind(("valve", "valve", "pool"), _two_rims),
    "rim_diameter": Kind(("valve", "pool"), _rim),
    "rim_perimeter": Kind(("valve", "pool"), _rim),
    "rim_area": Kind(("valve", "pool"), _rim),
    "rim_least_width": Kind(("valve", "pool"), _rim),
    "rim_greatest_width": Kind(("valve", "pool"), _rim),
}
LANDMARK_KINDS = {
    "centre": Kind(("valve", "pool"), _rim),
    "apex": Kind(("valve", "pool"), _rim_and_lining),
}
_KINDS = MEASUREMENT_KINDS | LANDMARK_KINDS


def surfaces_of(recipe: Recipe) -> list[Surface]:
    """The surfaces that a subject must show for the recipe's value to be its own, and not an assumption."""
    kind, *arguments = recipe
    return _KINDS[kind].surfaces(*arguments)


def regions_of(recipe: Recipe) -> list[str]:
    """The regions that the recipe names."""
    arguments = recipe[1:]
    return [argument for argument in arguments if isinstance(argument, str)]


def contacts_of(recipe: Recipe) -> list[tuple[str, str]]:
    """The pairs of regions that must touch on an atlas for the recipe to be worked out there."""
    kind, *arguments = recipe
    roles = _KINDS[kind].arguments
    contacts = [(surface.region, surface.against) for surface in surfaces_of(recipe) if surface.against]
    for role, argument in zip(roles, arguments, strict=True):
        if role == "valve":
            pool = arguments[roles.index("pool")]
            contacts.append((argument, pool))
    return contacts
