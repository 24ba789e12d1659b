"""Keeping two runs out of one folder, on any file system."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from .errors import InputError

LEASE_S = 15.0  # how long a lease lasts unless it is renewed
_LEASES_TO_WAIT = 1.2  # a little over one, by when a killed run's lease has run out
_TRIES = 10
_LOCK = "lock"
_LEASE = "lease"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # how some network file systems answer


@contextmanager
def locked(work: Path) -> Iterator[None]:
    """Hold the lock in `work`, which is inside the folder that is to be written."""
    from filelock import Timeout

    try:
        lock = _acquired(work)
    except Timeout:
        raise InputError(
            f"{work.parent}: another run is writing here. Wait for it, or choose another folder."
        ) from None
    try:
        yield
    finally:
        # The file goes while it is still held. Later it could be another run's, and a third could then make a new one.
        with suppress(OSError):
            (work / _LOCK).unlink()
        lock.release()


def _acquired(work: Path) -> Any:
    # A run that is just ending removes `work`, perhaps between our making it and our using it.
    for _ in range(_TRIES):
        with suppress(FileNotFoundError, FileExistsError):
            return _acquired_once(work)
    return _acquired_once(work)


def _acquired_once(work: Path) -> Any:
    import filelock

    work.mkdir(parents=True, exist_ok=True)
    lock: Any
    if _can_lock(work):
        lock = filelock.FileLock(work / _LOCK)
        lock.acquire(timeout=0)
    else:
        # A lease runs out unless its holder renews it, so one that a killed run left is taken over, from any computer.
        lock = filelock.SoftFileLease(work / _LEASE, lease_duration=LEASE_S)
        lock.acquire(timeout=_LEASES_TO_WAIT * LEASE_S)
    return lock


def _can_lock(folder: Path) -> bool:
    """Whether the file system of `folder` has locks that end with their process."""
    if sys.platform == "win32":
        return True
    import fcntl

    with TemporaryFile(dir=folder) as probe:
        try:
            fcntl.flock(probe.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno not in _NO_LOCKS
    return True
