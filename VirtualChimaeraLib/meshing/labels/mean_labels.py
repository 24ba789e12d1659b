"""The label volume that most of several subjects agree on, once each is warped to their mean shape."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import ndimage

from ...geometry.grid import Grid
from ...runtime.arrays import Array
from . import morphology

_WARP_STRIDE = 5  # voxels between the points at which a warp is evaluated
_LARGEST_VOID = 0.002  # of the organ: a smaller pocket of air is filled

# A mask for each label from 1 on, their grid, and the map from the mean's space to that grid's.
Voter = tuple[Sequence[Array], Grid, Callable[[Array], Array]]


def votes_on(grid: Grid, voters: Iterable[Voter], count: int) -> Array:
    """(count + 1, *shape): how many subjects have each label at each voxel."""
    votes = np.zeros((count + 1, *grid.shape), np.float32)
    sparse = np.indices([size // _WARP_STRIDE + 2 for size in grid.shape]).transpose(1, 2, 3, 0) * _WARP_STRIDE
    for masks, own_grid, warp in voters:
        indices = own_grid.to_indices(warp(grid.to_space(sparse.reshape(-1, 3)))).T.reshape(3, *sparse.shape[:3])
        for axis, size in enumerate(grid.shape, start=1):
            below, share = np.divmod(np.arange(size), _WARP_STRIDE)
            share = np.expand_dims(share / _WARP_STRIDE, [other for other in range(4) if other != axis]).astype("f4")
            indices = indices.astype("f4", copy=False)
            indices = indices.take(below, axis) * (1 - share) + indices.take(below + 1, axis) * share
        labels = np.select(list(masks), np.arange(1, count + 1, dtype=np.uint8), np.uint8(0))
        sampled = ndimage.map_coordinates(labels, indices, order=0, mode="grid-constant")
        for label, own in enumerate(votes):
            own += sampled == label
    return votes


def likeliest(votes: Array, sigma: float) -> Array:
    """After blurring by `sigma` voxels, with each label in one piece and no small voids."""
    labels = np.argmax([ndimage.gaussian_filter(own, sigma) for own in votes], axis=0).astype(np.uint8)
    air = ndimage.label(labels == 0)[0]
    settled = (air > 0) & (np.bincount(air.ravel()) > _LARGEST_VOID * np.count_nonzero(labels))[air]
    for label in np.unique(labels)[1:]:
        settled |= morphology.largest_piece(labels == label)
    return labels if settled.all() else labels[morphology.nearest(settled)[1]]
