"""Writing results so that a stopped run leaves nothing half-written and destroys nothing."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
