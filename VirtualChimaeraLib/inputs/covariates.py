"""A table's cells as covariates. Measurements become numbers, and codes stay as they were typed."""

import re
from collections.abc import Collection, Mapping
from unicodedata import normalize

from ..runtime.errors import InputError
from ..runtime.tables import columns_of, is_missing, numbers_in

type Value = float | str
type Covariates = dict[str, Value]
type Rows = Mapping[int, Mapping[str, str]]  # by line

_UNITS = """kg g lb years months days mm cm m in mm2 cm2 m2 ml l kg/m2 ml/m2 g/m2 % mmhg ms s bpm l/min m/s"""
_OTHER_SPELLINGS = {
    "kgs": "kg",
    "lbs": "lb",
    "y": "years",
    "yr": "years",
    "yrs": "years",
    "year": "years",
    "yo": "years",
    "mo": "months",
    "month": "months",
    "d": "days",
    "day": "days",
    "m^2": "m2",
    "kg/m^2": "kg/m2",
    "ml/m^2": "ml/m2",
    "g/m^2": "g/m2",
    "/min": "bpm",
}
_UNIT_BY_SPELLING = {unit: unit for unit in _UNITS.split()} | _OTHER_SPELLINGS

_QUANTITY = re.compile(r"(?P<number>[+-]?[\d.,]*\d)\s*(?P<unit>\D\S*)")
_CODE = re.compile(r"0\d[\d.]*|\d+e\d+|\+\d{6,}", re.IGNORECASE)  # 007 and 01.10, 12E3, or a telephone number

# These words in a column's name say what its cells are.
_MEASUREMENT_WORDS = """age weight height mass bmi bsa ef lvef rvef edv esv lvedv lvesv volume diameter thickness area
    pressure sbp dbp bp systolic diastolic hr rate pulse qrs qt qtc gradient score dose duration cholesterol bnp"""
_CODE_WORDS = """id uid pid patientid subjectid mrn nhs ssn number no nr num accession record code icd zip postcode
    phone"""


def words_of(column: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", column))


def names_a_measurement(column: str) -> bool:
    """True for a name such as `age` or `lv_mass`, and for any that ends in a unit, such as `girth_(cm)`."""
    if words_of(column).intersection(_MEASUREMENT_WORDS.split()):
        return True
    if "_" not in column:
        return False
    ending = column.rpartition("_")[2]
    return ending.rstrip(")]").lstrip("([") in _UNIT_BY_SPELLING


def names_a_code(column: str) -> bool:
    """True for a name such as `record_number`, but not for a count such as `number_of_stents`."""
    words = words_of(column)
    if "of" in words:
        return False
    return bool(words.intersection(_CODE_WORDS.split()))


def text_of(value: Value) -> str:
    """The shortest text that gives the value back."""
    if isinstance(value, str):
        return value
    return repr(value).removesuffix(".0")


def typed_covariates(rows: Rows, other_columns: Collection[str]) -> tuple[dict[int, Covariates], dict[str, str]]:
    """Each line's covariates, and the unit of each column whose cells have one."""
    covariates: dict[int, Covariates] = {line: {} for line in rows}
    units = {}
    for column in columns_of(rows.values()):
        if column in other_columns:
            continue
        cells = {line: row[column] for line, row in rows.items() if not is_missing(row.get(column, ""))}
        values, unit = _typed(column, cells)
        for line, value in values.items():
            covariates[line][column] = value
        if unit:
            units[column] = unit
    return covariates, units


def _typed(column: str, cells: dict[int, str]) -> tuple[Mapping[int, Value], str]:
    """One column's values by line, and their unit or ""."""
    bare_cells, units = _split_units(cells)
    if _holds_codes(column, cells.values(), has_units=bool(units)):
        return cells, ""
    bare_rows = {line: {column: cell} for line, cell in bare_cells.items()}
    numbers = numbers_in(bare_rows, column)
    if numbers is None:
        return cells, ""

    first_unit = next(iter(units.values()), "")
    for line, unit in units.items():
        if unit != first_unit:
            raise InputError(
                f"line {line}: '{cells[line]}' is not in {first_unit}, as the rest of {column} is. Use one unit."
            )
    for line, cell in bare_cells.items():
        if cell.isdecimal():
            numbers[line] = int(cell)  # a whole number stays whole, and exact however long it is
    return numbers, first_unit


def _split_units(cells: dict[int, str]) -> tuple[dict[int, str], dict[int, str]]:
    """Every cell without its unit, and the units of those that had one."""
    bare_cells = dict(cells)
    units = {}
    for line, cell in cells.items():
        quantity = _QUANTITY.fullmatch(normalize("NFKC", cell))
        if not quantity:
            continue
        unit = _UNIT_BY_SPELLING.get(quantity["unit"].lower())
        if unit:
            bare_cells[line] = quantity["number"]
            units[line] = unit
    return bare_cells, units


def _holds_codes(column: str, cells: Collection[str], *, has_units: bool) -> bool:
    """Whether reading the cells as numbers could change them, as it would turn 007 into 7."""
    some_look_like_codes = any(_CODE.fullmatch(cell) for cell in cells)
    if names_a_code(column):
        all_are_digits = all(cell.isdecimal() for cell in cells)
        return some_look_like_codes or not all_are_digits
    is_measured = has_units or names_a_measurement(column)
    return some_look_like_codes and not is_measured
