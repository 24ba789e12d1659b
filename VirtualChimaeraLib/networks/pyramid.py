"""A mesh hierarchy as the operators that networks need."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import block_diag, coo_array, diags_array, eye_array, sparray
from scipy.spatial import KDTree
from torch import Tensor, nn

from ..geometry.decimation import Graph
from ..runtime.arrays import Array
from .chebyshev import ScaledLaplacian, adjacency
from .sparse import LinearMap


class Pyramid(nn.Module):
    """The levels of one part, or of several side by side. It has no parameters."""

    def __init__(self, hierarchies: Sequence[Sequence[Graph]], points: Array) -> None:
        super().__init__()
        levels = list(zip(*hierarchies, strict=True))
        self.sizes = [sum(len(graph.vertices) for graph in graphs) for graphs in levels]
        self.edges = [_joined_edges(graphs) for graphs in levels]
        steps = [list(zip(fine, coarse, strict=True)) for fine, coarse in pairwise(levels)]
        self.laplacians = nn.ModuleList(map(ScaledLaplacian, self.edges[:-1], self.sizes[:-1]))
        self.down = nn.ModuleList(LinearMap(block_diag([_selection(*pair) for pair in step])) for step in steps)
        self.up = nn.ModuleList(LinearMap(block_diag([_blend(*pair, points) for pair in step])) for step in steps)

        links = adjacency(self.edges[0], self.sizes[0])
        degrees = links.sum(axis=1)
        self._umbrella = LinearMap(diags_array(1.0 * (degrees > 0)) - diags_array(1 / np.maximum(degrees, 1)) @ links)
        ends = eye_array(self.sizes[0]).tocsr()
        self._along_edges = LinearMap(ends[self.edges[0][:, 0]] - ends[self.edges[0][:, 1]])

    def laplacian_loss(self, displacements: Tensor) -> Tensor:
        """Equation 4 with its missing norm: the mean distance of a vertex from its neighbours' centre."""
        return _mean_length(self._umbrella(displacements))

    def edge_loss(self, displacements: Tensor) -> Tensor:
        """Equation 5, as a mean."""
        return _mean_length(self._along_edges(displacements))


def _mean_length(vectors: Tensor) -> Tensor:
    # A product sums three numbers far faster than a reduction does; the floor keeps the slope finite at 0.
    return (vectors.square() @ vectors.new_ones(3) + 1e-8).sqrt().mean()


def _joined_edges(graphs: Sequence[Graph]) -> Array:
    starts = np.cumsum([0, *(len(graph.vertices) for graph in graphs)])
    return np.concatenate([graph.edges + start for graph, start in zip(graphs, starts, strict=False)])


def _selection(fine: Graph, coarse: Graph) -> sparray:
    return eye_array(len(fine.vertices)).tocsr()[np.searchsorted(fine.vertices, coarse.vertices)]


def _blend(fine: Graph, coarse: Graph, points: Array) -> sparray:
    """Each fine vertex as a mix of its four nearest coarse ones, with weights that vanish at the fifth."""
    distances, near = KDTree(points[coarse.vertices]).query(points[fine.vertices], k=5)
    weights = (1 - distances[:, :4] / distances[:, 4:] + 1e-3) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    rows = np.repeat(np.arange(len(near)), 4)
    return coo_array((weights.ravel(), (rows, near[:, :4].ravel())), shape=(len(near), len(coarse.vertices)))
