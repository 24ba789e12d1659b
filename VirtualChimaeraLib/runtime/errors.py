"""What users read when something goes wrong, and whose fault it is."""

import tempfile
import traceback
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """A problem that the user can fix. The message is one line: what, why and the remedy."""


# What the user or the computer can be at fault for. Any other exception is a fault in this program.
EXPECTED = (InputError, OSError, MemoryError, BrokenExecutor)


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
    elif isinstance(error, InputError):
        text = str(error)
    else:
        text = f"{our_fault(error)} {log_fault(traceback_of(error))}"
    return " ".join(text.splitlines())


def our_fault(error: BaseException) -> str:
    """Without the error's own text, which may quote a path or a patient's data."""
    return f"a fault in VirtualChimaera itself stopped it ({type(error).__name__}). Your input is not to blame."


def traceback_of(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))


def log_fault(details: str) -> str:
    """Keep a traceback in a private file, outside any result that may be passed on. Returns where it is."""
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", errors="replace", prefix="virtual-chimaera-", suffix=".log", delete=False
    ) as log:
        log.write(details)
    return f"Please report it, with the traceback in {log.name}"
