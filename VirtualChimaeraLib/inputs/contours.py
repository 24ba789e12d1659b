"""Contours and loose surface points as evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..geometry.similarity import radius_of
from ..runtime.arrays import Point, Points
from ..runtime.errors import InputError
from .evidence import NO_SLICE, Evidence, Samples, pooled
from .part_names import Structure

_CELL_SHARE = 0.045  # of the radius of all points: the spacing of samples
_FLAT_SHARE = 0.004  # of that radius: points this near a plane lie in it
_BAND_CELLS = 4.0  # a contour stands for a band of surface that is this many cells wide
_LEAST_POINTS = 12  # of a whole subject
_OUTLINE_POINTS = 150  # at least, in a resampled outline


@dataclass(frozen=True, eq=False)
class Contour:
    structure: Structure
    points: Points  # in order, where they form an outline


class Planes(NamedTuple):
    """The distinct planes in which some contours lie."""

    normals: Points
    of_contours: list[int]  # the index of each contour's plane, or NO_SLICE if it is not flat


def checked_radius(contours: Sequence[Contour]) -> float:
    """The radius of all the points, which sets the scale of tolerances. Too few or broken points are refused."""
    points = np.concatenate([contour.points for contour in contours])
    if not np.isfinite(points).all():
        raise InputError("some of its coordinates are not numbers. Export it again.")
    if len(np.unique(points, axis=0)) < _LEAST_POINTS:
        raise InputError(f"it has fewer than {_LEAST_POINTS} points. Outline more of the anatomy.")
    return radius_of(points)


def planes_of(contours: Sequence[Contour], radius: float) -> Planes:
    """The longest contours go first, because they fix their planes best. Shorter ones may then join them."""
    tolerance = _FLAT_SHARE * radius
    normals = np.zeros((0, 3))
    origins = np.zeros((0, 3))
    of_contours = [NO_SLICE] * len(contours)
    longest_first = sorted(range(len(contours)), key=lambda index: -len(contours[index].points))
    for index in longest_first:
        points = contours[index].points
        plane_offsets = (origins * normals).sum(axis=1)
        distances = np.abs(points @ normals.T - plane_offsets).max(axis=0)  # of its farthest point from each plane
        if len(distances) and distances.min() < tolerance:
            of_contours[index] = int(distances.argmin())
            continue
        normal = _normal_if_flat(points, tolerance)
        if normal is not None:
            of_contours[index] = len(normals)
            normals = np.vstack([normals, normal])
            origins = np.vstack([origins, points.mean(axis=0)])
    return Planes(normals, of_contours)


def _normal_if_flat(points: Points, tolerance: float) -> Point | None:
    """The direction of least variance, unless the points leave that plane or lie along one line."""
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    normal = axes[:, 0]
    is_flat = np.abs(centred @ normal).max() < tolerance
    is_wider_than_a_line = variances[1] > tolerance**2
    return normal if is_flat and is_wider_than_a_line else None


def evidence_of_contours(contours: Sequence[Contour]) -> Evidence:
    """Points that lie on their structures' boundaries, and say nothing more."""
    radius = checked_radius(contours)
    planes = planes_of(contours, radius)
    if len(planes.normals) == 1 and NO_SLICE not in planes.of_contours:
        raise InputError("all its contours lie in one plane. Add contours from other slices.")
    structures = tuple(sorted({contour.structure for contour in contours}))

    # Points are pooled only with others of the same kind, which is the same structure and plane.
    contour_structures = [structures.index(contour.structure) for contour in contours]
    contour_kinds = np.column_stack([contour_structures, planes.of_contours])
    point_counts = [len(contour.points) for contour in contours]
    point_kinds = np.repeat(contour_kinds, point_counts, axis=0)
    points = np.concatenate([contour.points for contour in contours])
    cell_mm = _CELL_SHARE * radius
    cells = np.column_stack([points // cell_mm, point_kinds]).astype(int)
    _, centres, kinds = pooled(cells, np.ones(len(points)), points, point_kinds)
    structure, plane = kinds.round().astype(int).T

    unknown = np.zeros_like(centres)
    samples = Samples(
        points=centres,
        normals=unknown,
        areas=cell_mm**2 * np.where(plane == NO_SLICE, 1.0, _BAND_CELLS),
        slack=unknown,
        cut=np.zeros(len(centres), bool),
        structure=structure,
        slice=plane,
    )
    return Evidence(structures, samples, slice_normals=planes.normals, segmentation=None)


def resampled_outline(points: Points, *, closed: bool) -> Points:
    """Many points along the straight lines from each of `points` to the next."""
    path = np.vstack([points, points[:1]]) if closed else points
    if len(path) < 2 or not np.isfinite(path).all():
        return path
    step_lengths = np.linalg.norm(np.diff(path, axis=0), axis=1)
    arc_lengths = np.concatenate([[0], step_lengths.cumsum()])
    wanted = np.linspace(0, arc_lengths[-1], max(len(path), _OUTLINE_POINTS))
    return np.column_stack([np.interp(wanted, arc_lengths, coordinates) for coordinates in path.T])
