"""The size and the quality of tetrahedra.

Most of these work on spokes: the three edges that leave a tetrahedron's first corner. Spokes are a (3, 3, T) array, by
spoke, axis and tetrahedron, because gathering coordinates by axis is far faster than by point.
"""

import numpy as np

from ..runtime.arrays import Array, Indices, Matrix, Points, Tetrahedra, Values

# In the order of a quadratic element's mid-side nodes, on which VTK, Abaqus and FEBio agree.
EDGES = np.array([[0, 1], [1, 2], [2, 0], [0, 3], [1, 3], [2, 3]])
# The face opposite each corner, facing out of a positively oriented tetrahedron.
FACES = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])
# This factor gives a regular tetrahedron a scaled Jacobian of 1.
JACOBIAN_SCALE = np.sqrt(2)


def spokes_of(points: Points, tetrahedra: Tetrahedra) -> Array:
    """The (3, 3, T) edges from each first corner."""
    by_axis = np.ascontiguousarray(points.T)
    corners = by_axis.take(tetrahedra.T, axis=1, mode="wrap")  # (3, 4, T)
    spokes_by_axis = corners[:, 1:] - corners[:, :1]
    return spokes_by_axis.swapaxes(0, 1)


def determinants(spokes: Array) -> Values:
    """Six times each tetrahedron's signed volume."""
    first, second, third = spokes
    x, y, z = _cross(first, second)
    return x * third[0] + y * third[1] + z * third[2]


def cofactors(spokes: Array) -> Array:
    """The (3, 3, T) slopes of the determinant by each spoke."""
    first, second, third = spokes
    return np.array([_cross(second, third), _cross(third, first), _cross(first, second)])


def tetrahedron_volumes(points: Points, tetrahedra: Tetrahedra) -> Values:
    """Signed volumes, which are negative where a tetrahedron is inverted."""
    return determinants(spokes_of(points, tetrahedra)) / 6


def corner_products(spokes: Array) -> Array:
    """The (4, T) products of the lengths of the three edges at each corner."""
    to_1, to_2, to_3 = spokes
    # Each of these is the squared length of the edge between two corners.
    edge_01 = _squared_lengths(to_1)
    edge_02 = _squared_lengths(to_2)
    edge_03 = _squared_lengths(to_3)
    edge_12 = _squared_lengths(to_2 - to_1)
    edge_13 = _squared_lengths(to_3 - to_1)
    edge_23 = _squared_lengths(to_3 - to_2)
    squared_products = [
        edge_01 * edge_02 * edge_03,
        edge_01 * edge_12 * edge_13,
        edge_02 * edge_12 * edge_23,
        edge_03 * edge_13 * edge_23,
    ]
    return np.sqrt(squared_products)


def scaled_jacobians(points: Points, tetrahedra: Tetrahedra) -> Values:
    """Quality, as √2·determinant / largest corner product: 1 when regular, 0 when flat, negative when inverted."""
    spokes = spokes_of(points, tetrahedra)
    largest_products = corner_products(spokes).max(axis=0)
    return JACOBIAN_SCALE * determinants(spokes) / largest_products


def gradients(points: Points, tetrahedra: Tetrahedra, values: Values) -> Points:
    """In each tetrahedron, the gradient of the linear field that has `values` at the points.

    It is Σ cofactor·rise / determinant, over the three spokes and the field's rise along each.
    """
    spokes = spokes_of(points, tetrahedra)
    corner_values = values[tetrahedra.T]
    rises = corner_values[1:] - corner_values[0]
    by_axis = np.einsum("sit,st->it", cofactors(spokes), rises) / determinants(spokes)
    return by_axis.T


def sums_at(nodes: Indices, values: Matrix, count: int) -> Matrix:
    """The (N, K) `values` added up at their N nodes, as a (count, K) array."""
    column_sums = [np.bincount(nodes, column, count) for column in values.T]
    return np.stack(column_sums, axis=1)


def _cross(first: Array, second: Array) -> list[Values]:
    """The cross products of (3, T) vectors, by axis."""
    x = first[1] * second[2] - first[2] * second[1]
    y = first[2] * second[0] - first[0] * second[2]
    z = first[0] * second[1] - first[1] * second[0]
    return [x, y, z]


def _squared_lengths(vectors: Array) -> Values:
    """The squared lengths of (3, T) vectors."""
    return np.einsum("it,it->t", vectors, vectors)
