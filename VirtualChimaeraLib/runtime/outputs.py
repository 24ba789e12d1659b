"""Writing results so that a stopped run leaves nothing half-written and destroys nothing."""

import glob
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, Self

from .errors import InputError


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft file that takes the place of `path` once it is complete."""
    draft = _draft_of(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def discard_drafts(folder: Path) -> None:
    """Remove what a killed run left beside `folder`."""
    for draft in folder.parent.glob(f".{glob.escape(folder.name)}.*.partial"):
        shutil.rmtree(draft, ignore_errors=True)


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def check_output(folder: Path, marker: str, overwrite: bool) -> None:
    """Refuse a folder that is in use. Only an earlier result, known by its `marker` file, may be replaced."""
    if is_vacant(folder):
        return
    if not (folder / marker).is_file():
        raise InputError(f"{folder}: already exists and holds other files. Choose a new or empty folder.")
    if not overwrite:
        raise InputError(f"{folder}: already holds a result. Choose another folder, or ask to overwrite it.")


@contextmanager
def result_folder(folder: Path, marker: str, overwrite: bool) -> Iterator[Path]:
    """Yield a draft folder whose contents appear in `folder` once they are complete.

    Replacing a result swaps only the entries that the new one has: the user's own files there stay.
    """
    check_output(folder, marker, overwrite)
    folder = folder.resolve()
    draft = _draft_of(folder)
    draft.mkdir(parents=True)
    try:
        yield draft
        check_output(folder, marker, overwrite)
        if folder.exists():
            _swap_entries(draft, folder, marker)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _swap_entries(draft: Path, folder: Path, marker: str) -> None:
    # The marker leaves first and arrives last, so a mixture of two results never passes for one.
    names = sorted((entry.name for entry in draft.iterdir()), key=lambda name: name == marker)
    earlier = _draft_of(folder)
    earlier.mkdir()
    for name in reversed(names):
        if (folder / name).exists():
            shutil.move(folder / name, earlier / name)
    for name in names:
        shutil.move(draft / name, folder / name)
    shutil.rmtree(earlier)


def file_stem(name: str) -> str:
    """A user's id as a file name that every system accepts, and that stays inside its folder."""
    windows_device = r"^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))."
    unsafe = r'[\x00-\x1f<>:"/\\|?*%]|^[. ]|[. ]$|' + windows_device
    return re.sub(unsafe, lambda match: f"%{ord(match[0]):02X}", name, flags=re.IGNORECASE)


class Stored:
    """A result that lives in a folder: the user's, or a temporary one that goes when this object does."""

    MARKER: ClassVar[str]

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        self._scratch: TemporaryDirectory[str] | None = None

    @classmethod
    def made(cls, out: str | Path | None, make: Callable[[Path], object]) -> Self:
        """Call `make` on `out`, or on a temporary folder if there is none, and open what it wrote."""
        scratch = None if out else TemporaryDirectory(prefix="virtual-chimaera-")
        folder = Path(scratch.name) / cls.__name__.lower() if scratch else Path(out or "")
        make(folder)
        result = cls(folder)
        result._scratch = scratch
        return result

    def save(self, out: str | Path, *, overwrite: bool = False) -> Self:
        """Copy this to `out`, and return the copy."""
        entries = list(self.path.iterdir())
        with result_folder(Path(out), self.MARKER, overwrite) as draft:
            for entry in entries:
                (shutil.copytree if entry.is_dir() else shutil.copy)(entry, draft / entry.name)
        return type(self)(out)

    def __bool__(self) -> bool:
        return True  # even with no members

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"
