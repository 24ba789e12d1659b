"""The size and the quality of tetrahedra. Coordinates are gathered by axis, which is far faster than by point."""

import numpy as np

from ..runtime.arrays import Array

# In the order of a quadratic element's mid-side nodes, on which VTK, Abaqus and FEBio agree.
EDGES = np.array([[0, 1], [1, 2], [2, 0], [0, 3], [1, 3], [2, 3]])
# The face opposite each corner, facing out of a positively oriented tetrahedron.
FACES = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])


def spokes_of(points: Array, tetrahedra: Array) -> Array:
    """(3, 3, T): the three edges from each first corner, by axis."""
    corners = np.ascontiguousarray(points.T).take(tetrahedra.T, axis=1, mode="wrap")
    return (corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)


def _cross(a: Array, b: Array) -> list[Array]:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def determinants(spokes: Array) -> Array:
    x, y, z = _cross(spokes[0], spokes[1])
    return x * spokes[2, 0] + y * spokes[2, 1] + z * spokes[2, 2]


def cofactors(spokes: Array) -> Array:
    """(3, 3, T): the slope of the determinant by each spoke."""
    a, b, c = spokes
    return np.array([_cross(b, c), _cross(c, a), _cross(a, b)])


def tetrahedron_volumes(points: Array, tetrahedra: Array) -> Array:
    return determinants(spokes_of(points, tetrahedra)) / 6


def corner_products(spokes: Array) -> Array:
    """(4, T): the product of the lengths of the three edges at each corner."""
    a, b, c = spokes
    oa, ob, oc, ab, ac, bc = (np.einsum("it,it->t", edge, edge) for edge in (a, b, c, b - a, c - a, c - b))
    return np.sqrt([oa * ob * oc, oa * ab * ac, ob * ab * bc, oc * ac * bc])


def scaled_jacobians(points: Array, tetrahedra: Array) -> Array:
    """Quality: 1 when regular, 0 when flat, negative when inverted."""
    spokes = spokes_of(points, tetrahedra)
    return np.sqrt(2) * determinants(spokes) / corner_products(spokes).max(axis=0)


def gradients(points: Array, tetrahedra: Array, values: Array) -> Array:
    """(T, 3): of a linear field with `values` at the points."""
    spokes, corners = spokes_of(points, tetrahedra), values[tetrahedra.T]
    return (np.einsum("sit,st->it", cofactors(spokes), corners[1:] - corners[0]) / determinants(spokes)).T


def sums_at(nodes: Array, values: Array, count: int) -> Array:
    """(count, K): the (N, K) `values`, added up at their (N,) nodes."""
    return np.stack([np.bincount(nodes, column, count) for column in values.T], axis=1)
