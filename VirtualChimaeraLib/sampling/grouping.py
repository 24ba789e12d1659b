"""Learning a population's groups from its subjects' codes and covariates. No subject's own values are kept."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..inputs.covariates import Covariates
from ..runtime.arrays import Array, Code, Codes, Indices, Matrix, Points
from .covariate_choice import LEAST_GROUP, SOURCE
from .groups import Group, Population, Shares
from .partition import partition
from .spreads import Pooled, square_root
from .variables import MISSING, Scale, variables_of

_RIDGE = 3.0  # an effect is shrunk as if this many more subjects showed none
_LEAST_SQUARES = 1e-9  # guards a division when all subjects have the same code


@dataclass(frozen=True, eq=False)
class FreeCodes:
    """The subjects as free shapes, in which each group can keep detail that the generator's code lacks."""

    codes: Codes  # (S, D)
    lift: Matrix  # (K, D) from a change of the generator's code
    landmarks: Points  # on the atlas


@dataclass(frozen=True, eq=False)
class Sample:
    """The training subjects, as grouping needs them."""

    codes: Codes  # (S, K)
    covariates: Sequence[Covariates]
    precisions: Array | None = None  # (S, K, K) how firmly what each one shows fixes its code; None for wholly
    shown: Sequence[Sequence[str]] | None = None  # each one's parts and measurements
    free: FreeCodes | None = None

    def __getitem__(self, chosen: Indices) -> "Sample":
        return Sample(
            codes=self.codes[chosen],
            covariates=[self.covariates[index] for index in chosen],
            precisions=None if self.precisions is None else self.precisions[chosen],
            shown=[self.shown[index] for index in chosen] if self.shown else None,
            free=replace(self.free, codes=self.free.codes[chosen]) if self.free else None,
        )


def learn_population(sample: Sample, units: Mapping[str, str]) -> tuple[Population, list[Indices]]:
    """The population, and the indices of each group's subjects."""
    kept = _without_strays(sample.covariates)
    regression = _Regression(sample[kept])
    groups = [regression.group_of(members) for members in regression.members]
    scales = {scale.name: scale for scale in regression.scales}
    population = Population(groups, scales, dict(units))
    return population, [kept[members] for members in regression.members]


def _without_strays(covariates: Sequence[Covariates]) -> Indices:
    """One or two subjects from a source of their own would spoil any group, unless all sources are that small."""
    sources = [subject.get(SOURCE, MISSING) for subject in covariates]
    sizes = Counter(sources)
    if max(sizes.values(), default=0) < LEAST_GROUP:
        return np.arange(len(sources))
    return np.flatnonzero([sizes[source] >= LEAST_GROUP for source in sources])


class _Regression:
    """Groups have their own means. Within them, covariates act alike in all.

    The design X is (S, M + L): the scores of M measured covariates and an indicator for each of L levels. With X and
    the (S, D) codes Y both centred within groups, the effects are the ridge estimate (XᵀX + λI)⁻¹ Xᵀ Y.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self.scales, self._categories = variables_of(sample.covariates)
        self.members = partition(sample.codes, self._categories)

        self._scores = _scores(sample.covariates, self.scales)
        levels, indicators = _indicators(self._categories, len(sample.codes))
        self._design = _centred(np.hstack([self._scores, indicators]), self.members)
        normal_matrix = self._design.T @ self._design + _RIDGE * np.eye(self._design.shape[1])
        estimator = np.linalg.solve(normal_matrix, self._design.T)
        self._pooled = self._pooled_spread(estimator)

        self._codes = sample.free.codes if sample.free else sample.codes
        self._deviations = _centred(self._codes, self.members)
        self._effects = estimator @ self._deviations
        self._effects_by_level = dict(zip(levels, self._effects[len(self.scales) :], strict=True))

        centred_scores = _centred(self._scores, self.members)
        self._pooled_score_covariance = _score_covariance(
            centred_scores, is_known=np.isfinite(self._scores), prior=np.eye(len(self.scales))
        )

    def group_of(self, members: Indices) -> Group:
        subjects_with_score = np.isfinite(self._scores[members]).sum(axis=0)
        measured = np.flatnonzero(subjects_with_score >= LEAST_GROUP)
        block = np.ix_(members, measured)
        scores = self._scores[block]
        prior = self._pooled_score_covariance[np.ix_(measured, measured)]
        score_covariance = _score_covariance(self._design[block], is_known=np.isfinite(scores), prior=prior)
        score_factor = square_root(score_covariance)

        shares = {}
        for category, levels in self._categories.items():
            shares[category] = _shares([levels[index] for index in members])

        return Group(
            subjects=len(members),
            mean=self._codes[members].mean(axis=0),
            factor=np.vstack([self._residual_factor(members), score_factor @ self._effects[measured]]),
            scores=np.nanmean(scores, axis=0),
            score_factor=score_factor,
            level_effects=_level_effects(shares, self._effects_by_level),
            measured=[self.scales[index].name for index in measured],
            shares=shares,
            shown=self._shown_counts(members),
        )

    def _pooled_spread(self, estimator: Matrix) -> Pooled:
        """The variation of the generator's codes that neither the groups nor the covariates explain."""
        codes = self._sample.codes
        deviations = _centred(codes, self.members)
        squares_within = (deviations**2).sum()
        squares_in_all = ((codes - codes.mean(axis=0)) ** 2).sum()
        within_share = float(squares_within / max(squares_in_all, _LEAST_SQUARES))
        residuals = deviations - self._design @ (estimator @ deviations)
        return Pooled.of(residuals, self._sample.precisions, self.members, within_share)

    def _residual_factor(self, members: Indices) -> Matrix:
        free = self._sample.free
        if not free:
            return self._pooled.code_factor(members)
        residuals = self._deviations[members] - self._design[members] @ self._effects
        return self._pooled.free_factor(members, residuals, free.lift, free.landmarks)

    def _shown_counts(self, members: Indices) -> dict[str, int] | None:
        if not self._sample.shown:
            return None
        counts: Counter[str] = Counter()
        for index in members:
            counts.update(self._sample.shown[index])
        return dict(counts)


def _scores(covariates: Sequence[Covariates], scales: list[Scale]) -> Matrix:
    """(S, M); not a number where a subject has none."""
    scores = np.full((len(covariates), len(scales)), np.nan)
    for row, subject in enumerate(covariates):
        for column, scale in enumerate(scales):
            if scale.name in subject:
                scores[row, column] = scale.score_of(float(subject[scale.name]))
    return scores


def _indicators(categories: Mapping[str, list[str]], subject_count: int) -> tuple[list[tuple[str, str]], Matrix]:
    """Each of the L pairs of a category and a level, and an (S, L) matrix that is 1 where a subject has the level."""
    pairs = []
    columns = []
    for category, levels in categories.items():
        for level in dict.fromkeys(levels):
            pairs.append((category, level))
            columns.append(np.equal(levels, level))
    return pairs, np.array(columns, float).reshape(-1, subject_count).T


def _centred(values: Matrix, members: list[Indices]) -> Matrix:
    """About each group's mean, which also stands in for what is missing."""
    is_known = np.isfinite(values)
    centred = np.nan_to_num(values)
    for indices in members:
        counts = is_known[indices].sum(axis=0).clip(min=1)
        centred[indices] -= centred[indices].sum(axis=0) / counts
    return np.where(is_known, centred, 0)


def _score_covariance(centred: Matrix, is_known: Matrix, prior: Matrix) -> Matrix:
    """(M, M) from (S, M) scores, with `prior` counting for one subject."""
    root_counts = np.sqrt(is_known.sum(axis=0).clip(min=1))
    return (centred.T @ centred + prior) / np.outer(root_counts, root_counts)


def _shares(levels: list[str]) -> dict[str, float]:
    counts = Counter(levels)
    return {level: counts[level] / len(levels) for level in sorted(counts)}


def _level_effects(shares: Shares, effects: Mapping[tuple[str, str], Code]) -> Codes:
    """A row for each level that a group has, about the group's mean."""
    rows = []
    for category, level_shares in shares.items():
        mean = sum(share * effects[category, level] for level, share in level_shares.items())
        for level in level_shares:
            rows.append(effects[category, level] - mean)
    return np.array(rows) if rows else np.zeros((0, 0))
