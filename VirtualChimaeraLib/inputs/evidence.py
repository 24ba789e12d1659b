"""What a subject's files say about where each structure's boundary lies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

import numpy as np

from ..geometry.grid import Grid
from ..geometry.mesh import MM3_PER_ML, unit
from ..runtime.arrays import Array, Indices, Mask, Matrix, Points, Values, Voxels
from .part_names import Structure
from .segmentation import Segmentation

NO_SLICE = -1
_SAMPLES_ACROSS = 20  # samples along the cube root of the largest structure's volume
_LEAST_CELL_VOXELS = 1.5  # so that a sample pools several faces, and its normal is smoother than theirs
_LEAST_FLATNESS = 0.35  # a cell with less holds both sides of something that is thinner than it


@dataclass(frozen=True, eq=False)
class Samples:
    """Points on boundaries, in the subject's space."""

    points: Points
    normals: Points  # outward; zero where unknown
    areas: Values  # of the boundary that each stands for
    slack: Points  # the boundary lies within this offset of the point, either way
    cut: Mask  # whether the image ends here, so that the boundary lies at the point or beyond it
    structure: Indices  # into the evidence's structures
    slice: Indices  # of the slice that moves it, or NO_SLICE

    def __len__(self) -> int:
        return len(self.points)

    @property
    def exact(self) -> Mask:
        """Whether each sample lies on the boundary itself, and does not merely limit where that can be."""
        return ~self.cut & ~self.slack.any(axis=1)

    def __getitem__(self, index: Indices | Mask) -> "Samples":
        columns = {column.name: getattr(self, column.name)[index] for column in fields(self)}
        return Samples(**columns)

    @classmethod
    def joined(cls, pieces: Sequence["Samples"]) -> "Samples":
        columns = {}
        for column in fields(cls):
            columns[column.name] = np.concatenate([getattr(piece, column.name) for piece in pieces])
        return cls(**columns)


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that registration is told about one subject, whatever kind of file it came from."""

    structures: tuple[Structure, ...]
    samples: Samples
    slice_normals: Points  # one for each slice that was taken in a breath-hold of its own
    segmentation: Segmentation | None  # None for contours, which say nothing about what lies between them
    holes: Matrix = field(default_factory=lambda: np.zeros((0, 4)))  # of open surfaces: x, y, z and the structure

    def points_of(self, structure: Structure) -> Points:
        return self.samples.points[self.samples.structure == self.structures.index(structure)]

    def renamed(self, new_names: Mapping[Structure, Structure]) -> "Evidence":
        """A copy in which some labels stand for other structures."""
        structures = tuple(new_names.get(structure, structure) for structure in self.structures)
        segmentation = self.segmentation
        if segmentation:
            segmentation = replace(segmentation, masks=dict(zip(structures, segmentation.masks.values(), strict=True)))
        return replace(self, structures=structures, segmentation=segmentation)

    def without(self, regions: Collection[str]) -> "Evidence":
        """A copy that lacks the structures that begin with these regions."""
        kept = [index for index, structure in enumerate(self.structures) if structure[0] not in regions]
        if len(kept) == len(self.structures):
            return self
        structures = tuple(self.structures[index] for index in kept)
        samples = self.samples[np.isin(self.samples.structure, kept)]
        renumbered = np.searchsorted(kept, samples.structure)
        samples = replace(samples, structure=renumbered)
        segmentation = self.segmentation
        if segmentation:
            masks = {structure: segmentation.masks[structure] for structure in structures}
            segmentation = replace(segmentation, masks=masks)
        return Evidence(structures, samples, self.slice_normals, segmentation)

    @classmethod
    def of_masks(cls, segmentation: Segmentation) -> "Evidence":
        cell_size = _cell_size(segmentation)
        pieces = []
        for index, mask in enumerate(segmentation.masks.values()):
            pieces.append(_boundary_samples(segmentation, mask, index, cell_size))
        return cls(
            structures=tuple(segmentation.masks),
            samples=Samples.joined(pieces),
            slice_normals=_slice_normals(segmentation),
            segmentation=segmentation,
        )


def pooled(cells: Matrix, weights: Values, *values: Matrix) -> tuple[Array, ...]:
    """For each distinct row of the integer `cells`: the total weight, and the weighted mean of each (N, K) value.

    A cell's mean is Σ wᵢ vᵢ / Σ wᵢ over the rows i that name it. For C distinct cells, the totals are (C,) and each
    mean is (C, K).
    """
    cells = cells - cells.min(axis=0, initial=0)
    extents = cells.max(axis=0, initial=0) + 1
    cell_numbers = np.ravel_multi_index(cells.T, extents)
    _, cell_of_row = np.unique(cell_numbers, return_inverse=True)
    totals = np.bincount(cell_of_row, weights)
    means = []
    for value in values:
        column_sums = [np.bincount(cell_of_row, weights * column) for column in value.T]
        means.append(np.stack(column_sums, axis=1) / totals[:, None])
    return totals, *means


def _cell_size(segmentation: Segmentation) -> Values:
    """How many voxels one sample spans along each axis. It never spans two thick slices."""
    grid = segmentation.grid
    largest_voxels = max(np.count_nonzero(mask) for mask in segmentation.masks.values())
    largest_ml = largest_voxels * grid.voxel_ml
    cell_mm = np.cbrt(MM3_PER_ML * largest_ml) / _SAMPLES_ACROSS
    cell_size = np.maximum(cell_mm / grid.spacing_mm, _LEAST_CELL_VOXELS)
    if segmentation.slice_axis is not None:
        cell_size[segmentation.slice_axis] = 1
    return cell_size


def _slice_normals(segmentation: Segmentation) -> Points:
    axis = segmentation.slice_axis
    if axis is None:
        return np.zeros((0, 3))
    grid = segmentation.grid
    normal = unit(np.linalg.inv(grid.steps)[:, axis])
    return np.tile(normal, (grid.shape[axis], 1))


class _Faces(NamedTuple):
    """The faces between a mask's voxels and their empty neighbours."""

    centres: Points  # in voxels
    area_vectors: Points  # outward, and as long as the face's area in mm²
    kinds: Matrix  # (N, 2) whether it is at the image's end, and whether it is between two thick slices


def _faces_of(mask: Voxels, grid: Grid, slice_axis: int | None) -> _Faces:
    area_vector_by_axis = np.linalg.inv(grid.steps).T * grid.voxel_ml * MM3_PER_ML
    padded = np.pad(mask, 1).view(np.int8)
    centres = []
    area_vectors = []
    kinds = []
    for axis in range(3):
        jumps = np.diff(padded, axis=axis)  # +1 on entering the mask, and -1 on leaving it
        at_faces = np.flatnonzero(jumps.ravel().view(np.uint8) > 0)  # Booleans are searched faster than numbers
        voxels_before = np.stack(np.unravel_index(at_faces, jumps.shape), axis=1) - 1
        centre = voxels_before + np.eye(3)[axis] / 2
        outward = -jumps.ravel()[at_faces, None]
        is_cut = (centre[:, axis] < 0) | (centre[:, axis] > mask.shape[axis] - 1)
        is_between_slices = ~is_cut & (axis == slice_axis)
        centres.append(centre)
        area_vectors.append(outward * area_vector_by_axis[axis])
        kinds.append(np.stack([is_cut, is_between_slices], axis=1))
    return _Faces(np.concatenate(centres), np.concatenate(area_vectors), np.concatenate(kinds))


def _boundary_samples(segmentation: Segmentation, mask: Voxels, structure: int, cell_size: Values) -> Samples:
    """Pool a mask's voxel faces into one sample for each cell of voxels and each kind of face.

    Faces with areas aᵢ and normals nᵢ have the mean normal m = Σ aᵢ nᵢ / Σ aᵢ, whose length is the cell's flatness.
    The sample's area is |m| Σ aᵢ, which is that of the smooth surface and not of the staircase of voxels.
    """
    grid = segmentation.grid
    slice_axis = segmentation.slice_axis
    faces = _faces_of(mask, grid, slice_axis)
    cells = np.column_stack([faces.centres // cell_size, faces.kinds]).astype(int)
    face_areas = np.linalg.norm(faces.area_vectors, axis=1)
    face_normals = unit(faces.area_vectors)
    areas, centres, mean_normals, kinds = pooled(cells, face_areas, faces.centres, face_normals, faces.kinds)
    is_cut, is_between_slices = kinds.T > 0.5  # a cell's faces are of one kind, so each mean is 0 or 1
    flatness = np.linalg.norm(mean_normals, axis=1)

    slack = np.zeros_like(centres)
    slices = np.full(len(centres), NO_SLICE)
    if slice_axis is not None:
        slack[is_between_slices] = grid.steps[slice_axis] / 2
        nearest_slices = centres[:, slice_axis].round().astype(int)
        slices = np.where(is_cut | is_between_slices, NO_SLICE, nearest_slices)
    samples = Samples(
        points=grid.to_space(centres),
        normals=unit(mean_normals),
        areas=areas * flatness,
        slack=slack,
        cut=is_cut,
        structure=np.full(len(centres), structure),
        slice=slices,
    )
    return samples[flatness > _LEAST_FLATNESS]
