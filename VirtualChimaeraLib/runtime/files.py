"""Single files: names that every system accepts, and contents that appear whole or not at all."""

import errno
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PATIENCE_S = (0.02, 0.1, 0.3, 0.6, 1.0, 2.0)  # the pauses between tries
_DRAFT_DIGITS = 12  # random hexadecimal digits in a draft's name

_UNSAFE_IN_A_NAME = re.compile(
    r"""
    [\x00-\x1f<>:"/\\|?*%]                          # what Windows forbids, and the escape character itself
    | ^[. ] | [. ]$                                 # a dot or a space at either end
    | ^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).     # the first letter of the name of a Windows device
    """,
    re.IGNORECASE | re.VERBOSE,
)


def patiently(action: Callable[..., object], *arguments: Path) -> None:
    """Windows refuses to move or delete what is open, as it is for a moment in a virus scanner or a viewer."""
    for pause_s in PATIENCE_S:
        with suppress(PermissionError):
            action(*arguments)
            return
        time.sleep(pause_s)
    action(*arguments)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft file that takes the place of `path` once it is complete."""
    digits = uuid.uuid4().hex[:_DRAFT_DIGITS]
    draft = path.with_name(f".{digits}.partial")
    try:
        yield draft
        patiently(draft.replace, path)
    except OSError as error:
        if error.filename in (None, str(draft)):  # name the file that the user knows
            number = error.errno or errno.EIO
            reason = error.strerror or str(error)
            raise OSError(number, reason, str(path)) from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def discard_drafts(folder: Path) -> None:
    """Remove the draft files that killed processes left under `folder`, which the caller has claimed."""
    digits = "[0-9a-f]" * _DRAFT_DIGITS
    for draft in folder.rglob(f".{digits}.partial"):
        draft.unlink(missing_ok=True)


def file_stem(name: str) -> str:
    """A user's id as a file name that every system accepts, and that stays inside its folder."""
    return _UNSAFE_IN_A_NAME.sub(_percent_encoded, name)


def _percent_encoded(character: re.Match[str]) -> str:
    return f"%{ord(character[0]):02X}"
