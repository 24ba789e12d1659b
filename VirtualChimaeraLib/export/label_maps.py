"""Label volumes as image files."""

import errno
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..geometry.grid import Grid
from ..geometry.mesh import RegionMesh
from ..geometry.rasterise import rasterise
from ..inputs.images import MOST_VOXELS, read_grid, read_image
from ..meshing.volume.domain import Domain
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .options import Options

_SPACING_MM = 1.0
_LEAST_SHARE = 0.99  # of each region, that a given grid must hold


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


def _labels(heart: RegionMesh, domain: Domain, options: Options) -> tuple[Array, Grid, dict[str, float]]:
    """The label map, its grid, and the figures for the manifest."""
    spacing_mm = options.spacing_mm or _SPACING_MM
    grid = read_grid(options.grid) if options.grid else Grid.around(heart.points, spacing_mm, 2 * spacing_mm)
    if options.centre:
        middle = (heart.points.min(axis=0) + heart.points.max(axis=0)) / 2
        heart = heart.moved_to(heart.points - middle + grid.to_space((np.array(grid.shape) - 1) / 2))
    # The grid's voxels around the whole heart, including those beyond its edges, show what it would cut off.
    indices = grid.to_indices(heart.points)
    low, high = np.floor(indices.min(axis=0)).astype(int), np.floor(indices.max(axis=0)).astype(int) + 1
    if max(np.prod(shape, dtype=float) for shape in (grid.shape, high - low)) > MOST_VOXELS:
        raise InputError(f"it would have more than {MOST_VOXELS:,} voxels. Choose a wider spacing.")
    kept = (np.arange(len(heart.regions)) * domain.chosen).astype(np.uint8)
    whole = kept[rasterise(heart, Grid(tuple((high - low).tolist()), grid.to_space(low), grid.steps))]
    start, stop = np.clip(low, 0, grid.shape), np.clip(high, 0, grid.shape)
    within = whole[tuple(map(slice, (start - low).clip(min=0), (stop - low).clip(min=0)))]
    if not within.any():
        raise InputError("none of it lies on the grid. Ask to centre it on the image, or choose a finer spacing.")
    share = 1.0 if within.size == whole.size else _least_share(within, whole, heart, options)
    labels = np.zeros(grid.shape, np.uint8, order="F")
    labels[tuple(map(slice, start, stop))] = within
    return labels, grid, {"least_share_on_grid": share} if options.grid else {}


def _least_share(within: Array, whole: Array, heart: RegionMesh, options: Options) -> float:
    """Of any region's voxels. Refuses a heart that is cut off, unless that was asked for."""
    inside, total = (np.bincount(own.ravel(), minlength=len(heart.regions))[1:] for own in (within, whole))
    shares = np.where(total > 0, inside / total.clip(min=1), 1)
    if shares.min() < _LEAST_SHARE and not options.crop:
        worst = int(np.where(shares < _LEAST_SHARE, total - inside, 0).argmax())
        remedy = "Choose a larger image" if options.centre else "Ask to centre it on the image"
        raise InputError(
            f"only {shares[worst]:.0%} of its {heart.regions[1 + worst]} lies on the grid. {remedy}, or ask to crop it."
        )
    return float(shares.min())


def write_nifti(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> dict[str, float]:
    labels, grid, figures = _labels(heart, domain, options)
    _write(to_image(labels, grid), place.with_name(f"{place.name}.nii.gz"))
    return figures


def write_seg_nrrd(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> dict[str, float]:
    labels, grid, figures = _labels(heart, domain, options)
    segments = {heart.regions.index(name): (name, domain.anatomy.shade_of(name)) for name in domain.regions}
    write_segmentation(place.with_name(f"{place.name}.seg.nrrd"), labels, grid, segments)
    return figures
