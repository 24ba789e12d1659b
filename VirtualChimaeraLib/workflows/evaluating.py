"""Evidence that a cohort resembles real subjects."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..anatomy.duplicates import originals
from ..anatomy.measurements import ruler_of
from ..evaluation.checks import coverage_check, privacy_check, spread_check, validity_check
from ..evaluation.comparison import closeness, correlations, distributions, shape_figures
from ..evaluation.metrics import Checks, CohortFacts, Metrics, Reference
from ..evaluation.report import report_page
from ..evaluation.results import distances_mm
from ..evaluation.trial import RealShape, generalisation
from ..geometry.validity import faults
from ..pictures.html import data_url
from ..pictures.shaded import gallery
from ..runtime.archive import write_description
from ..runtime.arrays import Shapes
from ..runtime.errors import InputError
from ..runtime.outputs import check_output, result_folder
from ..runtime.progress import Meter, Progress, Update
from ..runtime.records import Json, to_json
from ..runtime.workers import one_thread
from ..sampling.request import Request
from ..store.cohort import StoredCohort, open_cohort
from ..store.model import StoredModel, bundled_models, open_model
from ..store.study import StoredStudy, Studies, open_studies, open_study
from ..store.subject_record import SubjectRecord
from .cohort_writing import PICTURED
from .generating import generate
from .training_set import training_subjects

MARKER = "metrics.json"
_PAGE = "report.html"
_HEARTS_OF_A_MODEL = 200
_MOST_COPIES_TOLD = 10  # to whoever runs the evaluation


class _Hearts(NamedTuple):
    """What is kept of a cohort's hearts, which are read only once."""

    measurements: list[dict[str, float]]
    shapes: Shapes  # at the atlas's landmarks
    invalid: dict[str, str]  # the faults of each heart that has any


@one_thread()
def evaluate(
    subject: StoredCohort | StoredModel | str | Path,
    *,
    against: StoredStudy | str | Path,
    out: str | Path,
    model: StoredModel | str | Path | None,
    training: Studies | None,
    overwrite: bool,
    progress: Progress,
) -> dict[str, Json]:
    check_output(Path(out), MARKER, overwrite)
    study = open_study(against)
    training_studies = list(open_studies(training)) if training else []
    if not study.usable():
        raise InputError(f"{study.path}: has no usable subject. See its subjects.csv.")

    if isinstance(subject, StoredCohort) or (
        not isinstance(subject, StoredModel) and Path(subject, StoredCohort.MARKER).is_file()
    ):
        cohort = open_cohort(subject)
        facts = _facts_of(cohort)
        source = _model_with(facts.model_fingerprint, model)
    else:
        source = open_model(subject)
        study.check_atlas(source)
        cohort = generate(source, Request(hearts=_HEARTS_OF_A_MODEL), progress=progress)
        facts = _facts_of(cohort)
    for given in (study, *training_studies):
        given.check_atlas(cohort)

    metrics = _metrics_of(cohort, facts, source, study, training_studies, progress)
    page = report_page(metrics, facts, _picture_url(cohort, facts))
    description: dict[str, Json] = to_json(metrics)
    with result_folder(Path(out), MARKER, overwrite, lambda _: [_PAGE]) as draft:
        (draft / _PAGE).write_text(page, encoding="utf-8")
        write_description(draft / MARKER, "evaluation", description)
    return description


def _facts_of(cohort: StoredCohort) -> CohortFacts:
    """All that an evaluation takes from a cohort's provenance."""
    provenance = cohort.info
    model = provenance.model
    fixed = provenance.request.fixed if provenance.request else None
    real_parts = fixed.parts if fixed else provenance.donors or provenance.completed_from or []
    return CohortFacts(
        model_fingerprint=model.fingerprint,
        training_set=model.training_set,
        training_count=model.subjects,
        is_completed=provenance.completed_from is not None,
        real_parts=list(real_parts),
        assumed=provenance.assumed,
        assumed_by_group=provenance.assumed_by_group or {},
        notes=[model.note, *(provenance.notes or [])],
        redraws=provenance.redraws or 0,
        untangled=provenance.untangled,
        anonymous_provenance=_anonymous(cohort.provenance),
    )


def _anonymous(provenance: Mapping[str, Json]) -> Json:
    """Without any subject's id, shape or file fingerprint. Format 1 kept ids as donors and as those left out."""
    shown = dict(provenance)
    shown["model"] = {key: value for key, value in shown["model"].items() if key != "training_set"}
    shown.pop("left_out", None)
    if "donors" in shown:
        shown["donors"] = list(shown["donors"])
    fixed = shown.get("request", {}).get("fixed")
    if fixed:
        shown["request"] = shown["request"] | {"fixed": {"parts": fixed["parts"]}}
    return shown


def _model_with(fingerprint: str, given: StoredModel | str | Path | None) -> StoredModel | None:
    """The given model, which must be the cohort's; or else the bundled one that is, if any."""
    if given:
        model = open_model(given)
        if model.info.fingerprint != fingerprint:
            raise InputError(f"{model.path}: the cohort came from another model. Give that one, or none.")
        return model
    for name in bundled_models():
        model = open_model(name)
        if model.info.fingerprint == fingerprint:
            return model
    return None


def _metrics_of(
    cohort: StoredCohort,
    facts: CohortFacts,
    model: StoredModel | None,
    study: StoredStudy,
    training_studies: list[StoredStudy],
    progress: Progress,
) -> Metrics:
    atlas = cohort.atlas
    ruler = ruler_of(atlas)
    names = _heart_names(cohort, facts)
    hearts = _examined(cohort, names, progress)
    truths = _real_shapes(study)
    real = [ruler.measure(truth.points, ruler.shown_by(truth.observed)) for truth in truths]
    generalisation_mm = _mean_errors_mm(model, truths, progress) if model else {}

    progress(Update("Comparing shapes", is_passing=True))
    measurements = distributions(hearts.measurements, real)
    regions = shape_figures(atlas, hearts.shapes, truths)
    candidates = [training_studies, [study], [study, *training_studies]]
    trained_on = training_subjects(candidates, facts.training_set, facts.training_count)
    if trained_on:
        patients = [_real_shape(holder, subject) for holder, subject in trained_on]
        nearness, copied = closeness(atlas, hearts.shapes, names, patients, to="training")
    else:
        # The training subjects were not recognised as a whole, but some of them may still be here.
        stand_ins = _real_shapes(*training_studies) or truths
        nearness, copied = closeness(atlas, hearts.shapes, names, stand_ins, to="reference")
    if copied and not facts.real_parts:
        progress(Update(_who_is_copied(cohort, copied)))

    volumes = list(atlas.anatomy.volume_names.values())
    volumes_and_next = ruler.names[: len(atlas.anatomy.chambers) + 1]
    return Metrics(
        hearts=len(cohort),
        reference=_reference(study, [subject for _, subject in trained_on]),
        measurements=measurements,
        assumed=facts.assumed,
        correlations=correlations(hearts.measurements, real, volumes_and_next),
        generalisation_mm=generalisation_mm,
        shapes=regions,
        closeness=nearness,
        invalid=hearts.invalid,
        provenance=facts.anonymous_provenance,
        checks=Checks(
            validity=validity_check(hearts.invalid),
            coverage=coverage_check(regions, len(cohort)),
            spread=spread_check(measurements, volumes, len(cohort)),
            privacy=privacy_check(nearness, facts.real_parts),
        ),
    )


def _heart_names(cohort: StoredCohort, facts: CohortFacts) -> list[str]:
    """A completed heart bears its subject's id, so it goes by its place in the table."""
    if facts.is_completed:
        return [f"row {row}" for row in range(1, len(cohort) + 1)]
    return list(cohort.ids)


def _examined(cohort: StoredCohort, names: list[str], progress: Progress) -> _Hearts:
    atlas = cohort.atlas
    ruler = ruler_of(atlas)
    measurements = []
    shapes = []
    invalid = {}
    meter = Meter("Checking hearts", len(cohort), progress)
    for name, heart in meter.over(zip(names, cohort, strict=True)):
        measurements.append(ruler.measure(heart.points))
        shapes.append(atlas.unmirrored(heart)[atlas.landmarks])
        found = faults(heart)
        if found:
            invalid[name] = "; ".join(found)
    return _Hearts(measurements, np.array(shapes), invalid)


def _real_shape(study: StoredStudy, subject: SubjectRecord) -> RealShape:
    points, observed = study.positions(subject)
    return RealShape(subject.id, points, observed)


def _real_shapes(*studies: StoredStudy) -> list[RealShape]:
    shapes = []
    for study in studies:
        shapes += [_real_shape(study, subject) for subject in study.usable()]
    return shapes


def _mean_errors_mm(model: StoredModel, truths: list[RealShape], progress: Progress) -> dict[str, float]:
    errors = generalisation(model.shapes, truths, progress, f1=False)
    return {region: float(np.mean(distances_mm(by_subject))) for region, by_subject in errors.items()}


def _who_is_copied(cohort: StoredCohort, copied: Mapping[int, str]) -> str:
    pairs = [f"{cohort.ids[heart]} copies {subject}" for heart, subject in copied.items()]
    told = pairs[:_MOST_COPIES_TOLD]
    if len(pairs) > len(told):
        told.append("and more")
    return f"Not in the report: {'; '.join(told)}"


def _reference(study: StoredStudy, patients: list[SubjectRecord]) -> Reference:
    """`patients` are the training subjects, if they were given."""
    usable = study.usable()
    seen = _count_among(usable, patients)
    if seen:
        statement = (
            f"Not held out: the model was trained on {seen} of the {len(usable)} reference subjects, which flatters it."
        )
    elif patients:
        statement = "The reference subjects were held out: the model was trained on none of them."
    else:
        statement = "Whether the reference subjects were held out was not checked: the training study was not given."

    usable_ids = {subject.id for subject in usable}
    unused = [subject for subject in study.subjects if subject.id not in usable_ids]
    left_out = Counter("excluded" if subject.status == "ok" else subject.status for subject in unused)
    return Reference(
        subjects=len(usable),
        held_out=seen == 0 if patients else None,
        statement=statement,
        left_out=dict(left_out),
    )


def _count_among(subjects: list[SubjectRecord], patients: list[SubjectRecord]) -> int:
    """How many of the subjects are among the patients. A scan that was saved again is known by its shape."""
    everyone = [*patients, *subjects]
    repeats = originals([subject.signature for subject in everyone])
    first_places = [repeats.get(place, place) for place in range(len(patients), len(everyone))]
    return sum(place < len(patients) for place in first_places)


def _picture_url(cohort: StoredCohort, facts: CohortFacts) -> str:
    names = _heart_names(cohort, facts)[:PICTURED]
    first_hearts = dict(zip(names, cohort, strict=False))
    return data_url(gallery(first_hearts, cohort.atlas.anatomy))
