"""Making each group's chambers and muscle as large, and as varied, as its subjects' are.

A size is the logarithm of a region's volume or mass. Sizes are nearly linear in a group's coordinates, so one linear
correction of the group's factor sets their spread, and one shift of its mean sets their level.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, Codes, Indices, Mask, Matrix, Shapes, Values
from .covariate_choice import LEAST_GROUP
from .groups import Group
from .spreads import square_root

_SLOPE_STEP_SD = 0.3
_OPPOSITE_PAIRS = 12  # of draws, whose mean is free of chance in all that is linear
_SHIFT_ROUNDS = 2  # more than one, because sizes are not quite linear
_LEAST_UNSEEN_SD = 0.15  # of the size of a region that a group does not show
# In standard deviations, for each mode. A group with few modes could meet every size only with grotesque shapes.
_MOST_CORRECTION = 0.2
_SEEN_COST = 100.0  # of moving the surfaces that a group shows, over that of the same change where it shows none


@dataclass(frozen=True, eq=False)
class Sizes:
    """What calibration reads off B shapes."""

    log_volumes: Matrix  # (B, R) of some regions
    probes: Shapes  # (B, P, 3) points all over each shape


type SizesOf = Callable[[Codes], Sizes]


class _Summary(NamedTuple):
    """The sizes of R regions in some subjects. An entry is not a number where too few show the region."""

    mean: Values
    sd: Values
    subjects: Values


class _Usual(NamedTuple):
    """The sizes of R regions over all groups, which bound those of a group that does not show them."""

    median: Values
    sd: Values


def calibrated(
    groups: list[Group], members: list[Indices], real: Matrix, observed: Matrix, sizes_of: SizesOf
) -> list[Group]:
    """The groups with their subjects' sizes. `members` holds the indices of each group's subjects.

    `real` has the (S, R) sizes of all that was trained on, and is not a number where a region is unseen.
    `observed` says which of the P probes each subject shows.
    """
    usual = _usual_sizes(real, members)
    corrected = []
    for group, indices in zip(groups, members, strict=True):
        seen_shares = observed[indices].mean(axis=0)
        corrected.append(_calibrated(group, _summary(real[indices]), seen_shares, usual, sizes_of))
    return corrected


def _usual_sizes(real: Matrix, members: list[Indices]) -> _Usual:
    group_sds = np.array([_summary(real[indices]).sd for indices in members])
    narrowest_sd = np.fmin.reduce(group_sds, axis=0)
    usual_sd = np.fmax(narrowest_sd, _LEAST_UNSEEN_SD)
    no_group_shows = np.isnan(group_sds).all(axis=0)
    usual_sd[no_group_shows] = _summary(real).sd[no_group_shows]
    medians = np.array([_median_of_known(column) for column in real.T])
    return _Usual(medians, usual_sd)


def _median_of_known(values: Values) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan


def _summary(real: Matrix) -> _Summary:
    """The log-normal distribution that gives the volumes themselves the subjects' mean m and variance v.

    σ² = log(1 + v / m²) and μ = log m − σ² / 2.
    """
    showing = np.isfinite(real).sum(axis=0)
    counts = np.where(showing >= LEAST_GROUP, showing, np.nan)
    volumes = np.exp(real)
    means = np.nansum(volumes, axis=0) / counts
    variances = np.nansum((volumes - means) ** 2, axis=0) / (counts - 1)
    log_variances = np.log1p(variances / means**2)
    log_means = np.log(means) - log_variances / 2
    return _Summary(mean=log_means, sd=np.sqrt(log_variances), subjects=counts)


def _calibrated(group: Group, real: _Summary, seen_shares: Values, usual: _Usual, sizes_of: SizesOf) -> Group:
    """`seen_shares` is the share of the group's subjects that show each probe."""
    coordinate_count = len(group.factor)
    directions, weights = _directions_of(group)
    stepped = sizes_of(np.vstack([group.mean, group.mean + _SLOPE_STEP_SD * directions]))
    slopes = (stepped.log_volumes[1:] - stepped.log_volumes[0]) / _SLOPE_STEP_SD
    covariance = (weights * slopes).T @ (weights * slopes)
    model_sd = np.sqrt(covariance.diagonal())
    model_mean = _mean_sizes(group, sizes_of)

    # The model's own spread counts for one more subject. An unseen region is at most as large as it usually is:
    # a child's may be small, but disease in the others does not swell it.
    is_seen = np.isfinite(real.mean)
    blended_sd = np.sqrt(((real.subjects - 1) * real.sd**2 + model_sd**2) / real.subjects)
    wanted_mean = np.where(is_seen, real.mean, np.fmin(model_mean, usual.median))
    wanted_sd = np.where(is_seen, blended_sd, np.fmin(model_sd, usual.sd))
    is_held_back = ~is_seen & (wanted_mean < model_mean)
    mixing = _mixing(covariance, wanted_sd, is_held_back)

    displacements = stepped.probes[1 : 1 + coordinate_count] - stepped.probes[0]
    moves = _gentlest_moves(slopes[:coordinate_count], displacements, seen_shares)
    stretches = slopes @ (mixing - np.eye(len(mixing))) @ moves
    allowed_stretches = _share_allowed(weights * stretches, coordinate_count) * stretches
    directions = directions + allowed_stretches @ group.factor
    corrected = replace(group, factor=directions[:coordinate_count], level_effects=directions[coordinate_count:])

    shift = np.zeros(coordinate_count)
    for _ in range(_SHIFT_ROUNDS):
        shortfall = wanted_mean - _mean_sizes(corrected, sizes_of)
        shift += shortfall @ moves
        allowed_shift = _share_allowed(shift, coordinate_count) * shift
        corrected = replace(corrected, mean=group.mean + allowed_shift @ group.factor)
    return corrected


def _directions_of(group: Group) -> tuple[Codes, Matrix]:
    """The D ways in which members differ, by coordinate and then by level, and the (D, 1) weights of those ways."""
    level_shares: list[float] = []
    for shares in group.shares.values():
        level_shares.extend(shares.values())
    level_effects = group.level_effects.reshape(len(level_shares), len(group.mean))
    directions = np.vstack([group.factor, level_effects])
    weights = np.concatenate([np.ones(len(group.factor)), np.sqrt(level_shares)])
    return directions, weights[:, None]


def _mixing(covariance: Matrix, wanted_sd: Values, is_held_back: Mask) -> Matrix:
    """The (R, R) map of the sizes that gives them `wanted_sd`, and makes those held back independent of the rest.

    It is diag(1 / sd) C^-½ W^½ diag(wanted_sd), where C is their correlation and W is the one that is wanted.
    """
    sd = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(sd, sd)
    are_treated_alike = is_held_back[:, None] == is_held_back
    wanted_correlation = np.where(are_treated_alike, correlation, 0)
    whitening = np.linalg.pinv(square_root(correlation))
    recorrelating = whitening @ square_root(wanted_correlation)
    return recorrelating * wanted_sd / sd[:, None]


def _mean_sizes(group: Group, sizes_of: SizesOf) -> Values:
    coordinates = np.random.default_rng(0).standard_normal((_OPPOSITE_PAIRS, len(group.factor)))
    deviations = coordinates @ group.factor
    codes = group.mean + np.vstack([deviations, -deviations])
    return sizes_of(codes).log_volumes.mean(axis=0)


def _gentlest_moves(slopes: Matrix, displacements: Shapes, seen_shares: Values) -> Matrix:
    """(R, N): the changes of the N coordinates that each change one region's size, and spare what the group shows.

    Row r minimises u C uᵀ subject to u J = eᵣ, where J is the (N, R) `slopes`, and the cost C grows with the
    (N, P, 3) `displacements` of the probes that are seen. The solution is (Jᵀ C⁻¹ J)⁺ Jᵀ C⁻¹.
    """
    seen_displacements = displacements * np.sqrt(seen_shares)[:, None]
    seen_displacements = seen_displacements.reshape(len(slopes), -1)
    disturbance = seen_displacements @ seen_displacements.T
    cost = np.eye(len(slopes)) + _SEEN_COST * disturbance / np.linalg.norm(disturbance, 2)
    cheap_directions = np.linalg.solve(cost, slopes)
    return np.linalg.pinv(slopes.T @ cheap_directions) @ cheap_directions.T


def _share_allowed(change: Array, modes: int) -> float:
    """The share of a change of coordinates that stays within the limit."""
    limit = _MOST_CORRECTION * modes
    length = float(np.linalg.norm(change))
    return limit / max(length, limit)
