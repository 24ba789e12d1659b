"""Completing subjects that are seen in part."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..anatomy.untangle import untangler_of
from ..models.composition.firming import firmed
from ..models.linear.completion import complete
from ..models.linear.generators import TaperedGenerator
from ..models.parts import TrainingShapes
from ..models.settings import PRESETS, Run
from ..runtime.errors import InputError
from ..runtime.names import unknown_name
from ..runtime.progress import Meter, Progress, Update
from ..runtime.workers import one_thread
from ..store.cohort import StoredCohort
from ..store.model import StoredModel
from ..store.study import StoredStudy
from ..store.subject_record import SubjectRecord
from .cohort_writing import Entry, finish_cohort, new_cohort, store_heart, write_contents

MOST_SAMPLES = 1000
_STAND_INS = 150  # hearts of a network, from which its Gaussian is learnt
_DRAWS_PER_SAMPLE = 2  # spare draws replace any that cannot be made valid


@one_thread()
def complete_study(
    model: StoredModel,
    study: StoredStudy,
    *,
    parts: str | Iterable[str] | None,
    subject_ids: Iterable[str] | None,
    samples: int,
    seed: int,
    out: str | Path | None,
    overwrite: bool,
    progress: Progress,
) -> StoredCohort:
    study.check_atlas(model)
    if not 0 <= samples <= MOST_SAMPLES or seed < 0:
        raise InputError(f"Ask for 0 to {MOST_SAMPLES} samples, with a seed of 0 or more.")
    used_parts = _checked_parts(parts, list(model.layout.rows))
    chosen = study.usable() if subject_ids is None else [study.subject(subject_id) for subject_id in subject_ids]
    subjects = [subject for subject in chosen if set(subject.parts) & set(used_parts)]
    if not subjects:
        raise InputError(f"{study.path}: no usable subject shows {', '.join(used_parts)}. See its subjects.csv.")
    _check_ids(subjects, samples)

    def fill(folder: Path) -> None:
        left_out = {subject.id for subject in study.subjects} if subject_ids is None else set()

        def entries(completer: _Completer) -> Iterator[Entry]:
            completed = set()
            for subject in Meter("Completing", len(subjects), progress).over(subjects):
                for entry in completer.store(subject):
                    completed.add(subject.id)
                    yield entry
            if not completed:
                raise InputError(f"{study.path}: no subject has a valid completion. Check their fits.")
            left_out.difference_update(completed)

        with new_cohort(folder, model.atlas, overwrite, progress) as draft:
            completer = _Completer(study, gaussian_of(model, progress), used_parts, samples, seed, draft)
            provenance = write_contents(draft, model, entries(completer))
            finish_cohort(
                draft,
                replace(provenance, completed_from=used_parts, samples=samples, seed=seed, left_out=len(left_out)),
            )
        if left_out:
            progress(Update(f"Left out, as not ok, excluded or without those parts: {', '.join(sorted(left_out))}"))

    return StoredCohort.made(out, fill)


def _checked_parts(parts: str | Iterable[str] | None, known: list[str]) -> list[str]:
    names = parts.split(",") if isinstance(parts, str) else parts or known
    used = [name.strip().lower() for name in names]
    for part in used:
        if part not in known:
            raise unknown_name(part, "a part", known)
    return used


def _check_ids(subjects: list[SubjectRecord], samples: int) -> None:
    taken = {subject.id.casefold() for subject in subjects}
    for subject in subjects:
        if any(_heart_id(subject, number).casefold() in taken for number in range(1, samples + 1)):
            raise InputError(f"An alternative for '{subject.id}' would take another subject's id. Rename that subject.")


def _heart_id(subject: SubjectRecord, number: int) -> str:
    """Number 0 is the likeliest heart, and the others are alternatives."""
    return f"{subject.id}~{number}" if number else subject.id


def gaussian_of(model: StoredModel, progress: Progress) -> TaperedGenerator:
    """A linear model is its own Gaussian. A network's is learnt from hearts that it generates."""
    if isinstance(model.generator, TaperedGenerator):
        return model.generator
    codes = np.random.default_rng(0).standard_normal((_STAND_INS, model.generator.size))
    everywhere = np.ones(len(model.atlas.mesh.points), bool)
    meter = Meter("Sampling the model", len(codes), progress)
    fits = ((model.shapes.welded(code), everywhere) for code in meter.over(codes))
    run = Run(PRESETS["default"](0, 0), progress=progress)
    return TaperedGenerator.train(TrainingShapes.of(model.layout, fits), run)


@dataclass(frozen=True)
class _Completer:
    study: StoredStudy
    gaussian: TaperedGenerator
    parts: list[str]  # those that are read, if a subject shows them
    samples: int
    seed: int
    folder: Path

    def store(self, subject: SubjectRecord) -> list[Entry]:
        """Its likeliest heart and its alternatives; nothing if the likeliest cannot be made valid."""
        layout = self.gaussian.layout
        atlas = layout.atlas
        shown = TrainingShapes.of(layout, [self.study.positions(subject)])
        is_read = shown.observed[0] & layout.rows_of(self.parts)
        rng = np.random.default_rng([self.seed, *subject.id.encode()])
        completion = complete(self.gaussian, shown.points[0], is_read, _DRAWS_PER_SAMPLE * self.samples, rng)
        uncertainty_mm = completion.uncertainty_mm.astype(np.float32)

        entries: list[Entry] = []
        for shape in (completion.likeliest, *completion.alternatives):
            points = untangler_of(atlas)(firmed(atlas, shape))
            if points is not None:
                mesh = atlas.placed(points, mirrored=subject.mirrored, uncertainty_mm=uncertainty_mm)
                entry = store_heart(self.folder, _heart_id(subject, len(entries)), mesh, atlas)
                entries.append(replace(entry, described={"assumed": " ".join(self._assumed_of(subject))}))
            if not entries or len(entries) > self.samples:
                break
        return entries

    def _assumed_of(self, subject: SubjectRecord) -> list[str]:
        anatomy = self.study.atlas.anatomy
        seen_parts = set(self.parts) & set(subject.parts)
        unseen_parts = [part for part in anatomy.parts if part not in seen_parts]
        return unseen_parts + anatomy.unseen_walls(seen_parts, subject.figures)
