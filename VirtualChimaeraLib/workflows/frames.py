"""Tables as pandas's data frames, and data frames as manifests. Slicer lacks pandas, so it stays optional."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..runtime.errors import InputError, extra
from ..runtime.tables import column_name
from ..store.study_table import Row

type DataFrame = Any

_BOOLEANS = ("True", "False")
_PATH_COLUMNS = ("file", "image")


def frame_of(rows: Sequence[Row]) -> DataFrame:
    """Indexed by id."""
    pandas = extra("pandas", "notebook", "to_pandas")
    filled = [{column: math.nan if value is None else value for column, value in row.items()} for row in rows]
    frame = pandas.DataFrame(filled, columns=list(rows[0]) if rows else ["id"]).set_index("id")
    for column in frame.columns:
        if frame[column].isin(_BOOLEANS).all():  # a manifest holds Booleans as text
            frame[column] = frame[column] == "True"
    return frame


@contextmanager
def as_files(inputs: Any, needed_column: str = "file") -> Iterator[Any]:
    """Yield `inputs`, but for a data frame the manifest file that says the same."""
    if not (hasattr(inputs, "columns") and hasattr(inputs, "to_csv")):
        yield inputs
        return
    with TemporaryDirectory(prefix="virtual-chimaera-") as folder:
        manifest = Path(folder, "DataFrame.csv")
        table = _as_manifest(inputs)
        columns = [column_name(str(column)) for column in table.columns]
        if needed_column not in columns:
            raise InputError(f"The DataFrame needs a column called {needed_column}. It has: {', '.join(columns)}.")
        table.to_csv(manifest, index=False)
        try:
            yield manifest
        except InputError as error:
            raise InputError(str(error).replace(str(manifest), "The DataFrame, with its header as line 1")) from error


def _as_manifest(frame: DataFrame) -> DataFrame:
    has_named_index = frame.index.name is not None and frame.index.name not in frame.columns
    # A gap turns whole numbers into floats, and the id 7 would become 7.0.
    table = frame.reset_index(drop=not has_named_index).convert_dtypes()
    for column in table.columns:
        if column_name(str(column)) in _PATH_COLUMNS:
            table[column] = table[column].map(_absolute, na_action="ignore")
    return table


def _absolute(path: object) -> str:
    """A manifest's paths start from its own folder, and a data frame's from the working folder."""
    text = str(path).strip()
    return str(Path(text).absolute()) if text else ""
