"""A Gaussian over whole shapes, and what it expects of a shape that is seen in part."""

from dataclasses import dataclass

import numpy as np

from ...geometry.similarity import Similarity, rigid_moves
from ...runtime.arrays import Array

_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Posterior:
    """What is known of one subject. Its last six unknowns are a small turn and shift, on top of `pose`."""

    code: Array  # (K,)
    pose: Similarity  # rigid, from the subject to the model's frame
    covariance: Array  # (K + 6, K + 6)


@dataclass(frozen=True, eq=False)
class ShapeGaussian:
    """A code z ~ N(0, I) gives the shape exp(log_size + z·sizes) · (mean + z·modes), at L landmarks.

    Size is a factor apart, so that a child's heart varies as much as an adult's does, in proportion.
    """

    mean: Array  # (L, 3), about the origin
    modes: Array  # (K, L, 3), the strongest first
    log_size: float
    sizes: Array  # (K,)

    def leading(self, count: int) -> "ShapeGaussian":
        return ShapeGaussian(self.mean, self.modes[:count], self.log_size, self.sizes[:count])

    def size_of(self, codes: Array) -> Array:
        return np.exp(self.log_size + codes @ self.sizes)

    def form_of(self, codes: Array) -> Array:
        """The shapes at unit size: (..., K) to (..., L, 3)."""
        return self.mean + np.tensordot(codes.astype(self.modes.dtype), self.modes, 1)

    def slopes(self, code: Array, landmarks: Array | slice = slice(None)) -> Array:
        """(K + 6, n, 3): how the shape at `code`, at unit size, moves with each unknown of a `Posterior`."""
        form = self.form_of(code)[landmarks].astype(np.float32)
        growth = self.modes[:, landmarks] + self.sizes.astype(np.float32)[:, None, None] * form
        return np.concatenate([growth, rigid_moves(form)], dtype=np.float32)

    def posterior(self, points: Array, seen: Array, noise_mm: float) -> Posterior:
        """Given (L, 3) `points` in any pose, of which only those `seen` are read."""
        count, target = len(self.modes), points[seen].astype(float)
        precision = np.diag(np.concatenate([np.ones(count), np.zeros(6)]))
        # Start at the subject's own size: far from it, the exponential is not linear.
        log_ratio = np.log(Similarity.between(self.mean[seen], target).scale) - self.log_size
        code = self.sizes * log_ratio / (self.sizes @ self.sizes + 1e-6)
        slopes = self.slopes(code, seen).reshape(count + 6, -1) / noise_mm
        system = (slopes @ slopes.T).astype(float) + precision
        # Not scipy's solvers: their BLAS is a second one, whose threads would compete with numpy's.
        covariance = np.linalg.inv(system + 1e-7 * np.diag(system.diagonal()))
        for attempt in range(_ROUNDS + 1):
            form, size = self.form_of(code)[seen], self.size_of(code)
            pose = Similarity.between(target, size * form, rigid=True)
            if attempt < _ROUNDS:
                pull = slopes @ (pose(target) / size - form).ravel().astype(np.float32) / noise_mm
                code = code + covariance[:count] @ (pull - np.pad(code, (0, 6)))
        return Posterior(code, pose, covariance)
