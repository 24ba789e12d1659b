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
    CVI42 = auto()
    MANIFEST = auto()


# A suffix comes before any shorter one that it ends with.
_SUFFIXES = {
    ".nii.gz": Kind.IMAGE,
    ".nii": Kind.IMAGE,
    ".seg.nrrd": Kind.IMAGE,
    ".nrrd": Kind.IMAGE,
    ".nhdr": Kind.IMAGE,
    ".mha": Kind.IMAGE,
    ".mhd": Kind.IMAGE,
    ".vtp": Kind.SURFACE,
    ".vtu": Kind.SURFACE,
    ".vtk": Kind.SURFACE,
    ".stl": Kind.SURFACE,
    ".ply": Kind.SURFACE,
    ".obj": Kind.SURFACE,
    ".mrk.json": Kind.MARKUPS,
    ".csv": Kind.MANIFEST,
    ".tsv": Kind.MANIFEST,
    ".txt": Kind.MANIFEST,
    ".xlsx": Kind.MANIFEST,
    ".dcm": Kind.DICOM,
    ".cvi42wsx": Kind.CVI42,
}
_TO_CONVERT = {
    ".cvi42ws": "a binary cvi42 workspace; export it from cvi42 as XML (.cvi42wsx)",
    ".xls": "an old Excel workbook; save it as .xlsx",
    ".elem": "an openCARP mesh; convert it to .vtu, as meshtool does",
    ".fcsv": "an old Slicer markups file; save it as .mrk.json",
    ".hdr": "an Analyze header, which leaves left and right unclear; save the image as .nii.gz",
}
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar", ".mrb")

_GUIDE_POINT_COLUMN = re.compile(rb"contour[ _]*type", re.IGNORECASE)
_TABLE_HEADER_BYTES = 4096  # searched for that column

# These are the storage classes of structure sets and segmentations, which a DICOM file states in its first bytes.
_DICOM_CLASSES = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(481\.3|66\.[47])(?!\d)")
_DICOM_CLASS_BYTES = 1024  # searched for them
_DICOM_PREAMBLE_BYTES = 132  # of which the last four are "DICM"
SCAN_SLICE = "DICOM, but no structure set or segmentation"

_DETACHED_HEADERS = (".mhd", ".nhdr")
_DATA_FILE = re.compile(r"^[ \t]*(?:ElementDataFile[ \t]*=|data ?file:)[ \t]*(\S.*)$", re.IGNORECASE | re.MULTILINE)
_NUMBERED_SERIES = re.compile(r"(?P<before>.*)%\d*[di](?P<after>\S*)\s")  # as in "slice%03d.raw 1 40 1"
_MOST_HEADER_BYTES = 2**20


def _suffix_of(path: Path) -> str:
    name = path.name.lower()
    for suffix in _SUFFIXES:
        if name.endswith(suffix):
            return suffix
    return ""


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


def stem_of(path: Path) -> str:
    """The file's name without its extensions."""
    stem_length = len(path.name) - len(_suffix_of(path))
    return path.name[:stem_length]


def kind_of(path: Path) -> Kind | None:
    """None for a file of no use, such as a slice of a DICOM scan."""
    kind = _SUFFIXES.get(_suffix_of(path))
    # A table may hold guide points, and a DICOM file may have any name.
    contents_decide = kind in (None, Kind.DICOM, Kind.MANIFEST)
    if not contents_decide or not path.is_file():
        return kind
    if kind is Kind.MANIFEST:
        has_guide_points = _GUIDE_POINT_COLUMN.search(first_bytes(path, _TABLE_HEADER_BYTES))
        return Kind.GUIDE_POINTS if has_guide_points else Kind.MANIFEST
    has_outlines = _DICOM_CLASSES.search(first_bytes(path, _DICOM_CLASS_BYTES))
    return Kind.DICOM if has_outlines else None


def data_files_of(path: Path) -> list[Path]:
    """The files that hold the voxels of a detached header: one, a list, or a numbered series."""
    if _suffix_of(path) not in _DETACHED_HEADERS or not path.is_file():
        return []
    header = os.fsdecode(first_bytes(path, _MOST_HEADER_BYTES))
    entry = _DATA_FILE.search(header)
    if not entry:
        return []
    name = entry[1].strip()
    if name.upper() == "LOCAL":
        return []
    if name.split()[0] == "LIST":
        following_lines = header[entry.end() :].splitlines()
        return [path.parent / line.strip() for line in following_lines if line.strip()]
    series = _NUMBERED_SERIES.match(name)
    if series:
        pattern = glob.escape(series["before"]) + "*" + glob.escape(series["after"])
        return sorted(path.parent.glob(pattern))
    return [path.parent / name]


def why_unusable(path: Path) -> str:
    """The reason to give for a file of a folder in which `kind_of` finds no subject."""
    if path.name.lower().endswith(_ARCHIVES):
        return "an archive; unpack it to register what it holds"
    if advice := _TO_CONVERT.get(path.suffix.lower()):
        return advice
    if kind_of(path) is Kind.MANIFEST:
        return "a table or text; if it is a manifest, give it as the input"
    if path.is_file():
        has_preamble = first_bytes(path, _DICOM_PREAMBLE_BYTES).endswith(b"DICM")
        if has_preamble or _suffix_of(path) == ".dcm":
            return SCAN_SLICE
    return "not a label map, surface or contour file"
