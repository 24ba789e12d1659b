"""Fitting subjects into a study. A fit is only ever replaced by a finished one."""

import shutil
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ..inputs.subject_files import SubjectFiles
from ..registration.verdicts import Convention
from ..runtime.arrival import move_into
from ..runtime.errors import log_fault
from ..runtime.outputs import SCRATCH, changing, claimed
from ..runtime.progress import Meter, Progress, Update
from ..runtime.workers import Workers
from ..store.study import StoredStudy, names_in_study, write_record
from ..store.subject_record import SubjectRecord
from .remarks import grouped_remarks
from .subject_tasks import Outcome, Task, failed, fit_into
from .voting import Poll


def fit_tasks(
    study: StoredStudy,
    tasks: list[Task],
    sources: Collection[str],
    pool: Workers,
    progress: Progress,
    handedness: str | None = None,
    inputs: Mapping[str, SubjectFiles] | None = None,
) -> dict[str, str]:
    """Fit `tasks`, vote on `sources`, and fit again whoever is outvoted. Returns why each task that failed did so.

    `inputs` has the files of subjects that the study holds already, by id. The caller has claimed its folder.
    """
    poll = Poll(study, pool, progress, handedness)
    pending = {task.record.id for task in tasks}
    others = [task for task in _members(study, inputs or {}) if task.record.id not in pending]
    tasks = [task for task in poll.held_among([*others, *tasks], sources) if task.record.id in pending]
    # A source that has fits keeps its convention until the new ones are finished, for they may yet fail.
    study.update(replace(study.info, conventions=_conventions(tasks) | study.info.conventions))
    failures = _run(study, tasks, "Registering", pool, progress)

    records = study.records()
    voted = poll.held_among(_members(study, inputs or {}), sources)
    for task in voted:
        if task.record != records[task.record.id]:
            study.write_record(task.record)
    study.update(replace(study.info, conventions=study.info.conventions | _conventions(voted)))
    outvoted = [task for task in voted if task.convention and task.convention.mirrored != task.record.source_mirrored]
    if outvoted:
        progress(Update(f"The handedness of a source has changed, so {len(outvoted)} subjects are fitted again"))
        _run(study, outvoted, "Fitting again", pool, progress)
    return failures


def _members(study: StoredStudy, inputs: Mapping[str, SubjectFiles]) -> list[Task]:
    """The subjects whose fits depend on their source's vote."""
    fitted = [record for record in study.records().values() if record.status != "failed"]
    return [Task(study.path, inputs.get(record.id), record) for record in fitted if record.source_mirrored is not None]


def _conventions(tasks: list[Task]) -> dict[str, Convention]:
    return {task.record.source: task.convention for task in tasks if task.convention}


def _run(study: StoredStudy, tasks: list[Task], title: str, pool: Workers, progress: Progress) -> dict[str, str]:
    records = study.records()
    failures = {}
    remarks = {}
    meter = None  # silent until something fits, so that an unusable batch ends in a single line
    with claimed(study.path) as work:
        drafts = [work / SCRATCH / str(number) for number in range(len(tasks))]
        outcomes = pool.map(fit_into, list(zip(tasks, drafts, strict=True)), lambda order: failed(order[0]))
        for done, (draft, outcome) in enumerate(zip(drafts, outcomes, strict=True)):
            record = outcome.record
            keeps_earlier = _is_worse(record, records.get(record.id))
            if not keeps_earlier:
                _put_in(study, record, draft)
            shutil.rmtree(draft, ignore_errors=True)
            if record.status == "failed":
                failures[record.id] = _explained(outcome, keeps_earlier)
            elif meter is None:
                meter = Meter(title, len(tasks), progress, done)
            if meter:
                meter.advance()
            if tasks[done].input:
                remarks[record.id] = [*record.input_notes, *outcome.remarks]
    for line in grouped_remarks(remarks):
        progress(Update(line))
    return failures


def _explained(failure: Outcome, keeps_earlier: bool) -> str:
    sentences = [failure.record.reason]
    if keeps_earlier:
        sentences.append("Its earlier fit stays.")
    if failure.traceback:
        sentences.append(log_fault(failure.traceback))
    return " ".join(sentences)


def _is_worse(new: SubjectRecord, old: SubjectRecord | None) -> bool:
    if old is None or new.status != "failed":
        return False
    return old.status != "failed" or (old.has_fit and not new.has_fit)


def _put_in(study: StoredStudy, record: SubjectRecord, files: Path) -> None:
    with changing(study.path, lambda: names_in_study(record.id)) as draft:
        if record.has_fit:
            move_into(draft, files)
        write_record(draft, replace(record, ballot=None) if record.status == "failed" else record)
