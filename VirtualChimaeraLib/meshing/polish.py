"""Improving tetrahedra by moving their nodes, which keeps the connectivity."""

import numpy as np

from ..geometry.mesh import RegionMesh, area_vectors, unit, vertex_area_vectors
from ..geometry.tetrahedra import scaled_jacobians, spokes_of, sums_at
from ..geometry.unfolding import AIM, descended, quality_cost
from ..runtime.arrays import Array
from .solid import Solid

# What a surface vertex pays for leaving its surface, and for sliding along it, by one edge length.
_OFF_SURFACE, _ALONG_SURFACE = 4.0, 0.02
_VOLUME_WEIGHT = 2e4  # of the square of a region's relative change


def polished(solid: Solid, movable: Array, steps: int) -> Solid:
    """Move those nodes of poor elements that are `movable`. On a surface they mostly slide."""
    points, tetrahedra, surface = solid.points, solid.tetrahedra, solid.surface
    count = len(surface.points)
    free = np.unique(tetrahedra[scaled_jacobians(points, tetrahedra) < AIM])
    free = free[movable[free]]
    if not len(free):
        return solid
    near = np.asfortranarray(tetrahedra[np.isin(tetrahedra, free).any(axis=1)])
    edge_mm = float(np.median(np.linalg.norm(spokes_of(points, near)[0], axis=0)))
    # In single precision and in units of an edge, about the origin.
    centre, on_surface = points.mean(axis=0), free[free < count]
    moved, rest = (((own - centre) / edge_mm).astype(np.float32) for own in (points, surface.points[on_surface]))
    springs, growth = np.zeros((0, 3, 3)), np.zeros((0, 0))
    if len(on_surface):
        springs, volumes_ml = _springs(surface)[on_surface], surface.volumes_ml()
        growth = volume_slopes(surface, volumes_ml)[:, on_surface].reshape(len(volumes_ml), -1) * edge_mm

    def cost(flat: Array) -> tuple[float, Array]:
        moved[free] = flat.reshape(-1, 3)
        value, slopes = quality_cost(moved, near)
        strays = moved[on_surface] - rest
        pulls = np.einsum("nij,nj->ni", springs, strays)
        pulls += _VOLUME_WEIGHT * (growth @ strays.ravel() @ growth).reshape(-1, 3)
        slopes[on_surface] += 2 * pulls
        return value + float(np.vdot(pulls, strays)), slopes[free].ravel()

    result = points.copy()
    result[free] = descended(cost, moved[free].ravel(), steps).reshape(-1, 3) * edge_mm + centre
    return solid.moved_to(result)


def _springs(surface: RegionMesh) -> Array:
    """(V, 3, 3): stiff across each triangle around a vertex, so that one on a seam can only follow the seam."""
    normals = unit(area_vectors(surface.points, surface.triangles))
    across = np.repeat((normals[:, :, None] * normals[:, None]).reshape(-1, 9), 3, axis=0)
    corners, count = surface.triangles.ravel(), len(surface.points)
    means = sums_at(corners, across, count) / np.bincount(corners)[:, None]
    return _OFF_SURFACE * means.reshape(-1, 3, 3) + _ALONG_SURFACE * np.eye(3)


def volume_slopes(surface: RegionMesh, volumes_ml: dict[str, float]) -> Array:
    """(regions, V, 3): the share of its volume that each region gains when a vertex moves by 1 mm."""
    return np.array(
        [vertex_area_vectors(surface.points, surface.boundary([name])) / (1000 * ml) for name, ml in volumes_ml.items()]
    )
