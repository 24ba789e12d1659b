"""The one exception that users are meant to read."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager


class InputError(ValueError):
    """A problem that the user can fix. The message is one line: what, why and the remedy."""


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put the file or line that is being read in front of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def explain(error: BaseException) -> str:
    """One line for the user."""
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        text = f"{place}{error.strerror or error}. Check the path, its permissions and the free space."
    elif isinstance(error, MemoryError | BrokenExecutor):
        text = "The work ran out of memory, or one of its processes was stopped. Try again with fewer workers."
    else:
        text = str(error)
    return " ".join(text.splitlines())
