"""Reading label images: NIfTI, NRRD, MetaImage and Slicer's .seg.nrrd."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from ..geometry.grid import Grid
from ..runtime.arrays import Array
from ..runtime.errors import InputError, blaming
from .schemes import Label, Scheme, terminology_in
from .segmentation import Box, Patch

MOST_VOXELS = 2**30
_LARGEST_LABEL = 65535
_NIFTI_FLOATS = ("16", "64")
_NOT_LABELS = f"its voxels are not whole numbers from 0 to {_LARGEST_LABEL}. Give a label map, not a scan."
_NO_SPACING = "its voxels have no size or no position. Correct the spacing and the origin in its header."


@dataclass(frozen=True, eq=False)
class LabelImage:
    """Axes run as near to L, P and S as the voxels allow, so the order on disk changes nothing."""

    layers: list[Array]
    grid: Grid
    header: dict[str, str]

    @classmethod
    def of(cls, layers: list[Array], grid: Grid, header: dict[str, str]) -> "LabelImage":
        order = linear_sum_assignment(-np.abs(grid.steps / grid.spacing_mm[:, None]).T)[1]
        grid = Grid(tuple(grid.shape[axis] for axis in order), grid.origin, grid.steps[order])
        flips = tuple(slice(None, None, -1 if step < 0 else 1) for step in np.diag(grid.steps))
        return cls([layer.transpose(order)[flips] for layer in layers], grid.cropped(flips), header)

    def labels(self, layer: int = 0) -> dict[int, tuple[Box, Array]]:
        """Each label's bounding box and its mask there."""
        voxels = self.layers[layer]
        rows = voxels.any(axis=int(np.abs(voxels.strides).argmin()), keepdims=True)
        if not rows.any():
            return {}
        # Most of a large scan is empty, and finding boxes costs more for each voxel than this does.
        outer = [
            s if n > 1 else slice(0, None)
            for s, n in zip(*ndimage.find_objects(rows.view("u1")), rows.shape, strict=True)
        ]
        voxels = voxels[tuple(outer)]
        if voxels.min() < 0 or voxels.max() > _LARGEST_LABEL or (voxels.dtype.kind == "f" and (voxels % 1).any()):
            raise InputError(_NOT_LABELS)
        voxels = np.ascontiguousarray(voxels, np.uint16)
        return {
            value: (
                tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(outer, box, strict=True)),
                voxels[box] == value,
            )
            for value, box in enumerate(ndimage.find_objects(voxels), start=1)
            if box is not None
        }

    def segment_names(self) -> dict[tuple[int, int], tuple[str, ...]]:
        """The name and the terminology of each (layer, value) of a Slicer segmentation."""
        names: dict[tuple[int, int], tuple[str, ...]] = {}
        for prefix in (key.removesuffix("ID") for key in self.header if re.fullmatch(r"Segment\d+_ID", key)):
            layer = self.header.get(f"{prefix}Layer", prefix[len("Segment") : -1])
            value = self.header.get(f"{prefix}LabelValue", "1")
            term = terminology_in(self.header.get(f"{prefix}Tags", ""))
            if not (layer.strip().isdecimal() and value.strip().isdecimal()):
                raise InputError("the description of its segments is damaged. Save it again.")
            names[int(layer), int(value)] = (self.header.get(f"{prefix}Name", ""), term)
        return names


@contextmanager
def _reader_of(path: Path) -> Iterator[sitk.ImageFileReader]:
    """With the header read, and the voxels not yet."""
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        if np.prod(reader.GetSize(), dtype=float) * reader.GetNumberOfComponents() > MOST_VOXELS:
            raise InputError(f"it has more than {MOST_VOXELS:,} voxels. Crop it to the organ.")
        if len(reader.GetSize()) < 3 or min(reader.GetSize()[:3]) == 1:
            raise InputError("it is a single slice. Give a 3D image.")
        yield reader
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError("it is not a readable image, or it is cut short. Save or copy it again.") from error


def _grid_of(image: sitk.Image | sitk.ImageFileReader) -> Grid:
    size = image.GetSize()
    direction = np.reshape(image.GetDirection(), (len(size), len(size)))[:3, :3]
    grid = Grid(size[:3], np.array(image.GetOrigin()[:3]), (direction * image.GetSpacing()[:3]).T)
    if not np.isfinite(np.vstack([grid.origin, grid.steps])).all() or not grid.voxel_ml > 0:
        raise InputError(_NO_SPACING)
    return grid


def read_grid(path: Path) -> Grid:
    """Where the voxels of any image lie, in the order of its file."""
    with blaming(path), _reader_of(path) as reader:
        return _grid_of(reader)


def read_image(path: Path) -> LabelImage:
    with _reader_of(path) as reader:
        size, components = reader.GetSize(), reader.GetNumberOfComponents()
        header = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()}
        if max(size[3:], default=1) > 1 or (components > 1 and "Segment0_ID" not in header):
            raise InputError("it holds several frames or channels. Save the one to use as a 3D label map.")
        _check_nifti(path, header, size)
        image = reader.Execute()
    voxels = sitk.GetArrayFromImage(image).reshape(*size[2::-1], components)
    return LabelImage.of(list(voxels.T), _grid_of(image), header)


def _check_nifti(path: Path, header: dict[str, str], size: tuple[int, ...]) -> None:
    """ITK quietly reads a missing end and NaN as 0, which would pass for a cropped organ, and no spacing as 1 mm."""
    if "vox_offset" not in header:
        return
    start, width = int(float(header["vox_offset"])), int(header["bitpix"]) // 8
    needed, packed = start + int(np.prod(size)) * width, path.suffix.lower() == ".gz"
    with path.open("rb") as file:
        length = file.seek(-4, 2) + 4
        is_whole = (
            int.from_bytes(file.read(), "little") == needed % 2**32 if packed else length >= needed
        )  # gzip's size
    with gzip.open(path) if packed else path.open("rb") as unpacked:
        raw = unpacked.read(start)
        order = "<" if raw[0] else ">"
        if not (np.abs(np.frombuffer(raw, f"{order}f4", 3, 80)) > 0).all():
            raise InputError(_NO_SPACING)
        while header["datatype"] in _NIFTI_FLOATS and (block := unpacked.read(2**24)):
            if not np.isfinite(np.frombuffer(block, f"{order}f{width}", len(block) // width)).all():
                raise InputError(_NOT_LABELS)
        if not is_whole and unpacked.seek(0, 2) < needed:
            raise EOFError


def patches_of(image: LabelImage, scheme: Scheme, file_name: str = "") -> list[Patch]:
    """The labels of one image that the atlas has a use for. A single mask may go by its `file_name`."""
    found = {(layer, v): label for layer in range(len(image.layers)) for v, label in image.labels(layer).items()}
    if not found:
        raise InputError("it is empty: every voxel is 0. Check that the segmentation was saved.")
    segments = image.segment_names()
    labels = [
        Label(
            segments.get(key, ()),
            key[1] if len(image.layers) == 1 else None,
            f"{mask.sum() * image.grid.voxel_ml:.3g} ml",
        )
        for key, (_, mask) in found.items()
    ]
    if (
        len(found) == 1
        and not segments
        and scheme.of_value(next(iter(found))[1]) is None
        and scheme.of_names(file_name)
    ):
        labels = [Label((file_name,), None, labels[0].size)]
    return [
        Patch(structure, *place)
        for structure, place in zip(scheme.resolve(labels), found.values(), strict=True)
        if structure
    ]
