"""An organ's description: the only place that says what its regions mean."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..geometry.mesh import OUTSIDE
from ..runtime.errors import InputError
from ..runtime.files import file_stem

ASSETS = Path(__file__).parents[1] / "assets"
MOST_REGIONS = 60


@dataclass(frozen=True)
class Anatomy:
    name: str
    parts: dict[str, list[str]]  # part -> its regions; the first part anchors composition
    chambers: dict[str, str]  # part -> the region whose volume is reported for it
    pools: list[str]  # regions that hold fluid
    vessels: dict[str, str]  # pool that goes on beyond the atlas -> the lid that ends it
    openings: dict[str, str]  # lid -> the pool that it closes
    colours: dict[str, list[float]]  # part -> red, green, blue in 0..1
    unmeasured: list[str] = field(default_factory=list)  # measurements that need a surface which the atlas lacks

    def __post_init__(self) -> None:
        # These names go into file names, solvers' decks and pages.
        for name in (self.name, *self.parts, *self.regions):
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,47}", name) or file_stem(name) != name:
                raise InputError(f"'{name}' cannot name an organ or a part. Use a short word of a to z, digits and _.")
        if not 2 <= len(self.regions) - 1 <= MOST_REGIONS or any(OUTSIDE in own for own in self.parts.values()):
            raise InputError(
                f"An atlas has 2 to {MOST_REGIONS} regions, and none is called {OUTSIDE}. Check the labels."
            )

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

    def measurements(self) -> dict[str, list[Any]]:
        """By name: the kind of gauge, and its arguments."""
        volumes = {name: ["volume", self.chambers[part]] for part, name in self.volume_names.items()}
        known = json.loads((ASSETS / "heart_measurements.json").read_bytes())
        return volumes | {
            name: gauge
            for name, gauge in known.items()
            if name not in self.unmeasured and all(a in self.regions for a in gauge[1:] if isinstance(a, str))
        }

    def weighed_walls(self, parts: Collection[str]) -> dict[str, str]:
        """The measurement of each wall's mass in some parts -> that wall."""
        regions = {region for part in parts for region in self.parts[part]}
        masses = {name: gauge[1] for name, gauge in self.measurements().items() if gauge[0] == "mass"}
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
        return [0.35 + 0.65 * value if region in self.pools else value for value in self.colour_of(region)]


def heart_anatomy() -> Anatomy:
    return Anatomy(**json.loads((ASSETS / "heart.json").read_bytes()))
