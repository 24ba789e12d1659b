"""One subject's arrays in a study: its fit, and enough of its input to show it and to fit it again."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.grid import Grid
from ..runtime.archive import conforms, expect, read_archive, unpacking, write_archive
from ..runtime.arrays import Array

if TYPE_CHECKING:
    from ..inputs.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Outline:
    """A subject's input as the fit saw it, for showing beside the fit: masks on a grid, or contour points."""

    grid: Grid | None
    masks: dict[str, Array]
    points: Array


def write_fit(file: Path, points: Array, observed: Array, evidence: "Evidence | None") -> None:
    """`evidence` is None for a mesh that came on the atlas."""
    arrays = {"points": points.astype(np.float32), "observed": observed, "contours": np.zeros((0, 3))}
    description: dict[str, object] = {"masks": [], "shape": ()}
    if evidence and (segmentation := evidence.segmentation):
        description = {"masks": ["+".join(own) for own in segmentation.masks], "shape": segmentation.grid.shape}
        description["empty_ends"] = segmentation.empty_ends
        arrays |= {"origin": segmentation.grid.origin, "steps": segmentation.grid.steps}
        arrays["masks"] = np.packbits(list(segmentation.masks.values()))
    elif evidence:
        description["structures"] = evidence.structures
        arrays |= {
            "contours": evidence.samples.points,
            "slice_normals": evidence.slice_normals,
            "holes": evidence.holes,
        }
        arrays |= {f"sample_{name}": array for name, array in vars(evidence.samples).items() if name != "points"}
    write_archive(file, "fit", description, arrays)


def read_positions(file: Path, vertices: int) -> tuple[Array, Array]:
    points, observed = read_archive(file, "fit", "points", "observed")[1].values()
    with unpacking(file, "fit"):
        expect(points.shape == (vertices, 3), np.isfinite(points).all())
        expect(observed.shape == (vertices,), observed.dtype == bool)
    return points, observed


def read_outline(file: Path) -> Outline:
    description, arrays = read_archive(file, "fit")
    with unpacking(file, "fit"):
        expect(conforms(description, {"masks": [str], "shape": [int]}), "contours" in arrays)
        names, shape = description["masks"], tuple(description["shape"])
        if not names:
            return Outline(None, {}, arrays["contours"])
        expect({"masks", "origin", "steps"} <= set(arrays))
        bits, voxels = np.unpackbits(arrays["masks"]), len(names) * math.prod(shape)
        expect(len(bits) >= voxels)
    masks = bits[:voxels].view(bool).reshape(-1, *shape)
    grid = Grid(shape, arrays["origin"], arrays["steps"])
    return Outline(grid, dict(zip(names, masks, strict=True)), arrays["contours"])


def read_evidence(file: Path) -> "Evidence | None":
    """What the subject was fitted to. None for a mesh that came on the atlas, and for contours of format 1."""
    from ..inputs.evidence import Evidence, Samples  # training opens studies too, and needs none of this
    from ..inputs.segmentation import Segmentation

    outline, (description, arrays) = read_outline(file), read_archive(file, "fit")
    if outline.grid:
        masks = {tuple(name.split("+")): mask for name, mask in outline.masks.items()}
        anything = np.logical_or.reduce(list(masks.values()))
        # Every end that is not cut has an empty border.
        cut_ends = np.array([[anything.take(end, axis).any() for end in (0, -1)] for axis in range(3)])
        low, high = description.get("empty_ends", (False, False))
        return Evidence.of_masks(Segmentation(outline.grid, masks, cut_ends, (low, high)))
    if "structures" not in description:
        return None
    samples = Samples(outline.points, *(arrays[f"sample_{own.name}"] for own in fields(Samples)[1:]))
    return Evidence(
        tuple(map(tuple, description["structures"])), samples, arrays["slice_normals"], None, arrays["holes"]
    )
