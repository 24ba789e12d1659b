"""Masks on parallel slices that need not be evenly spaced, as DICOM holds them, put on an even grid."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..runtime.arrays import Matrix, Values, Voxels

_SAME_SLICE_MM = 0.15  # positions are rounded, and may be off by this much
_ON_SLICE = 0.25  # of the step: a mask this near to a slice of the grid is that slice
WIDEST_BRIDGE_MM = 25  # a label that skips more has ended, and begins again


class Levels(NamedTuple):
    """The evenly spaced heights along the slices' normal that stand for the stored ones."""

    first_mm: float
    step_mm: float
    number: int
    is_exact: bool  # whether every stored slice is on one of them

    @classmethod
    def through(cls, heights_mm: Values) -> "Levels | None":
        """None if all the heights are one slice."""
        ordered = np.sort(heights_mm)
        gaps_mm = np.diff(ordered)
        gaps_mm = gaps_mm[gaps_mm > _SAME_SLICE_MM]
        if not len(gaps_mm):
            return None
        extent_mm = ordered[-1] - ordered[0]
        # Gaps of several steps are slices that were left out. The mean of the single ones evens out any jitter.
        least_mm = np.quantile(gaps_mm, 0.25, method="lower")
        single_mm = gaps_mm[np.abs(gaps_mm / least_mm - 1) < _ON_SLICE].mean()
        step_count = round(extent_mm / single_mm)
        step_mm = float(extent_mm / step_count)
        in_steps = (ordered - ordered[0]) / step_mm
        is_exact = np.abs(in_steps - in_steps.round()).max() < _ON_SLICE
        return cls(float(ordered[0]), step_mm, step_count + 1, bool(is_exact))


def stacked(areas: Mapping[float, Matrix], levels: Levels) -> Voxels:
    """One label's (rows, columns, levels) mask, from its area at each of some heights. Short gaps are bridged."""
    heights_mm = sorted(areas)
    positions = (np.array(heights_mm) - levels.first_mm) / levels.step_mm
    mask = np.zeros((*areas[heights_mm[0]].shape, levels.number), bool)
    for level in range(max(round(positions[0]), 0), min(round(positions[-1]) + 1, levels.number)):
        nearest = int(np.abs(positions - level).argmin())
        distance = abs(positions[nearest] - level)
        above = int(np.searchsorted(positions, level))
        is_between = 0 < above < len(positions) and distance > _ON_SLICE
        gap = positions[above] - positions[above - 1] if is_between else np.inf
        if gap * levels.step_mm < WIDEST_BRIDGE_MM:
            share = (level - positions[above - 1]) / gap
            mask[:, :, level] = _between(areas[heights_mm[above - 1]], areas[heights_mm[above]], share)
        elif distance <= 0.5:
            mask[:, :, level] = areas[heights_mm[nearest]]
    return mask


def _between(below: Matrix, above: Matrix, share: float) -> Matrix:
    """The area that is `share` of the way from one to the other, by blending their signed distances."""
    blend = np.zeros_like(below)
    for box in ndimage.find_objects((below | above).view(np.uint8)):
        blend[box] = (1 - share) * _depth(below[box]) + share * _depth(above[box]) > 0
    return blend


def _depth(area: Matrix) -> Matrix:
    padded = np.pad(area, 1)
    return (ndimage.distance_transform_edt(padded) - ndimage.distance_transform_edt(~padded))[1:-1, 1:-1]
