"""Improving tetrahedra by moving their nodes, which keeps the connectivity."""

from collections.abc import Callable

import numpy as np

from ..geometry.mesh import RegionMesh, area_vectors, unit, vertex_area_vectors
from ..geometry.tetrahedra import cofactors, corner_products, determinants, scaled_jacobians, spokes_of, sums_at
from ..runtime.arrays import Array
from .solid import Solid

_AIM, _DANGER = 0.27, 0.1  # scaled Jacobians below which an element costs something, and much more
_DANGER_WEIGHT = 30.0
# What a surface vertex pays for leaving its surface, and for sliding along it, by one edge length.
_OFF_SURFACE, _ALONG_SURFACE = 4.0, 0.02
_VOLUME_WEIGHT = 2e4  # of the square of a region's relative change
_FIRST = np.array([[0, 1, 2, 3], [1, 0, 3, 2], [2, 3, 0, 1], [3, 2, 1, 0]])  # each corner first, in the same sense


def _cost(points: Array, tetrahedra: Array) -> tuple[float, Array]:
    """And its slope by the points."""
    spokes = spokes_of(points, tetrahedra)
    products = corner_products(spokes)
    largest = products.max(axis=0)
    quality = np.sqrt(2) * determinants(spokes) / largest
    poor = np.flatnonzero(quality < _AIM)
    quality, largest = quality[poor], largest[poor]
    corners = tetrahedra[poor[:, None], _FIRST[products[:, poor].argmax(axis=0)]]
    spokes = spokes_of(points, corners)
    slopes = np.sqrt(2) * cofactors(spokes) / largest - quality * spokes / (spokes**2).sum(axis=1, keepdims=True)
    short, dire = _AIM - quality, np.maximum(_DANGER - quality, 0)
    slopes *= -2 * (short + _DANGER_WEIGHT * dire)
    by_corner = np.concatenate([-slopes.sum(axis=0), *slopes], axis=1).T
    return float(short @ short + _DANGER_WEIGHT * dire @ dire), sums_at(corners.T.ravel(), by_corner, len(points))


def polished(solid: Solid, movable: Array, steps: int) -> Solid:
    """Move those nodes of poor elements that are `movable`. On a surface they mostly slide."""
    points, tetrahedra, surface = solid.points, solid.tetrahedra, solid.surface
    count = len(surface.points)
    free = np.unique(tetrahedra[scaled_jacobians(points, tetrahedra) < _AIM])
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
        value, slopes = _cost(moved, near)
        strays = moved[on_surface] - rest
        pulls = np.einsum("nij,nj->ni", springs, strays)
        pulls += _VOLUME_WEIGHT * (growth @ strays.ravel() @ growth).reshape(-1, 3)
        slopes[on_surface] += 2 * pulls
        return value + float(np.vdot(pulls, strays)), slopes[free].ravel()

    result = points.copy()
    result[free] = _descended(cost, moved[free].ravel(), steps).reshape(-1, 3) * edge_mm + centre
    return solid.moved_to(result)


def with_inner_nodes_moved(points: Array, tetrahedra: Array, free: Array, steps: int) -> Array:
    """Likewise for a few tetrahedra, and `free` nodes that lie on no surface."""
    edge_mm, centre = float(np.median(np.linalg.norm(spokes_of(points, tetrahedra)[0], axis=0))), points[free].mean(0)
    used, local = np.unique(tetrahedra, return_inverse=True)
    moved, own = (points[used] - centre) / edge_mm, np.searchsorted(used, free)

    def cost(flat: Array) -> tuple[float, Array]:
        moved[own] = flat.reshape(-1, 3)
        value, slopes = _cost(moved, local.reshape(tetrahedra.shape))
        return value, slopes[own].ravel()

    result = points.copy()
    result[free] = _descended(cost, moved[own].ravel(), steps).reshape(-1, 3) * edge_mm + centre
    return result


def _descended(cost: Callable[[Array], tuple[float, Array]], start: Array, steps: int) -> Array:
    from scipy.optimize import minimize  # slow to import, and most hearts need none of this

    options = {"maxiter": steps, "maxcor": 5, "ftol": 0, "gtol": 0}
    return minimize(cost, start.astype(float), jac=True, method="L-BFGS-B", options=options).x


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
