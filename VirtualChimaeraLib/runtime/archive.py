"""Versioned files of named arrays and one JSON description. They hold no pickle."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from .arrays import Array
from .errors import InputError, blaming
from .files import replacing
from .records import Json, MalformedError
from .tables import read_text

FORMAT_VERSION = 2
MOST_ARCHIVE_BYTES = 2**31  # unpacked
# What the parsers of JSON, zip and npy raise for altered bytes.
_SYMPTOMS = (ValueError, KeyError, TypeError, OverflowError, EOFError, RuntimeError, SyntaxError, TokenError)
_STAMP_BYTES = 4096


class _InconsistentError(Exception):
    """A stored file's contents are not what was written."""


def stamp(kind: str) -> dict[str, Json]:
    return {"format": f"virtual-chimaera-{kind}", "format_version": FORMAT_VERSION}


def _stamped(kind: str, description: Mapping[str, Json]) -> dict[str, Json]:
    """The stamp comes first, and replaces that of a description which was read from an earlier version."""
    return stamp(kind) | dict(description) | stamp(kind)


def is_description(path: Path) -> bool:
    """Whether this program wrote it. Others write files of the same names too."""
    if path.suffix != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"virtual-chimaera-' in file.read(_STAMP_BYTES)


@contextmanager
def unpacking(path: Path, kind: str, *symptoms: type[Exception]) -> Iterator[None]:
    """Blame the file for a failed `expect`, or for a parser's `symptoms`. Any other error is the program's."""
    of_the_file: tuple[type[Exception], ...] = (_InconsistentError, MalformedError, *symptoms)
    try:
        yield
    except InputError:
        raise
    except of_the_file as error:
        raise InputError(f"{path}: not a readable {kind} file. Restore it from a copy, or make it again.") from error


def expect(*conditions: Any) -> None:
    """Within `unpacking`: refuse the file unless all hold."""
    if not all(conditions):
        raise _InconsistentError


def _check_stamp(description: Any, kind: str, path: Path) -> None:
    if not isinstance(description, dict) or description.get("format") != stamp(kind)["format"]:
        raise InputError(f"{path}: this is not a VirtualChimaera {kind}. Choose one that it wrote.")
    expect(type(description.get("format_version")) is int)
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: a newer release wrote this {kind}. Update VirtualChimaera to open it.")


def write_description(path: Path, kind: str, description: Mapping[str, Json]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(_stamped(kind, description), indent=2) + "\n", encoding="utf-8")


def read_description(path: Path, kind: str) -> dict[str, Json]:
    if not path.is_file():
        raise InputError(f"{path.parent}: no {kind} here ({path.name} is missing). Check the path.")
    with blaming(path):
        text = read_text(path)
    with unpacking(path, kind, ValueError, RecursionError):
        description: dict[str, Json] = json.loads(text)
    with unpacking(path, kind):
        _check_stamp(description, kind, path)
    return description


def write_archive(
    path: Path, kind: str, description: Mapping[str, Json], arrays: Mapping[str, Array], *, compress: bool = True
) -> None:
    text = json.dumps(_stamped(kind, description)).encode()
    members: dict[str, Any] = {"description": np.frombuffer(text, np.uint8), **arrays}
    with replacing(path) as draft, draft.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **members)


def read_archive(path: Path, kind: str, *names: str) -> tuple[dict[str, Json], dict[str, Array]]:
    """With `names`, only those arrays."""
    if not path.is_file():
        raise InputError(f"{path}: no such {kind} file. Check the path.")
    # A damaged directory also makes zipfile seek to impossible places, which is an OSError.
    with path.open("rb") as file, unpacking(path, kind, *_SYMPTOMS, zipfile.BadZipFile, zlib.error, OSError):
        archive = zipfile.ZipFile(file)
        if sum(member.file_size for member in archive.infolist()) > MOST_ARCHIVE_BYTES:
            raise InputError(f"{path}: it unpacks to over {MOST_ARCHIVE_BYTES >> 30} GB. Check where it came from.")
        description = json.loads(_member(archive, "description").tobytes())
        _check_stamp(description, kind, path)
        stored = [name.removesuffix(".npy") for name in archive.namelist() if name != "description.npy"]
        return description, {name: _member(archive, name) for name in names or stored}


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    """The size that its header claims is checked before anything is allocated."""
    with archive.open(f"{name}.npy") as member:
        expect(np.lib.format.read_magic(member) == (1, 0))
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        expect(dtype.kind in "biuf", math.prod(shape) * dtype.itemsize <= archive.getinfo(member.name).file_size)
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
