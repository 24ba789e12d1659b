"""A cohort against real subjects. Only what a subject showed is ever compared."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..anatomy.atlas import Atlas
from ..geometry.similarity import rigid_distance
from ..runtime.arrays import Array
from . import QUANTILES
from .scores import acceptance_rate
from .trial import RealShape

LEAST_REAL = 3
LEAST_COVERAGE = 0.5
COPY_SHARE = 0.35  # of the usual distance from a subject to the nearest other
_RESAMPLES = 1000
_MOST_NEIGHBOURED = 100  # subjects whose nearest neighbour is sought; all pairs would take hours for thousands


def _summary(values: Array) -> dict[str, Any]:
    spread = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    return {
        "n": len(values),
        "mean": float(values.mean()),
        "sd": spread,
        "quantiles": np.quantile(values, QUANTILES).tolist(),
    }


def distributions(
    virtual: Sequence[Mapping[str, float]], real: Sequence[Mapping[str, float]]
) -> dict[str, dict[str, Any]]:
    """By measurement. Those that too few subjects show have no `real` entry."""
    found: dict[str, dict[str, Any]] = {}
    for name in virtual[0]:
        ours, theirs = (np.array([row[name] for row in rows if name in row]) for rows in (virtual, real))
        found[name] = {"virtual": _summary(ours)}
        if len(theirs) >= LEAST_REAL and theirs.std() > 0:
            medians = np.median(np.random.default_rng(0).choice(theirs, (_RESAMPLES, len(theirs))), axis=1)
            found[name] |= {
                "real": _summary(theirs) | {"median_interval": np.quantile(medians, (0.025, 0.975)).tolist()},
                "acceptance": acceptance_rate(ours, theirs),
                "sd_ratio": found[name]["virtual"]["sd"] / float(theirs.std(ddof=1)),
                "beyond_real_range": float(((ours < theirs.min()) | (ours > theirs.max())).mean()),
            }
    return found


def correlations(
    virtual: Sequence[Mapping[str, float]], real: Sequence[Mapping[str, float]], names: Sequence[str]
) -> list[dict[str, Any]]:
    def pearson(rows: Sequence[Mapping[str, float]], a: str, b: str) -> float | None:
        pairs = np.array([(row[a], row[b]) for row in rows if a in row and b in row])
        return float(np.corrcoef(pairs.T)[0, 1]) if len(pairs) >= LEAST_REAL and np.ptp(pairs, axis=0).all() else None

    return [
        {"pair": [a, b], "real": pearson(real, a, b), "virtual": pearson(virtual, a, b)}
        for a, b in combinations(names, 2)
    ]


def distances_mm(atlas: Atlas, shapes: Array, truths: Sequence[RealShape]) -> dict[str, dict[int, Array]]:
    """region -> subject -> the distance from each of the (S, L, 3) `shapes`, given at the atlas's landmarks."""
    found: dict[str, dict[int, Array]] = {}
    for index, truth in enumerate(truths):
        for region, vertices in truth.regions(atlas).items():
            own = np.flatnonzero(np.isin(atlas.landmarks, vertices))[:100]
            if len(own) > 3:
                found.setdefault(region, {})[index] = rigid_distance(shapes[:, own], truth.points[atlas.landmarks[own]])
    return found


def shape_figures(atlas: Atlas, shapes: Array, truths: Sequence[RealShape]) -> dict[str, dict[str, Any]]:
    """By region. Coverage is the share of subjects that are some heart's nearest, of as many as could be."""
    figures = {}
    for region, by_subject in distances_mm(atlas, shapes, truths).items():
        table = np.array(list(by_subject.values()))
        coverage = len(np.unique(table.argmin(axis=0))) / min(table.shape)
        figures[region] = {
            "subjects": len(table),
            "specificity_mm": float(table.min(axis=0).mean()),
            "coverage": coverage,
        }
    return figures


def closeness(atlas: Atlas, shapes: Array, truths: Sequence[RealShape]) -> tuple[dict[str, Any], dict[int, str]]:
    """How near each heart comes to a subject, over all that the subject shows, and which are as good as copies.

    Hearts go by their index. Whom each copies is returned apart, as the figures are for passing on.
    """

    def to_each(candidates: Array, most: int | None = None) -> Array:
        masks = [truth.observed[atlas.landmarks] & (np.arange(len(atlas.landmarks)) < 300) for truth in truths]
        return np.array(
            [
                rigid_distance(candidates[:, m], t.points[atlas.landmarks][m])
                for t, m in zip(truths[:most], masks, strict=False)
            ]
        )

    table, between = (
        to_each(shapes),
        to_each(np.array([truth.points[atlas.landmarks] for truth in truths]), _MOST_NEIGHBOURED),
    )
    np.fill_diagonal(between, np.inf)
    usual = float(np.median(between.min(axis=1))) if len(truths) > 1 else 0.06 * atlas.radius_mm
    nearest = table.min(axis=0)
    copies = np.flatnonzero(nearest < COPY_SHARE * usual).tolist()
    figures = {
        "least_mm": float(nearest.min()),
        "median_mm": float(np.median(nearest)),
        "between_subjects_mm": usual,
        "copies": [{"heart": heart, "distance_mm": float(nearest[heart])} for heart in copies],
    }
    return figures, {heart: truths[int(table[:, heart].argmin())].id for heart in copies}
