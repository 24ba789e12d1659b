"""Evidence that a cohort resembles real subjects."""

from pathlib import Path
from typing import Any

import numpy as np

from ..evaluation.comparison import LEAST_COVERAGE, LEAST_REAL, closeness, correlations, distributions, shape_figures
from ..evaluation.report import report_page
from ..evaluation.trial import Truth, generalisation
from ..geometry.validity import faults
from ..metrics.measurements import ruler_of
from ..runtime.archive import write_description
from ..runtime.errors import InputError
from ..runtime.outputs import check_output, result_folder
from ..runtime.progress import Meter, Progress, Update, console
from ..runtime.workers import one_thread
from .cohort import Cohort, load_cohort
from .model import Model, bundled_models, load_model
from .study import Study, load_study

MARKER = "metrics.json"
_HEARTS_OF_A_MODEL = 200
_LEAST_SD_RATIO = 0.5


@one_thread()
def evaluate(
    subject: Cohort | Model | str | Path,
    *,
    against: Study | str | Path,
    out: str | Path,
    model: Model | str | Path | None = None,
    training: Study | str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = console,
) -> dict[str, Any]:
    """Compare a cohort, or 200 hearts of a model, with a study. Writes report.html and metrics.json, and returns those.

    `model` adds generalisation for a cohort whose model is not bundled. `training` is the study that the model learnt
    from, in which to look for copies if `against` is another.
    """
    check_output(Path(out), MARKER, overwrite)
    study = load_study(against)
    patients = load_study(training) if training else study
    for other in (study, patients):
        if not other.usable():
            raise InputError(f"{other.path}: has no usable subject. See its subjects.csv.")
    if isinstance(subject, Cohort) or (not isinstance(subject, Model) and Path(subject, Cohort.MARKER).is_file()):
        cohort = load_cohort(subject)
        source = _model_of(cohort, model)
    else:
        source = load_model(subject)
        study.check_atlas(source)
        cohort = source.generate(_HEARTS_OF_A_MODEL, progress=progress)
    atlas, ruler = cohort.atlas, ruler_of(cohort.atlas)
    for other in (study, patients):
        other.check_atlas(cohort)

    virtual, shapes, invalid = [], [], dict[str, str]()
    for name in Meter("Checking hearts", len(cohort), progress).over(cohort.ids):
        heart = cohort[name]
        virtual.append(ruler.measure(heart.points))
        shapes.append(atlas.unmirrored(heart)[atlas.landmarks])
        if found := faults(heart):
            invalid[name] = "; ".join(found)
    truths = _truths(study)
    real = [ruler.measure(truth.points, ruler.shown_by(truth.observed)) for truth in truths]
    errors = generalisation(source.shapes, truths, progress, f1=False) if source else {}
    progress(Update("Comparing shapes"))
    trained_on = set(cohort.provenance["model"]["subject_fingerprints"])
    is_training = any(own.fingerprint in trained_on for own in patients.usable())
    metrics = {
        "hearts": len(cohort),
        "reference": _reference(study, trained_on),
        "measurements": distributions(virtual, real),
        "assumed": cohort.provenance["assumed"],
        "correlations": correlations(virtual, real, ruler.names[: len(atlas.anatomy.chambers) + 1]),
        "generalisation_mm": {
            region: float(np.mean([row[0] for row in own.values()])) for region, own in errors.items()
        },
        "shapes": shape_figures(atlas, np.array(shapes), truths),
        "closeness": {"to": "training" if is_training else "reference"}
        | closeness(atlas, cohort.ids, np.array(shapes), truths if patients is study else _truths(patients)),
        "invalid": invalid,
        "provenance": cohort.provenance,
    }
    metrics["checks"] = _checks(metrics, list(atlas.anatomy.volume_names.values()))
    with result_folder(Path(out), MARKER, overwrite) as draft:
        (draft / "report.html").write_text(
            report_page(metrics, (cohort.path / "preview.png").read_bytes()), encoding="utf-8"
        )
        write_description(draft / MARKER, "evaluation", metrics)
    return metrics


def _truths(study: Study) -> list[Truth]:
    return [Truth(subject.id, *study.positions(subject)) for subject in study.usable()]


def _model_of(cohort: Cohort, given: Model | str | Path | None) -> Model | None:
    wanted = cohort.provenance["model"]["fingerprint"]
    found = next(
        (m for m in map(load_model, [given] if given else bundled_models()) if m.description["fingerprint"] == wanted),
        None,
    )
    if given and not found:
        raise InputError(f"{load_model(given).path}: the cohort came from another model. Give that one, or none.")
    return found


def _reference(study: Study, trained_on: set[str]) -> dict[str, Any]:
    usable = study.usable()
    seen = sum(subject.fingerprint in trained_on for subject in usable)
    statement = "The reference subjects were held out: the model was trained on none of their files."
    if seen:
        statement = (
            f"Not held out: the model was trained on {seen} of the {len(usable)} reference subjects, which flatters it."
        )
    kept = {subject.id for subject in usable}
    left_out = {subject.id: subject.reason or "excluded" for subject in study.subjects if subject.id not in kept}
    return {"subjects": len(usable), "held_out": not seen, "statement": statement, "left_out": left_out}


def _checks(metrics: dict[str, Any], volumes: list[str]) -> dict[str, dict[str, Any]]:
    coverages = [own["coverage"] for own in metrics["shapes"].values() if own["subjects"] >= LEAST_REAL]
    ratios = [own["sd_ratio"] for name, own in metrics["measurements"].items() if name in volumes and "real" in own]
    coverage, ratio, copies = (
        float(np.mean(coverages or 0)),
        min(ratios, default=0),
        len(metrics["closeness"]["copies"]),
    )
    results = {
        "validity": (not metrics["invalid"], f"{len(metrics['invalid'])} hearts are invalid"),
        "coverage": (coverage >= LEAST_COVERAGE, f"coverage is {coverage:.0%}, where {LEAST_COVERAGE:.0%} is asked"),
        "spread": (
            ratio >= _LEAST_SD_RATIO,
            f"the least varied chamber has {ratio:.2f} of the subjects' SD, where {_LEAST_SD_RATIO} is asked",
        ),
        "privacy": (not copies, f"{copies} hearts copy a {metrics['closeness']['to']} subject"),
    }
    return {name: {"passed": bool(passed), "text": text} for name, (passed, text) in results.items()}
