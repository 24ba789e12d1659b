"""Noticing that two subjects are the same scan."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from ..geometry.similarity import Similarity
from ..runtime.arrays import Points
from .atlas import Atlas

_LANDMARKS = 24  # the first of the atlas's, which are the farthest apart
_DECIMALS = 4
_SAME = 0.016  # root-mean-square difference, as a share of the atlas's radius; different people differ by 0.04 or more


def signature_of(atlas: Atlas, points: Points) -> list[float]:
    """A few positions that do not depend on pose. The fit's size counts."""
    landmarks = atlas.landmarks[:_LANDMARKS]
    pose = Similarity.between(points[landmarks], atlas.mesh.points[landmarks], rigid=True)
    positions = pose(points[landmarks]) / atlas.radius_mm
    signature: list[float] = positions.ravel().round(_DECIMALS).tolist()
    return signature


def originals(signatures: Sequence[Sequence[float]]) -> dict[int, int]:
    """For each duplicate, the index of the earliest subject that it repeats."""
    if len(signatures) < 2:
        return {}
    greatest_distance = _SAME * np.sqrt(_LANDMARKS)
    pairs = KDTree(signatures).query_pairs(greatest_distance)
    earliest_last = sorted(pairs, reverse=True)  # so that the earliest overwrites the others
    return {later: earlier for earlier, later in earliest_last}
