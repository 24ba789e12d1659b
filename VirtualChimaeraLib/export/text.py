"""Numbers as lines of text."""

from collections.abc import Sized
from pathlib import Path

import numpy as np

from ..runtime.arrays import Array, Indices

_ROWS_AT_ONCE = 50_000  # bounds the memory that formatting takes


def lines(pattern: str, *columns: Array) -> str:
    """One line of `pattern` for each row of the columns, which have the shape (N,) or (N, K).

    A whole block is formatted at once, for speed, and in no locale.
    """
    table = np.column_stack(columns)
    texts = []
    for start in range(0, len(table), _ROWS_AT_ONCE):
        block = table[start : start + _ROWS_AT_ONCE]
        block_pattern = f"{pattern}\n" * len(block)
        texts.append(block_pattern % tuple(block.ravel().tolist()))
    return "".join(texts)


def fields(count: int, pattern: str, separator: str = " ") -> str:
    """The pattern for `count` numbers in a row."""
    return separator.join([pattern] * count)


def counted_from_one(items: Sized) -> Indices:
    """The numbers by which most solvers know nodes, elements and faces."""
    return np.arange(1, len(items) + 1)


def write_text(path: Path, *pieces: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(pieces)
