"""Reading NIfTI files. They are placed as Slicer places them, so that a fit lies over its scan there."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..geometry.grid import RAS_TO_LPS, Grid
from ..runtime.arrays import Matrix, Values, Voxels
from ..runtime.errors import InputError
from .kinds import first_bytes
from .label_tables import LabelNames

UNREADABLE = "it is not a readable image, or it is cut short. Save or copy it again."
_SCANNER_FRAME = 1  # the code of an sform that is in the scanner's coordinates
_SQUARE_ENOUGH = 1e-4  # the cosine between two axes, as ITK has it
_SAME_SPACING = 0.01  # as a share
_GZIP_START = b"\x1f\x8b"
_GLANCE_BYTES = 2**21
_UNIT_BITS = 0b111  # of xyzt_units, which give the unit of length
_MM_PER_UNIT = {1: 1e3, 3: 1e-3}  # metres and microns, by their codes
_LONGEST_HEADER_BYTES = 540  # that of NIfTI-2

# TotalSegmentator and Connectome Workbench name the labels in a header extension.
_NAMED_LABEL = re.compile(r'<Label Key="(\d+)"[^>]*>\s*(?:<!\[CDATA\[)?([^<]*?)(?:\]\]>)?\s*</Label>')


class Placing(NamedTuple):
    grid: Grid
    note: str  # says which of two spacings was used, if they disagree
    doubt: str  # if either could be right


class NiftiFile:
    """An open file, whose header has been read."""

    def __init__(self, file: BufferedIOBase) -> None:
        import nibabel  # slow to load, and not needed for other formats

        start = file.read(_LONGEST_HEADER_BYTES)
        kinds = [kind for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header) if kind.may_contain_header(start)]
        if not kinds:
            raise InputError(UNREADABLE)
        file.seek(0)
        self._file = file
        self._header: Any = kinds[0].from_fileobj(file, check=False)  # the check would turn no spacing into 1 mm
        self._header.set_data_offset(max(self._header.get_data_offset(), self._header.single_vox_offset))
        self.shape: tuple[int, ...] = self._header.get_data_shape()

    def voxels(self) -> Voxels:
        voxels = np.asarray(self._header.data_from_fileobj(self._file))
        self._file.read(1)  # gzip checks its sum at the end
        return voxels

    def first_voxels(self) -> Values:
        """As they are stored, and in no shape."""
        kind = self._header.get_data_dtype()
        self._file.seek(self._header.get_data_offset())
        stored = self._file.read(_GLANCE_BYTES)
        return np.frombuffer(stored, kind, count=len(stored) // kind.itemsize)

    def label_names(self) -> LabelNames:
        names: LabelNames = {}
        for extension in self._header.extensions:
            content = extension.get_content()
            if isinstance(content, bytes):
                named = _NAMED_LABEL.findall(content.decode(errors="replace"))
                names |= {int(value): name for value, name in named}
        return names

    def placing(self) -> Placing:
        header = self._header
        pixdim = np.abs(header["pixdim"][1:4]).astype(float)
        sform = header.get_sform()
        sform_spacing = np.linalg.norm(sform[:3, :3], axis=0)
        has_sform = bool(header["sform_code"] > 0 and (sform_spacing > 0).all())
        spacing, note, doubt = _chosen_spacing(pixdim, sform_spacing) if has_sform else (pixdim, "", "")

        is_preferred = has_sform and header["sform_code"] == _SCANNER_FRAME and _is_square(sform[:3, :3])
        if has_sform and (is_preferred or header["qform_code"] <= 0):
            to_ras = sform
        elif header["qform_code"] > 0:
            to_ras = _unit_qform(header)
        else:
            to_ras = np.diag([*RAS_TO_LPS, 1.0])
        directions = (to_ras[:3, :3] / np.linalg.norm(to_ras[:3, :3], axis=0)).T * RAS_TO_LPS
        mm_per_unit = _MM_PER_UNIT.get(int(header["xyzt_units"]) & _UNIT_BITS, 1.0)
        origin = to_ras[:3, 3] * RAS_TO_LPS * mm_per_unit
        return Placing(Grid(self.shape[:3], origin, directions * spacing[:, None] * mm_per_unit), note, doubt)


@contextmanager
def opened_nifti(path: Path) -> Iterator[NiftiFile]:
    from nibabel.spatialimages import HeaderDataError

    is_packed = first_bytes(path, len(_GZIP_START)) == _GZIP_START  # browsers unpack a download, and keep its name
    with gzip.open(path) if is_packed else path.open("rb") as file:
        try:
            yield NiftiFile(file)
        except InputError:
            raise
        except (OSError, EOFError, zlib.error, HeaderDataError, ValueError, KeyError, TypeError) as error:
            raise InputError(UNREADABLE) from error


def _chosen_spacing(pixdim: Values, of_sform: Values) -> tuple[Values, str, str]:
    """Slicer goes by pixdim. Where that was plainly never filled in, the sform knows better."""
    if np.allclose(pixdim, of_sform, rtol=_SAME_SPACING, atol=0):
        return pixdim, "", ""
    is_unfilled = (pixdim == 1).all() or not (pixdim > 0).all()
    spacings = f"its header has two spacings, {_text(pixdim)} in pixdim and {_text(of_sform)} in the sform"
    if is_unfilled:
        return of_sform, f"{spacings}; the sform's is used", ""
    doubt = "" if np.allclose(of_sform, 1) else "its header's two spacings disagree. Set both to the true one"
    return pixdim, f"{spacings}; pixdim's is used", doubt


def _text(spacing: Values) -> str:
    return " × ".join(f"{length:.3g}" for length in spacing)


def _is_square(axes: Matrix) -> bool:
    directions = axes / np.linalg.norm(axes, axis=0)
    return np.allclose(directions.T @ directions, np.eye(3), atol=_SQUARE_ENOUGH)


def _unit_qform(header: Any) -> Matrix:
    """The qform for voxels of 1 mm. The first number of pixdim says only whether the third axis is reversed."""
    plain = header.copy()
    plain["pixdim"][:4] = [-1 if header["pixdim"][0] < 0 else 1, 1, 1, 1]
    plain.quaternion_threshold = -1e-3  # programs round the quaternion more coarsely than nibabel allows
    return np.asarray(plain.get_qform())
