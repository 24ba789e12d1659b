"""Smooth displacement fields over a fixed set of points."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import dtrmm
from scipy.spatial.distance import cdist

from ..runtime.arrays import Indices, Matrix, Points, Values
from .similarity import radius_of


class _Scale(NamedTuple):
    """One term of the Gaussian process, in units of the shape's radius."""

    reach: float
    amplitude: float


_SCALES = (
    _Scale(reach=1.2, amplitude=0.04),
    _Scale(reach=0.25, amplitude=0.025),  # without this short one, local detail bends the whole organ
)
_STRAIN = 0.08  # the standard deviation of each entry of the affine map's matrix
_JITTER = 1e-11  # keeps the kernel's matrix positive definite despite rounding
_POINTS_AT_ONCE = 64  # the kernel of so many stays in the cache
_CACHE_BYTES = 200_000  # a block of a matrix of this size stays in the cache


def farthest_points(points: Matrix, count: int) -> Indices:
    """Indices of up to `count` of the (N, D) points, ordered so that every prefix is evenly spread.

    The first point comes first, and each later one is the farthest from all before it.
    """
    by_axis = np.ascontiguousarray(points.T, np.float32)
    chosen = np.zeros(min(count, len(points)), np.int64)
    squared_gaps = np.full(len(points), np.inf, np.float32)
    for index in range(1, len(chosen)):
        latest = chosen[index - 1]
        offsets = by_axis - by_axis[:, latest, None]
        squared_distances = np.einsum("ij,ij->j", offsets, offsets)
        np.minimum(squared_gaps, squared_distances, out=squared_gaps)
        chosen[index] = squared_gaps.argmax()
    return chosen


def thin_product(matrix: Matrix, columns: Matrix) -> Matrix:
    """`matrix @ columns` for a large matrix and three columns. In blocks that fit the cache, it is read only once."""
    rows_per_block = max(_CACHE_BYTES // matrix[0].nbytes, 1)
    rows_in_blocks = len(matrix) // rows_per_block * rows_per_block
    blocks = matrix[:rows_in_blocks].reshape(-1, 1, rows_per_block, matrix.shape[1])
    vectors = np.ascontiguousarray(columns.T, matrix.dtype)[:, :, None]

    products = (blocks @ vectors)[..., 0]  # (blocks, 3, rows per block)
    of_blocks = products.swapaxes(1, 2).reshape(rows_in_blocks, len(vectors))
    of_remainder = matrix[rows_in_blocks:] @ columns
    return np.concatenate([of_blocks, of_remainder])


class SmoothFields:
    """An affine map plus a Matérn-3/2 Gaussian process, as a basis ordered from coarse to fine.

    A field is `basis @ coefficients`, for the (V, M) basis and (M, 3) coefficients. Standard normal coefficients give a
    plausible deformation. Because it deforms space, both sides of a thin wall move together.

    With the kernel k, and the Cholesky factor L of k(centres, centres), the row of the basis for a point x is

        radius · [1,  strain·x,  L⁻¹·k(centres, x)]

    where x is measured from the centroid, in radii. L is triangular, so each function depends only on earlier centres,
    and the leading columns are a coarser basis by themselves.
    """

    AFFINE = 4  # the leading functions are 1, x, y and z

    def __init__(self, points: Points, centres: Indices, radius_mm: float | None = None) -> None:
        """`centres` index `points`, in farthest-point order."""
        self.radius_mm = radius_mm or radius_of(points)
        scaled = (points - points.mean(axis=0)) / self.radius_mm
        centre_points = scaled[centres]

        self.basis = np.empty((len(points), self.AFFINE + len(centres)), np.float32)
        affine_functions = np.column_stack([np.ones(len(points)), _STRAIN * scaled])
        self.basis[:, : self.AFFINE] = self.radius_mm * affine_functions

        whitening = np.asfortranarray(self.radius_mm * _inverse_factor(centre_points))
        for start in range(0, len(points), _POINTS_AT_ONCE):
            block = slice(start, start + _POINTS_AT_ONCE)
            kernel = _kernel(scaled[block], centre_points).T
            # This is `whitening @ kernel`, at half the cost because `whitening` is triangular.
            whitened = dtrmm(alpha=1, a=whitening, b=kernel, lower=True, overwrite_b=True)
            self.basis[block, self.AFFINE :] = whitened.T

    def regression(self, vertices: Indices, noise_mm: float | Values) -> Matrix:
        """The (M, N) matrix from displacements seen at `vertices` to the likeliest coefficients."""
        precision, pull = self._normal_equations(vertices, noise_mm)
        covariance = cho_solve(cho_factor(precision), np.eye(len(precision)))
        return (covariance @ pull).astype(np.float32)

    def likeliest(self, vertices: Indices, noise_mm: float, displacements: Points) -> Matrix:
        """`regression(vertices, noise_mm) @ displacements`, for when that matrix would be used once."""
        precision, pull = self._normal_equations(vertices, noise_mm)
        return np.linalg.solve(precision, pull @ displacements)

    def _normal_equations(self, vertices: Indices, noise_mm: float | Values) -> tuple[Matrix, Matrix]:
        """The two matrices of (BᵀB / σ² + I)·c = (Bᵀ / σ²)·d, for the basis's rows B, displacements d and noise σ."""
        noise = np.broadcast_to(noise_mm, len(vertices))[:, None]
        design = self.basis[vertices].astype(float) / noise
        precision = design.T @ design + np.eye(design.shape[1])
        pull = (design / noise).T
        return precision, pull


def _kernel(first: Points, second: Points) -> Matrix:
    """For each pair of points, the sum over the scales of amplitude²·(1 + r)·exp(−r), with r = √3·distance / reach."""
    distances = cdist(first, second)
    total = np.zeros((len(first), len(second)))
    for scale in _SCALES:
        variance = scale.amplitude**2
        exponent = distances * (-np.sqrt(3) / scale.reach)
        total += np.exp(exponent) * (variance - variance * exponent)
    return total


def _inverse_factor(centre_points: Points) -> Matrix:
    """L⁻¹, where L·Lᵀ is the kernel among the centres and L is lower triangular."""
    identity = np.eye(len(centre_points))
    covariance = _kernel(centre_points, centre_points) + _JITTER * identity
    factor = cholesky(covariance, lower=True)
    return solve_triangular(factor, identity, lower=True)
