"""One subject's arrays in a study: its fit, and enough of its input to show it and to fit it again."""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.grid import Grid
from ..runtime.archive import expect, read_archive, unpacking, write_archive
from ..runtime.arrays import Array, Mask, Points, Voxels
from ..runtime.records import from_json, optional, to_json

if TYPE_CHECKING:
    from ..inputs.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Outline:
    """A subject's input as the fit saw it, for showing beside the fit: masks on a grid, or contour points."""

    grid: Grid | None
    masks: dict[str, Voxels]
    points: Points


@dataclass(frozen=True)
class _Contents:
    """The description in a fit's archive."""

    masks: list[str]  # the structure of each; none for contours
    shape: list[int]  # of their grid
    empty_ends: tuple[bool, bool] = (False, False)
    has_blank_header: bool = False
    doubt: str = ""
    structures: list[list[str]] | None = optional()  # of contours; format 1 did not keep them


def write_fit(file: Path, points: Points, observed: Mask, evidence: "Evidence | None") -> None:
    """`evidence` is None for a mesh that came on the atlas."""
    arrays = {"points": points.astype(np.float32), "observed": observed, "contours": np.zeros((0, 3))}
    contents = _Contents(masks=[], shape=[])
    if evidence and evidence.segmentation:
        segmentation = evidence.segmentation
        names = ["+".join(structure) for structure in segmentation.masks]
        contents = _Contents(
            names,
            list(segmentation.grid.shape),
            segmentation.empty_ends,
            segmentation.has_blank_header,
            segmentation.doubt,
        )
        arrays["origin"] = segmentation.grid.origin
        arrays["steps"] = segmentation.grid.steps
        arrays["masks"] = np.packbits(list(segmentation.masks.values()))
    elif evidence:
        contents = replace(contents, structures=[list(structure) for structure in evidence.structures])
        arrays["contours"] = evidence.samples.points
        arrays["slice_normals"] = evidence.slice_normals
        arrays["holes"] = evidence.holes
        arrays |= {f"sample_{name}": array for name, array in vars(evidence.samples).items() if name != "points"}
    write_archive(file, "fit", to_json(contents), arrays)


def read_positions(file: Path, vertices: int) -> tuple[Points, Mask]:
    points, observed = read_archive(file, "fit", "points", "observed")[1].values()
    with unpacking(file, "fit"):
        expect(points.shape == (vertices, 3), np.isfinite(points).all())
        expect(observed.shape == (vertices,), observed.dtype == bool)
    return points, observed


def read_outline(file: Path) -> Outline:
    outline, _, _ = _read(file)
    return outline


def _read(file: Path) -> tuple[Outline, _Contents, dict[str, Array]]:
    description, arrays = read_archive(file, "fit")
    with unpacking(file, "fit"):
        contents = from_json(_Contents, description)
        expect("contours" in arrays)
        if not contents.masks:
            return Outline(None, {}, arrays["contours"]), contents, arrays
        expect({"masks", "origin", "steps"} <= set(arrays))
        bits = np.unpackbits(arrays["masks"])
        voxel_count = len(contents.masks) * math.prod(contents.shape)
        expect(len(bits) >= voxel_count)
    masks = bits[:voxel_count].view(bool).reshape(-1, *contents.shape)
    grid = Grid(tuple(contents.shape), arrays["origin"], arrays["steps"])
    outline = Outline(grid, dict(zip(contents.masks, masks, strict=True)), arrays["contours"])
    return outline, contents, arrays


def read_evidence(file: Path) -> "Evidence | None":
    """What the subject was fitted to. None for a mesh that came on the atlas, and for contours of format 1."""
    from ..inputs.evidence import Evidence, Samples  # training opens studies too, and needs none of this
    from ..inputs.segmentation import Segmentation

    outline, contents, arrays = _read(file)
    if outline.grid:
        masks = {tuple(name.split("+")): mask for name, mask in outline.masks.items()}
        is_labelled = np.logical_or.reduce(list(masks.values()))
        # Every end that is not cut has an empty border.
        cut_ends = np.array([[is_labelled.take(end, axis).any() for end in (0, -1)] for axis in range(3)])
        segmentation = Segmentation(
            outline.grid, masks, cut_ends, contents.empty_ends, contents.has_blank_header, contents.doubt
        )
        return Evidence.of_masks(segmentation)
    if contents.structures is None:
        return None
    further_fields = [arrays[f"sample_{entry.name}"] for entry in fields(Samples)[1:]]
    samples = Samples(outline.points, *further_fields)
    structures = tuple(map(tuple, contents.structures))
    return Evidence(structures, samples, arrays["slice_normals"], None, arrays["holes"])
