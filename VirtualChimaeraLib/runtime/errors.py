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
    """Say in one line what went wrong. A fault in this program also has its traceback logged."""
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        text = f"{place}{error.strerror or error}. Check the path, its permissions and the free space."
    elif isinstance(error, MemoryError | BrokenExecutor):
        text = "The work ran out of memory, or one of its processes was stopped. Try again with fewer workers."
    elif isinstance(error, InputError):
        text = str(error)
    else:
        request_to_report = log_fault(traceback_of(error))
        text = f"{our_fault(error)} {request_to_report}"
    return " ".join(text.splitlines())


def our_fault(error: BaseException) -> str:
    """Own up to a fault. The error's text is left out, since it may quote a path or a patient's data."""
    return f"a fault in VirtualChimaera itself stopped it ({type(error).__name__}). Your input is not to blame."


def traceback_of(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))


def log_fault(details: str) -> str:
    """Keep a traceback in a private file, outside any result that may be passed on. Returns a sentence naming it."""
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", errors="replace", prefix="virtual-chimaera-", suffix=".log", delete=False
    ) as log:
        log.write(details)
    return f"Please report it, with the traceback in {log.name}"
