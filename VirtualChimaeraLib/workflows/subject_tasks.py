"""The work on one subject, as a worker process does it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..anatomy.atlas import Atlas
from ..anatomy.duplicates import signature_of
from ..anatomy.measurements import ruler_of
from ..geometry.vtk_xml import write_mesh
from ..inputs.account import Account
from ..inputs.evidence import Evidence
from ..inputs.meshes import Placement
from ..inputs.reading import read_subject
from ..inputs.subject_files import SubjectFiles
from ..pictures.fit_preview import fit_preview
from ..registration.fit import Fit, adopt, fit_evidence
from ..registration.landmarks import Landmarks
from ..registration.orientation import Ballot, coarse_fits, is_mere_glimpse
from ..registration.screening import screen
from ..registration.verdicts import Convention, StoredBallot
from ..runtime.errors import EXPECTED, InputError, our_fault, traceback_of
from ..runtime.files import replacing
from ..store.stored_fit import read_evidence, write_fit
from ..store.study import ARRAYS, HEART, PREVIEW, name_in_study
from ..store.subject_record import SubjectRecord
from .prepared import working_atlas

STOPPED_THE_WORKER = "reading or fitting it stopped the worker. Save it again, or crop it."
_MOST_GUESSED = 0.5  # of a chamber: with more out of view, its volume is not reported


@dataclass(frozen=True)
class Task:
    study: Path
    input: SubjectFiles | None  # None to use what the study has kept of it
    record: SubjectRecord  # what is known before fitting
    convention: Convention | None = None


class Outcome(NamedTuple):
    record: SubjectRecord
    traceback: str = ""  # of a fault in this program
    remarks: Sequence[str] = ()  # these quote the labels' names, which a study does not keep


def _evidence_of(task: Task, atlas: Atlas, account: Account | None = None) -> Evidence | Placement:
    if task.input:
        return read_subject(task.input, atlas, account)
    if kept := read_evidence(task.study / name_in_study(task.record.id, *ARRAYS)):
        return kept
    raise InputError("the study has not kept its contours. Register its file again.")


def survey(task: Task) -> StoredBallot | None:
    """A subject's ballot; none if it shows too little, or cannot be read, which fitting will then report."""
    atlas = working_atlas(task.study)
    with suppress(Exception):
        evidence = _evidence_of(task, atlas)
        if isinstance(evidence, Evidence):
            landmarks = Landmarks(atlas, evidence)
            screen(atlas, landmarks.bodies)
            fits = coarse_fits(atlas, landmarks, None)
            if not is_mere_glimpse(fits):
                return Ballot.of(atlas, landmarks.bodies, list(fits)).stored()
    return None


def fit_into(order: tuple[Task, Path]) -> Outcome:
    """Fit one subject, and write its files into a folder of its own, from which the caller moves them."""
    task, draft = order
    atlas = working_atlas(task.study)
    account = Account(task.input.scheme) if task.input else None
    try:
        evidence = _evidence_of(task, atlas, account)
        if isinstance(evidence, Evidence):
            fit, seen = fit_evidence(atlas, evidence, task.convention), evidence
        else:
            fit, seen = adopt(atlas, evidence.points, evidence.observed), None
    except Exception as error:  # one subject must not end a batch
        traceback = "" if isinstance(error, EXPECTED) else traceback_of(error)
        return Outcome(failed(task, refusal_for(error)).record, traceback)
    _write_files(draft, task.record.id, atlas, fit, seen)
    record = _record_of(task, atlas, fit, seen)
    if account is None:
        return Outcome(record)
    return Outcome(replace(record, input_notes=account.notes), remarks=account.remarks)


def refusal_for(error: Exception) -> str:
    """Why a subject failed, without any path."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"it cannot be opened ({error.strerror}). Check its permissions."
    if isinstance(error, MemoryError):
        return "it needs more memory than is free. Crop it, or use fewer workers."
    return our_fault(error)


def _write_files(draft: Path, subject_id: str, atlas: Atlas, fit: Fit, evidence: Evidence | None) -> None:
    heart = draft / name_in_study(subject_id, *HEART)
    arrays = draft / name_in_study(subject_id, *ARRAYS)
    preview = draft / name_in_study(subject_id, *PREVIEW)
    for file in (heart, arrays, preview):
        file.parent.mkdir(parents=True, exist_ok=True)
    mesh = fit.mesh(atlas)
    write_mesh(heart, mesh)
    write_fit(arrays, fit.unmirrored, fit.observed, evidence)
    with replacing(preview) as picture:
        fit_preview(mesh, evidence, atlas.anatomy).save(picture, "PNG")


def _record_of(task: Task, atlas: Atlas, fit: Fit, evidence: Evidence | None) -> SubjectRecord:
    ruler = ruler_of(atlas)
    measured = ruler.measure(fit.points, ruler.shown_by(fit.observed))
    for part, name in atlas.anatomy.volume_names.items():
        if fit.figures.get(f"{part}_extrapolated_share", 0) > _MOST_GUESSED:
            measured.pop(name, None)
    assumed_mirrored = task.convention.mirrored if task.convention else fit.mirrored
    return replace(
        task.record,
        status=fit.status,
        reason=fit.reason,
        parts=atlas.parts_shown(fit.observed),
        mirrored=fit.mirrored,
        source_mirrored=assumed_mirrored if evidence else None,
        figures={key: round(value, 4) for key, value in fit.figures.items()} | measured,
        signature=signature_of(atlas, fit.unmirrored),
    )


def failed(task: Task, reason: str = STOPPED_THE_WORKER) -> Outcome:
    record = replace(
        task.record,
        status="failed",
        reason=reason,
        parts=[],
        mirrored=False,
        figures={},
        input_notes=[],
        signature=[],
        source_mirrored=None,
        ballot=None,
    )
    return Outcome(record)
