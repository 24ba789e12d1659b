"""What poor tetrahedra cost, and moving a few inner nodes to lower that."""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array
from .tetrahedra import cofactors, corner_products, determinants, spokes_of, sums_at

AIM, _DANGER = 0.27, 0.1  # scaled Jacobians below which an element costs something, and much more
_DANGER_WEIGHT = 30.0
_FIRST = np.array([[0, 1, 2, 3], [1, 0, 3, 2], [2, 3, 0, 1], [3, 2, 1, 0]])  # each corner first, in the same sense


def quality_cost(points: Array, tetrahedra: Array) -> tuple[float, Array]:
    """And its slope by the points."""
    spokes = spokes_of(points, tetrahedra)
    products = corner_products(spokes)
    largest = products.max(axis=0)
    quality = np.sqrt(2) * determinants(spokes) / largest
    poor = np.flatnonzero(quality < AIM)
    quality, largest = quality[poor], largest[poor]
    corners = tetrahedra[poor[:, None], _FIRST[products[:, poor].argmax(axis=0)]]
    spokes = spokes_of(points, corners)
    slopes = np.sqrt(2) * cofactors(spokes) / largest - quality * spokes / (spokes**2).sum(axis=1, keepdims=True)
    short, dire = AIM - quality, np.maximum(_DANGER - quality, 0)
    slopes *= -2 * (short + _DANGER_WEIGHT * dire)
    by_corner = np.concatenate([-slopes.sum(axis=0), *slopes], axis=1).T
    return float(short @ short + _DANGER_WEIGHT * dire @ dire), sums_at(corners.T.ravel(), by_corner, len(points))


def with_inner_nodes_moved(points: Array, tetrahedra: Array, free: Array, steps: int) -> Array:
    """Improve a few tetrahedra by moving the `free` nodes, which lie on no surface."""
    edge_mm, centre = float(np.median(np.linalg.norm(spokes_of(points, tetrahedra)[0], axis=0))), points[free].mean(0)
    used, local = np.unique(tetrahedra, return_inverse=True)
    moved, own = (points[used] - centre) / edge_mm, np.searchsorted(used, free)

    def cost(flat: Array) -> tuple[float, Array]:
        moved[own] = flat.reshape(-1, 3)
        value, slopes = quality_cost(moved, local.reshape(tetrahedra.shape))
        return value, slopes[own].ravel()

    result = points.copy()
    result[free] = descended(cost, moved[own].ravel(), steps).reshape(-1, 3) * edge_mm + centre
    return result


def descended(cost: Callable[[Array], tuple[float, Array]], start: Array, steps: int) -> Array:
    from scipy.optimize import minimize  # slow to import, and most hearts need none of this

    options = {"maxiter": steps, "maxcor": 5, "ftol": 0, "gtol": 0}
    return minimize(cost, start.astype(float), jac=True, method="L-BFGS-B", options=options).x
