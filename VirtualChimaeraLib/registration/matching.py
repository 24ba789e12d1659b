"""Label-aware soft correspondences between the atlas and a subject's samples."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..runtime.arrays import Array


def features(points: Array, normals: Array | None, structure: Array, normal_mm: float = 0) -> Array:
    """Coordinates in which neighbours share a structure, lie close and face the same way."""
    apart = points.astype(float)
    apart[..., 0] += 1e5 * structure
    return apart if normals is None else np.concatenate([apart, normal_mm * normals], axis=-1)


def tree_of(rows: Array) -> KDTree:
    return KDTree(rows, balanced_tree=False, compact_nodes=False)


def nearest(tree: KDTree, rows: Array) -> Array:
    return tree.query(rows, eps=0.2)[1]


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of a site and a sample. Lengths are in the atlas's frame."""

    site: Array  # (N,)
    sample: Array  # (N,)
    offsets: Array  # (N, 3) from the site to where the sample would have it
    normals: Array  # (N, 3) of the site
    weights: Array  # (N,) area, times the belief that the two correspond


def belief(offsets: Array, site_normals: Array, sample_normals: Array, reach_mm: float, spacing_mm: float) -> Array:
    """Near 1 for a pair that lies close and faces the same way; falls off slowly enough to pull from afar."""
    across = dot(offsets, site_normals) ** 2
    along = np.maximum(dot(offsets, offsets) - across - spacing_mm**2, 0)
    facing = dot(site_normals, sample_normals) + 1 - dot(sample_normals, sample_normals)
    return np.clip(0.4 + facing, 0, 1) / (1 + (across + 2 * along) / reach_mm**2)
