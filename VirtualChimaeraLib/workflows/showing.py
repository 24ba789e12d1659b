"""A study or a cohort as a notebook shows it."""

from ..pictures.html import MOST_ROWS, summary_html
from ..pictures.shaded import gallery
from ..store.cohort import StoredCohort
from ..store.study import StoredStudy

_PICTURED = 4
_TILE_PIXELS = 170


def cohort_html(cohort: StoredCohort) -> str:
    hearts = {heart_id: cohort.heart(heart_id) for heart_id in cohort.ids[:_PICTURED]}
    picture = gallery(hearts, cohort.atlas.anatomy, _TILE_PIXELS)
    return summary_html(repr(cohort), picture, cohort.rows()[:MOST_ROWS])


def study_html(study: StoredStudy) -> str:
    """It begins with the worst fitted subjects."""
    fitted = [subject.id for subject in study.subjects if study.holds_fit(subject)]
    hearts = {subject_id: study.heart(subject_id) for subject_id in fitted[:_PICTURED]}
    picture = gallery(hearts, study.atlas.anatomy, _TILE_PIXELS) if hearts else None
    return summary_html(repr(study), picture, study.rows()[:MOST_ROWS])
