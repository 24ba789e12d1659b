"""The atlas as the generators see it: coarser, and taken apart."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from ..geometry.decimation import Graph, collapse, vertex_quadrics
from ..runtime.archive import expect
from ..runtime.arrays import Array, Indices, Mask, Points, Values
from .atlas import Atlas

DEFAULT_RESOLUTION = 4000  # vertices of the whole organ
LEVELS = 5  # poolings
_COARSEST = 8  # vertices of a part after the last pooling


@dataclass(frozen=True, eq=False)
class Layout:
    """Each part's mesh hierarchy. A *row* is one vertex of one part, so a seam vertex has several rows."""

    atlas: Atlas
    hierarchies: dict[str, list[Graph]]  # LEVELS + 1 graphs a part, finest first

    @classmethod
    def of(cls, atlas: Atlas, resolution: int = DEFAULT_RESOLUTION) -> "Layout":
        """Coarsen the whole atlas first, so that parts still share their seams, and then each part by itself."""
        points = atlas.mesh.points
        triangles = atlas.mesh.triangles
        quadrics = vertex_quadrics(points, triangles)
        coarse = collapse(Graph.of(triangles), points, quadrics, resolution, _membership(atlas))
        hierarchies = {}
        for part, vertices in atlas.part_vertices.items():
            hierarchies[part] = _hierarchy(coarse.within(vertices), points, quadrics.copy())
        return cls(atlas, hierarchies)

    @cached_property
    def vertices(self) -> Indices:
        """The atlas vertex of each row."""
        return np.concatenate([graphs[0].vertices for graphs in self.hierarchies.values()])

    @cached_property
    def points(self) -> Points:
        """Where each row lies on the atlas."""
        return self.atlas.mesh.points[self.vertices]

    @cached_property
    def rows(self) -> dict[str, slice]:
        """The rows of each part."""
        rows = {}
        start = 0
        for part, graphs in self.hierarchies.items():
            stop = start + len(graphs[0].vertices)
            rows[part] = slice(start, stop)
            start = stop
        return rows

    @cached_property
    def copies(self) -> Values:
        """How many rows share each row's vertex."""
        return np.bincount(self.vertices)[self.vertices]

    @cached_property
    def seams(self) -> dict[tuple[str, str], Array]:
        """(N, 2) pairs of rows that are one vertex, for each pair of touching parts."""
        seams = {}
        for first, second in combinations(self.rows, 2):
            first_rows = self.rows[first]
            second_rows = self.rows[second]
            shared, in_first, in_second = np.intersect1d(
                self.vertices[first_rows], self.vertices[second_rows], return_indices=True
            )
            if len(shared):
                seams[first, second] = np.stack([in_first + first_rows.start, in_second + second_rows.start], axis=1)
        return seams

    def rows_of(self, parts: Collection[str]) -> Mask:
        """Whether each row belongs to one of `parts`."""
        is_chosen = np.zeros(len(self.vertices), bool)
        for part, rows in self.rows.items():
            is_chosen[rows] = part in parts
        return is_chosen

    def arrays(self) -> dict[str, Array]:
        """What a model stores. Their order counts, because its fingerprint is taken over them."""
        index_type = np.min_scalar_type(len(self.atlas.mesh.points))
        arrays = {}
        for part, graphs in self.hierarchies.items():
            for level, graph in enumerate(graphs):
                arrays[f"{part}.{level}.vertices"] = graph.vertices.astype(index_type)
                arrays[f"{part}.{level}.edges"] = graph.edges.astype(index_type)
        return arrays

    @classmethod
    def from_arrays(cls, atlas: Atlas, arrays: Mapping[str, Array]) -> "Layout":
        """The inverse of `arrays`. Call it within `unpacking`."""
        hierarchies = {}
        for part in atlas.anatomy.parts:
            hierarchies[part] = [_stored_graph(atlas, arrays, f"{part}.{level}") for level in range(LEVELS + 1)]
        return cls(atlas, hierarchies)


def _membership(atlas: Atlas) -> Values:
    """For each vertex, a number that has one bit set for each part that holds it."""
    membership = np.zeros(len(atlas.mesh.points), np.int64)
    for index, vertices in enumerate(atlas.part_vertices.values()):
        membership[vertices] |= 1 << index
    return membership


def _hierarchy(finest: Graph, points: Points, quadrics: Array) -> list[Graph]:
    """Each level keeps the same share of the vertices of the one before. The (V, 4, 4) `quadrics` are changed."""
    vertex_counts = np.geomspace(len(finest.vertices), _COARSEST, LEVELS + 1)
    graphs = [finest]
    for count in vertex_counts[1:]:
        graphs.append(collapse(graphs[-1], points, quadrics, round(count)))
    return graphs


def _stored_graph(atlas: Atlas, arrays: Mapping[str, Array], prefix: str) -> Graph:
    vertices = arrays[f"{prefix}.vertices"].astype(np.int64)
    edges = arrays[f"{prefix}.edges"].astype(np.int64)
    expect(vertices.max() < len(atlas.mesh.points))
    expect(edges.min(initial=0) >= 0)
    expect(edges.max(initial=0) < len(vertices))
    return Graph(vertices, edges)
