"""A subject's masks on one grid, cropped and cleaned."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..geometry.grid import Grid
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .schemes import Structure

Box = tuple[slice, ...]

_SPECK_SHARE = 0.05  # of a structure's largest piece
_STRAY_SHARE = 0.003  # of the largest structure: a whole label this small is a slip of the brush
_CUT_SHARE = 0.35  # an end this wide, against the widest section, is a cut and not a tip
_THICK_RATIO, _THICK_MM = 2.4, 3.0


@dataclass(frozen=True, eq=False)
class Patch:
    """One label's voxels, within `box` of the image."""

    structure: Structure
    box: Box
    mask: Array

    @classmethod
    def whole(cls, structure: Structure, mask: Array) -> "Patch":
        return cls(structure, tuple(slice(0, size) for size in mask.shape), mask)


@dataclass(frozen=True, eq=False)
class Segmentation:
    grid: Grid
    masks: dict[Structure, Array]
    cut_ends: Array  # (3, 2) whether the anatomy may go on past the low and the high end of each axis
    empty_ends: tuple[bool, bool] = (False, False)  # whether a stack's image has a slice without labels past each end

    @classmethod
    def of(cls, patches: Iterable[Patch], grid: Grid) -> "Segmentation":
        cleaned = [_without_specks(patch) for patch in patches if patch.mask.any()]
        if not cleaned:
            raise InputError("its parts enclose nothing. Check that it was saved with its contents.")
        voxels = [np.count_nonzero(patch.mask) for patch in cleaned]
        cleaned = [patch for patch, count in zip(cleaned, voxels, strict=True) if count >= _STRAY_SHARE * max(voxels)]
        low = np.min([[axis.start for axis in patch.box] for patch in cleaned], axis=0)
        high = np.max([[axis.stop for axis in patch.box] for patch in cleaned], axis=0)
        masks: dict[Structure, Array] = {}
        for patch in sorted(cleaned, key=lambda patch: patch.structure):
            within = tuple(slice(s.start - start, s.stop - start) for s, start in zip(patch.box, low, strict=True))
            masks.setdefault(patch.structure, np.zeros(high - low, bool))[within] |= patch.mask

        cut_ends = np.stack([low == 0, high == grid.shape], axis=1)
        anything = np.logical_or.reduce(list(masks.values()))
        for along in range(3):
            sections = np.count_nonzero(anything, axis=tuple({0, 1, 2} - {along}))
            cut_ends[along] |= sections[[0, -1]] > _CUT_SHARE * sections.max()
        # An empty border on the other ends shows that the anatomy stops there.
        border = np.where(cut_ends, 0, 1 + (high - low)[:, None] // 8)
        padded = Grid(tuple((high - low + border.sum(axis=1)).tolist()), grid.to_space(low - border[:, 0]), grid.steps)
        found = cls(padded, {structure: np.pad(mask, border) for structure, mask in masks.items()}, cut_ends)
        if (axis := found.slice_axis) is None:
            return found
        return replace(found, empty_ends=(bool(low[axis] > 0), bool(high[axis] < grid.shape[axis])))

    @property
    def slice_axis(self) -> int | None:
        """The axis along which the image is a stack of thick slices, if it is."""
        spacing = self.grid.spacing_mm
        thick = spacing.max() >= max(_THICK_RATIO * np.median(spacing), _THICK_MM)
        return int(spacing.argmax()) if thick else None

    def shifted(self, slice_shifts: Array) -> "Segmentation":
        """With each thick slice moved by its (3,) shift, to the nearest voxel."""
        axis = self.slice_axis
        if axis is None:
            return self
        moves = np.delete(slice_shifts @ np.linalg.inv(self.grid.steps), axis, axis=1).round()
        masks = {}
        for structure, mask in self.masks.items():
            slices = zip(np.moveaxis(mask, axis, 0), moves, strict=True)
            masks[structure] = np.stack([ndimage.shift(plane, move, order=0) for plane, move in slices], axis)
        return replace(self, masks=masks)

    def sees(self, points: Array) -> Array:
        """Whether each point lies where the labels say something."""
        indices = self.grid.to_indices(points)
        beyond = np.stack([indices < -0.5, indices > np.array(self.grid.shape) - 0.5], axis=2)
        return np.count_nonzero(beyond & self.cut_ends, axis=(1, 2)) == 0


def _without_specks(patch: Patch) -> Patch:
    pieces, count = ndimage.label(patch.mask, np.ones((3, 3, 3)))
    mask = patch.mask
    if count > 1:
        sizes = np.bincount(pieces[mask], minlength=1)
        mask = (sizes >= _SPECK_SHARE * sizes.max())[pieces]
    used = (np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    tight = tuple(slice(int(own[0]), int(own[-1]) + 1) for own in used)
    box = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(patch.box, tight, strict=True))
    return Patch(patch.structure, box, mask[tight])
