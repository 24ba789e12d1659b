"""Label volumes as image files."""

import errno
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..geometry.grid import Grid
from ..geometry.mesh import RegionMesh
from ..geometry.rasterise import rasterise
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..solids.domain import Domain
from ..subjects.images import MOST_VOXELS, read_grid, read_image
from .options import Options

_SPACING_MM = 1.0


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
    image = to_image(labels.astype(np.uint8, copy=False), grid)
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
    _write(image, path)


def _write(image: sitk.Image, path: Path) -> None:
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
        read_image(path)  # ITK does not always notice a full disk
    except (RuntimeError, InputError) as error:
        raise OSError(errno.EIO, "it could not be written whole", str(path)) from error


def _labels(heart: RegionMesh, domain: Domain, options: Options) -> tuple[Array, Grid]:
    spacing_mm = options.spacing_mm or _SPACING_MM
    grid = read_grid(options.grid) if options.grid else Grid.around(heart.points, spacing_mm, 2 * spacing_mm)
    if np.prod(grid.shape, dtype=float) > MOST_VOXELS:
        raise InputError(f"it would have more than {MOST_VOXELS:,} voxels. Choose a wider spacing.")
    if options.centre:
        middle = (heart.points.min(axis=0) + heart.points.max(axis=0)) / 2
        heart = heart.moved_to(heart.points - middle + grid.to_space((np.array(grid.shape) - 1) / 2))
    indices = grid.to_indices(heart.points)
    low, high = (np.clip(ends, 0, grid.shape).astype(int) for ends in (indices.min(axis=0), indices.max(axis=0) + 1))
    labels, box = np.zeros(grid.shape, np.uint8, order="F"), tuple(map(slice, low, high))
    if (high > low).all():
        kept = (np.arange(len(heart.regions)) * domain.chosen).astype(np.uint8)
        labels[box] = kept[rasterise(heart, grid.cropped(box))]
    if not labels[box].any():
        raise InputError("none of it lies on the grid. Ask to centre it on the image, or choose a finer spacing.")
    return labels, grid


def write_nifti(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> None:
    _write(to_image(*_labels(heart, domain, options)), place.with_name(f"{place.name}.nii.gz"))


def write_seg_nrrd(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> None:
    segments = {heart.regions.index(name): (name, domain.anatomy.shade_of(name)) for name in domain.regions}
    write_segmentation(place.with_name(f"{place.name}.seg.nrrd"), *_labels(heart, domain, options), segments)
