"""The paper's Tables I to IV, from the results of all folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import mannwhitneyu, wilcoxon

from .folds import AT_PCA_SIZE, BASELINE, METHODS
from .results import DISTANCE, SAMPLINGS, FoldResult, SeamGaps
from .scores import F1_THRESHOLDS_MM, acceptance_rate

_SIGNIFICANT_P = 0.05


@dataclass(frozen=True)
class MeanCell:
    mean: float
    sd: float
    n: int
    p: float | None  # of a one-sided test that the method beats pca; None if there was no test

    @classmethod
    def of(cls, values: Sequence[float], p: float | None = None) -> "MeanCell":
        return cls(mean=float(np.mean(values)), sd=float(np.std(values)), n=len(values), p=p)

    def as_markdown(self) -> str:
        text = f"{self.mean:.2f} ± {self.sd:.2f}"
        is_better = self.p is not None and self.p < _SIGNIFICANT_P
        return f"**{text}**" if is_better else text


@dataclass(frozen=True)
class AcceptanceCell:
    """Acceptance alone rewards copies of the mean, so the spread stands beside it."""

    percent: float
    spread: float  # the shapes' SD over the subjects'

    def as_markdown(self) -> str:
        return f"{self.percent:.0f}% ({self.spread:.2f})"


type Table = dict[str, dict[str, MeanCell | AcceptanceCell]]  # by row and then by column
type Folds = Sequence[FoldResult]


def make_tables(folds: Folds, real: Mapping[str, Sequence[float]]) -> dict[str, Table]:
    """By title. `real` holds the subjects' own measurements."""
    tables = {"I. Generalisation: distance, mm": _generalisation(folds, DISTANCE)}
    for figure, threshold_mm in enumerate(F1_THRESHOLDS_MM, start=DISTANCE + 1):
        tables[f"I. Generalisation: F1 at {threshold_mm} mm"] = _generalisation(folds, figure)
    for sampling in SAMPLINGS:
        tables[f"II. Specificity, {sampling} sampling, mm"] = _specificity(folds, sampling)
    for sampling in SAMPLINGS:
        title = f"III. Acceptance (and SD over the subjects'), {sampling} sampling"
        tables[title] = _acceptance(folds, sampling, real)
    reconstructed = [fold.seams.reconstructed for fold in folds]
    tables["IV. Seam Hausdorff distance of reconstructed parts, mm"] = _seams(reconstructed)
    drawn = [fold.seams.drawn for fold in folds]
    tables["IV. Seam Hausdorff distance of drawn parts, mm"] = _seams(drawn)
    return tables


def _generalisation(folds: Folds, figure: int) -> Table:
    """`figure` is a place in each subject's errors. The test is Wilcoxon's, paired by subject."""
    baseline = _pooled_errors(folds, BASELINE, figure)
    table: Table = {}
    for method in (*METHODS, AT_PCA_SIZE):
        table[method] = {}
        for region, values in _pooled_errors(folds, method, figure).items():
            differences = np.subtract(values, baseline[region])
            gains = -differences if figure == DISTANCE else differences
            p = float(wilcoxon(gains, alternative="greater").pvalue) if gains.any() else None
            table[method][region] = MeanCell.of(values, p)
    return table


def _pooled_errors(folds: Folds, method: str, figure: int) -> dict[str, list[float]]:
    """By region, one figure of each subject in all folds."""
    pooled: dict[str, list[float]] = {}
    for fold in folds:
        for region, by_subject in fold.methods[method].generalisation.items():
            values = [figures[figure] for figures in by_subject.values()]
            pooled.setdefault(region, []).extend(values)
    return pooled


def _specificity(folds: Folds, sampling: str) -> Table:
    """The test is Mann and Whitney's."""

    def pooled_mm(method: str, region: str) -> list[float]:
        distances_mm = []
        for fold in folds:
            distances_mm += fold.methods[method].draws(sampling).specificity_mm.get(region, [])
        return distances_mm

    regions = folds[0].methods[BASELINE].draws(sampling).specificity_mm
    table: Table = {}
    for method in METHODS:
        table[method] = {}
        for region in regions:
            distances_mm = pooled_mm(method, region)
            p = None
            if method != BASELINE:
                p = float(mannwhitneyu(distances_mm, pooled_mm(BASELINE, region), alternative="less").pvalue)
            table[method][region] = MeanCell.of(distances_mm, p)
    return table


def _acceptance(folds: Folds, sampling: str, real: Mapping[str, Sequence[float]]) -> Table:
    table: Table = {}
    for method in METHODS:
        rows = []
        for fold in folds:
            rows += fold.methods[method].draws(sampling).measurements
        table[method] = {}
        for name, values in real.items():
            virtual_values = np.array([row[name] for row in rows])
            real_values = np.array(values)
            chamber = name.removesuffix("_volume_ml")
            table[method][chamber] = AcceptanceCell(
                percent=100 * acceptance_rate(virtual_values, real_values),
                spread=float(virtual_values.std(ddof=1) / real_values.std(ddof=1)),
            )
    return table


def _seams(gaps_of_folds: Sequence[SeamGaps]) -> Table:
    table: Table = {}
    for stage, seams in gaps_of_folds[0].items():
        table[stage] = {}
        for seam in seams:
            pooled_mm = []
            for gaps in gaps_of_folds:
                pooled_mm += gaps.get(stage, {}).get(seam, [])
            table[stage][seam] = MeanCell.of(pooled_mm)
    return table


def to_markdown(tables: Mapping[str, Table]) -> str:
    lines = []
    for title, table in tables.items():
        first_row = next(iter(table.values()), {})
        columns = list(first_row)
        rule = "|---" * (len(columns) + 1) + "|"
        lines += ["", f"### {title}", "", _markdown_row("", columns), rule]
        for name, cells in table.items():
            texts = [cells[column].as_markdown() for column in columns]
            lines.append(_markdown_row(name, texts))
    return "\n".join(lines) + "\n"


def _markdown_row(name: str, texts: list[str]) -> str:
    return "| " + " | ".join([name, *texts]) + " |"
