"""The regions that a simulation takes, and the names of their surfaces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...anatomy.description import Anatomy, Extent
from ...geometry.mesh import OUTSIDE
from ...runtime.arrays import Array
from ...runtime.errors import InputError

TISSUES = ("walls", "blood", "both")
WHOLE = "whole"


def extents_of(anatomy: Anatomy) -> list[str]:
    return [WHOLE, *anatomy.solver.extents]


@dataclass(frozen=True, eq=False)
class Domain:
    anatomy: Anatomy
    tissue: str
    extent: str

    def __post_init__(self) -> None:
        if self.tissue not in TISSUES:
            raise InputError(f"'{self.tissue}' is not a tissue. Use one of: {', '.join(TISSUES)}.")
        if self.extent not in (extents := extents_of(self.anatomy)):
            raise InputError(f"'{self.extent}' is not an extent of this atlas. Use one of: {', '.join(extents)}.")
        if not self.regions:
            raise InputError(f"This atlas has no {self.tissue}. Choose another tissue or format.")

    @cached_property
    def within(self) -> list[str]:
        """The extent's regions, of any tissue."""
        extent = self.anatomy.solver.extents.get(self.extent, Extent(list(self.anatomy.parts)))
        wanted = {region for part in extent.parts for region in self.anatomy.parts[part]} - set(extent.without)
        return [region for region in self.anatomy.regions if region in wanted]

    @cached_property
    def regions(self) -> list[str]:
        """Valves go with either tissue: they shut the cavities of the walls, and join the pools of the blood."""
        pools = set(self.anatomy.pools)
        left_out = {"walls": pools, "blood": set(self.within) - pools - set(self.anatomy.valves), "both": set()}
        return [region for region in self.within if region not in left_out[self.tissue]]

    @cached_property
    def chosen(self) -> Array:
        """By region id."""
        return np.isin(self.anatomy.regions, self.regions)

    def surfaces(self, own: Array, across: Array) -> dict[str, Array]:
        """The faces of each named surface, among those that look from the regions `own` into those `across`.

        A face has one name at most. One that both sides share is given as the wall sees it.
        """
        names, pairs = self.anatomy.regions, own.astype(np.int64) << 16 | across
        found: dict[str, list[int]] = {}
        for pair in np.unique(pairs[self.chosen[own] & (own != across)]).tolist():
            if name := self._name(names[pair >> 16], names[pair & 0xFFFF]):
                found.setdefault(name, []).append(pair)
        return {name: np.flatnonzero(np.isin(pairs, found[name])) for name in sorted(found)}

    def _name(self, own: str, across: str) -> str | None:
        anatomy, valves, shared = self.anatomy, self.anatomy.valves, across in self.regions
        if own in anatomy.pools and across in anatomy.pools:
            first, second = sorted((own, across), key=anatomy.regions.index)
            return None if shared and own != first else f"{_stem(first)}_{_stem(second)}_opening"
        if own in anatomy.pools or across in anatomy.pools:
            pool, other = (own, across) if own in anatomy.pools else (across, own)
            if shared and own == pool:
                return None
            if other in anatomy.openings or other in valves:
                return other if other in anatomy.openings else f"{other}_{_stem(pool)}"
            return f"{_stem(pool)}_{'endocardium' if pool in anatomy.chambers.values() else 'lumen'}"
        if shared:
            return None
        if self.tissue == "blood":
            return f"{own}_rim"
        if across != OUTSIDE:
            return "cut"
        return "epicardium" if own in anatomy.solver.myocardium else f"{own}_exterior"

    def flow_through(self, across: str) -> str:
        """What the blood's boundary against this region is: an inlet, an outlet or a wall."""
        anatomy = self.anatomy
        if across in (*anatomy.vessels, *anatomy.vessels.values()):
            return "outlet"
        return (
            "inlet"
            if across in (*anatomy.pools, *anatomy.openings) and across not in anatomy.solver.blind_ends
            else "wall"
        )


def _stem(pool: str) -> str:
    return pool.removesuffix("_blood")
