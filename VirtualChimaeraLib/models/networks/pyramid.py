"""A mesh hierarchy as the operators that networks need."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.sparse import block_diag, coo_array, diags_array, eye_array, sparray
from scipy.spatial import KDTree
from torch import Tensor, nn

from ...geometry.decimation import Graph
from ...runtime.arrays import Array
from .chebyshev import ScaledLaplacian, adjacency
from .sparse import LinearMap


class Pyramid(nn.Module):
    """The levels of one part, or of several side by side. It has no parameters."""

    def __init__(self, hierarchies: Sequence[Sequence[Graph]], points: Array, *, pad: bool = False) -> None:
        super().__init__()
        self._hierarchies, self._points = hierarchies, points
        levels = list(zip(*hierarchies, strict=True))
        self.counts = [[len(graph.vertices) for graph in graphs] for graphs in levels]
        rooms = [[max(own)] * len(own) if pad else own for own in self.counts]
        self.sizes = [sum(own) for own in rooms]
        self.edges = list(map(_joined_edges, levels, rooms))
        self.laplacians = nn.ModuleList(map(ScaledLaplacian, self.edges[:-1], self.sizes[:-1]))
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        for (fine, coarse), (many, few) in zip(pairwise(levels), pairwise(rooms), strict=True):
            self.down.append(_joined_map(map(_selection, fine, coarse), few, many))
            self.up.append(_joined_map(map(partial(_blend, points=points), fine, coarse), many, few))

        links = adjacency(self.edges[0], self.sizes[0])
        degrees = links.sum(axis=1)
        self._umbrella = LinearMap(diags_array(1.0 * (degrees > 0)) - diags_array(1 / np.maximum(degrees, 1)) @ links)
        ends = eye_array(self.sizes[0]).tocsr()
        self._along_edges = LinearMap(ends[self.edges[0][:, 0]] - ends[self.edges[0][:, 1]])

    @classmethod
    def padded(cls, pyramids: Sequence["Pyramid"]) -> "Pyramid":
        """Side by side, each with as much room as the largest."""
        return cls([own for pyramid in pyramids for own in pyramid._hierarchies], pyramids[0]._points, pad=True)

    def laplacian_loss(self, displacements: Tensor) -> Tensor:
        """Equation 4 with its missing norm: the mean distance of a vertex from its neighbours' centre."""
        return _mean_length(self._umbrella(displacements))

    def edge_loss(self, displacements: Tensor) -> Tensor:
        """Equation 5, as a mean."""
        return _mean_length(self._along_edges(displacements))


def _mean_length(vectors: Tensor) -> Tensor:
    # A product sums three numbers far faster than a reduction does; the floor keeps the slope finite at 0.
    return (vectors.square() @ vectors.new_ones(3) + 1e-8).sqrt().mean()


def _joined_edges(graphs: Sequence[Graph], rooms: Sequence[int]) -> Array:
    return np.concatenate([graph.edges + start for graph, start in zip(graphs, np.cumsum([0, *rooms]), strict=False)])


def _joined_map(matrices: Iterable[sparray], heights: Sequence[int], widths: Sequence[int]) -> LinearMap:
    shapes = zip(heights, widths, strict=True)
    return LinearMap(
        block_diag([coo_array((own.data, own.coords), shape) for own, shape in zip(matrices, shapes, strict=True)])
    )


def _selection(fine: Graph, coarse: Graph) -> sparray:
    return eye_array(len(fine.vertices)).tocsr()[np.searchsorted(fine.vertices, coarse.vertices)].tocoo()


def _blend(fine: Graph, coarse: Graph, points: Array) -> sparray:
    """Each fine vertex as a mix of its four nearest coarse ones, with weights that vanish at the fifth."""
    distances, near = KDTree(points[coarse.vertices]).query(points[fine.vertices], k=5)
    weights = (1 - distances[:, :4] / distances[:, 4:] + 1e-3) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    rows = np.repeat(np.arange(len(near)), 4)
    return coo_array((weights.ravel(), (rows, near[:, :4].ravel())), shape=(len(near), len(coarse.vertices)))
