"""How well parts meet, and the rigid alignment that makes them meet best."""

import numpy as np
from scipy.spatial.distance import cdist

from ...anatomy.layout import Layout
from ...geometry.similarity import Similarity
from ...runtime.arrays import Array


def seam_pairs(layout: Layout) -> Array:
    """(P, 2): every pair of rows that should coincide."""
    return np.concatenate(list(layout.seams.values()))


def seam_hausdorff_mm(layout: Layout, rows: Array) -> dict[tuple[str, str], float]:
    """The Hausdorff distance between the two sides of each seam."""
    distances = {parts: cdist(rows[pairs[:, 0]], rows[pairs[:, 1]]) for parts, pairs in layout.seams.items()}
    return {parts: float(max(d.min(axis=0).max(), d.min(axis=1).max())) for parts, d in distances.items()}


def rigidly_aligned(layout: Layout, rows: Array, sweeps: int = 12) -> Array:
    """Least-squares rigid alignment of (N, 3) parts on their seams, the first part staying where it is."""
    pairs = seam_pairs(layout)
    own, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    rows = rows.copy()
    for span in list(layout.rows.values())[1:] * sweeps:
        chosen = (own >= span.start) & (own < span.stop)
        if chosen.sum() >= 3:  # a part that touches no other stays where it is
            rows[span] = Similarity.between(rows[own[chosen]], rows[other[chosen]], rigid=True)(rows[span])
    return rows
