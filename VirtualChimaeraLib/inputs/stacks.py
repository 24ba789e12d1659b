"""Filling a stack of closed outlines, as a structure set holds them, into masks."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..geometry.grid import Grid
from ..runtime.arrays import Matrix, Points
from .account import Account, Entry
from .contours import Contour, checked_radius, planes_of
from .evidence import Evidence
from .filled import Filled, evidence_of_filled
from .slices import Levels, stacked

_LEAST_SLICES = 3
_PARALLEL_COSINE = 0.9999  # planes within about 0.8° of each other are parallel
_MOST_WARP = 0.2  # of the spacing: how far an outline may leave its slice
_THICKEST_BRIDGED_MM = 5.0  # uneven or skipped slices that lie farther apart say too little about what is between
_PIXELS_ACROSS = 300  # along the longer side of the outlines' extent
_MOST_LEVELS = 2000
_MARGIN_VOXELS = 2  # on every side, so that no mask seems cut off by the grid


class Outline(NamedTuple):
    entry: Entry
    points: Points
    is_closed: bool


def evidence_of_stack(outlines: Sequence[Outline], account: Account) -> Evidence | None:
    """Closed outlines as masks, if they lie on parallel slices that leave no wide gaps."""
    axes = _axes_of(outlines)
    if axes is None:
        return None
    turned_outlines = [outline.points @ axes.T for outline in outlines]
    heights_mm = np.array([points[:, 2].mean() for points in turned_outlines]).round(1)
    levels = Levels.through(heights_mm)
    if levels is None or levels.number > _MOST_LEVELS:
        return None
    if max(np.ptp(points[:, 2]) for points in turned_outlines) > 2 * _MOST_WARP * levels.step_mm:
        return None

    grid = _grid_around(np.concatenate(turned_outlines), levels)
    areas_by_entry = defaultdict[Entry, dict[float, Matrix]](dict)
    for outline, points, height_mm in zip(outlines, turned_outlines, heights_mm, strict=True):
        area = _polygon_mask(grid.to_indices(points)[:, :2], grid.shape[:2])
        areas = areas_by_entry[outline.entry]
        areas[height_mm] = areas.get(height_mm, False) ^ area  # so an outline inside another is a hole
    if any(_leaves_wide_gaps(sorted(areas), levels) for areas in areas_by_entry.values()):
        return None

    margin = [(0, 0), (0, 0), (_MARGIN_VOXELS, _MARGIN_VOXELS)]
    filled = [Filled.of(entry, np.pad(stacked(areas, levels), margin)) for entry, areas in areas_by_entry.items()]
    return evidence_of_filled(filled, Grid(grid.shape, grid.origin @ axes, grid.steps @ axes), account)


def _axes_of(outlines: Sequence[Outline]) -> Matrix | None:
    """Two rows that lie in the outlines' planes, and then their normal. None unless those planes are parallel."""
    contours = [Contour(outline.entry.structure, outline.points) for outline in outlines]
    normals = planes_of(contours, checked_radius(contours)).normals
    if len(normals) < _LEAST_SLICES or np.abs(normals @ normals[0]).min() < _PARALLEL_COSINE:
        return None
    _, _, basis = np.linalg.svd(normals[:1])
    return basis[::-1]


def _grid_around(turned_points: Points, levels: Levels) -> Grid:
    low = turned_points[:, :2].min(axis=0)
    extent_mm = turned_points[:, :2].max(axis=0) - low
    pixel_mm = extent_mm.max() / _PIXELS_ACROSS
    spacing_mm = np.array([pixel_mm, pixel_mm, levels.step_mm])
    counts = np.array([*(extent_mm / pixel_mm + 1.5), levels.number], int)  # one more than the steps, rounded
    shape = counts + 2 * _MARGIN_VOXELS
    origin = np.array([*low, levels.first_mm]) - _MARGIN_VOXELS * spacing_mm
    return Grid(tuple(shape.tolist()), origin, np.diag(spacing_mm))


def _leaves_wide_gaps(heights_mm: list[float], levels: Levels) -> bool:
    """Whether one label is outlined on uneven slices, or mostly not on neighbouring ones, and those are far apart."""
    gaps_mm = np.diff(heights_mm)
    if not len(gaps_mm):
        return False
    is_even = levels.is_exact and np.median(gaps_mm) < 1.5 * levels.step_mm
    return not is_even and bool(np.quantile(gaps_mm, 0.75) > _THICKEST_BRIDGED_MM)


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
