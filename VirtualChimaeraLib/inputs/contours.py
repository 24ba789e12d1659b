"""Contours and loose surface points as evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.grid import Grid
from ..geometry.similarity import radius_of
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .evidence import NO_SLICE, Evidence, Samples, pooled
from .schemes import Structure
from .segmentation import Patch, Segmentation

_CELL = 0.045  # of the radius of all points: the spacing of samples
_FLAT = 0.004  # of that radius: points this near a plane lie in it
_LEAST_POINTS = 12
_PIXELS_ACROSS = 300


@dataclass(frozen=True, eq=False)
class Contour:
    structure: Structure
    points: Array  # (N, 3), in order where they form an outline


def _radius(contours: Sequence[Contour]) -> float:
    points = np.concatenate([contour.points for contour in contours])
    if not np.isfinite(points).all():
        raise InputError("some of its coordinates are not numbers. Export it again.")
    if len(np.unique(points, axis=0)) < _LEAST_POINTS:
        raise InputError(f"it has fewer than {_LEAST_POINTS} points. Outline more of the anatomy.")
    return radius_of(points)


def _planes_of(contours: Sequence[Contour], radius: float) -> tuple[Array, Array, list[int]]:
    """The normals of the distinct planes, a point in each, and the plane of each contour or NO_SLICE."""
    normals, origins = np.zeros((0, 3)), np.zeros((0, 3))
    planes = [NO_SLICE] * len(contours)
    for index in sorted(range(len(contours)), key=lambda index: -len(contours[index].points)):
        points = contours[index].points
        heights = np.abs(points @ normals.T - (origins * normals).sum(axis=1)).max(axis=0)
        centred = points - points.mean(axis=0)
        spreads, axes = np.linalg.eigh(centred.T @ centred / len(points))
        if len(heights) and heights.min() < _FLAT * radius:
            planes[index] = int(heights.argmin())
        elif np.abs(centred @ axes[:, 0]).max() < _FLAT * radius and spreads[1] > (_FLAT * radius) ** 2:
            planes[index] = len(normals)
            normals, origins = np.vstack([normals, axes[:, 0]]), np.vstack([origins, points.mean(axis=0)])
    return normals, origins, planes


def evidence_of_contours(contours: Sequence[Contour]) -> Evidence:
    """Points that lie on their structures' boundaries, and say nothing more."""
    radius = _radius(contours)
    normals, _, planes = _planes_of(contours, radius)
    if len(normals) == 1 and NO_SLICE not in planes:
        raise InputError("all its contours lie in one plane. Add contours from other slices.")
    structures = tuple(sorted({contour.structure for contour in contours}))
    counts = [len(contour.points) for contour in contours]
    points = np.concatenate([contour.points for contour in contours])
    kinds = np.repeat(
        [[structures.index(c.structure), plane] for c, plane in zip(contours, planes, strict=True)], counts, axis=0
    )
    cells = np.column_stack([points // (_CELL * radius), kinds]).astype(int)
    _, points, kinds = pooled(cells, np.ones(len(points)), points, kinds)
    structure, plane = kinds.round().astype(int).T
    areas = (_CELL * radius) ** 2 * np.where(plane == NO_SLICE, 1.0, 4.0)  # a contour stands for a band of surface
    unknown = np.zeros_like(points)
    return Evidence(
        structures,
        Samples(points, unknown, areas, unknown, np.zeros(len(points), bool), structure, plane),
        normals,
        None,
    )


def resampled_outline(points: Array, *, closed: bool, smooth: bool) -> Array:
    """Many points along the straight or the curved line through `points`."""
    from scipy.interpolate import make_interp_spline

    path = np.vstack([points, points[:1]]) if closed else points
    path = path[np.concatenate([[True], np.diff(path, axis=0).any(axis=1)])]
    if len(path) < 2 or not np.isfinite(path).all():
        return path
    along = np.concatenate([[0], np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()])
    degree = 3 if smooth and len(path) > 3 else 1
    spline = make_interp_spline(along, path, degree, bc_type="periodic" if closed and degree == 3 else None)
    return spline(np.linspace(0, along[-1], max(len(path), 150)))


def filled_stack(outlines: Sequence[Contour]) -> Segmentation | None:
    """Closed outlines as masks, if they lie on every one of some evenly spaced, parallel slices."""
    radius = _radius(outlines)
    normals, _, planes = _planes_of(outlines, radius)
    if len(normals) < 3 or NO_SLICE in planes or np.abs(normals @ normals[0]).min() < 0.9999:
        return None
    axes = np.linalg.svd(normals[:1])[2][::-1]  # the last is the normal
    local = [outline.points @ axes.T for outline in outlines]
    low, high = np.concatenate(local).min(axis=0), np.concatenate(local).max(axis=0)
    pixel_mm = (high - low)[:2].max() / _PIXELS_ACROSS
    spacing = np.array([pixel_mm, pixel_mm, (high - low)[2] / (len(normals) - 1)])
    indices = [(points - low) / spacing + 2 for points in local]
    slices = np.array([points[:, 2].mean() for points in indices])
    if np.abs(slices - slices.round()).max() > 0.1:
        return None
    grid = Grid(
        tuple(((high - low) / spacing + 5.5).astype(int).tolist()), (low - 2 * spacing) @ axes, axes * spacing[:, None]
    )
    masks = {outline.structure: np.zeros(grid.shape, bool) for outline in outlines}
    for outline, points, index in zip(outlines, indices, slices.round().astype(int), strict=True):
        masks[outline.structure][:, :, index] ^= _polygon_mask(
            points[:, :2], grid.shape[:2]
        )  # an inner outline is a hole
    filled = [np.flatnonzero(mask.any(axis=(0, 1))) for mask in masks.values()]
    if any(len(used) < 2 or np.median(np.diff(used)) > 1 for used in filled):
        return None
    return Segmentation.of((Patch.whole(structure, mask) for structure, mask in masks.items()), grid)


def _polygon_mask(corners: Array, shape: tuple[int, ...]) -> Array:
    start, end = corners, np.roll(corners, -1, axis=0)
    rows = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((start[:, 0] <= rows) != (end[:, 0] <= rows))
    step = (end - start)[edge]
    column = np.ceil(start[edge, 1] + (row - start[edge, 0]) * step[:, 1] / step[:, 0]).astype(int)
    crossed = np.zeros(shape, int)
    np.add.at(crossed, (row, column), 1)
    return crossed.cumsum(axis=1) % 2 == 1
