"""Getting any path past ITK, which cannot open one that is not ASCII on Windows, nor know `.MHA` for `.mha`."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from .kinds import data_files_of, first_bytes, stem_of

NEEDS_ASCII = os.name == "nt"
_HEADER_BYTES = 4096


def _is_plain(path: Path) -> bool:
    return path.suffix.islower() and (str(path).isascii() or not NEEDS_ASCII)


@contextmanager
def _stand_in(path: Path) -> Iterator[Path]:
    """A plain name with the same suffixes, in a private folder."""
    suffixes = path.name.removeprefix(stem_of(path)).lower()
    with TemporaryDirectory(prefix="virtual-chimaera-") as folder:
        yield Path(folder, f"stand-in{suffixes}")


@contextmanager
def readable_by_itk(path: Path) -> Iterator[str]:
    """Yield the path, or that of a copy."""
    if _is_plain(path):
        yield str(path)
        return
    with _stand_in(path) as copy:
        shutil.copyfile(path, copy)
        for data_file in data_files_of(path):
            shutil.copyfile(data_file, copy.with_name(data_file.name))
        yield str(copy)


def is_short_meta_image(path: Path, voxel_count: int, bytes_per_voxel: int) -> bool:
    """ITK notices this too, but only after it has printed several lines of its own."""
    if path.suffix.lower() not in (".mha", ".mhd"):
        return False
    header = first_bytes(path, _HEADER_BYTES)
    if re.search(rb"CompressedData\s*=\s*True", header, re.IGNORECASE):
        stated = re.search(rb"CompressedDataSize\s*=\s*(\d+)", header)
        least_bytes = int(stated[1]) if stated else 0
    else:
        least_bytes = voxel_count * bytes_per_voxel
    return sum(file.stat().st_size for file in data_files_of(path) or [path]) < least_bytes


@contextmanager
def writable_by_itk(path: Path) -> Iterator[str]:
    """Yield a path to write one file to, which ends up at `path`."""
    if _is_plain(path):
        yield str(path)
        return
    with _stand_in(path) as draft:
        yield str(draft)
        shutil.copyfile(draft, path)
