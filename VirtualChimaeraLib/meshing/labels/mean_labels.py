"""The label volume that most of several subjects agree on, once each is warped to their mean shape."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import ndimage

from ...geometry.grid import Grid
from ...runtime.arrays import Array, Points, Voxels
from . import morphology

_WARP_STRIDE = 5  # voxels between the points at which a warp is evaluated
_LARGEST_VOID = 0.002  # of the organ: a smaller pocket of air is filled

type Warp = Callable[[Points], Points]
# A subject's mask for each label from 1 on, their grid, and the warp from the mean's space to that grid's.
type Voter = tuple[Sequence[Voxels], Grid, Warp]


def votes_on(grid: Grid, voters: Iterable[Voter], count: int) -> Array:
    """The (count + 1, X, Y, Z) numbers of subjects that have each label at each voxel. Label 0 is the outside."""
    votes = np.zeros((count + 1, *grid.shape), np.float32)
    label_values = np.arange(1, count + 1, dtype=np.uint8)
    for masks, subject_grid, warp in voters:
        indices = _warped_indices(grid, warp, subject_grid)
        subject_labels = np.select(list(masks), label_values, default=np.uint8(0))
        warped_labels = ndimage.map_coordinates(subject_labels, indices, order=0, mode="grid-constant")
        for label in range(count + 1):
            votes[label] += warped_labels == label
    return votes


def _warped_indices(grid: Grid, warp: Warp, subject_grid: Grid) -> Array:
    """The (3, X, Y, Z) places of `grid`'s voxels on the subject's grid.

    A warp is smooth and costly, so it is evaluated at a few knots and interpolated linearly between them.
    """
    knot_counts = [size // _WARP_STRIDE + 2 for size in grid.shape]
    knots = np.indices(knot_counts).transpose(1, 2, 3, 0).reshape(-1, 3) * _WARP_STRIDE
    warped_knots = subject_grid.to_indices(warp(grid.to_space(knots)))
    indices = warped_knots.T.reshape(3, *knot_counts).astype(np.float32)
    for axis, size in enumerate(grid.shape, start=1):
        indices = _interpolated_along(axis, indices, size)
    return indices


def _interpolated_along(axis: int, at_knots: Array, size: int) -> Array:
    """The values at `size` voxels along one axis, from those at its knots."""
    knot_below, voxels_past_knot = np.divmod(np.arange(size), _WARP_STRIDE)
    other_axes = [other for other in range(at_knots.ndim) if other != axis]
    shares = np.expand_dims(voxels_past_knot / _WARP_STRIDE, other_axes).astype(np.float32)
    values = at_knots.take(knot_below, axis) * (1 - shares)
    values += at_knots.take(knot_below + 1, axis) * shares
    return values


def likeliest(votes: Array, sigma: float) -> Voxels:
    """The labels with most votes after blurring by `sigma` voxels, each in one piece and with no small voids."""
    blurred = [ndimage.gaussian_filter(label_votes, sigma) for label_votes in votes]
    labels = np.argmax(blurred, axis=0).astype(np.uint8)

    air_pieces, _ = ndimage.label(labels == 0)
    piece_sizes = np.bincount(air_pieces.ravel())
    is_large_piece = piece_sizes > _LARGEST_VOID * np.count_nonzero(labels)
    keeps_label = (air_pieces > 0) & is_large_piece[air_pieces]
    for label in np.unique(labels)[1:]:
        keeps_label |= morphology.largest_piece(labels == label)
    if keeps_label.all():
        return labels
    return labels[morphology.nearest(keeps_label).voxels]
