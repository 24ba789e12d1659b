"""One tetrahedral mesh of the atlas, and carrying it to each heart."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ...anatomy.atlas import Atlas
from ...geometry.mesh import RegionMesh
from ...geometry.tetrahedra import cofactors, determinants, spokes_of, tetrahedron_volumes
from ...runtime.archive import read_archive, write_archive
from ...runtime.arrays import Matrix, Points, Tetrahedra
from ...runtime.errors import InputError
from ..settling import settled
from ..solid import Solid, remeshed
from .domain import Domain

MOST_ELEMENTS = 8_000_000
_ELEMENTS_PER_CUBE = 9  # about so many tetrahedra fill a cube whose side is their edge
_COARSE_EDGE = 0.13  # of the atlas's radius: the edge in regions that are left out
_TOLERANCE = 0.15  # of an edge: how far the new surface may stray
_SETTLING_STEPS = 40  # of descent, after remeshing
_CANDIDATES = 32  # the nearest tetrahedra, of which one should hold a point
_POINTS_AT_ONCE = 10_000  # bounds the memory that the candidates take


class Embedding(NamedTuple):
    """Points that move with a solid. Each is a weighted sum of the four corners of one of its tetrahedra."""

    corners: Tetrahedra  # one row for each point
    weights: Matrix  # (N, 4), and each row adds up to 1

    def points_among(self, nodes: Points) -> Points:
        """Where the points lie when the solid's nodes are at `nodes`."""
        row_starts = np.arange(0, self.corners.size + 1, 4)
        shape = (len(self.corners), len(nodes))
        interpolation = csr_array((self.weights.ravel(), self.corners.ravel(), row_starts), shape)
        return interpolation @ nodes


class Template:
    """By default this has the atlas's tetrahedra. Any other `solid` comes with its `embedding` in those."""

    def __init__(self, atlas: Atlas, solid: Solid | None = None, embedding: Embedding | None = None) -> None:
        self.atlas = atlas
        self.solid = solid or _solid_of(atlas)
        self._embedding = embedding

    @classmethod
    def at_edge(cls, atlas: Atlas, domain: Domain, edge_mm: float) -> "Template":
        """`edge_mm` is measured on the atlas. Thin walls and tight bends get shorter edges."""
        original = _solid_of(atlas)
        domain_elements = original.tetrahedra[domain.chosen[original.labels]]
        volume_mm3 = tetrahedron_volumes(original.points, domain_elements).sum()
        if _ELEMENTS_PER_CUBE * volume_mm3 > MOST_ELEMENTS * edge_mm**3:
            raise InputError(f"That edge length would give over {MOST_ELEMENTS:,} elements. Choose a longer one.")

        coarse_edge_mm = _COARSE_EDGE * atlas.radius_mm
        sizes_mm = np.full(len(original.points), max(edge_mm, coarse_edge_mm))
        sizes_mm[domain_elements] = edge_mm
        tolerance_mm = _TOLERANCE * min(edge_mm, coarse_edge_mm / 2)
        fresh = remeshed(
            original.points, original.tetrahedra, original.labels, sizes_mm=sizes_mm, tolerance_mm=tolerance_mm
        )
        solid = Solid.of(*fresh, atlas.mesh.regions)
        solid = settled(solid, atlas.mesh.volumes_ml(), _SETTLING_STEPS)
        return cls(atlas, solid, _embedding_in(original, solid.points))

    @property
    def keeps_surface(self) -> bool:
        """Whether its surface has the atlas's vertices and triangles."""
        return self._embedding is None

    def carried(self, vertices: Points) -> Solid:
        """The solid when the atlas's vertices are at `vertices`."""
        atlas_nodes = self.atlas.filling(vertices)
        if self._embedding is None:
            return self.solid.moved_to(atlas_nodes)
        return self.solid.moved_to(self._embedding.points_among(atlas_nodes))

    def save(self, path: Path) -> None:
        """Write a template from `at_edge`, so that the workers of one export need not each make it."""
        assert self._embedding is not None
        surface = self.solid.surface
        arrays = {
            "points": self.solid.points,
            "tetrahedra": self.solid.tetrahedra,
            "labels": self.solid.labels,
            "triangles": surface.triangles,
            "inside": surface.inside,
            "outside": surface.outside,
            "corners": self._embedding.corners,
            "weights": self._embedding.weights,
        }
        write_archive(path, "template", {}, arrays, compress=False)

    @classmethod
    def load(cls, atlas: Atlas, path: Path) -> "Template":
        _, arrays = read_archive(path, "template")
        points = arrays["points"]
        triangles = arrays["triangles"]
        vertices = points[: triangles.max() + 1]
        surface = RegionMesh(vertices, triangles, arrays["inside"], arrays["outside"], atlas.mesh.regions)
        solid = Solid(points, arrays["tetrahedra"], arrays["labels"], surface)
        return cls(atlas, solid, Embedding(arrays["corners"], arrays["weights"]))


def _solid_of(atlas: Atlas) -> Solid:
    return Solid(atlas.nodes, atlas.tetrahedra, atlas.tetrahedron_regions, atlas.mesh)


def _embedding_in(solid: Solid, points: Points) -> Embedding:
    """Place each point in the tetrahedron that holds it best, which is the one where its least weight is largest.

    A tetrahedron with the corner x₀ and the spokes s₁, s₂, s₃ gives the point x the weights

        (w₁, w₂, w₃) = [s₁ s₂ s₃]⁻¹ (x − x₀),    w₀ = 1 − w₁ − w₂ − w₃.
    """
    spokes = spokes_of(solid.points, solid.tetrahedra)
    inverses = (cofactors(spokes) / determinants(spokes)).transpose(2, 0, 1)  # (T, 3, 3)
    origins = solid.points[solid.tetrahedra[:, 0]]
    centre_tree = KDTree(solid.points[solid.tetrahedra].mean(axis=1))

    corners = []
    weights = []
    for batch in np.array_split(points, len(points) // _POINTS_AT_ONCE + 1):
        _, candidates = centre_tree.query(batch, _CANDIDATES)  # (N, K)
        offsets = batch[:, None] - origins[candidates]
        spoke_weights = np.einsum("nksi,nki->nks", inverses[candidates], offsets)
        origin_weights = 1 - spoke_weights.sum(axis=2, keepdims=True)
        candidate_weights = np.concatenate([origin_weights, spoke_weights], axis=2)  # (N, K, 4)

        rows = np.arange(len(batch))
        best = candidate_weights.min(axis=2).argmax(axis=1)
        corners.append(solid.tetrahedra[candidates[rows, best]])
        weights.append(candidate_weights[rows, best])
    return Embedding(np.concatenate(corners), np.concatenate(weights))
