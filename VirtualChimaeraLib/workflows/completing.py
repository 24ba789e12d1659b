"""Completing subjects that are seen in part."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..anatomy.untangle import untangler_of
from ..models.composition.firming import firmed
from ..models.linear.completion import complete
from ..models.linear.generators import TaperedGenerator
from ..models.parts import TrainingShapes
from ..models.settings import PRESETS, Run
from ..runtime.errors import InputError
from ..runtime.progress import Meter, Progress, Update
from ..runtime.workers import one_thread
from ..store.cohort import Cohort
from ..store.model import Model
from ..store.study import Study
from ..store.subject_record import SubjectRecord
from .cohort_writing import Entry, finish_cohort, new_cohort, store_heart

MOST_SAMPLES = 1000
_STAND_INS = 150


def gaussian_of(model: Model, progress: Progress) -> TaperedGenerator:
    """A linear model is its own Gaussian. A network's is learnt from hearts that it generates."""
    if isinstance(model.generator, TaperedGenerator):
        return model.generator
    codes = np.random.default_rng(0).standard_normal((_STAND_INS, model.generator.size))
    everywhere = np.ones(len(model.atlas.mesh.points), bool)
    hearts = (
        (model.shapes.welded(code), everywhere)
        for code in Meter("Sampling the model", len(codes), progress).over(codes)
    )
    return TaperedGenerator.train(
        TrainingShapes.of(model.layout, hearts), Run(PRESETS["default"](0, 0), progress=progress)
    )


@one_thread()
def complete_study(
    model: Model,
    study: Study,
    parts: str | Iterable[str] | None,
    subject_ids: Iterable[str] | None,
    samples: int,
    seed: int,
    out: str | Path | None,
    overwrite: bool,
    progress: Progress,
) -> Cohort:
    atlas, layout = model.atlas, model.layout
    study.check_atlas(model)
    if not 0 <= samples <= MOST_SAMPLES or seed < 0:
        raise InputError(f"Ask for 0 to {MOST_SAMPLES} samples, with a seed of 0 or more.")
    used = [part.strip().lower() for part in (parts.split(",") if isinstance(parts, str) else parts or layout.rows)]
    if unknown := [part for part in used if part not in layout.rows]:
        raise InputError(f"'{unknown[0]}' is not a part. Use some of: {', '.join(layout.rows)}.")
    chosen = study.usable() if subject_ids is None else [study[subject_id] for subject_id in subject_ids]
    subjects = [subject for subject in chosen if set(subject.parts) & set(used)]
    if not subjects:
        raise InputError(f"{study.path}: no usable subject shows {', '.join(used)}. See its subjects.csv.")
    taken = {subject.id.casefold() for subject in subjects}
    if clash := [s.id for s in subjects if any(f"{s.id}~{n + 1}".casefold() in taken for n in range(samples))]:
        raise InputError(f"An alternative for '{clash[0]}' would take another subject's id. Rename that subject.")
    in_use = layout.rows_of(used)

    def store(draft: Path, gaussian: TaperedGenerator, subject: SubjectRecord) -> list[Entry]:
        seen = TrainingShapes.of(layout, [study.positions(subject)])
        rng = np.random.default_rng([seed, *subject.id.encode()])
        # Spare draws replace any that cannot be made valid.
        completion = complete(gaussian, seen.points[0], seen.observed[0] & in_use, 2 * samples, rng)
        assumed_parts = [part for part in layout.rows if part not in used or part not in subject.parts]
        assumed_parts += atlas.anatomy.unseen_walls(set(layout.rows) - set(assumed_parts), subject.figures)
        rows: list[Entry] = []
        for shape in (completion.likeliest, *completion.alternatives):
            points = untangler_of(atlas)(firmed(atlas, shape)) if len(rows) <= samples else None
            if points is not None:
                mesh = atlas.placed(
                    points, mirrored=subject.mirrored, uncertainty_mm=completion.uncertainty_mm.astype(np.float32)
                )
                name = f"{subject.id}~{len(rows)}" if rows else subject.id
                rows.append(store_heart(draft, name, mesh, atlas))
                rows[-1].row["assumed"] = " ".join(assumed_parts)
            elif not rows:
                break
        return rows

    def fill(folder: Path) -> None:
        with new_cohort(folder, atlas, overwrite, progress) as draft:
            gaussian, left_out = gaussian_of(model, progress), {s.id for s in study.subjects if subject_ids is None}
            recipe: dict[str, Any] = {"completed_from": used, "samples": samples, "seed": seed}

            def entries() -> Iterator[Entry]:
                done = set()
                for subject in Meter("Completing", len(subjects), progress).over(subjects):
                    for entry in store(draft, gaussian, subject):
                        done.add(subject.id)
                        yield entry
                if not done:
                    raise InputError(f"{study.path}: no subject has a valid completion. Check their fits.")
                left_out.difference_update(done)
                recipe["left_out"] = len(left_out)

            finish_cohort(draft, model, entries(), recipe)
            if left_out:
                progress(Update(f"Left out, as not ok, excluded or without those parts: {', '.join(sorted(left_out))}"))

    return Cohort.made(out, fill)
