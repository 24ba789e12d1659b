"""One tetrahedral mesh of the atlas, and carrying it to each heart."""

from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ...anatomy.atlas import Atlas
from ...geometry.mesh import RegionMesh
from ...geometry.tetrahedra import cofactors, determinants, spokes_of, tetrahedron_volumes
from ...runtime.archive import read_archive, write_archive
from ...runtime.arrays import Array
from ...runtime.errors import InputError
from ..settling import settled
from ..solid import Solid, remeshed
from .domain import Domain

MOST_ELEMENTS = 8_000_000
_COARSE = 0.13  # of the atlas's radius: the edge in regions that are left out
_TOLERANCE = 0.15  # of an edge: how far the new surface may stray
_CANDIDATES = 32


class Template:
    """By default the atlas's own tetrahedra. Any others are held in those, by the weights of four corners."""

    def __init__(self, atlas: Atlas, solid: Solid | None = None, weights: tuple[Array, Array] | None = None) -> None:
        self.atlas, self._weights = atlas, weights
        self.solid = solid or _solid_of(atlas)

    @classmethod
    def at_edge(cls, atlas: Atlas, domain: Domain, edge_mm: float) -> "Template":
        """`edge_mm` is on the atlas. Thin walls and tight bends get shorter ones."""
        own = _solid_of(atlas)
        chosen = own.tetrahedra[domain.chosen[own.labels]]
        if 9 * tetrahedron_volumes(own.points, chosen).sum() > MOST_ELEMENTS * edge_mm**3:
            raise InputError(f"That edge length would give over {MOST_ELEMENTS:,} elements. Choose a longer one.")
        sizes = np.full(len(own.points), max(edge_mm, _COARSE * atlas.radius_mm))
        sizes[chosen] = edge_mm
        tolerance_mm = _TOLERANCE * min(edge_mm, _COARSE * atlas.radius_mm / 2)
        solid = Solid.of(*remeshed(own.points, own.tetrahedra, own.labels, sizes, tolerance_mm), atlas.mesh.regions)
        solid = settled(solid, atlas.mesh.volumes_ml(), 40)
        return cls(atlas, solid, _held_in(own, solid.points))

    @property
    def keeps_surface(self) -> bool:
        return self._weights is None

    def carried(self, vertices: Array) -> Solid:
        """With the atlas's vertices at `vertices`."""
        nodes = self.atlas.filling(vertices)
        if self._weights is None:
            return self.solid.moved_to(nodes)
        corners, weights = self._weights
        return self.solid.moved_to(
            csr_array((weights.ravel(), corners.ravel(), np.arange(0, corners.size + 1, 4)), (len(corners), len(nodes)))
            @ nodes
        )

    def save(self, path: Path) -> None:
        assert self._weights is not None
        solid, surface = self.solid, self.solid.surface
        arrays = [solid.points, solid.tetrahedra, solid.labels, surface.triangles, surface.inside, surface.outside]
        named = {str(index): array for index, array in enumerate([*arrays, *self._weights])}
        write_archive(path, "template", {}, named, compress=False)

    @classmethod
    def load(cls, atlas: Atlas, path: Path) -> "Template":
        points, tetrahedra, labels, *faces, corners, weights = read_archive(path, "template")[1].values()
        surface = RegionMesh(points[: faces[0].max() + 1], faces[0], faces[1], faces[2], atlas.mesh.regions)
        return cls(atlas, Solid(points, tetrahedra, labels, surface), (corners, weights))


def _solid_of(atlas: Atlas) -> Solid:
    return Solid(atlas.nodes, atlas.tetrahedra, atlas.tetrahedron_regions, atlas.mesh)


def _held_in(solid: Solid, points: Array) -> tuple[Array, Array]:
    """For each point, the corners of the tetrahedron that holds it best, and its weights there."""
    spokes, origins = spokes_of(solid.points, solid.tetrahedra), solid.points[solid.tetrahedra[:, 0]]
    inverses = (cofactors(spokes) / determinants(spokes)).transpose(2, 0, 1)
    tree, corners, weights = KDTree(solid.points[solid.tetrahedra].mean(axis=1)), [], []
    for some in np.array_split(points, len(points) // 10_000 + 1):
        near = tree.query(some, _CANDIDATES)[1]
        shares = np.einsum("nksi,nki->nks", inverses[near], some[:, None] - origins[near])
        shares = np.concatenate([1 - shares.sum(axis=2, keepdims=True), shares], axis=2)
        best = np.arange(len(some)), shares.min(axis=2).argmax(axis=1)
        corners.append(solid.tetrahedra[near[best]])
        weights.append(shares[best])
    return np.concatenate(corners), np.concatenate(weights)
