"""A cohort against real subjects. Only what a subject showed is ever compared.

Here a cohort's `shapes` are given at the atlas's L landmarks alone.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from ..anatomy.atlas import Atlas
from ..geometry.similarity import rigid_distance
from ..runtime.arrays import Matrix, Shapes, Values
from . import QUANTILES
from .metrics import (
    Closeness,
    Compared,
    ComparedWith,
    Copy,
    Correlation,
    Distributions,
    RealSummary,
    RegionFigures,
    Summary,
    Uncompared,
)
from .scores import acceptance_rate
from .trial import RealShape

LEAST_REAL = 3  # subjects, for any comparison
COPY_SHARE = 0.35  # of the usual distance from a subject to the nearest other
_RESAMPLES = 1000
_INTERVAL_ENDS = (0.025, 0.975)
_LEAST_REGION_LANDMARKS = 4  # fewer could be aligned too well
_MOST_REGION_LANDMARKS = 100
_MOST_WHOLE_LANDMARKS = 300
_MOST_NEIGHBOURED = 100  # subjects whose nearest neighbour is sought; all pairs would take hours for thousands
_USUAL_NEIGHBOUR_DISTANCE = 0.06  # of the atlas's radius; assumed where a lone subject has no neighbour

type Rows = Sequence[Mapping[str, float]]  # the measurements of each heart or subject


def distributions(virtual: Rows, real: Rows) -> Distributions:
    found: Distributions = {}
    for name in virtual[0]:
        virtual_values = _column(virtual, name)
        real_values = _column(real, name)
        if len(real_values) >= LEAST_REAL and real_values.std() > 0:
            found[name] = _compared(virtual_values, real_values)
        else:
            found[name] = Uncompared(_summary(virtual_values))
    return found


def _column(rows: Rows, name: str) -> Values:
    return np.array([row[name] for row in rows if name in row])


def _summary(values: Values) -> Summary:
    return Summary(
        n=len(values),
        mean=float(values.mean()),
        sd=float(values.std(ddof=1)) if len(values) > 1 else 0.0,
        quantiles=np.quantile(values, QUANTILES).tolist(),
    )


def _compared(virtual: Values, real: Values) -> Compared:
    virtual_summary = _summary(virtual)
    real_summary = RealSummary(**vars(_summary(real)), median_interval=_median_interval(real))
    is_beyond = (virtual < real.min()) | (virtual > real.max())
    return Compared(
        virtual=virtual_summary,
        real=real_summary,
        acceptance=acceptance_rate(virtual, real),
        sd_ratio=virtual_summary.sd / real_summary.sd,
        beyond_real_range=float(is_beyond.mean()),
    )


def _median_interval(values: Values) -> tuple[float, float]:
    resamples = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values)))
    medians = np.median(resamples, axis=1)
    low, high = np.quantile(medians, _INTERVAL_ENDS).tolist()
    return low, high


def correlations(virtual: Rows, real: Rows, names: Sequence[str]) -> list[Correlation]:
    found = []
    for pair in combinations(names, 2):
        found.append(Correlation(pair, real=_pearson(real, *pair), virtual=_pearson(virtual, *pair)))
    return found


def _pearson(rows: Rows, first: str, second: str) -> float | None:
    pairs = np.array([(row[first], row[second]) for row in rows if first in row and second in row])
    if len(pairs) < LEAST_REAL:
        return None
    both_vary = np.ptp(pairs, axis=0).all()
    return float(np.corrcoef(pairs.T)[0, 1]) if both_vary else None


def shape_figures(atlas: Atlas, shapes: Shapes, truths: Sequence[RealShape]) -> dict[str, RegionFigures]:
    """Specificity and coverage, by region."""
    figures = {}
    for region, distances_mm in _distances_by_region(atlas, shapes, truths).items():
        subjects_covered = np.unique(distances_mm.argmin(axis=0))
        figures[region] = RegionFigures(
            subjects=len(distances_mm),
            specificity_mm=float(distances_mm.min(axis=0).mean()),
            coverage=len(subjects_covered) / min(distances_mm.shape),
        )
    return figures


def _distances_by_region(atlas: Atlas, shapes: Shapes, truths: Sequence[RealShape]) -> dict[str, Matrix]:
    """In mm, with a row for each subject that shows the region and a column for each shape."""
    rows: dict[str, list[Values]] = {}
    for truth in truths:
        for region, vertices in truth.regions(atlas).items():
            landmarks = np.flatnonzero(np.isin(atlas.landmarks, vertices))[:_MOST_REGION_LANDMARKS]
            if len(landmarks) < _LEAST_REGION_LANDMARKS:
                continue
            distances_mm = rigid_distance(shapes[:, landmarks], truth.points[atlas.landmarks[landmarks]])
            rows.setdefault(region, []).append(distances_mm)
    return {region: np.array(of_region) for region, of_region in rows.items()}


def closeness(
    atlas: Atlas, shapes: Shapes, names: Sequence[str], truths: Sequence[RealShape], to: ComparedWith
) -> tuple[Closeness, dict[int, str]]:
    """How near each heart comes to a subject, and which hearts are as good as copies. `names` are the hearts'.

    Whom each of those copies is returned apart, by the heart's index, as the figures are for passing on.
    """
    distances_mm = _distances_over_all_shown(atlas, shapes, truths)
    nearest_mm = distances_mm.min(axis=0)
    usual_mm = _usual_neighbour_distance_mm(atlas, truths)

    copies = []
    copied_subjects = {}
    for heart in np.flatnonzero(nearest_mm < COPY_SHARE * usual_mm).tolist():
        copies.append(Copy(names[heart], float(nearest_mm[heart])))
        nearest_subject = int(distances_mm[:, heart].argmin())
        copied_subjects[heart] = truths[nearest_subject].id

    figures = Closeness(
        to=to,
        least_mm=float(nearest_mm.min()),
        median_mm=float(np.median(nearest_mm)),
        between_subjects_mm=usual_mm,
        copies=copies,
    )
    return figures, copied_subjects


def _distances_over_all_shown(atlas: Atlas, shapes: Shapes, truths: Sequence[RealShape]) -> Matrix:
    """In mm, with a row for each subject and a column for each shape."""
    is_used = np.arange(len(atlas.landmarks)) < _MOST_WHOLE_LANDMARKS
    rows = []
    for truth in truths:
        is_compared = truth.observed[atlas.landmarks] & is_used
        true_points = truth.points[atlas.landmarks][is_compared]
        rows.append(rigid_distance(shapes[:, is_compared], true_points))
    return np.array(rows)


def _usual_neighbour_distance_mm(atlas: Atlas, truths: Sequence[RealShape]) -> float:
    if len(truths) < 2:
        return _USUAL_NEIGHBOUR_DISTANCE * atlas.radius_mm
    shapes = np.array([truth.points[atlas.landmarks] for truth in truths])
    distances_mm = _distances_over_all_shown(atlas, shapes, truths[:_MOST_NEIGHBOURED])
    np.fill_diagonal(distances_mm, np.inf)
    return float(np.median(distances_mm.min(axis=1)))
