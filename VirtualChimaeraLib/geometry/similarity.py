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


def rigid_moves(points: Array) -> Array:
    """(6, N, 3): the displacements of small turns about the three axes, and of shifts along them."""
    axes = np.eye(3)[:, None]
    return np.concatenate([np.cross(axes, points), np.broadcast_to(axes, (3, *points.shape))])


def rigid_distance(source: Array, target: Array) -> Array:
    """The mean distance between corresponding points, once `source` is turned and moved onto `target`."""
    return np.linalg.norm(Similarity.between(source, target, rigid=True)(source) - target, axis=-1).mean(axis=-1)


def mirror_image(points: Array) -> Array:
    """Left and right exchanged, exactly."""
    return points * np.array([-1, 1, 1], points.dtype)
