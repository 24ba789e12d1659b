"""Guide-point files: a table of contour points from short- and long-axis slices, in LPS millimetres."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..runtime.errors import InputError
from ..runtime.tables import numbers_in, read_table
from .account import Account
from .contours import Contour
from .covariates import Rows
from .label import Label, counted

_COLUMNS = ("x", "y", "z", "contour_type")
_SLICE_COLUMNS = ("sliceid", "slice_id", "frameid", "frame_id")  # the names that programs give one column

type _PointsBySlice = dict[str, list[tuple[float, float, float]]]


def read_guide_points(paths: Iterable[Path], account: Account) -> list[Contour]:
    """One contour for each contour type in each slice."""
    labels = []
    slices_by_label = []
    for path in paths:
        for name, slices in _points_by_type(path).items():
            labels.append(Label((name,), value=None, size=counted(len(slices), "slice"), file=path.name))
            slices_by_label.append(slices)
    contours = []
    for entry, slices in zip(account.resolve(labels), slices_by_label, strict=True):
        if entry.structure:
            contours += [Contour(entry.structure, np.array(points)) for points in slices.values()]
    return contours


def _points_by_type(path: Path) -> dict[str, _PointsBySlice]:
    rows = read_table(path, _COLUMNS)
    if not rows:
        raise InputError("it has a header but no points. Export it again.")
    slice_column = next((name for name in _SLICE_COLUMNS if _has_column(rows, name)), "")
    if _has_column(rows, "time_frame"):
        _check_one_phase(rows, slice_column)
    return _grouped_points(rows, slice_column)


def _has_column(rows: Rows, column: str) -> bool:
    first_row = next(iter(rows.values()))
    return column in first_row


def _check_one_phase(rows: Rows, slice_column: str) -> None:
    """Slices may number one phase differently, so only a slice that has two frames shows two phases."""
    frame_of_slice: dict[str | None, float] = {}
    for line, frame in _numbers(rows, "time_frame").items():
        slice_name = rows[line].get(slice_column)
        first_frame = frame_of_slice.setdefault(slice_name, frame)
        if frame != first_frame:
            raise InputError("it holds several time frames. Save the one to use as its own file.")


def _grouped_points(rows: Rows, slice_column: str) -> dict[str, _PointsBySlice]:
    """The points that have any weight, by contour type."""
    x = _numbers(rows, "x")
    y = _numbers(rows, "y")
    z = _numbers(rows, "z")
    weights = _numbers(rows, "weight") if _has_column(rows, "weight") else dict.fromkeys(rows, 1.0)
    points_by_type: dict[str, _PointsBySlice] = {}
    for line, row in rows.items():
        if weights[line] > 0:
            slices = points_by_type.setdefault(row["contour_type"].upper(), {})
            points = slices.setdefault(row.get(slice_column, ""), [])
            points.append((x[line], y[line], z[line]))
    return points_by_type


def _numbers(rows: Rows, column: str) -> dict[int, float]:
    """A column's numbers by line. Every row must have one."""
    numbers = numbers_in(rows, column)
    if numbers is None or len(numbers) < len(rows):
        bad_line = next(line for line, row in rows.items() if not numbers_in({line: row}, column))
        raise InputError(f"line {bad_line}: '{rows[bad_line][column]}' is not a number. Correct its {column}.")
    return numbers
