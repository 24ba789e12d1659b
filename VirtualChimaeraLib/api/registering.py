"""Registering a batch of subjects into a study."""

import hashlib
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from ..atlas.atlas import ATLAS_FILE, Atlas, load_atlas
from ..atlas.duplicates import originals
from ..export.fit_preview import contact_sheet
from ..registration.orientation import DECISIVE, Convention, Guess, mirror_evidence, pooled_convention
from ..runtime.archive import write_description
from ..runtime.errors import InputError
from ..runtime.files import discard_drafts, replacing
from ..runtime.outputs import WORK, check_output, claimed, result_folder
from ..runtime.progress import Meter, Progress, Update, console
from ..runtime.workers import Workers
from ..subjects.inputs import Labels, SubjectInput, find_subjects
from ..subjects.schemes import Scheme
from .model import Model, load_model
from .study import Study, Subject
from .subject_tasks import Task, failed, fit_and_store, survey

Inputs = str | Path | Iterable[str | Path]

_SUBJECTS_PER_WORKER = 3
_SURVEYS = (2, 6, 16)  # subjects of a source to look at; the next only if those before leave doubt
_SHEET_SUBJECTS = 150
_SUBJECT_FILES = {"fits": (".json", ".npz"), "hearts": (".vtp",), "previews": (".png",)}


def register(
    inputs: Inputs,
    *,
    labels: Labels = None,
    out: str | Path | None = None,
    model: str | Path | Model | None = None,
    atlas: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = console,
) -> Study:
    """Fit the atlas to every subject in some files, folders or manifests.

    If `out` is a study already, its finished subjects stay and the others join them. A subject whose id is
    there with other data is refused, unless `overwrite` is set.
    """
    if model is not None and atlas is not None:
        raise InputError("Both a model and an atlas were given. Give one: a model brings its own atlas.")
    wanted = load_model(model).atlas if model else load_atlas(atlas) if atlas else None

    def fill(folder: Path) -> None:
        if not (folder / Study.MARKER).is_file():
            check_output(folder, Study.MARKER, overwrite=True)
        with claimed(folder):
            earlier = Study(folder) if (folder / Study.MARKER).is_file() else None
            template = wanted or (earlier.atlas if earlier else load_atlas())
            if earlier:
                earlier.check_atlas(template)
            subjects = find_subjects(paths_of(inputs, absolute=bool(scheduler)), Scheme.parse(labels, template.anatomy))
            with Workers(workers, len(subjects) // _SUBJECTS_PER_WORKER, scheduler) as pool:
                study = earlier or new_study(folder, template)
                fit_subjects(study, subjects, pool, overwrite, progress)
            _conclude(study, subjects, progress, is_new=not earlier)

    return Study.made(out, fill)


def paths_of(inputs: Inputs, *, absolute: bool = False) -> list[Path]:
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    return [path.absolute() for path in paths] if absolute else paths


def fit_subjects(
    study: Study, subjects: list[SubjectInput], pool: Workers, overwrite: bool, progress: Progress
) -> None:
    """Those that the study lacks. The caller has claimed its folder."""
    tasks = _pending(study, subjects, overwrite)
    if len(tasks) < len(subjects):
        progress(Update(f"{len(subjects) - len(tasks)} of {len(subjects)} subjects are registered already"))
    tasks = _with_conventions(study, tasks, pool, progress)
    meter = None  # silent until something fits, so that an unusable batch ends in a single line
    for done, record in enumerate(pool.map(fit_and_store, tasks, failed)):
        study.write_record(record)
        if meter or record.status != "failed":
            meter = meter or Meter("Registering", len(tasks), progress, done)
            meter.advance()
    discard_drafts(study.path)
    fitted = [record for record in study.records().values() if record.has_fit]
    repeats = originals([record.signature for record in fitted])
    study.update(duplicates={fitted[later].id: fitted[earlier].id for later, earlier in repeats.items()})


def new_study(folder: Path, atlas: Atlas) -> Study:
    with result_folder(folder, Study.MARKER, overwrite=False) as draft:
        atlas.save(draft / ATLAS_FILE)
        for name in _SUBJECT_FILES:
            (draft / name).mkdir()
        description: dict[str, object] = {
            "atlas": atlas.fingerprint,
            "source_names": {},
            "conventions": {},
            "duplicates": {},
            "excluded": [],
        }
        write_description(draft / Study.MARKER, "study", description)
    return Study(folder)


def _pending(study: Study, subjects: list[SubjectInput], overwrite: bool) -> list[Task]:
    """The subjects that still need a fit, with what is left of any earlier attempt at them removed."""
    records = {record.id.casefold(): record for record in study.records().values()}
    names, tasks = study.description["source_names"], []
    next_arrival = 1 + max((record.arrival for record in records.values()), default=0)
    for arrival, subject in enumerate(subjects, next_arrival):
        old, fingerprint = records.get(subject.id.casefold()), subject.fingerprint()
        if old and old.has_fit and old.fingerprint == fingerprint:
            if subject.covariates and subject.covariates != old.covariates:
                study.write_record(replace(old, covariates=subject.covariates))
            continue
        if old and old.status != "failed" and not overwrite:
            raise InputError(
                f"{subject.place}: {study.path} has other data for '{old.id}'. Use another id, or ask to overwrite it."
            )
        source = subject.source
        if not subject.named_source:
            source = names.setdefault(hashlib.sha256(os.fsencode(source)).hexdigest()[:12], f"source {len(names) + 1}")
        tasks.append(
            Task(study.path, subject, Subject(subject.id, "", "", source, subject.covariates, fingerprint, arrival))
        )
    for task in tasks:
        if old := records.get(task.record.id.casefold()):
            for folder, suffixes in _SUBJECT_FILES.items():
                for suffix in suffixes:
                    study.file_of(old.id, folder, suffix).unlink(missing_ok=True)
    study.update(source_names=names)
    return tasks


def _with_conventions(study: Study, tasks: list[Task], pool: Workers, progress: Progress) -> list[Task]:
    """Settle, once for each source, which way round it stores its subjects."""
    conventions, by_source = study.description["conventions"], defaultdict(list)
    for task in tasks:
        by_source[task.record.source].append(task)
    for source, own in by_source.items():
        if source in conventions or len(own) == 1:
            continue
        votes: list[list[Guess]] = []
        for start, stop in zip((0, *_SURVEYS), _SURVEYS, strict=False):
            votes += filter(None, pool.map(survey, own[start:stop], lambda _: []))
            if abs(sum(map(mirror_evidence, votes))) >= DECISIVE * max(len(votes), 4):
                break
            if votes and not start:
                progress(Update(f"Finding the orientation of {source}"))
        if len(votes) > 1:
            conventions[source] = asdict(pooled_convention(votes))
            study.update(conventions=conventions)
    known = {source: Convention(**convention) for source, convention in conventions.items()}
    return [replace(task, convention=known.get(task.record.source)) for task in tasks]


def _conclude(study: Study, subjects: list[SubjectInput], progress: Progress, *, is_new: bool) -> None:
    """Write the table and the contact sheet, and say what needs attention."""
    study.write_table()
    tiles = [(study.file_of(s.id, "previews", ".png"), _caption(s)) for s in study.subjects[:_SHEET_SUBJECTS]]
    with replacing(study.path / "contact_sheet.png") as draft:
        contact_sheet(tiles).save(draft, "PNG")

    places = {subject.id.casefold(): subject.place for subject in subjects}
    batch = [subject for subject in study.subjects if subject.id.casefold() in places]
    if all(subject.status == "failed" for subject in batch):
        if is_new and not any(subject.has_fit for subject in batch):
            for entry in sorted(study.path.iterdir(), key=lambda entry: entry.name != Study.MARKER, reverse=True):
                if entry.name != WORK:
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        others = f" The other {len(batch) - 1} failed too." if len(batch) > 1 else ""
        raise InputError(f"{places[batch[0].id.casefold()]}: {batch[0].reason}{others}")
    for subject in batch:
        if subject.status != "ok":
            progress(Update(f"{subject.status}: {places[subject.id.casefold()]}: {subject.reason}"))
    for source, count in Counter(subject.source for subject in batch if subject.mirrored).items():
        progress(Update(f"{count} of the subjects in {source} are mirror images; training corrects that"))
    counts = Counter(subject.status for subject in study.subjects)
    progress(Update(f"The study has {counts['ok']} ok, {counts['review']} to review and {counts['failed']} failed"))


def _caption(subject: Subject) -> str:
    figures = [f"{name} {subject.figures[name]:.2f}" for name in ("dice", "distance_mm") if name in subject.figures]
    return ", ".join([f"{subject.id}: {subject.status}", *figures]) + f"\n{subject.remark}"
