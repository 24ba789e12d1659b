"""Smooth displacement fields over a fixed set of points."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import dtrmm
from scipy.spatial.distance import cdist

from ..runtime.arrays import Array
from .similarity import radius_of

# The Gaussian process, in units of the shape's radius.
_SCALES = ((1.2, 0.04), (0.25, 0.025))  # reach and amplitude; without the short one, local detail bends the whole organ
_STRAIN = 0.08
_AT_ONCE = 64  # points, whose kernel then stays in the cache
_CACHE_BYTES = 200_000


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


def _kernel(a: Array, b: Array) -> Array:
    distance, total = cdist(a, b), np.zeros((len(a), len(b)))
    for reach, amplitude in _SCALES:
        scaled = distance * (-np.sqrt(3) / reach)
        total += np.exp(scaled) * (amplitude**2 - amplitude**2 * scaled)
    return total


def thin_product(matrix: Array, columns: Array) -> Array:
    """`matrix @ columns` for a large matrix and three columns. In blocks that fit the cache, it is read only once."""
    rows = max(_CACHE_BYTES // matrix[0].nbytes, 1)
    whole = len(matrix) // rows * rows
    vectors = np.ascontiguousarray(columns.T, matrix.dtype)[:, :, None]
    blocks = matrix[:whole].reshape(-1, 1, rows, matrix.shape[1]) @ vectors
    return np.concatenate([blocks[..., 0].swapaxes(1, 2).reshape(whole, len(vectors)), matrix[whole:] @ columns])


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
        factor = cholesky(_kernel(scaled[centres], scaled[centres]) + 1e-11 * np.eye(len(centres)), lower=True)
        whitening = np.asfortranarray(self.radius_mm * solve_triangular(factor, np.eye(len(centres)), lower=True))
        self.basis = np.empty((len(points), self.AFFINE + len(centres)), np.float32)  # (V, M)
        self.basis[:, : self.AFFINE] = self.radius_mm * np.column_stack([np.ones(len(points)), _STRAIN * scaled])
        for start in range(0, len(points), _AT_ONCE):
            kernel = _kernel(scaled[start : start + _AT_ONCE], scaled[centres]).T
            self.basis[start : start + _AT_ONCE, self.AFFINE :] = dtrmm(1, whitening, kernel, lower=1, overwrite_b=1).T

    def regression(self, vertices: Array, noise_mm: float | Array) -> Array:
        """The (M, N) matrix from displacements seen at `vertices` to the likeliest coefficients."""
        precision, pull = self._normal_equations(vertices, noise_mm)
        return (cho_solve(cho_factor(precision), np.eye(len(precision))) @ pull).astype(np.float32)

    def likeliest(self, vertices: Array, noise_mm: float, displacements: Array) -> Array:
        """`regression(vertices, noise_mm) @ displacements`, for when that matrix would be used once."""
        precision, pull = self._normal_equations(vertices, noise_mm)
        return np.linalg.solve(precision, pull @ displacements)

    def _normal_equations(self, vertices: Array, noise_mm: float | Array) -> tuple[Array, Array]:
        noise = np.broadcast_to(noise_mm, len(vertices))[:, None]
        design = self.basis[vertices].astype(float) / noise
        return design.T @ design + np.eye(design.shape[1]), (design / noise).T
