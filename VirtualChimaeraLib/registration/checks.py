"""Faults that show before any fitting: wrong units, and labels that are swapped."""

from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from ..anatomy.atlas import Atlas
from ..geometry.similarity import radius_of
from ..inputs.evidence import Evidence
from ..inputs.schemes import name_of
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .sites import sites_of

_SIZES = (0.22, 2.6)  # against the atlas; a newborn's heart is about 0.35
_LEAST_SAMPLES = 30
_TOUCH = 0.09  # of the atlas's radius
_PROBES = 300
_CLEARLY_BETTER = 0.45


def check_size(size: float) -> None:
    if not _SIZES[0] <= size <= _SIZES[1]:
        raise InputError(
            f"it is {size:.2g} times the usual size, so it is another organ or its units are not millimetres. Check it."
        )


def check_evidence(atlas: Atlas, evidence: Evidence) -> None:
    sites, samples = sites_of(atlas, evidence.structures), evidence.samples
    body, own = samples[sites.compact[samples.structure]], sites.compact[sites.structure]
    if body.exact.sum() < _LEAST_SAMPLES:
        raise InputError("it shows too little anatomy to fit. Check that the right labels were chosen.")
    site_points = atlas.mesh.points[sites.vertex]
    size = radius_of(body.points, body.areas) / radius_of(site_points[own], sites.areas[own])
    check_size(size)
    if evidence.segmentation is None:
        return
    exact = samples[~samples.cut]
    seen = _contacts(exact.points, exact.structure, len(evidence.structures), _TOUCH * atlas.radius_mm * size)
    expected = _contacts(site_points, sites.structure, len(evidence.structures), _TOUCH * atlas.radius_mm)
    stated = np.abs(seen - expected).sum()
    for a, b in combinations(np.flatnonzero(~sites.is_vessel), 2):
        order = np.arange(len(seen))
        order[[a, b]] = b, a
        if np.abs(seen[np.ix_(order, order)] - expected).sum() < min(_CLEARLY_BETTER * stated, stated - 0.5):
            first, second = (name_of(evidence.structures[index]) for index in (a, b))
            raise InputError(
                f"the labels taken for {first} and {second} look swapped, judging by what each touches. "
                f"Check the label scheme{' (acdc and mnms swap 1 and 3)' * (atlas.anatomy.name == 'heart')}."
            )


def _contacts(points: Array, structure: Array, count: int, reach_mm: float) -> Array:
    """[a, b]: the share of a's boundary that lies against b."""
    own = [points[structure == index] for index in range(count)]
    shares = np.zeros((count, count))
    for b, tree in enumerate(KDTree(boundary, balanced_tree=False) for boundary in own):
        for a, boundary in enumerate(own):
            if len(boundary):
                probes = boundary[:: len(boundary) // _PROBES + 1]
                shares[a, b] = np.isfinite(tree.query(probes, distance_upper_bound=reach_mm)[0]).mean()
    return shares
