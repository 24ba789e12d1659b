"""An organ's description: the only place that says what its regions mean. Each atlas embeds one."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from ..geometry.mesh import OUTSIDE
from ..runtime.errors import InputError
from ..runtime.files import file_stem
from .recipes import Recipe, Surface, surfaces_of

ASSETS = Path(__file__).parents[1] / "assets"
HEART = "heart"
LEAST_REGIONS = 2
MOST_REGIONS = 60  # a layout gives each part one bit of a 64-bit number
_NAME_PATTERN = r"[a-z][a-z0-9_]{0,47}"
_POOL_WHITENESS = 0.35  # the share of white that is mixed into a pool's colour


@dataclass(frozen=True)
class ThickWall:
    """A ventricle's wall, whose apical four fifths have a least thickness of their own."""

    least_mm: float
    valve: str  # at its base
    pool: str


@dataclass(frozen=True)
class Walls:
    """How thin the walls of a plausible shape may be."""

    least_mm: float = 0.5  # for a shape that is at least as large as the atlas
    thick: dict[str, ThickWall] = field(default_factory=dict)  # by region


@dataclass(frozen=True)
class Extent:
    """A piece of the organ that can be exported alone."""

    parts: list[str]
    without: list[str] = field(default_factory=list)  # regions of those parts


@dataclass(frozen=True)
class SolverRoles:
    """What the regions are to a simulation."""

    myocardium: list[str] = field(default_factory=list)  # walls whose outside is the epicardium
    blind_ends: list[str] = field(default_factory=list)  # lids through which nothing flows
    ventricles: dict[str, str] = field(default_factory=dict)  # wall -> pool, for fibres; the first has the septum
    extents: dict[str, Extent] = field(default_factory=dict)


@dataclass(frozen=True)
class Anatomy:
    """Its fields are the keys of a user's file, which docs/anatomy.md explains."""

    name: str
    parts: dict[str, list[str]]  # part -> its regions; the first part anchors composition
    chambers: dict[str, str] = field(default_factory=dict)  # part -> the region whose volume is reported for it
    pools: list[str] = field(default_factory=list)  # regions that hold fluid
    vessels: dict[str, str] = field(default_factory=dict)  # pool that goes on beyond the atlas -> the lid that ends it
    openings: dict[str, str] = field(default_factory=dict)  # lid -> the pool that it closes
    valves: list[str] = field(default_factory=list)
    colours: dict[str, list[float]] = field(default_factory=dict)  # part -> red, green, blue in 0..1
    walls: Walls = field(default_factory=Walls)
    measurements: dict[str, Recipe] = field(default_factory=dict)  # beside the chambers' volumes
    landmarks: dict[str, Recipe] = field(default_factory=dict)  # named places, unlike `Atlas.landmarks`: see points.py
    solver: SolverRoles = field(default_factory=SolverRoles)
    unmeasured: list[str] = field(default_factory=list)  # recipes that were removed, or whose surfaces the atlas lacks
    extends: str = ""  # the bundled description, if any, whose later measurements and landmarks this one gains

    def __post_init__(self) -> None:
        for name in (self.name, *self.parts, *self.regions, *self.measurements, *self.landmarks, *self.solver.extents):
            _check_name(name)
        has_outside = any(OUTSIDE in regions for regions in self.parts.values())
        region_count = len(self.regions[1:])
        if has_outside or not LEAST_REGIONS <= region_count <= MOST_REGIONS:
            raise InputError(
                f"An atlas has {LEAST_REGIONS} to {MOST_REGIONS} regions, and none is called {OUTSIDE}. "
                "Check the labels."
            )

    @property
    def is_heart(self) -> bool:
        return self.extends == HEART

    @property
    def regions(self) -> tuple[str, ...]:
        """The outside, and then each region once, in the order of the parts. A mesh numbers its regions so."""
        listed = chain.from_iterable(self.parts.values())
        return (OUTSIDE, *dict.fromkeys(listed))

    @property
    def labelled_regions(self) -> tuple[str, ...]:
        """The regions that a subject's label can stand for. A vein's label stands for the lid where it ends."""
        vessel_lids = self.vessels.values()
        return tuple(region for region in self.regions[1:] if region not in vessel_lids)

    @property
    def volume_names(self) -> dict[str, str]:
        """For each part that has a chamber, the name of that chamber's measurement."""
        return {part: f"{part}_volume_ml" for part in self.chambers}

    @property
    def recipes(self) -> dict[str, Recipe]:
        """Every measurement by name, in the order of a table's columns. The chambers' volumes come first."""
        volumes: dict[str, Recipe] = {}
        for part, name in self.volume_names.items():
            volumes[name] = ["volume", self.chambers[part]]
        return volumes | self.measurements

    def shown_with(self, measured: Iterable[str]) -> list[str]:
        """The measurements that rest on no other surfaces than some `measured` ones do.

        So a subject or a model that is older than a measurement can still be known to show it.
        """
        surfaces = {name: set(surfaces_of(recipe)) for name, recipe in self.recipes.items()}
        seen: set[Surface] = set()
        for name in measured:
            seen.update(surfaces.get(name, ()))
        return [name for name, needed in surfaces.items() if needed <= seen]

    def weighed_walls(self, parts: Collection[str]) -> dict[str, str]:
        """The walls of some parts whose mass is measured, by the name of that measurement."""
        regions = set(chain.from_iterable(self.parts[part] for part in parts))
        walls = {}
        for name, (kind, region, *_) in self.measurements.items():
            if kind == "mass" and region in regions:
                walls[name] = region
        return walls

    def unseen_walls(self, parts: Collection[str], measured: Collection[str]) -> list[str]:
        """The muscle of those parts whose blood alone was labelled, going by what could be `measured`."""
        walls = self.weighed_walls(parts)
        return [wall for name, wall in walls.items() if name not in measured]

    def part_of(self, region: str) -> str:
        """The first part that holds `region`."""
        return next(part for part, regions in self.parts.items() if region in regions)

    def wall_of(self, pool: str) -> str | None:
        """The region around a pool, going by their names: lv_wall for lv_blood."""
        wall = f"{pool.removesuffix('_blood')}_wall"
        return wall if wall in self.regions else None

    def shows_a_chamber(self, regions: Iterable[str]) -> bool:
        """Whether any of them is a chamber's blood or muscle, unlike a vessel or a valve."""
        return not set(regions).isdisjoint([*self.chambers.values(), *self.solver.myocardium])

    def colour_of(self, region: str) -> list[float]:
        return self.colours[self.part_of(region)]

    def shade_of(self, region: str) -> list[float]:
        """The part's colour, and paler for a pool, so that it shows against its wall."""
        colour = self.colour_of(region)
        if region in self.pools:
            return [_POOL_WHITENESS + (1 - _POOL_WHITENESS) * value for value in colour]
        return colour


def _check_name(name: str) -> None:
    """These names go into file names, tables, solvers' decks and pages."""
    is_plain_word = re.fullmatch(_NAME_PATTERN, name) is not None
    if not is_plain_word or file_stem(name) != name:
        raise InputError(
            f"{name!r} cannot name an organ, a part or anything in them. "
            "Use a short word of a to z, digits and _ that starts with a letter."
        )
