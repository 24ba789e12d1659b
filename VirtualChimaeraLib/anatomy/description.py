"""An organ's description: the only place that says what its regions mean. Each atlas embeds one."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..geometry.mesh import OUTSIDE
from ..runtime.errors import InputError
from ..runtime.files import file_stem
from .recipes import Recipe, surfaces_of

ASSETS = Path(__file__).parents[1] / "assets"
HEART = "heart"
MOST_REGIONS = 60


@dataclass(frozen=True)
class ThickWall:
    """A ventricle's wall, whose apical four fifths have a least thickness of their own."""

    least_mm: float
    valve: str  # at its base
    pool: str


@dataclass(frozen=True)
class Walls:
    least_mm: float = 0.5  # for a shape that is at least as large as the atlas
    thick: dict[str, ThickWall] = field(default_factory=dict)  # by region


@dataclass(frozen=True)
class Extent:
    """A piece of the organ that can be exported alone."""

    parts: list[str]
    without: list[str] = field(default_factory=list)  # regions of those parts


@dataclass(frozen=True)
class SolverRoles:
    myocardium: list[str] = field(default_factory=list)  # walls whose outside is the epicardium
    blind_ends: list[str] = field(default_factory=list)  # lids through which nothing flows
    ventricles: dict[str, str] = field(default_factory=dict)  # wall -> pool, for fibres; the first has the septum
    extents: dict[str, Extent] = field(default_factory=dict)


@dataclass(frozen=True)
class Anatomy:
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
    landmarks: dict[str, Recipe] = field(default_factory=dict)
    solver: SolverRoles = field(default_factory=SolverRoles)
    unmeasured: list[str] = field(default_factory=list)  # measurements and landmarks whose surfaces the atlas lacks
    extends: str = ""  # the bundled description, if any, whose later measurements and landmarks this one gains

    def __post_init__(self) -> None:
        # These names go into file names, tables, solvers' decks and pages.
        for name in (self.name, *self.parts, *self.regions, *self.measurements, *self.landmarks, *self.solver.extents):
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,47}", name) or file_stem(name) != name:
                raise InputError(f"'{name}' cannot name an organ or a part. Use a short word of a to z, digits and _.")
        has_outside = any(OUTSIDE in regions for regions in self.parts.values())
        if has_outside or not 2 <= len(self.regions) - 1 <= MOST_REGIONS:
            raise InputError(
                f"An atlas has 2 to {MOST_REGIONS} regions, and none is called {OUTSIDE}. Check the labels."
            )

    @property
    def is_heart(self) -> bool:
        return self.extends == HEART

    @property
    def regions(self) -> tuple[str, ...]:
        return (OUTSIDE, *dict.fromkeys(region for regions in self.parts.values() for region in regions))

    @property
    def labelled_regions(self) -> tuple[str, ...]:
        """The regions that a subject's label can stand for. A vein's label stands for the lid where it ends."""
        return tuple(region for region in self.regions[1:] if region not in self.vessels.values())

    @property
    def volume_names(self) -> dict[str, str]:
        """part -> the measurement of its chamber."""
        return {part: f"{part}_volume_ml" for part in self.chambers}

    @property
    def recipes(self) -> dict[str, Recipe]:
        """Every measurement by name, in the order of a table's columns. The chambers' volumes come first."""
        volumes: dict[str, Recipe] = {name: ["volume", self.chambers[part]] for part, name in self.volume_names.items()}
        return volumes | self.measurements

    def shown_with(self, measured: Iterable[str]) -> list[str]:
        """The measurements that rest on no other surfaces than some `measured` ones do.

        So a subject or a model that is older than a measurement can still be known to show it.
        """
        surfaces = {name: set(surfaces_of(recipe)) for name, recipe in self.recipes.items()}
        seen = {surface for name in measured for surface in surfaces.get(name, ())}
        return [name for name, needed in surfaces.items() if needed <= seen]

    def weighed_walls(self, parts: Collection[str]) -> dict[str, str]:
        """The measurement of each wall's mass in some parts -> that wall."""
        regions = {region for part in parts for region in self.parts[part]}
        masses = {name: str(recipe[1]) for name, recipe in self.measurements.items() if recipe[0] == "mass"}
        return {name: wall for name, wall in masses.items() if wall in regions}

    def unseen_walls(self, parts: Collection[str], measured: Collection[str]) -> list[str]:
        """The muscle of those parts whose blood alone was labelled, going by what could be `measured`."""
        return [wall for name, wall in self.weighed_walls(parts).items() if name not in measured]

    def part_of(self, region: str) -> str:
        """The first part that holds `region`."""
        return next(part for part, regions in self.parts.items() if region in regions)

    def colour_of(self, region: str) -> list[float]:
        return self.colours[self.part_of(region)]

    def shade_of(self, region: str) -> list[float]:
        """The part's colour, and paler for a pool, so that it shows against its wall."""
        colour = self.colour_of(region)
        if region in self.pools:
            return [0.35 + 0.65 * value for value in colour]
        return colour
