"""Faults that show before any fitting: wrong sizes, and labels that are not what they are taken for."""

from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from ..anatomy.atlas import Atlas
from ..geometry.similarity import radius_of
from ..inputs.evidence import Evidence, Samples
from ..inputs.part_names import Structure, name_of
from ..inputs.resolving import LEAST_WHOLE_HEART_ML
from ..runtime.arrays import Indices, Matrix, Points
from ..runtime.errors import InputError
from .sites import Sites, sites_of
from .stack_order import check_third_axis, doubt_of_slice_spacing, is_out_of_order

_LEAST_SIZE = 0.22  # against the atlas; a newborn's heart is about 0.35
_GREATEST_SIZE = 2.6  # against the atlas
_GREATEST_USUAL_SIZE = 1.55  # of a heart; the most dilated of the public sets' is about 1.4
_ADULT_SIZES = (0.75, 1.3)  # outside these, a header that says nothing cannot be believed
_MOST_SEPTAL_CONTACT = 0.1  # of a ventricle's boundary: blood has up to 0.03, and blood with its wall about 0.25
_LEAST_SAMPLES = 30  # on the compact structures' boundaries
_TOUCH = 0.09  # of the atlas's radius: boundaries this near lie against each other
_MOST_PROBES = 300  # of each structure's boundary

# Two labels look swapped if exchanging them brings their contacts clearly nearer to the atlas's, by both of these.
_MOST_MISMATCH_LEFT = 0.45  # as a share of the mismatch before
_LEAST_MISMATCH_REMOVED = 0.5  # in whole boundaries


def check_size(size: float) -> None:
    """`size` is the subject's, over the atlas's."""
    if not _LEAST_SIZE <= size <= _GREATEST_SIZE:
        raise InputError(
            f"it is {size:.2g} times the usual size, so it is another organ or its units are not millimetres. Check it."
        )


def screen(atlas: Atlas, evidence: Evidence) -> list[str]:
    """Refuse a subject that shows too little, has an impossible size, or has two labels swapped.

    Returns the reasons for review that are already plain.
    """
    sites = sites_of(atlas, evidence.structures)
    body = evidence.samples[sites.compact[evidence.samples.structure]]
    segmentation = evidence.segmentation
    is_heart = atlas.anatomy.is_heart
    if segmentation is not None and is_heart:
        check_third_axis(segmentation)
    if body.exact.sum() < _LEAST_SAMPLES:
        raise InputError("it shows too little anatomy to fit. Check that the right labels were chosen.")
    size = _size_of(body, atlas, sites)
    if sites.is_vessel.all() and size > _GREATEST_SIZE:
        raise InputError("it shows only vessels, which run far beyond the atlas's. Add a chamber, or crop to the root.")
    check_size(size)
    if segmentation is not None:
        _check_not_swapped(atlas, evidence, sites, size)
    doubts = [segmentation.doubt] if segmentation and segmentation.doubt else []
    if not is_heart or sites.is_vessel.all():
        return doubts
    doubts += [_doubt_of_size(size, evidence), _doubt_of_septum(atlas, evidence)]
    if segmentation is not None:
        for wall, pool in list(atlas.anatomy.solver.ventricles.items())[:1]:
            doubts.append(doubt_of_slice_spacing(segmentation, wall, pool))
        if is_out_of_order(segmentation):
            doubts.append("its slices seem to be out of order, or interleaved. Sort them by position")
    return [doubt for doubt in doubts if doubt]


def _doubt_of_size(size: float, evidence: Evidence) -> str:
    segmentation = evidence.segmentation
    least, greatest = _ADULT_SIZES
    if segmentation and segmentation.has_blank_header and not least < size < greatest:
        return f"its header seems to lack its spacing, as it is {size:.2g} times the usual size with 1 mm voxels"
    if segmentation and [len(structure) for structure in evidence.structures] == [1]:
        volume_ml = np.count_nonzero(segmentation.masks[evidence.structures[0]]) * segmentation.grid.voxel_ml
        if volume_ml >= LEAST_WHOLE_HEART_ML:
            return f"its one label holds {volume_ml:.0f} ml. It may be the heart as a whole, or have a wrong spacing"
    return f"it is {size:.2g} times the usual size. Check its spacing" if size > _GREATEST_USUAL_SIZE else ""


def _doubt_of_septum(atlas: Atlas, evidence: Evidence) -> str:
    """Radiotherapy outlines each chamber with its wall, so that the ventricles' labels touch."""
    ventricles = atlas.anatomy.solver.ventricles
    pools = [(pool,) for pool in ventricles.values()]
    if len(pools) != 2 or not set(pools) <= set(evidence.structures):
        return ""
    exact = evidence.samples[evidence.samples.exact]
    first, second = (exact[exact.structure == evidence.structures.index(pool)] for pool in pools)
    if not len(first) or not len(second):
        return ""
    gaps_mm, _ = KDTree(second.points).query(first.points)
    touches = gaps_mm < _TOUCH * radius_of(first.points)
    if np.average(touches, weights=first.areas) <= _MOST_SEPTAL_CONTACT:
        return ""
    with_walls = ",".join(f"{atlas.anatomy.part_of(wall).upper()}={wall}+{pool}" for wall, pool in ventricles.items())
    return (
        "no septum lies between its ventricles' labels. Unless it has a large septal defect, "
        f"they include their walls: give the label list {with_walls}, with their own names or numbers"
    )


def _size_of(body: Samples, atlas: Atlas, sites: Sites) -> float:
    """The radius of the subject's compact structures, over that of the same structures of the atlas."""
    is_compact = sites.compact[sites.structure]
    atlas_points = atlas.mesh.points[sites.vertex[is_compact]]
    return radius_of(body.points, body.areas) / radius_of(atlas_points, sites.areas[is_compact])


def _check_not_swapped(atlas: Atlas, evidence: Evidence, sites: Sites, size: float) -> None:
    count = len(evidence.structures)
    uncut = evidence.samples[~evidence.samples.cut]
    reach_mm = _TOUCH * atlas.radius_mm
    seen = _contacts(uncut.points, uncut.structure, count, reach_mm * size)
    expected = _contacts(atlas.mesh.points[sites.vertex], sites.structure, count, reach_mm)
    mismatch = np.abs(seen - expected).sum()
    clearly_less = min(_MOST_MISMATCH_LEFT * mismatch, mismatch - _LEAST_MISMATCH_REMOVED)

    for first, second in combinations(np.flatnonzero(~sites.is_vessel), 2):
        order = np.arange(count)
        order[first] = second
        order[second] = first
        seen_if_swapped = seen[np.ix_(order, order)]
        if np.abs(seen_if_swapped - expected).sum() < clearly_less:
            raise _swapped_error(atlas, evidence.structures[first], evidence.structures[second])


def _swapped_error(atlas: Atlas, first: Structure, second: Structure) -> InputError:
    hint = " (acdc and mnms swap 1 and 3)" if atlas.anatomy.name == "heart" else ""
    return InputError(
        f"the labels taken for {name_of(first)} and {name_of(second)} look swapped, judging by what each touches. "
        f"Check the label scheme{hint}."
    )


def _contacts(points: Points, structure: Indices, count: int, reach_mm: float) -> Matrix:
    """A (count, count) matrix: the share of the boundary of each row's structure that lies against each column's."""
    boundaries = [points[structure == index] for index in range(count)]
    shares = np.zeros((count, count))
    for column, neighbour in enumerate(boundaries):
        tree = KDTree(neighbour, balanced_tree=False)
        for row, boundary in enumerate(boundaries):
            if len(boundary):
                stride = len(boundary) // _MOST_PROBES + 1
                distances_mm, _ = tree.query(boundary[::stride], distance_upper_bound=reach_mm)
                shares[row, column] = np.isfinite(distances_mm).mean()
    return shares
