"""Finding the subjects in a tree of folders, and accounting for every other file there."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..runtime.archive import is_description
from ..runtime.errors import InputError
from .gathering import PassOver, subjects_of_one_folder
from .kinds import SCAN_SLICE, Kind, data_files_of, kind_of, why_unusable
from .label_tables import DATASET_FILE, is_label_table, read_label_names
from .schemes import Scheme
from .subject_files import SubjectFiles
from .vocabulary import names_something_else

UNREACHABLE = "cannot be opened"
_RESULTS = ("study.json", "model.json", "provenance.json", "manifest.json", "metrics.json", "experiment.json")
_SCAN_FOLDERS = ("imagesTr", "imagesTs")
_NAMED_AS_LABELS = re.compile(r"seg|mask|label|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_MOST_REASONS = 3  # in the message about a folder without subjects


def subjects_in_folder(root: Path, scheme: Scheme, pass_over: PassOver, *, is_one: bool = False) -> list[SubjectFiles]:
    """With `is_one`, the folder is said to be one subject's."""
    reasons = Counter[str]()
    workspace_folders: set[Path] = set()

    def note(path: Path, reason: str) -> None:
        if reason == SCAN_SLICE and not workspace_folders.isdisjoint(path.parents):
            return  # a workspace's contours are placed by these
        reasons[reason] += 1
        pass_over(path, reason)

    found = []
    for listing in _listings(root, note):
        workspace_folders.update(file.parent for file in listing if file.suffix.lower() == ".cvi42wsx")
        files = _usable(listing, note)
        if not files:
            continue
        found += subjects_of_one_folder(files, scheme, note, is_one=is_one)
    if not found:
        message = f"{root}: holds no label maps, contours or surfaces. Check the path, or name a manifest."
        for reason, count in reasons.most_common(_MOST_REASONS):
            message += f" Passed over ({count}): {reason}."
        raise InputError(message)
    ids = _ids_of(found, root)
    return [replace(subject, id=subject_id, listed_by=root) for subject, subject_id in zip(found, ids, strict=True)]


def _ids_of(subjects: list[SubjectFiles], root: Path) -> list[str]:
    """Where every patient's folder holds the same name, such as seg.nii.gz or segmentations/, that folder is the id."""
    routes = [subject.first_file.parent.relative_to(root).parts for subject in subjects]  # folders, from the root down
    id_counts = Counter(subject.id for subject in subjects)
    top_folder_counts = Counter(route[0] for route in routes if route)
    ids = []
    for subject, route in zip(subjects, routes, strict=True):
        if not route:
            ids.append(subject.id)
            continue
        is_shared = id_counts[subject.id] > 1
        is_named_after_folder = subject.id == route[-1]
        is_alone_in_top_folder = top_folder_counts[route[0]] == 1
        if is_alone_in_top_folder and (is_shared or is_named_after_folder):
            ids.append(route[0])
        elif is_shared:
            distinct_names = dict.fromkeys((*route, subject.id))
            ids.append("_".join(distinct_names))
        else:
            ids.append(subject.id)
    return ids


def _listings(root: Path, pass_over: PassOver) -> Iterator[list[Path]]:
    """The files of each folder in a tree. Links are followed, once each."""
    visited = {root.resolve()}

    def note_unreadable(error: OSError) -> None:
        pass_over(Path(error.filename), f"{UNREACHABLE} ({error.strerror})")

    for parent, subfolders, file_names in os.walk(root, onerror=note_unreadable, followlinks=True):
        entered = []
        for name in sorted(subfolders):
            folder = Path(parent, name)
            reason = _why_not_entered(folder, root, visited)
            if reason:
                pass_over(folder, reason)
            else:
                visited.add(folder.resolve())
                entered.append(name)
        subfolders[:] = entered  # which is how os.walk is told where to go

        yield [Path(parent, name) for name in sorted(file_names)]


def _why_not_entered(folder: Path, root: Path, visited: set[Path]) -> str | None:
    if folder.name.startswith((".", "__MACOSX")):
        return "hidden"
    if os.access(folder, os.X_OK) and any(is_description(folder / marker) for marker in _RESULTS):
        return "a result of VirtualChimaera"
    if folder.name in _SCAN_FOLDERS and (folder.parent / DATASET_FILE).is_file():
        return "the scans of an nnU-Net data set"
    target = folder.resolve()
    if target in visited or root.resolve().is_relative_to(target):
        return "a link to a folder that is searched already, or that holds this one"
    return None


def _usable(files: list[Path], pass_over: PassOver) -> list[Path]:
    """The files that may hold a subject. The others are passed over, unless they serve one of those."""
    usable = []
    reasons = {}
    data_files = set()
    for file in files:
        try:
            if file.name.startswith("."):
                reasons[file] = "hidden"
            elif not file.exists():
                reasons[file] = f"{UNREACHABLE} (a link that leads nowhere)"
            elif is_label_table(file):
                continue  # it names the labels of the others
            elif file.name.lower() == DATASET_FILE:
                reasons[file] = _why_no_table(file)
            elif _is_scan(file):
                reasons[file] = "a scan, and no label map"
            elif kind_of(file) in (None, Kind.MANIFEST):
                reasons[file] = why_unusable(file)
            else:
                data_files.update(data_files_of(file))
                usable.append(file)
        except OSError as error:
            reasons[file] = f"{UNREACHABLE} ({error.strerror})"
    for file, reason in reasons.items():
        if file not in data_files:
            pass_over(file, reason)
    return usable


def _why_no_table(file: Path) -> str:
    try:
        read_label_names(file)
    except InputError as error:
        return str(error)
    return "a table of labels"


def _is_scan(file: Path) -> bool:
    if kind_of(file) is not Kind.IMAGE or _NAMED_AS_LABELS.search(file.name) or names_something_else(file.name):
        return False  # which spares opening most files
    from .images import looks_like_a_scan  # slow to load

    return looks_like_a_scan(file)
