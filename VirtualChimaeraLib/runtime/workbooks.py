"""Excel workbooks, as the text that their cells show."""

import datetime
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from .errors import InputError

type Sheet = list[list[str]]


def sheets_of(path: Path, most_bytes: int) -> list[Sheet]:
    """Every row of every visible sheet. A formula gives the value that was saved with it."""
    import openpyxl  # slow to load

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if unpacked_bytes > most_bytes:
            raise InputError(f"it is over {most_bytes // 2**20} MB unpacked. Check that it is the right file.")
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # about styles that it drops
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return [_cells_of(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    except (InputError, PermissionError, FileNotFoundError, MemoryError):
        raise
    except Exception as error:  # its parsers raise many kinds
        raise InputError("it is not an Excel workbook, or it has a password. Save it again as .xlsx.") from error


def _cells_of(sheet: Any) -> Sheet:
    sheet.reset_dimensions()  # some programs state too few rows
    return [[_text_of(cell) for cell in row] for row in sheet.iter_rows()]


def _text_of(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("0+", cell.number_format):  # as for an id that is shown as 007
        return str(value).zfill(len(cell.number_format))
    return f"{value:.15g}" if isinstance(value, float) else str(value)
