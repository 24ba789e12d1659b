"""Renaming, describing and removing a study's subjects, so that nothing of the old values is left."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ..anatomy.duplicates import originals
from ..inputs.covariates import Covariates
from ..inputs.finding import check_id
from ..pictures.fit_preview import contact_sheet
from ..registration.verdicts import Convention
from ..runtime.archive import write_description
from ..runtime.errors import InputError, blaming
from ..runtime.files import discard_drafts, replacing
from ..runtime.names import suggestion
from ..runtime.outputs import changing, claimed
from ..runtime.progress import Progress, Update
from ..runtime.records import to_json
from ..runtime.tables import column_name
from ..runtime.workers import Workers
from ..store.descriptions import StudyInfo
from ..store.study import (
    ARRAYS,
    HEART,
    PREVIEW,
    SHEET,
    TABLE,
    StoredStudy,
    folded,
    name_in_study,
    names_in_study,
    write_record,
)
from ..store.subject_record import SubjectRecord
from .edit_table import described_by, without
from .fitting import fit_tasks

type Changes = dict[str, SubjectRecord | None]  # by present id: the new record, or None to remove the subject

_SHEET_SUBJECTS = 150
_SUBJECTS_PER_WORKER = 30  # few of those whose source changes are fitted again


def edit(
    study: StoredStudy,
    rename: Mapping[str, str],
    remove: Iterable[str],
    table: str | Path | None,
    drop_columns: Iterable[str],
    progress: Progress,
) -> None:
    with claimed(study.path):
        study.reload()
        before = study.records()
        edited = dict(before)
        if table:
            with blaming(table):
                edited |= described_by(Path(table), before, progress)
        dropped = _checked_columns(drop_columns, before)
        for old_id, record in edited.items():
            covariates = without(record.covariates, dropped)
            edited[old_id] = replace(record, covariates=covariates, units=without(record.units, dropped))
        for old_id, new_id in rename.items():
            edited[old_id] = replace(edited[study.subject(old_id).id], id=new_id.strip(), named_id=True)

        changes: Changes = {old_id: record for old_id, record in edited.items() if record != before[old_id]}
        changes |= dict.fromkeys(study.subject(old_id).id for old_id in _listed(remove))
        apply_changes(study, changes, progress)
        if not changes:
            progress(Update("Nothing has changed"))
        joined = {new.source for old_id, new in changes.items() if new and new.source != before[old_id].source}
        _vote_again(study, joined, progress)
        summarise(study)
    progress(Update(f"The study has {study.tally}"))


def _vote_again(study: StoredStudy, joined_sources: set[str], progress: Progress) -> None:
    """Sources that gain subjects vote again, and so do those whose vote is format 1's."""
    records = study.records().values()
    sources = joined_sources | {record.source for record in records if not study.has_ballots(record.source)}
    voters = sum(record.source in sources for record in records)
    with Workers(None, voters // _SUBJECTS_PER_WORKER) as pool:
        fit_tasks(study, [], sources, pool, progress)


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _checked_columns(names: Iterable[str], records: Mapping[str, SubjectRecord]) -> set[str]:
    wanted = set(map(column_name, _listed(names)))
    known = dict.fromkeys(name for record in records.values() for name in record.covariates)
    unknown = sorted(wanted - set(known))
    if unknown:
        hint = suggestion(unknown[0], known)
        raise InputError(f"No subject has the covariate '{unknown[0]}'.{hint} They have: {', '.join(known) or 'none'}.")
    return wanted


def apply_changes(study: StoredStudy, changes: Changes, progress: Progress, info: StudyInfo | None = None) -> None:
    """In one step, with any new `info` of the study. The caller has claimed the folder, and summarises."""
    info = info or study.info
    before = study.records()
    after = {old_id: record for old_id, record in (before | changes).items() if record}
    _check_ids(after)
    if not changes:
        study.update(info)
        return
    renamed = {old_id: record.id for old_id, record in after.items() if record.id != old_id}
    removed = [old_id for old_id in changes if old_id not in after]
    described = sum(_facts(record) != _facts(before[old_id]) for old_id, record in after.items())
    outgoing = [name for old_id in (*removed, *renamed) for name in names_in_study(old_id)]
    if outgoing or described:  # they show the old values, which not even a kill may leave behind
        outgoing += [TABLE, SHEET]
    with changing(study.path, lambda: outgoing) as draft:
        for record in filter(None, changes.values()):
            write_record(draft, record)
        for old_id, new_id in renamed.items():
            _copy_fit(study, old_id, draft, new_id)
        write_description(draft / StoredStudy.MARKER, StoredStudy.KIND, to_json(_info_after(info, before, after)))
    study.reload()

    lost: set[str] = set()
    for old_id, record in after.items():
        lost |= set(before[old_id].covariates) - set(record.covariates)
    if renamed or described:
        progress(Update(f"Without refitting, {len(renamed)} subjects were renamed and {described} described anew"))
    if lost:
        progress(Update(f"Covariates that were deleted from some subjects: {', '.join(sorted(lost))}"))
    if removed:
        progress(Update(f"Removed: {', '.join(removed)}"))


def _copy_fit(study: StoredStudy, old_id: str, draft: Path, new_id: str) -> None:
    for kind in (ARRAYS, HEART, PREVIEW):
        file = study.file_of(old_id, *kind)
        if file.is_file():
            copy = draft / name_in_study(new_id, *kind)
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(file, copy)


def _facts(record: SubjectRecord) -> tuple[str, Covariates]:
    return record.source, record.covariates


def _check_ids(after: Mapping[str, SubjectRecord]) -> None:
    owners: dict[str, str] = {}
    for old_id, record in after.items():
        with blaming(f"'{old_id}'"):
            check_id(record.id)
        owner = owners.setdefault(folded(record.id), old_id)
        if owner != old_id:
            raise InputError(f"'{owner}' and '{old_id}' would share the id '{record.id}'. Give each its own.")


def _info_after(info: StudyInfo, before: Mapping[str, SubjectRecord], after: Mapping[str, SubjectRecord]) -> StudyInfo:
    """With the new ids and sources, and none of the old."""
    conventions: dict[str, Convention] = {}
    for old_id, record in after.items():
        # A renamed source keeps its convention, which the user may have stated.
        convention = info.conventions.get(record.source) or info.conventions.get(before[old_id].source)
        if convention:
            conventions.setdefault(record.source, convention)
    excluded = sorted(after[old_id].id for old_id in info.excluded if old_id in after)
    return replace(info, conventions=conventions, excluded=excluded, duplicates=_duplicates(after.values()))


def _duplicates(records: Iterable[SubjectRecord]) -> dict[str, str]:
    fitted = [record for record in records if record.has_fit and not record.unlisted]
    repeats = originals([record.signature for record in fitted])
    return {fitted[later].id: fitted[earlier].id for later, earlier in repeats.items()}


def summarise(study: StoredStudy) -> None:
    """Write all that follows from the records. The table comes last, and marks a study that is up to date."""
    records = study.records().values()
    sources = {record.source for record in records}
    conventions = {source: convention for source, convention in study.info.conventions.items() if source in sources}
    source_names = {token: source for token, source in study.info.source_names.items() if source in sources}
    study.update(
        replace(study.info, duplicates=_duplicates(records), conventions=conventions, source_names=source_names)
    )
    discard_drafts(study.path)
    tiles = [(study.file_of(subject.id, *PREVIEW), _caption(subject)) for subject in study.subjects[:_SHEET_SUBJECTS]]
    if tiles:
        with replacing(study.path / SHEET) as draft:
            contact_sheet(tiles).save(draft, "PNG")
    study.write_table()


def _caption(subject: SubjectRecord) -> str:
    figures = [f"{name} {subject.figures[name]:.2f}" for name in ("dice", "distance_mm") if name in subject.figures]
    return ", ".join([f"{subject.id}: {subject.status}", *figures]) + f"\n{subject.remark}"
