"""Telling what a file holds, without the libraries that read it."""

import glob
import os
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
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar", ".mrb")
_DATA_FILE = re.compile(r"^[ \t]*(?:ElementDataFile[ \t]*=|data ?file:)[ \t]*(\S.*)$", re.IGNORECASE | re.MULTILINE)
_MOST_HEADER_BYTES = 2**20
SCAN_SLICE = "DICOM, but no structure set or segmentation"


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


def data_files_of(path: Path) -> list[Path]:
    """The files that hold the voxels of a detached header: one, a list, or a numbered series."""
    if _suffix_of(path) not in (".mhd", ".nhdr") or not path.is_file():
        return []
    with path.open("rb") as file:
        header = os.fsdecode(file.read(_MOST_HEADER_BYTES))
    if not (entry := _DATA_FILE.search(header)) or (name := entry[1].strip()).upper() == "LOCAL":
        return []
    if name.split()[0] == "LIST":
        return [path.parent / line.strip() for line in header[entry.end() :].splitlines() if line.strip()]
    if series := re.match(r"(.*)%\d*[di](\S*)\s", name):
        return sorted(path.parent.glob(f"{glob.escape(series[1])}*{glob.escape(series[2])}"))
    return [path.parent / name]


def why_unusable(path: Path) -> str:
    """For a file of a folder that `kind_of` finds no subject in."""
    if path.name.lower().endswith(_ARCHIVES):
        return "an archive; unpack it to register what it holds"
    if kind_of(path) is Kind.MANIFEST:
        return "a table or text; if it is a manifest, give it as the input"
    if path.is_file():
        with path.open("rb") as file:
            if file.read(132).endswith(b"DICM") or _suffix_of(path) == ".dcm":
                return SCAN_SLICE
    return "not a label map, surface or contour file"
