"""How the members of a group vary about its mean, from the few subjects that it has.

A *factor* is a matrix F whose covariance is FᵀF: standard normal coordinates u give the deviation `u @ F`.
"""

from dataclasses import dataclass

import numpy as np

from ..models.linear.tapered import nearness_of, taper_of
from ..runtime.arrays import Array, Codes, Indices, Matrix, Points, Shapes

_POOLED_SUBJECTS = 3.0  # what the covariance within all groups counts for, in one group's
_POOLED_SUBJECTS_BESIDE_TAPER = 1.0  # less, since the taper also gives a few subjects many modes
_GENERATOR_SUBJECTS = 5.0  # what the generator's own covariance counts for, in that within all groups
_ROUNDS = 8  # of expectation-maximisation
_JITTER = 1e-9  # keeps a covariance invertible
_TAPERED_SHARE = 0.5  # of a group's own covariance

_RIPPLE_REACH = 0.6  # of the radius; what varies over shorter distances is a ripple
_RIPPLE_NOISE = 0.3  # of the smooth field's variance
_RIPPLE_SHARE_KEPT = 0.55
_OUTLIER_REACH = 0.3  # of the radius, over which a subject's deviation is averaged
_MOST_OVER_USUAL = 2.5  # times the median of the subjects' deviations there
_LEAST_DEVIATION_MM = 1e-6  # guards a division

_MODES = 128  # that a group of free shapes keeps
_SPARE_MODES = 32  # make the last of those converge
_POWER_STEPS = 3


@dataclass(frozen=True, eq=False)
class Pooled:
    """What all groups together say about variation in the generator's code."""

    covariance: Matrix  # (K, K) within a group
    residuals: Codes  # (S, K) each subject's expected deviation from its group
    doubts: Array  # (S, K, K) the covariance of what each subject does not show

    @classmethod
    def of(cls, residuals: Codes, precisions: Array | None, members: list[Indices], within: float) -> "Pooled":
        """By expectation-maximisation: what a subject does not show varies as it does in those who do.

        A subject with the residual r and the (K, K) precision P has the doubt D = (P + C⁻¹)⁻¹ and the expected
        deviation e = D P r. The covariance C is then the mean of e eᵀ + D, shrunk towards the generator's own.
        `within` is the share of the generator's variance that lies within groups.
        """
        count, size = residuals.shape
        inflation = _inflation(members, count)
        prior = within * np.eye(size)

        def estimated(expected: Codes, doubts: Array) -> Pooled:
            scatter = expected.T @ expected + doubts.sum(axis=0)
            covariance = (scatter + _GENERATOR_SUBJECTS * prior) / (count + _GENERATOR_SUBJECTS)
            return cls(covariance, expected, doubts)

        if precisions is None:
            return estimated(residuals * inflation, doubts=np.zeros((count, 1, 1)))

        evidence = precisions @ residuals[..., None]
        covariance = prior
        for _ in range(_ROUNDS):
            doubts = np.linalg.inv(precisions + np.linalg.inv(covariance + _JITTER * np.eye(size)))
            expected = (doubts @ evidence)[..., 0] * inflation
            pooled = estimated(expected, doubts)
            covariance = pooled.covariance
        return pooled

    def code_factor(self, group: Indices) -> Matrix:
        """(K, K) for the subjects with these indices, shrunk towards the covariance within all groups."""
        if len(group) == len(self.residuals):
            return square_root(self.covariance)
        scatter = self.residuals[group].T @ self.residuals[group] + self.doubts[group].sum(axis=0)
        covariance = (scatter + _POOLED_SUBJECTS * self.covariance) / (len(group) + _POOLED_SUBJECTS)
        return square_root(covariance)

    def free_factor(self, group: Indices, residuals: Codes, lift: Matrix, landmarks: Points) -> Matrix:
        """(_MODES, D) from the group's `residuals` as free shapes. The (K, D) `lift` takes a generator's code to those.

        The subjects' covariance is partly tapered, so a member is like one of them here and like another there.
        What they do not show, and a little besides, is lent by the other groups.
        """
        degrees_of_freedom = len(group) - 1
        group_share = degrees_of_freedom / (degrees_of_freedom + _POOLED_SUBJECTS_BESIDE_TAPER)
        weight = np.float32(np.sqrt(group_share / max(degrees_of_freedom, 1)))
        deviations = _tamed(residuals, landmarks).astype(np.float32) * weight
        group_covariance = (deviations.T @ deviations) * taper_of(landmarks, _TAPERED_SHARE)

        mean_doubt = self.doubts[group].mean(axis=0)
        lent_covariance = group_share * mean_doubt + (1 - group_share) * self.covariance
        lent_factor = (square_root(lent_covariance) @ lift).astype(np.float32)
        return _leading_modes(group_covariance + lent_factor.T @ lent_factor)


def square_root(covariance: Matrix) -> Matrix:
    """The symmetric factor of a covariance, which may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    scaled_axes = axes * np.sqrt(variances.clip(min=0))
    return scaled_axes @ axes.T


def _inflation(members: list[Indices], count: int) -> Matrix:
    """(S, 1) factors for residuals, because a group's own mean lies nearer to its subjects than the true one does."""
    inflation = np.zeros((count, 1))
    for indices in members:
        degrees_of_freedom = max(len(indices) - 1, 1)
        inflation[indices] = np.sqrt(len(indices) / degrees_of_freedom)
    return inflation


def _tamed(residuals: Codes, landmarks: Points) -> Codes:
    """Wherever one subject deviates far more than is usual in its group, it is held back.

    A Gaussian would repeat its bulge in every other heart, at twice the size or turned into a dent.
    A row of `residuals` holds the offsets of L landmarks, and then the size.
    """
    offsets = residuals[:, :-1].reshape(len(residuals), -1, 3)
    sizes = residuals[:, -1]

    nearness = nearness_of(landmarks, _OUTLIER_REACH)
    local_averaging = nearness / nearness.sum(axis=0)
    squared_mm2 = (offsets**2).sum(axis=2)
    local_mm = np.sqrt(squared_mm2 @ local_averaging).clip(min=_LEAST_DEVIATION_MM)
    allowed_mm = _MOST_OVER_USUAL * np.median(local_mm, axis=0)
    shares_kept = np.minimum(allowed_mm / local_mm, 1)

    offsets = offsets * shares_kept[..., None]
    offsets = offsets - (1 - _RIPPLE_SHARE_KEPT) * _ripples(offsets, landmarks)
    return np.column_stack([offsets.reshape(len(offsets), -1), sizes])


def _ripples(offsets: Shapes, landmarks: Points) -> Shapes:
    """The part of (S, L, 3) offsets y that no smooth field explains. In real fits it is mostly slices that moved.

    It is the residual σ² (K + σ²I)⁻¹ y of a Gaussian process with the (L, L) kernel K and the noise σ².
    """
    kernel = nearness_of(landmarks, _RIPPLE_REACH) + _RIPPLE_NOISE * np.eye(len(landmarks))
    to_residuals = _RIPPLE_NOISE * np.linalg.inv(kernel)
    return to_residuals @ offsets


def _leading_modes(covariance: Matrix) -> Matrix:
    """A factor of the largest modes, by subspace iteration, which is ten times as quick as a whole decomposition."""
    rng = np.random.default_rng(0)
    basis = rng.standard_normal((len(covariance), _MODES + _SPARE_MODES), np.float32)
    for _ in range(_POWER_STEPS):
        basis, _triangle = np.linalg.qr(covariance @ basis)
    variances, axes = np.linalg.eigh(basis.T @ covariance @ basis)
    modes = basis @ axes * np.sqrt(variances.clip(min=0))
    largest_first = modes.T[::-1]
    return largest_first[:_MODES].astype(float)
