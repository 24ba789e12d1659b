"""Smooth displacement fields over a fixed set of points."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist

from ..runtime.arrays import Array
from .similarity import radius_of

# The Gaussian process, in units of the shape's radius.
_SCALES = ((1.2, 0.04), (0.25, 0.025))  # reach and amplitude; without the short one, local detail bends the whole organ
_STRAIN = 0.08


def farthest_points(points: Array, count: int) -> Array:
    """Indices ordered so that every prefix is evenly spread."""
    columns = np.ascontiguousarray(points.T, np.float32)
    chosen = np.zeros(min(count, len(points)), np.int64)
    gaps = np.full(len(points), np.inf, np.float32)
    for index in range(1, len(chosen)):
        offsets = columns - columns[:, chosen[index - 1], None]
        np.minimum(gaps, np.einsum("ij,ij->j", offsets, offsets), out=gaps)
        chosen[index] = gaps.argmax()
    return chosen


class SmoothFields:
    """An affine map plus a Matérn-3/2 Gaussian process, as a basis ordered from coarse to fine.

    A field is `basis @ coefficients`; standard normal coefficients give a plausible deformation.
    Because it deforms space, both sides of a thin wall move together.
    """

    AFFINE = 4  # the leading functions are 1, x, y and z

    def __init__(self, points: Array, centres: Array, radius_mm: float | None = None) -> None:
        """`centres` index `points`, in farthest-point order."""
        self.radius_mm = radius_mm or radius_of(points)
        scaled = (points - points.mean(axis=0)) / self.radius_mm
        distance = cdist(scaled[centres], scaled) * np.sqrt(3)
        kernel = np.zeros_like(distance)
        for reach, amplitude in _SCALES:
            kernel += amplitude**2 * (1 + distance / reach) * np.exp(distance / -reach)
        factor = cholesky(kernel[:, centres] + 1e-11 * np.eye(len(centres)), lower=True)
        local = solve_triangular(factor, np.eye(len(centres)), lower=True) @ kernel
        functions = np.concatenate([np.ones((1, len(points))), _STRAIN * scaled.T, local])
        self.basis = np.ascontiguousarray(self.radius_mm * functions.T, np.float32)  # (V, M)

    def regression(self, vertices: Array, noise_mm: float | Array) -> Array:
        """The (M, N) matrix from displacements seen at `vertices` to the likeliest coefficients."""
        noise = np.broadcast_to(noise_mm, len(vertices))[:, None]
        design = self.basis[vertices].astype(float) / noise
        factor = cho_factor(design.T @ design + np.eye(design.shape[1]))
        return cho_solve(factor, (design / noise).T).astype(np.float32)
