"""Which folders are one source. A folder for each patient does not make a source of each."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from .kinds import stem_of
from .subject_files import SubjectFiles

_PATIENT = re.compile(r"sub-[a-z\d]+|(patient|pat|pt|p|subject|subj|sub|case)[-_ ]?\d+", re.IGNORECASE)
_PATIENT_LEVELS = 3  # as in BIDS: sub-01/ses-1/anat
_FEW = 4  # subjects in one patient's folder, such as two phases of two visits


def with_sources(subjects: list[SubjectFiles]) -> list[SubjectFiles]:
    """Subjects that no manifest lists get the folder above their patient's, where there is one."""
    unlisted = [subject for subject in subjects if not subject.in_manifest]
    tree = _FolderTree(unlisted)
    places = {subject.source for subject in unlisted}
    sources = {place: tree.source_of(place) for place in places}
    return [
        subject if subject.in_manifest else replace(subject, source=sources[subject.source]) for subject in subjects
    ]


class _FolderTree:
    """Tells the folders of patients from those of sites, by the names of the subjects under each."""

    def __init__(self, subjects: list[SubjectFiles]) -> None:
        self._names_under: defaultdict[Path, list[str]] = defaultdict(list)
        for subject in subjects:
            name = stem_of(subject.first_file)
            for folder in _upwards_from(subject.source):
                self._names_under[folder].append(name)

        # This counts the small subfolders of each folder that name their files in each way.
        self._pattern_counts: Counter[tuple[Path, tuple[str, ...]]] = Counter()
        for folder, names in self._names_under.items():
            if len(names) <= _FEW:
                self._pattern_counts[folder.parent, _pattern(folder, names)] += 1

    def source_of(self, place: str) -> str:
        """The folder above the outermost patient's folder around `place`, or else `place` itself."""
        source = place
        for level, folder in enumerate(_upwards_from(place)):
            is_named_as_patient = level < _PATIENT_LEVELS and _PATIENT.fullmatch(folder.name)
            if self._is_one_of_many(folder) or is_named_as_patient:
                source = str(folder.parent)
        return source

    def _is_one_of_many(self, folder: Path) -> bool:
        """Whether it holds one subject, or a few that are named as in a folder beside it."""
        names = self._names_under[folder]
        is_alone = len(names) == len(self._names_under[folder.parent])
        if len(names) > _FEW or is_alone:
            return False
        if len(names) == 1:
            return True
        pattern = _pattern(folder, names)
        is_repeated = self._pattern_counts[folder.parent, pattern] > 1
        differs_by_more_than_numbers = len(set(pattern)) > 1
        if is_repeated and differs_by_more_than_numbers:
            return True
        return _lends_its_name(folder, names)


def _upwards_from(place: str) -> list[Path]:
    folder = Path(os.path.normpath(place))
    return [folder, *folder.parents]


def _pattern(folder: Path, names: list[str]) -> tuple[str, ...]:
    """The files' names without the folder's and without numbers: ED and ES, for smith/smith_ED and smith_ES."""
    remainders = []
    for name in names:
        without_folder = name.replace(folder.name, "")
        letters = re.sub(r"[\d\W_]", "", without_folder)
        remainders.append(letters.lower())
    return tuple(sorted(remainders))


def _lends_its_name(folder: Path, names: list[str]) -> bool:
    """Whether it is a numbered folder whose name all its files bear, as in A0S9V9/A0S9V9_frame01."""
    is_numbered = bool(re.search(r"\d", folder.name))
    return is_numbered and all(folder.name in name for name in names)
