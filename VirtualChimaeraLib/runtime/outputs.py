"""Writing result folders so that a stopped run leaves nothing half-written and destroys nothing."""

import errno
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from .archive import is_description
from .arrival import DRAFT, FINISHED, KEPT, commit, settle
from .errors import InputError
from .files import discard_drafts
from .ledger import LEDGER, WORK, files_in, read_ledger, unchanged_files, write_ledger
from .locks import locked
from .progress import Progress, Update, silent

SCRATCH = "scratch"  # a subfolder of the work folder, which lasts as long as the claim
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

# The folders that this run has claimed, so that a step may claim its caller's folder again.
_claims: ContextVar[frozenset[Path]] = ContextVar("claims", default=frozenset())

FilesOf = Callable[[Path], Iterable[str]]  # from a result's folder to the relative names of its own files


def is_vacant(folder: Path) -> bool:
    """Whether `folder` is missing, or holds nothing but a work folder."""
    if not folder.exists():
        return True
    return folder.is_dir() and all(entry.name == WORK for entry in folder.iterdir())


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Keep other runs out of `folder`, settle what a killed one left there, and yield a place to work in."""
    folder = folder.resolve()
    work = folder / WORK
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    if folder in _claims.get():
        yield work
        return
    token = _claims.set(_claims.get() | {folder})
    try:
        with locked(work):
            _clear(work)
            try:
                yield work
            finally:
                with suppress(OSError, InputError):
                    _clear(work)
    except OSError as error:
        if error.errno in _DISK_FULL:
            # Such an error names a hidden draft, the source of a copy, or nothing. The user knows the folder.
            raise OSError(error.errno, error.strerror, str(folder)) from error
        raise
    finally:
        _claims.reset(token)
        with suppress(OSError):  # only empty folders go
            for path in (work, *new_folders):
                path.rmdir()


def _clear(work: Path) -> None:
    settle(work)
    shutil.rmtree(work / SCRATCH, ignore_errors=True)


def tidy(folder: Path) -> None:
    """Settle what a killed run left in `folder`. A live run's files stay."""
    if (folder / WORK).exists():
        with suppress(InputError, OSError), claimed(folder):
            pass


def finish_arrival(folder: Path) -> None:
    """Put in place a result that was finished when its run was killed."""
    if (folder / WORK / FINISHED).exists():
        tidy(folder)


def check_output(folder: Path, marker: str, overwrite: bool) -> None:
    """Refuse a folder that is in use. Only an earlier result, known by its `marker` file, may be replaced."""
    if (folder / WORK / FINISHED).exists():
        with claimed(folder):  # which puts it in place, or says why it cannot
            pass
    if is_vacant(folder):
        return
    if not is_description(folder / marker):
        raise InputError(f"{folder}: already exists and holds other files. Choose a new or empty folder.")
    if not overwrite:
        raise InputError(f"{folder}: already holds a result. Choose another folder, or ask to overwrite it.")


@contextmanager
def changing(folder: Path, outgoing: Callable[[], Iterable[str]]) -> Iterator[Path]:
    """Yield a draft whose files join `folder` in the same step in which the `outgoing` ones leave it."""
    with claimed(folder) as work:
        settle(work)
        draft = work / DRAFT
        draft.mkdir()
        yield draft
        discard_drafts(draft)
        commit(work, outgoing())


@contextmanager
def result_folder(
    folder: Path,
    marker: str,
    overwrite: bool,
    files_of: FilesOf = lambda _: (),
    *,
    ledger: bool = True,
    progress: Progress = silent,
) -> Iterator[Path]:
    """Yield a draft folder whose contents appear in `folder` once they are complete.

    Only an earlier result's own, unedited files are deleted: those in its ledger or, if it has none, its `files_of`.
    """

    def outgoing() -> list[str]:
        if is_vacant(folder):
            return []
        if read_ledger(folder):
            return [marker, LEDGER, *unchanged_files(folder)]
        return [marker, LEDGER, *files_of(folder)]

    check_output(folder, marker, overwrite)
    with changing(folder, outgoing) as draft:
        check_output(folder, marker, overwrite)  # another run may have just finished
        replaces_a_result = not is_vacant(folder)
        yield draft
        if ledger:
            discard_drafts(draft)
            write_ledger(draft)
    if ledger and replaces_a_result:
        _report_kept(folder, progress)


def _report_kept(folder: Path, progress: Progress) -> None:
    """Warn of the user's files that could be taken for part of the new result."""
    written = read_ledger(folder)
    users_files = [name for name in files_in(folder) if name not in written]
    kept = [name for name in users_files if "/" in name or name.endswith(KEPT)]
    if not kept:
        return
    message = (
        f"Kept {len(kept)} files that were added or edited since the earlier result, such as {kept[0]}. "
        "They were not made from the new one."
    )
    progress(Update(message))


@contextmanager
def scratch_beside(file: Path) -> Iterator[Path]:
    """A folder for making `file` in, which a cluster's workers can see and no other run can take."""
    folder = file.with_name(f".{file.name}.partial")
    try:
        with claimed(folder) as work:
            (work / SCRATCH).mkdir()
            yield work / SCRATCH
    finally:
        with suppress(OSError):
            folder.rmdir()
