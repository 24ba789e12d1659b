"""From the files, folders and manifests that a user names to a list of subjects."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..runtime.errors import InputError, blaming
from ..runtime.files import file_stem
from .folders import subjects_in_folder
from .gathering import PassOver, subjects_of_files
from .kinds import Kind, kind_of
from .label_tables import TableFinder, is_label_table, read_label_names
from .manifests import subjects_in_manifest
from .schemes import ANY_OTHER, Scheme
from .sources import with_sources
from .subject_files import SubjectFiles

MOST_SUBJECTS = 100_000
_MOST_ID_BYTES = 200  # a file's name may have 255, and needs some for its ending


def find_subjects(
    inputs: Iterable[Path], scheme: Scheme, pass_over: PassOver = lambda path, reason: None
) -> list[SubjectFiles]:
    """`pass_over` hears of every file or folder among the inputs that no subject uses."""
    subjects = []
    loose_files: dict[Path, list[Path]] = {}  # by folder, since several may be the parts of one subject
    paths = list(dict.fromkeys(inputs))
    for table in [path for path in paths if is_label_table(path)]:
        scheme = _with_given_table(scheme, table)
        paths.remove(table)
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        if path.is_dir():
            subjects += subjects_in_folder(path, scheme, pass_over)
        elif kind_of(path) is Kind.MANIFEST:
            with blaming(path):
                subjects += subjects_in_manifest(path, scheme, pass_over)
        else:
            loose_files.setdefault(path.parent, []).append(path)
    for files in loose_files.values():
        subjects += subjects_of_files(files, scheme)
    return _checked(with_sources(_with_found_tables(subjects)))


def _with_given_table(scheme: Scheme, table: Path) -> Scheme:
    names = read_label_names(table)
    if scheme.label_names not in ({}, names):
        raise InputError(f"{table}: it is a second table of labels. Give each subject's in a manifest's labels column.")
    return replace(scheme, label_names=names)


def _with_found_tables(subjects: list[SubjectFiles]) -> list[SubjectFiles]:
    """The numbers in a label map that the user has not explained take their names from a table that lies with it."""
    finder = TableFinder()
    named = []
    for subject in subjects:
        scheme = subject.scheme
        is_label_map = list(subject.files.values()) == [""] and kind_of(subject.first_file) is Kind.IMAGE
        if is_label_map and not scheme.label_names and ANY_OTHER not in scheme.meanings:
            scheme = replace(scheme, label_names=finder.names_for(subject.first_file))
        named.append(replace(subject, scheme=scheme))
    return named


def _checked(subjects: list[SubjectFiles]) -> list[SubjectFiles]:
    if not subjects:
        raise InputError("No subjects were given. Name at least one file, folder or manifest.")
    if len(subjects) > MOST_SUBJECTS:
        raise InputError(f"There are more than {MOST_SUBJECTS:,} subjects. Register them into several studies.")
    # An id loses its outer spaces, as it would when it is read back from a table.
    subjects = [replace(subject, id=subject.id.strip() or "subject") for subject in subjects]
    first_with_id: dict[str, SubjectFiles] = {}
    for subject in subjects:
        with blaming(subject.place):
            check_id(subject.id)
        # Some file systems ignore case, and an id becomes a file's name.
        first = first_with_id.setdefault(subject.id.casefold(), subject)
        if first is not subject:
            raise InputError(
                f"{first.place} and {subject.place} share the id '{subject.id}'. Set their ids in a manifest."
            )
    return subjects


def check_id(subject_id: str) -> None:
    if not subject_id:
        raise InputError("its id is empty. Give it one.")
    if len(file_stem(subject_id).encode()) > _MOST_ID_BYTES:
        raise InputError("its id is too long for a file name. Give it a shorter one.")
