"""Single files: names that every system accepts, and contents that appear whole or not at all."""

import errno
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PATIENCE_S = (0.02, 0.1, 0.3, 0.6, 1.0, 2.0)  # the pauses between tries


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
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        yield draft
        patiently(draft.replace, path)
    except OSError as error:
        if error.filename in (None, str(draft)):  # name the file that the user knows
            raise OSError(error.errno or errno.EIO, error.strerror or str(error), str(path)) from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def discard_drafts(folder: Path) -> None:
    """Remove the draft files that killed processes left under `folder`, which the caller has claimed."""
    for draft in folder.rglob(f".{'[0-9a-f]' * 12}.partial"):
        draft.unlink(missing_ok=True)


def file_stem(name: str) -> str:
    """A user's id as a file name that every system accepts, and that stays inside its folder."""
    windows_device = r"^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))."
    unsafe = r'[\x00-\x1f<>:"/\\|?*%]|^[. ]|[. ]$|' + windows_device
    return re.sub(unsafe, lambda match: f"%{ord(match[0]):02X}", name, flags=re.IGNORECASE)
