"""Telling from their names which files of one folder make up one subject."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..runtime.errors import InputError
from .kinds import Kind, kind_of, stem_of
from .schemes import Scheme
from .subject_files import SubjectFiles
from .vocabulary import names_something_else

PassOver = Callable[[Path, str], None]  # hears of a file or folder that is not used, and why
Files = dict[Path, str]  # each with the part that its name gives, or ""

_MOST_LABELS = 200  # an image with more values is a scan
_WORD = re.compile(r"[^\W_]+")
_CURVE_NUMBER = re.compile(r"[\W_]*(slice)?[\W_]*\d+$", re.IGNORECASE)  # ends the name of one of a part's many curves


class _GroupKey(NamedTuple):
    """What the files of one subject share."""

    owner: str  # what comes before the part in a file's name
    whole_file: Path | None  # a file that names no part is a subject by itself


_PARTS_ALONE = _GroupKey(owner="", whole_file=None)  # as for aorta.nii.gz


def subjects_of_one_folder(
    files: list[Path], scheme: Scheme, pass_over: PassOver, *, is_one: bool
) -> list[SubjectFiles]:
    """Files that are named only after parts make the folder a subject. Its other files may be other organs."""
    groups = _groups(files, scheme)
    parts = groups.pop(_PARTS_ALONE, None)
    if not parts:
        return subjects_of_files(files, scheme)

    files_of_others: list[Path] = []
    for group in groups.values():
        first_file = next(iter(group))
        if not is_one and _is_another_subject(first_file):
            files_of_others += group
            continue
        for file in group:
            pass_over(file, "taken for a scan or another organ, beside files that are named after parts")
    if files_of_others:
        return subjects_of_files(sorted([*parts, *files_of_others]), scheme)
    folder = files[0].absolute().parent
    return [SubjectFiles(id=folder.name, files=parts, scheme=scheme, source=str(folder))]


def _is_another_subject(file: Path) -> bool:
    """Other organs have names and one label each. Subjects are numbered, or have several labels."""
    name = stem_of(file)
    kind = kind_of(file)
    folder_name = file.absolute().parent.name
    is_named_after_folder = folder_name == name or folder_name in re.split(r"[\W_]", name)
    if names_something_else(name) or is_named_after_folder:
        return False
    is_numbered = _has_digit(name)
    if kind is not Kind.IMAGE:
        return is_numbered or kind in (Kind.DICOM, Kind.GUIDE_POINTS)
    label_count = _label_count(file)
    if label_count == 1:
        return is_numbered
    return 1 < label_count <= _MOST_LABELS


def _label_count(file: Path) -> int:
    """Zero for an image that cannot be read as labels."""
    from .images import read_image  # SimpleITK is slow to load, and seldom needed to find subjects

    try:
        image = read_image(file)
        return sum(len(image.labels(layer)) for layer in range(len(image.layers)))
    except (InputError, OSError):
        return 0


def subjects_of_files(files: list[Path], scheme: Scheme) -> list[SubjectFiles]:
    """Files of one folder as subjects. Those named after parts of the same subject go together."""
    folder = files[0].absolute().parent
    subjects = []
    for key, members in _groups(files, scheme).items():
        if len(members) == 1:
            (only_file,) = members
            name = stem_of(only_file)
        else:
            name = key.owner or folder.name
        subjects.append(SubjectFiles(id=name, files=members, scheme=scheme, source=str(folder)))
    return subjects


def _groups(files: list[Path], scheme: Scheme) -> dict[_GroupKey, Files]:
    groups: defaultdict[_GroupKey, Files] = defaultdict(dict)
    for file in files:
        owner, part = _split_name(file, scheme)
        key = _GroupKey(owner, whole_file=None if part else file)
        groups[key][file] = part
    return groups


def _split_name(path: Path, scheme: Scheme) -> tuple[str, str]:
    """A file name as (subject, part): "p01_left_atrium" gives ("p01", "left_atrium"). The part may be ""."""
    stem = stem_of(path)
    if kind_of(path) is Kind.MARKUPS:
        stem = _CURVE_NUMBER.sub("", stem)
    for word in _WORD.finditer(stem):
        ending = stem[word.start() :]
        if _names_a_part(ending, scheme):
            owner = stem[: word.start()].rstrip("_-. ")
            return owner, ending
    return stem_of(path), ""


def _names_a_part(text: str, scheme: Scheme) -> bool:
    """A number is taken for a subject's, unless it is within a name that the user stated."""
    if text.lower() in scheme.meanings and not text.isdigit():
        return True
    return not _has_digit(text) and bool(scheme.of_names(text))


def _has_digit(text: str) -> bool:
    return bool(re.search(r"\d", text))
