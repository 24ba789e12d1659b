"""Probes through the atlas's tissue, which tell how a placement of it strains the walls."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ..geometry.mesh import area_vectors, unit
from ..geometry.tetrahedra import cofactors, determinants, spokes_of
from ..runtime.arrays import Array
from .atlas import Atlas
from .least_thickness import least_thickness_mm

_PROBES = 3000
# Of the atlas's radius: the distance that facing 60° apart counts for. The second finds the far side of thick walls.
_FACINGS = (0.08, 0.25)
_LEAST_STEEPNESS = 0.5  # of the way through a wall, against its normal


class Probes:
    """Each is a tetrahedron of the atlas's vertices: a triangle on one face of a wall, and a vertex on the other."""

    def __init__(self, atlas: Atlas, count: int = _PROBES) -> None:
        mesh, points = atlas.mesh, atlas.mesh.points
        faces = mesh.boundary(set(mesh.regions[1:]) - set(atlas.anatomy.pools))
        centres = points[faces].mean(axis=1)
        tips = np.full(len(faces), -1)
        for facing in _FACINGS:
            found = _tips_across(points, faces, facing * atlas.radius_mm)
            tips = np.where(tips < 0, found, tips)
        usable = np.flatnonzero(tips >= 0)
        # Thin and finely meshed walls have the most elements to spoil, so probes follow the triangles' density.
        chosen = usable[np.argsort(centres[usable] @ [1, 0.01, 0.0001])][:: max(len(usable) // count, 1)]
        self.corners = np.column_stack([faces[chosen], tips[chosen]])  # (K, 4)
        spokes = points[self.corners[:, 1:]] - points[self.corners[:, :1]]
        by_spoke = np.linalg.inv(spokes)
        self._by_spoke = np.ascontiguousarray(by_spoke.transpose(1, 2, 0), np.float32)
        self.slopes = np.concatenate([-by_spoke.sum(axis=2, keepdims=True), by_spoke], axis=2)  # (K, 3, 4)
        heights_mm = 1 / np.linalg.norm(self.slopes[:, :, 3], axis=1)
        self.least_stretches = least_thickness_mm(atlas)[self.corners].min(axis=1) / heights_mm

    def principal_stretches(self, points: Array, probes: Array | slice = slice(None)) -> tuple[Array, Array, Array]:
        """Each probe's directions on the atlas as columns, its stretches along them, and where they point, as rows.

        The stretches fall, and the last is negative if the probe is inside out.
        """
        gradients = self.slopes[probes] @ points[self.corners[probes]]
        along, stretches, onto = np.linalg.svd(gradients)
        handedness = np.sign(np.linalg.det(gradients))
        stretches[:, 2] *= handedness
        onto[:, 2] *= handedness[:, None]
        return along, stretches, onto

    def squeezed(self, points: Array, limits: Array, most: int) -> tuple[Array, Array, Array, Array]:
        """The `most` probes whose least stretch is farthest under its limit: their indices, and that stretch's
        direction on the atlas, its size, and where it points."""
        suspects = np.flatnonzero(self._least_stretch_bounds(points) < limits)
        along, stretches, onto = self.principal_stretches(points, suspects)
        lacks = limits[suspects] - stretches[:, 2]
        worst = np.argsort(-lacks)[: min(most, np.count_nonzero(lacks > 0))]
        return suspects[worst], along[worst, :, 2], stretches[worst, 2], onto[worst, 2]

    def _least_stretch_bounds(self, points: Array) -> Array:
        """A little under each probe's least stretch, and far quicker to find.

        The least stretch is the determinant over the largest singular value of the cofactors. The fourth root of the
        sum of those values' fourth powers is a little larger than the largest.
        """
        gradients = np.einsum("isk,sak->iak", self._by_spoke, spokes_of(points.astype(np.float32), self.corners))
        minors = cofactors(gradients)
        products = np.einsum("iak,jak->ijk", minors, minors)
        return determinants(gradients) / np.sqrt(np.sqrt(np.einsum("ijk,ijk->k", products, products)))

    def stretch_sums(self, probes: Array, along: Array, vertices: int) -> csr_array:
        """The (N, V) matrix from a placement to how it changes along a direction of each of some probes."""
        shares = np.einsum("ki,kic->kc", along, self.slopes[probes]).astype(np.float32)
        starts = np.arange(0, shares.size + 1, 4)
        return csr_array((shares.ravel(), self.corners[probes].ravel(), starts), (len(probes), vertices))


def _tips_across(points: Array, faces: Array, facing_mm: float) -> Array:
    """For each face, a corner of the near face that looks the other way; -1 if that does not lie across the wall."""
    centres, normals = points[faces].mean(axis=1), unit(area_vectors(points, faces))
    reversed_faces = KDTree(np.hstack([centres, -facing_mm * normals]))
    opposite = reversed_faces.query(np.hstack([centres, facing_mm * normals]))[1]
    ways = points[faces[opposite]] - centres[:, None]
    steepness = -np.einsum("fcj,fj->fc", unit(ways), normals)
    return np.where(steepness.max(axis=1) > _LEAST_STEEPNESS, faces[opposite, steepness.argmax(axis=1)], -1)


probes_of = lru_cache(maxsize=4)(Probes)
