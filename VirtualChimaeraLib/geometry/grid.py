"""A voxel grid placed in space."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array, Matrix, Point, Points, Values
from .mesh import MM3_PER_ML

RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])  # and back

_SAME_PLACE_VOXELS = 0.05  # headers are rounded, so the corners of one grid may differ by this much


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel (i, j, k) has its centre at `origin + (i, j, k) @ steps`, in millimetres."""

    shape: tuple[int, ...]
    origin: Point
    steps: Matrix  # (3, 3), one row for each array axis

    @classmethod
    def around(cls, points: Points, spacing_mm: float, margin_mm: float) -> "Grid":
        """The grid of cubes along the axes of space that covers the points with a margin."""
        origin = points.min(axis=0).astype(float) - margin_mm
        extent_mm = points.max(axis=0) + margin_mm - origin
        shape = np.ceil(extent_mm / spacing_mm).astype(int) + 1
        return cls(tuple(shape.tolist()), origin, np.eye(3) * spacing_mm)

    @property
    def spacing_mm(self) -> Values:
        """The length of a step along each array axis."""
        return np.linalg.norm(self.steps, axis=1)

    @property
    def voxel_ml(self) -> float:
        signed_mm3 = float(np.linalg.det(self.steps))
        return abs(signed_mm3) / MM3_PER_ML

    def to_space(self, indices: Array) -> Array:
        """The positions of (..., 3) voxel indices, which need not be whole."""
        return self.origin + indices @ self.steps

    def to_indices(self, points: Array) -> Array:
        """The voxel indices of (..., 3) positions, not rounded."""
        return (points - self.origin) @ np.linalg.inv(self.steps)

    def matches(self, other: "Grid") -> bool:
        """Whether both have the same voxels in the same places."""
        if self.shape != other.shape:
            return False
        corners = np.vstack([np.zeros(3), np.diag(self.shape)])
        others_corners = self.to_indices(other.to_space(corners))
        return np.allclose(others_corners, corners, atol=_SAME_PLACE_VOXELS)

    def cropped(self, box: tuple[slice, ...]) -> "Grid":
        """The grid of `array[box]`."""
        ranges = [range(size)[part] for size, part in zip(self.shape, box, strict=True)]
        shape = tuple(len(kept) for kept in ranges)
        first_voxel = np.array([kept.start for kept in ranges])
        strides = np.array([kept.step for kept in ranges])
        return Grid(shape, self.to_space(first_voxel), self.steps * strides[:, None])
