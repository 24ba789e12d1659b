"""Making each group's chambers and muscle as large, and as varied, as its subjects' are."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..runtime.arrays import Array
from .covariates import LEAST_GROUP
from .grouping import square_root
from .groups import Group

Sizes = Callable[[Array], Array]  # from (B, K) codes to the (B, R) logarithms of some regions' volumes

_STEP = 0.3  # of a code's entry, for taking slopes
_PAIRS = 12  # of opposite draws, whose mean is free of chance in all that is linear
_ROUNDS = 2
_LEAST_SD = 0.15  # of the logarithm of an unseen region's volume
# For each entry of the code. A code with few entries could meet every size only with grotesque shapes.
_MOST_CORRECTION = 0.2
_FREEDOM = 0.1  # of the generator's own covariance, in the directions that a correction may take


def calibrated(groups: list[Group], members: list[Array], real: Array, sizes_of: Sizes) -> list[Group]:
    """`real` has the (S, R) logarithms of the volumes of all that was trained on; not a number where unseen."""
    spreads = np.array([_summary(real[own])[1] for own in members])
    usual_sd = np.fmax(np.fmin.reduce(spreads, axis=0), _LEAST_SD)
    usual_sd[np.isnan(spreads).all(axis=0)] = _summary(real)[1][np.isnan(spreads).all(axis=0)]
    usual = np.array([np.median(own[np.isfinite(own)]) if np.isfinite(own).any() else np.nan for own in real.T])
    return [
        _calibrated(group, real[own], usual, usual_sd, sizes_of) for group, own in zip(groups, members, strict=True)
    ]


def _summary(real: Array) -> tuple[Array, Array, Array]:
    """Each region's mean, SD and count; not a number where too few show it."""
    counts = np.isfinite(real).sum(axis=0)
    enough = np.where(counts >= LEAST_GROUP, counts, np.nan)
    means = np.nansum(real, axis=0) / enough
    return means, np.sqrt(np.nansum((real - means) ** 2, axis=0) / (enough - 1)), enough


def _calibrated(group: Group, real: Array, usual: Array, usual_sd: Array, sizes_of: Sizes) -> Group:
    means, sds, counts = _summary(real)
    is_seen, size = np.isfinite(means), len(group.mean)
    noise = np.random.default_rng(0).standard_normal((_PAIRS, len(group.factor)))
    shares = np.array([share for own in group.shares.values() for share in own.values()])
    wanted, start = None, group.mean
    for _ in range(_ROUNDS):
        draws = np.vstack([noise, -noise]) @ group.factor
        found = sizes_of(group.mean + np.vstack([np.zeros(size), _STEP * np.eye(size), draws]))
        slopes, now = (found[1 : 1 + size] - found[0]) / _STEP, found[1 + size :].mean(axis=0)
        levels = group.level_effects.reshape(len(shares), size)
        variation = np.vstack([group.factor, np.sqrt(shares)[:, None] * levels])
        covariance = (variation @ slopes).T @ (variation @ slopes)
        sd = np.sqrt(covariance.diagonal())
        if wanted is None:
            # The model's own spread counts for one more subject. An unseen region is at most as large as it usually
            # is: a child's may be small, but disease in the others does not swell it.
            wanted = np.where(is_seen, means, np.fmin(now, usual))
            wanted_sd = np.where(is_seen, np.sqrt(((counts - 1) * sds**2 + sd**2) / counts), np.fmin(sd, usual_sd))
            is_held_back = ~is_seen & (wanted < now)
        correlation = covariance / np.outer(sd, sd)
        target = np.where(is_held_back[:, None] == is_held_back, correlation, 0)
        mixing = np.linalg.pinv(square_root(correlation)) @ square_root(target) * wanted_sd / sd[:, None]

        # The least change of the code, in the group's own terms, that changes the sizes by a given amount.
        freedom = (variation.T @ variation + _FREEDOM * np.eye(size)) @ slopes
        moves = np.linalg.pinv(slopes.T @ freedom) @ freedom.T
        stretching = slopes @ (mixing - np.eye(len(sd))) @ moves
        rescaling = np.eye(size) + stretching * _share_allowed(variation @ stretching, size, 1 / _ROUNDS)
        offset = group.mean + (wanted - now) @ moves - start
        mean = start + offset * _share_allowed(offset, size, 1)
        group = replace(group, mean=mean, factor=group.factor @ rescaling, level_effects=levels @ rescaling)
    return group


def _share_allowed(change: Array, size: int, share_of_limit: float) -> float:
    limit = share_of_limit * _MOST_CORRECTION * size
    return limit / max(float(np.linalg.norm(change)), limit)
