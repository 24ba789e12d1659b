"""What a mesh's connectivity says about its regions, wherever the vertices lie."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..runtime.arrays import Array, Indices, Triangles
from .mesh import count_edges, directed_edges, edge_keys


def is_closed(triangles: Triangles) -> bool:
    """Whether every edge is walked as often in one direction as in the other."""
    edges = directed_edges(triangles).astype(np.int64)
    forward = np.sort(edge_keys(edges))
    backward = np.sort(edge_keys(edges[:, ::-1]))
    return np.array_equal(forward, backward)


def components(edges: Array, count: int) -> Indices:
    """The connected component of each of `count` nodes, which the (E, 2) `edges` join."""
    starts, ends = edges.T
    links = np.ones(len(edges), bool)
    graph = coo_array((links, (starts, ends)), shape=(count, count))
    _, component_of_node = connected_components(graph, directed=False)
    return component_of_node


def pinched_vertices(triangles: Triangles) -> Indices:
    """The vertices at which a closed surface touches itself.

    They lie on an edge with more than two triangles, or have more than one fan of triangles around them.
    """
    edges = directed_edges(triangles).astype(np.int64)
    distinct_edges, triangle_counts = count_edges(edges)
    on_crowded_edges = distinct_edges[triangle_counts > 2]
    with_several_fans = np.flatnonzero(_fan_counts(edges) > 1)
    return np.union1d(on_crowded_edges, with_several_fans)


def _fan_counts(edges: Array) -> Indices:
    """How many separate fans of triangles surround each vertex, given the (3F, 2) `directed_edges`."""
    # An edge's twin runs the other way, in the neighbouring triangle.
    forward = edge_keys(edges)
    backward = edge_keys(edges[:, ::-1])
    order = np.argsort(forward)
    twins = order[np.searchsorted(forward, backward, sorter=order)]

    # The edge after the twin leaves the same vertex, so going from each edge to that one walks round a fan.
    first_of_triangle = twins - twins % 3
    after_twins = first_of_triangle + (twins + 1) % 3
    steps = np.stack([np.arange(len(edges)), after_twins], axis=1)
    fan_of_edge = components(steps, len(edges))

    _, edge_of_fan = np.unique(fan_of_edge, return_index=True)
    vertex_of_fan = edges[edge_of_fan, 0]
    return np.bincount(vertex_of_fan)
