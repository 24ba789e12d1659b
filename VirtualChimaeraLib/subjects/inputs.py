"""From the files, folders and manifests that a user names to a list of subjects."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError, blaming
from ..runtime.files import file_stem
from ..runtime.tables import is_missing, numbers_in, read_table
from .kinds import Kind, kind_of, stem_of
from .schemes import Scheme

Labels = str | Mapping[Any, str] | None
MOST_SUBJECTS = 100_000
_MOST_ID_BYTES = 200


@dataclass(frozen=True)
class SubjectInput:
    id: str
    files: dict[Path, str]  # each with the name of the part that its file name gives, or ""
    scheme: Scheme
    source: str  # subjects of one source are taken to be stored the same way round
    covariates: dict[str, float | str] = field(default_factory=dict)
    named_source: bool = False  # False when `source` is a path, which a study must not keep
    image: Path | None = None  # the scan, for viewing only

    @property
    def place(self) -> Path:
        """What to name in a message."""
        return next(iter(self.files)) if len(self.files) == 1 else Path(os.path.commonpath(list(self.files)))

    def fingerprint(self) -> str:
        """Changes when the files' contents or the meaning of their labels do."""
        digest = hashlib.sha256(repr(sorted(self.scheme.meanings.items())).encode())
        for path, name in self.files.items():
            data_files = [
                path.with_suffix(suffix) for suffix in (".raw", ".zraw", ".raw.gz") if path.suffix in (".mhd", ".nhdr")
            ]
            for part in filter(Path.is_file, [path, *data_files]):
                with part.open("rb") as file:
                    digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]


def find_subjects(inputs: Iterable[Path], scheme: Scheme) -> list[SubjectInput]:
    subjects, loose = [], []
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        if path.is_dir():
            subjects += _in_folder(path, scheme)
        elif kind_of(path) is Kind.MANIFEST:
            with blaming(path):
                subjects += _in_manifest(path, scheme)
        else:
            loose.append(path)
    for folder in dict.fromkeys(path.parent for path in loose):
        subjects += _grouped([path for path in dict.fromkeys(loose) if path.parent == folder], scheme, keep_all=True)
    return _checked(_with_lone_subjects_pooled(subjects))


def _in_folder(root: Path, scheme: Scheme) -> list[SubjectInput]:
    found = [subject for files in _listings(root) for subject in _grouped(files, scheme, keep_all=False)]
    if not found:
        raise InputError(f"{root}: holds no label maps, contours or surfaces. Check the path, or name a manifest.")
    # Where every patient's folder holds the same name, such as seg.nii.gz or segmentations/, that folder is the id.
    folders = [next(iter(subject.files)).parent.relative_to(root).parts for subject in found]
    uses, tops = Counter(subject.id for subject in found), Counter(parts[:1] for parts in folders)
    for index, (subject, parts) in enumerate(zip(found, folders, strict=True)):
        if parts and tops[parts[:1]] == 1 and (uses[subject.id] > 1 or subject.id == parts[-1]):
            found[index] = replace(subject, id=parts[0], source=str(root.absolute()))
        elif parts and uses[subject.id] > 1:
            found[index] = replace(subject, id="_".join(dict.fromkeys((*parts, subject.id))))
    return found


def _listings(folder: Path) -> Iterator[list[Path]]:
    """The usable files of each folder in a tree, leaving out hidden ones and the project's own studies."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name for name in folders if name[0] != "." and not Path(parent, name, "study.json").exists()
        )
        files = [Path(parent, name) for name in sorted(names) if name[0] != "."]
        if usable := [file for file in files if kind_of(file) not in (None, Kind.MANIFEST)]:
            yield usable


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


def _grouped(files: list[Path], scheme: Scheme, *, keep_all: bool) -> list[SubjectInput]:
    """Files of one folder as subjects. Those named after parts of the same subject go together."""
    folder = files[0].absolute().parent
    groups = defaultdict[tuple[str, Path | None], dict[Path, str]](dict)
    for file in files:
        owner, part = _split_name(file, scheme)
        groups[owner, None if part else file][file] = part
    if ("", None) in groups and not keep_all:  # the folder is one subject, and its other files are other organs
        return [SubjectInput(folder.name, groups["", None], scheme, str(folder.parent))]
    return [
        SubjectInput(
            stem_of(next(iter(members))) if len(members) == 1 else owner or folder.name, members, scheme, str(folder)
        )
        for (owner, _), members in groups.items()
    ]


def _in_manifest(path: Path, scheme: Scheme) -> list[SubjectInput]:
    rows = read_table(path, ["file"])
    if not rows:
        raise InputError("it lists no subjects. Add a row for each.")
    others = [
        column for column in next(iter(rows.values())) if column not in ("id", "file", "labels", "source", "image")
    ]
    numbers = {column: numbers_in(rows, column) for column in others}
    subjects, spellings = [], dict[str, str]()
    for line, row in rows.items():
        with blaming(f"line {line}"):
            if not row["file"]:
                raise InputError("the file is missing. Fill it in, or delete the row.")
            own_scheme = Scheme.parse(row["labels"], scheme.anatomy) if row.get("labels") else scheme
            file = _beside(path, row["file"])
            found = _in_folder(file, own_scheme) if file.is_dir() else _grouped([file], own_scheme, keep_all=True)
            if len(found) > 1:
                raise InputError(f"{file} holds {len(found)} subjects. Give each a row.")
        stated = spellings.setdefault(row.get("source", "").casefold(), row.get("source", ""))
        source = stated or f"{path.absolute()} {sorted(own_scheme.meanings.items())}"
        covariates = {
            column: (numbers[column] or {}).get(line, row[column]) for column in others if not is_missing(row[column])
        }
        image = _beside(path, row["image"]) if row.get("image") else None
        subject_id, named = row.get("id") or found[0].id, bool(stated)
        subjects.append(SubjectInput(subject_id, found[0].files, own_scheme, source, covariates, named, image))
    return subjects


def _beside(manifest: Path, cell: str) -> Path:
    return manifest.parent / cell.replace("\\", "/")


def _with_lone_subjects_pooled(subjects: list[SubjectInput]) -> list[SubjectInput]:
    """A folder for each patient does not make a source of each: those with a common parent are one."""
    sizes = Counter(subject.source for subject in subjects)
    return [
        replace(subject, source=str(Path(subject.source).parent))
        if len(sizes) > 1 and sizes[subject.source] == 1 and Path(subject.source).is_dir() and not subject.named_source
        else subject
        for subject in subjects
    ]


def _checked(subjects: list[SubjectInput]) -> list[SubjectInput]:
    if not subjects:
        raise InputError("No subjects were given. Name at least one file, folder or manifest.")
    if len(subjects) > MOST_SUBJECTS:
        raise InputError(f"There are more than {MOST_SUBJECTS:,} subjects. Register them into several studies.")
    subjects = [replace(subject, id=subject.id.strip() or "subject") for subject in subjects]  # as tables would
    first: dict[str, SubjectInput] = {}
    for subject in subjects:
        if len(file_stem(subject.id).encode()) > _MOST_ID_BYTES:
            raise InputError(f"{subject.place}: its id is too long for a file name. Give it a shorter one.")
        if (other := first.setdefault(subject.id.casefold(), subject)) is not subject:
            raise InputError(
                f"{other.place} and {subject.place} share the id '{subject.id}'. Set their ids in a manifest."
            )
    return subjects
