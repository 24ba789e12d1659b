"""Which folders are one source. A folder for each patient does not make a source of each."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

from .kinds import stem_of
from .subject_files import SubjectFiles

_PATIENT = re.compile(r"sub-[a-z\d]+|(patient|pat|pt|p|subject|subj|sub|case)[-_ ]?\d+", re.IGNORECASE)
_PATIENT_LEVELS = 3  # as in BIDS: sub-01/ses-1/anat
_FEW = 4  # subjects in one patient's folder, such as two phases of two visits


def with_sources(subjects: list[SubjectFiles]) -> list[SubjectFiles]:
    """Subjects that no manifest lists get the folder above their patient's, where there is one."""
    names = defaultdict[Path, list[str]](list)  # of the subjects anywhere under each folder
    for subject in subjects:
        if not subject.in_manifest:
            own = Path(os.path.normpath(subject.source))
            for folder in (own, *own.parents):
                names[folder].append(stem_of(next(iter(subject.files))))
    patterns = Counter((folder.parent, _pattern(folder, own)) for folder, own in names.items() if len(own) <= _FEW)

    def is_one_of_many(folder: Path) -> bool:
        """It holds one subject, or a few that are named as in a folder beside it."""
        own = names[folder]
        if len(own) > _FEW or len(own) == len(names[folder.parent]):
            return False
        pattern = _pattern(folder, own)
        return (
            len(own) == 1 or (patterns[folder.parent, pattern] > 1 and len(set(pattern)) > 1) or _is_named(folder, own)
        )

    @cache
    def source_of(place: str) -> str:
        own = Path(os.path.normpath(place))
        patients = [
            folder
            for level, folder in enumerate((own, *own.parents))
            if is_one_of_many(folder) or (level < _PATIENT_LEVELS and _PATIENT.fullmatch(folder.name))
        ]
        return str(patients[-1].parent) if patients else place

    return [s if s.in_manifest else replace(s, source=source_of(s.source)) for s in subjects]


def _pattern(folder: Path, names: list[str]) -> tuple[str, ...]:
    """The files' names without the folder's own and without numbers: ED and ES, for smith/smith_ED and smith_ES."""
    return tuple(sorted(re.sub(r"[\d\W_]", "", name.replace(folder.name, "")).lower() for name in names))


def _is_named(folder: Path, names: list[str]) -> bool:
    """As in A0S9V9/A0S9V9_frame01: a numbered folder whose name all its files bear."""
    return bool(re.search(r"\d", folder.name)) and all(folder.name in name for name in names)
