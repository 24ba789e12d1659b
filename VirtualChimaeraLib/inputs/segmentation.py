"""A subject's masks on one grid, cropped and cleaned."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..geometry.grid import Grid
from ..runtime.arrays import Indices, Mask, Matrix, Points, Voxels
from ..runtime.errors import InputError
from .part_names import Structure

Box = tuple[slice, ...]

_SPECK_SHARE = 0.05  # of a structure's largest piece
_CUT_SHARE = 0.35  # an end this wide, against the widest section, is a cut and not a tip
_THICK_RATIO = 2.4  # slices are thick if they are this many times the median spacing apart
_THICK_MM = 3.0  # and at least this far
_BORDER_DIVISOR = 8  # the empty border is about this many times thinner than the labels' extent

ALL_NEIGHBOURS = np.ones((3, 3, 3))  # voxels that touch only at a corner are connected too


@dataclass(frozen=True, eq=False)
class Patch:
    """One label's voxels, within `box` of the image."""

    structure: Structure
    box: Box
    mask: Voxels


@dataclass(frozen=True, eq=False)
class Segmentation:
    grid: Grid
    masks: dict[Structure, Voxels]
    cut_ends: Matrix  # (3, 2) whether the anatomy may go on past the low and the high end of each axis
    empty_ends: tuple[bool, bool] = (False, False)  # whether a stack's image has a slice without labels past each end
    has_blank_header: bool = False  # whether its image had the spacing and the origin of a bare array
    doubt: str = ""  # a reason for review that the header gives

    @classmethod
    def of(cls, patches: Iterable[Patch], grid: Grid) -> "Segmentation":
        """Clean the patches of the image on `grid`, and crop that to them."""
        cleaned = _cleaned(patches)
        low, high = _bounds_of(cleaned)
        masks = _masks_between(low, high, cleaned)
        at_image_end = np.stack([low == 0, high == grid.shape], axis=1)
        cut_ends = at_image_end | _blunt_ends(masks)

        # An empty border on the other ends shows that the anatomy stops there.
        extent = high - low
        border = np.where(cut_ends, 0, 1 + extent[:, None] // _BORDER_DIVISOR)
        padded_shape = extent + border.sum(axis=1)
        padded_origin = grid.to_space(low - border[:, 0])
        padded_grid = Grid(tuple(padded_shape.tolist()), padded_origin, grid.steps)
        padded_masks = {structure: np.pad(mask, border) for structure, mask in masks.items()}
        segmentation = cls(padded_grid, padded_masks, cut_ends)

        axis = segmentation.slice_axis
        if axis is None:
            return segmentation
        is_empty_below = bool(low[axis] > 0)
        is_empty_above = bool(high[axis] < grid.shape[axis])
        return replace(segmentation, empty_ends=(is_empty_below, is_empty_above))

    @property
    def slice_axis(self) -> int | None:
        """The axis along which the image is a stack of thick slices, if it is."""
        spacing_mm = self.grid.spacing_mm
        least_thick_mm = max(_THICK_RATIO * np.median(spacing_mm), _THICK_MM)
        if spacing_mm.max() >= least_thick_mm:
            return int(spacing_mm.argmax())
        return None

    def shifted(self, slice_shifts: Points) -> "Segmentation":
        """A copy with each thick slice moved within its plane by its shift in mm, to the nearest voxel."""
        axis = self.slice_axis
        if axis is None:
            return self
        shifts_in_voxels = slice_shifts @ np.linalg.inv(self.grid.steps)
        moves = np.delete(shifts_in_voxels, axis, axis=1).round()
        masks = {}
        for structure, mask in self.masks.items():
            planes = np.moveaxis(mask, axis, 0)
            moved = [ndimage.shift(plane, move, order=0) for plane, move in zip(planes, moves, strict=True)]
            masks[structure] = np.stack(moved, axis)
        return replace(self, masks=masks)

    def sees(self, points: Points) -> Mask:
        """Whether each point lies where the labels say something, which is anywhere but past a cut end."""
        indices = self.grid.to_indices(points)
        is_below = indices < -0.5
        is_above = indices > np.array(self.grid.shape) - 0.5
        is_past_a_cut = np.stack([is_below, is_above], axis=2) & self.cut_ends  # (N, 3, 2)
        return np.count_nonzero(is_past_a_cut, axis=(1, 2)) == 0


def nested_box(outer: Iterable[slice], inner: Box) -> Box:
    """The box of an image that `image[outer][inner]` covers."""
    spans = []
    for outer_span, inner_span in zip(outer, inner, strict=True):
        offset = outer_span.start
        spans.append(slice(offset + inner_span.start, offset + inner_span.stop))
    return tuple(spans)


def _cleaned(patches: Iterable[Patch]) -> list[Patch]:
    cleaned = [_without_specks(patch) for patch in patches if patch.mask.any()]
    if not cleaned:
        raise InputError("its parts enclose nothing. Check that it was saved with its contents.")
    return cleaned


def _without_specks(patch: Patch) -> Patch:
    mask = patch.mask
    pieces, count = ndimage.label(mask, ALL_NEIGHBOURS)
    if count > 1:
        sizes = np.bincount(pieces[mask], minlength=1)
        is_kept = sizes >= _SPECK_SHARE * sizes.max()
        mask = is_kept[pieces]
    tight = tight_box(mask)
    return Patch(patch.structure, nested_box(patch.box, tight), mask[tight])


def tight_box(mask: Voxels) -> Box:
    spans = []
    for axis in range(3):
        used = np.flatnonzero(mask.any(axis=_other_axes(axis)))
        spans.append(slice(int(used[0]), int(used[-1]) + 1))
    return tuple(spans)


def _other_axes(axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(3) if other != axis)


def _bounds_of(patches: list[Patch]) -> tuple[Indices, Indices]:
    """The start and the stop, along each axis, of the box around all the patches."""
    starts = []
    stops = []
    for patch in patches:
        starts.append([span.start for span in patch.box])
        stops.append([span.stop for span in patch.box])
    return np.min(starts, axis=0), np.max(stops, axis=0)


def _masks_between(low: Indices, high: Indices, patches: list[Patch]) -> dict[Structure, Voxels]:
    """One mask for each structure, which joins all its patches."""
    masks: dict[Structure, Voxels] = {}
    for patch in sorted(patches, key=lambda patch: patch.structure):
        if patch.structure not in masks:
            masks[patch.structure] = np.zeros(high - low, bool)
        box = tuple(slice(span.start - start, span.stop - start) for span, start in zip(patch.box, low, strict=True))
        masks[patch.structure][box] |= patch.mask
    return masks


def _blunt_ends(masks: dict[Structure, Voxels]) -> Matrix:
    """(3, 2): whether the labels stop at each end of each axis in a wide, flat face, as where outlining stopped."""
    labelled = np.logical_or.reduce(list(masks.values()))
    is_blunt = np.zeros((3, 2), bool)
    for axis in range(3):
        section_sizes = np.count_nonzero(labelled, axis=_other_axes(axis))
        end_sizes = section_sizes[[0, -1]]
        is_blunt[axis] = end_sizes > _CUT_SHARE * section_sizes.max()
    return is_blunt
