"""Files that name the numbers in label maps: nnU-Net's dataset.json, and ITK-SNAP's and Slicer's colour tables."""

import re
from contextlib import suppress
from pathlib import Path

from ..runtime.errors import InputError
from ..runtime.tables import read_json, read_table, read_text
from .kinds import stem_of

type LabelNames = dict[int, str]

DATASET_FILE = "dataset.json"
TABLE_SUFFIXES = (".json", ".ctbl", ".label", ".txt", ".csv")
_MOST_BYTES = 2**23
_SLICER_ENDING = re.compile(r"(-label)?_ColorTable$", re.IGNORECASE)  # of a table that Slicer saves with a label map

# A line of a colour table has a number, a name and a colour. ITK-SNAP puts the name last, and Slicer second.
_NAMED_LINES = (
    re.compile(r'(?P<value>\d+)(?:\s+[\d.]+){6}\s+"(?P<name>.*)"'),
    re.compile(r"(?P<value>\d+)\s+(?P<name>\S*[^\W\d]\S*)(?:\s+[\d.]+){4}"),
)


def read_label_names(path: Path) -> LabelNames:
    if not path.is_file():
        raise InputError("there is no such file. Check the path.")
    if path.stat().st_size > _MOST_BYTES:
        names = {}
    elif path.suffix.lower() == ".json":
        names = _names_in_dataset(path)
    elif path.suffix.lower() == ".csv":
        rows = read_table(path, ["labelvalue", "name"]).values()
        names = {_number_in(row["labelvalue"]): row["name"] for row in rows}
    else:
        names = _names_in_lines(read_text(path))
    names = {value: name for value, name in names.items() if value and name.strip()}
    if not names:
        raise InputError("it names no labels. Give nnU-Net's dataset.json, or a colour table of ITK-SNAP or Slicer.")
    return names


def _names_in_dataset(path: Path) -> LabelNames:
    """nnU-Net 1 maps numbers to names. Version 2 maps names to numbers, or to lists of them for overlapping regions."""
    contents = read_json(path)
    labels = contents.get("labels") if isinstance(contents, dict) else None
    if not isinstance(labels, dict):
        return {}
    names = {}
    for key, entry in labels.items():
        if key.isdecimal():
            names[int(key)] = str(entry)
        else:
            names[_number_in(str(entry).strip("[]"))] = key
    return names


def _number_in(text: str) -> int:
    """0, which is no label, unless it is one whole number."""
    digits = text.removesuffix(".0")
    return int(digits) if digits.isdecimal() else 0


def _names_in_lines(text: str) -> LabelNames:
    names = {}
    for line in text.splitlines():
        for pattern in _NAMED_LINES:
            if entry := pattern.fullmatch(line.strip()):
                names[int(entry["value"])] = entry["name"]
    return names


class TableFinder:
    """Finds the table that belongs to a label map. It reads each folder once."""

    def __init__(self) -> None:
        self._tables_by_folder: dict[Path, dict[Path, LabelNames]] = {}

    def names_for(self, image: Path) -> LabelNames:
        """From the table that is named after the image, or else its folder's, or else nnU-Net's in the folder above.

        Tables that disagree name nothing.
        """
        folder = image.absolute().parent
        tables = self._tables_in(folder)
        image_name = stem_of(image).removesuffix("-label")
        namesakes = {path: names for path, names in tables.items() if _SLICER_ENDING.sub("", path.stem) == image_name}
        # Slicer numbers each export by itself, so its table says nothing about another label map.
        shared = {path: names for path, names in tables.items() if not _SLICER_ENDING.search(path.stem)}
        found = list((namesakes or shared or _readable([folder.parent / DATASET_FILE])).values())
        return found[0] if found and all(names == found[0] for names in found) else {}

    def _tables_in(self, folder: Path) -> dict[Path, LabelNames]:
        if folder not in self._tables_by_folder:
            candidates = [path for path in sorted(folder.glob("[!.]*")) if _may_be_table(path)]
            self._tables_by_folder[folder] = _readable(candidates)
        return self._tables_by_folder[folder]


def is_label_table(path: Path) -> bool:
    return _may_be_table(path) and bool(_readable([path]))


def _may_be_table(path: Path) -> bool:
    suffix = path.suffix.lower()
    return path.name.lower() == DATASET_FILE if suffix == ".json" else suffix in TABLE_SUFFIXES


def _readable(paths: list[Path]) -> dict[Path, LabelNames]:
    tables = {}
    for path in paths:
        with suppress(InputError, OSError):  # most text files are something else
            tables[path] = read_label_names(path)
    return tables
