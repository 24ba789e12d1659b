"""Putting back slices that were taken in separate breath-holds, and so lie shifted against each other."""

import numpy as np

from ..geometry.similarity import Similarity
from ..inputs.evidence import NO_SLICE, Evidence
from ..runtime.arrays import Point, Points, Values
from .matching import Matches, dot

_DAMPING_SHARE = 0.05  # of the weight of a slice's matches
_DAMPING_SIDE = 20  # in stage units: a patch of this side keeps a short arc or an apical ring from steering a slice
_LEAST_SHIFT = 3.0  # in stage units; less is the anatomy's own detail
_SHIFT_SHARPNESS = 4  # the power with which a shift fades out below the least


def no_slice_shifts(evidence: Evidence) -> Points:
    """A zero shift for each slice. One more row comes last, which NO_SLICE picks, and it always stays zero."""
    return np.zeros((len(evidence.slice_normals) + 1, 3))


def align_slices(shifts: Points, matches: Matches, evidence: Evidence, pose: Similarity, unit_mm: float) -> None:
    """Shift each slice within its plane by what the smooth shape leaves unexplained there.

    `shifts` are in the subject's space. They are those with which `matches` were found, and are changed in place.
    """
    scale = pose.scale
    slice_of_match = evidence.samples.slice[matches.sample]
    normals = matches.normals @ pose.rotation.T
    errors_mm = dot(matches.offsets, matches.normals) / scale

    for index in np.unique(slice_of_match[slice_of_match != NO_SLICE]):
        on_slice = slice_of_match == index
        axis = evidence.slice_normals[index]
        in_plane_normals = normals[on_slice] - np.outer(normals[on_slice] @ axis, axis)
        unshifted_errors_mm = errors_mm[on_slice] - in_plane_normals @ shifts[index]
        shift = _best_shift(in_plane_normals, unshifted_errors_mm, matches.weights[on_slice], unit_mm)

        relative_length = np.linalg.norm(shift) * scale / (_LEAST_SHIFT * unit_mm)
        odds_of_breathing = relative_length**_SHIFT_SHARPNESS
        shifts[index] = shift * odds_of_breathing / (1 + odds_of_breathing)


def _best_shift(normals: Points, errors_mm: Values, weights: Values, unit_mm: float) -> Point:
    """The shift s that minimises Σ weight·(error + normal·s)² + damping·|s|²."""
    damping = _DAMPING_SHARE * weights.sum() + (_DAMPING_SIDE * unit_mm) ** 2
    system = (weights * normals.T) @ normals + damping * np.eye(3)
    slope = (weights * errors_mm) @ normals
    return -np.linalg.solve(system, slope)
