"""Learning a population's groups from its subjects' codes and covariates. No subject's own values are kept."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..inputs.covariates import Covariates
from ..runtime.arrays import Array
from .covariate_choice import LEAST_GROUP, SOURCE
from .groups import Group, Population
from .spreads import Pooled, square_root
from .variables import MISSING, Scale, variables_of

_LEAST_TO_SPLIT_AGAIN, _MOST_GROUPS = 20, 40
_RIDGE = 3.0  # an effect is shrunk as if this many more subjects showed none


@dataclass(frozen=True, eq=False)
class FreeCodes:
    """The subjects as free shapes, in which each group can keep detail that the generator's code lacks."""

    codes: Array  # (S, D)
    lift: Array  # (K, D) from a change of the generator's code
    landmarks: Array  # (L, 3) on the atlas


@dataclass(frozen=True, eq=False)
class Sample:
    """The training subjects, as grouping needs them."""

    codes: Array  # (S, K)
    covariates: Sequence[Covariates]
    precisions: Array | None = None  # (S, K, K) how firmly what each one shows fixes its code; None for wholly
    shown: Sequence[Sequence[str]] | None = None  # each one's parts and measurements
    free: FreeCodes | None = None

    def __getitem__(self, chosen: Array) -> "Sample":
        precisions = None if self.precisions is None else self.precisions[chosen]
        shown = self.shown and [self.shown[index] for index in chosen]
        free = self.free and replace(self.free, codes=self.free.codes[chosen])
        return Sample(self.codes[chosen], [self.covariates[index] for index in chosen], precisions, shown, free)


def learn_population(sample: Sample, units: Mapping[str, str]) -> tuple[Population, list[Array]]:
    """And the indices of each group's subjects. One or two from a source of their own would spoil any group."""
    sources = [own.get(SOURCE, MISSING) for own in sample.covariates]
    sizes = Counter(sources)
    kept = np.flatnonzero([sizes[source] >= LEAST_GROUP or max(sizes.values()) < LEAST_GROUP for source in sources])
    population, members = _learnt(sample[kept], units)
    return population, [kept[own] for own in members]


def _learnt(sample: Sample, units: Mapping[str, str]) -> tuple[Population, list[Array]]:
    scales, categories = variables_of(sample.covariates)
    members = _partition(sample.codes, categories)
    scores = _scores(sample.covariates, scales)
    levels = [(name, level) for name, own in categories.items() for level in dict.fromkeys(own)]
    dummies = np.array([np.equal(categories[name], level) for name, level in levels], float).reshape(-1, len(scores)).T

    # Groups have their own means. Within them, covariates act alike in all.
    design, codes = (_centred(own, members) for own in (np.hstack([scores, dummies]), sample.codes))
    regression = np.linalg.solve(design.T @ design + _RIDGE * np.eye(design.shape[1]), design.T)
    within = float((codes**2).sum() / max(((sample.codes - sample.codes.mean(axis=0)) ** 2).sum(), 1e-9))
    pooled = Pooled.of(codes - design @ (regression @ codes), sample.precisions, members, within)
    shapes = sample.free.codes if sample.free else sample.codes
    deviations = _centred(shapes, members)
    effects = regression @ deviations
    pooled_scores = _score_covariance(_centred(scores, members), np.isfinite(scores), np.eye(len(scales)))

    groups = []
    for own in members:
        if free := sample.free:
            factor = pooled.free_factor(own, deviations[own] - design[own] @ effects, free.lift, free.landmarks)
        else:
            factor = pooled.code_factor(own)
        known = np.flatnonzero(np.isfinite(scores[own]).sum(axis=0) >= LEAST_GROUP)
        own_scores = scores[np.ix_(own, known)]
        spread = _score_covariance(
            design[np.ix_(own, known)], np.isfinite(own_scores), pooled_scores[np.ix_(known, known)]
        )
        shares = {name: _shares([labels[i] for i in own]) for name, labels in categories.items()}
        group = Group(
            subjects=len(own),
            mean=shapes[own].mean(axis=0),
            factor=np.vstack([factor, square_root(spread) @ effects[known]]),
            scores=np.nanmean(own_scores, axis=0),
            score_factor=square_root(spread),
            level_effects=_level_effects(shares, dict(zip(levels, effects[len(scales) :], strict=True))),
            measured=[scales[index].name for index in known],
            shares=shares,
            shown=dict(Counter(name for i in own for name in sample.shown[i])) if sample.shown else None,
        )
        groups.append(group)
    return Population(groups, {scale.name: scale for scale in scales}, dict(units)), members


def _partition(codes: Array, categories: Mapping[str, list[str]]) -> list[Array]:
    """By source, and then by whichever category explains most of the shapes, for as long as groups are large."""
    everyone, sources = np.arange(len(codes)), categories.get(SOURCE, [MISSING] * len(codes))
    waiting = [(own, LEAST_GROUP) for own in _split(everyone, sources, codes)]
    groups: list[Array] = []
    while waiting:
        own, least = waiting.pop(0)
        splits = [parts for labels in categories.values() if len(parts := _split(own, labels, codes)) > 1]
        best = min(splits, key=lambda parts: _unexplained(codes, parts), default=[own])
        if len(best) == 1 or len(own) < least or len(groups) + len(waiting) + len(best) > _MOST_GROUPS:
            groups.append(own)
        else:
            waiting += [(part, _LEAST_TO_SPLIT_AGAIN) for part in best]
    return groups


def _split(members: Array, labels: Sequence[str], codes: Array) -> list[Array]:
    """A part for each level. Levels that are too rare share one, or join the most alike if they are still too few."""
    own = np.array(labels)[members]
    parts = [members[own == level] for level in dict.fromkeys(own)]
    large = sorted((part for part in parts if len(part) >= LEAST_GROUP), key=len, reverse=True)
    rest = np.setdiff1d(members, np.concatenate([members[:0], *large]))
    if len(rest) >= LEAST_GROUP or not large:
        return [*large, rest]
    means = np.array([codes[part].mean(axis=0) for part in large])
    nearest = np.linalg.norm(codes[rest, None] - means, axis=2).argmin(axis=1)
    return [np.union1d(part, rest[nearest == index]) for index, part in enumerate(large)]


def _unexplained(codes: Array, parts: list[Array]) -> float:
    """The variance within the parts, which more of them do not lower by chance."""
    squares = sum(((codes[part] - codes[part].mean(axis=0)) ** 2).sum() for part in parts)
    return float(squares / sum(len(part) - 1 for part in parts))


def _scores(covariates: Sequence[Covariates], scales: list[Scale]) -> Array:
    """(S, M); not a number where a subject has none."""
    rows = [[s.score_of(float(own[s.name])) if s.name in own else np.nan for s in scales] for own in covariates]
    return np.reshape(rows, (len(covariates), len(scales)))


def _centred(values: Array, members: list[Array]) -> Array:
    """About each group's mean, which also stands in for what is missing."""
    centred, known = np.nan_to_num(values), np.isfinite(values)
    for own in members:
        centred[own] -= centred[own].sum(axis=0) / known[own].sum(axis=0).clip(min=1)
    return centred * known


def _score_covariance(centred: Array, known: Array, prior: Array) -> Array:
    """With `prior` counting for one subject."""
    counts = np.sqrt(known.sum(axis=0).clip(min=1))
    return (centred.T @ centred + prior) / np.outer(counts, counts)


def _shares(labels: list[str]) -> dict[str, float]:
    return {level: count / len(labels) for level, count in sorted(Counter(labels).items())}


def _level_effects(shares: Mapping[str, Mapping[str, float]], effects: Mapping[tuple[str, str], Array]) -> Array:
    """About the group's mean."""
    rows = []
    for name, own in shares.items():
        mean = sum(share * effects[name, level] for level, share in own.items())
        rows += [effects[name, level] - mean for level in own]
    return np.array(rows) if rows else np.zeros((0, 0))
