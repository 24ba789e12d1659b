"""The paper's Tables I to IV, from the results of all folds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu, wilcoxon

from .folds import AT_PCA_SIZE, METHODS, SEAMS
from .scores import F1_THRESHOLDS_MM, acceptance_rate
from .trial import SAMPLINGS

Folds = Sequence[Mapping[str, Any]]
Table = dict[str, dict[str, dict[str, Any]]]  # row -> column -> mean, and maybe sd and p
_SIGNIFICANT = 0.05


def _cell(values: Sequence[float], p: float | None = None) -> dict[str, Any]:
    return {"mean": float(np.mean(values)), "sd": float(np.std(values)), "n": len(values), "p": p}


def _generalisation(folds: Folds, figure: int) -> Table:
    """`p` is of a one-sided Wilcoxon test, paired by subject, that the method beats pca."""

    def by_subject(method: str) -> dict[str, list[float]]:
        regions = dict.fromkeys(region for fold in folds for region in fold[method]["generalisation"])
        return {
            r: [row[figure] for fold in folds for row in fold[method]["generalisation"].get(r, {}).values()]
            for r in regions
        }

    baseline, table = by_subject("pca"), Table()
    for method in (*METHODS, AT_PCA_SIZE):
        table[method] = {}
        for region, values in by_subject(method).items():
            gains = np.subtract(values, baseline[region]) * (1 if figure else -1)
            table[method][region] = _cell(
                values, float(wilcoxon(gains, alternative="greater").pvalue) if gains.any() else None
            )
    return table


def _specificity(folds: Folds, sampling: str) -> Table:
    """`p` is of a one-sided Mann-Whitney test that the method beats pca."""

    def pooled(method: str, region: str) -> list[float]:
        return [value for fold in folds for value in fold[method][sampling]["specificity_mm"].get(region, [])]

    def p(method: str, region: str) -> float | None:
        return (
            None
            if method == "pca"
            else float(mannwhitneyu(pooled(method, region), pooled("pca", region), alternative="less").pvalue)
        )

    regions = folds[0]["pca"][sampling]["specificity_mm"]
    return {
        method: {region: _cell(pooled(method, region), p(method, region)) for region in regions} for method in METHODS
    }


def _acceptance(folds: Folds, sampling: str, real: Mapping[str, Sequence[float]]) -> Table:
    """Acceptance alone rewards copies of the mean, so the spread stands beside it."""
    table = Table()
    for method in METHODS:
        rows = [row for fold in folds for row in fold[method][sampling]["measurements"]]
        table[method] = {}
        for name, values in real.items():
            virtual = np.array([row[name] for row in rows])
            rate, spread = acceptance_rate(virtual, np.array(values)), virtual.std(ddof=1) / np.std(values, ddof=1)
            table[method][name.removesuffix("_volume_ml")] = {"percent": 100 * rate, "spread": float(spread)}
    return table


def _seams(folds: Folds, kind: str) -> Table:
    stages = folds[0][SEAMS][kind]
    return {
        stage: {
            seam: _cell([gap for fold in folds for gap in fold[SEAMS][kind].get(stage, {}).get(seam, [])])
            for seam in seams
        }
        for stage, seams in stages.items()
    }


def make_tables(folds: Folds, real: Mapping[str, Sequence[float]]) -> dict[str, Table]:
    """By title. `real` holds the subjects' own measurements."""
    tables = {"I. Generalisation: distance, mm": _generalisation(folds, 0)}
    tables |= {
        f"I. Generalisation: F1 at {mm} mm": _generalisation(folds, i) for i, mm in enumerate(F1_THRESHOLDS_MM, 1)
    }
    tables |= {f"II. Specificity, {name} sampling, mm": _specificity(folds, name) for name in SAMPLINGS}
    tables |= {
        f"III. Acceptance (and SD over the subjects'), {name} sampling": _acceptance(folds, name, real)
        for name in SAMPLINGS
    }
    return tables | {
        f"IV. Seam Hausdorff distance of {kind} parts, mm": _seams(folds, kind) for kind in folds[0][SEAMS]
    }


def to_markdown(tables: Mapping[str, Table]) -> str:
    def text(cell: Mapping[str, Any]) -> str:
        if "percent" in cell:
            return f"{cell['percent']:.0f}% ({cell['spread']:.2f})"
        plain = f"{cell['mean']:.2f} ± {cell['sd']:.2f}"
        return f"**{plain}**" if cell["p"] is not None and cell["p"] < _SIGNIFICANT else plain

    lines = []
    for title, table in tables.items():
        columns = list(next(iter(table.values()), {}))
        lines += ["", f"### {title}", "", "| " + " | ".join(["", *columns]) + " |", "|---" * (len(columns) + 1) + "|"]
        lines += [
            "| " + " | ".join([row, *(text(cells[column]) for column in columns)]) + " |"
            for row, cells in table.items()
        ]
    return "\n".join(lines) + "\n"
