"""Points of a subject at which certain vertices of the atlas belong."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ..anatomy.atlas import Atlas
from ..anatomy.mouths import mouths_of
from ..geometry.similarity import Similarity
from ..inputs.evidence import Evidence
from ..runtime.arrays import Indices, Point, Points, Values

OSTIUM_TRUST = 1  # the middle of a vein's mouth is the measure for the others
_HINGE_TRUST = 4  # a point that someone marked is surer
_EMPTY_SLICE_TRUST = 0.3  # readers differ by a slice


@dataclass(frozen=True, eq=False)
class Anchor:
    """The mean of some vertices belongs at a point of the subject."""

    vertices: Indices
    target: Point  # in the subject's space
    trust: float
    direction: Point | None = None  # the only one in which it holds, if there is one


def hinge_anchors(atlas: Atlas, valve: str, hinges: Points, points: Points, pose: Similarity) -> list[Anchor]:
    """Each marked hinge of a valve holds the nearest vertex of the valve's rims, on the atlas's placement `points`."""
    rims = np.concatenate([mouth.rim for mouth in mouths_of(atlas) if mouth.region == valve])
    nearest = cdist(pose(hinges), points[rims]).argmin(axis=1)
    return [Anchor(rims[[index]], hinge, _HINGE_TRUST) for index, hinge in zip(nearest, hinges, strict=True)]


def empty_slice_anchors(atlas: Atlas, evidence: Evidence, points: Points) -> list[Anchor]:
    """A chamber that ends in a stack's last labelled slice hardly reaches the empty one beyond it.

    `points` are the atlas's vertices in the subject's space. A chamber that reaches farther is drawn back.
    """
    segmentation = evidence.segmentation
    if segmentation is None or segmentation.slice_axis is None:
        return []
    axis = segmentation.slice_axis
    grid = segmentation.grid
    heights = grid.to_indices(points)[:, axis]  # in slices

    anchors = []
    for end in (0, -1):
        if not (segmentation.empty_ends[end] and segmentation.cut_ends[axis, end]):
            continue
        outwards = -1 if end == 0 else 1
        empty_height = -1 if end == 0 else grid.shape[axis]
        for pool in atlas.anatomy.chambers.values():
            mask = segmentation.masks.get((pool,))
            if mask is None or not mask.take(end, axis).any():
                continue
            tip = _end_of_chamber(atlas, pool, heights, outwards)
            past_empty = heights[tip].mean() - empty_height
            if outwards * past_empty > 0:
                target = points[tip].mean(axis=0) - past_empty * grid.steps[axis]
                anchors.append(Anchor(tip, target, _EMPTY_SLICE_TRUST, direction=evidence.slice_normals[0]))
    return anchors


def _end_of_chamber(atlas: Atlas, pool: str, heights: Values, outwards: int) -> Indices:
    """The vertices at which a chamber ends, going up the stack if `outwards` is 1 and down it if -1.

    Readers leave out a slice that lies mostly beyond the inflow valve, so the valve's middle counts at the base.
    """
    lining = atlas.mesh.vertices_of([pool])
    valves = [mouth for mouth in mouths_of(atlas) if mouth.pool == pool and mouth.is_valve]
    if valves:
        inflow = valves[0].face
        above_middle = heights[inflow].mean() - heights[lining].mean()
        if outwards * above_middle > 0:
            return inflow
    outermost = (outwards * heights[lining]).argmax()
    return lining[[outermost]]
