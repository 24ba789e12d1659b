"""Images whose third axis is not what it seems: time, slices out of order, or slices with a wrong spacing."""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from ..geometry.mesh import MM3_PER_ML
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Array, Values
from ..runtime.errors import InputError

_LEAST_FRAMES = 8
_LEAST_END_SHARE = 0.85  # of the largest section: frames begin and end near end-diastole
_LEAST_END_DICE = 0.8
_MOST_FLATNESS = 0.35  # a heart's least extent over its greatest is about 0.7
_LEAST_SLICES = 5  # to have an order
_MOST_SLICES = 200
_LEAST_STACK_RATIO = 1.3  # of the slices' spacing to the pixels'
_LONGEST_VENTRICLE_MM = 150  # real ones span up to 112 mm of slices
_USUAL_ASPECTS = (0.65, 1.7)  # a ventricle's span over its width, wall included; real ones have 0.72 to 1.54
_MOST_DETOUR = 1.65  # the stored order over the shortest linking; real stacks reach 1.53, and interleaved ones about 2


def check_third_axis(segmentation: Segmentation) -> None:
    labelled = np.logical_or.reduce(list(segmentation.masks.values()))
    areas = [np.count_nonzero(labelled, axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
    for axis in range(3):
        if segmentation.cut_ends[axis].all() and _ends_as_it_begins(segmentation, axis, areas[axis]):
            raise InputError(
                f"its {len(areas[axis])} slices begin and end with the same section, so they are one slice's frames "
                "in time, or a very thin slab. Give the whole stack of slices at one frame."
            )
    extents = [np.count_nonzero(area) for area in areas]
    if segmentation.has_blank_header and min(extents) < _MOST_FLATNESS * max(extents):
        raise InputError(
            f"it was saved without its spacing: with the 1 mm voxels of its header, it is {max(extents)} mm wide and "
            f"{min(extents)} mm thick. Save it again with the header of its scan."
        )


def _ends_as_it_begins(segmentation: Segmentation, axis: int, areas: Values) -> bool:
    if len(areas) < _LEAST_FRAMES or min(areas[0], areas[-1]) < _LEAST_END_SHARE * areas.max():
        return False
    first, last = (np.stack([mask.take(end, axis) for mask in segmentation.masks.values()]) for end in (0, -1))
    return bool(2 * (first & last).sum() > _LEAST_END_DICE * (first.sum() + last.sum()))


def _stacking_axis(segmentation: Segmentation) -> int | None:
    """The axis whose spacing stands out, even if its slices are thin."""
    spacing_mm = segmentation.grid.spacing_mm
    return int(spacing_mm.argmax()) if spacing_mm.max() >= _LEAST_STACK_RATIO * np.median(spacing_mm) else None


def doubt_of_slice_spacing(segmentation: Segmentation, wall: str, pool: str) -> str:
    """A fit can leave a stack's ends open, so the ventricle's own labels show a wrong spacing more plainly."""
    axis = _stacking_axis(segmentation)
    masks = {structure: mask for structure, mask in segmentation.masks.items() if set(structure) <= {wall, pool}}
    if axis is None or not masks:
        return ""
    grid = segmentation.grid
    slice_mm = grid.spacing_mm[axis]
    counts = np.count_nonzero(np.logical_or.reduce(list(masks.values())), axis=tuple({0, 1, 2} - {axis}))
    length_mm = np.count_nonzero(counts) * slice_mm
    largest_mm2 = counts.max() * grid.voxel_ml * MM3_PER_ML / slice_mm
    width_mm = 2 * np.sqrt(largest_mm2 / np.pi)

    is_outer_shape = {region for structure in masks for region in structure} == {wall, pool}  # blood varies far more
    least, greatest = _USUAL_ASPECTS
    measures = f"its ventricle's labels are {width_mm:.0f} mm wide, and span {length_mm:.0f} mm of slices"
    if length_mm > _LONGEST_VENTRICLE_MM or (is_outer_shape and length_mm > greatest * width_mm):
        return f"{measures}. Check its slice spacing"
    if is_outer_shape and length_mm < least * width_mm:
        return f"{measures}. Check its slice spacing, and that no slices are missing"
    return ""


def is_out_of_order(segmentation: Segmentation) -> bool:
    """Whether neighbouring slices differ far more than they would in another order.

    No order links the slices more cheaply than the minimum spanning tree of their differences, and a true one is
    about as cheap.
    """
    axis = _stacking_axis(segmentation)
    if axis is None:
        return False
    slices = np.stack([np.moveaxis(mask, axis, 0) for mask in segmentation.masks.values()], axis=1)
    slices = slices[slices.any(axis=(1, 2, 3))]
    if not _LEAST_SLICES <= len(slices) <= _MOST_SLICES:
        return False
    differences = _differences(slices) + 1  # the tree takes 0 for no link
    return bool(np.diagonal(differences, 1).sum() > _MOST_DETOUR * minimum_spanning_tree(differences).sum())


def _differences(slices: Array) -> Array:
    """Between each two of (N, labels, rows, columns): the pixels that differ, and the differences in area.

    The areas are counted again because breathing, which shifts a slice, leaves them as they are.
    """
    pixels = slices.reshape(len(slices), -1)
    pixels = pixels[:, pixels.any(axis=0)].astype(np.float32)
    shared = pixels @ pixels.T
    totals = np.diag(shared)
    areas = np.count_nonzero(slices, axis=(2, 3))
    return totals[:, None] + totals - 2 * shared + np.abs(areas[:, None] - areas).sum(axis=2)
