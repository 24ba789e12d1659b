"""How well parts meet, and the rigid alignment that makes them meet best."""

import numpy as np
from scipy.spatial.distance import cdist

from ...anatomy.layout import Layout
from ...geometry.similarity import Similarity
from ...runtime.arrays import Array, Points
from ..parts import LEAST_POINTS_FOR_POSE


def seam_pairs(layout: Layout) -> Array:
    """(P, 2): every pair of rows that should coincide."""
    return np.concatenate(list(layout.seams.values()))


def seam_hausdorff_mm(layout: Layout, rows: Points) -> dict[tuple[str, str], float]:
    """The Hausdorff distance between the two sides of each seam."""
    hausdorff_mm = {}
    for parts, pairs in layout.seams.items():
        distances = cdist(rows[pairs[:, 0]], rows[pairs[:, 1]])
        from_first = distances.min(axis=1).max()
        from_second = distances.min(axis=0).max()
        hausdorff_mm[parts] = float(max(from_second, from_first))
    return hausdorff_mm


def rigidly_aligned(layout: Layout, rows: Points, sweeps: int = 12) -> Points:
    """Aligns (N, 3) parts rigidly on their seams, by least squares.

    Each sweep moves every part in turn onto its neighbours. The first part stays where it is.
    """
    pairs = seam_pairs(layout)
    seam_rows, partner_rows = np.concatenate([pairs, pairs[:, ::-1]]).T
    moving_spans = list(layout.rows.values())[1:]
    aligned = rows.copy()
    for _ in range(sweeps):
        for span in moving_spans:
            in_part = (seam_rows >= span.start) & (seam_rows < span.stop)
            if in_part.sum() < LEAST_POINTS_FOR_POSE:
                continue  # A part that touches no other stays where it is.
            seam = aligned[seam_rows[in_part]]
            partners = aligned[partner_rows[in_part]]
            move = Similarity.between(seam, partners, rigid=True)
            aligned[span] = move(aligned[span])
    return aligned
