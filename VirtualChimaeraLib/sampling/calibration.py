"""Making each group's chambers and muscle as large, and as varied, as its subjects' are."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..runtime.arrays import Array
from .covariate_choice import LEAST_GROUP
from .groups import Group
from .spreads import square_root

_STEP = 0.3  # in standard deviations, for taking slopes
_PAIRS = 12  # of opposite draws, whose mean is free of chance in all that is linear
_LEAST_SD = 0.15  # of the logarithm of an unseen region's volume
# In standard deviations, for each mode. A group with few modes could meet every size only with grotesque shapes.
_MOST_CORRECTION = 0.2
_SEEN_COST = 100.0  # of moving the surfaces that a group shows, over that of the same change where it shows none


@dataclass(frozen=True, eq=False)
class Sizes:
    """What calibration reads off B shapes."""

    log_volumes: Array  # (B, R) of some regions
    probes: Array  # (B, P, 3) points all over each shape


def calibrated(
    groups: list[Group], members: list[Array], real: Array, observed: Array, sizes_of: Callable[[Array], Sizes]
) -> list[Group]:
    """`real` has the (S, R) logarithms of the volumes of all that was trained on; not a number where unseen.

    `observed` says which of the probes each subject shows.
    """
    spreads = np.array([_summary(real[own])[1] for own in members])
    usual_sd = np.fmax(np.fmin.reduce(spreads, axis=0), _LEAST_SD)
    usual_sd[np.isnan(spreads).all(axis=0)] = _summary(real)[1][np.isnan(spreads).all(axis=0)]
    usual = np.array([np.median(own[np.isfinite(own)]) if np.isfinite(own).any() else np.nan for own in real.T])
    return [
        _calibrated(group, real[own], observed[own].mean(axis=0), usual, usual_sd, sizes_of)
        for group, own in zip(groups, members, strict=True)
    ]


def _summary(real: Array) -> tuple[Array, Array, Array]:
    """Each region's mean, SD and count; not a number where too few show it.

    The mean and SD are of logarithms, but chosen so that the volumes themselves get the subjects' mean and SD.
    """
    counts = np.isfinite(real).sum(axis=0)
    enough = np.where(counts >= LEAST_GROUP, counts, np.nan)
    volumes = np.exp(real)
    means = np.nansum(volumes, axis=0) / enough
    variances = np.nansum((volumes - means) ** 2, axis=0) / (enough - 1)
    log_variances = np.log1p(variances / means**2)
    return np.log(means) - log_variances / 2, np.sqrt(log_variances), enough


def _calibrated(
    group: Group, real: Array, seen: Array, usual: Array, usual_sd: Array, sizes_of: Callable[[Array], Sizes]
) -> Group:
    """`seen` is the share of its subjects that show each probe."""
    shares = np.array([share for own in group.shares.values() for share in own.values()])
    levels = group.level_effects.reshape(len(shares), len(group.mean))
    directions = np.vstack([group.factor, levels])
    weights = np.concatenate([np.ones(len(group.factor)), np.sqrt(shares)])[:, None]
    stepped = sizes_of(np.vstack([group.mean, group.mean + _STEP * directions]))
    slopes = (stepped.log_volumes[1:] - stepped.log_volumes[0]) / _STEP
    covariance = (weights * slopes).T @ (weights * slopes)
    sd, now = np.sqrt(covariance.diagonal()), _mean_log_volumes(group, sizes_of)

    # The model's own spread counts for one more subject. An unseen region is at most as large as it usually is:
    # a child's may be small, but disease in the others does not swell it.
    means, sds, counts = _summary(real)
    is_seen = np.isfinite(means)
    wanted = np.where(is_seen, means, np.fmin(now, usual))
    wanted_sd = np.where(is_seen, np.sqrt(((counts - 1) * sds**2 + sd**2) / counts), np.fmin(sd, usual_sd))
    is_held_back = ~is_seen & (wanted < now)
    correlation = covariance / np.outer(sd, sd)
    wanted_correlation = np.where(is_held_back[:, None] == is_held_back, correlation, 0)
    mixing = np.linalg.pinv(square_root(correlation)) @ square_root(wanted_correlation) * wanted_sd / sd[:, None]

    count = len(group.factor)
    moves = _gentlest_moves(slopes[:count], stepped.probes[1 : 1 + count] - stepped.probes[0], seen)
    stretches = slopes @ (mixing - np.eye(len(sd))) @ moves
    directions = directions + _share_allowed(weights * stretches, count) * stretches @ group.factor
    corrected, shift = replace(group, factor=directions[:count], level_effects=directions[count:]), np.zeros(count)
    for _ in range(2):  # volumes are not quite linear
        shift += (wanted - _mean_log_volumes(corrected, sizes_of)) @ moves
        corrected = replace(corrected, mean=group.mean + _share_allowed(shift, count) * shift @ group.factor)
    return corrected


def _mean_log_volumes(group: Group, sizes_of: Callable[[Array], Sizes]) -> Array:
    draws = np.random.default_rng(0).standard_normal((_PAIRS, len(group.factor))) @ group.factor
    return sizes_of(group.mean + np.vstack([draws, -draws])).log_volumes.mean(axis=0)


def _gentlest_moves(slopes: Array, displacements: Array, seen: Array) -> Array:
    """(R, N): the changes of the N coordinates that each change one region's size, and spare what the group shows."""
    felt = (displacements * np.sqrt(seen)[:, None]).reshape(len(slopes), -1)
    disturbance = felt @ felt.T
    cost = np.eye(len(slopes)) + _SEEN_COST * disturbance / np.linalg.norm(disturbance, 2)
    freedom = np.linalg.solve(cost, slopes)
    return np.linalg.pinv(slopes.T @ freedom) @ freedom.T


def _share_allowed(change: Array, modes: int) -> float:
    limit = _MOST_CORRECTION * modes
    return limit / max(float(np.linalg.norm(change)), limit)
