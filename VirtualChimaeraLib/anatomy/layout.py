"""The atlas as the generators see it: coarser, and taken apart."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from ..geometry.decimation import Graph, collapse, vertex_quadrics
from ..runtime.archive import expect
from ..runtime.arrays import Array
from .atlas import Atlas

DEFAULT_RESOLUTION = 4000
LEVELS = 5
_COARSEST = 8  # vertices of a part after the last pooling


@dataclass(frozen=True, eq=False)
class Layout:
    """Each part's mesh hierarchy. A *row* is one vertex of one part, so a seam vertex has several rows."""

    atlas: Atlas
    hierarchies: dict[str, list[Graph]]  # LEVELS + 1 graphs a part, finest first

    @classmethod
    def of(cls, atlas: Atlas, resolution: int = DEFAULT_RESOLUTION) -> "Layout":
        points, triangles = atlas.mesh.points, atlas.mesh.triangles
        membership = np.zeros(len(points), np.int64)
        for index, vertices in enumerate(atlas.part_vertices.values()):
            membership[vertices] |= 1 << index
        quadrics = vertex_quadrics(points, triangles)
        coarse = collapse(Graph.of(triangles), points, quadrics, resolution, membership)
        hierarchies = {}
        for part, vertices in atlas.part_vertices.items():
            graphs, own_quadrics = [coarse.within(vertices)], quadrics.copy()
            for count in np.geomspace(len(graphs[0].vertices), _COARSEST, LEVELS + 1)[1:]:
                graphs.append(collapse(graphs[-1], points, own_quadrics, round(count)))
            hierarchies[part] = graphs
        return cls(atlas, hierarchies)

    @cached_property
    def vertices(self) -> Array:
        """The atlas vertex of each row."""
        return np.concatenate([graphs[0].vertices for graphs in self.hierarchies.values()])

    @cached_property
    def points(self) -> Array:
        return self.atlas.mesh.points[self.vertices]

    @cached_property
    def rows(self) -> dict[str, slice]:
        ends = np.cumsum([0, *(len(graphs[0].vertices) for graphs in self.hierarchies.values())]).tolist()
        return {part: slice(ends[i], ends[i + 1]) for i, part in enumerate(self.hierarchies)}

    @cached_property
    def copies(self) -> Array:
        """How many rows share each row's vertex."""
        return np.bincount(self.vertices)[self.vertices]

    @cached_property
    def seams(self) -> dict[tuple[str, str], Array]:
        """(N, 2) pairs of rows that are one vertex, for each pair of touching parts."""
        seams = {}
        for (a, rows_a), (b, rows_b) in combinations(self.rows.items(), 2):
            _, in_a, in_b = np.intersect1d(self.vertices[rows_a], self.vertices[rows_b], return_indices=True)
            if len(in_a):
                seams[a, b] = np.stack([in_a + rows_a.start, in_b + rows_b.start], axis=1)
        return seams

    def rows_of(self, parts: Collection[str]) -> Array:
        """(N,) whether each row belongs to one of `parts`."""
        return np.concatenate([np.full(rows.stop - rows.start, part in parts) for part, rows in self.rows.items()])

    def arrays(self) -> dict[str, Array]:
        return {
            f"{part}.{level}.{name}": array.astype(np.min_scalar_type(len(self.atlas.mesh.points)))
            for part, graphs in self.hierarchies.items()
            for level, graph in enumerate(graphs)
            for name, array in vars(graph).items()
        }

    @classmethod
    def from_arrays(cls, atlas: Atlas, arrays: Mapping[str, Array]) -> "Layout":
        def graph(prefix: str) -> Graph:
            vertices, edges = (arrays[f"{prefix}.{name}"].astype(np.int64) for name in ("vertices", "edges"))
            expect(
                vertices.max() < len(atlas.mesh.points), edges.max(initial=0) < len(vertices), edges.min(initial=0) >= 0
            )
            return Graph(vertices, edges)

        return cls(atlas, {part: [graph(f"{part}.{i}") for i in range(LEVELS + 1)] for part in atlas.anatomy.parts})
