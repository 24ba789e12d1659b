"""A mesh hierarchy as the operators that networks need."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, coo_array, diags_array, eye_array, sparray
from scipy.spatial import KDTree
from torch import Tensor, nn

from ...geometry.decimation import Graph
from ...runtime.arrays import Array, Points
from .chebyshev import ScaledLaplacian, adjacency
from .sparse import LinearMap, differences_of

_BLENDED_VERTICES = 4  # coarse vertices, from which a fine one is unpooled
_BLEND_FLOOR = 1e-3  # It keeps the weights from all being zero where the coarse vertices are equally far.
_SQUARED_LENGTH_FLOOR = 1e-8  # mm². It keeps the slope of a length finite at zero.


class _Level(NamedTuple):
    """One resolution of every part."""

    graphs: Sequence[Graph]
    rooms: list[int]  # the rows that each part takes up, with its padding


class Pyramid(nn.Module):
    """The levels of one part, or of several side by side, finest first. It has no parameters."""

    def __init__(self, hierarchies: Sequence[Sequence[Graph]], points: Points, *, pad: bool = False) -> None:
        super().__init__()
        self._hierarchies = hierarchies
        self._points = points

        self.counts: list[list[int]] = []  # the vertices of each part, at each level
        levels = []
        for graphs in zip(*hierarchies, strict=True):
            counts = [len(graph.vertices) for graph in graphs]
            rooms = [max(counts)] * len(counts) if pad else counts
            self.counts.append(counts)
            levels.append(_Level(graphs, rooms))
        self.sizes = [sum(level.rooms) for level in levels]
        self.edges = [_joined_edges(level) for level in levels]

        self.laplacians = nn.ModuleList()  # Nothing is convolved at the coarsest level, so it has none.
        for edges, size in zip(self.edges[:-1], self.sizes[:-1], strict=True):
            self.laplacians.append(ScaledLaplacian(edges, size))
        self.down = nn.ModuleList()
        self.up = nn.ModuleList()
        for fine, coarse in pairwise(levels):
            self.down.append(_pooling(fine, coarse))
            self.up.append(_unpooling(fine, coarse, points))

        self._umbrella = _umbrella(self.edges[0], self.sizes[0])
        self._along_edges = differences_of(self.edges[0], self.sizes[0])

    @classmethod
    def padded(cls, pyramids: Sequence["Pyramid"]) -> "Pyramid":
        """The pyramids side by side, each with as much room as the largest."""
        hierarchies: list[Sequence[Graph]] = []
        for pyramid in pyramids:
            hierarchies.extend(pyramid._hierarchies)
        return cls(hierarchies, pyramids[0]._points, pad=True)

    def laplacian_loss(self, displacements: Tensor) -> Tensor:
        """The paper's equation 4 with its missing norm: the mean of |dᵢ − the mean of dⱼ over i's neighbours|."""
        return _mean_length(self._umbrella(displacements))

    def edge_loss(self, displacements: Tensor) -> Tensor:
        """The paper's equation 5, as a mean: that of |dᵢ − dⱼ| over the edges, for (V, B, 3) displacements d."""
        return _mean_length(self._along_edges(displacements))


def _mean_length(vectors: Tensor) -> Tensor:
    # A product sums three numbers far faster than a reduction does.
    squared_lengths = vectors.square() @ vectors.new_ones(3)
    lengths = (squared_lengths + _SQUARED_LENGTH_FLOOR).sqrt()
    return lengths.mean()


def _joined_edges(level: _Level) -> Array:
    """The (E, 2) edges of all parts, numbered by the rows of the level."""
    starts = np.cumsum([0, *level.rooms[:-1]])
    edges = [graph.edges + start for graph, start in zip(level.graphs, starts, strict=True)]
    return np.concatenate(edges)


def _umbrella(edges: Array, count: int) -> LinearMap:
    """The map to each vertex's offset from its neighbours' centre. A vertex without neighbours gets zero."""
    links = adjacency(edges, count)
    degrees = links.sum(axis=1)
    connected = diags_array((degrees > 0).astype(float))
    neighbour_means = diags_array(1 / np.maximum(degrees, 1)) @ links
    return LinearMap(connected - neighbour_means)


def _pooling(fine: _Level, coarse: _Level) -> LinearMap:
    selections = []
    for fine_graph, coarse_graph in zip(fine.graphs, coarse.graphs, strict=True):
        selections.append(_selection(fine_graph, coarse_graph))
    return _joined_map(selections, heights=coarse.rooms, widths=fine.rooms)


def _unpooling(fine: _Level, coarse: _Level, points: Points) -> LinearMap:
    blends = []
    for fine_graph, coarse_graph in zip(fine.graphs, coarse.graphs, strict=True):
        blends.append(_blend(fine_graph, coarse_graph, points))
    return _joined_map(blends, heights=fine.rooms, widths=coarse.rooms)


def _joined_map(matrices: Sequence[sparray], heights: Sequence[int], widths: Sequence[int]) -> LinearMap:
    """The parts' matrices along one diagonal, each padded with zeros to its height and width."""
    blocks = []
    for matrix, height, width in zip(matrices, heights, widths, strict=True):
        blocks.append(coo_array((matrix.data, matrix.coords), shape=(height, width)))
    return LinearMap(block_diag(blocks))


def _selection(fine: Graph, coarse: Graph) -> sparray:
    """The matrix that picks the fine vertices which the coarse graph keeps."""
    kept = np.searchsorted(fine.vertices, coarse.vertices)
    identity = eye_array(len(fine.vertices)).tocsr()
    return identity[kept].tocoo()


def _blend(fine: Graph, coarse: Graph, points: Points) -> sparray:
    """Each fine vertex as a mix of its nearest coarse ones, with weights that vanish at the next nearest."""
    tree = KDTree(points[coarse.vertices])
    distances, nearest = tree.query(points[fine.vertices], k=_BLENDED_VERTICES + 1)
    relative_distances = distances[:, :-1] / distances[:, -1:]
    weights = (1 - relative_distances + _BLEND_FLOOR) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    rows = np.repeat(np.arange(len(fine.vertices)), _BLENDED_VERTICES)
    columns = nearest[:, :-1].ravel()
    return coo_array((weights.ravel(), (rows, columns)), shape=(len(fine.vertices), len(coarse.vertices)))
