"""Rotation, uniform scaling and translation."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Similarity:
    """Maps points, as rows, to `points @ matrix + shift`. Leading axes hold several maps at once."""

    matrix: Array  # (..., 3, 3)
    shift: Array  # (..., 1, 3)

    @classmethod
    def between(
        cls, source: Array, target: Array, weights: Array | None = None, *, rigid: bool = False
    ) -> "Similarity":
        """The weighted least-squares rotation from `source` to `target`, with the ratio of their sizes."""
        share = np.ones(source.shape[:-1]) if weights is None else weights.astype(float)
        share = (share / share.sum(axis=-1, keepdims=True))[..., None]
        source_centre, target_centre = ((share * points).sum(axis=-2, keepdims=True) for points in (source, target))
        a, b = source - source_centre, target - target_centre
        left, _, right = np.linalg.svd((share * a).swapaxes(-1, -2) @ b)
        left[..., -1] *= np.linalg.det(left @ right)[..., None]
        matrix = left @ right
        if not rigid:
            spread_a, spread_b = ((share * points**2).sum(axis=(-1, -2), keepdims=True) for points in (a, b))
            matrix = matrix * np.sqrt(spread_b / spread_a)
        return cls(matrix, target_centre - source_centre @ matrix)

    def __call__(self, points: Array) -> Array:
        return points @ self.matrix + self.shift

    def __getitem__(self, index: int | Array) -> "Similarity":
        return Similarity(self.matrix[index], self.shift[index])

    @property
    def scale(self) -> Array:
        return np.cbrt(np.abs(np.linalg.det(self.matrix)))

    @property
    def rotation(self) -> Array:
        return self.matrix / self.scale[..., None, None]

    def inverse(self) -> "Similarity":
        matrix = np.linalg.inv(self.matrix)
        return Similarity(matrix, -self.shift @ matrix)

    def then(self, other: "Similarity") -> "Similarity":
        return Similarity(self.matrix @ other.matrix, other(self.shift))


def radius_of(points: Array, weights: Array | None = None) -> float:
    """The root-mean-square distance from the centroid: the size that other lengths are relative to."""
    offsets = points - np.average(points, axis=0, weights=weights)
    return float(np.sqrt(np.average((offsets**2).sum(axis=1), weights=weights)))
