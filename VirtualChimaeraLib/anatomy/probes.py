"""Probes through the atlas's tissue, which tell how a placement of it strains the walls.

A probe is a tetrahedron. If its (3, 3) spokes, the edges from its first corner, are S on the atlas and S' on a shape,
then its deformation gradient is G = S⁻¹ S'. That is linear in the shape: G = slopes @ corners, with (3, 4) slopes and
(4, 3) corners. The singular values of G are the probe's principal stretches.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ..geometry.mesh import area_vectors, unit
from ..geometry.tetrahedra import cofactors, determinants, spokes_of
from ..runtime.arrays import Array, Indices, Points, Tetrahedra, Triangles, Values
from .atlas import Atlas
from .least_thickness import least_thickness_mm

_PROBES = 3000
_CORNERS = 4
# Of the atlas's radius: the distance that facing 60° apart counts for. The second finds the far side of thick walls.
_FACINGS = (0.08, 0.25)
_LEAST_STEEPNESS = 0.5  # of the way through a wall, against its normal
_SWEEP = (1, 0.01, 0.0001)  # a direction along which faces are sorted: by x, with ties broken by y and z
_NO_TIP = -1


class PrincipalStretches(NamedTuple):
    """The singular value decomposition of K probes' gradients."""

    along: Array  # (K, 3, 3) directions on the atlas, as columns
    stretches: Array  # (K, 3) falling; the last is negative if the probe is inside out
    onto: Array  # (K, 3, 3) where those directions point on the shape, as rows


class Squeezes(NamedTuple):
    """The least principal stretch of some probes."""

    probes: Indices
    along: Points  # its direction on the atlas
    stretches: Values
    onto: Points  # its direction on the shape


class Probes:
    """Each is a tetrahedron of the atlas's vertices: a triangle on one face of a wall, and a vertex on the other."""

    def __init__(self, atlas: Atlas, count: int = _PROBES) -> None:
        points = atlas.mesh.points
        self.corners = _corners_through_walls(atlas, count)

        spokes = points[self.corners[:, 1:]] - points[self.corners[:, :1]]
        inverse_spokes = np.linalg.inv(spokes)
        self._inverse_spokes = np.ascontiguousarray(inverse_spokes.transpose(1, 2, 0), np.float32)  # (3, 3, K)
        first_slopes = -inverse_spokes.sum(axis=2, keepdims=True)
        self.slopes = np.concatenate([first_slopes, inverse_spokes], axis=2)  # (K, 3, 4)

        tip_slopes = self.slopes[:, :, -1]
        heights_mm = 1 / np.linalg.norm(tip_slopes, axis=1)
        least_mm = least_thickness_mm(atlas)[self.corners].min(axis=1)
        self.least_stretches = least_mm / heights_mm

    def principal_stretches(self, points: Points, probes: Indices | slice = slice(None)) -> PrincipalStretches:
        """How a shape stretches some probes; by default, all of them."""
        gradients = self.slopes[probes] @ points[self.corners[probes]]
        along, stretches, onto = np.linalg.svd(gradients)
        handedness = np.sign(np.linalg.det(gradients))
        stretches[:, -1] *= handedness
        onto[:, -1] *= handedness[:, None]
        return PrincipalStretches(along, stretches, onto)

    def squeezed(self, points: Points, limits: Values, most: int) -> Squeezes:
        """The probes whose least stretch is farthest under its limit, and no more than `most` of them."""
        suspects = np.flatnonzero(self._least_stretch_bounds(points) < limits)
        along, stretches, onto = self.principal_stretches(points, suspects)
        shortfalls = limits[suspects] - stretches[:, -1]
        count = min(most, np.count_nonzero(shortfalls > 0))
        worst = np.argsort(-shortfalls)[:count]
        return Squeezes(
            probes=suspects[worst],
            along=along[worst, :, -1],
            stretches=stretches[worst, -1],
            onto=onto[worst, -1],
        )

    def _least_stretch_bounds(self, points: Points) -> Values:
        """A little under each probe's least stretch, and far quicker to find.

        The least stretch is the determinant over the largest singular value of the cofactors. The fourth root of the
        sum of those values' fourth powers is a little larger than the largest. The matrices here are (3, 3, K).
        """
        spokes = spokes_of(points.astype(np.float32), self.corners)
        gradients = np.einsum("isk,sak->iak", self._inverse_spokes, spokes)
        minors = cofactors(gradients)
        products = np.einsum("iak,jak->ijk", minors, minors)
        sums_of_fourth_powers = np.einsum("ijk,ijk->k", products, products)
        return determinants(gradients) / np.sqrt(np.sqrt(sums_of_fourth_powers))

    def stretch_sums(self, probes: Indices, along: Points, vertices: int) -> csr_array:
        """The (N, V) matrix from a placement to how it changes along a direction of each of some probes."""
        weights = np.einsum("ki,kic->kc", along, self.slopes[probes]).astype(np.float32)
        columns = self.corners[probes].ravel()
        row_starts = np.arange(0, weights.size + 1, _CORNERS)
        return csr_array((weights.ravel(), columns, row_starts), shape=(len(probes), vertices))


def _corners_through_walls(atlas: Atlas, count: int) -> Tetrahedra:
    """About `count` probes, each as a face of the tissue and then its tip."""
    points = atlas.mesh.points
    tissue = set(atlas.mesh.regions[1:]) - set(atlas.anatomy.pools)
    faces = atlas.mesh.boundary(tissue)
    tips = np.full(len(faces), _NO_TIP)
    for facing in _FACINGS:
        found = _tips_across(points, faces, facing * atlas.radius_mm)
        tips = np.where(tips == _NO_TIP, found, tips)
    usable = np.flatnonzero(tips != _NO_TIP)

    # Thin and finely meshed walls have the most elements to spoil, so probes follow the triangles' density.
    centres = points[faces].mean(axis=1)
    in_sweep_order = usable[np.argsort(centres[usable] @ _SWEEP)]
    stride = max(len(usable) // count, 1)
    chosen = in_sweep_order[::stride]
    return np.column_stack([faces[chosen], tips[chosen]])


def _tips_across(points: Points, faces: Triangles, facing_mm: float) -> Indices:
    """For each face, a corner of the near face that looks the other way, if that lies across the wall."""
    centres = points[faces].mean(axis=1)
    normals = unit(area_vectors(points, faces))
    reversed_faces = KDTree(np.hstack([centres, -facing_mm * normals]))
    _, opposite = reversed_faces.query(np.hstack([centres, facing_mm * normals]))

    to_corners = points[faces[opposite]] - centres[:, None]
    steepness = -np.einsum("fcj,fj->fc", unit(to_corners), normals)
    steepest_corners = faces[opposite, steepness.argmax(axis=1)]
    is_across = steepness.max(axis=1) > _LEAST_STEEPNESS
    return np.where(is_across, steepest_corners, _NO_TIP)


probes_of = lru_cache(maxsize=4)(Probes)
