"""DICOM structure sets (RTSTRUCT). A stack of closed outlines is filled, and any others count as boundary points."""

from typing import Any

import numpy as np

from ..runtime.errors import InputError
from .account import Account, Entry
from .contours import Contour, evidence_of_contours, resampled_outline
from .dicom import parsing
from .evidence import Evidence
from .label import Label, counted
from .schemes import Meaning
from .stacks import Outline, evidence_of_stack

_LEAST_EXTENT = 0.03  # of the largest outline's: anything smaller is a stray click


def read_structure_set(dataset: Any, account: Account) -> Evidence:
    outlines = _outlines_in(dataset, account)
    substantial = _without_strays(outlines)
    if all(outline.is_closed for outline in substantial) and (evidence := evidence_of_stack(substantial, account)):
        return evidence
    account.note("its outlines are no even stack of closed curves, so they are fitted as points")
    contours = []
    for entry, points, is_closed in outlines:
        contours.append(Contour(entry.structure, resampled_outline(points, closed=is_closed)))
    return evidence_of_contours(contours)


def _outlines_in(dataset: Any, account: Account) -> list[Outline]:
    """Those of the structures that the atlas has a use for."""
    with parsing():
        names = {roi.ROINumber: str(roi.get("ROIName", "")) for roi in dataset.StructureSetROISequence}
        drawn_rois = [roi for roi in dataset.ROIContourSequence if roi.get("ContourSequence")]
        items_by_roi = {roi.ReferencedROINumber: roi.ContourSequence for roi in drawn_rois}
        labels = []
        for number, items in items_by_roi.items():
            labels.append(Label((names[number],), value=int(number), size=counted(len(items), "contour")))
        undrawn = [name for number, name in names.items() if number not in items_by_roi]
    empty_parts = [name for name in undrawn if account.scheme.of_names(name)]
    try:
        entries = list(account.resolve(labels))
    except InputError as error:
        if empty_parts:
            raise InputError(f"{error} These ROIs have no contours: {', '.join(empty_parts)}.") from error
        raise
    account.entries += [
        Entry(Label((name,), None, "0 contours"), Meaning((), "it is empty"), None) for name in empty_parts
    ]
    outlines = []
    with parsing():
        for entry, items in zip(entries, items_by_roi.values(), strict=True):
            if entry.structure:
                outlines += [_outline_of(item, entry) for item in items if item.get("ContourData")]
    if not outlines:
        raise InputError("it outlines nothing. Check that it was saved with its contents.")
    return outlines


def _outline_of(item: Any, entry: Entry) -> Outline:
    points = np.array(item.ContourData, float).reshape(-1, 3)
    return Outline(entry, points, is_closed=item.ContourGeometricType.startswith("CLOSED"))


def _without_strays(outlines: list[Outline]) -> list[Outline]:
    """Planning systems leave dots and slivers at a structure's tips."""
    extents_mm = np.array([np.ptp(outline.points, axis=0).max() for outline in outlines])
    is_stray = extents_mm < _LEAST_EXTENT * extents_mm.max()
    return [outline for outline, stray in zip(outlines, is_stray, strict=True) if not stray]
