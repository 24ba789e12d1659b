"""Operations on label volumes with cubic voxels. Lengths are in voxels, and label 0 is the outside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...runtime.arrays import Voxels

_BOX_PADDING = 2  # voxels beyond a margin, which cover its rounding and leave a layer of background
_BLUR_REACH = 3  # standard deviations, beyond which a blur is too weak to count
_THINNEST_POOL = 0.65  # of a wall's thickness: the radius of the ball that must fit wherever there is blood
_NARROWEST_GAP = 0.9  # of a wall's thickness: the radius of the ball that must fit wherever there is air
_HALO_ALLOWANCE = 0.5  # voxels added to half a wall, because distances run between the centres of voxels
_WALL_ALLOWANCE = 0.25  # voxels added to a whole wall, for the same reason


class Nearest(NamedTuple):
    """For every voxel, the nearest voxel of a mask."""

    distances: Voxels
    voxels: tuple[Voxels, ...]  # its index along each axis, so that `volume[voxels]` gives the value there


def _box(mask: Voxels, margin: float) -> tuple[slice, ...]:
    """The slices around a mask. Working only within them saves most of the time."""
    reach = int(margin) + _BOX_PADDING
    tight_box = ndimage.find_objects(mask.view(np.uint8))[0]
    return tuple(slice(max(span.start - reach, 0), span.stop + reach) for span in tight_box)


def dilated(mask: Voxels, radius: float) -> Voxels:
    box = _box(mask, margin=radius)
    result = np.zeros_like(mask)
    result[box] = ndimage.distance_transform_edt(~mask[box]) <= radius
    return result


def eroded(mask: Voxels, radius: float) -> Voxels:
    box = _box(mask, margin=0)
    result = np.zeros_like(mask)
    result[box] = ndimage.distance_transform_edt(mask[box]) > radius
    return result


def commonest_label(labels: Voxels) -> np.intp:
    """The commonest label other than 0."""
    counts = np.bincount(labels.ravel())
    return counts[1:].argmax() + 1


def largest_piece(mask: Voxels) -> Voxels:
    pieces, _ = ndimage.label(mask)
    return pieces == commonest_label(pieces)


def opened(mask: Voxels, radius: float) -> Voxels:
    """The largest piece of `mask` that a ball of `radius` can sweep out."""
    ball_centres = largest_piece(eroded(mask, radius))
    return dilated(ball_centres, radius) & mask


def nearest(mask: Voxels) -> Nearest:
    distances, indices = ndimage.distance_transform_edt(~mask, return_indices=True)
    return Nearest(distances, voxels=tuple(indices))


def smoothed(labels: Voxels, sigma: float) -> Voxels:
    """The likeliest label after blurring each."""
    result = np.zeros_like(labels)
    best_shares = _blurred(labels == 0, sigma)
    for label in np.unique(labels)[1:]:
        box = _box(labels == label, margin=_BLUR_REACH * sigma)
        shares = _blurred(labels[box] == label, sigma)
        wins = shares > best_shares[box]
        result[box][wins] = label
        best_shares[box] = np.maximum(best_shares[box], shares)
    return result


def _blurred(mask: Voxels, sigma: float) -> Voxels:
    return ndimage.gaussian_filter(mask.astype(np.float32), sigma)


def with_walls(labels: Voxels, pools: Sequence[int], thickness: float) -> Voxels:
    """Give every pool a wall at least `thickness` thick, and close the air gaps too narrow to mesh."""
    blood = _separated_pools(labels, pools, thickness)
    is_organ = (labels > 0) | dilated(blood > 0, thickness + _WALL_ALLOWANCE)
    gap_radius = _NARROWEST_GAP * thickness
    is_organ |= eroded(dilated(is_organ, gap_radius), gap_radius)
    is_organ = ndimage.binary_fill_holes(is_organ)

    # All of the organ that is not blood takes the label of the nearest tissue.
    is_tissue = (labels > 0) & ~np.isin(labels, pools)
    tissue = labels[nearest(is_tissue).voxels]
    tissue[~is_organ] = 0
    return np.where(blood > 0, blood, tissue)


def _separated_pools(labels: Voxels, pools: Sequence[int], thickness: float) -> Voxels:
    """The pools' labels alone, without thin spurs, and drawn back wherever a wall would not fit between two."""
    masks = [opened(labels == pool, _THINNEST_POOL * thickness) for pool in pools]
    halos = [dilated(mask, thickness / 2 + _HALO_ALLOWANCE) for mask in masks]
    halos_overlap = np.sum(halos, axis=0) > 1
    is_crowded = dilated(halos_overlap, thickness / 2)
    blood = np.zeros_like(labels)
    for pool, mask in zip(pools, masks, strict=True):
        blood[mask & ~is_crowded] = pool
    return blood
