"""A result's list of the files that were written for it, by which they are told from the user's."""

import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

LEDGER = ".virtual-chimaera.ledger"
WORK = ".virtual-chimaera.partial"  # inside a result's folder, while it is being written
_BLOCK_BYTES = 2**20


def files_in(folder: Path) -> Iterator[str]:
    """Yield every file's relative name, with forward slashes. Links are listed, and not followed."""
    for entry in sorted(folder.iterdir()):
        if entry.is_symlink() or not entry.is_dir():
            yield entry.name
        elif entry.name != WORK:
            for name in files_in(entry):
                yield f"{entry.name}/{name}"


def checksum_of(file: Path) -> int:
    checksum = 0
    with file.open("rb") as opened:
        while block := opened.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum


def write_ledger(draft: Path) -> None:
    checksums = {name: checksum_of(draft / name) for name in files_in(draft)}
    (draft / LEDGER).write_text(json.dumps(checksums, indent=0), encoding="utf-8")


def read_ledger(folder: Path) -> dict[str, int]:
    """Each file's checksum as it was written. Empty if the result has no ledger, or a damaged one."""
    with suppress(FileNotFoundError, ValueError):
        checksums = json.loads((folder / LEDGER).read_bytes())
        if isinstance(checksums, dict):
            return checksums
    return {}


def unchanged_files(folder: Path) -> list[str]:
    """The files that are still as they were written. An edited file is the user's work."""
    checksums = read_ledger(folder)
    unchanged = []
    for name in files_in(folder):
        file = folder / name
        if name in checksums and file.is_file() and checksum_of(file) == checksums[name]:
            unchanged.append(name)
    return unchanged
