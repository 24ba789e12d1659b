"""Where veins meet a subject's chambers, and which of the atlas's mouths each of those places is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..anatomy.atlas import Atlas
from ..anatomy.mouths import Mouth, mouths_of
from ..geometry.grid import Grid
from ..geometry.rasterise import enclosed
from ..geometry.similarity import Similarity
from ..inputs.branches import Branches
from ..runtime.arrays import Matrix, Point, Points

_FARTHEST = 0.5  # of the atlas's radius: an ostium that is farther from a mouth is not that mouth
_NAMED_COST = -1  # of a pair whose ostium's label names the mouth; less than that of any distance
_UNPAIRED_COST = 1  # of a pair that is too far apart, or that cannot be
_POUCH_VOXELS_PER_RADIUS = 30  # of the grid on which the atlas's own branches are found
_LINING_PER_POUCH = 12  # one in this many of the vertices of a chamber's lining makes a pouch's mouth


@dataclass(frozen=True, eq=False)
class Ostium:
    """A place where something opens into one of the subject's pools."""

    centre: Point  # in the subject's space
    pool: str
    region: str = ""  # the lid that its label names, if it has one
    is_hole: bool = False  # in an open surface, where it may be a valve too
    branch: int = 0  # its number among the branches of its pool's label, from 1; 0 if it is no branch


class Pairing(NamedTuple):
    """The mouth that an ostium is taken for."""

    mouth: Mouth
    gap: float  # between the two, as a share of the farthest that is allowed

    @property
    def is_pouch(self) -> bool:
        return not self.mouth.region


def paired_ostia(atlas: Atlas, ostia: Sequence[Ostium], points: Points, pose: Similarity) -> dict[int, Pairing]:
    """By index of `ostia`, the mouth of each on the atlas's placement `points`. Those without one are left out.

    Within each pool, no mouth is used twice, and the sum of the squared gaps is the least possible.
    """
    pairings = {}
    for pool in dict.fromkeys(ostium.pool for ostium in ostia):
        indices = [index for index, ostium in enumerate(ostia) if ostium.pool == pool]
        pool_ostia = [ostia[index] for index in indices]
        mouths = [mouth for mouth in mouths_of(atlas) + _pouches_of(atlas) if mouth.pool == pool]

        ostium_centres = np.array([ostium.centre for ostium in pool_ostia])
        mouth_centres = np.array([points[mouth.face].mean(axis=0) for mouth in mouths])
        gaps = cdist(pose(ostium_centres), mouth_centres) / (_FARTHEST * atlas.radius_mm)
        costs = _pairing_costs(pool_ostia, mouths, gaps)
        rows, columns = linear_sum_assignment(costs)
        for row, column in zip(rows, columns, strict=True):
            if costs[row, column] < _UNPAIRED_COST:
                pairings[indices[row]] = Pairing(mouths[column], float(gaps[row, column]))
    return pairings


def _pairing_costs(ostia: Sequence[Ostium], mouths: Sequence[Mouth], gaps: Matrix) -> Matrix:
    """The cost of taking each row's ostium for each column's mouth."""
    costs = gaps.clip(max=1) ** 2
    for row, ostium in enumerate(ostia):
        for column, mouth in enumerate(mouths):
            if ostium.region and ostium.region == mouth.region:
                costs[row, column] = _NAMED_COST
            elif not _may_pair_by_distance(ostium, mouth):
                costs[row, column] = _UNPAIRED_COST
    return costs


def _may_pair_by_distance(ostium: Ostium, mouth: Mouth) -> bool:
    if ostium.region:  # Its label says which mouth it is.
        return False
    if ostium.is_hole:  # It is a vein or a valve, but a pouch is closed.
        return bool(mouth.region)
    return not mouth.is_valve


@lru_cache(maxsize=4)
def _pouches_of(atlas: Atlas) -> list[Mouth]:
    """The atlas's own branches, such as the right atrium's appendage, as mouths without a lid."""
    mesh = atlas.mesh
    pools_with_veins = dict.fromkeys(mouth.pool for mouth in mouths_of(atlas) if not mouth.is_valve)
    pouches = []
    for pool in pools_with_veins:
        lining = mesh.vertices_of([pool])
        grid = Grid.around(mesh.points[lining], spacing_mm=atlas.radius_mm / _POUCH_VOXELS_PER_RADIUS, margin_mm=0)
        mask = enclosed(mesh.points, mesh.boundary([pool]), grid)
        for centre in Branches.of(mask, grid).ostia:
            nearest_first = np.linalg.norm(mesh.points[lining] - centre, axis=1).argsort()
            around = lining[nearest_first[: len(lining) // _LINING_PER_POUCH]]
            pouches.append(Mouth(region="", pool=pool, is_valve=False, face=around, rim=around))
    return pouches
