"""Conditions on measurements and covariates, and strata that each have their own."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..inputs.covariates import text_of
from ..runtime.errors import InputError, blaming
from ..runtime.tables import column_name

type Range = tuple[float | None, float | None]  # either end may be open
type Condition = Range | float | list[str]  # a range, a target, or the accepted values of a category
type Where = Mapping[str, Any] | str | Iterable[str] | None  # conditions as a user gives them

TARGET_TOLERANCE = 0.01
_NUMBER = r"\s*([+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?)?\s*"
_BETWEEN_CONDITIONS = r"[,;]\s*(?=[^,;=]+=)"
_EXAMPLE = "lv_volume_ml=150..200"


@dataclass(frozen=True)
class Stratum:
    name: str
    share: float
    where: dict[str, Condition] = field(default_factory=dict)


def conditions(where: Where) -> dict[str, Condition]:
    """From a mapping, or from texts such as "lv_volume_ml=180..260" and "group=DCM|HCM"."""
    pairs = list(where.items()) if isinstance(where, Mapping) else _pairs_in(_texts_of(where))
    found = {column_name(name): _condition(name, value) for name, value in pairs}
    if len(found) < len(pairs):
        raise InputError("A name has two conditions. Give it one range, or join its choices with |.")
    return found


def _texts_of(where: object) -> list[str]:
    if where is None:
        return []
    is_several = isinstance(where, Iterable) and not isinstance(where, str)
    texts: list[Any] = list(where) if is_several and isinstance(where, Iterable) else [where]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"The conditions are neither texts nor a mapping. Write them like {_EXAMPLE}.")
    return texts


def _pairs_in(texts: list[str]) -> list[tuple[str, str]]:
    pairs = []
    for text in texts:
        for item in re.split(_BETWEEN_CONDITIONS, text):
            name, equals, value = item.partition("=")
            if not equals:
                raise InputError(f"'{item}' is not a condition. Write it like {_EXAMPLE}.")
            pairs.append((name, value))
    return pairs


def _condition(name: str, value: Any) -> Condition:
    if isinstance(value, str):
        value = _parsed(value)
    if isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    if isinstance(value, Sequence) and value:
        if all(isinstance(choice, str) for choice in value):
            return list(value)
        if len(value) == 2 and all(isinstance(end, int | float | None) for end in value):
            low, high = (None if end is None else float(end) for end in value)
            if _is_ordered(low, high):
                return low, high
    raise InputError(f"The condition on {name} is not a range from low to high, a number or a name. Correct it.")


def _parsed(text: str) -> list[float | None] | float | list[str]:
    ends = re.fullmatch(rf"{_NUMBER}\.\.{_NUMBER}", text)
    if ends:
        return [None if end is None else float(end) for end in ends.groups()]
    is_number = text.strip() and re.fullmatch(_NUMBER, text)
    # 01.10 stays text, which a measurement can still take for a number.
    if is_number and text_of(float(text)) == text.strip():
        return float(text)
    return [choice.strip() for choice in text.split("|")]


def _is_ordered(low: float | None, high: float | None) -> bool:
    return low is None or high is None or low < high


def target_of(condition: Condition) -> float | None:
    """The one number that a condition names, if it does."""
    if isinstance(condition, float):
        return condition
    if isinstance(condition, list) and len(condition) == 1:
        (text,) = condition
        if text.strip() and re.fullmatch(_NUMBER, text):
            return float(text)
    return None


def choices_of(condition: float | list[str]) -> list[str]:
    return condition if isinstance(condition, list) else [text_of(condition)]


def both(first: Mapping[str, Condition], second: Mapping[str, Condition]) -> dict[str, Condition]:
    """Conditions that hold where all of both sets do."""
    joined = {**first, **second}
    for name in first:
        if name not in second:
            continue
        overlap = _overlap(first[name], second[name])
        if overlap is None:
            texts = f"{_text(first[name])} and {_text(second[name])}"
            raise InputError(f"No heart can meet both conditions on {name}, {texts}. Change one of them.")
        joined[name] = overlap
    return joined


def _overlap(first: Condition, second: Condition) -> Condition | None:
    if first == second:
        return first
    if not isinstance(first, tuple) and not isinstance(second, tuple):
        wanted = {choice.casefold() for choice in choices_of(second)}
        return [choice for choice in choices_of(first) if choice.casefold() in wanted] or None
    first_range = _range_of(first)
    second_range = _range_of(second)
    if first_range is None or second_range is None:
        return None
    lows, highs = zip(first_range, second_range, strict=True)
    low = max((end for end in lows if end is not None), default=None)
    high = min((end for end in highs if end is not None), default=None)
    return (low, high) if _is_ordered(low, high) else None


def _range_of(condition: Condition) -> Range | None:
    if isinstance(condition, tuple):
        return condition
    target = target_of(condition)
    if target is None:
        return None
    slack = TARGET_TOLERANCE * abs(target) or 1e-9
    return target - slack, target + slack


def _text(condition: Condition) -> str:
    if isinstance(condition, tuple):
        return "..".join("" if end is None else text_of(end) for end in condition)
    return "|".join(choices_of(condition))


def stated_strata(entries: Iterable[Mapping[str, Any]]) -> list[Stratum]:
    """From what a user gives: a share for each, and optionally a name and conditions."""
    strata = []
    for number, entry in enumerate(entries, start=1):
        share = entry.get("share") if isinstance(entry, Mapping) else None
        if not isinstance(share, int | float) or not 0 < share < math.inf or set(entry) - {"name", "share", "where"}:
            raise InputError(
                f"Stratum {number} is malformed. Give it a positive share, and optionally a name and a where."
            )
        name = str(entry.get("name", number))
        with blaming(f"Stratum '{name}'"):
            strata.append(Stratum(name, float(share), conditions(entry.get("where"))))
    return strata


def with_common_conditions(strata: Sequence[Stratum] | None, common: Mapping[str, Condition]) -> list[Stratum]:
    """Without strata, the whole cohort is one."""
    joined = []
    for stratum in strata or [Stratum(name="", share=1)]:
        with blaming(f"Stratum '{stratum.name}'"):
            joined.append(Stratum(stratum.name, stratum.share, both(common, stratum.where)))
    return joined


def allotted(strata: Sequence[Stratum], count: int) -> list[int]:
    """Each member's stratum. Every beginning of the list keeps the shares, so a cohort can be extended."""
    given = [0] * len(strata)
    order = []
    for _ in range(count):
        neediest = min(range(len(strata)), key=lambda index: (given[index] + 0.5) / strata[index].share)
        given[neediest] += 1
        order.append(neediest)
    return order
