"""Tables that list subjects."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..runtime.errors import InputError, blaming
from ..runtime.tables import read_table
from .covariates import typed_covariates
from .folders import PassOver, subjects_in_folder, subjects_of_files
from .schemes import Scheme
from .subject_files import SubjectFiles

OWN_COLUMNS = ("id", "file", "labels", "source", "image")  # any other is a covariate


def subjects_in_manifest(path: Path, scheme: Scheme, pass_over: PassOver) -> list[SubjectFiles]:
    rows = read_table(path, ["file"])
    if not rows:
        raise InputError("it lists no subjects. Add a row for each.")
    covariates, units = typed_covariates(rows, OWN_COLUMNS)
    subjects, spellings = [], dict[str, str]()
    for line, row in rows.items():
        with blaming(f"line {line}"):
            found = _subject_of(row, path, scheme, pass_over)
        stated = spellings.setdefault(row.get("source", "").casefold(), row.get("source", ""))
        subjects.append(
            replace(
                found,
                id=row.get("id") or found.id,
                named_id=bool(row.get("id")),
                source=stated or f"{path.absolute()} {sorted(found.scheme.meanings.items())}",
                named_source=bool(stated),
                covariates=covariates[line],
                units={name: unit for name, unit in units.items() if name in covariates[line]},
                image=_beside(path, row["image"]) if row.get("image") else None,
                listed_by=path,
                in_manifest=True,
            )
        )
    return subjects


def _subject_of(row: Mapping[str, str], manifest: Path, scheme: Scheme, pass_over: PassOver) -> SubjectFiles:
    if not row["file"]:
        raise InputError("the file is missing. Fill it in, or delete the row.")
    own_scheme = Scheme.parse(row["labels"], scheme.anatomy) if row.get("labels") else scheme
    file = _beside(manifest, row["file"])
    if not file.is_dir():
        return subjects_of_files([file], own_scheme)[0]
    found = subjects_in_folder(file, own_scheme, pass_over, is_one=True)
    if len(found) > 1:
        raise InputError(f"{file} holds {len(found)} subjects. Give each a row.")
    return found[0]


def _beside(manifest: Path, cell: str) -> Path:
    return manifest.parent / cell.replace("\\", "/")
