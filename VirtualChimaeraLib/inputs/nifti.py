"""Looking into a NIfTI file's bytes for damage that ITK reads past without a word."""

import gzip
import os
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

import numpy as np

_FLOAT_TYPES = ("16", "64")  # the header's codes for float32 and float64
_SPACING_OFFSET = 80  # bytes before the header's three spacings
_BLOCK_BYTES = 2**24  # read at a time
_GZIP_SIZE_BYTES = 4  # a gzip file ends with its unpacked length, modulo 2³²


@dataclass(frozen=True)
class NiftiLayout:
    """Where the header says that the voxels lie in the unpacked file."""

    path: Path
    start: int  # in bytes
    end: int
    voxel_bytes: int
    holds_floats: bool

    @property
    def is_packed(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def open(self) -> BufferedIOBase:
        return gzip.open(self.path) if self.is_packed else self.path.open("rb")


def layout_of(path: Path, header: dict[str, str], size: tuple[int, ...]) -> NiftiLayout:
    """`header` and `size` are as ITK read them."""
    start = int(float(header["vox_offset"]))
    voxel_bytes = int(header["bitpix"]) // 8
    end = start + int(np.prod(size)) * voxel_bytes
    holds_floats = header["datatype"] in _FLOAT_TYPES
    return NiftiLayout(path, start=start, end=end, voxel_bytes=voxel_bytes, holds_floats=holds_floats)


def has_spacing(layout: NiftiLayout) -> bool:
    with layout.open() as file:
        header = file.read(layout.start)
    spacing = np.frombuffer(header, f"{_byte_order(header)}f4", count=3, offset=_SPACING_OFFSET)
    return bool((np.abs(spacing) > 0).all())


def has_finite_voxels(layout: NiftiLayout) -> bool:
    if not layout.holds_floats:
        return True
    with layout.open() as file:
        header = file.read(layout.start)
        dtype = f"{_byte_order(header)}f{layout.voxel_bytes}"
        while block := file.read(_BLOCK_BYTES):
            voxels = np.frombuffer(block, dtype, count=len(block) // layout.voxel_bytes)
            if not np.isfinite(voxels).all():
                return False
    return True


def is_cut_short(layout: NiftiLayout) -> bool:
    """A packed file is unpacked only if the length that it states is not the expected one."""
    if layout.is_packed and _stated_length(layout.path) == layout.end % 2**32:
        return False
    with layout.open() as file:
        length = file.seek(0, os.SEEK_END)
    return length < layout.end


def _stated_length(packed: Path) -> int:
    with packed.open("rb") as file:
        file.seek(-_GZIP_SIZE_BYTES, os.SEEK_END)
        return int.from_bytes(file.read(), "little")


def _byte_order(header: bytes) -> str:
    """The header begins with its own length, a small number whose first byte is 0 only in big-endian order."""
    return "<" if header[0] else ">"
