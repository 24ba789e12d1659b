"""A Gaussian over whole shapes, and what it expects of a shape that is seen in part."""

from dataclasses import dataclass

import numpy as np

from ...geometry.similarity import Similarity, rigid_moves
from ...runtime.arrays import Array, Code, Codes, Indices, Mask, Matrix, Points, Shapes, Values
from ..parts import POSE_UNKNOWNS

_ROUNDS = 3  # of aligning the subject and then improving its code
_SIZE_VARIANCE_FLOOR = 1e-6  # It avoids dividing by zero for a population of one size.
_DAMPING = 1e-7  # of the diagonal. It keeps the equations solvable when the landmarks hardly fix the pose.


@dataclass(frozen=True, eq=False)
class Posterior:
    """What is known of one subject. Its last six unknowns are a small turn and shift, on top of `pose`."""

    code: Code  # (K,)
    pose: Similarity  # rigid, from the subject to the model's frame
    covariance: Matrix  # (K + 6, K + 6)


@dataclass(frozen=True, eq=False)
class ShapeGaussian:
    """A code z ~ N(0, I) gives the shape exp(log_size + z·sizes) · (mean + z·modes), at L landmarks.

    Size is a factor apart, so that a child's heart varies as much as an adult's does, in proportion.
    The other factor, which is the shape at unit size, is called its form.
    """

    mean: Points  # (L, 3), about the origin
    modes: Shapes  # (K, L, 3), the strongest first
    log_size: float
    sizes: Values  # (K,)

    def leading(self, count: int) -> "ShapeGaussian":
        """The same Gaussian with only its `count` strongest modes."""
        return ShapeGaussian(mean=self.mean, modes=self.modes[:count], log_size=self.log_size, sizes=self.sizes[:count])

    def size_of(self, codes: Code | Codes) -> Array:
        """From (..., K) codes to (...) sizes."""
        return np.exp(self.log_size + codes @ self.sizes)

    def form_of(self, codes: Code | Codes) -> Points | Shapes:
        """From (..., K) codes to (..., L, 3) shapes at unit size."""
        return self.mean + np.tensordot(codes.astype(self.modes.dtype), self.modes, 1)

    def slopes(self, code: Code, landmarks: Indices | Mask | slice = slice(None)) -> Shapes:
        """(K + 6, n, 3): how the shape at `code`, at unit size, moves with each unknown of a `Posterior`."""
        form = self.form_of(code)[landmarks].astype(np.float32)
        growth = self.sizes.astype(np.float32)[:, None, None] * form
        by_code = self.modes[:, landmarks] + growth
        return np.concatenate([by_code, rigid_moves(form)], dtype=np.float32)

    def posterior(self, points: Points, seen: Mask, noise_mm: float) -> Posterior:
        """What follows from (L, 3) `points` in any pose, of which only the n that are `seen` are read.

        With J the (K + 6, 3n) slopes over the noise, and P the prior's precision, the covariance is C = (J Jᵀ + P)⁻¹.
        Each round aligns the subject, and then moves the code z by C (J r / noise − P z), for the residual r.
        """
        mode_count = len(self.modes)
        target = points[seen].astype(float)
        code = self._code_of_same_size(target, seen)
        slopes = self.slopes(code, seen).reshape(mode_count + POSE_UNKNOWNS, -1) / noise_mm
        covariance = _posterior_covariance(slopes)

        for _ in range(_ROUNDS):
            form = self.form_of(code)[seen]
            size = self.size_of(code)
            pose = Similarity.between(target, size * form, rigid=True)
            residual = pose(target) / size - form
            data_pull = slopes @ residual.ravel().astype(np.float32) / noise_mm
            prior_pull = np.pad(code, (0, POSE_UNKNOWNS))
            code = code + covariance[:mode_count] @ (data_pull - prior_pull)

        shape = self.size_of(code) * self.form_of(code)[seen]
        pose = Similarity.between(target, shape, rigid=True)
        return Posterior(code, pose, covariance)

    def _code_of_same_size(self, target: Points, seen: Mask) -> Code:
        """The shortest code that has the subject's size. Far from that size, the exponential is not linear."""
        size = Similarity.between(self.mean[seen], target).scale
        log_ratio = np.log(size) - self.log_size
        size_variance = self.sizes @ self.sizes + _SIZE_VARIANCE_FLOOR
        return self.sizes * log_ratio / size_variance


def _posterior_covariance(slopes: Matrix) -> Matrix:
    prior_precisions = np.ones(len(slopes))
    prior_precisions[-POSE_UNKNOWNS:] = 0  # Every pose is as likely as any other.
    precision = (slopes @ slopes.T).astype(float) + np.diag(prior_precisions)
    damping = _DAMPING * np.diag(precision.diagonal())
    # scipy's solvers are avoided: their BLAS is a second one, whose threads would compete with numpy's.
    return np.linalg.inv(precision + damping)
