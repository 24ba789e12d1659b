"""DICOM segmentations (SEG). Each frame is placed by its own position, as the stated spacing is often wrong."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..geometry.grid import Grid
from ..runtime.arrays import Indices, Matrix, Values
from ..runtime.errors import InputError
from .account import Account
from .dicom import FramePlane, frame_field, parsing, plane_of
from .evidence import Evidence
from .filled import Filled, evidence_of_filled
from .images import MOST_VOXELS, LabelImage
from .label import Label
from .slices import WIDEST_BRIDGE_MM, Levels, stacked
from .vocabulary import meaning_of_name

_MOST_PIXELS = 8 * MOST_VOXELS  # a segmentation packs eight pixels into a byte
_SAME_STEPS = 0.01  # of a pixel's side: how much the frames' axes may differ
_SAME_SPACING = 0.05  # as a share


class _Layout(NamedTuple):
    """Where the frames lie on one grid."""

    grid: Grid
    levels: Levels
    heights_mm: Values  # of each frame
    corners: Indices  # (frames, 2) the row and the column of each frame's first pixel


def read_segments(dataset: Any, account: Account) -> Evidence:
    with parsing():
        frame_count = int(dataset.get("NumberOfFrames", 1))
        if frame_count * dataset.Rows * dataset.Columns > _MOST_PIXELS:
            raise InputError(f"its frames have over {_MOST_PIXELS:,} pixels. Export only the organ's segments.")
        labels = [_label_of(segment) for segment in dataset.SegmentSequence if segment.SegmentNumber > 0]
    entries = [entry for entry in account.resolve(labels) if entry.structure]

    filled = []
    with parsing():
        layout = _layout_of(dataset, frame_count)
        _note_spacing(dataset, layout.levels, account)
        for entry in entries:
            areas = _areas_of(dataset, entry.label.value or 0, layout)
            if areas and np.diff(sorted(areas)).max(initial=0) > 1.5 * layout.levels.step_mm and layout.levels.is_exact:
                account.note(f"a segment skips some slices; gaps under {WIDEST_BRIDGE_MM} mm are interpolated")
            mask = stacked(areas, layout.levels) if areas else np.zeros(layout.grid.shape, bool)
            image = LabelImage.of([mask], layout.grid)
            filled.append(Filled.of(entry, image.layers[0]))
    # All segments lie on one grid, and `resolve` has made sure that at least one was read.
    return evidence_of_filled(filled, image.grid, account)


def _label_of(segment: Any) -> Label:
    """A side may be given only as a modifier, as in a segment called "Ventricle" whose modifier is "Left"."""
    name = str(segment.get("SegmentLabel", ""))
    kinds = segment.get("SegmentedPropertyTypeCodeSequence") or []
    modifiers: list[Any] = []
    for holder in (segment, *kinds):
        modifiers += holder.get("SegmentedPropertyTypeModifierCodeSequence") or []
    kind = " ".join(code.CodeMeaning for code in kinds)
    modifier = " ".join(dict.fromkeys(code.CodeMeaning for code in modifiers))
    names = [name, f"{kind} {modifier}".strip()]
    if not meaning_of_name(modifier) <= meaning_of_name(name):
        names.insert(0, f"{name} {modifier}")
    return Label(tuple(names), value=int(segment.SegmentNumber), size="segment")


def _layout_of(dataset: Any, frame_count: int) -> _Layout:
    planes = [plane_of(dataset, frame) for frame in range(frame_count)]
    placed: list[FramePlane] = [plane for plane in planes if plane]
    if len(placed) < frame_count:
        raise InputError("its frames do not say where they lie in the patient. Export it with its scan's geometry.")
    first = placed[0]
    tolerance_mm = _SAME_STEPS * np.linalg.norm(first.steps[0])
    if not all(np.abs(plane.steps - first.steps).max() < tolerance_mm for plane in placed):
        raise InputError("its frames are not parallel, or differ in pixel size. Export each series by itself.")

    offsets_mm = np.array([plane.origin for plane in placed]) - first.origin
    heights_mm = offsets_mm @ first.normal
    levels = Levels.through(heights_mm)
    if levels is None:
        raise InputError("it is a single slice. Give a 3D segmentation.")
    # A tilted gantry shifts each frame within its plane.
    corners = (offsets_mm @ np.linalg.pinv(first.steps)).round().astype(int)
    low = corners.min(axis=0)
    rows, columns = corners.max(axis=0) - low + (dataset.Rows, dataset.Columns)
    if float(rows) * columns * levels.number > MOST_VOXELS:
        raise InputError(f"its frames span more than {MOST_VOXELS:,} voxels. Crop it to the organ.")
    origin = first.origin + low @ first.steps + levels.first_mm * first.normal
    steps = np.vstack([first.steps, levels.step_mm * first.normal])
    return _Layout(Grid((int(rows), int(columns), levels.number), origin, steps), levels, heights_mm, corners - low)


def _note_spacing(dataset: Any, levels: Levels, account: Account) -> None:
    stated_mm = frame_field(dataset, 0, "PixelMeasuresSequence", "SpacingBetweenSlices")
    if not levels.is_exact:
        account.note(f"its slices are unevenly spaced, and are resampled to {levels.step_mm:.3g} mm")
    elif stated_mm and abs(abs(float(stated_mm)) / levels.step_mm - 1) > _SAME_SPACING:
        account.note(f"its slices lie {levels.step_mm:.3g} mm apart, which is used in place of their stated spacing")


def _areas_of(dataset: Any, segment_number: int, layout: _Layout) -> dict[float, Matrix]:
    """By height, the pixels of one segment in each slice that has any."""
    areas: dict[float, Matrix] = {}
    for frame, pixels in _frames_of(dataset, segment_number, len(layout.corners)):
        if not pixels.any():
            continue
        height_mm = round(float(layout.heights_mm[frame]), 2)
        if height_mm in areas:
            raise InputError("it holds several time frames. Export the one to use by itself.")
        row, column = layout.corners[frame]
        areas[height_mm] = np.zeros(layout.grid.shape[:2], bool)
        areas[height_mm][row : row + dataset.Rows, column : column + dataset.Columns] = pixels
    return areas


def _frames_of(dataset: Any, segment_number: int, frame_count: int) -> Iterator[tuple[int, Matrix]]:
    """A frame belongs to one segment, unless its pixels are the segments' numbers."""
    kind = dataset.get("SegmentationType")
    least_value = dataset.MaximumFractionalValue / 2 if kind == "FRACTIONAL" else 1
    for frame in range(frame_count):
        if kind == "LABELMAP":
            yield frame, _pixels_of(dataset, frame) == segment_number
        elif frame_field(dataset, frame, "SegmentIdentificationSequence", "ReferencedSegmentNumber") == segment_number:
            yield frame, _pixels_of(dataset, frame) >= least_value


def _pixels_of(dataset: Any, frame: int) -> Matrix:
    from pydicom.pixels import pixel_array

    if dataset.BitsAllocated > 1 or dataset.file_meta.TransferSyntaxUID.is_encapsulated:
        return pixel_array(dataset, index=frame)
    # Frames of single bits need not begin at a whole byte, which pydicom 3.0 assumes.
    pixel_count = dataset.Rows * dataset.Columns
    first_byte, first_bit = divmod(frame * pixel_count, 8)
    packed = np.frombuffer(dataset.PixelData, np.uint8, count=-(-(first_bit + pixel_count) // 8), offset=first_byte)
    bits = np.unpackbits(packed, bitorder="little")
    return bits[first_bit : first_bit + pixel_count].reshape(dataset.Rows, dataset.Columns)
