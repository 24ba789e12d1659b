"""What a mesh's connectivity says about its regions, wherever the vertices lie."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..runtime.arrays import Array
from .mesh import count_edges, directed_edges


def is_closed(triangles: Array) -> bool:
    """Whether every edge is walked as often in one direction as in the other."""
    start, end = directed_edges(triangles).astype(np.int64).T
    return np.array_equal(np.sort(start << 32 | end), np.sort(end << 32 | start))


def components(edges: Array, count: int) -> Array:
    """The connected component of each of `count` nodes."""
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def pinched_vertices(triangles: Array) -> Array:
    """The vertices at which a closed surface touches itself."""
    edges = directed_edges(triangles).astype(np.int64)
    distinct, counts = count_edges(edges)
    # Walk from each corner to the next one around its vertex; a regular vertex has a single such fan.
    forward, backward = edges[:, 0] << 32 | edges[:, 1], edges[:, 1] << 32 | edges[:, 0]
    order = np.argsort(forward)
    twins = order[np.searchsorted(forward, backward, sorter=order)]
    following = twins - twins % 3 + (twins + 1) % 3
    fans = components(np.stack([np.arange(len(edges)), following], axis=1), len(edges))
    fans_at_vertex = np.bincount(edges[np.unique(fans, return_index=True)[1], 0])
    return np.union1d(distinct[counts > 2], np.flatnonzero(fans_at_vertex > 1))
