"""Registering a batch of subjects into a study."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ..anatomy.atlas import ATLAS_FILE, Atlas, load_atlas
from ..inputs.finding import find_subjects
from ..inputs.folders import UNREACHABLE
from ..inputs.kinds import SCAN_SLICE
from ..inputs.schemes import Labels, Scheme
from ..inputs.subject_files import SubjectFiles
from ..runtime.archive import write_description
from ..runtime.errors import InputError
from ..runtime.outputs import changing, check_output, claimed, result_folder
from ..runtime.progress import Progress, Update
from ..runtime.records import to_json
from ..runtime.workers import Workers
from ..store.descriptions import StudyInfo
from ..store.model import StoredModel, open_model
from ..store.study import StoredStudy
from .editing import apply_changes, summarise
from .fitting import fit_tasks
from .roster import Roster
from .voting import check_handedness

type Inputs = str | Path | Iterable[str | Path]

_SUBJECTS_PER_WORKER = 3


def register(
    inputs: Inputs,
    *,
    labels: Labels,
    out: str | Path | None,
    model: str | Path | StoredModel | None,
    atlas: str | Path | None,
    handedness: str | None,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
    prune: bool,
    progress: Progress,
) -> StoredStudy:
    wanted = atlas_asked_for(model, atlas)
    check_handedness(handedness)

    def fill(folder: Path) -> None:
        check_output(folder, StoredStudy.MARKER, overwrite=True)
        with claimed(folder):
            earlier = StoredStudy(folder) if (folder / StoredStudy.MARKER).is_file() else None
            template = wanted or (earlier.atlas if earlier else load_atlas())
            if earlier:
                earlier.check_atlas(template)
            unused = Unused(folder)
            scheme = Scheme.parse(labels, template.anatomy)
            batch = find_subjects(paths_of(inputs, absolute=bool(scheduler)), scheme, unused.note)
            with Workers(workers, len(batch) // _SUBJECTS_PER_WORKER, scheduler, progress) as pool:
                study = earlier or new_study(folder, template)
                roster, failures = fit_subjects(study, batch, pool, overwrite, progress, handedness)
            unused.report(progress)
            _check_some_fit(study, roster, failures, is_new=not earlier)
            _report(study, roster, failures, progress)
            _deal_with_others(study, roster, prune, bool(failures) or unused.hides_subjects, progress)
            not_used = f"; {unused.count} files or folders were not used" if unused.count else ""
            progress(Update(f"The study has {study.tally}{not_used}"))

    return StoredStudy.made(out, fill)


def atlas_asked_for(model: str | Path | StoredModel | None, atlas: str | Path | None) -> Atlas | None:
    if model is not None and atlas is not None:
        raise InputError("Both a model and an atlas were given. Give one: a model brings its own atlas.")
    if model:
        return open_model(model).atlas
    return load_atlas(atlas) if atlas else None


def paths_of(inputs: Inputs, *, absolute: bool = False) -> list[Path]:
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    return [path.absolute() for path in paths] if absolute else paths


class Unused:
    """The files among the inputs that no subject uses."""

    def __init__(self, output: Path | None) -> None:
        self._output = output.resolve() if output else None
        self._names = defaultdict[tuple[Path, str], list[str]](list)  # by folder and reason

    def note(self, path: Path, reason: str) -> None:
        if not (self._output and path.resolve().is_relative_to(self._output)):
            self._names[path.parent, reason].append(path.name)

    @property
    def count(self) -> int:
        return sum(map(len, self._names.values()))

    @property
    def hides_subjects(self) -> bool:
        return any(reason.startswith(UNREACHABLE) for _, reason in self._names)

    def lines(self) -> list[str]:
        lines = []
        for (folder, reason), names in self._names.items():
            listed = f"{len(names)} files" if reason == SCAN_SLICE and len(names) > 3 else ", ".join(names)
            lines.append(f"not used: {folder}: {listed}: {reason}")
        return lines

    def report(self, progress: Progress) -> None:
        for line in self.lines():
            progress(Update(line))


def fit_subjects(
    study: StoredStudy,
    batch: list[SubjectFiles],
    pool: Workers,
    overwrite: bool,
    progress: Progress,
    handedness: str | None = None,
) -> tuple[Roster, dict[str, str]]:
    """Those that the study lacks, with the reasons of any that failed. The caller has claimed its folder."""
    roster = Roster(study, batch, overwrite)
    if roster.finished:
        progress(Update(f"{len(roster.finished)} of {len(batch)} subjects are registered already"))
    apply_changes(study, roster.changes, progress, replace(study.info, source_names=roster.source_names))
    failures = fit_tasks(study, roster.tasks, roster.sources, pool, progress, handedness, roster.finished)
    summarise(study)
    return roster, failures


def new_study(folder: Path, atlas: Atlas) -> StoredStudy:
    # A ledger would keep the ids of subjects that have since been renamed, and the records list the files anyway.
    with result_folder(folder, StoredStudy.MARKER, overwrite=False, ledger=False) as draft:
        atlas.save(draft / ATLAS_FILE)
        info = StudyInfo(atlas=atlas.fingerprint, source_names={}, conventions={}, duplicates={}, excluded=[])
        write_description(draft / StoredStudy.MARKER, StoredStudy.KIND, to_json(info))
    return StoredStudy(folder)


def _check_some_fit(study: StoredStudy, roster: Roster, failures: Mapping[str, str], *, is_new: bool) -> None:
    """Refuse a batch in which every subject failed, and leave no study that was made for it alone."""
    subjects = map(study.subject, roster.inputs)
    failures = {subject.id: subject.reason for subject in subjects if subject.status == "failed"} | dict(failures)
    if len(failures) < len(roster.inputs):
        return
    if is_new and not any(subject.has_fit for subject in study.subjects):
        with changing(study.path, lambda: [StoredStudy.MARKER, *StoredStudy.files_of(study.path)]):
            pass
    name, subject = next(iter(roster.inputs.items()))
    others = f" The other {len(failures) - 1} failed too." if len(failures) > 1 else ""
    raise InputError(f"{subject.place}: {failures[name]}{others}")


def _deal_with_others(study: StoredStudy, roster: Roster, prune: bool, in_doubt: bool, progress: Progress) -> None:
    """The study's subjects that the inputs lack."""
    others = [name for name in study.records() if name not in roster.inputs]
    if not others:
        return
    if not prune:
        progress(Update(f"{len(others)} subjects of the study are not among these inputs. They stay unless you prune"))
    elif in_doubt:
        raise InputError(
            f"{study.path}: nothing was pruned, since the inputs that failed or cannot be reached may be those "
            f"{len(others)} subjects. Correct the inputs, or remove the subjects by id."
        )
    else:
        apply_changes(study, dict.fromkeys(others), progress)
        summarise(study)


def _report(study: StoredStudy, roster: Roster, failures: Mapping[str, str], progress: Progress) -> None:
    """Say what needs attention."""
    for subject in study.subjects:
        place = roster.inputs[subject.id].place if subject.id in roster.inputs else subject.id
        if subject.id in failures:
            progress(Update(f"failed: {place}: {failures[subject.id]}"))
        elif subject.status != "ok" and (subject.id in roster.inputs or subject.unlisted):
            progress(Update(f"{subject.status}: {place}: {subject.reason}"))
    mirrored = Counter(subject.source for subject in study.subjects if subject.mirrored)
    for source in sorted(roster.sources):
        convention = study.info.conventions.get(source)
        basis = convention.basis if convention else None
        if basis == "header":
            progress(Update(f"One chamber cannot show whether {source} is mirrored, so its headers are believed"))
        elif mirrored[source] and basis != "undecided":
            progress(
                Update(f"{mirrored[source]} of the subjects in {source} are mirror images; training corrects that")
            )
