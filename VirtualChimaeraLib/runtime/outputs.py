"""Writing result folders so that a stopped run leaves nothing half-written and destroys nothing."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from .errors import InputError
from .files import discard_drafts

WORK = ".virtual-chimaera.partial"  # inside a result's folder, while it is being written
_NEW, _COMPLETE, _OLD, _LOCK = "new", "complete", "old", "lock"
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_claims: ContextVar[frozenset[Path]] = ContextVar("claims", default=frozenset())


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and all(entry.name == WORK for entry in folder.iterdir()))


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Keep other runs out of `folder`, settle what a killed one left there, and yield a place to work in."""
    from filelock import FileLock, Timeout

    folder = folder.resolve()
    work, made = folder / WORK, [path for path in (folder, *folder.parents) if not path.exists()]
    if folder in _claims.get():
        yield work
        return
    work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder}: another run is writing here. Wait for it, or choose another folder.") from None
    token = _claims.set(_claims.get() | {folder})
    try:
        _settle(work)
        yield work
    except OSError as error:
        if error.errno in _FULL:  # which names a hidden draft, the source of a copy, or nothing
            raise OSError(error.errno, error.strerror, str(folder)) from error
        raise
    finally:
        _claims.reset(token)
        with suppress(OSError):
            _settle(work)
        lock.release()
        with suppress(OSError):  # only empty folders go
            (work / _LOCK).unlink(missing_ok=True)
            for path in (work, *made):
                path.rmdir()


def _settle(work: Path) -> None:
    """Move a complete result into place, however far that had come, and drop any other."""
    if (work / _COMPLETE).exists():
        # Descriptions mark a result. They leave first and arrive last, so a mixture of two never passes for one.
        names = sorted((entry.name for entry in (work / _COMPLETE).iterdir()), key=lambda name: name.endswith(".json"))
        (work / _OLD).mkdir(exist_ok=True)
        for name in reversed(names):
            if (work.parent / name).exists():
                (work.parent / name).rename(work / _OLD / name)
        for name in names:
            (work / _COMPLETE / name).rename(work.parent / name)
    for name in (_NEW, _COMPLETE, _OLD):
        shutil.rmtree(work / name, ignore_errors=True)


def tidy(folder: Path) -> None:
    """Settle what a killed run left in `folder`. A live run's files stay."""
    if (folder / WORK).exists():
        with suppress(InputError, OSError), claimed(folder):
            pass


def finish_arrival(folder: Path) -> None:
    """Put in place a result that was complete when its run was killed."""
    if (folder / WORK / _COMPLETE).exists():
        tidy(folder)


def check_output(folder: Path, marker: str, overwrite: bool) -> None:
    """Refuse a folder that is in use. Only an earlier result, known by its `marker` file, may be replaced."""
    finish_arrival(folder)
    if is_vacant(folder):
        return
    # Other programs write files of these names too.
    if not (folder / marker).is_file() or b'"virtual-chimaera-' not in (folder / marker).read_bytes():
        raise InputError(f"{folder}: already exists and holds other files. Choose a new or empty folder.")
    if not overwrite:
        raise InputError(f"{folder}: already holds a result. Choose another folder, or ask to overwrite it.")


@contextmanager
def result_folder(folder: Path, marker: str, overwrite: bool) -> Iterator[Path]:
    """Yield a draft folder whose contents appear in `folder` once they are complete.

    Replacing a result swaps only the entries that the new one has: the user's own files there stay.
    """
    check_output(folder, marker, overwrite)
    with claimed(folder) as work:
        check_output(folder, marker, overwrite)  # another run may have just finished
        (work / _NEW).mkdir()
        yield work / _NEW
        discard_drafts(work / _NEW)
        (work / _NEW).rename(work / _COMPLETE)
        _settle(work)


@contextmanager
def scratch_beside(file: Path) -> Iterator[Path]:
    """A folder for making `file` in, which a cluster's workers can see and no other run can take."""
    folder = file.with_name(f".{file.name}.partial")
    try:
        with claimed(folder) as work:
            (work / _NEW).mkdir()
            yield work / _NEW
    finally:
        with suppress(OSError):
            folder.rmdir()
