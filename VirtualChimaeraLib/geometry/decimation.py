"""Quadric edge collapse on a mesh that need not be a manifold."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array
from .mesh import area_vectors, count_edges, directed_edges, unit

_EVENNESS = 0.3  # weight of edge length beside the quadric, so that flat walls keep vertices too
_SHARE_PER_ROUND = 0.12


@dataclass(frozen=True, eq=False)
class Graph:
    """Some of a mesh's vertices, and the edges that collapses have left between them."""

    vertices: Array  # (N,) sorted indices into the mesh
    edges: Array  # (E, 2) indices into `vertices`

    @classmethod
    def of(cls, triangles: Array) -> "Graph":
        vertices, local = np.unique(triangles, return_inverse=True)
        return cls(vertices, count_edges(directed_edges(local.reshape(-1, 3)))[0])

    def within(self, vertices: Array) -> "Graph":
        kept = np.isin(self.vertices, vertices)
        return Graph(self.vertices[kept], (np.cumsum(kept) - 1)[self.edges[kept[self.edges].all(axis=1)]])


def vertex_quadrics(points: Array, triangles: Array) -> Array:
    """(V, 4, 4): area-weighted squared distance to the planes around each vertex."""
    areas = area_vectors(points, triangles)
    planes = np.column_stack([unit(areas), -np.einsum("ij,ij->i", unit(areas), points[triangles[:, 0]])])
    per_face = np.linalg.norm(areas, axis=1)[:, None, None] * planes[:, :, None] * planes[:, None, :]
    quadrics = np.zeros((len(points), 4, 4))
    np.add.at(quadrics, triangles, per_face[:, None])
    return quadrics


def collapse(graph: Graph, points: Array, quadrics: Array, count: int, membership: Array | None = None) -> Graph:
    """Collapse the cheapest edges onto one of their ends until `count` vertices remain.

    `quadrics` accumulate in place, for the next level. A vertex may only merge into one that has all
    of its `membership` bits, which keeps the seams.
    """
    homogeneous = np.column_stack([points, np.ones(len(points))])
    alive, edges = np.isin(np.arange(len(points)), graph.vertices), graph.vertices[graph.edges]
    while (excess := alive.sum() - count) > 0:
        source, target = np.concatenate([edges, edges[:, ::-1]]).T
        if membership is not None:
            allowed = membership[source] & ~membership[target] == 0
            source, target = source[allowed], target[allowed]
        if not len(source):
            break
        merged = quadrics[source] + quadrics[target]
        costs = np.einsum("ni,nij,nj->n", homogeneous[target], merged, homogeneous[target])
        costs += (
            _EVENNESS * np.einsum("nii->n", merged[:, :3, :3]) * ((points[source] - points[target]) ** 2).sum(axis=1)
        )
        budget = min(int(excess), max(int(_SHARE_PER_ROUND * alive.sum()), 1))
        parent, touched = np.arange(len(points)), set[int]()
        for a, b in np.stack([source, target], axis=1)[np.argsort(costs, kind="stable")].tolist():
            if len(touched) == 2 * budget:
                break
            if a not in touched and b not in touched:
                touched |= {a, b}
                parent[a], alive[a] = b, False
                quadrics[b] += quadrics[a]
        edges = parent[edges]
        edges = count_edges(edges[edges[:, 0] != edges[:, 1]])[0]
    return Graph(np.flatnonzero(alive), (np.cumsum(alive) - 1)[edges])
