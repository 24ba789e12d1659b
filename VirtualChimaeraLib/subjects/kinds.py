"""Telling what a file holds, without the libraries that read it."""

import re
from enum import Enum, auto
from pathlib import Path


class Kind(Enum):
    IMAGE = auto()
    SURFACE = auto()
    MARKUPS = auto()
    DICOM = auto()
    GUIDE_POINTS = auto()
    MANIFEST = auto()


# Longer suffixes first.
_SUFFIXES = {
    **dict.fromkeys((".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd"), Kind.IMAGE),
    **dict.fromkeys((".vtp", ".vtk", ".stl", ".ply", ".obj"), Kind.SURFACE),
    ".mrk.json": Kind.MARKUPS,
    **dict.fromkeys((".csv", ".tsv", ".txt"), Kind.MANIFEST),
    ".dcm": Kind.DICOM,
}
# The storage classes of structure sets and segmentations, which a DICOM file states in its first bytes.
_DICOM_CLASSES = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(481\.3|66\.[47])(?!\d)")


def _suffix_of(path: Path) -> str:
    return next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), "")


def stem_of(path: Path) -> str:
    """The file's name without its extensions."""
    return path.name[: len(path.name) - len(_suffix_of(path))]


def kind_of(path: Path) -> Kind | None:
    """None for a file of no use, such as a slice of a DICOM scan."""
    kind = _SUFFIXES.get(_suffix_of(path))
    if kind not in (None, Kind.DICOM, Kind.MANIFEST) or not path.is_file():
        return kind
    with path.open("rb") as file:
        start = file.read(4096)
    if kind is Kind.MANIFEST:
        return Kind.GUIDE_POINTS if re.search(rb"contour[ _]*type", start, re.IGNORECASE) else kind
    return Kind.DICOM if _DICOM_CLASSES.search(start[:1024]) else None
