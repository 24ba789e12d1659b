"""Reading label images: NIfTI, NRRD, MetaImage and Slicer's .seg.nrrd."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from ..geometry.grid import Grid
from ..runtime.arrays import Voxels
from ..runtime.errors import InputError, blaming
from .itk_files import is_short_meta_image, readable_by_itk
from .label import terminology_in
from .nifti import UNREADABLE, opened_nifti
from .resolving import MOST_LABELS
from .segmentation import Box, nested_box

MOST_VOXELS = 2**30
_LARGEST_LABEL = 65535
_MOST_ROUNDING = 0.05
_NIFTI_SUFFIXES = (".nii", ".nii.gz")
_NOT_LABELS = f"its voxels are not whole numbers from 0 to {_LARGEST_LABEL}. Give a label map, not a scan."
_NO_SPACING = "its voxels have no size or no position. Correct the spacing and the origin in its header."
_SEVERAL_FRAMES = "it holds several frames or channels. Save the one to use as a 3D label map."

type NamesByLabel = dict[tuple[int, int], tuple[str, ...]]  # by layer and value, the most trusted name first


class CroppedMask(NamedTuple):
    box: Box  # the least that holds the label
    mask: Voxels  # within that box


@dataclass(frozen=True, eq=False)
class LabelImage:
    """Axes run as near to L, P and S as the voxels allow, so the order on disk changes nothing."""

    layers: list[Voxels]  # a Slicer segmentation has several where its segments overlap
    grid: Grid
    names: NamesByLabel = field(default_factory=dict)  # that its header gives
    is_segmentation: bool = False  # of Slicer, whose numbers mean nothing to its user
    has_blank_header: bool = False  # as a bare array is saved: 1 mm voxels, with the first at the origin
    note: str = ""  # about how its header was read
    doubt: str = ""  # of whether that was right

    @classmethod
    def of(cls, layers: list[Voxels], grid: Grid) -> "LabelImage":
        """Reorder and flip the axes of layers that lie on `grid`."""
        is_blank = np.allclose(grid.spacing_mm, 1) and np.abs(grid.origin).max() <= 1
        directions = grid.steps / grid.spacing_mm[:, None]
        _, axis_order = linear_sum_assignment(-np.abs(directions).T)
        shape = tuple(grid.shape[axis] for axis in axis_order)
        reordered = Grid(shape, grid.origin, grid.steps[axis_order])
        flips = tuple(slice(None, None, -1 if step < 0 else 1) for step in np.diag(reordered.steps))
        turned_layers = [layer.transpose(axis_order)[flips] for layer in layers]
        return cls(turned_layers, reordered.cropped(flips), has_blank_header=bool(is_blank))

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
    if voxels.dtype.kind == "f":  # nibabel rescales labels that it is asked to store as a smaller type
        whole = voxels.round()
        voxels = np.where(np.abs(voxels - whole) < _MOST_ROUNDING, whole, np.nan)
    is_in_range = voxels.dtype.kind in "biuf" and voxels.min() >= 0 and voxels.max() <= _LARGEST_LABEL
    if not is_in_range:  # which NaN is not
        raise InputError(_NOT_LABELS)
    return np.ascontiguousarray(voxels, np.uint16)


def read_grid(path: Path) -> Grid:
    """Where the voxels of any image lie, in the order of its file."""
    with blaming(path):
        if not path.is_file():
            raise InputError("there is no such file. Check the path.")
        if _is_nifti(path):
            with opened_nifti(path) as nifti:
                _check_size(nifti.shape)
                return _checked(nifti.placing().grid)
        with _reader_of(path) as reader:
            return _grid_of(reader)


def read_image(path: Path) -> LabelImage:
    return _read_nifti(path) if _is_nifti(path) else _read_with_itk(path)


def _is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(_NIFTI_SUFFIXES)


def _read_nifti(path: Path) -> LabelImage:
    with opened_nifti(path) as nifti:
        _check_size(nifti.shape)
        if max(nifti.shape[3:], default=1) > 1:
            raise _several_frames(nifti.voxels())
        grid, note, doubt = nifti.placing()
        _checked(grid)
        names: NamesByLabel = {(0, value): (name,) for value, name in nifti.label_names().items()}
        voxels = nifti.voxels().reshape(grid.shape)
    if voxels.dtype.names:  # red, green and blue
        raise InputError(_SEVERAL_FRAMES)
    return replace(LabelImage.of([voxels], grid), names=names, note=note, doubt=doubt)


def _several_frames(voxels: Voxels) -> InputError:
    """Cine data sets label two frames, and leave the rest empty."""
    is_labelled = voxels.any(axis=(0, 1, 2)).ravel()
    if is_labelled.all() or not is_labelled.any():
        return InputError(_SEVERAL_FRAMES)
    numbers = ", ".join(map(str, np.flatnonzero(is_labelled)))
    return InputError(f"{_SEVERAL_FRAMES} Counted from 0, the frames that have labels are {numbers}.")


def looks_like_a_scan(path: Path) -> bool:
    """A quick look at the start of a NIfTI file, for more values than any label map has."""
    if not _is_nifti(path):
        return False
    with suppress(InputError, OSError), opened_nifti(path) as nifti:
        voxels = nifti.first_voxels()
        return len(np.unique(voxels[voxels != 0])) > MOST_LABELS
    return False


def _read_with_itk(path: Path) -> LabelImage:
    import SimpleITK as sitk  # slow to load, and not needed for NIfTI

    with _reader_of(path) as reader:
        size = reader.GetSize()
        components = reader.GetNumberOfComponents()
        header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()}
        has_frames = max(size[3:], default=1) > 1
        has_channels = components > 1 and "Segment0_ID" not in header  # a Slicer segmentation's are its layers
        if has_frames or has_channels:
            raise InputError(_SEVERAL_FRAMES)
        bytes_per_voxel = sitk.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
        if is_short_meta_image(path, math.prod(size), bytes_per_voxel):
            raise InputError(UNREADABLE)
        image = reader.Execute()
    # SimpleITK's arrays have their axes in reverse, so transposing gives (layer, x, y, z).
    voxels = sitk.GetArrayFromImage(image).reshape(size[2], size[1], size[0], components)
    names = _segment_names(header)
    return replace(LabelImage.of(list(voxels.T), _grid_of(image)), names=names, is_segmentation=bool(names))


@contextmanager
def _reader_of(path: Path) -> Iterator[Any]:
    """Yield a SimpleITK reader that has read the header, but not yet the voxels."""
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = sitk.ImageFileReader()
    with readable_by_itk(path) as name:
        reader.SetFileName(name)
        try:
            reader.ReadImageInformation()
            _check_size((*reader.GetSize(), reader.GetNumberOfComponents()))
            yield reader
        except RuntimeError as error:
            raise InputError(UNREADABLE) from error


def _check_size(shape: tuple[int, ...]) -> None:
    if np.prod(shape, dtype=float) > MOST_VOXELS:
        raise InputError(f"it has more than {MOST_VOXELS:,} voxels. Crop it to the organ.")
    if len(shape) < 3 or min(shape[:3]) <= 1:
        raise InputError("it is a single slice. Give a 3D image.")


def _grid_of(image: Any) -> Grid:
    """That of a SimpleITK image or reader."""
    size = image.GetSize()
    dimensions = len(size)
    direction = np.reshape(image.GetDirection(), (dimensions, dimensions))[:3, :3]
    origin = np.array(image.GetOrigin()[:3])
    steps = (direction * image.GetSpacing()[:3]).T
    return _checked(Grid(size[:3], origin, steps))


def _checked(grid: Grid) -> Grid:
    is_placed = np.isfinite(grid.origin).all() and np.isfinite(grid.steps).all()
    if not (is_placed and grid.voxel_ml > 0):
        raise InputError(_NO_SPACING)
    return grid


def _segment_names(header: dict[str, str]) -> NamesByLabel:
    """The name and the terminology of each segment of a Slicer segmentation."""
    names: NamesByLabel = {}
    for key in header:
        segment = re.fullmatch(r"Segment(?P<number>\d+)_ID", key)
        if not segment:
            continue
        prefix = key.removesuffix("ID")
        # An older file gives each segment a layer of its own, with the value 1.
        layer = header.get(f"{prefix}Layer", segment["number"])
        value = header.get(f"{prefix}LabelValue", "1")
        if not (layer.strip().isdecimal() and value.strip().isdecimal()):
            raise InputError("the description of its segments is damaged. Save it again.")
        name = header.get(f"{prefix}Name", "")
        terminology = terminology_in(header.get(f"{prefix}Tags", ""))
        names[int(layer), int(value)] = (name, terminology)
    return names
