"""Operations on label volumes with cubic voxels. Lengths are in voxels; label 0 is the outside."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...runtime.arrays import Array


def _box(mask: Array, margin: float) -> tuple[slice, ...]:
    reach = int(margin) + 2
    return tuple(slice(max(s.start - reach, 0), s.stop + reach) for s in ndimage.find_objects(mask.view("u1"))[0])


def dilated(mask: Array, radius: float) -> Array:
    result, box = np.zeros_like(mask), _box(mask, radius)
    result[box] = ndimage.distance_transform_edt(~mask[box]) <= radius
    return result


def eroded(mask: Array, radius: float) -> Array:
    result, box = np.zeros_like(mask), _box(mask, 0)
    result[box] = ndimage.distance_transform_edt(mask[box]) > radius
    return result


def largest_piece(mask: Array) -> Array:
    pieces = ndimage.label(mask)[0]
    return pieces == np.bincount(pieces.ravel())[1:].argmax() + 1


def opened(mask: Array, radius: float) -> Array:
    """The largest piece of `mask` that a ball of `radius` can sweep out."""
    return dilated(largest_piece(eroded(mask, radius)), radius) & mask


def nearest(mask: Array) -> tuple[Array, tuple[Array, ...]]:
    """For every voxel, the distance to `mask` and the index of its nearest voxel there."""
    distance, indices = ndimage.distance_transform_edt(~mask, return_indices=True)
    return distance, tuple(indices)


def smoothed(labels: Array, sigma: float) -> Array:
    """The likeliest label after blurring each."""
    best = ndimage.gaussian_filter((labels == 0).astype(np.float32), sigma)
    result = np.zeros_like(labels)
    for label in np.unique(labels)[1:]:
        box = _box(labels == label, 3 * sigma)
        share = ndimage.gaussian_filter((labels[box] == label).astype(np.float32), sigma)
        result[box][share > best[box]] = label
        best[box] = np.maximum(best[box], share)
    return result


def with_walls(labels: Array, pools: Sequence[int], thickness: float) -> Array:
    """Give every pool a wall at least `thickness` thick, and close the air gaps too narrow to mesh."""
    masks = [opened(labels == pool, 0.65 * thickness) for pool in pools]
    halos = [dilated(mask, thickness / 2 + 0.5) for mask in masks]
    crowded = dilated(np.sum(halos, axis=0) > 1, thickness / 2)
    blood = np.zeros_like(labels)
    for pool, mask in zip(pools, masks, strict=True):
        blood[mask & ~crowded] = pool
    solid = (labels > 0) | dilated(blood > 0, thickness + 0.25)
    solid = ndimage.binary_fill_holes(solid | eroded(dilated(solid, 0.9 * thickness), 0.9 * thickness))
    tissue = labels[nearest((labels > 0) & ~np.isin(labels, pools))[1]]
    return np.where(blood > 0, blood, tissue * solid)
