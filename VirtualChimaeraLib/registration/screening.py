"""Faults that show before any fitting: wrong units, and labels that are swapped."""

from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from ..anatomy.atlas import Atlas
from ..geometry.similarity import radius_of
from ..inputs.evidence import Evidence, Samples
from ..inputs.schemes import Structure, name_of
from ..runtime.arrays import Indices, Matrix, Points
from ..runtime.errors import InputError
from .sites import Sites, sites_of

_LEAST_SIZE = 0.22  # against the atlas; a newborn's heart is about 0.35
_GREATEST_SIZE = 2.6  # against the atlas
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


def check_evidence(atlas: Atlas, evidence: Evidence) -> None:
    """Refuse a subject that shows too little, has an impossible size, or has two labels swapped."""
    sites = sites_of(atlas, evidence.structures)
    body = evidence.samples[sites.compact[evidence.samples.structure]]
    if body.exact.sum() < _LEAST_SAMPLES:
        raise InputError("it shows too little anatomy to fit. Check that the right labels were chosen.")
    size = _size_of(body, atlas, sites)
    check_size(size)
    if evidence.segmentation is not None:
        _check_not_swapped(atlas, evidence, sites, size)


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
