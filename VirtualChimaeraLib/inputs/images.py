"""Reading label images: NIfTI, NRRD, MetaImage and Slicer's .seg.nrrd."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from ..geometry.grid import Grid
from ..runtime.arrays import Voxels
from ..runtime.errors import InputError, blaming
from .nifti import has_finite_voxels, has_spacing, is_cut_short, layout_of
from .schemes import Label, Scheme, terminology_in
from .segmentation import Box, Patch, nested_box

MOST_VOXELS = 2**30
_LARGEST_LABEL = 65535
_NOT_LABELS = f"its voxels are not whole numbers from 0 to {_LARGEST_LABEL}. Give a label map, not a scan."
_NO_SPACING = "its voxels have no size or no position. Correct the spacing and the origin in its header."


class CroppedMask(NamedTuple):
    box: Box  # the least that holds the label
    mask: Voxels  # within that box


@dataclass(frozen=True, eq=False)
class LabelImage:
    """Axes run as near to L, P and S as the voxels allow, so the order on disk changes nothing."""

    layers: list[Voxels]  # a Slicer segmentation has several where its segments overlap
    grid: Grid
    header: dict[str, str]

    @classmethod
    def of(cls, layers: list[Voxels], grid: Grid, header: dict[str, str]) -> "LabelImage":
        """Reorder and flip the axes of layers that lie on `grid`."""
        directions = grid.steps / grid.spacing_mm[:, None]
        _, axis_order = linear_sum_assignment(-np.abs(directions).T)
        shape = tuple(grid.shape[axis] for axis in axis_order)
        reordered = Grid(shape, grid.origin, grid.steps[axis_order])
        flips = tuple(slice(None, None, -1 if step < 0 else 1) for step in np.diag(reordered.steps))
        turned_layers = [layer.transpose(axis_order)[flips] for layer in layers]
        return cls(turned_layers, reordered.cropped(flips), header)

    def labels(self, layer: int = 0) -> dict[int, CroppedMask]:
        """The mask of each value that the layer holds."""
        outer_box = _rough_box(self.layers[layer])
        if outer_box is None:
            return {}
        voxels = _as_labels(self.layers[layer][outer_box])
        labels = {}
        for value, box in enumerate(ndimage.find_objects(voxels), start=1):
            if box is not None:
                labels[value] = CroppedMask(box=nested_box(outer_box, box), mask=voxels[box] == value)
        return labels

    def segment_names(self) -> dict[tuple[int, int], tuple[str, ...]]:
        """The name and the terminology of each (layer, value) of a Slicer segmentation."""
        names: dict[tuple[int, int], tuple[str, ...]] = {}
        for key in self.header:
            segment = re.fullmatch(r"Segment(?P<number>\d+)_ID", key)
            if not segment:
                continue
            prefix = key.removesuffix("ID")
            # An older file gives each segment a layer of its own, with the value 1.
            layer = self.header.get(f"{prefix}Layer", segment["number"])
            value = self.header.get(f"{prefix}LabelValue", "1")
            if not (layer.strip().isdecimal() and value.strip().isdecimal()):
                raise InputError("the description of its segments is damaged. Save it again.")
            name = self.header.get(f"{prefix}Name", "")
            terminology = terminology_in(self.header.get(f"{prefix}Tags", ""))
            names[int(layer), int(value)] = (name, terminology)
        return names


def _rough_box(voxels: Voxels) -> Box | None:
    """A box around all labels that is tight along two axes, or None if there are no labels.

    Most of a large scan is empty. Looking along the rows as they lie in memory costs less than finding exact boxes.
    """
    row_axis = int(np.abs(voxels.strides).argmin())
    row_is_used = voxels.any(axis=row_axis, keepdims=True)
    if not row_is_used.any():
        return None
    (spans,) = ndimage.find_objects(row_is_used.view(np.uint8))
    box = list(spans)
    box[row_axis] = slice(0, None)
    return tuple(box)


def _as_labels(voxels: Voxels) -> Voxels:
    if voxels.min() < 0 or voxels.max() > _LARGEST_LABEL:
        raise InputError(_NOT_LABELS)
    if voxels.dtype.kind == "f" and (voxels % 1).any():
        raise InputError(_NOT_LABELS)
    return np.ascontiguousarray(voxels, np.uint16)


@contextmanager
def _reader_of(path: Path) -> Iterator[sitk.ImageFileReader]:
    """Yield a reader that has read the header, but not yet the voxels."""
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        size = reader.GetSize()
        voxel_count = np.prod(size, dtype=float) * reader.GetNumberOfComponents()
        if voxel_count > MOST_VOXELS:
            raise InputError(f"it has more than {MOST_VOXELS:,} voxels. Crop it to the organ.")
        if len(size) < 3 or min(size[:3]) == 1:
            raise InputError("it is a single slice. Give a 3D image.")
        yield reader
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError("it is not a readable image, or it is cut short. Save or copy it again.") from error


def _grid_of(image: sitk.Image | sitk.ImageFileReader) -> Grid:
    size = image.GetSize()
    dimensions = len(size)
    direction = np.reshape(image.GetDirection(), (dimensions, dimensions))[:3, :3]
    origin = np.array(image.GetOrigin()[:3])
    steps = (direction * image.GetSpacing()[:3]).T
    grid = Grid(size[:3], origin, steps)
    is_placed = np.isfinite(origin).all() and np.isfinite(steps).all()
    if not (is_placed and grid.voxel_ml > 0):
        raise InputError(_NO_SPACING)
    return grid


def read_grid(path: Path) -> Grid:
    """Where the voxels of any image lie, in the order of its file."""
    with blaming(path), _reader_of(path) as reader:
        return _grid_of(reader)


def read_image(path: Path) -> LabelImage:
    with _reader_of(path) as reader:
        size = reader.GetSize()
        components = reader.GetNumberOfComponents()
        header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()}
        has_frames = max(size[3:], default=1) > 1
        has_channels = components > 1 and "Segment0_ID" not in header  # a Slicer segmentation's are its layers
        if has_frames or has_channels:
            raise InputError("it holds several frames or channels. Save the one to use as a 3D label map.")
        if "vox_offset" in header:
            _check_nifti(path, header, size)
        image = reader.Execute()
    # SimpleITK's arrays have their axes in reverse, so transposing gives (layer, x, y, z).
    voxels = sitk.GetArrayFromImage(image).reshape(size[2], size[1], size[0], components)
    return LabelImage.of(list(voxels.T), _grid_of(image), header)


def _check_nifti(path: Path, header: dict[str, str], size: tuple[int, ...]) -> None:
    """ITK quietly reads a missing end and NaN as 0, which would pass for a cropped organ, and no spacing as 1 mm."""
    layout = layout_of(path, header, size)
    if not has_spacing(layout):
        raise InputError(_NO_SPACING)
    if not has_finite_voxels(layout):
        raise InputError(_NOT_LABELS)
    if is_cut_short(layout):
        raise EOFError


def patches_of(image: LabelImage, scheme: Scheme, file_name: str = "") -> list[Patch]:
    """The labels of one image that the atlas has a use for. A single mask may go by its `file_name`."""
    found: dict[tuple[int, int], CroppedMask] = {}
    for layer in range(len(image.layers)):
        for value, cropped in image.labels(layer).items():
            found[layer, value] = cropped
    if not found:
        raise InputError("it is empty: every voxel is 0. Check that the segmentation was saved.")

    segment_names = image.segment_names()
    is_plain_mask = len(found) == 1 and not segment_names
    labels = []
    for (layer, value), cropped in found.items():
        size = f"{cropped.mask.sum() * image.grid.voxel_ml:.3g} ml"
        if is_plain_mask and scheme.of_value(value) is None and scheme.of_names(file_name):
            labels.append(Label((file_name,), value=None, size=size))
            continue
        names = segment_names.get((layer, value), ())
        is_unique = len(image.layers) == 1  # each of several layers may use the same value
        labels.append(Label(names, value=value if is_unique else None, size=size))

    patches = []
    for structure, cropped in zip(scheme.resolve(labels), found.values(), strict=True):
        if structure:
            patches.append(Patch(structure, cropped.box, cropped.mask))
    return patches
