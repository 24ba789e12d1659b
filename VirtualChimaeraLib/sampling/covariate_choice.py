"""Which covariates a model takes: those that can describe a group, and none that could name a person."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..inputs.covariates import Covariates, Value, names_a_code, names_a_measurement, text_of, words_of
from ..runtime.errors import InputError
from ..runtime.tables import column_name

LEAST_GROUP = 3
SOURCE = "source"
_PERSONAL = """name names surname firstname lastname fullname patientname initials address street email
    family physician doctor consultant surgeon cardiologist clinician radiologist sonographer operator reader
    nachname vorname nom prenom apellido"""
_PERSONS = ("patient", "subject", "participant", "person", "case")
_GROUPS = (
    "group class category type diagnosis disease pathology icd site centre center scanner vendor arm cohort history"
)
_NOTES = "note notes comment comments remark remarks description report text"
_DATES = "date datum fecha dob dod dos doe birthday birthdate studydate born time timestamp year"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{2,4}}|\b\d{{4}}-\d\d\b|\d\W*{_MONTH}\W*\d|\b{_MONTH}\W+\d\d", re.IGNORECASE
)
_TITLE = re.compile(r"(dr|prof|mrs|miss)\.? +[^\W\d]", re.IGNORECASE)
_LONG_NUMBER = re.compile(r"\d{5}")
_MOST_WORDS = 6  # in the name of a category


@dataclass(frozen=True)
class Choice:
    taken: list[str]
    left: dict[str, str]  # each with the reason
    of_subjects: list[Covariates]  # what the model keeps

    def __str__(self) -> str:
        left = "; ".join(f"{name} ({reason})" for name, reason in self.left.items())
        return f"Covariates taken: {', '.join(self.taken) or 'none'}." + f" Left out: {left}." * bool(left)


def choose_covariates(
    subjects: Sequence[Covariates], units: Sequence[Mapping[str, str]], wanted: str | Iterable[str] | None
) -> Choice:
    """`wanted` replaces the default choice. Either way a category keeps only the levels that a group shares."""
    columns = list(dict.fromkeys(name for own in subjects for name in own))
    chosen = None if wanted is None else _names(wanted, columns)
    kept: list[Covariates] = [{} for _ in subjects]
    left = {}
    for name in columns:
        values = {index: own[name] for index, own in enumerate(subjects) if name in own}
        usable = shared_values(values)
        if len(spelt := sorted({own[name] for own in units if name in own})) > 1:
            obstacle = f"it mixes {' and '.join(spelt)}"
        else:
            obstacle = f"no group of {LEAST_GROUP} subjects has a value" * (len(usable) < LEAST_GROUP)
        if obstacle and name in (chosen or ()):
            raise InputError(f"'{name}' cannot be a covariate: {obstacle}. Correct it, or leave it out.")
        if name == SOURCE:
            reason = obstacle
        elif chosen is None:
            reason = why_personal(name, list(values.values())) or obstacle
        else:
            reason = "not chosen" * (name not in chosen)
        if reason:
            left[name] = reason
            continue
        for index, value in usable.items():
            kept[index][name] = value
    return Choice([name for name in columns if name not in left], left, kept)


def _names(wanted: str | Iterable[str], columns: list[str]) -> list[str]:
    names = [column_name(name) for name in (wanted.split(",") if isinstance(wanted, str) else wanted) if name.strip()]
    if names == ["none"]:
        return []
    if unknown := [name for name in names if name not in columns]:
        raise InputError(f"No subject has the covariate '{unknown[0]}'. Use none, or some of: {', '.join(columns)}.")
    return names


def shared_values(values: Mapping[int, Value]) -> Mapping[int, Value]:
    """All of a measurement's values; of a category's, those that a group shares."""
    if not any(isinstance(value, str) for value in values.values()):
        return values
    texts = {index: text_of(value) for index, value in values.items()}
    sizes = Counter(text.casefold() for text in texts.values())
    return {index: text for index, text in texts.items() if sizes[text.casefold()] >= LEAST_GROUP}


def why_personal(name: str, values: Sequence[Value]) -> str:
    """Why a column could single somebody out, by its name or by its values; empty if it could not."""
    words, is_measured = words_of(name), names_a_measurement(name)
    texts = [value for value in values if isinstance(value, str)]
    of_a_group = name == "code" or bool(words & set(_GROUPS.split()))  # as group_name and site_id are
    is_of_people = (words & set(_PERSONAL.split()) or name in _PERSONS) and not of_a_group
    if (is_of_people and texts) or any(map(_TITLE.match, texts)):
        return "names"
    if names_a_code(name) and not of_a_group:
        return "record numbers"
    if (words & set(_DATES.split()) and (texts or not is_measured)) or any(map(_DATE.search, texts)):
        return "dates"
    if (words & set(_NOTES.split()) and texts) or any(len(text.split()) > _MOST_WORDS for text in texts):
        return "free text"
    if not texts:
        return "record numbers" * (not is_measured and _are_serial(values))
    if any(map(_LONG_NUMBER.search, texts)):
        return "record numbers"
    is_category = 2 * len(shared_values(dict(enumerate(values)))) > len(values)
    return f"free text, or levels with under {LEAST_GROUP} subjects" * (not is_category)


def _are_serial(values: Sequence[Value]) -> bool:
    """Numbers that are all long, as years and a spreadsheet's dates are, or whole ones that hardly ever repeat."""
    are_whole = not any(float(value) % 1 for value in values)
    return min(map(float, values)) >= 1000 or (are_whole and len(set(values)) > max(0.8 * len(values), 1))
