"""An organ's description: the only place that says what its regions mean."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..geometry.mesh import OUTSIDE

ASSETS = Path(__file__).parents[1] / "assets"


@dataclass(frozen=True)
class Anatomy:
    name: str
    parts: dict[str, list[str]]  # part -> its regions; the first part anchors composition
    chambers: dict[str, str]  # part -> the region whose volume is reported for it
    pools: list[str]  # regions that hold fluid
    vessels: dict[str, str]  # pool that goes on beyond the atlas -> the lid that ends it
    openings: dict[str, str]  # lid -> the pool that it closes
    colours: dict[str, list[float]]  # part -> red, green, blue in 0..1

    @property
    def regions(self) -> tuple[str, ...]:
        return (OUTSIDE, *dict.fromkeys(region for regions in self.parts.values() for region in regions))

    @property
    def labelled_regions(self) -> tuple[str, ...]:
        """The regions that a subject's label can stand for. A lid is not the vessel that it is named after."""
        return tuple(region for region in self.regions[1:] if region not in self.openings)

    def measurements(self) -> dict[str, list[Any]]:
        """By name: the kind of gauge, and its arguments."""
        volumes = {f"{part}_volume_ml": ["volume", region] for part, region in self.chambers.items()}
        known = json.loads((ASSETS / "heart_measurements.json").read_bytes())
        return volumes | {
            name: gauge
            for name, gauge in known.items()
            if all(a in self.regions for a in gauge[1:] if isinstance(a, str))
        }

    def part_of(self, region: str) -> str:
        """The first part that holds `region`."""
        return next(part for part, regions in self.parts.items() if region in regions)

    def colour_of(self, region: str) -> list[float]:
        return self.colours[self.part_of(region)]


def heart_anatomy() -> Anatomy:
    return Anatomy(**json.loads((ASSETS / "heart.json").read_bytes()))
