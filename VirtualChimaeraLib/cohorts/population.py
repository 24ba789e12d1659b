"""Gaussians over a generator's codes: the whole training population, or a part of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..generators.interface import Generator
from ..geometry.similarity import Similarity, rigid_moves
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..subjects.covariates import Value, text_of
from .covariates import LEAST_GROUP, SOURCE, shared_values, why_personal
from .specification import Condition, choices_of, target_of

_NEAREST = 12  # subjects that stand for a target value of a covariate
_POOLED_SUBJECTS = 3  # the whole population's covariance counts for this many members of a group
_FIXED_NOISE, _FIXED_STRIDE = 0.03, 8  # of the atlas's radius, on every eighth row


@dataclass(frozen=True, eq=False)
class Population:
    """Standard normal coordinates u give the code `mean + u @ factor`."""

    mean: Array
    factor: Array

    @classmethod
    def whole(cls, size: int) -> "Population":
        return cls(np.zeros(size), np.eye(size))

    @classmethod
    def of_group(cls, codes: Array) -> "Population":
        share = _POOLED_SUBJECTS / (_POOLED_SUBJECTS + len(codes))
        variances, axes = np.linalg.eigh((1 - share) * np.cov(codes.T) + share * np.eye(codes.shape[1]))
        return cls(codes.mean(axis=0), axes * np.sqrt(variances) @ axes.T)

    def given(self, generator: Generator, rows: Array, points: Array) -> "Population":
        """Those whose `rows` are shaped like `points`, so that the other parts suit them."""
        rows, points, size = rows[::_FIXED_STRIDE], points[::_FIXED_STRIDE], len(self.mean)
        centre, *moved = generator.decode(self.mean + np.vstack([np.zeros(size), self.factor]))[:, rows]
        noise_mm = _FIXED_NOISE * generator.layout.atlas.radius_mm
        slopes = np.concatenate([np.array(moved) - centre, rigid_moves(centre)]).reshape(size + 6, -1) / noise_mm
        covariance = np.linalg.inv(slopes @ slopes.T + np.diag([1.0] * size + [0.0] * 6))
        miss = (Similarity.between(points, centre, rigid=True)(points) - centre).ravel() / noise_mm
        shift = (covariance @ slopes @ miss)[:size]
        return Population(self.mean + shift @ self.factor, np.linalg.cholesky(covariance[:size, :size]).T @ self.factor)


def group_of(covariates: Sequence[Mapping[str, Any]], where: Mapping[str, Condition]) -> list[int]:
    """The training subjects that meet every condition."""
    chosen = list(range(len(covariates)))
    for name, condition in sorted(where.items(), key=lambda item: target_of(item[1]) is not None):  # targets last
        values = {index: covariates[index][name] for index in chosen if name in covariates[index]}
        chosen = _meeting(values, condition)
        if len(chosen) < LEAST_GROUP:
            column = [own[name] for own in covariates if name in own]
            offer = "" if name != SOURCE and why_personal(name, column) else _offer(values)
            raise InputError(f"Fewer than {LEAST_GROUP} training subjects meet the condition on {name}.{offer}")
    return chosen


def _meeting(values: Mapping[int, Value], condition: Condition) -> list[int]:
    numbers = {index: value for index, value in values.items() if not isinstance(value, str)}
    if isinstance(condition, tuple):
        low, high = condition
        return [i for i, value in numbers.items() if (low is None or value >= low) and (high is None or value <= high)]
    if numbers and (target := target_of(condition)) is not None:
        return _nearest(numbers, target)
    wanted = {choice.casefold() for choice in choices_of(condition)}
    return [index for index, value in values.items() if text_of(value).casefold() in wanted]


def _offer(values: Mapping[int, Value]) -> str:
    """What could be asked for instead. A model of format 1 holds every column, so only what groups share is told."""
    shared = list(shared_values(values).values())
    if not shared:
        return ""
    if isinstance(shared[0], str):
        return f" They have: {', '.join(sorted(set(map(text_of, shared)))[:20])}."
    return f" They have: {min(shared):g} to {max(shared):g}."


def _nearest(numbers: Mapping[int, float], target: float) -> list[int]:
    equal = [index for index, value in numbers.items() if value == target]
    is_category = len(set(numbers.values())) <= _NEAREST / 2  # such as sex coded 0 and 1
    if is_category or len(equal) >= _NEAREST or not min(numbers.values()) <= target <= max(numbers.values()):
        return equal
    return sorted(numbers, key=lambda index: abs(numbers[index] - target))[
        : max(min(_NEAREST, len(numbers) // 3), LEAST_GROUP)
    ]
