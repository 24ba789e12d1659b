"""The likeliest smooth deformation, given how hard and which way each vertex is pulled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..runtime.arrays import Array

_CACHE_BYTES = 600_000
_EXACT = 36  # the leading functions, which the data couple most, are solved for exactly


class Springs(NamedTuple):
    """A cost of ½ Σ uᵀ·stiffness·u − pullᵀ·u, where u = rows @ c for the (M, 3) coefficients c."""

    rows: Array  # (N, M)
    stiffness: Array  # (N, 3, 3)
    pull: Array  # (N, 3)


def most_likely(springs: Sequence[Springs], softness: Array, freedom: float, start: Array, iterations: int) -> Array:
    """The coefficients that minimise the cost of the springs and of the prior, by conjugate gradients from `start`."""
    basis, stiffness, pull = (np.concatenate(own, dtype=np.float32) for own in zip(*springs, strict=True))

    # Block by block, so that the basis is read from memory once for both of its products.
    size = max(_CACHE_BYTES // basis[0].nbytes, 1)
    blocks_of_rows = [(basis[i : i + size], stiffness[i : i + size]) for i in range(0, len(basis), size)]

    def apply(coefficients: Array) -> Array:
        flat, vectors = coefficients.ravel(), np.ascontiguousarray(coefficients.T)[:, :, None]
        total = (flat - (softness @ flat) @ softness).reshape(-1, 3) / freedom**2
        for rows, own in blocks_of_rows:
            total += (np.einsum("nij,jn->in", own, (rows @ vectors)[..., 0])[:, None] @ rows)[:, 0].T
        return total

    exact = min(_EXACT, basis.shape[1])
    lead, soft = basis[:, :exact].astype(float), softness[:, : 3 * exact].astype(float)
    blocks = lead.T @ (lead[:, :, None] * stiffness.reshape(-1, 1, 9)).reshape(len(lead), -1)
    system = blocks.reshape(exact, exact, 3, 3).transpose(0, 2, 1, 3).reshape(3 * exact, -1)
    factor = cho_factor(system + (np.eye(3 * exact) - soft.T @ soft) / freedom**2, check_finite=False)
    squares = [np.einsum("nii->in", own) @ (rows * rows) for rows, own in blocks_of_rows]
    diagonal = np.sum(squares, axis=0) + 1 / freedom**2

    def precondition(residual: Array) -> Array:
        step = residual / diagonal.T
        step[:exact] = cho_solve(factor, residual[:exact].ravel(), check_finite=False).reshape(-1, 3)
        return step

    solution = start.copy()
    residual = (pull.T @ basis).T - apply(solution)
    direction, previous = np.zeros_like(solution), 1.0
    for _ in range(iterations):
        step = precondition(residual)
        progress = np.vdot(residual, step)
        if progress < 1e-4:
            break
        direction = step + progress / previous * direction
        applied = apply(direction)
        length = progress / np.vdot(direction, applied)
        solution += length * direction
        residual -= length * applied
        previous = progress
    return solution
