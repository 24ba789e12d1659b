"""Telling a chamber's body from the veins and appendages that its label includes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..geometry.grid import Grid
from ..runtime.arrays import Array

_CELLS_ACROSS = 22  # along the cube root of the label's volume
# A ball rolls about inside the label. Lengths are in its radius, which is this share of the largest that fits.
_BALL = 0.47
_ANTRUM = 0.3  # what lies this near to where it reaches is still the body
_LEAST_LENGTH = 0.6  # of a branch; anything shorter is a corner of the body


@dataclass(frozen=True, eq=False)
class Branches:
    grid: Grid
    numbers: Array  # on the grid: 0 in the body, else the number of the nearest branch, from 1
    ostia: Array  # (N, 3) where each leaves the body
    lengths: list[float]  # in radii of the ball

    @classmethod
    def of(cls, mask: Array, grid: Grid) -> "Branches":
        inside, coarse = _resampled(mask, grid)
        depth = ndimage.distance_transform_edt(inside)
        ball = _BALL * depth.max()
        cores, count = ndimage.label(depth >= ball)
        core = cores == 1 + np.bincount(cores.ravel(), minlength=count + 1)[1:].argmax()
        beyond = ndimage.distance_transform_edt(~core) / ball - 1 - _ANTRUM
        pieces, count = ndimage.label(inside & (beyond > 0), np.ones((3, 3, 3)))
        numbers, ostia, lengths = np.zeros(inside.shape, np.uint8), list[Array](), []
        for number, box in enumerate(ndimage.find_objects(pieces), start=1):
            own = pieces[box] == number
            neck = own & (beyond[box] < 1.5 / ball)
            length = float(beyond[box][own].max())
            if length > _LEAST_LENGTH and neck.any() and len(ostia) < np.iinfo(np.uint8).max:
                lengths.append(length)
                ostia.append(coarse.cropped(box).to_space(np.argwhere(neck).mean(axis=0)))
                numbers[box][own] = len(ostia)
        # Points on the label's boundary may fall just outside it.
        grown = ndimage.grey_dilation(numbers, size=(5, 5, 5))
        return cls(coarse, np.where(inside, numbers, grown * (beyond > 0)), np.reshape(ostia, (-1, 3)), lengths)

    def at(self, points: Array) -> Array:
        """The number of the branch that each point of the label lies in, or 0."""
        cells = self.grid.to_indices(points).round().astype(int).clip(0, np.array(self.grid.shape) - 1)
        return self.numbers[tuple(cells.T)]


def _resampled(mask: Array, grid: Grid) -> tuple[Array, Grid]:
    """On a few cubes, with an empty border."""
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    own = grid.cropped(box)
    cell_mm = np.cbrt(1000 * np.count_nonzero(mask[box]) * grid.voxel_ml) / _CELLS_ACROSS
    stride = cell_mm / own.spacing_mm
    shape = tuple((np.ceil(own.shape / stride).astype(int) + 3).tolist())
    start = -0.5 - stride
    inside = ndimage.affine_transform(mask[box], stride, start, shape, order=0, mode="grid-constant")
    return inside, Grid(shape, own.to_space(start), own.steps * stride[:, None])
