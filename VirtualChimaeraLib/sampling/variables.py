"""Covariates as a model's variables: measurements on a standard scale, and categories with their levels."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..inputs.covariates import Covariates, Value, names_a_measurement, text_of
from ..runtime.errors import InputError
from .covariate_choice import LEAST_GROUP, columns_of
from .specification import Condition, choices_of, target_of

MISSING = ""  # the level of a subject that has none
_MOST_CODED_LEVELS = 6  # whole numbers with so few values are a category, as sex coded 0 and 1 is
_TARGET_SLACK_SD = 0.01
_OFFSET_SHARE = 0.1  # of the mean; it keeps the logarithm of a value near zero from being an outlier
_LEAST_STEPS_IN_RANGE = 3  # the ends of a range are rounded to a power of ten that fits into it so many times
_END_DECIMALS = 9  # rounding to these removes floating-point noise
_REPORTED_DIGITS = 4


@dataclass(frozen=True)
class Scale:
    """A measurement as a roughly standard score. Sizes and ages act by their ratios, so by their logarithms.

    The score of a value is (log(value + offset) − mean) / sd.
    """

    name: str
    offset: float | None  # None for values that may be negative, of which no logarithm is taken
    mean: float
    sd: float
    low: float  # rounded outwards, so that neither end is a subject's own value
    high: float
    is_whole: bool

    @classmethod
    def of(cls, name: str, values: Sequence[float]) -> "Scale":
        least = min(values)
        most = max(values)
        if least >= 0 and most > 0:
            offset = _rounded(_OFFSET_SHARE * float(np.mean(values)), digits=1)
            transformed = np.log(np.add(values, offset))
        else:
            offset = None
            transformed = np.array(values, float)

        # Only roughly standard: the exact mean, less the groups' means, would give away a subject who is in none.
        sd = _rounded(transformed.std(), digits=1) or 1.0
        mean = round(float(transformed.mean()) / sd) * sd

        low, high = _rounded_outwards(least, most)
        is_whole = _are_whole(values) and most - least >= _MOST_CODED_LEVELS
        return cls(name, offset=offset, mean=mean, sd=sd, low=low, high=high, is_whole=is_whole)

    def score_of(self, value: float) -> float:
        transformed = value if self.offset is None else math.log(value + self.offset)
        return (transformed - self.mean) / self.sd

    def value_of(self, score: float) -> float:
        transformed = self.mean + self.sd * score
        return transformed if self.offset is None else math.exp(transformed) - self.offset

    def range_of(self, condition: Condition | None) -> tuple[float, float]:
        """The values that meet a condition, among those that the model knows."""
        asked_low, asked_high = self._asked_range(condition)
        low = max(self.low, asked_low)
        high = min(self.high, asked_high)
        if low > high:
            raise InputError(f"No training subject meets the condition on {self.name}. They have: {self}.")
        return low, high

    def scores_of(self, condition: Condition) -> tuple[float, float]:
        """The scores that meet a condition, widened a little so that a single target is a range too."""
        low, high = self.range_of(condition)
        return self.score_of(low) - _TARGET_SLACK_SD, self.score_of(high) + _TARGET_SLACK_SD

    def reported(self, score: float, condition: Condition | None) -> float:
        """Rounded as the subjects' own values were, and still meeting the condition."""
        exact = self.value_of(score)
        rounded = round(exact) if self.is_whole else _rounded(exact, digits=_REPORTED_DIGITS)
        low, high = self.range_of(condition)
        value = float(np.clip(rounded, low, high))
        return int(value) if value.is_integer() else value

    def _asked_range(self, condition: Condition | None) -> tuple[float, float]:
        if condition is None:
            return -math.inf, math.inf
        if isinstance(condition, tuple):
            return _with_infinite_ends(condition)
        target = target_of(condition)
        if target is None:
            raise InputError(f"{self.name} is a measurement. Give a number or a range, such as 40..60.")
        return target, target

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


def levels_meeting(levels: Sequence[str], condition: Condition) -> list[str]:
    """Those of a category's levels that a condition names, or that are numbers within its range."""
    if isinstance(condition, tuple):
        low, high = _with_infinite_ends(condition)
        numbers = {level: target_of([level]) for level in levels}
        return [level for level, number in numbers.items() if number is not None and low <= number <= high]

    wanted = {choice.casefold() for choice in choices_of(condition)} - {MISSING}
    named = [level for level in levels if level.casefold() in wanted]
    target = target_of(condition)
    if named or target is None:
        return named
    # The same number may be spelt in another way, as 01 is.
    return [level for level in levels if level == text_of(target)]


def variables_of(subjects: Sequence[Covariates]) -> tuple[list[Scale], dict[str, list[str]]]:
    """The scale of each measurement; and for each category, every subject's level in its commonest spelling."""
    scales = []
    categories = {}
    for name in columns_of(subjects):
        values = [subject[name] for subject in subjects if name in subject]
        if _is_category(name, values):
            categories[name] = _levels_of(name, subjects)
        else:
            scales.append(Scale.of(name, [float(value) for value in values]))
    return scales, categories


def _levels_of(category: str, subjects: Sequence[Covariates]) -> list[str]:
    texts = {index: text_of(subject[category]) for index, subject in enumerate(subjects) if category in subject}
    commonest_spellings: dict[str, str] = {}
    for text, _ in Counter(texts.values()).most_common():
        commonest_spellings.setdefault(text.casefold(), text)

    levels = [MISSING] * len(subjects)
    for index, text in texts.items():
        levels[index] = commonest_spellings[text.casefold()]
    return levels


def _is_category(name: str, values: Sequence[Value]) -> bool:
    if any(isinstance(value, str) for value in values):
        return True
    sizes = Counter(values)
    has_few_levels = len(sizes) <= _MOST_CODED_LEVELS
    are_all_shared = min(sizes.values()) >= LEAST_GROUP
    return has_few_levels and are_all_shared and _are_whole(values) and not names_a_measurement(name)


def _are_whole(values: Sequence[Value]) -> bool:
    return all(float(value).is_integer() for value in values)


def _with_infinite_ends(ends: tuple[float | None, float | None]) -> tuple[float, float]:
    low, high = ends
    return (-math.inf if low is None else low), (math.inf if high is None else high)


def _rounded(value: float, digits: int) -> float:
    """To so many significant digits."""
    return float(f"{value:.{digits}g}")


def _rounded_outwards(least: float, most: float) -> tuple[float, float]:
    longest_step = (most - least) / _LEAST_STEPS_IN_RANGE or 1
    step = 10.0 ** math.floor(math.log10(longest_step))
    low = math.floor(least / step) * step
    high = math.ceil(most / step) * step
    return round(low, _END_DECIMALS), round(high, _END_DECIMALS)
