"""Which covariates a model takes: those that can describe a group, and none that could name a person."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..inputs.covariates import Covariates, Value, names_a_code, names_a_measurement, text_of, words_of
from ..runtime.errors import InputError
from ..runtime.names import suggestion
from ..runtime.tables import column_name

LEAST_GROUP = 3  # subjects
SOURCE = "source"


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These words in a column's name say what it holds.
_NAME_WORDS = _word_set(
    """name names surname firstname lastname fullname patientname initials address street email
    family physician doctor consultant surgeon cardiologist clinician radiologist sonographer operator reader
    nachname vorname nom prenom apellido"""
)
_PERSON_COLUMNS = _word_set("patient subject participant person case")
_GROUP_WORDS = _word_set(
    "group class category type diagnosis disease pathology icd site centre center scanner vendor arm cohort history"
)
_NOTE_WORDS = _word_set("note notes comment comments remark remarks description report text")
_DATE_WORDS = _word_set("date datum fecha dob dod dos doe birthday birthdate studydate born time timestamp year")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_FORMS = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}",  # 31/01/2020
    r"\b\d{4}-\d\d\b",  # 2020-01
    rf"\d\W*{_MONTH}\W*\d",  # 31 Jan 2020
    rf"\b{_MONTH}\W+\d\d",  # January 2020
)
_DATE = re.compile("|".join(_DATE_FORMS), re.IGNORECASE)
_TITLE = re.compile(r"(dr|prof|mrs|miss)\.? +[^\W\d]", re.IGNORECASE)
_LONG_NUMBER = re.compile(r"\d{5}")
_MOST_WORDS = 6  # in the name of a category's level
_LEAST_LONG_NUMBER = 1000  # years, and a spreadsheet's dates, are above it
_MOST_DISTINCT_SHARE = 0.8  # of whole numbers that describe subjects, rather than count them


@dataclass(frozen=True)
class Choice:
    taken: list[str]
    left: dict[str, str]  # each with the reason
    of_subjects: list[Covariates]  # what the model keeps

    def __str__(self) -> str:
        taken = ", ".join(self.taken) or "none"
        text = f"Covariates taken: {taken}."
        if self.left:
            reasons = [f"{name} ({reason})" for name, reason in self.left.items()]
            text += f" Left out: {'; '.join(reasons)}."
        return text


def choose_covariates(
    subjects: Sequence[Covariates], units: Sequence[Mapping[str, str]], wanted: str | Iterable[str] | None
) -> Choice:
    """`wanted` replaces the default choice. Either way a category keeps only the levels that a group shares."""
    columns = columns_of(subjects)
    chosen = None if wanted is None else _chosen_names(wanted, columns)
    kept: list[Covariates] = [{} for _ in subjects]
    left = {}
    for name in columns:
        values = {index: subject[name] for index, subject in enumerate(subjects) if name in subject}
        usable = shared_values(values)
        obstacle = _why_unusable(name, usable, units)
        if obstacle and chosen and name in chosen:
            raise InputError(f"'{name}' cannot be a covariate: {obstacle}. Correct it, or leave it out.")
        reason = _why_unwanted(name, list(values.values()), chosen) or obstacle
        if reason:
            left[name] = reason
            continue
        for index, value in usable.items():
            kept[index][name] = value
    taken = [name for name in columns if name not in left]
    return Choice(taken, left, kept)


def columns_of(subjects: Sequence[Covariates]) -> list[str]:
    """The names of all covariates, in the order in which they first appear."""
    columns: dict[str, None] = {}
    for subject in subjects:
        columns.update(dict.fromkeys(subject))
    return list(columns)


def _chosen_names(wanted: str | Iterable[str], columns: list[str]) -> list[str]:
    typed = wanted.split(",") if isinstance(wanted, str) else wanted
    names = [column_name(name) for name in typed if name.strip()]
    if names == ["none"]:
        return []
    for name in names:
        if name not in columns:
            raise InputError(
                f"No subject has the covariate '{name}'.{suggestion(name, columns)} "
                f"Use none, or some of: {', '.join(columns)}."
            )
    return names


def _why_unusable(name: str, usable: Mapping[int, Value], units: Sequence[Mapping[str, str]]) -> str:
    """Why no model could take a column; empty if one could."""
    stated_units = {of_subject[name] for of_subject in units if name in of_subject}
    if len(stated_units) > 1:
        return f"it mixes {' and '.join(sorted(stated_units))}"
    if len(usable) < LEAST_GROUP:
        return f"no group of {LEAST_GROUP} subjects has a value"
    return ""


def _why_unwanted(name: str, values: Sequence[Value], chosen: list[str] | None) -> str:
    """Why the user's choice, or else the default one, leaves a column out; empty if it does not."""
    if name == SOURCE:
        return ""
    if chosen is None:
        return why_personal(name, values)
    return "" if name in chosen else "not chosen"


def shared_values(values: Mapping[int, Value]) -> Mapping[int, Value]:
    """All of a measurement's values; of a category's, those that a group shares."""
    is_category = any(isinstance(value, str) for value in values.values())
    if not is_category:
        return values
    texts = {index: text_of(value) for index, value in values.items()}
    sizes = Counter(text.casefold() for text in texts.values())
    return {index: text for index, text in texts.items() if sizes[text.casefold()] >= LEAST_GROUP}


def why_personal(name: str, values: Sequence[Value]) -> str:
    """Why a column could single somebody out, by its name or by its values; empty if it could not."""
    texts = [value for value in values if isinstance(value, str)]
    if _holds_names(name, texts):
        return "names"
    if names_a_code(name) and not _names_a_group(name):
        return "record numbers"
    if _holds_dates(name, texts):
        return "dates"
    if _holds_notes(name, texts):
        return "free text"
    if _holds_serial_numbers(name, values, texts):
        return "record numbers"
    if texts and not _are_mostly_shared(values):
        return f"free text, or levels with under {LEAST_GROUP} subjects"
    return ""


def _names_a_group(name: str) -> bool:
    """As group_name and site_id do, in spite of their other word."""
    return name == "code" or bool(words_of(name) & _GROUP_WORDS)


def _holds_names(name: str, texts: list[str]) -> bool:
    names_a_person = bool(words_of(name) & _NAME_WORDS) or name in _PERSON_COLUMNS
    if texts and names_a_person and not _names_a_group(name):
        return True
    return any(_TITLE.match(text) for text in texts)


def _holds_dates(name: str, texts: list[str]) -> bool:
    is_measured = not texts and names_a_measurement(name)
    if words_of(name) & _DATE_WORDS and not is_measured:
        return True
    return any(_DATE.search(text) for text in texts)


def _holds_notes(name: str, texts: list[str]) -> bool:
    if texts and words_of(name) & _NOTE_WORDS:
        return True
    return any(len(text.split()) > _MOST_WORDS for text in texts)


def _holds_serial_numbers(name: str, values: Sequence[Value], texts: list[str]) -> bool:
    """Numbers that are all long, or whole ones that hardly ever repeat."""
    if texts:
        return any(_LONG_NUMBER.search(text) for text in texts)
    if names_a_measurement(name):
        return False
    numbers = [float(value) for value in values]
    if min(numbers) >= _LEAST_LONG_NUMBER:
        return True
    are_whole = all(number.is_integer() for number in numbers)
    most_distinct = max(_MOST_DISTINCT_SHARE * len(numbers), 1)
    return are_whole and len(set(numbers)) > most_distinct


def _are_mostly_shared(values: Sequence[Value]) -> bool:
    shared = shared_values(dict(enumerate(values)))
    return len(shared) > len(values) / 2
