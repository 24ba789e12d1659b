"""Versioned files of named arrays and one JSON description. They hold no pickle."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .errors import InputError
from .outputs import replacing

FORMAT_VERSION = 1


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"virtual-chimaera-{kind}", "format_version": FORMAT_VERSION}


def check_stamp(description: Any, kind: str, path: Path) -> None:
    if not isinstance(description, dict) or description.get("format") != stamp(kind)["format"]:
        raise InputError(f"{path}: this is not a VirtualChimaera {kind}. Choose one that it wrote.")
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: a newer release wrote this {kind}. Update VirtualChimaera to open it.")


def write_description(path: Path, kind: str, description: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(stamp(kind) | dict(description), indent=2) + "\n", encoding="utf-8")


def read_description(path: Path, kind: str) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path.parent}: no {kind} here ({path.name} is missing). Check the path.")
    try:
        description: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        raise _damaged(path, kind) from error
    check_stamp(description, kind, path)
    return description


def write_archive(
    path: Path, kind: str, description: Mapping[str, Any], arrays: Mapping[str, Array], *, compress: bool = True
) -> None:
    text = json.dumps(stamp(kind) | dict(description)).encode()
    members: dict[str, Any] = {"description": np.frombuffer(text, np.uint8), **arrays}
    with replacing(path) as draft, draft.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **members)


def read_archive(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Array]]:
    if not path.is_file():
        raise InputError(f"{path}: no such {kind} file. Check the path.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        description = json.loads(arrays.pop("description").tobytes())
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise _damaged(path, kind) from error
    check_stamp(description, kind, path)
    return description, arrays


def _damaged(path: Path, kind: str) -> InputError:
    return InputError(f"{path}: not a readable {kind} file. Restore it from a copy, or make it again.")
