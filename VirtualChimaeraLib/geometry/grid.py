"""A voxel grid placed in space."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array

RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])  # and back


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel (i, j, k) has its centre at `origin + (i, j, k) @ steps`, in millimetres."""

    shape: tuple[int, ...]
    origin: Array  # (3,)
    steps: Array  # (3, 3), one row for each array axis

    @classmethod
    def around(cls, points: Array, spacing_mm: float, margin_mm: float) -> "Grid":
        origin = points.min(axis=0).astype(float) - margin_mm
        shape = np.ceil((points.max(axis=0) + margin_mm - origin) / spacing_mm).astype(int) + 1
        return cls(tuple(shape.tolist()), origin, np.eye(3) * spacing_mm)

    @property
    def spacing_mm(self) -> Array:
        return np.linalg.norm(self.steps, axis=1)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.steps))) / 1000

    def to_space(self, indices: Array) -> Array:
        return self.origin + indices @ self.steps

    def to_indices(self, points: Array) -> Array:
        return (points - self.origin) @ np.linalg.inv(self.steps)

    def matches(self, other: "Grid") -> bool:
        corners = np.vstack([np.zeros(3), np.diag(self.shape)])
        return self.shape == other.shape and np.allclose(self.to_indices(other.to_space(corners)), corners, atol=0.05)

    def cropped(self, box: tuple[slice, ...]) -> "Grid":
        """The grid of `array[box]`."""
        ranges = [range(size)[part] for size, part in zip(self.shape, box, strict=True)]
        origin = self.to_space(np.array([axis.start for axis in ranges]))
        strides = np.array([axis.step for axis in ranges])
        return Grid(tuple(len(axis) for axis in ranges), origin, self.steps * strides[:, None])
