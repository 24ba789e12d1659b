"""What the readers of DICOM share. Only geometry and the names of structures are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..runtime.arrays import Matrix, Point
from ..runtime.errors import InputError


class FramePlane(NamedTuple):
    """Pixel (row, column) has its centre at `origin + (row, column) @ steps`."""

    origin: Point
    steps: Matrix  # (2, 3)

    @property
    def normal(self) -> Point:
        across = np.cross(*self.steps)
        return across / np.linalg.norm(across)


@contextmanager
def parsing() -> Iterator[None]:
    """Wrap every use of pydicom. It parses lazily, and its many errors may quote the header."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError("it is a DICOM file that is cut short or lacks required fields. Export it again.") from error


def read_dataset(path: Path, *, header_only: bool = False) -> Any:
    import pydicom

    with parsing():
        return pydicom.dcmread(path, force=True, stop_before_pixels=header_only)


def frame_field(dataset: Any, frame: int, sequence: str, keyword: str) -> Any:
    """A field of one frame, wherever the file keeps it: with that frame, with all frames, or at the top."""
    groups = list(dataset.get("SharedFunctionalGroupsSequence") or [])
    if per_frame := dataset.get("PerFrameFunctionalGroupsSequence"):
        groups.insert(0, per_frame[frame])
    for group in groups:
        if items := group.get(sequence):
            return items[0].get(keyword)
    return dataset.get(keyword)


def plane_of(dataset: Any, frame: int = 0) -> FramePlane | None:
    """None for a frame that is not placed in the patient."""
    position = frame_field(dataset, frame, "PlanePositionSequence", "ImagePositionPatient")
    orientation = frame_field(dataset, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
    spacing_mm = frame_field(dataset, frame, "PixelMeasuresSequence", "PixelSpacing")
    if not (position and orientation and spacing_mm):
        return None
    origin = np.array(position, float)
    along_row, down_column = np.array(orientation, float).reshape(2, 3)
    steps = np.array([down_column, along_row]) * np.array(spacing_mm, float)[:, None]
    is_placed = np.isfinite(np.vstack([steps, origin])).all() and np.cross(*steps).any()
    return FramePlane(origin, steps) if is_placed else None
