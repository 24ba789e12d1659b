"""What a cohort must be like."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..inputs.covariates import text_of
from ..runtime.archive import conforms
from ..runtime.errors import InputError, blaming
from ..runtime.tables import column_name, read_text

# A range whose ends may be open, a target, or the accepted values of a category.
type Condition = tuple[float | None, float | None] | float | list[str]
type Where = Mapping[str, Any] | str | Iterable[str] | None

DEFAULTS: dict[str, Any] = {
    "hearts": None,
    "seed": 0,
    "sampling": "population",
    "where": {},
    "strata": None,
    "fixed": None,
}
_SHAPES: dict[str, list[Any]] = {
    "hearts": [int],
    "seed": [int],
    "sampling": [str],
    "where": [dict, str, [str]],
    "strata": [[dict]],
    "fixed": [
        {"study": str, "subject": str, "parts": str},
        {"study": str, "subject": str, "parts": [str]},
        {"points": str, "parts": [str]},
    ],
}
TARGET_TOLERANCE = 0.01
_NUMBER = r"\s*([+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?)?\s*"


@dataclass(frozen=True)
class Stratum:
    name: str
    share: float
    where: dict[str, Condition] = field(default_factory=dict)


def read_specification(path: Path) -> dict[str, Any]:
    """A specification file, or the request in a cohort's provenance.json."""
    with blaming(path):
        try:
            stated = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not JSON ({error.msg}). Correct it.") from error
        model = {}
        if conforms(stated, {"request": dict, "model": {"fingerprint": str}}):
            stated, model = stated["request"], {"model": stated["model"]["fingerprint"]}
        if not isinstance(stated, dict) or set(stated) - set(DEFAULTS):
            raise InputError(f"it is not a specification. Use only the keys {', '.join(DEFAULTS)}.")
        for key, value in stated.items():
            if value is not None and not any(conforms(value, shape) for shape in _SHAPES[key]):
                raise InputError(f"the value of '{key}' is of the wrong kind. See the manual's example.")
    if (fixed := stated.get("fixed")) and "study" in fixed:
        fixed["study"] = path.parent / fixed["study"]
    return {key: value for key, value in stated.items() if value is not None} | model


def conditions(where: Where) -> dict[str, Condition]:
    """From a mapping, or from texts such as "lv_volume_ml=180..260" and "group=DCM|HCM"."""
    if isinstance(where, Mapping):
        pairs = list(where.items())
    elif not (where is None or isinstance(where, str) or conforms(where := _listed(where), [str])):
        raise InputError("The conditions are neither texts nor a mapping. Write them like lv_volume_ml=150..200.")
    else:
        texts = [
            item
            for text in ([where] if isinstance(where, str) else where or ())
            for item in re.split(r"[,;]\s*(?=[^,;=]+=)", text)
        ]
        if malformed := [text for text in texts if "=" not in text]:
            raise InputError(f"'{malformed[0]}' is not a condition. Write it like lv_volume_ml=150..200.")
        pairs = [(text.partition("=")[0], text.partition("=")[2]) for text in texts]
    found = {column_name(name): _condition(name, value) for name, value in pairs}
    if len(found) < len(pairs):
        raise InputError("A name has two conditions. Give it one range, or join its choices with |.")
    return found


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, Iterable) else value


def _condition(name: str, value: Any) -> Condition:
    if isinstance(value, str):
        if ends := re.fullmatch(rf"{_NUMBER}\.\.{_NUMBER}", value):
            value = [None if end is None else float(end) for end in ends.groups()]
        elif value.strip() and re.fullmatch(_NUMBER, value) and text_of(float(value)) == value.strip():
            value = float(value)  # 01.10 stays text, which a measurement can still take for a number
        else:
            value = [choice.strip() for choice in value.split("|")]
    if isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    if isinstance(value, Sequence) and value and all(isinstance(choice, str) for choice in value):
        return list(value)
    if (
        isinstance(value, Sequence)
        and len(value) == 2
        and all(end is None or isinstance(end, int | float) for end in value)
    ):
        low, high = value
        if low is None or high is None or low < high:
            return low, high
    raise InputError(f"The condition on {name} is not a range from low to high, a number or a name. Correct it.")


def target_of(condition: Condition) -> float | None:
    """The one number that a condition names, if it does."""
    if isinstance(condition, list) and len(condition) == 1 and condition[0] and re.fullmatch(_NUMBER, condition[0]):
        return float(condition[0])
    return condition if isinstance(condition, float) else None


def choices_of(condition: float | list[str]) -> list[str]:
    return condition if isinstance(condition, list) else [text_of(condition)]


def both(first: Mapping[str, Condition], second: Mapping[str, Condition]) -> dict[str, Condition]:
    """Conditions that hold where all of both sets do."""
    shared = {name: _overlap(first[name], second[name]) for name in first if name in second}
    if clash := next((name for name, overlap in shared.items() if overlap is None), None):
        texts = " and ".join(_text(own[clash]) for own in (first, second))
        raise InputError(f"No heart can meet both conditions on {clash}, {texts}. Change one of them.")
    return {**first, **second, **{name: overlap for name, overlap in shared.items() if overlap is not None}}


def _overlap(first: Condition, second: Condition) -> Condition | None:
    if first == second:
        return first
    if not isinstance(first, tuple) and not isinstance(second, tuple):
        wanted = {choice.casefold() for choice in choices_of(second)}
        return [choice for choice in choices_of(first) if choice.casefold() in wanted] or None
    ranges = [own for condition in (first, second) if (own := _range_of(condition))]
    low = max((low for low, _ in ranges if low is not None), default=None)
    high = min((high for _, high in ranges if high is not None), default=None)
    return (low, high) if len(ranges) == 2 and (low is None or high is None or low < high) else None


def _range_of(condition: Condition) -> tuple[float | None, float | None] | None:
    if (target := target_of(condition)) is None:
        return condition if isinstance(condition, tuple) else None
    slack = TARGET_TOLERANCE * abs(target) or 1e-9
    return target - slack, target + slack


def _text(condition: Condition) -> str:
    if isinstance(condition, tuple):
        return "..".join("" if end is None else text_of(end) for end in condition)
    return "|".join(choices_of(condition))


def strata_of(where: Where, strata: Iterable[Mapping[str, Any]] | None) -> list[Stratum]:
    """Each stratum with the common conditions too."""
    common, made = conditions(where), []
    for number, entry in enumerate(strata or [{"name": "", "share": 1}], start=1):
        share = entry.get("share") if isinstance(entry, Mapping) else None
        if not isinstance(share, int | float) or not 0 < share < math.inf or set(entry) - {"name", "share", "where"}:
            raise InputError(
                f"Stratum {number} is malformed. Give it a positive share, and optionally a name and a where."
            )
        name = str(entry.get("name", number))
        with blaming(f"Stratum '{name}'"):
            made.append(Stratum(name, share, both(common, conditions(entry.get("where")))))
    return made


def allotted(strata: Sequence[Stratum], count: int) -> list[int]:
    """Each member's stratum. Every beginning of the list keeps the shares, so a cohort can be extended."""
    given, order = [0] * len(strata), []
    for _ in range(count):
        order.append(min(range(len(strata)), key=lambda index: (given[index] + 0.5) / strata[index].share))
        given[order[-1]] += 1
    return order
