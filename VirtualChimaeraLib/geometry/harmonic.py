"""Laplace's equation on tetrahedra."""

import numpy as np
from igl import cotmatrix
from scipy.sparse.linalg import splu

from ..runtime.arrays import Array


class Harmonic:
    """Continues values from the `known` nodes to the others. It reproduces any affine map of a solid's boundary."""

    def __init__(self, points: Array, tetrahedra: Array, known: Array) -> None:
        self._count, self._known, self._free = len(points), known, np.setdiff1d(tetrahedra, known)
        rows = cotmatrix(points, np.ascontiguousarray(tetrahedra, np.int64)).tocsr()[self._free]
        self._coupling = -rows[:, known]
        # The matrix is symmetric and definite, so it needs no pivoting, which would triple the factors.
        options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
        self._factors = splu(rows[:, self._free].tocsc(), **options)

    def __call__(self, values: Array) -> Array:
        """At every point; 0 at those that no tetrahedron uses."""
        field = np.zeros((self._count, *values.shape[1:]))
        field[self._known], field[self._free] = values, self._factors.solve(self._coupling @ values.astype(float))
        return field
