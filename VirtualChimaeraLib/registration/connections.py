"""Arteries whose labels leave the wrong ventricle. A fit can follow them closely, so its Dice does not tell."""

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.mouths import mouths_of
from ..geometry.mesh import area_vectors
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Array

# A label may also brush against a neighbour, across a wall that was not outlined.
_OVER_ITS_OWN, _LEAST_SHARE_OF_VALVE = 2.0, 0.25


def misconnected(atlas: Atlas, segmentation: Segmentation, size: float) -> list[str]:
    """Each fault in words. `size` is the subject's, over the atlas's."""
    masks, mouths, faults = segmentation.masks, [mouth for mouth in mouths_of(atlas) if mouth.is_valve], []
    outlets = {mouth.region: mouth.pool for mouth in mouths if mouth.pool in atlas.anatomy.vessels}
    sources = {own.region: own.pool for own in mouths if own.region in outlets and own.pool != outlets[own.region]}
    sources = {valve: pool for valve, pool in sources.items() if (pool,) in masks}
    for valve, own in sources.items():
        if (vessel := masks.get((outlets[valve],))) is None:
            continue
        areas_mm2 = {pool: _contact_mm2(vessel, masks[pool,], segmentation) for pool in sources.values()}
        face = area_vectors(size * atlas.mesh.points, atlas.mesh.interface(valve, own))
        least_mm2 = max(_OVER_ITS_OWN * areas_mm2[own], _LEAST_SHARE_OF_VALVE * np.linalg.norm(face.sum(axis=0)))
        faults += [f"{outlets[valve]} leaves from {pool}" for pool, area in areas_mm2.items() if area > least_mm2]
    return faults


def _contact_mm2(first: Array, second: Array, segmentation: Segmentation) -> float:
    """The area of the voxel faces that two masks share."""
    total_mm2, grid = 0.0, segmentation.grid
    for axis, spacing_mm in enumerate(grid.spacing_mm):
        a, b = np.moveaxis(first, axis, 0), np.moveaxis(second, axis, 0)
        total_mm2 += np.count_nonzero(a[1:] & b[:-1] | a[:-1] & b[1:]) * 1000 * grid.voxel_ml / spacing_mm
    return float(total_mm2)
