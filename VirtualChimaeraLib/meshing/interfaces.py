"""Labelled tetrahedra, and the interfaces between them."""

import numpy as np

from ..geometry.mesh import RegionMesh
from ..geometry.tetrahedra import FACES, tetrahedron_volumes
from ..runtime.arrays import Array, Indices, Points, Tetrahedra

_NO_NEIGHBOUR = -1
_NODE_BITS = 21  # so that the three nodes of a face pack into one 64-bit key


def oriented(points: Points, tetrahedra: Tetrahedra) -> Tetrahedra:
    """The same tetrahedra, each with its corners in an order that makes its volume positive."""
    is_inverted = tetrahedron_volumes(points, tetrahedra) < 0
    flipped = tetrahedra[:, [1, 0, 2, 3]]
    return np.where(is_inverted[:, None], flipped, tetrahedra)


def neighbours_of(tetrahedra: Tetrahedra) -> Array:
    """The (T, 4) tetrahedra across each face, with -1 where there is none."""
    faces = tetrahedra[:, FACES].reshape(-1, 3)
    low, middle, high = np.sort(faces, axis=1).astype(np.int64).T
    keys = (low << (2 * _NODE_BITS)) | (middle << _NODE_BITS) | high

    # Sorting puts the two copies of a shared face next to each other.
    order = np.argsort(keys)
    pair_starts = np.flatnonzero(np.diff(keys[order]) == 0)
    first_copies = order[pair_starts]
    second_copies = order[pair_starts + 1]

    neighbours = np.full(len(keys), _NO_NEIGHBOUR)
    neighbours[first_copies] = second_copies // len(FACES)
    neighbours[second_copies] = first_copies // len(FACES)
    return neighbours.reshape(-1, len(FACES))


def labels_across(neighbours: Array, labels: Indices) -> Array:
    """The label of each of the (T, 4) `neighbours`. Where there is none it is 0, which is the outside."""
    return np.where(neighbours == _NO_NEIGHBOUR, 0, labels[neighbours])


def interfaces_of(
    points: Points, tetrahedra: Tetrahedra, neighbours: Array, labels: Indices, regions: tuple[str, ...]
) -> RegionMesh:
    """The faces between tetrahedra of different labels, on all of `points`. Each faces the lower label."""
    across = labels_across(neighbours, labels)
    cells, sides = np.nonzero(labels[:, None] > across)
    triangles = tetrahedra[cells[:, None], FACES[sides]]
    return RegionMesh(points, triangles, inside=labels[cells], outside=across[cells, sides], regions=regions)


def circumcentres(points: Points, tetrahedra: Tetrahedra) -> Points:
    """The centre c of the sphere through the corners solves s · (c − x₀) = |s|² / 2 for each spoke s from x₀."""
    origins = points[tetrahedra[:, 0]]
    spokes = points[tetrahedra[:, 1:]] - origins[:, None]  # (T, 3, 3)
    half_squares = (spokes**2).sum(axis=2, keepdims=True) / 2
    offsets = np.linalg.solve(spokes, half_squares)[:, :, 0]
    return origins + offsets
