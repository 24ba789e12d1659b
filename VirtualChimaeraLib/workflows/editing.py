"""Renaming, describing and removing a study's subjects, so that nothing of the old values is left."""

import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..anatomy.duplicates import originals
from ..inputs.covariates import typed_covariates
from ..inputs.finding import check_id
from ..inputs.manifests import OWN_COLUMNS
from ..pictures.fit_preview import contact_sheet
from ..runtime.archive import write_description
from ..runtime.errors import InputError, blaming
from ..runtime.files import discard_drafts, replacing
from ..runtime.outputs import changing, claimed
from ..runtime.progress import Progress, Update
from ..runtime.tables import as_written, column_name, read_table
from ..runtime.workers import Workers
from ..store.study import (
    ARRAYS,
    HEART,
    PREVIEW,
    SHEET,
    TABLE,
    Study,
    folded,
    name_in_study,
    names_in_study,
    write_record,
)
from ..store.subject_record import SubjectRecord
from .fitting import fit_tasks

Changes = dict[str, SubjectRecord | None]  # by present id: the new record, or None to remove the subject

_SHEET_SUBJECTS = 150
_SUBJECTS_PER_WORKER = 30  # few of those whose source changes are fitted again
_OF_THE_FIT = ("status", "reason", "parts", "mirrored", "excluded")  # columns of subjects.csv


def edit(
    study: Study,
    rename: Mapping[str, str],
    remove: Iterable[str],
    table: str | Path | None,
    drop_columns: Iterable[str],
    progress: Progress,
) -> None:
    with claimed(study.path):
        study.reload()
        before = study.records()
        after: Changes = dict(before)
        if table:
            with blaming(table):
                after |= _described_by(Path(table), before, progress)
        dropped = _checked_columns(drop_columns, before)
        for old, record in after.items():
            assert record
            covariates, units = (_without(own, dropped) for own in (record.covariates, record.units))
            after[old] = replace(record, covariates=covariates, units=units)
        for old, new in rename.items():
            after[study[old].id] = replace(after[old] or before[old], id=new.strip(), named_id=True)
        after |= dict.fromkeys(study[old].id for old in _listed(remove))

        changes = {old: new for old, new in after.items() if new != before[old]}
        apply_changes(study, changes, progress)
        if not changes:
            progress(Update("Nothing has changed"))
        # Sources that gain subjects vote again, and so do those whose vote is format 1's.
        conventions, records = study.description["conventions"], study.records().values()
        sources = {new.source for old, new in changes.items() if new and new.source != before[old].source}
        sources |= {own.source for own in records if "basis" not in conventions.get(own.source, {})}
        with Workers(None, sum(own.source in sources for own in records) // _SUBJECTS_PER_WORKER) as pool:
            fit_tasks(study, [], sources, pool, progress)
        summarise(study)
    progress(Update(tally(study)))


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _without(values: Mapping[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _checked_columns(names: Iterable[str], records: Mapping[str, SubjectRecord]) -> set[str]:
    wanted = set(map(column_name, _listed(names)))
    known = dict.fromkeys(name for record in records.values() for name in record.covariates)
    if unknown := wanted - set(known):
        raise InputError(f"No subject has the covariate '{min(unknown)}'. They have: {', '.join(known) or 'none'}.")
    return wanted


def _described_by(table: Path, records: Mapping[str, SubjectRecord], progress: Progress) -> Changes:
    """A table sets the covariates that it has columns for. A copy of the study's own states them all."""
    rows = read_table(table, ["id"])
    columns, others = set(next(iter(rows.values()), {})), {*OWN_COLUMNS, "new_id"}
    if misspelt := [name for name in columns - others if re.sub(r"[\W_]", "", name) in ("newid", "newname", "idnew")]:
        raise InputError(f"the column '{misspelt[0]}' would become a covariate. Call it new_id to rename subjects.")
    if is_own_table := set(_OF_THE_FIT) <= columns:
        others |= {
            *_OF_THE_FIT,
            *(name for record in records.values() for name in record.figures | record.indexed_figures),
        }
        progress(Update(f"{table}: {', '.join(_OF_THE_FIT)}, the fit's figures and missing rows change nothing"))
    covariates, units = typed_covariates(rows, others)
    by_id, changes = {folded(name): record for name, record in records.items()}, Changes()
    sources = {folded(record.source): record.source for record in records.values()}
    for line, row in rows.items():
        if (old := by_id.get(folded(as_written(row["id"])))) is None:
            raise InputError(f"line {line}: the study has no subject '{row['id']}'. Correct or delete the row.")
        if old.id in changes:
            raise InputError(f"line {line}: '{old.id}' has a row already. Keep one.")
        replaced = set(old.covariates) if is_own_table else columns - others
        own = _without(old.covariates, replaced) | covariates[line]
        # The study's own table shows no units, so a number without one keeps its earlier unit.
        new = replace(
            old, covariates=own, units={name: unit for name, unit in (old.units | units).items() if name in own}
        )
        if new_id := row.get("new_id"):
            new = replace(new, id=new_id, named_id=True)
        if source := row.get("source"):
            new = replace(new, source=sources.setdefault(folded(source), source))
        changes[old.id] = new
    return changes


def apply_changes(study: Study, changes: Changes, progress: Progress, **entries: Any) -> None:
    """In one step, with the `entries` of the study's description. The caller has claimed the folder, and summarises."""
    before = study.records()
    after = {old: new for old, record in before.items() if (new := changes.get(old, record))}
    _check_ids(after)
    if not changes:
        study.update(**entries)
        return
    description = _description_of(study.description | entries, before, after)
    renamed = {old: new.id for old, new in after.items() if new.id != old}
    gone = [old for old in changes if old not in after]
    described = sum(_facts(new) != _facts(before[old]) for old, new in after.items())
    outgoing = [name for old in (*gone, *renamed) for name in names_in_study(old)]
    if outgoing or described:  # they show the old values, which not even a kill may leave behind
        outgoing += [TABLE, SHEET]
    with changing(study.path, lambda: outgoing) as draft:
        for record in filter(None, changes.values()):
            write_record(draft, record)
        for old, new_id in renamed.items():
            for kind in (ARRAYS, HEART, PREVIEW):
                if study.file_of(old, *kind).is_file():
                    (draft / kind[0]).mkdir(exist_ok=True)
                    shutil.copyfile(study.file_of(old, *kind), draft / name_in_study(new_id, *kind))
        write_description(draft / Study.MARKER, "study", description)
    study.reload()
    lost = {name for old, new in after.items() for name in before[old].covariates if name not in new.covariates}
    if renamed or described:
        progress(Update(f"Without refitting, {len(renamed)} subjects were renamed and {described} described anew"))
    if lost:
        progress(Update(f"Covariates that were deleted from some subjects: {', '.join(sorted(lost))}"))
    if gone:
        progress(Update(f"Removed: {', '.join(gone)}"))


def _facts(record: SubjectRecord) -> tuple[object, ...]:
    return record.source, record.covariates


def _check_ids(after: Mapping[str, SubjectRecord]) -> None:
    owners: dict[str, str] = {}
    for old, record in after.items():
        with blaming(f"'{old}'"):
            check_id(record.id)
        if (other := owners.setdefault(folded(record.id), old)) != old:
            raise InputError(f"'{other}' and '{old}' would share the id '{record.id}'. Give each its own.")


def _description_of(
    description: Mapping[str, Any], before: Mapping[str, SubjectRecord], after: Mapping[str, SubjectRecord]
) -> dict[str, Any]:
    """With the new ids and sources, and none of the old."""
    conventions: dict[str, Any] = {}
    for old, record in after.items():
        # A renamed source keeps its convention, which the user may have stated.
        known = (description["conventions"].get(source) for source in (record.source, before[old].source))
        if convention := next(filter(None, known), None):
            conventions.setdefault(record.source, convention)
    return {
        **description,
        "conventions": conventions,
        "excluded": sorted(after[old].id for old in description["excluded"] if old in after),
        "duplicates": _duplicates(after.values()),
    }


def _duplicates(records: Iterable[SubjectRecord]) -> dict[str, str]:
    fitted = [record for record in records if record.has_fit and not record.unlisted]
    repeats = originals([record.signature for record in fitted])
    return {fitted[later].id: fitted[earlier].id for later, earlier in repeats.items()}


def summarise(study: Study) -> None:
    """Write all that follows from the records. The table comes last, and marks a study that is up to date."""
    records = study.records().values()
    sources = {record.source for record in records}
    study.update(
        duplicates=_duplicates(records),
        conventions={name: own for name, own in study.description["conventions"].items() if name in sources},
        source_names={token: name for token, name in study.description["source_names"].items() if name in sources},
    )
    discard_drafts(study.path)
    if tiles := [(study.file_of(s.id, *PREVIEW), _caption(s)) for s in study.subjects[:_SHEET_SUBJECTS]]:
        with replacing(study.path / SHEET) as draft:
            contact_sheet(tiles).save(draft, "PNG")
    study.write_table()


def _caption(subject: SubjectRecord) -> str:
    figures = [f"{name} {subject.figures[name]:.2f}" for name in ("dice", "distance_mm") if name in subject.figures]
    return ", ".join([f"{subject.id}: {subject.status}", *figures]) + f"\n{subject.remark}"


def tally(study: Study) -> str:
    statuses = [subject.status for subject in study.subjects]
    ok, review, failed = map(statuses.count, ("ok", "review", "failed"))
    return f"The study has {ok} ok, {review} to review and {failed} failed"
