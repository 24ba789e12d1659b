"""From a subject's labels as masks to evidence, taking each for what its shape shows it to be."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..geometry.grid import Grid
from ..geometry.mesh import MM3_PER_ML
from ..runtime.arrays import Values, Voxels
from .account import Account, Entry
from .evidence import Evidence
from .part_names import Structure
from .resolving import rivals_error
from .schemes import Meaning
from .segmentation import Box, Patch, Segmentation, tight_box

_STRAY_SHARE = 0.003  # of the largest label: a whole label this small is a slip of the brush
_CRUMB_SHARE = 0.03  # of the largest chamber's label: less than this at the image's edge shows nothing of a part
_LEAST_CHAMBER_SHARE = 0.08  # of the largest label
_LEAST_SPHERICITY = 0.4  # a chamber's blood has over 0.5, and a layer around it about 0.3

# Two labels of one part are versions of it if they share half of the smaller, and that is no mere piece or copy.
_MOST_OVERLAP = 0.5
_LEAST_VERSION = 0.15  # of the larger
_SAME_SHARE = 0.97  # of the larger

_LEAST_CAVITY = 0.12  # of a label's volume; papillary muscles leave smaller holes in blood
_LEAST_SECOND_CAVITY = 0.2  # of the first


class Filled(NamedTuple):
    """One label's voxels, within `box` of the image."""

    entry: Entry
    box: Box
    mask: Voxels

    @classmethod
    def of(cls, entry: Entry, whole_mask: Voxels) -> "Filled":
        box = tight_box(whole_mask) if whole_mask.any() else (slice(0, 0),) * 3
        return cls(entry, box, whole_mask[box])


def evidence_of_filled(labels: Sequence[Filled], grid: Grid, account: Account) -> Evidence:
    for label in labels:
        label.entry.volume_ml = np.count_nonzero(label.mask) * grid.voxel_ml
    _pass_over_crumbs(labels, grid, account)
    _pass_over_false_namesakes([label for label in labels if label.entry.structure], grid, account)
    used = [label for label in labels if label.entry.structure]
    if account.may_retake:
        _retake_hollow_blood(used, account)
        _check_no_two_versions(used, account)
        _retake_wall_of_both_ventricles(used, account)
    patches = [Patch(label.entry.structure, label.box, label.mask) for label in used]
    return Evidence.of_masks(
        replace(Segmentation.of(patches, grid), has_blank_header=account.has_blank_header, doubt=account.doubt)
    )


def _pass_over_crumbs(labels: Sequence[Filled], grid: Grid, account: Account) -> None:
    anatomy = account.scheme.anatomy
    volumes_ml = [label.entry.volume_ml or 0.0 for label in labels]
    is_chamber = [anatomy.shows_a_chamber(label.entry.structure) for label in labels]
    largest_chamber_ml = max(np.extract(is_chamber, volumes_ml), default=0.0)
    for label, volume_ml in zip(labels, volumes_ml, strict=True):
        is_vein = label.entry.structure[0] in anatomy.openings  # of which a stub is enough
        if volume_ml <= _STRAY_SHARE * max(volumes_ml):
            label.entry.meaning = Meaning((), "a mere speck")
        elif volume_ml < _CRUMB_SHARE * largest_chamber_ml and _touches_edge(label.box, grid) and not is_vein:
            account.retake(label.entry, (), "the image catches only a crumb of it")


def _touches_edge(box: Box, grid: Grid) -> bool:
    return any(span.start == 0 or span.stop == size for span, size in zip(box, grid.shape, strict=True))


def _pass_over_false_namesakes(labels: Sequence[Filled], grid: Grid, account: Account) -> None:
    """A label such as "RA_pacing" has a chamber's name in it. Beside others, it must also have a chamber's bulk."""
    pools = [(pool,) for pool in account.scheme.anatomy.chambers.values()]
    largest_ml = max((label.entry.volume_ml or 0 for label in labels), default=0)
    for label in labels if len(labels) > 1 else ():
        entry = label.entry
        if entry.meaning.unknown_words and entry.structure in pools:
            is_small = (entry.volume_ml or 0) < _LEAST_CHAMBER_SHARE * largest_ml
            if is_small or _sphericity(label.mask, grid) < _LEAST_SPHERICITY:
                entry.meaning = Meaning((), "named after a chamber, but too small or thin to be one")


def _sphericity(mask: Voxels, grid: Grid) -> float:
    """The area of a sphere of the mask's volume, over the mask's. Voxels' faces overstate an area by about half."""
    voxel_mm3 = grid.voxel_ml * MM3_PER_ML
    face_counts = [np.count_nonzero(np.diff(np.pad(mask, 1), axis=axis)) for axis in range(3)]
    area_mm2 = np.sum(face_counts / grid.spacing_mm) * voxel_mm3 / 1.5
    return float(np.cbrt(36 * np.pi * (np.count_nonzero(mask) * voxel_mm3) ** 2) / area_mm2)


def _check_no_two_versions(labels: Sequence[Filled], account: Account) -> None:
    """Labels of one chamber are joined as its pieces. Those that overlap are two readers' or two phases', though."""
    anatomy = account.scheme.anatomy
    for first, second in combinations(labels, 2):
        structure = first.entry.structure
        if structure != second.entry.structure or not anatomy.shows_a_chamber(structure):
            continue
        smaller, larger = sorted(np.count_nonzero(label.mask) for label in (first, second))
        shared = _shared_voxels(first, second)
        if shared > _MOST_OVERLAP * smaller and smaller > _LEAST_VERSION * larger and shared < _SAME_SHARE * larger:
            raise rivals_error([first.entry.label, second.entry.label])


def _shared_voxels(first: Filled, second: Filled) -> int:
    starts = np.array([[span.start for span in label.box] for label in (first, second)])
    low = starts.max(axis=0)
    high = np.maximum((starts + np.array([first.mask.shape, second.mask.shape])).min(axis=0), low)
    within_first, within_second = (tuple(map(slice, low - start, high - start)) for start in starts)
    return int(np.count_nonzero(first.mask[within_first] & second.mask[within_second]))


def _retake_hollow_blood(labels: Sequence[Filled], account: Account) -> None:
    """Modellers call a chamber's wall by the chamber's name."""
    anatomy = account.scheme.anatomy
    walls: dict[Structure, str | None] = {(pool,): anatomy.wall_of(pool) for pool in anatomy.pools}
    taken = {label.entry.structure for label in labels}
    for label in labels:
        wall = walls.get(label.entry.structure)
        if wall and (wall,) not in taken and _is_hollow(label.mask):
            account.retake(label.entry, (wall,), "it is hollow")


def _retake_wall_of_both_ventricles(labels: Sequence[Filled], account: Account) -> None:
    """Without labels for the blood, only its cavities tell how many ventricles a wall surrounds."""
    anatomy = account.scheme.anatomy
    walls = tuple(anatomy.solver.ventricles)
    labelled_parts = {anatomy.part_of(region) for label in labels for region in label.entry.structure}
    if len(walls) != 2 or anatomy.part_of(walls[1]) in labelled_parts:
        return
    for label in labels:
        if label.entry.structure == walls[:1]:
            first, second = _largest_cavities(label.mask)
            if first > _LEAST_CAVITY and second > _LEAST_SECOND_CAVITY * first:
                account.retake(label.entry, walls, "it has two cavities")


def _is_hollow(mask: Voxels) -> bool:
    """An RV's blood may bend round its own centre too, but it does not close round it."""
    stride = max(min(mask.shape) // 30, 1)  # a rough centre will do
    voxels = np.argwhere(mask[::stride, ::stride, ::stride]) * stride
    if not len(voxels) or mask[tuple(voxels.mean(axis=0).round().astype(int))]:
        return False
    return bool(_largest_cavities(mask)[0] > _LEAST_CAVITY)


def _largest_cavities(mask: Voxels) -> Values:
    """The volumes of the two largest, as shares of the mask's. A cavity is closed in slices along some axis."""
    is_empty = np.pad(~mask, 1, constant_values=True)
    is_enclosed = np.zeros_like(is_empty)
    for axis in range(3):
        within_slice = ndimage.generate_binary_structure(3, 1)
        np.moveaxis(within_slice, axis, 0)[[0, 2]] = False
        pieces, _ = ndimage.label(is_empty, within_slice)
        outsides = np.moveaxis(pieces, axis, 0)[:, 0, 0]  # the piece at each slice's corner
        is_enclosed |= is_empty & ~np.isin(pieces, outsides)
    cavities, _ = ndimage.label(is_enclosed)
    sizes = np.bincount(cavities[is_enclosed], minlength=2)
    return np.sort(sizes)[::-1][:2] / np.count_nonzero(mask)
