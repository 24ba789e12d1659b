"""Telling from their names which files of one folder make up one subject."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..runtime.errors import InputError
from .kinds import Kind, kind_of, stem_of
from .part_names import SplitName, marks_of, telling_words
from .resolving import MOST_LABELS
from .schemes import Scheme
from .subject_files import Files, SubjectFiles
from .vocabulary import meaning_of_name, names_something_else, names_whole_heart

PassOver = Callable[[Path, str], None]  # hears of a file or folder that is not used, and why

_CURVE_NUMBER = re.compile(r"[\W_]*(slice)?[\W_]*\d+$", re.IGNORECASE)  # ends the name of one of a part's many curves
_NUMBERED_EXPORT = re.compile(r"(segment(ation)?|model|label)[\W_]*\d+", re.IGNORECASE)
_WHOLE_SUBJECTS = (Kind.DICOM, Kind.GUIDE_POINTS, Kind.CVI42)


class _Group(NamedTuple):
    """The files of one subject."""

    names: dict[Path, SplitName | None]  # None for a file that names no part, and so is a subject by itself
    owner: str = ""  # what comes before the part in the files' names
    variant: str = ""  # what comes after it, and tells this subject from another of that owner

    @property
    def is_of_parts_alone(self) -> bool:
        """As aorta.nii.gz is."""
        return any(name and not (name.before or name.after) for name in self.names.values())

    @property
    def files(self) -> Files:
        """A lone file keeps its part only if that ends its name, which its fingerprint relies on."""
        is_lone = len(self.names) == 1
        return {path: name.part if name and not (is_lone and name.after) else "" for path, name in self.names.items()}


def subjects_of_one_folder(
    files: list[Path], scheme: Scheme, pass_over: PassOver, *, is_one: bool
) -> list[SubjectFiles]:
    """Files that are named only after parts make the folder a subject. Its other files may be other organs."""
    groups = _groups(files, scheme)
    parts = next((group.files for group in groups if group.is_of_parts_alone), None)
    if not parts:
        return subjects_of_files(files, scheme)

    has_chambers = any(scheme.anatomy.shows_a_chamber(scheme.of_names(part) or ()) for part in parts.values())
    files_of_others: list[Path] = []
    for group in groups:
        first_file = next(iter(group.names))
        if group.is_of_parts_alone:
            continue
        if names_whole_heart(stem_of(first_file)) and _is_outline_of_all(first_file, parts):
            if has_chambers or not scheme.anatomy.is_heart:
                pass_over(first_file, "the heart as a whole, beside files that are named after its parts")
            else:
                parts[first_file] = stem_of(first_file)  # so that reading says that the chambers are missing
        elif not is_one and _is_another_subject(first_file):
            files_of_others += group.names
        else:
            for file in group.names:
                pass_over(file, _why_beside_parts(group.names[file]))
    if files_of_others:
        return subjects_of_files(sorted([*parts, *files_of_others]), scheme)
    folder = files[0].absolute().parent
    return [SubjectFiles(id=folder.name, files=parts, scheme=scheme, source=str(folder))]


def _is_outline_of_all(file: Path, parts: Files) -> bool:
    """Whether a file with the heart in its name has nothing else there, and is of the same kind as the parts."""
    return not telling_words(stem_of(file).lower().replace("whole", "")) and kind_of(file) is kind_of(next(iter(parts)))


def _why_beside_parts(name: SplitName | None) -> str:
    if name:
        return "another version of a part, or another subject's; give it a folder of its own to register it"
    return "taken for a scan or another organ, beside files that are named after parts"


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
        return is_numbered or kind in _WHOLE_SUBJECTS
    label_count = _label_count(file)
    if label_count == 1:
        return is_numbered
    return 1 < label_count <= MOST_LABELS


def _label_count(file: Path) -> int:
    """Zero for an image that cannot be read as labels."""
    from .images import read_image  # slow to load, and seldom needed to find subjects

    try:
        image = read_image(file)
        return sum(len(image.labels(layer)) for layer in range(len(image.layers)))
    except (InputError, OSError):
        return 0


def subjects_of_files(files: list[Path], scheme: Scheme) -> list[SubjectFiles]:
    """Files of one folder as subjects. Those named after parts of the same subject go together."""
    folder = files[0].absolute().parent
    subjects = []
    for group in _groups(files, scheme):
        if len(group.names) == 1:
            (only_file,) = group.names
            name = stem_of(only_file)
        else:
            name = "_".join(filter(None, [group.owner or folder.name, group.variant]))
        subjects.append(SubjectFiles(id=name, files=group.files, scheme=scheme, source=str(folder)))
    return subjects


def _groups(files: list[Path], scheme: Scheme) -> list[_Group]:
    """In the order of their first files."""
    groups = []
    names_by_owner: defaultdict[str, dict[Path, SplitName]] = defaultdict(dict)
    for file in files:
        name = _split_name(file, scheme)
        if name:
            names_by_owner[name.before][file] = name
        else:
            groups.append(_Group({file: None}))
    for owner, names in _with_numbered_exports_joined(names_by_owner).items():
        groups += _groups_of_owner(owner, names)
    positions = {file: position for position, file in enumerate(files)}
    return sorted(groups, key=lambda group: positions[next(iter(group.names))])


def _with_numbered_exports_joined(names_by_owner: dict[str, dict[Path, SplitName]]) -> dict[str, dict[Path, SplitName]]:
    """In Model_1_LV and Model_2_RV, the numbers are the labels' and not two subjects'."""
    numbered = [owner for owner in names_by_owner if _NUMBERED_EXPORT.fullmatch(owner)]
    names = {file: name for owner in numbered for file, name in names_by_owner[owner].items()}
    parts = {meaning_of_name(name.part) for name in names.values()}
    if not 1 < len(numbered) == len(names) == len(parts) or "" in names_by_owner:
        return names_by_owner
    return {owner: files for owner, files in names_by_owner.items() if owner not in numbered} | {"": names}


def _groups_of_owner(owner: str, names: dict[Path, SplitName]) -> list[_Group]:
    """The words after a part divide an owner's files only as far as they must.

    LV, RV_repaired and LA_1 are one subject. LV_ED and RV_ES are two, and so are LV and LV_smoothed.
    """
    by_variant = _divided(names, lambda name: telling_words(name.after))
    marks = [marks_of(name.after) for name in names.values()]
    if _has_digit(owner):  # which is then the subject's number, so that those after the parts are the labels'
        marks = [frozenset(word for word in words if not word.isdecimal()) for words in marks]
    distinct_marks = set(marks) - {frozenset()}
    if len(by_variant) > 1 and len(distinct_marks) <= 1 and not _repeats_a_part(names):
        return [_Group(dict(names), owner)]
    groups = []
    for variant, members in by_variant.items():
        versions = _divided(members, lambda name: name.after) if _repeats_a_part(members) else {variant: members}
        groups += [_Group(dict(files), owner, version) for version, files in versions.items()]
    return groups


def _divided(names: dict[Path, SplitName], key: Callable[[SplitName], str]) -> dict[str, dict[Path, SplitName]]:
    divided: defaultdict[str, dict[Path, SplitName]] = defaultdict(dict)
    for file, name in names.items():
        divided[key(name)][file] = name
    return divided


def _repeats_a_part(names: dict[Path, SplitName]) -> bool:
    """Whether one part's name comes with different words after it."""
    versions = {(meaning_of_name(name.part), name.after) for name in names.values()}
    return len(versions) > len({part for part, _ in versions})


def _split_name(path: Path, scheme: Scheme) -> SplitName | None:
    kind = kind_of(path)
    stem = _CURVE_NUMBER.sub("", stem_of(path)) if kind is Kind.MARKUPS else stem_of(path)
    name = scheme.split(stem)
    is_whole_subject = name and name.after and kind not in (Kind.IMAGE, Kind.SURFACE, Kind.MARKUPS)
    return None if is_whole_subject else name


def _has_digit(text: str) -> bool:
    return bool(re.search(r"\d", text))
