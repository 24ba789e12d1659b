"""Improving tetrahedra by moving their nodes, which keeps the connectivity."""

import numpy as np

from ..geometry.mesh import MM3_PER_ML, RegionMesh, area_vectors, unit, vertex_area_vectors
from ..geometry.tetrahedra import scaled_jacobians, spokes_of, sums_at
from ..geometry.unfolding import AIM, descended, quality_cost
from ..runtime.arrays import Array, Indices, Mask, Matrix, Points, Values
from .solid import Solid

_OFF_SURFACE_COST = 4.0  # for a vertex that leaves its surface by one edge length
_ALONG_SURFACE_COST = 0.02  # for a vertex that slides along its surface by one edge length
_VOLUME_WEIGHT = 2e4  # of the square of a region's relative change in volume


def polished(solid: Solid, movable: Mask, steps: int) -> Solid:
    """Move those nodes of poor elements that are `movable`. On a surface they mostly slide.

    `steps` of descent lower

        quality_cost(x) + Σᵢ uᵢᵀ Sᵢ uᵢ + w |G u|²,

    where uᵢ (3,) is how far the surface vertex i has moved, Sᵢ (3, 3) is its spring, and G (regions, 3 V) gives each
    region's relative change in volume.
    """
    is_poor = scaled_jacobians(solid.points, solid.tetrahedra) < AIM
    poor_nodes = np.unique(solid.tetrahedra[is_poor])
    free = poor_nodes[movable[poor_nodes]]
    if not len(free):
        return solid
    has_free_node = np.isin(solid.tetrahedra, free).any(axis=1)
    affected = np.asfortranarray(solid.tetrahedra[has_free_node])

    # The descent works in single precision, about the origin and in units of an edge.
    first_spokes = spokes_of(solid.points, affected)[0]
    edge_mm = float(np.median(np.linalg.norm(first_spokes, axis=0)))
    centre = solid.points.mean(axis=0)
    positions = ((solid.points - centre) / edge_mm).astype(np.float32)

    sliding = free[free < len(solid.surface.points)]
    anchors = positions[sliding]
    restraint = _Restraint(solid.surface, sliding, edge_mm)

    def cost_and_slopes(free_coordinates: Values) -> tuple[float, Values]:
        positions[free] = free_coordinates.reshape(-1, 3)
        cost, slopes = quality_cost(positions, affected)
        offsets = positions[sliding] - anchors
        pulls = restraint.pulls(offsets)
        cost += float(np.vdot(pulls, offsets))
        slopes[sliding] += 2 * pulls
        return cost, slopes[free].ravel()

    best_coordinates = descended(cost_and_slopes, positions[free].ravel(), steps)
    points = solid.points.copy()
    points[free] = best_coordinates.reshape(-1, 3) * edge_mm + centre
    return solid.moved_to(points)


class _Restraint:
    """What holds some vertices on their surface, and the regions at their volumes. Lengths are in edges."""

    def __init__(self, surface: RegionMesh, vertices: Indices, edge_mm: float) -> None:
        self._springs: Array = np.zeros((0, 3, 3))
        self._growth: Matrix = np.zeros((0, 0))
        if len(vertices):
            self._springs = _springs(surface)[vertices]
            slopes = volume_slopes(surface, surface.volumes_ml())[:, vertices]
            self._growth = slopes.reshape(len(slopes), -1) * edge_mm

    def pulls(self, offsets: Points) -> Points:
        """S u + w Gᵀ G u, which is half the slope of the restraint's cost."""
        pulls = np.einsum("nij,nj->ni", self._springs, offsets)
        volume_changes = self._growth @ offsets.ravel()
        pulls += _VOLUME_WEIGHT * (volume_changes @ self._growth).reshape(-1, 3)
        return pulls


def _springs(surface: RegionMesh) -> Array:
    """The (V, 3, 3) springs are stiff across each triangle at a vertex, so one on a seam can only follow the seam."""
    normals = unit(area_vectors(surface.points, surface.triangles))
    projections = normals[:, :, None] * normals[:, None]  # (F, 3, 3), each onto its normal
    at_corners = np.repeat(projections.reshape(-1, 9), 3, axis=0)
    corners = surface.triangles.ravel()
    sums = sums_at(corners, at_corners, len(surface.points))
    mean_projections = sums / np.bincount(corners)[:, None]
    return _OFF_SURFACE_COST * mean_projections.reshape(-1, 3, 3) + _ALONG_SURFACE_COST * np.eye(3)


def volume_slopes(surface: RegionMesh, volumes_ml: dict[str, float]) -> Array:
    """The (regions, V, 3) shares of its volume that each region gains when a vertex moves by 1 mm."""
    slopes = []
    for region, volume_ml in volumes_ml.items():
        areas_mm2 = vertex_area_vectors(surface.points, surface.boundary([region]))
        slopes.append(areas_mm2 / (MM3_PER_ML * volume_ml))
    return np.array(slopes)
