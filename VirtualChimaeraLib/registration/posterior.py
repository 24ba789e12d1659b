"""The likeliest smooth deformation, given how hard and which way each vertex is pulled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..runtime.arrays import Array, Matrix, Points

_CACHE_BYTES = 600_000  # a block of the basis of this size stays in the processor's cache
_EXACT_FUNCTIONS = 36  # the leading functions, which the data couple most, are solved for exactly
_CONVERGED = 1e-4  # about twice the cost that is left to gain, below which the search stops


class Springs(NamedTuple):
    """A cost of Σ ½·uᵀ·stiffness·u − pullᵀ·u, where u = rows @ c for the (M, 3) coefficients c."""

    rows: Matrix  # (N, M)
    stiffness: Array  # (N, 3, 3)
    pull: Points

    @classmethod
    def joined(cls, groups: Sequence["Springs"]) -> "Springs":
        """All the springs together, in single precision."""
        return cls(
            rows=np.concatenate([group.rows for group in groups], dtype=np.float32),
            stiffness=np.concatenate([group.stiffness for group in groups], dtype=np.float32),
            pull=np.concatenate([group.pull for group in groups], dtype=np.float32),
        )

    def in_blocks(self) -> list["Springs"]:
        """The springs in groups whose rows fit the cache."""
        size = max(_CACHE_BYTES // self.rows[0].nbytes, 1)
        parts = [slice(start, start + size) for start in range(0, len(self.rows), size)]
        return [Springs(self.rows[part], self.stiffness[part], self.pull[part]) for part in parts]


def most_likely(springs: Sequence[Springs], softness: Matrix, freedom: float, start: Matrix, iterations: int) -> Matrix:
    """The (M, 3) coefficients c that minimise the cost of the springs and of the prior.

    With each spring's row b, stiffness K and pull p, and the prior's (R, 3M) `softness` U, they solve A·c = Σ b ⊗ p for

        A = Σ b·bᵀ ⊗ K + (I − UᵀU) / freedom²

    A is too costly to form, so the system is solved by preconditioned conjugate gradients from `start`.
    """
    all_springs = Springs.joined(springs)
    system = _System(all_springs, softness, freedom)
    right_side = (all_springs.pull.T @ all_springs.rows).T

    solution = start.copy()
    residual = right_side - system.times(solution)
    direction = np.zeros_like(solution)
    previous_progress = 1.0
    for _ in range(iterations):
        step = system.roughly_solved(residual)
        progress = np.vdot(residual, step)
        if progress < _CONVERGED:
            break
        direction = step + progress / previous_progress * direction
        response = system.times(direction)
        length = progress / np.vdot(direction, response)
        solution += length * direction
        residual -= length * response
        previous_progress = progress
    return solution


class _System:
    """The matrix A of `most_likely`, as the two things that conjugate gradients need of it."""

    def __init__(self, springs: Springs, softness: Matrix, freedom: float) -> None:
        self._softness = softness
        self._variance = freedom**2
        self._blocks = springs.in_blocks()
        self._exact_count = min(_EXACT_FUNCTIONS, springs.rows.shape[1])
        self._leading_factor = cho_factor(self._leading_corner(springs), check_finite=False)
        self._diagonal = self._rough_diagonal()

    def times(self, coefficients: Matrix) -> Matrix:
        """A·c, for (M, 3) coefficients c."""
        flat = coefficients.ravel()
        softened = flat - (self._softness @ flat) @ self._softness
        total = softened.reshape(-1, 3) / self._variance

        # Going block by block, the basis is read from memory once for both of its products.
        columns = np.ascontiguousarray(coefficients.T)[:, :, None]  # (3, M, 1)
        for block in self._blocks:
            displacements = (block.rows @ columns)[..., 0]  # (3, N)
            forces = np.einsum("nij,jn->in", block.stiffness, displacements)  # (3, N)
            by_function = (forces[:, None] @ block.rows)[:, 0]  # (3, M)
            total += by_function.T
        return total

    def roughly_solved(self, residual: Matrix) -> Matrix:
        """Roughly A⁻¹·r: with the leading functions' corner of A for those, and with its diagonal for the others."""
        leading = slice(self._exact_count)
        step = residual / self._diagonal
        leading_step = cho_solve(self._leading_factor, residual[leading].ravel(), check_finite=False)
        step[leading] = leading_step.reshape(-1, 3)
        return step

    def _leading_corner(self, springs: Springs) -> Matrix:
        """The (3E, 3E) part of A that couples the E leading functions."""
        count = self._exact_count
        rows = springs.rows[:, :count].astype(float)
        stiffened_rows = rows[:, :, None] * springs.stiffness.reshape(-1, 1, 9)  # (N, E, 9)
        couplings = rows.T @ stiffened_rows.reshape(len(rows), -1)
        by_function_and_axis = couplings.reshape(count, count, 3, 3).transpose(0, 2, 1, 3)
        of_springs = by_function_and_axis.reshape(3 * count, -1)

        softness = self._softness[:, : 3 * count].astype(float)
        of_prior = (np.eye(3 * count) - softness.T @ softness) / self._variance
        return of_springs + of_prior

    def _rough_diagonal(self) -> Matrix:
        """The diagonal of A as an (M, 3) array, leaving the softness out."""
        of_blocks = []
        for block in self._blocks:
            stiffness_by_axis = np.einsum("nii->in", block.stiffness)
            of_blocks.append(stiffness_by_axis @ (block.rows * block.rows))
        diagonal = np.sum(of_blocks, axis=0) + 1 / self._variance
        return diagonal.T
