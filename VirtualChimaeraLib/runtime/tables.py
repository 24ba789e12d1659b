"""Tables as people save them, and as spreadsheets open them safely."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from .errors import InputError
from .files import replacing

MOST_TEXT_BYTES = 2**27
_FORMULA_START = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(e[+-]?\d+)?", re.IGNORECASE)
_MISSING = re.compile(r"|-|n/?a|nan|null|#[a-z/0]+[!?]?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def column_name(cell: str) -> str:
    return re.sub(r"[\s_]+", "_", cell.strip().lower())


def read_text(path: Path) -> str:
    if path.stat().st_size > MOST_TEXT_BYTES:
        raise InputError(
            f"it is over {MOST_TEXT_BYTES >> 20} MB of text. Split it, or check that it is the right file."
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text. Save it again as UTF-8 (in a spreadsheet: CSV UTF-8).") from error


def read_json(path: Path) -> Any:
    """A file that a user may have typed."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not JSON ({error.msg}). Correct it.") from error
    except RecursionError as error:
        raise InputError("it is nested too deeply. Check that it is the right file.") from error


def read_table(path: Path, required: Collection[str]) -> dict[int, dict[str, str]]:
    """The rows under the header that has the `required` columns, by line number. Column names are in lower case."""
    text = read_text(path)
    for delimiter in ",\t;|":
        records = _records(text, delimiter)
        names = (list(map(column_name, record.cells)) for record in records)
        if header := next((own for own in names if set(required) <= set(own)), None):
            filled = [record for record in records if "".join(record.cells).strip()]
            for record in filled:
                _check_quotes(record, delimiter, len(header))
            return _rows(header, [(record.line, [cell.strip() for cell in record.cells]) for record in filled])
    raise InputError(f"no row names the columns {', '.join(required)}. Add a header row.")


class _Record(NamedTuple):
    line: int  # where it begins
    lines: list[str]  # as they were typed; a quoted cell may run over several
    cells: list[str]


def _records(text: str, delimiter: str) -> Iterator[_Record]:
    lines, start = io.StringIO(text).readlines(), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield _Record(start + 1, lines[start : reader.line_num], cells)
            start = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {start + 1} cannot be read ({error}). Check its quotes.") from error


def _check_quotes(record: _Record, delimiter: str, columns: int) -> None:
    """A quote that is never closed swallows the rest of its row, and every row up to the next quote."""
    if len(record.lines) == 1 and not record.cells[-1].endswith("\n") and record.lines[0].count('"') % 2 == 0:
        return
    try:
        list(csv.reader(record.lines, delimiter=delimiter, skipinitialspace=True, strict=True))
        is_closed = True
    except csv.Error:
        is_closed = False
    holds_rows = len(record.lines) > 1 and all(line.count(delimiter) >= columns - 1 for line in record.lines)
    if holds_rows or not is_closed:
        raise InputError(f"line {record.line} opens a quote and does not close it. Close or remove it.")


def _rows(header: list[str], lines: list[tuple[int, list[str]]]) -> dict[int, dict[str, str]]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"the column '{twice[0]}' appears twice. Rename one.")
    rows = {}
    for line, cells in lines:
        if any(cells[len(header) :]):
            raise InputError(
                f"line {line} has more cells than the header. Put quotes around a cell that holds a separator."
            )
        if list(map(column_name, cells)) != header:  # tables that were joined repeat their header
            rows[line] = {name: cell for name, cell in zip(header, cells + [""] * len(header), strict=False) if name}
    return rows


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def numbers_in(rows: Mapping[int, Mapping[str, str]], column: str) -> dict[int, float] | None:
    """A column's numbers by line, without its missing values; None if it mostly holds text."""
    if all(_NUMBER.fullmatch(row[column]) for row in rows.values()):
        return {line: float(row[column]) for line, row in rows.items()}
    cells = {
        line: normalize("NFKC", row[column]).replace("−", "-")
        for line, row in rows.items()
        if not is_missing(row[column])
    }
    commas = [line for line, cell in cells.items() if _DECIMAL_COMMA.fullmatch(cell)]
    texts = [line for line, cell in cells.items() if not (_NUMBER.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))]
    if 2 * len(texts) > len(cells):
        return None
    if texts:
        raise InputError(
            f"line {texts[0]}: '{cells[texts[0]]}' is not a plain number, as the rest of {column} is. Correct it."
        )
    if commas and (
        all(_THOUSANDS.fullmatch(cells[line]) for line in commas) or any("." in cell for cell in cells.values())
    ):
        raise InputError(
            f"line {commas[0]}: the comma in '{cells[commas[0]]}' could mark decimals or thousands. "
            "Write decimals with a point, and thousands without a mark."
        )
    return {line: float(cell.replace(",", ".")) for line, cell in cells.items()}


def write_table(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a CSV file. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Rows that are not a sequence are written as they come, under the first one's columns.
    """
    known = rows if isinstance(rows, Sequence) else list(islice(rows := iter(rows), 1))
    columns = list(dict.fromkeys(column for row in known for column in row))
    rows = rows if known is rows else chain(known, rows)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_cells(columns))
        writer.writerows(_cells(row.get(column, "") for column in columns) for row in rows)


def _cells(values: Iterable[Any]) -> list[Any]:
    return [f"'{value}" if isinstance(value, str) and _FORMULA_START.match(value) else value for value in values]


def as_written(cell: str) -> str:
    """The text that `write_table` was given."""
    return cell.removeprefix("'") if _FORMULA_START.match(cell) else cell


def as_given(cell: str) -> str | float:
    """Likewise for a cell that may hold a negative number, which as text would be taken for a formula."""
    return float(cell) if cell.startswith("-") and _NUMBER.fullmatch(cell) else as_written(cell)
