"""Filling a stack of closed outlines, as a structure set holds them, into masks."""

from collections.abc import Sequence

import numpy as np

from ..geometry.grid import Grid
from ..runtime.arrays import Matrix, Points, Voxels
from .contours import Contour, Planes, checked_radius, planes_of
from .evidence import NO_SLICE
from .segmentation import Patch, Segmentation

_LEAST_SLICES = 3
_PARALLEL_COSINE = 0.9999  # planes within about 0.8° of each other are parallel
_MOST_UNEVENNESS = 0.1  # of the spacing: how far an outline may lie from its evenly spaced slice
_PIXELS_ACROSS = 300  # along the longer side of the outlines' extent
_MARGIN_VOXELS = 2  # on every side, so that no mask seems cut off by the grid


def filled_stack(outlines: Sequence[Contour]) -> Segmentation | None:
    """Closed outlines as masks, if they lie on every one of some evenly spaced, parallel slices."""
    planes = planes_of(outlines, checked_radius(outlines))
    if not _are_parallel(planes):
        return None
    grid, outlines_in_voxels = _on_a_grid(outlines, planes)
    heights = np.array([points[:, 2].mean() for points in outlines_in_voxels])
    if np.abs(heights - heights.round()).max() > _MOST_UNEVENNESS:
        return None

    slices = heights.round().astype(int)
    masks = {outline.structure: np.zeros(grid.shape, bool) for outline in outlines}
    for outline, points, index in zip(outlines, outlines_in_voxels, slices, strict=True):
        area = _polygon_mask(points[:, :2], grid.shape[:2])
        masks[outline.structure][:, :, index] ^= area  # so an outline inside another is a hole
    if any(_skips_slices(mask) for mask in masks.values()):
        return None
    patches = [Patch.whole(structure, mask) for structure, mask in masks.items()]
    return Segmentation.of(patches, grid)


def _are_parallel(planes: Planes) -> bool:
    if len(planes.normals) < _LEAST_SLICES or NO_SLICE in planes.of_contours:
        return False
    cosines = np.abs(planes.normals @ planes.normals[0])
    return bool(cosines.min() >= _PARALLEL_COSINE)


def _on_a_grid(outlines: Sequence[Contour], planes: Planes) -> tuple[Grid, list[Points]]:
    """A grid with a slice for each plane, and each outline's points in its voxels."""
    _, _, basis = np.linalg.svd(planes.normals[:1])
    axes = basis[::-1]  # two rows that lie in the planes, and then their normal
    turned_outlines = [outline.points @ axes.T for outline in outlines]
    turned_points = np.concatenate(turned_outlines)
    low = turned_points.min(axis=0)
    extent_mm = turned_points.max(axis=0) - low

    pixel_mm = extent_mm[:2].max() / _PIXELS_ACROSS
    slice_mm = extent_mm[2] / (len(planes.normals) - 1)
    spacing_mm = np.array([pixel_mm, pixel_mm, slice_mm])
    spare_voxels = 2 * _MARGIN_VOXELS + 1.5  # one more voxel than there are steps, and a half to round
    shape = (extent_mm / spacing_mm + spare_voxels).astype(int)
    origin = (low - _MARGIN_VOXELS * spacing_mm) @ axes
    grid = Grid(tuple(shape.tolist()), origin, steps=axes * spacing_mm[:, None])
    return grid, [(points - low) / spacing_mm + _MARGIN_VOXELS for points in turned_outlines]


def _skips_slices(mask: Voxels) -> bool:
    """Whether the structure is outlined on one slice only, or mostly not on neighbouring ones."""
    used = np.flatnonzero(mask.any(axis=(0, 1)))
    return len(used) < 2 or bool(np.median(np.diff(used)) > 1)


def _polygon_mask(corners: Matrix, shape: tuple[int, ...]) -> Matrix:
    """The pixels inside a polygon of (N, 2) corners: those before which an odd number of its edges cross their row."""
    starts = corners
    ends = np.roll(corners, -1, axis=0)
    all_rows = np.arange(shape[0])[:, None]
    crosses_row = (starts[:, 0] <= all_rows) != (ends[:, 0] <= all_rows)  # (rows, edges)
    rows, edges = np.nonzero(crosses_row)

    row_steps, column_steps = (ends - starts)[edges].T
    start_rows, start_columns = starts[edges].T
    exact_columns = start_columns + (rows - start_rows) * column_steps / row_steps
    columns = np.ceil(exact_columns).astype(int)
    crossing_counts = np.zeros(shape, int)
    np.add.at(crossing_counts, (rows, columns), 1)
    return crossing_counts.cumsum(axis=1) % 2 == 1
