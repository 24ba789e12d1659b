"""Covariates as a model's variables: measurements on a standard scale, and categories with their levels."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..inputs.covariates import Covariates, Value, names_a_measurement, text_of
from ..runtime.errors import InputError
from .covariate_choice import LEAST_GROUP
from .specification import Condition, choices_of, target_of

MISSING = ""  # the level of a subject that has none
_MOST_CODED_LEVELS = 6  # whole numbers with so few values are a category, as sex coded 0 and 1 is
_TARGET_SLACK = 0.01  # in standard deviations


@dataclass(frozen=True)
class Scale:
    """A measurement as a roughly standard score. Sizes and ages act by their ratios, so by their logarithms."""

    name: str
    offset: float | None  # added before taking the logarithm; None for values that may be negative
    mean: float
    sd: float
    low: float  # rounded outwards, so that neither end is a subject's own value
    high: float
    is_whole: bool

    @classmethod
    def of(cls, name: str, values: Sequence[float]) -> "Scale":
        low, high = min(values), max(values)
        offset = float(f"{0.1 * np.mean(values):.1g}") if low >= 0 and high > 0 else None
        scaled = np.array(values, float) if offset is None else np.log(np.add(values, offset))
        step = 10.0 ** math.floor(math.log10((high - low) / 3 or 1))
        ends = round(math.floor(low / step) * step, 9), round(math.ceil(high / step) * step, 9)
        is_whole = not any(value % 1 for value in values) and high - low >= _MOST_CODED_LEVELS
        # Only roughly standard: the exact mean, less the groups' means, would give away a subject who is in none.
        sd = float(f"{scaled.std():.1g}") or 1.0
        return cls(name, offset, round(float(scaled.mean()) / sd) * sd, sd, *ends, is_whole)

    def score_of(self, value: float) -> float:
        return ((value if self.offset is None else math.log(value + self.offset)) - self.mean) / self.sd

    def value_of(self, score: float) -> float:
        scaled = self.mean + self.sd * score
        return scaled if self.offset is None else math.exp(scaled) - self.offset

    def range_of(self, condition: Condition | None) -> tuple[float, float]:
        """The values that meet a condition, among those that the model knows."""
        target = None if condition is None else target_of(condition)
        if condition is not None and target is None and not isinstance(condition, tuple):
            raise InputError(f"{self.name} is a measurement. Give a number or a range, such as 40..60.")
        low, high = condition if isinstance(condition, tuple) else (target, target)
        low, high = max(self.low, -math.inf if low is None else low), min(self.high, math.inf if high is None else high)
        if low > high:
            raise InputError(f"No training subject meets the condition on {self.name}. They have: {self}.")
        return low, high

    def scores_of(self, condition: Condition) -> tuple[float, float]:
        low, high = map(self.score_of, self.range_of(condition))
        return low - _TARGET_SLACK, high + _TARGET_SLACK

    def reported(self, score: float, condition: Condition | None) -> float:
        """Rounded as the subjects' own values were, and still meeting the condition."""
        value = self.value_of(score)
        value = float(np.clip(round(value) if self.is_whole else float(f"{value:.4g}"), *self.range_of(condition)))
        return int(value) if value.is_integer() else value

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


def levels_meeting(levels: Sequence[str], condition: Condition) -> list[str]:
    if isinstance(condition, tuple):
        low, high = (-math.inf if condition[0] is None else condition[0]), condition[1]
        numbers = {level: number for level in levels if (number := target_of([level])) is not None}
        return [level for level, number in numbers.items() if number >= low and (high is None or number <= high)]
    wanted = {choice.casefold() for choice in choices_of(condition)} - {MISSING}
    exact = [level for level in levels if level.casefold() in wanted]
    return exact or [level for level in levels if (own := target_of(condition)) is not None and level == text_of(own)]


def variables_of(subjects: Sequence[Covariates]) -> tuple[list[Scale], dict[str, list[str]]]:
    """The scale of each measurement; and for each category, every subject's level in its commonest spelling."""
    scales, categories = [], {}
    for name in dict.fromkeys(name for own in subjects for name in own):
        values = [own[name] for own in subjects if name in own]
        if not _is_category(name, values):
            scales.append(Scale.of(name, [float(value) for value in values]))
            continue
        spellings = {text.casefold(): text for text, _ in reversed(Counter(map(text_of, values)).most_common())}
        categories[name] = [spellings[text_of(own[name]).casefold()] if name in own else MISSING for own in subjects]
    return scales, categories


def _is_category(name: str, values: Sequence[Value]) -> bool:
    if any(isinstance(value, str) for value in values):
        return True
    sizes = Counter(values)
    is_coded = len(sizes) <= _MOST_CODED_LEVELS and min(sizes.values()) >= LEAST_GROUP
    return is_coded and not any(float(value) % 1 for value in sizes) and not names_a_measurement(name)
