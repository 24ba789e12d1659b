"""Moving a finished draft into its folder. Every step can be repeated, so the next run finishes a killed one's."""

import filecmp
import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from .archive import is_description
from .errors import InputError
from .files import patiently

DRAFT, FINISHED = "new", "finished"
KEPT = ".kept"  # ends the name of a user's file that was in the way
_OUTGOING = "outgoing"


def commit(work: Path, outgoing: Iterable[str]) -> None:
    """Delete the `outgoing` files of the folder around `work`, and move the draft in. Other files stay."""
    # Descriptions mark a result. They leave first and arrive last, so a mixture of two never passes for one.
    names = sorted(outgoing, key=lambda name: not name.endswith(".json"))
    (work / _OUTGOING).write_text(json.dumps(names), encoding="utf-8")
    (work / FINISHED).touch()  # from here on, the draft is never dropped
    settle(work)


def settle(work: Path) -> None:
    """Move a finished draft into place, however far that had come, and drop any other."""
    if (work / FINISHED).exists():
        try:
            _remove_outgoing(work)
            move_into(work.parent, work / DRAFT)
        except PermissionError as error:
            raise InputError(
                f"{work.parent}: the result is finished, but {Path(error.filename or work).name} could not be moved "
                f"({error.strerror}). Close any program that has it open, and run the command again: nothing is lost."
            ) from error
        (work / FINISHED).unlink()
    (work / _OUTGOING).unlink(missing_ok=True)
    shutil.rmtree(work / DRAFT, ignore_errors=True)


def _remove_outgoing(work: Path) -> None:
    if not (work / _OUTGOING).exists():
        return
    folder = work.parent
    for name in json.loads((work / _OUTGOING).read_bytes()):
        file = (folder / name).parent.resolve() / Path(name).name
        if not file.is_relative_to(folder):
            continue
        if file.is_file():
            patiently(file.unlink)
        for parent in file.relative_to(folder).parents[:-1]:
            with suppress(OSError):  # only empty folders go
                (folder / parent).rmdir()
    (work / _OUTGOING).unlink()  # before any new file takes one of its names


def move_into(folder: Path, draft: Path) -> None:
    """Move all that `draft` holds. Folders merge, and another's file that is in the way is renamed."""
    for entry in sorted(draft.iterdir(), key=lambda entry: entry.suffix == ".json"):
        target = folder / entry.name
        if entry.is_dir() and target.is_dir() and not target.is_symlink():
            move_into(target, entry)
            continue
        if target.is_symlink() or (target.exists() and not _may_replace(target, entry)):
            patiently(target.rename, spare_name(target, KEPT))
        patiently(entry.replace, target)


def _may_replace(target: Path, entry: Path) -> bool:
    if not (target.is_file() and entry.is_file()):
        return False
    return is_description(target) or filecmp.cmp(target, entry, shallow=False)


def spare_name(path: Path, ending: str) -> Path:
    names = (f"{path.name}{f'.{number}' if number > 1 else ''}{ending}" for number in count(1))
    return next(spare for spare in map(path.with_name, names) if not spare.exists())
