"""DICOM structure sets and segmentations. Only geometry and the names of structures are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry.grid import Grid
from ..runtime.errors import InputError
from .contours import Contour, evidence_of_contours, filled_stack, resampled_outline
from .evidence import Evidence
from .images import MOST_VOXELS, LabelImage
from .schemes import Label, Scheme
from .segmentation import Patch, Segmentation


@contextmanager
def _parsing() -> Iterator[None]:
    """Around pydicom and highdicom, which parse lazily and raise many kinds, whose texts may quote the header."""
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
    with _parsing():
        names = {roi.ROINumber: str(roi.get("ROIName", "")) for roi in dataset.StructureSetROISequence}
        rois = (roi for roi in dataset.ROIContourSequence if roi.get("ContourSequence"))
        drawn = {roi.ReferencedROINumber: roi.ContourSequence for roi in rois}
        labels = [Label((names[number],), int(number), f"{len(items)} contours") for number, items in drawn.items()]
    structures = scheme.resolve(labels)
    with _parsing():
        items = [
            (
                Contour(structure, np.array(item.ContourData, float).reshape(-1, 3)),
                item.ContourGeometricType.startswith("CLOSED"),
            )
            for structure, sequence in zip(structures, drawn.values(), strict=True)
            for item in sequence
            if structure
        ]
    if all(closed for _, closed in items) and (stack := filled_stack([contour for contour, _ in items])):
        return Evidence.of_masks(stack)
    return evidence_of_contours(
        [Contour(c.structure, resampled_outline(c.points, closed=closed, smooth=False)) for c, closed in items]
    )


def _segmentation(dataset: Any, scheme: Scheme) -> Evidence:
    import highdicom

    with _parsing():
        if int(dataset.NumberOfFrames) * dataset.Rows * dataset.Columns > 8 * MOST_VOXELS:
            raise InputError(f"its frames have over {8 * MOST_VOXELS:,} pixels. Export only the organ's segments.")
        source = highdicom.seg.Segmentation.from_dataset(dataset, copy=False)
        segments = [source.get_segment_description(number) for number in source.segment_numbers]
        labels = [
            Label((s.segment_label, s.segmented_property_type.meaning), s.segment_number, "segment") for s in segments
        ]
    patches = []
    for segment, structure in zip(segments, scheme.resolve(labels), strict=True):
        if structure:
            with _parsing():
                volume = source.get_volume(segment_numbers=[segment.segment_number])
            grid = Grid(volume.spatial_shape, volume.affine[:3, 3], volume.affine[:3, :3].T)
            image = LabelImage.of([volume.array[..., 0] >= 0.5], grid, {})
            patches += [Patch(structure, box, mask) for box, mask in image.labels().values()]
    return Evidence.of_masks(Segmentation.of(patches, image.grid))
