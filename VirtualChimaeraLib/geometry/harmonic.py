"""Laplace's equation on tetrahedra."""

import numpy as np
from igl import cotmatrix
from scipy.sparse.linalg import splu

from ..runtime.arrays import Array, Indices, Points, Tetrahedra


class Harmonic:
    """Continues values from the `known` nodes to the others. It reproduces any affine map of a solid's boundary.

    With the (V, V) cotangent Laplacian L, the values u at the free nodes solve

        L[free, free]·u[free] = −L[free, known]·u[known]

    The left side is factorised once, so that each further field is cheap.
    """

    def __init__(self, points: Points, tetrahedra: Tetrahedra, known: Indices) -> None:
        self._point_count = len(points)
        self._known = known
        self._free = np.setdiff1d(tetrahedra, known)

        laplacian = cotmatrix(points, np.ascontiguousarray(tetrahedra, np.int64))
        free_rows = laplacian.tocsr()[self._free]
        self._coupling = -free_rows[:, known]
        # The matrix is symmetric and definite, so it needs no pivoting, which would triple the factors.
        self._factors = splu(
            free_rows[:, self._free].tocsc(),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )

    def __call__(self, values: Array) -> Array:
        """The field at every point, from its (N,) or (N, K) values at the known nodes. Unused points get 0."""
        field = np.zeros((self._point_count, *values.shape[1:]))
        field[self._known] = values
        field[self._free] = self._factors.solve(self._coupling @ values.astype(float))
        return field
