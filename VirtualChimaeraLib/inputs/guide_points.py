"""Guide-point files: a table of contour points from short- and long-axis slices, in LPS millimetres."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ..runtime.errors import InputError
from ..runtime.tables import numbers_in, read_table
from .contours import Contour
from .schemes import Label, Scheme

_COLUMNS = ("x", "y", "z", "contour_type")
_SLICE_COLUMNS = ("sliceid", "slice_id", "frameid", "frame_id")


def read_guide_points(path: Path, scheme: Scheme) -> list[Contour]:
    rows = read_table(path, _COLUMNS)
    if not rows:
        raise InputError("it has a header but no points. Export it again.")
    columns = next(iter(rows.values()))

    def numbers(column: str) -> dict[int, float]:
        found = numbers_in(rows, column)
        if found is None or len(found) < len(rows):
            line = next(line for line, row in rows.items() if not numbers_in({line: row}, column))
            raise InputError(f"line {line}: '{rows[line][column]}' is not a number. Correct its {column}.")
        return found

    slice_column = next((name for name in _SLICE_COLUMNS if name in columns), "")
    if "time_frame" in columns:  # slices may number one phase differently; a slice seen twice means two phases
        frames = {(rows[line].get(slice_column), frame) for line, frame in numbers("time_frame").items()}
        if len(frames) > len(dict(frames)):
            raise InputError("it holds several time frames. Save the one to use as its own file.")
    x, y, z = map(numbers, "xyz")
    weights = numbers("weight") if "weight" in columns else dict.fromkeys(rows, 1.0)
    groups = defaultdict[str, dict[str, list[tuple[float, ...]]]](lambda: defaultdict(list))
    for line, row in rows.items():
        if weights[line] > 0:
            groups[row["contour_type"].upper()][row.get(slice_column, "")].append((x[line], y[line], z[line]))
    labels = [Label((name,), None, f"{len(slices)} slices") for name, slices in groups.items()]
    return [
        Contour(structure, np.array(points))
        for structure, slices in zip(scheme.resolve(labels), groups.values(), strict=True)
        for points in slices.values()
        if structure
    ]
