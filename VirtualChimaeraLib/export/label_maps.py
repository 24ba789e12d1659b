"""Label volumes as image files."""

import errno
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..anatomy.terminology import terminology_entry
from ..geometry.grid import Grid
from ..geometry.mesh import RegionMesh
from ..geometry.rasterise import rasterise
from ..inputs.images import MOST_VOXELS, read_grid, read_image
from ..inputs.itk_files import writable_by_itk
from ..meshing.volume.domain import Domain
from ..runtime.arrays import Indices, Voxels
from ..runtime.errors import InputError
from .manifest import HeartEntry
from .options import Options

_DEFAULT_SPACING_MM = 1.0
_MARGIN_VOXELS = 2  # around a heart, when no grid is given
_LEAST_SHARE = 0.99  # of each region must lie on a given grid


class _LabelMap(NamedTuple):
    labels: Voxels
    grid: Grid
    entry: HeartEntry  # for the manifest


def write_nifti(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> HeartEntry:
    label_map = _label_map(heart, domain, options)
    image = to_image(label_map.labels, label_map.grid)
    _write_image(image, place.with_name(f"{place.name}.nii.gz"))
    return label_map.entry


def write_seg_nrrd(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> HeartEntry:
    label_map = _label_map(heart, domain, options)
    segments = {}
    for region in domain.regions:
        label = heart.regions.index(region)
        segments[label] = (region, domain.anatomy.shade_of(region))
    write_segmentation(place.with_name(f"{place.name}.seg.nrrd"), label_map.labels, label_map.grid, segments)
    return label_map.entry


def to_image(labels: Voxels, grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(np.ascontiguousarray(labels.T))
    image.SetOrigin(grid.origin.tolist())
    image.SetSpacing(grid.spacing_mm.tolist())
    axes = grid.steps.T / grid.spacing_mm
    image.SetDirection(axes.ravel().tolist())
    return image


def write_segmentation(
    path: Path, labels: Voxels, grid: Grid, segments: Mapping[int, tuple[str, Sequence[float]]]
) -> None:
    """Write a Slicer .seg.nrrd. `segments` gives the name and colour of each label value."""
    image = to_image(labels.astype(np.uint8, copy=False), grid)
    image.SetMetaData("Segmentation_ReferenceImageExtentOffset", "0 0 0")
    extent = " ".join(f"0 {size - 1}" for size in grid.shape)
    for index, label in enumerate(segments):
        name, colour = segments[label]
        properties = {
            "ID": f"Segment_{label}",
            "Name": name,
            "LabelValue": str(label),
            "Layer": "0",
            "Color": " ".join(map(str, colour)),
            "Extent": extent,
        }
        if entry := terminology_entry(name):
            properties["Tags"] = f"TerminologyEntry:{entry}|"
        for key, text in properties.items():
            image.SetMetaData(f"Segment{index}_{key}", text)
    _write_image(image, path)


def _write_image(image: sitk.Image, path: Path) -> None:
    try:
        with writable_by_itk(path) as name:
            sitk.WriteImage(image, name, useCompression=True, compressionLevel=1)
        read_image(path)  # ITK does not always notice a full disk.
    except (RuntimeError, InputError) as error:
        raise OSError(errno.EIO, "it could not be written whole", str(path)) from error


def _label_map(heart: RegionMesh, domain: Domain, options: Options) -> _LabelMap:
    grid = _grid_for(heart, options)
    if options.centre:
        heart = _centred_on(grid, heart)

    # The heart is drawn whole, even beyond the grid's edges, to show what the grid would cut off.
    indices = grid.to_indices(heart.points)
    low = np.floor(indices.min(axis=0)).astype(int)
    high = np.floor(indices.max(axis=0)).astype(int) + 1
    around_heart = Grid(shape=tuple((high - low).tolist()), origin=grid.to_space(low), steps=grid.steps)
    _check_size(grid)
    _check_size(around_heart)
    written_label = np.where(domain.chosen, np.arange(len(heart.regions)), 0).astype(np.uint8)
    whole = written_label[rasterise(heart, around_heart)]

    start = np.clip(low, 0, grid.shape)
    stop = np.clip(high, 0, grid.shape)
    on_grid = whole[_box(start - low, stop - low)]
    if not on_grid.any():
        raise InputError("none of it lies on the grid. Ask to centre it on the image, or choose a finer spacing.")
    least_share = _least_share(on_grid, whole, heart.regions, options)

    labels = np.zeros(grid.shape, np.uint8, order="F")
    labels[_box(start, stop)] = on_grid
    entry = HeartEntry(least_share_on_grid=least_share if options.grid else None)
    return _LabelMap(labels, grid, entry)


def _grid_for(heart: RegionMesh, options: Options) -> Grid:
    if options.grid:
        return read_grid(options.grid)
    spacing_mm = options.spacing_mm or _DEFAULT_SPACING_MM
    return Grid.around(heart.points, spacing_mm, margin_mm=_MARGIN_VOXELS * spacing_mm)


def _centred_on(grid: Grid, heart: RegionMesh) -> RegionMesh:
    heart_middle = (heart.points.min(axis=0) + heart.points.max(axis=0)) / 2
    grid_middle = grid.to_space((np.array(grid.shape) - 1) / 2)
    return heart.moved_to(heart.points - heart_middle + grid_middle)


def _check_size(grid: Grid) -> None:
    if np.prod(grid.shape, dtype=float) > MOST_VOXELS:
        raise InputError(f"it would have more than {MOST_VOXELS:,} voxels. Choose a wider spacing.")


def _box(start: Indices, stop: Indices) -> tuple[slice, ...]:
    """The slices between two corners. A negative index lies before the array, and does not count from its end."""
    return tuple(map(slice, start.clip(min=0), stop.clip(min=0)))


def _least_share(on_grid: Voxels, whole: Voxels, regions: tuple[str, ...], options: Options) -> float:
    """The least share of any region that lies on the grid. A heart that is cut off is refused, unless it may be."""
    if on_grid.size == whole.size:
        return 1.0
    kept_counts = np.bincount(on_grid.ravel(), minlength=len(regions))[1:]
    whole_counts = np.bincount(whole.ravel(), minlength=len(regions))[1:]
    shares = np.where(whole_counts > 0, kept_counts / whole_counts.clip(min=1), 1)
    is_cut_off = shares < _LEAST_SHARE
    if is_cut_off.any() and not options.crop:
        lost_counts = np.where(is_cut_off, whole_counts - kept_counts, 0)
        worst = int(lost_counts.argmax())
        remedy = "Choose a larger image" if options.centre else "Ask to centre it on the image"
        raise InputError(
            f"only {shares[worst]:.0%} of its {regions[1 + worst]} lies on the grid. {remedy}, or ask to crop it."
        )
    return float(shares.min())
