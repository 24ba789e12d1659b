"""Evidence that a cohort resembles real subjects."""

import io
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..anatomy.duplicates import originals
from ..anatomy.measurements import ruler_of
from ..evaluation.checks import checks_of, real_parts
from ..evaluation.comparison import closeness, correlations, distributions, shape_figures
from ..evaluation.report import report_page
from ..evaluation.trial import RealShape, generalisation
from ..geometry.validity import faults
from ..pictures.shaded import gallery
from ..runtime.archive import write_description
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..runtime.outputs import check_output, result_folder
from ..runtime.progress import Meter, Progress, Update, console
from ..runtime.workers import one_thread
from ..store.cohort import Cohort, load_cohort
from ..store.model import Model, bundled_models, load_model
from ..store.study import Studies, Study, load_studies, load_study
from ..store.subject_record import SubjectRecord
from .cohort_writing import PICTURED
from .training_set import training_subjects

MARKER, _PAGE = "metrics.json", "report.html"
_HEARTS_OF_A_MODEL = 200
_MOST_TOLD = 10  # copies, to whoever runs the evaluation


@one_thread()
def evaluate(
    subject: Cohort | Model | str | Path,
    *,
    against: Study | str | Path,
    out: str | Path,
    model: Model | str | Path | None = None,
    training: Studies | None = None,
    overwrite: bool = False,
    progress: Progress = console,
) -> dict[str, Any]:
    """Compare a cohort, or 200 hearts of a model, with a study. Writes report.html and metrics.json, and returns those.

    `model` adds generalisation for a cohort whose model is not bundled. `training` is the study, or the studies, that
    the model learnt from, in which to look for copies if `against` is another. The results name no subject.
    """
    check_output(Path(out), MARKER, overwrite)
    study = load_study(against)
    studies = [study, *(load_studies(training) if training else ())]
    if not study.usable():
        raise InputError(f"{study.path}: has no usable subject. See its subjects.csv.")
    if isinstance(subject, Cohort) or (not isinstance(subject, Model) and Path(subject, Cohort.MARKER).is_file()):
        cohort = load_cohort(subject)
        source = _model_of(cohort, model)
    else:
        source = load_model(subject)
        study.check_atlas(source)
        cohort = source.generate(_HEARTS_OF_A_MODEL, progress=progress)
    atlas, ruler = cohort.atlas, ruler_of(cohort.atlas)
    for other in studies:
        other.check_atlas(cohort)

    # A completed heart bears its subject's id, so it goes by its place in the table.
    names = [f"row {row + 1}" if "completed_from" in cohort.provenance else own for row, own in enumerate(cohort.ids)]
    virtual, shapes, invalid = [], [], dict[str, str]()
    for name, heart in Meter("Checking hearts", len(cohort), progress).over(zip(names, cohort, strict=True)):
        virtual.append(ruler.measure(heart.points))
        shapes.append(atlas.unmirrored(heart)[atlas.landmarks])
        if found := faults(heart):
            invalid[name] = "; ".join(found)
    truths = [_truth(study, own) for own in study.usable()]
    real = [ruler.measure(truth.points, ruler.shown_by(truth.observed)) for truth in truths]
    errors = generalisation(source.shapes, truths, progress, f1=False) if source else {}
    progress(Update("Comparing shapes"))
    trained = cohort.provenance["model"]
    patients = training_subjects([studies[1:], [study], studies], trained["training_set"], trained["subjects"])
    known = [_truth(*patient) for patient in patients]
    metrics = {
        "hearts": len(cohort),
        "reference": _reference(study, [patient for _, patient in patients]),
        "measurements": distributions(virtual, real),
        "assumed": cohort.provenance["assumed"],
        "correlations": correlations(virtual, real, ruler.names[: len(atlas.anatomy.chambers) + 1]),
        "generalisation_mm": {
            region: float(np.mean([row[0] for row in own.values()])) for region, own in errors.items()
        },
        "shapes": shape_figures(atlas, np.array(shapes), truths),
        "closeness": {
            "to": "training" if known else "reference",
            **_closeness(cohort, names, np.array(shapes), known or _stand_ins(studies, truths), progress),
        },
        "invalid": invalid,
        "provenance": _anonymous(cohort.provenance),
    }
    metrics["checks"] = checks_of(metrics, list(atlas.anatomy.volume_names.values()))
    picture = io.BytesIO()
    gallery(dict(zip(names[:PICTURED], cohort, strict=False)), atlas.anatomy).save(picture, "PNG")
    with result_folder(Path(out), MARKER, overwrite, lambda _: [_PAGE]) as draft:
        (draft / _PAGE).write_text(report_page(metrics, picture.getvalue()), encoding="utf-8")
        write_description(draft / MARKER, "evaluation", metrics)
    return metrics


def _truth(study: Study, subject: SubjectRecord) -> RealShape:
    return RealShape(subject.id, *study.positions(subject))


def _stand_ins(studies: list[Study], reference: list[RealShape]) -> list[RealShape]:
    """Where the training subjects were not recognised as a whole, some of them may still be here."""
    return [_truth(study, subject) for study in studies[1:] for subject in study.usable()] or reference


def _closeness(
    cohort: Cohort, names: list[str], shapes: Array, truths: list[RealShape], progress: Progress
) -> dict[str, Any]:
    figures, copied = closeness(cohort.atlas, shapes, truths)
    if copied and not real_parts(cohort.provenance):
        pairs = [f"{cohort.ids[heart]} copies {subject}" for heart, subject in copied.items()]
        progress(
            Update(f"Not in the report: {'; '.join(pairs[:_MOST_TOLD])}" + "; and more" * (len(pairs) > _MOST_TOLD))
        )
    return figures | {"copies": [copy | {"heart": names[copy["heart"]]} for copy in figures["copies"]]}


def _anonymous(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """Without any subject's id, shape or file fingerprint. Format 1 kept ids as donors and as those left out."""
    shown = dict(provenance)
    shown["model"] = {key: own for key, own in shown["model"].items() if key != "training_set"}
    shown.pop("left_out", None)
    if "donors" in shown:
        shown["donors"] = list(shown["donors"])
    if fixed := shown.get("request", {}).get("fixed"):
        shown["request"] = shown["request"] | {"fixed": {"parts": fixed["parts"]}}
    return shown


def _model_of(cohort: Cohort, given: Model | str | Path | None) -> Model | None:
    wanted = cohort.provenance["model"]["fingerprint"]
    found = next(
        (m for m in map(load_model, [given] if given else bundled_models()) if m.description["fingerprint"] == wanted),
        None,
    )
    if given and not found:
        raise InputError(f"{load_model(given).path}: the cohort came from another model. Give that one, or none.")
    return found


def _reference(study: Study, patients: list[SubjectRecord]) -> dict[str, Any]:
    """`patients` are the training subjects if they were given. A scan that was saved again is known by its shape."""
    usable = study.usable()
    repeats = originals([subject.signature for subject in (*patients, *usable)])
    seen = sum(repeats.get(index, index) < len(patients) for index in range(len(patients), len(patients) + len(usable)))
    statement = "The reference subjects were held out: the model was trained on none of them."
    if not patients:
        statement = "Whether the reference subjects were held out was not checked: the training study was not given."
    if seen:
        statement = (
            f"Not held out: the model was trained on {seen} of the {len(usable)} reference subjects, which flatters it."
        )
    kept = {subject.id for subject in usable}
    left_out = Counter("excluded" if s.status == "ok" else s.status for s in study.subjects if s.id not in kept)
    return {
        "subjects": len(usable),
        "held_out": not seen if patients else None,
        "statement": statement,
        "left_out": dict(left_out),
    }
