"""The work on one subject, as a worker process does it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..export.fit_preview import fit_preview
from ..geometry.polydata import write_mesh
from ..metrics.measurements import measure
from ..registration.checks import check_evidence
from ..registration.duplicates import signature_of
from ..registration.fit import adopt, fit_evidence
from ..registration.orientation import Convention, Guess, coarse_fits
from ..runtime.archive import write_archive
from ..runtime.errors import InputError
from ..runtime.outputs import replacing
from ..subjects.evidence import Evidence
from ..subjects.inputs import SubjectInput
from ..subjects.reading import read_subject
from .study import Study, Subject


@dataclass(frozen=True)
class Task:
    study: Path
    input: SubjectInput
    record: Subject  # what is known before fitting
    convention: Convention | None = None


def survey(task: Task) -> list[Guess]:
    """The ways that a subject may lie; none if it cannot be read, which fitting will then report."""
    atlas = Study(task.study).atlas
    try:
        evidence = read_subject(task.input, atlas)
        if not isinstance(evidence, Evidence):
            return []
        check_evidence(atlas, evidence)
    except (InputError, OSError, MemoryError):
        return []
    return list(coarse_fits(atlas, evidence, None))


def fit_and_store(task: Task) -> Subject:
    """Fit one subject and write its files. The caller writes the record, which marks it finished."""
    study = Study(task.study)
    atlas, name = study.atlas, task.record.id
    try:
        evidence = read_subject(task.input, atlas)
        if isinstance(evidence, Evidence):
            fit = fit_evidence(atlas, evidence, task.convention)
        else:
            fit = adopt(atlas, evidence.points, evidence.observed)
    except InputError as error:
        return failed(task, str(error))
    except OSError as error:
        return failed(task, f"it cannot be opened ({error.strerror}). Check its permissions.")
    except MemoryError:
        return failed(task, "it needs more memory than is free. Crop it, or use fewer workers.")

    mesh = fit.mesh(atlas)
    write_mesh(study.file_of(name, "hearts", ".vtp"), mesh, {"observed": fit.observed.astype(np.uint8)})
    write_archive(
        study.file_of(name, "fits", ".npz"),
        "fit",
        {},
        {"points": fit.unmirrored.astype(np.float32), "observed": fit.observed},
    )
    with replacing(study.file_of(name, "previews", ".png")) as draft:
        fit_preview(mesh, evidence if isinstance(evidence, Evidence) else None, atlas.anatomy).save(draft, "PNG")
    parts = atlas.parts_shown(fit.observed)
    measured = {key: value for key, value in measure(mesh, atlas.anatomy).items() if key.split("_")[0] in parts}
    figures = {key: round(value, 4) for key, value in fit.figures.items()} | measured
    return replace(
        task.record,
        status=fit.status,
        reason=fit.reason,
        parts=parts,
        mirrored=fit.mirrored,
        figures=figures,
        signature=signature_of(atlas, fit),
    )


def failed(task: Task, reason: str = "reading or fitting it stopped the worker. Save it again, or crop it.") -> Subject:
    return replace(task.record, status="failed", reason=reason)
