"""What a subject's files say about where each structure's boundary lies."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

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
    structure: Array  # (N,) index into the evidence's structures
    slice: Array  # (N,) index of the slice that moves it, or NO_SLICE

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Array) -> "Samples":
        return Samples(*(getattr(self, field.name)[index] for field in fields(self)))

    @classmethod
    def joined(cls, pieces: Sequence["Samples"]) -> "Samples":
        return cls(*(np.concatenate([getattr(piece, field.name) for piece in pieces]) for field in fields(cls)))


@dataclass(frozen=True, eq=False)
class Evidence:
    structures: tuple[Structure, ...]
    samples: Samples
    slice_normals: Array  # (S, 3) of slices taken in separate breath-holds
    segmentation: Segmentation | None  # None for contours, which say nothing about what lies between them

    @classmethod
    def of_masks(cls, segmentation: Segmentation) -> "Evidence":
        grid, axis = segmentation.grid, segmentation.slice_axis
        largest_ml = max(np.count_nonzero(mask) for mask in segmentation.masks.values()) * grid.voxel_ml
        cell = np.maximum(np.cbrt(1000 * largest_ml) / _SAMPLES_ACROSS / grid.spacing_mm, 1.5)
        if axis is not None:
            cell[axis] = 1
        pieces = [
            _boundary_samples(segmentation, mask, index, cell, axes)
            for index, mask in enumerate(segmentation.masks.values())
            for axes in ([[0, 1, 2]] if axis is None else [[axis], [a for a in range(3) if a != axis]])
        ]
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


def _boundary_samples(segmentation: Segmentation, mask: Array, index: int, cell: Array, axes: list[int]) -> Samples:
    """Pool the voxel faces that lie across `axes` into one sample for each `cell` of voxels."""
    grid, slice_axis = segmentation.grid, segmentation.slice_axis
    face_vectors = np.linalg.inv(grid.steps).T * grid.voxel_ml * 1000
    centres, vectors = [], []
    for axis in axes:
        steps = np.diff(mask.view(np.int8), axis=axis)
        at = np.flatnonzero(steps.ravel().view(bool) != 0)
        centres.append(np.stack(np.unravel_index(at, steps.shape), axis=1) + np.eye(3)[axis] / 2)
        vectors.append(-steps.ravel()[at, None] * face_vectors[axis])
    centre, vector = np.concatenate(centres), np.concatenate(vectors)
    areas, centre, normal = pooled((centre / cell).astype(int), np.linalg.norm(vector, axis=1), centre, unit(vector))
    flatness = np.linalg.norm(normal, axis=1)

    slack, slices = np.zeros_like(centre), np.full(len(centre), NO_SLICE)
    if axes == [slice_axis]:  # between two slices, the boundary could be anywhere
        slack += grid.steps[axes[0]] / 2
    elif slice_axis is not None:
        slices = centre[:, slice_axis].round().astype(int)
    samples = Samples(grid.to_space(centre), unit(normal), areas * flatness, slack, np.full(len(centre), index), slices)
    return samples[flatness > 0.35]  # less means both sides of something thinner than a cell
