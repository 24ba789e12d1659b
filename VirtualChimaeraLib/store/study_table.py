"""A study's table, whose columns are in the same order whichever subject comes first."""

from collections.abc import Collection, Iterable, Sequence

from ..anatomy.description import Anatomy
from ..inputs.body_size import BSA, indexed_name
from .subject_record import SubjectRecord

type Row = dict[str, str | float | bool | None]  # None for a value that a subject lacks

INPUT_NOTES = "input_notes"
_ABOUT_THE_FIT = ("dice", "distance_mm")


def study_rows(subjects: Sequence[SubjectRecord], excluded: Collection[str], anatomy: Anatomy) -> list[Row]:
    """What describes each subject, then its covariates, then its figures."""
    all_figures = [subject.figures | subject.indexed_figures for subject in subjects]
    figure_names = _in_order({name for figures in all_figures for name in figures}, anatomy)
    by_arrival = sorted(subjects, key=lambda subject: subject.arrival)
    covariate_names = dict.fromkeys(name for subject in by_arrival for name in subject.covariates)
    has_notes = any(subject.input_notes for subject in subjects)
    rows = []
    for subject, figures in zip(subjects, all_figures, strict=True):
        row: Row = {
            "id": subject.id,
            "status": subject.status,
            "reason": subject.reason,
            "source": subject.source,
            "parts": " ".join(subject.parts),
            "mirrored": subject.mirrored,
            "excluded": subject.id in excluded,
        }
        taken = {*row, *figure_names, INPUT_NOTES}
        for name in covariate_names:
            column = f"manifest_{name}" if name in taken else name
            row[column] = subject.covariates.get(name)
        row |= {name: figures.get(name) for name in figure_names}
        rows.append(row | {INPUT_NOTES: "; ".join(subject.input_notes)} if has_notes else row)
    return rows


def _in_order(names: set[str], anatomy: Anatomy) -> list[str]:
    measurements = list(anatomy.recipes)
    indexed = filter(None, map(indexed_name, measurements))
    leading = [name for name in (*_ABOUT_THE_FIT, *measurements, BSA, *indexed) if name in names]
    return leading + sorted(names.difference(leading))


def as_cells(rows: Iterable[Row]) -> list[dict[str, str | float]]:
    """As people read them in a spreadsheet."""
    return [{column: _cell(value) for column, value in row.items()} for row in rows]


def _cell(value: str | float | bool | None) -> str | float:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else value
