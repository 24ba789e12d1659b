"""Rotation, uniform scaling and translation."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array, Indices, Points, Shapes, Values


@dataclass(frozen=True, eq=False)
class Similarity:
    """Maps points, as rows, to `points @ matrix + shift`. Leading axes hold several maps at once."""

    matrix: Array  # (..., 3, 3)
    shift: Array  # (..., 1, 3)

    @classmethod
    def between(
        cls, source: Points | Shapes, target: Points | Shapes, weights: Array | None = None, *, rigid: bool = False
    ) -> "Similarity":
        """The weighted least-squares rotation from `source` to `target`, with the ratio of their sizes.

        For the centred (N, 3) points A and B and the (..., N) `weights` w, let Aᵀ·diag(w)·B = U·S·Vᵀ. The rotation is
        U·diag(1, 1, det U·Vᵀ)·Vᵀ, which is never a reflection. A `rigid` map keeps the size.
        """
        weights = np.ones(source.shape[:-1]) if weights is None else weights.astype(float)
        shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None]
        source_centre = (shares * source).sum(axis=-2, keepdims=True)
        target_centre = (shares * target).sum(axis=-2, keepdims=True)
        source_offsets = source - source_centre
        target_offsets = target - target_centre

        covariance = (shares * source_offsets).swapaxes(-1, -2) @ target_offsets
        left, _, right = np.linalg.svd(covariance)
        handedness = np.linalg.det(left @ right)
        left[..., -1] *= handedness[..., None]
        matrix = left @ right
        if not rigid:
            source_variance = (shares * source_offsets**2).sum(axis=(-1, -2), keepdims=True)
            target_variance = (shares * target_offsets**2).sum(axis=(-1, -2), keepdims=True)
            matrix = matrix * np.sqrt(target_variance / source_variance)
        return cls(matrix, target_centre - source_centre @ matrix)

    def __call__(self, points: Points | Shapes) -> Points | Shapes:
        return points @ self.matrix + self.shift

    def __getitem__(self, index: int | Indices) -> "Similarity":
        return Similarity(self.matrix[index], self.shift[index])

    @property
    def scale(self) -> Array:
        """The factor by which lengths grow: one number for each map."""
        return np.cbrt(np.abs(np.linalg.det(self.matrix)))

    @property
    def rotation(self) -> Array:
        """The (..., 3, 3) matrix without its scale. It is a reflection if the map mirrors."""
        return self.matrix / self.scale[..., None, None]

    def inverse(self) -> "Similarity":
        matrix = np.linalg.inv(self.matrix)
        return Similarity(matrix, -self.shift @ matrix)

    def then(self, other: "Similarity") -> "Similarity":
        """The map that applies this one first, and `other` after it."""
        return Similarity(self.matrix @ other.matrix, other(self.shift))


def radius_of(points: Points, weights: Values | None = None) -> float:
    """The root-mean-square distance from the centroid. It is the size that other lengths are relative to."""
    offsets = points - np.average(points, axis=0, weights=weights)
    squared_distances = (offsets**2).sum(axis=1)
    return float(np.sqrt(np.average(squared_distances, weights=weights)))


def rigid_moves(points: Points) -> Shapes:
    """The (6, N, 3) displacements of small turns about the three axes, and of shifts along them."""
    axes = np.eye(3)[:, None]
    turns = np.cross(axes, points)
    shifts = np.broadcast_to(axes, (3, *points.shape))
    return np.concatenate([turns, shifts])


def rigid_distance(source: Points | Shapes, target: Points | Shapes) -> Values:
    """For each shape, the mean distance between corresponding points, once `source` is moved rigidly onto `target`."""
    onto_target = Similarity.between(source, target, rigid=True)
    distances = np.linalg.norm(onto_target(source) - target, axis=-1)
    return distances.mean(axis=-1)


def mirror_image(points: Points) -> Points:
    """Left and right exchanged, exactly."""
    return points * np.array([-1, 1, 1], points.dtype)
