"""Label volumes as image files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..geometry.grid import Grid
from ..runtime.arrays import Array


def to_image(labels: Array, grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(np.ascontiguousarray(labels.T))
    image.SetOrigin(grid.origin.tolist())
    image.SetSpacing(grid.spacing_mm.tolist())
    image.SetDirection((grid.steps.T / grid.spacing_mm).ravel().tolist())
    return image


def write_segmentation(
    path: Path, labels: Array, grid: Grid, segments: Mapping[int, tuple[str, Sequence[float]]]
) -> None:
    """Write a Slicer .seg.nrrd; `segments` gives the name and colour of each label value."""
    image = to_image(labels.astype(np.uint8), grid)
    image.SetMetaData("Segmentation_ReferenceImageExtentOffset", "0 0 0")
    for index, (value, (name, colour)) in enumerate(segments.items()):
        entries = {
            "ID": f"Segment_{value}",
            "Name": name,
            "LabelValue": str(value),
            "Layer": "0",
            "Color": " ".join(map(str, colour)),
            "Extent": " ".join(f"0 {size - 1}" for size in grid.shape),
        }
        for key, text in entries.items():
            image.SetMetaData(f"Segment{index}_{key}", text)
    sitk.WriteImage(image, str(path), useCompression=True)
