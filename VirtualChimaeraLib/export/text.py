"""Numbers as lines of text."""

from pathlib import Path

import numpy as np

from ..runtime.arrays import Array

_ROWS_AT_ONCE = 50_000


def lines(pattern: str, *columns: Array) -> str:
    """One line of `pattern` for each row of the columns. A whole block is formatted at once, in no locale."""
    table = np.column_stack(columns)
    blocks = (table[start : start + _ROWS_AT_ONCE] for start in range(0, len(table), _ROWS_AT_ONCE))
    return "".join((f"{pattern}\n" * len(block)) % tuple(block.ravel().tolist()) for block in blocks)


def fields(count: int, pattern: str, separator: str = " ") -> str:
    return separator.join([pattern] * count)


def write_text(path: Path, *pieces: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(pieces)
