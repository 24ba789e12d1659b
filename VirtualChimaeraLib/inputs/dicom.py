"""DICOM structure sets and segmentations. Only geometry and the names of structures are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..geometry.grid import Grid
from ..runtime.errors import InputError
from .contours import Contour, evidence_of_contours, resampled_outline
from .evidence import Evidence
from .images import MOST_VOXELS, LabelImage
from .schemes import Label, Scheme, Structure
from .segmentation import Patch, Segmentation
from .stacks import filled_stack

_MOST_PIXELS = 8 * MOST_VOXELS  # a segmentation packs eight pixels into a byte
_LEAST_FRACTION = 0.5  # a voxel of a fractional segmentation is inside from this value up


class _Outline(NamedTuple):
    contour: Contour
    is_closed: bool


@contextmanager
def _parsing() -> Iterator[None]:
    """Wrap every use of pydicom and highdicom. They parse lazily, and their many errors may quote the header."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError("it is an incomplete or irregular DICOM file. Export it again.") from error


def read_dicom(path: Path, scheme: Scheme) -> Evidence:
    import pydicom

    with _parsing():
        dataset = pydicom.dcmread(path, force=True)
        modality = dataset.get("Modality")
    if modality == "RTSTRUCT":
        return _structure_set(dataset, scheme)
    if modality == "SEG":
        return _segmentation(dataset, scheme)
    raise InputError("it is neither a DICOM structure set (RTSTRUCT) nor a segmentation (SEG). Give one of those.")


def _structure_set(dataset: Any, scheme: Scheme) -> Evidence:
    """A full stack of closed outlines is filled. Any other outlines count as points on a boundary."""
    outlines = _outlines_in(dataset, scheme)
    if all(outline.is_closed for outline in outlines):
        stack = filled_stack([outline.contour for outline in outlines])
        if stack:
            return Evidence.of_masks(stack)
    contours = []
    for contour, is_closed in outlines:
        points = resampled_outline(contour.points, closed=is_closed, smooth=False)
        contours.append(Contour(contour.structure, points))
    return evidence_of_contours(contours)


def _outlines_in(dataset: Any, scheme: Scheme) -> list[_Outline]:
    """Those of the structures that the atlas has a use for."""
    with _parsing():
        names = {roi.ROINumber: str(roi.get("ROIName", "")) for roi in dataset.StructureSetROISequence}
        drawn_rois = [roi for roi in dataset.ROIContourSequence if roi.get("ContourSequence")]
        items_by_roi = {roi.ReferencedROINumber: roi.ContourSequence for roi in drawn_rois}
        labels = []
        for number, items in items_by_roi.items():
            labels.append(Label((names[number],), value=int(number), size=f"{len(items)} contours"))
    structures = scheme.resolve(labels)
    outlines = []
    with _parsing():
        for structure, items in zip(structures, items_by_roi.values(), strict=True):
            if structure:
                outlines += [_outline_of(item, structure) for item in items]
    return outlines


def _outline_of(item: Any, structure: Structure) -> _Outline:
    points = np.array(item.ContourData, float).reshape(-1, 3)
    is_closed = item.ContourGeometricType.startswith("CLOSED")
    return _Outline(Contour(structure, points), is_closed)


def _segmentation(dataset: Any, scheme: Scheme) -> Evidence:
    import highdicom

    with _parsing():
        pixel_count = int(dataset.NumberOfFrames) * dataset.Rows * dataset.Columns
        if pixel_count > _MOST_PIXELS:
            raise InputError(f"its frames have over {_MOST_PIXELS:,} pixels. Export only the organ's segments.")
        source = highdicom.seg.Segmentation.from_dataset(dataset, copy=False)
        segments = [source.get_segment_description(number) for number in source.segment_numbers]
        labels = [_label_of(segment) for segment in segments]
    patches = []
    for segment, structure in zip(segments, scheme.resolve(labels), strict=True):
        if structure:
            image = _image_of(source, segment.segment_number)
            patches += [Patch(structure, box, mask) for box, mask in image.labels().values()]
    # All segments lie on one grid, and `resolve` has made sure that at least one was read.
    return Evidence.of_masks(Segmentation.of(patches, image.grid))


def _label_of(segment: Any) -> Label:
    names = (segment.segment_label, segment.segmented_property_type.meaning)
    return Label(names, value=segment.segment_number, size="segment")


def _image_of(source: Any, segment_number: int) -> LabelImage:
    with _parsing():
        volume = source.get_volume(segment_numbers=[segment_number])
    grid = Grid(volume.spatial_shape, origin=volume.affine[:3, 3], steps=volume.affine[:3, :3].T)
    mask = volume.array[..., 0] >= _LEAST_FRACTION
    return LabelImage.of([mask], grid, header={})
