"""The one exception that users are meant to read."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """A problem that the user can fix. The message is one line: what, why and the remedy."""


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put the file or line that is being read in front of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def extra(module: str, name: str, purpose: str) -> Any:
    """Import a package that only the extra `name` installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"{purpose} needs the '{name}' extra. Install it with: pip install {module}") from error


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
