"""The work on one subject, as a worker process does it."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..atlas.duplicates import signature_of
from ..export.fit_preview import fit_preview
from ..geometry.vtk_xml import write_mesh
from ..metrics.measurements import ruler_of
from ..registration.checks import check_evidence
from ..registration.fit import adopt, fit_evidence
from ..registration.orientation import Convention, Guess, coarse_fits
from ..runtime.errors import InputError
from ..runtime.files import replacing
from ..subjects.evidence import Evidence
from ..subjects.inputs import SubjectInput
from ..subjects.reading import Placement, read_subject
from ..subjects.schemes import name_of
from .study import Outline, Study, Subject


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
        return list(coarse_fits(atlas, evidence, None))
    except Exception:
        return []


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
    except Exception as error:  # one odd subject must not end a batch
        logging.getLogger(__name__).debug("Fitting %s failed", name, exc_info=True)
        return failed(task, f"it could not be fitted ({type(error).__name__}). Check that its labels show this organ.")

    mesh = fit.mesh(atlas)
    write_mesh(study.file_of(name, "hearts", ".vtp"), mesh)
    study.write_fit(name, fit.unmirrored, fit.observed, _outline(evidence))
    with replacing(study.file_of(name, "previews", ".png")) as draft:
        fit_preview(mesh, evidence if isinstance(evidence, Evidence) else None, atlas.anatomy).save(draft, "PNG")
    parts = atlas.parts_shown(fit.observed)
    ruler = ruler_of(atlas)
    measured = ruler.measure(fit.points, ruler.shown_by(fit.observed))
    figures = {key: round(value, 4) for key, value in fit.figures.items()} | measured
    return replace(
        task.record,
        status=fit.status,
        reason=fit.reason,
        parts=parts,
        mirrored=fit.mirrored,
        figures=figures,
        signature=signature_of(atlas, fit.unmirrored),
    )


def failed(task: Task, reason: str = "reading or fitting it stopped the worker. Save it again, or crop it.") -> Subject:
    return replace(task.record, status="failed", reason=reason)


def _outline(evidence: Evidence | Placement) -> Outline:
    if isinstance(evidence, Placement):
        return Outline(None, {}, np.zeros((0, 3)))
    if (segmentation := evidence.segmentation) is None:
        return Outline(None, {}, evidence.samples.points)
    masks = {name_of(structure): mask for structure, mask in segmentation.masks.items()}
    return Outline(segmentation.grid, masks, np.zeros((0, 3)))
