"""Telling a chamber's body from the veins and appendages that its label includes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..geometry.grid import Grid
from ..runtime.arrays import Indices, Point, Points, Voxels
from .segmentation import ALL_NEIGHBOURS

_CELLS_ACROSS = 22  # along the cube root of the label's volume
_BORDER_CELLS = 3  # added along each axis, so that both ends are empty
_NECK_CELLS = 1.5  # the thickness of the layer of a branch whose middle is its ostium
_GROWTH_CELLS = 5  # the width of the window by which branches are grown out of the label
_MOST_BRANCHES = np.iinfo(np.uint8).max

# A ball rolls about inside the label. The lengths below are in radii of that ball.
_BALL_SHARE = 0.47  # its radius, as a share of that of the largest ball that fits
_ANTRUM = 0.3  # what lies this near to where it reaches is still the body
_LEAST_LENGTH = 0.6  # of a branch; anything shorter is a corner of the body


@dataclass(frozen=True, eq=False)
class Branches:
    grid: Grid
    numbers: Voxels  # 0 in the body, else the number of the nearest branch, from 1
    ostia: Points  # where each branch leaves the body
    lengths: list[float]  # in radii of the ball

    @classmethod
    def of(cls, mask: Voxels, grid: Grid) -> "Branches":
        """The branches are the long pieces of the label that a ball of radius r cannot reach.

        The core is where the ball's centre can go. A voxel at distance d from it lies d / r - 1 - antrum beyond the
        body, and a branch's length is the most that any of its voxels does.
        """
        inside, coarse_grid = _resampled(mask, grid)
        depth = ndimage.distance_transform_edt(inside)
        ball_radius = _BALL_SHARE * depth.max()
        core = _largest_piece(depth >= ball_radius)
        beyond_body = ndimage.distance_transform_edt(~core) / ball_radius - 1 - _ANTRUM
        is_beyond = beyond_body > 0
        pieces, _ = ndimage.label(inside & is_beyond, ALL_NEIGHBOURS)

        numbers = np.zeros(inside.shape, np.uint8)
        ostia: list[Point] = []
        lengths = []
        for piece_number, box in enumerate(ndimage.find_objects(pieces), start=1):
            piece = pieces[box] == piece_number
            neck = piece & (beyond_body[box] < _NECK_CELLS / ball_radius)
            length = float(beyond_body[box][piece].max())
            if length > _LEAST_LENGTH and neck.any() and len(ostia) < _MOST_BRANCHES:
                neck_middle = np.argwhere(neck).mean(axis=0)
                ostia.append(coarse_grid.cropped(box).to_space(neck_middle))
                lengths.append(length)
                numbers[box][piece] = len(ostia)

        # Points on the label's boundary may fall just outside it, so the numbers reach a little farther.
        grown = ndimage.grey_dilation(numbers, size=_GROWTH_CELLS)
        numbers = np.where(is_beyond & ~inside, grown, numbers)
        return cls(coarse_grid, numbers, np.reshape(ostia, (-1, 3)), lengths)

    def at(self, points: Points) -> Indices:
        """The number of the branch that each point of the label lies in, or 0."""
        nearest_cells = self.grid.to_indices(points).round().astype(int)
        last_cell = np.array(self.grid.shape) - 1
        cells = nearest_cells.clip(0, last_cell)
        return self.numbers[tuple(cells.T)]


def _largest_piece(mask: Voxels) -> Voxels:
    pieces, count = ndimage.label(mask)
    sizes = np.bincount(pieces.ravel(), minlength=count + 1)
    largest = 1 + sizes[1:].argmax()  # piece 0 is the background
    return pieces == largest


def _resampled(mask: Voxels, grid: Grid) -> tuple[Voxels, Grid]:
    """The mask on a coarse grid of cubes, with an empty border."""
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    cropped = grid.cropped(box)
    volume_mm3 = 1000 * np.count_nonzero(mask[box]) * grid.voxel_ml
    cell_mm = np.cbrt(volume_mm3) / _CELLS_ACROSS
    stride = cell_mm / cropped.spacing_mm  # voxels to a cell
    cell_counts = np.ceil(cropped.shape / stride).astype(int) + _BORDER_CELLS
    shape = tuple(cell_counts.tolist())
    start = -0.5 - stride  # one cell before the edge of the first voxel
    inside = ndimage.affine_transform(mask[box], stride, start, shape, order=0, mode="grid-constant")
    return inside, Grid(shape, cropped.to_space(start), cropped.steps * stride[:, None])
