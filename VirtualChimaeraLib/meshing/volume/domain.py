"""The regions that a simulation takes, and the names of their surfaces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...anatomy.description import Anatomy, Extent
from ...geometry.mesh import OUTSIDE
from ...runtime.arrays import Indices, Mask
from ...runtime.errors import InputError
from ...runtime.names import unknown_name

TISSUES = ("walls", "blood", "both")
WHOLE = "whole"
_REGION_IDS = 2**16  # more than any anatomy has, so that two ids pack into one number


def extents_of(anatomy: Anatomy) -> list[str]:
    return [WHOLE, *anatomy.solver.extents]


@dataclass(frozen=True, eq=False)
class Domain:
    """One tissue of one extent of an anatomy, such as the walls of the ventricles."""

    anatomy: Anatomy
    tissue: str
    extent: str

    def __post_init__(self) -> None:
        if self.tissue not in TISSUES:
            raise unknown_name(self.tissue, "a tissue", TISSUES)
        extents = extents_of(self.anatomy)
        if self.extent not in extents:
            raise unknown_name(self.extent, "an extent of this atlas", extents)
        if not self.regions:
            raise InputError(f"This atlas has no {self.tissue}. Choose another tissue or format.")

    @cached_property
    def within(self) -> list[str]:
        """The extent's regions, of any tissue."""
        every_part = Extent(list(self.anatomy.parts))
        extent = self.anatomy.solver.extents.get(self.extent, every_part)
        wanted: set[str] = set()
        for part in extent.parts:
            wanted.update(self.anatomy.parts[part])
        wanted.difference_update(extent.without)
        return [region for region in self.anatomy.regions if region in wanted]

    @cached_property
    def regions(self) -> list[str]:
        """Valves go with either tissue: they shut the cavities of the walls, and join the pools of the blood."""
        pools = self.anatomy.pools
        if self.tissue == "walls":
            return [region for region in self.within if region not in pools]
        if self.tissue == "blood":
            return [region for region in self.within if region in pools or region in self.anatomy.valves]
        return list(self.within)

    @cached_property
    def chosen(self) -> Mask:
        """For each of the anatomy's regions, whether the domain has it."""
        return np.isin(self.anatomy.regions, self.regions)

    def surfaces(self, behind: Indices, across: Indices) -> dict[str, Indices]:
        """The faces of each named surface. Each face looks from the region `behind` it into the one `across` it.

        A face has one name at most. One that both sides share is given as the wall sees it.
        """
        region_names = self.anatomy.regions
        pairs = behind.astype(np.int64) * _REGION_IDS + across
        bounds_a_region = self.chosen[behind] & (behind != across)
        pairs_of: dict[str, list[int]] = {}
        for pair in np.unique(pairs[bounds_a_region]).tolist():
            behind_id, across_id = divmod(pair, _REGION_IDS)
            name = self._surface_name(region_names[behind_id], region_names[across_id])
            if name:
                pairs_of.setdefault(name, []).append(pair)

        faces_of = {}
        for name in sorted(pairs_of):
            faces_of[name] = np.flatnonzero(np.isin(pairs, pairs_of[name]))
        return faces_of

    def flow_through(self, across: str) -> str:
        """What the blood's boundary against this region is: an inlet, an outlet or a wall."""
        anatomy = self.anatomy
        if across in anatomy.vessels or across in anatomy.vessels.values():
            return "outlet"
        is_open = across in anatomy.pools or across in anatomy.openings
        if is_open and across not in anatomy.solver.blind_ends:
            return "inlet"
        return "wall"

    def _surface_name(self, behind: str, across: str) -> str | None:
        """None for a face that has no name, or that is named from its other side."""
        pools = self.anatomy.pools
        is_shared = across in self.regions
        if behind in pools and across in pools:
            first, second = sorted((behind, across), key=self.anatomy.regions.index)
            if is_shared and behind != first:
                return None
            return f"{_stem(first)}_{_stem(second)}_opening"
        if across in pools:
            return self._lining_name(pool=across, neighbour=behind)
        if is_shared:
            return None
        if behind in pools:
            return self._lining_name(pool=behind, neighbour=across)
        return self._outer_name(behind, across)

    def _lining_name(self, *, pool: str, neighbour: str) -> str:
        """The name of the surface between a pool and a wall, a valve or a lid."""
        if neighbour in self.anatomy.openings:
            return neighbour
        if neighbour in self.anatomy.valves:
            return f"{neighbour}_{_stem(pool)}"
        if pool in self.anatomy.chambers.values():
            return f"{_stem(pool)}_endocardium"
        return f"{_stem(pool)}_lumen"

    def _outer_name(self, behind: str, across: str) -> str:
        """The name of a part of the domain's boundary that touches no blood."""
        if self.tissue == "blood":
            return f"{behind}_rim"
        if across != OUTSIDE:
            return "cut"
        if behind in self.anatomy.solver.myocardium:
            return "epicardium"
        return f"{behind}_exterior"


def _stem(pool: str) -> str:
    return pool.removesuffix("_blood")
