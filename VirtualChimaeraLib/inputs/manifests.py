"""Tables that list subjects."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..runtime.errors import InputError, blaming
from ..runtime.tables import read_table
from .covariates import typed_covariates
from .folders import subjects_in_folder
from .gathering import PassOver, subjects_of_files
from .schemes import Scheme
from .subject_files import SubjectFiles

OWN_COLUMNS = ("id", "file", "labels", "source", "image")  # any other is a covariate


def subjects_in_manifest(path: Path, scheme: Scheme, pass_over: PassOver) -> list[SubjectFiles]:
    rows = read_table(path, ["file"])
    if not rows:
        raise InputError("it lists no subjects. Add a row for each.")
    covariates, units = typed_covariates(rows, OWN_COLUMNS)
    source_spellings: dict[str, str] = {}
    subjects = []
    for line, row in rows.items():
        with blaming(f"line {line}"):
            found = _subject_of(row, path, scheme, pass_over)
        # Sources that differ only in case are one, which is spelt as it first was.
        typed_source = row.get("source", "")
        source = source_spellings.setdefault(typed_source.casefold(), typed_source)
        image = _beside(path, row["image"]) if row.get("image") else None
        subject = replace(
            found,
            id=row.get("id") or found.id,
            named_id=bool(row.get("id")),
            source=source or _implied_source(path, found.scheme),
            named_source=bool(source),
            covariates=covariates[line],
            units={name: unit for name, unit in units.items() if name in covariates[line]},
            image=image,
            listed_by=path,
            in_manifest=True,
        )
        subjects.append(subject)
    return subjects


def _implied_source(manifest: Path, scheme: Scheme) -> str:
    """Rows that name no source are taken to share one if they share a label scheme."""
    return f"{manifest.absolute()} {sorted(scheme.meanings.items())}"


def _subject_of(row: Mapping[str, str], manifest: Path, scheme: Scheme, pass_over: PassOver) -> SubjectFiles:
    if not row["file"]:
        raise InputError("the file is missing. Fill it in, or delete the row.")
    if row.get("labels"):
        scheme = Scheme.parse(row["labels"], scheme.anatomy, manifest.parent)
    file = _beside(manifest, row["file"])
    if not file.is_dir():
        return subjects_of_files([file], scheme)[0]
    found = subjects_in_folder(file, scheme, pass_over, is_one=True)
    if len(found) > 1:
        raise InputError(f"{file} holds {len(found)} subjects. Give each a row.")
    return found[0]


def _beside(manifest: Path, cell: str) -> Path:
    """A cell's path is relative to the manifest, and may have been typed on Windows, or copied with quotes."""
    return manifest.parent / cell.strip('"').replace("\\", "/")
