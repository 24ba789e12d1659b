"""Tables as people save them, and as spreadsheets open them safely."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from .errors import InputError
from .files import replacing
from .workbooks import sheets_of

MOST_TEXT_BYTES = 2**27
_DELIMITERS = ",\t;|"  # in the order in which they are tried
_FORMULA_START = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(e[+-]?\d+)?", re.IGNORECASE)
_MISSING = re.compile(r"|-|n/?a|nan|null|#[a-z/0]+[!?]?", re.IGNORECASE)  # the last is a spreadsheet's, as #DIV/0!
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class _Record(NamedTuple):
    """One row of a table's text."""

    line: int  # where it begins, from 1
    lines: list[str]  # as they were typed; a quoted cell may run over several
    cells: list[str]


def column_name(cell: str) -> str:
    return re.sub(r"[\s_]+", "_", cell.strip().lower())


def read_text(path: Path) -> str:
    if path.stat().st_size > MOST_TEXT_BYTES:
        most_mb = MOST_TEXT_BYTES // 2**20
        raise InputError(f"it is over {most_mb} MB of text. Split it, or check that it is the right file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text. Save it again as UTF-8 (in a spreadsheet: CSV UTF-8).") from error


def read_json(path: Path) -> Any:
    """Read a file that a user may have typed, and so may have mistyped."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not JSON ({error.msg}). Correct it.") from error
    except RecursionError as error:
        raise InputError("it is nested too deeply. Check that it is the right file.") from error


def read_table(path: Path, required: Collection[str]) -> dict[int, dict[str, str]]:
    """The rows under the header that has the `required` columns, by line number. Column names are in lower case."""
    if path.suffix.lower() == ".xlsx":
        return _read_workbook(path, required)
    text = read_text(path)
    for delimiter in _DELIMITERS:
        records = _records(text, delimiter)
        header = _read_to_header(records, required)
        if not header:
            continue
        body = [record for record in records if "".join(record.cells).strip()]
        for record in body:
            _check_quotes(record, delimiter, column_count=len(header))
        return _rows(header, body)
    raise _no_header(required)


def _read_workbook(path: Path, required: Collection[str]) -> dict[int, dict[str, str]]:
    """The table on the first sheet that has the `required` columns."""
    for sheet in sheets_of(path, MOST_TEXT_BYTES):
        records = (_Record(line, [], cells) for line, cells in enumerate(sheet, start=1))
        header = _read_to_header(records, required)
        if header:
            return _rows(header, [record for record in records if "".join(record.cells).strip()])
    raise _no_header(required)


def _no_header(required: Collection[str]) -> InputError:
    return InputError(f"no row names the columns {', '.join(required)}. Add a header row.")


def _records(text: str, delimiter: str) -> Iterator[_Record]:
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            yield _Record(line=start + 1, lines=lines[start : reader.line_num], cells=cells)
            start = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {start + 1} cannot be read ({error}). Check its quotes.") from error


def _read_to_header(records: Iterator[_Record], required: Collection[str]) -> list[str] | None:
    """Consume `records` up to the first that names the `required` columns, and return its names."""
    for record in records:
        names = [column_name(cell) for cell in record.cells]
        if set(required) <= set(names):
            return names
    return None


def _check_quotes(record: _Record, delimiter: str, column_count: int) -> None:
    """A quote that is never closed swallows the rest of its row, and every row up to the next quote."""
    is_one_line = len(record.lines) == 1
    swallowed_line_end = record.cells[-1].endswith("\n")
    quotes_are_paired = record.lines[0].count('"') % 2 == 0
    if is_one_line and quotes_are_paired and not swallowed_line_end:
        return
    lines_look_like_rows = all(line.count(delimiter) >= column_count - 1 for line in record.lines)
    swallowed_rows = lines_look_like_rows and not is_one_line
    if swallowed_rows or not _is_strict_csv(record.lines, delimiter):
        raise InputError(f"line {record.line} opens a quote and does not close it. Close or remove it.")


def _is_strict_csv(lines: list[str], delimiter: str) -> bool:
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _rows(header: list[str], records: list[_Record]) -> dict[int, dict[str, str]]:
    for name in header:
        if name and header.count(name) > 1:
            raise InputError(f"the column '{name}' appears twice. Rename one.")
    rows = {}
    for record in records:
        cells = [cell.strip() for cell in record.cells]
        if any(cells[len(header) :]):
            raise InputError(
                f"line {record.line} has more cells than the header. Put quotes around a cell that holds a separator."
            )
        if [column_name(cell) for cell in cells] == header:
            continue  # tables that were joined repeat their header
        named_cells = zip_longest(header, cells, fillvalue="")
        rows[record.line] = {name: cell for name, cell in named_cells if name}
    return rows


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def numbers_in(rows: Mapping[int, Mapping[str, str]], column: str) -> dict[int, float] | None:
    """A column's numbers by line, without its missing values; None if it mostly holds text."""
    if all(_NUMBER.fullmatch(row[column]) for row in rows.values()):  # as it usually is, and much quicker
        return {line: float(row[column]) for line, row in rows.items()}

    cells = {}
    for line, row in rows.items():
        if not is_missing(row[column]):
            cells[line] = normalize("NFKC", row[column]).replace("−", "-")
    text_lines = [line for line, cell in cells.items() if not _is_number(cell)]
    if len(text_lines) > len(cells) / 2:
        return None
    if text_lines:
        line = text_lines[0]
        raise InputError(f"line {line}: '{cells[line]}' is not a plain number, as the rest of {column} is. Correct it.")
    _check_commas(cells)
    return {line: float(cell.replace(",", ".")) for line, cell in cells.items()}


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))


def _check_commas(cells: Mapping[int, str]) -> None:
    """Refuse a column of numbers unless its commas can only mark decimals."""
    comma_lines = [line for line, cell in cells.items() if _DECIMAL_COMMA.fullmatch(cell)]
    if not comma_lines:
        return
    could_be_thousands = all(_THOUSANDS.fullmatch(cells[line]) for line in comma_lines)
    has_points_too = any("." in cell for cell in cells.values())
    if could_be_thousands or has_points_too:
        line = comma_lines[0]
        raise InputError(
            f"line {line}: the comma in '{cells[line]}' could mark decimals or thousands. "
            "Write decimals with a point, and thousands without a mark."
        )


def write_table(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a CSV file. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Rows that are not a sequence are written as they come, under the first one's columns.
    """
    if isinstance(rows, Sequence):
        columns = columns_of(rows)
    else:
        remaining = iter(rows)
        first_rows = list(islice(remaining, 1))
        columns = columns_of(first_rows)
        rows = chain(first_rows, remaining)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([_escaped(column) for column in columns])
        for row in rows:
            writer.writerow([_escaped(row.get(column, "")) for column in columns])


def columns_of(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """Every column that any row has, in the order in which they first appear."""
    return list(dict.fromkeys(chain.from_iterable(rows)))


def _escaped(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA_START.match(value):
        return f"'{value}"
    return value


def as_written(cell: str) -> str:
    """The text that `write_table` was given."""
    if _FORMULA_START.match(cell):
        return cell.removeprefix("'")
    return cell


def as_given(cell: str) -> str | float:
    """Like `as_written`, but a negative number comes back as a number, since as text it would pass for a formula."""
    if cell.startswith("-") and _NUMBER.fullmatch(cell):
        return float(cell)
    return as_written(cell)


def as_given_by_id(rows: Mapping[int, Mapping[str, str]]) -> dict[str, dict[str, str | float]]:
    """From what `read_table` gives: the rows that `write_table` needs to write each one again as it is."""
    given = {}
    for row in rows.values():
        row_id = as_written(row["id"])
        given[row_id] = {column: as_given(cell) for column, cell in row.items()} | {"id": row_id}
    return given
