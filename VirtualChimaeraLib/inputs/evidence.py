"""What a subject's files say about where each structure's boundary lies."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from ..geometry.mesh import unit
from ..runtime.arrays import Array
from .schemes import Structure
from .segmentation import Segmentation

NO_SLICE = -1
_SAMPLES_ACROSS = 20  # samples along the cube root of the largest structure's volume


@dataclass(frozen=True, eq=False)
class Samples:
    """Points on boundaries, in the subject's space."""

    points: Array  # (N, 3)
    normals: Array  # (N, 3) outward; zero where unknown
    areas: Array  # (N,) of the boundary that each stands for
    slack: Array  # (N, 3) the boundary lies within this of the point, either way
    cut: Array  # (N,) whether the image ends here, so that the boundary lies at the point or beyond it
    structure: Array  # (N,) index into the evidence's structures
    slice: Array  # (N,) index of the slice that moves it, or NO_SLICE

    def __len__(self) -> int:
        return len(self.points)

    @property
    def exact(self) -> Array:
        return ~self.cut & ~self.slack.any(axis=1)

    def __getitem__(self, index: Array) -> "Samples":
        return Samples(*(getattr(self, own.name)[index] for own in fields(self)))

    @classmethod
    def joined(cls, pieces: Sequence["Samples"]) -> "Samples":
        return cls(*(np.concatenate([getattr(piece, own.name) for piece in pieces]) for own in fields(cls)))


@dataclass(frozen=True, eq=False)
class Evidence:
    structures: tuple[Structure, ...]
    samples: Samples
    slice_normals: Array  # (S, 3) of slices taken in separate breath-holds
    segmentation: Segmentation | None  # None for contours, which say nothing about what lies between them
    holes: Array = field(default_factory=lambda: np.zeros((0, 4)))  # of open surfaces: x, y, z and the structure

    def without(self, regions: Collection[str]) -> "Evidence":
        """With none of the structures that begin with these regions."""
        kept = [index for index, structure in enumerate(self.structures) if structure[0] not in regions]
        if len(kept) == len(self.structures):
            return self
        structures, samples = (
            tuple(self.structures[i] for i in kept),
            self.samples[np.isin(self.samples.structure, kept)],
        )
        samples = replace(samples, structure=np.searchsorted(kept, samples.structure))
        segmentation = self.segmentation
        if segmentation:
            segmentation = replace(segmentation, masks={own: segmentation.masks[own] for own in structures})
        return Evidence(structures, samples, self.slice_normals, segmentation)

    @classmethod
    def of_masks(cls, segmentation: Segmentation) -> "Evidence":
        grid, axis = segmentation.grid, segmentation.slice_axis
        largest_ml = max(np.count_nonzero(mask) for mask in segmentation.masks.values()) * grid.voxel_ml
        cell = np.maximum(np.cbrt(1000 * largest_ml) / _SAMPLES_ACROSS / grid.spacing_mm, 1.5)
        if axis is not None:
            cell[axis] = 1
        pieces = [_boundary_samples(segmentation, mask, i, cell) for i, mask in enumerate(segmentation.masks.values())]
        normals = np.zeros((0, 3))
        if axis is not None:
            normals = np.tile(unit(np.linalg.inv(grid.steps)[:, axis]), (grid.shape[axis], 1))
        return cls(tuple(segmentation.masks), Samples.joined(pieces), normals, segmentation)


def pooled(cells: Array, weights: Array, *values: Array) -> tuple[Array, ...]:
    """For each distinct row of the integer `cells`: the total weight, and the weighted mean of each (N, K) value."""
    cells = cells - cells.min(axis=0, initial=0)
    member = np.unique(np.ravel_multi_index(cells.T, cells.max(axis=0, initial=0) + 1), return_inverse=True)[1]
    total = np.bincount(member, weights)
    sums = (np.stack([np.bincount(member, weights * column) for column in value.T], axis=1) for value in values)
    return total, *(value / total[:, None] for value in sums)


def _boundary_samples(segmentation: Segmentation, mask: Array, index: int, cell: Array) -> Samples:
    """Pool a mask's voxel faces into one sample for each `cell` of voxels and each kind of face."""
    grid, slice_axis = segmentation.grid, segmentation.slice_axis
    face_vectors = np.linalg.inv(grid.steps).T * grid.voxel_ml * 1000
    padded = np.pad(mask, 1).view(np.int8)
    faces = []
    for axis in range(3):
        steps = np.diff(padded, axis=axis)
        at = np.flatnonzero(steps.ravel().view(np.uint8) > 0)
        centre = np.stack(np.unravel_index(at, steps.shape), axis=1) - 1 + np.eye(3)[axis] / 2
        cut = (centre[:, axis] < 0) | (centre[:, axis] > mask.shape[axis] - 1)
        kinds = np.stack([cut, ~cut & (axis == slice_axis)], axis=1)
        faces.append((centre, -steps.ravel()[at, None] * face_vectors[axis], kinds))
    centre, vector, kinds = (np.concatenate(column) for column in zip(*faces, strict=True))
    cells = np.column_stack([centre // cell, kinds]).astype(int)
    areas, centre, normal, kinds = pooled(cells, np.linalg.norm(vector, axis=1), centre, unit(vector), kinds)
    cut, between_slices = kinds.T > 0.5
    flatness = np.linalg.norm(normal, axis=1)

    slack, slices = np.zeros_like(centre), np.full(len(centre), NO_SLICE)
    if slice_axis is not None:
        slack[between_slices] = grid.steps[slice_axis] / 2
        slices = np.where(cut | between_slices, NO_SLICE, centre[:, slice_axis].round().astype(int))
    structure = np.full(len(centre), index)
    samples = Samples(grid.to_space(centre), unit(normal), areas * flatness, slack, cut, structure, slices)
    return samples[flatness > 0.35]  # less means both sides of something thinner than a cell
