"""A table of new ids, sources and covariates for a study's subjects."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ..inputs.covariates import typed_covariates
from ..inputs.manifests import OWN_COLUMNS
from ..runtime.errors import InputError
from ..runtime.progress import Progress, Update
from ..runtime.tables import as_written, read_table
from ..store.study import folded
from ..store.study_table import INPUT_NOTES
from ..store.subject_record import SubjectRecord

_OF_THE_FIT = ("status", "reason", "parts", "mirrored", "excluded")  # columns of subjects.csv
_LIKE_NEW_ID = ("newid", "newname", "idnew")


def described_by(table: Path, records: Mapping[str, SubjectRecord], progress: Progress) -> dict[str, SubjectRecord]:
    """The new record of each subject that the table lists, by its present id.

    A table sets the covariates that it has columns for. A copy of the study's own states them all.
    """
    rows = read_table(table, ["id"])
    columns = set(next(iter(rows.values()), {}))
    not_covariates = {*OWN_COLUMNS, "new_id"}
    _check_columns(columns - not_covariates)
    is_studys_table = set(_OF_THE_FIT) <= columns
    if is_studys_table:
        not_covariates.update(_OF_THE_FIT, [INPUT_NOTES])
        for record in records.values():
            not_covariates.update(record.figures, record.indexed_figures)
        progress(Update(f"{table}: {', '.join(_OF_THE_FIT)}, the fit's figures and missing rows change nothing"))
    stated_covariates, stated_units = typed_covariates(rows, not_covariates)

    by_id = {folded(subject_id): record for subject_id, record in records.items()}
    source_spellings = {folded(record.source): record.source for record in records.values()}
    described = {}
    for line, row in rows.items():
        old = by_id.get(folded(as_written(row["id"])))
        if old is None:
            raise InputError(f"line {line}: the study has no subject '{row['id']}'. Correct or delete the row.")
        if old.id in described:
            raise InputError(f"line {line}: '{old.id}' has a row already. Keep one.")
        replaced = set(old.covariates) if is_studys_table else columns - not_covariates
        covariates = without(old.covariates, replaced) | stated_covariates[line]
        # The study's own table shows no units, so a number without one keeps its earlier unit.
        units = {name: unit for name, unit in (old.units | stated_units).items() if name in covariates}
        new = replace(old, covariates=covariates, units=units)
        if row.get("new_id"):
            new = replace(new, id=row["new_id"], named_id=True)
        if row.get("source"):
            new = replace(new, source=source_spellings.setdefault(folded(row["source"]), row["source"]))
        described[old.id] = new
    return described


def _check_columns(covariates: Collection[str]) -> None:
    for name in sorted(covariates):
        if re.sub(r"[\W_]", "", name) in _LIKE_NEW_ID:
            raise InputError(f"the column '{name}' would become a covariate. Call it new_id to rename subjects.")


def without[Value](values: Mapping[str, Value], names: Collection[str]) -> dict[str, Value]:
    return {name: value for name, value in values.items() if name not in names}
