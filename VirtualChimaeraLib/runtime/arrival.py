"""Moving a finished draft into its folder. Every step can be repeated, so the next run finishes a killed one's."""

import filecmp
import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .archive import is_description
from .errors import InputError
from .files import patiently

KEPT = ".kept"  # ends the name of a user's file that was in the way

# These are the entries of a work folder, which lies inside the folder that is being written.
DRAFT = "new"  # the folder of files that are to arrive
FINISHED = "finished"  # an empty file, which says that the draft is complete
_OUTGOING = "outgoing"  # a JSON list of the files that are to leave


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
        _put_in_place(work)
        (work / FINISHED).unlink()
    (work / _OUTGOING).unlink(missing_ok=True)
    shutil.rmtree(work / DRAFT, ignore_errors=True)


def _put_in_place(work: Path) -> None:
    folder = work.parent
    try:
        _remove_outgoing(work)
        move_into(folder, work / DRAFT)
    except PermissionError as error:
        stuck = Path(error.filename or work)
        raise InputError(
            f"{folder}: the result is finished, but {stuck.name} could not be moved "
            f"({error.strerror}). Close any program that has it open, and run the command again: nothing is lost."
        ) from error


def _remove_outgoing(work: Path) -> None:
    listing = work / _OUTGOING
    if not listing.exists():
        return
    for name in json.loads(listing.read_bytes()):
        _remove_from(work.parent, name)
    # The list must go before any new file takes one of its names, or a repeat would delete that file.
    listing.unlink()


def _remove_from(folder: Path, name: str) -> None:
    """Delete one file, and the subfolders that this empties. A name that leads out of `folder` is skipped."""
    real_parent = (folder / name).parent.resolve()
    file = real_parent / Path(name).name
    if not file.is_relative_to(folder):
        return
    if file.is_file():
        patiently(file.unlink)
    subfolders = file.relative_to(folder).parents[:-1]
    for subfolder in subfolders:
        with suppress(OSError):  # only empty folders go
            (folder / subfolder).rmdir()


def move_into(folder: Path, draft: Path) -> None:
    """Move all that `draft` holds. Folders merge, and another's file that is in the way is renamed."""
    descriptions_last = sorted(draft.iterdir(), key=lambda entry: entry.suffix == ".json")
    for entry in descriptions_last:
        target = folder / entry.name
        if entry.is_dir() and target.is_dir() and not target.is_symlink():
            move_into(target, entry)
            continue
        if _must_be_kept(target, entry):
            patiently(target.rename, spare_name(target, KEPT))
        patiently(entry.replace, target)


def _must_be_kept(target: Path, entry: Path) -> bool:
    """Whether something of the user's would be lost if `entry` took the place of `target`."""
    if target.is_symlink():
        return True
    if not target.exists():
        return False
    if not (target.is_file() and entry.is_file()):
        return True
    if is_description(target):
        return False
    return not filecmp.cmp(target, entry, shallow=False)


def spare_name(path: Path, ending: str) -> Path:
    """The first free name beside `path` in the series `name.kept`, `name.2.kept`, ..., for the ending `.kept`."""
    spare = path.with_name(f"{path.name}{ending}")
    number = 2
    while spare.exists():
        spare = path.with_name(f"{path.name}.{number}{ending}")
        number += 1
    return spare
