"""What poor tetrahedra cost, and moving a few inner nodes to lower that."""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Indices, Points, Tetrahedra, Values
from .tetrahedra import JACOBIAN_SCALE, cofactors, corner_products, determinants, spokes_of, sums_at

AIM = 0.27  # the scaled Jacobian below which an element costs something
_DANGER = 0.1  # the scaled Jacobian below which it costs much more
_DANGER_WEIGHT = 30.0  # of a shortfall from that, against one from the aim
_REMEMBERED_STEPS = 5  # from which L-BFGS estimates the curvature

# Row i puts corner i first, and keeps the tetrahedron's orientation.
_WITH_CORNER_FIRST = np.array([[0, 1, 2, 3], [1, 0, 3, 2], [2, 3, 0, 1], [3, 2, 1, 0]])


def quality_cost(points: Points, tetrahedra: Tetrahedra) -> tuple[float, Points]:
    """The cost of poor tetrahedra, and its slope by each point. With each one's scaled Jacobian q,

        cost = Σ max(aim − q, 0)² + danger weight·max(danger − q, 0)²

    For the spokes s from the corner with the largest product P of edge lengths, q = √2·det(s) / P, and so

        ∂q/∂sᵢ = √2·cofactorᵢ / P − q·sᵢ / |sᵢ|²
    """
    spokes = spokes_of(points, tetrahedra)
    products = corner_products(spokes)
    largest_products = products.max(axis=0)
    qualities = JACOBIAN_SCALE * determinants(spokes) / largest_products

    poor = np.flatnonzero(qualities < AIM)
    poor_qualities = qualities[poor]
    below_aim = AIM - poor_qualities
    below_danger = np.maximum(_DANGER - poor_qualities, 0)
    cost = below_aim @ below_aim + _DANGER_WEIGHT * below_danger @ below_danger

    deciding_corner = products[:, poor].argmax(axis=0)
    reordered = tetrahedra[poor[:, None], _WITH_CORNER_FIRST[deciding_corner]]
    poor_spokes = spokes_of(points, reordered)
    through_volume = JACOBIAN_SCALE * cofactors(poor_spokes) / largest_products[poor]
    through_lengths = poor_qualities * poor_spokes / (poor_spokes**2).sum(axis=1, keepdims=True)
    by_spoke = through_volume - through_lengths
    by_spoke *= -2 * (below_aim + _DANGER_WEIGHT * below_danger)

    # A spoke's slope is that of the corner at its end. The first corner moves all three spokes the other way.
    by_first_corner = -by_spoke.sum(axis=0)
    by_corner = np.concatenate([by_first_corner, *by_spoke], axis=1).T
    return float(cost), sums_at(reordered.T.ravel(), by_corner, len(points))


def with_inner_nodes_moved(points: Points, tetrahedra: Tetrahedra, free: Indices, steps: int) -> Points:
    """Improve a few tetrahedra by moving the `free` nodes, which lie on no surface."""
    # The search sees only the nodes in use, and measures in typical edges, so that its first step has a fitting size.
    first_spokes = spokes_of(points, tetrahedra)[0]
    edge_mm = float(np.median(np.linalg.norm(first_spokes, axis=0)))
    centre = points[free].mean(axis=0)
    used, renumbered = np.unique(tetrahedra, return_inverse=True)
    local_points = (points[used] - centre) / edge_mm
    local_tetrahedra = renumbered.reshape(tetrahedra.shape)
    local_free = np.searchsorted(used, free)

    def cost(coordinates: Values) -> tuple[float, Values]:
        local_points[local_free] = coordinates.reshape(-1, 3)
        value, slopes = quality_cost(local_points, local_tetrahedra)
        return value, slopes[local_free].ravel()

    best_coordinates = descended(cost, local_points[local_free].ravel(), steps)
    moved = points.copy()
    moved[free] = best_coordinates.reshape(-1, 3) * edge_mm + centre
    return moved


def descended(cost: Callable[[Values], tuple[float, Values]], start: Values, steps: int) -> Values:
    """Where at most `steps` steps of L-BFGS lead from `start`. `cost` gives its value and its slope."""
    from scipy.optimize import minimize  # It is slow to import, and most hearts need none of this.

    options = {"maxiter": steps, "maxcor": _REMEMBERED_STEPS, "ftol": 0, "gtol": 0}
    result = minimize(cost, start.astype(float), jac=True, method="L-BFGS-B", options=options)
    return result.x
