"""Quadric edge collapse on a mesh that need not be a manifold."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array, Indices, Mask, Points, Triangles, Values
from .mesh import area_vectors, count_edges, directed_edges, unit

_EVENNESS = 0.3  # the weight of edge length beside the quadric, so that flat walls keep vertices too
_SHARE_PER_ROUND = 0.12  # of the vertices, which may go before the costs are worked out again


@dataclass(frozen=True, eq=False)
class Graph:
    """Some of a mesh's vertices, and the edges that collapses have left between them."""

    vertices: Indices  # into the mesh, sorted
    edges: Array  # (E, 2) indices into `vertices`

    @classmethod
    def of(cls, triangles: Triangles) -> "Graph":
        vertices, renumbered = np.unique(triangles, return_inverse=True)
        edges, _ = count_edges(directed_edges(renumbered.reshape(-1, 3)))
        return cls(vertices, edges)

    def within(self, vertices: Indices) -> "Graph":
        """The part of the graph that lies among these vertices of the mesh."""
        is_kept = np.isin(self.vertices, vertices)
        keeps_both_ends = is_kept[self.edges].all(axis=1)
        return Graph(self.vertices[is_kept], _renumbered(self.edges[keeps_both_ends], is_kept))


def vertex_quadrics(points: Points, triangles: Triangles) -> Array:
    """The (V, 4, 4) matrices Q = Σ area·p·pᵀ, over the planes p of the triangles around each vertex.

    For x = (x, y, z, 1), xᵀ·Q·x is the area-weighted sum of the squared distances to those planes.
    """
    vectors = area_vectors(points, triangles)
    areas = np.linalg.norm(vectors, axis=1)
    normals = unit(vectors)
    heights = np.einsum("ij,ij->i", normals, points[triangles[:, 0]])
    planes = np.column_stack([normals, -heights])
    face_quadrics = areas[:, None, None] * planes[:, :, None] * planes[:, None, :]
    quadrics = np.zeros((len(points), 4, 4))
    np.add.at(quadrics, triangles, face_quadrics[:, None])
    return quadrics


def collapse(graph: Graph, points: Points, quadrics: Array, count: int, membership: Values | None = None) -> Graph:
    """Collapse the cheapest edges onto one of their ends until `count` vertices remain.

    The (V, 4, 4) `quadrics` accumulate in place, for the next level. A vertex may only merge into one that has all of
    its `membership` bits, which keeps the seams.
    """
    is_alive = np.isin(np.arange(len(points)), graph.vertices)
    edges = graph.vertices[graph.edges]
    while is_alive.sum() > count:
        moves = _allowed_moves(edges, membership)
        if not len(moves):
            break
        cheapest_first = np.argsort(_costs(moves, points, quadrics), kind="stable")
        alive_count = int(is_alive.sum())
        most_per_round = max(int(_SHARE_PER_ROUND * alive_count), 1)
        budget = min(alive_count - count, most_per_round)

        merged_into = np.arange(len(points))
        for source, target in _first_disjoint(moves[cheapest_first], budget):
            merged_into[source] = target
            is_alive[source] = False
            quadrics[target] += quadrics[source]
        edges = merged_into[edges]
        has_two_ends = edges[:, 0] != edges[:, 1]
        edges, _ = count_edges(edges[has_two_ends])
    return Graph(np.flatnonzero(is_alive), _renumbered(edges, is_alive))


def _allowed_moves(edges: Array, membership: Values | None) -> Array:
    """The (N, 2) pairs of a source vertex and a neighbour that it may merge into."""
    moves = np.concatenate([edges, edges[:, ::-1]])
    if membership is None:
        return moves
    source, target = moves.T
    lost_bits = membership[source] & ~membership[target]
    return moves[lost_bits == 0]


def _costs(moves: Array, points: Points, quadrics: Array) -> Values:
    """For each move, xᵀ·Q·x + evenness·area·length², with the two ends' summed quadric Q and the target's place x."""
    source, target = moves.T
    merged = quadrics[source] + quadrics[target]
    places = np.column_stack([points[target], np.ones(len(target))])
    plane_errors = np.einsum("ni,nij,nj->n", places, merged, places)
    areas = np.einsum("nii->n", merged[:, :3, :3])
    squared_lengths = ((points[source] - points[target]) ** 2).sum(axis=1)
    return plane_errors + _EVENNESS * areas * squared_lengths


def _first_disjoint(moves: Array, most: int) -> list[tuple[int, int]]:
    """The first of the (N, 2) moves that share no vertex, so that none changes another's cost."""
    chosen: list[tuple[int, int]] = []
    touched: set[int] = set()
    for source, target in moves.tolist():
        if len(chosen) == most:
            break
        if source not in touched and target not in touched:
            touched |= {source, target}
            chosen.append((source, target))
    return chosen


def _renumbered(edges: Array, is_kept: Mask) -> Array:
    """The (E, 2) edges, with their ends counted among the kept vertices only."""
    new_index = np.cumsum(is_kept) - 1
    return new_index[edges]
