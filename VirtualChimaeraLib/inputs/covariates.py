"""A table's cells as covariates. Measurements become numbers, and codes stay as they were typed."""

import re
from collections.abc import Collection, Mapping
from unicodedata import normalize

from ..runtime.errors import InputError
from ..runtime.tables import is_missing, numbers_in

type Value = float | str
type Covariates = dict[str, Value]
type Rows = Mapping[int, Mapping[str, str]]  # by line

# Each unit, and how else people write it.
_UNITS = {
    "kg": "kgs",
    "lb": "lbs",
    "years": "y yr yrs year yo",
    "months": "mo month",
    "days": "d day",
    "m2": "m^2",
    "kg/m2": "kg/m^2",
    "ml/m2": "ml/m^2",
    "g/m2": "g/m^2",
    "bpm": "/min",
    **dict.fromkeys(("g", "mm", "cm", "m", "in", "ml", "l", "%", "mmhg", "ms", "s", "cm2", "mm2", "l/min", "m/s"), ""),
}
_SPELLINGS = {spelling: unit for unit, others in _UNITS.items() for spelling in (unit, *others.split())}
_QUANTITY = re.compile(r"([+-]?[\d.,]*\d)\s*(\D\S*)")
_CODE = re.compile(r"0\d[\d.]*|\d+e\d+|\+\d{6,}", re.IGNORECASE)  # 007 and 01.10, 12E3, or a telephone number
_MEASUREMENTS = """age weight height mass bmi bsa ef lvef rvef edv esv lvedv lvesv volume diameter thickness area
    pressure sbp dbp bp systolic diastolic hr rate pulse qrs qt qtc gradient score dose duration cholesterol bnp"""
_LABELS = "id uid pid patientid subjectid mrn nhs ssn number no nr num accession record code icd zip postcode phone"


def words_of(column: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", column))


def names_a_measurement(column: str) -> bool:
    """Such as `age` or `lv_mass`, or anything that ends in a unit."""
    last = column.rstrip(")]").rpartition("_")[2].lstrip("([")
    return bool(words_of(column) & set(_MEASUREMENTS.split())) or ("_" in column and last in _SPELLINGS)


def names_a_code(column: str) -> bool:
    return bool(words_of(column) & set(_LABELS.split())) and "of" not in words_of(column)  # not number_of_stents


def text_of(value: Value) -> str:
    """The shortest text that gives the value back."""
    return value if isinstance(value, str) else repr(value).removesuffix(".0")


def typed_covariates(rows: Rows, other_columns: Collection[str]) -> tuple[dict[int, Covariates], dict[str, str]]:
    """Each line's covariates, and the unit of each column whose cells have one."""
    covariates: dict[int, Covariates] = {line: {} for line in rows}
    units = {}
    for column in dict.fromkeys(column for row in rows.values() for column in row if column not in other_columns):
        cells = {line: row[column] for line, row in rows.items() if not is_missing(row.get(column, ""))}
        values, unit = _typed(column, cells)
        for line, value in values.items():
            covariates[line][column] = value
        if unit:
            units[column] = unit
    return covariates, units


def _typed(column: str, cells: dict[int, str]) -> tuple[Mapping[int, Value], str]:
    bare, units = dict(cells), {}
    for line, cell in cells.items():
        if (quantity := _QUANTITY.fullmatch(normalize("NFKC", cell))) and quantity[2].lower() in _SPELLINGS:
            bare[line], units[line] = quantity[1], _SPELLINGS[quantity[2].lower()]
    is_measured = bool(units) or names_a_measurement(column)
    has_codes = any(map(_CODE.fullmatch, cells.values()))
    if names_a_code(column) and not all(map(str.isdecimal, cells.values())):
        return cells, ""
    if has_codes and (names_a_code(column) or not is_measured):
        return cells, ""
    numbers = numbers_in({line: {column: cell} for line, cell in bare.items()}, column)
    if numbers is None:
        return cells, ""
    unit = next(iter(units.values()), "")
    if other := next((line for line, own in units.items() if own != unit), None):
        raise InputError(f"line {other}: '{cells[other]}' is not in {unit}, as the rest of {column} is. Use one unit.")
    # Whole numbers stay whole, and exact however long they are.
    return {line: int(bare[line]) if bare[line].isdecimal() else number for line, number in numbers.items()}, unit
