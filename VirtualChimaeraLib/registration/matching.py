"""Searching for neighbours that have the same label, and saying how likely two neighbours are to correspond."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..runtime.arrays import Array, Indices, Matrix, Points, Values

_STRUCTURE_GAP_MM = 1e5  # structures are set this far apart, so that a search never leaves its own
_SEARCH_TOLERANCE = 0.2  # a neighbour may be this share farther than the nearest, which is much quicker to find
_FACING_ALLOWANCE = 0.4  # added to the cosine between two normals, so that up to 53° between them costs nothing
_ALONG_WEIGHT = 2  # of a squared distance along the surface, against one across it


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of a site and a sample. Lengths are in the atlas's frame."""

    site: Indices
    sample: Indices
    offsets: Points  # from the site to where the sample would have it
    normals: Points  # of the site
    weights: Values  # area, times the belief that the two correspond
    misfit: float  # from 0 to 1: the mean over the compact structures' area of one minus the belief


def features(points: Array, normals: Array | None, structure: Indices, normal_mm: float = 0) -> Array:
    """Coordinates in which neighbours share a structure, lie close and face the same way.

    `points` and `normals` are (..., N, 3). The result is (..., N, 6), or (..., N, 3) without normals. `normal_mm` is
    the distance that facing 60° apart counts for.
    """
    places = points.astype(float)
    places[..., 0] += _STRUCTURE_GAP_MM * structure
    if normals is None:
        return places
    return np.concatenate([places, normal_mm * normals], axis=-1)


def tree_of(rows: Matrix) -> KDTree:
    """A search tree that is quick to build, since most are searched only once."""
    return KDTree(rows, balanced_tree=False, compact_nodes=False)


def nearest(tree: KDTree, rows: Array) -> Array:
    """For (..., D) `rows`, the (...) indices of entries of the tree that are about the nearest."""
    _, indices = tree.query(rows, eps=_SEARCH_TOLERANCE)
    return indices


def dot(first: Array, second: Array) -> Array:
    """The dot products of two (..., 3) arrays of vectors."""
    return np.einsum("...i,...i->...", first, second)


def belief(offsets: Points, site_normals: Points, sample_normals: Points, reach_mm: float, spacing_mm: float) -> Values:
    """Near 1 for a pair that lies close and faces the same way. It falls off slowly enough to pull from afar.

        belief = clip(0.4 + cos(angle between the normals), 0, 1) / (1 + (across² + 2·along²) / reach²)

    `across` is the offset's part along the site's normal. `along²` is the square of the rest, less the square of the
    sites' spacing, since even a perfect fit has no site at every sample.
    """
    across_mm2 = dot(offsets, site_normals) ** 2
    along_mm2 = np.maximum(dot(offsets, offsets) - across_mm2 - spacing_mm**2, 0)
    remoteness = (across_mm2 + _ALONG_WEIGHT * along_mm2) / reach_mm**2

    # A sample whose normal is unknown has a zero one, which makes this cosine 1.
    cosines = dot(site_normals, sample_normals) + 1 - dot(sample_normals, sample_normals)
    agreement = np.clip(_FACING_ALLOWANCE + cosines, 0, 1)
    return agreement / (1 + remoteness)
