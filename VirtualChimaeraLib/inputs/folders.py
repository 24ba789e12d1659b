"""Finding the subjects in a tree of folders, and accounting for every other file there."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..runtime.archive import is_description
from ..runtime.errors import InputError
from .kinds import Kind, data_files_of, kind_of, stem_of, why_unusable
from .schemes import Scheme, names_something_else
from .subject_files import SubjectFiles

PassOver = Callable[[Path, str], None]  # hears of a file or folder that is not used, and why
Files = dict[Path, str]  # each with the part that its name gives, or ""

UNREACHABLE = "cannot be opened"
_RESULTS = ("study.json", "model.json", "provenance.json", "manifest.json", "metrics.json", "experiment.json")
_MOST_LABELS = 200  # an image with more values is a scan


def subjects_in_folder(root: Path, scheme: Scheme, pass_over: PassOver, *, is_one: bool = False) -> list[SubjectFiles]:
    """With `is_one`, the folder is said to be one subject's."""
    reasons = Counter[str]()

    def note(path: Path, reason: str) -> None:
        reasons[reason] += 1
        pass_over(path, reason)

    found = []
    for files in _listings(root, note):
        found += _subjects_of_one_folder(files, scheme, note, is_one)
    if not found:
        others = "".join(f" Passed over ({count}): {reason}." for reason, count in reasons.most_common(3))
        raise InputError(
            f"{root}: holds no label maps, contours or surfaces. Check the path, or name a manifest.{others}"
        )
    # Where every patient's folder holds the same name, such as seg.nii.gz or segmentations/, that folder is the id.
    folders = [next(iter(subject.files)).parent.relative_to(root).parts for subject in found]
    uses, tops = Counter(subject.id for subject in found), Counter(parts[:1] for parts in folders)
    for index, (subject, parts) in enumerate(zip(found, folders, strict=True)):
        if parts and tops[parts[:1]] == 1 and (uses[subject.id] > 1 or subject.id == parts[-1]):
            found[index] = replace(subject, id=parts[0])
        elif parts and uses[subject.id] > 1:
            found[index] = replace(subject, id="_".join(dict.fromkeys((*parts, subject.id))))
    return [replace(subject, listed_by=root) for subject in found]


def _listings(root: Path, pass_over: PassOver) -> Iterator[list[Path]]:
    """The usable files of each folder in a tree. Links are followed, once each."""
    visited = {root.resolve()}

    def unreadable(error: OSError) -> None:
        pass_over(Path(error.filename), f"{UNREACHABLE} ({error.strerror})")

    def is_entered(folder: Path) -> bool:
        if folder.name.startswith((".", "__MACOSX")):
            pass_over(folder, "hidden")
        elif os.access(folder, os.X_OK) and any(is_description(folder / marker) for marker in _RESULTS):
            pass_over(folder, "a result of VirtualChimaera")
        elif folder.resolve() in visited or root.resolve().is_relative_to(folder.resolve()):
            pass_over(folder, "a link to a folder that is searched already, or that holds this one")
        else:
            visited.add(folder.resolve())
            return True
        return False

    for parent, folders, names in os.walk(root, onerror=unreadable, followlinks=True):
        folders[:] = [name for name in sorted(folders) if is_entered(Path(parent, name))]
        if usable := _usable([Path(parent, name) for name in sorted(names)], pass_over):
            yield usable


def _usable(files: list[Path], pass_over: PassOver) -> list[Path]:
    usable, others, voxels = [], {}, set()
    for file in files:
        try:
            if file.name.startswith("."):
                others[file] = "hidden"
            elif not file.exists():
                others[file] = f"{UNREACHABLE} (a link that leads nowhere)"
            elif kind_of(file) in (None, Kind.MANIFEST):
                others[file] = why_unusable(file)
            else:
                voxels.update(data_files_of(file))
                usable.append(file)
        except OSError as error:
            others[file] = f"{UNREACHABLE} ({error.strerror})"
    for file, reason in others.items():
        if file not in voxels:
            pass_over(file, reason)
    return usable


def _subjects_of_one_folder(files: list[Path], scheme: Scheme, pass_over: PassOver, is_one: bool) -> list[SubjectFiles]:
    """Files that are named only after parts make the folder a subject. Its other files may be other organs."""
    folder, groups = files[0].absolute().parent, _groups(files, scheme)
    if not (parts := groups.pop(("", None), None)):
        return subjects_of_files(files, scheme)
    of_others: list[Path] = []
    for group in groups.values():
        if not is_one and _is_another_subject(next(iter(group)), scheme):
            of_others += group
        else:
            for file in group:
                pass_over(file, "taken for a scan or another organ, beside files that are named after parts")
    if of_others:
        return subjects_of_files(sorted([*parts, *of_others]), scheme)
    return [SubjectFiles(folder.name, parts, scheme, str(folder))]


def _is_another_subject(file: Path, scheme: Scheme) -> bool:
    """Other organs have names and one label each. Subjects are numbered, or have several labels."""
    name, kind = stem_of(file), kind_of(file)
    if names_something_else(name) or file.absolute().parent.name in (name, *re.split(r"[\W_]", name)):
        return False
    is_numbered = bool(re.search(r"\d", name))
    if kind is not Kind.IMAGE:
        return is_numbered or kind in (Kind.DICOM, Kind.GUIDE_POINTS)
    from .images import read_image

    with suppress(InputError, OSError):
        image = read_image(file)
        labels = sum(len(image.labels(layer)) for layer in range(len(image.layers)))
        return 1 < labels <= _MOST_LABELS or (labels == 1 and is_numbered)
    return False


def subjects_of_files(files: list[Path], scheme: Scheme) -> list[SubjectFiles]:
    """Files of one folder as subjects. Those named after parts of the same subject go together."""
    folder, subjects = files[0].absolute().parent, []
    for (owner, _), members in _groups(files, scheme).items():
        name = stem_of(next(iter(members))) if len(members) == 1 else owner or folder.name
        subjects.append(SubjectFiles(name, members, scheme, str(folder)))
    return subjects


def _groups(files: list[Path], scheme: Scheme) -> dict[tuple[str, Path | None], Files]:
    groups = defaultdict[tuple[str, Path | None], Files](dict)
    for file in files:
        owner, part = _split_name(file, scheme)
        groups[owner, None if part else file][file] = part
    return groups


def _split_name(path: Path, scheme: Scheme) -> tuple[str, str]:
    """A file name as (subject, part): "p01_left_atrium" gives ("p01", "left_atrium"). The part may be ""."""
    stem = stem_of(path)
    if kind_of(path) is Kind.MARKUPS:
        stem = re.sub(r"[\W_]*(slice)?[\W_]*\d+$", "", stem, flags=re.IGNORECASE)  # one of a part's many curves
    for word in re.finditer(r"[^\W_]+", stem):
        ending = stem[word.start() :]
        stated = ending.lower() in scheme.meanings and not ending.isdigit()
        if stated or (not re.search(r"\d", ending) and scheme.of_names(ending)):
            return stem[: word.start()].rstrip("_-. "), ending
    return stem_of(path), ""
