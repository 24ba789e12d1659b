"""How the members of a group vary about its mean, from the few subjects that it has.

A *factor* is a matrix F whose covariance is FᵀF: standard normal coordinates u give the deviation `u @ F`.
"""

from dataclasses import dataclass

import numpy as np

from ..models.linear.tapered import nearness_of, taper_of
from ..runtime.arrays import Array

_POOLED_SUBJECTS = 3.0  # what the covariance within all groups counts for, in one group's
_POOLED_SUBJECTS_BESIDE_TAPER = 1.0  # less, since the taper also gives a few subjects many modes
_GENERATOR_SUBJECTS = 5.0  # what the generator's own covariance counts for, in that within all groups
_ROUNDS = 8
_TAPERED_SHARE = 0.5
_RIPPLE_REACH, _RIPPLE_NOISE = 0.6, 0.3  # of the radius, and of the smooth field's variance
_RIPPLE_SHARE = 0.55  # that is kept
_OUTLIER_REACH = 0.3  # of the radius
_MOST_OVER_USUAL = 2.5  # times the median of the subjects' deviations there
_MODES, _SPARE_MODES, _POWER_STEPS = 128, 32, 3


@dataclass(frozen=True, eq=False)
class Pooled:
    """What all groups together say about variation in the generator's code."""

    covariance: Array  # (K, K) within a group
    residuals: Array  # (S, K) each subject's expected deviation from its group
    doubts: Array  # (S, K, K) the covariance of what each subject does not show

    @classmethod
    def of(cls, residuals: Array, precisions: Array | None, members: list[Array], within: float) -> "Pooled":
        """By expectation-maximisation: what a subject does not show varies as it does in those who do.

        `within` is the share of the generator's variance that lies within groups.
        """
        count, size = residuals.shape
        inflation = np.zeros((count, 1))  # a group's own mean lies nearer to its subjects than the true one does
        for own in members:
            inflation[own] = np.sqrt(len(own) / max(len(own) - 1, 1))
        covariance = prior = within * np.eye(size)
        doubts, expected = np.zeros((count, 1, 1)), residuals * inflation
        for _ in range(1 if precisions is None else _ROUNDS):
            if precisions is not None:
                doubts = np.linalg.inv(precisions + np.linalg.inv(covariance + 1e-9 * np.eye(size)))
                expected = (doubts @ (precisions @ residuals[..., None]))[..., 0] * inflation
            scatter = expected.T @ expected + doubts.sum(axis=0)
            covariance = (scatter + _GENERATOR_SUBJECTS * prior) / (count + _GENERATOR_SUBJECTS)
        return cls(covariance, expected, doubts)

    def code_factor(self, group: Array) -> Array:
        """(K, K) for the subjects with these indices, shrunk towards the covariance within all groups."""
        if len(group) == len(self.residuals):
            return square_root(self.covariance)
        scatter = self.residuals[group].T @ self.residuals[group] + self.doubts[group].sum(axis=0)
        return square_root((scatter + _POOLED_SUBJECTS * self.covariance) / (len(group) + _POOLED_SUBJECTS))

    def free_factor(self, group: Array, residuals: Array, lift: Array, landmarks: Array) -> Array:
        """(_MODES, D) from the group's `residuals` as free shapes. `lift` takes a generator's code to those.

        The subjects' covariance is partly tapered, so a member is like one of them here and like another there.
        """
        own_share = (len(group) - 1) / (len(group) - 1 + _POOLED_SUBJECTS_BESIDE_TAPER)
        deviations = _tamed(residuals, landmarks).astype(np.float32) * np.float32(
            np.sqrt(own_share / max(len(group) - 1, 1))
        )
        covariance = (deviations.T @ deviations) * taper_of(landmarks, _TAPERED_SHARE)
        unknown = own_share * self.doubts[group].mean(axis=0) + (1 - own_share) * self.covariance
        lent = (square_root(unknown) @ lift).astype(np.float32)
        return _leading_modes(covariance + lent.T @ lent)


def square_root(covariance: Array) -> Array:
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(variances.clip(min=0)) @ axes.T


def _tamed(residuals: Array, landmarks: Array) -> Array:
    """Wherever one subject deviates far more than is usual in its group, it is held back.

    A Gaussian would repeat its bulge in every other heart, at twice the size or turned into a dent.
    """
    offsets = residuals[:, :-1].reshape(len(residuals), -1, 3)
    nearness = nearness_of(landmarks, _OUTLIER_REACH)
    local_mm = np.sqrt((offsets**2).sum(axis=2) @ (nearness / nearness.sum(axis=0))).clip(min=1e-6)
    shares = np.minimum(_MOST_OVER_USUAL * np.median(local_mm, axis=0) / local_mm, 1)
    offsets = offsets * shares[..., None]
    offsets = offsets - (1 - _RIPPLE_SHARE) * _ripples(offsets, landmarks)
    return np.column_stack([offsets.reshape(len(offsets), -1), residuals[:, -1]])


def _ripples(offsets: Array, landmarks: Array) -> Array:
    """The part of (S, L, 3) offsets that no smooth field explains. In real fits it is mostly slices that moved."""
    kernel = nearness_of(landmarks, _RIPPLE_REACH) + _RIPPLE_NOISE * np.eye(len(landmarks))
    return _RIPPLE_NOISE * np.linalg.inv(kernel) @ offsets


def _leading_modes(covariance: Array) -> Array:
    """As a factor, by subspace iteration, which is ten times as quick as a whole decomposition."""
    span = np.random.default_rng(0).standard_normal((len(covariance), _MODES + _SPARE_MODES), np.float32)
    for _ in range(_POWER_STEPS):
        span = np.linalg.qr(covariance @ span)[0]
    variances, axes = np.linalg.eigh(span.T @ covariance @ span)
    return (span @ axes * np.sqrt(variances.clip(min=0))).T[::-1][:_MODES].astype(float)
