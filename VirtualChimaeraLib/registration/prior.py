"""A Gaussian over placements of the atlas: known shapes' variation plus smooth deformation."""

from functools import lru_cache

import numpy as np

from ..anatomy.atlas import Atlas
from ..geometry.similarity import Similarity
from ..geometry.smooth import SmoothFields
from ..runtime.arrays import Array

_EXAMPLE_NOISE = 0.002  # of the atlas's radius
_POSE_FREEDOM = 4.0  # in standard deviations of the smooth fields' affine part


def example_offsets(reference: Array, shapes: Array) -> Array:
    """How (S, N, 3) `shapes` differ from `reference`, pose and size aside."""
    return Similarity.between(shapes, reference)(shapes) - reference


class ShapePrior:
    """The distribution of the (M, 3) coefficients of `atlas.fields`."""

    def __init__(self, atlas: Atlas) -> None:
        self.basis = atlas.fields.basis
        self.mean = np.zeros((self.basis.shape[1], 3), np.float32)
        modes = [_POSE_FREEDOM * self._pose_modes()]
        if count := len(atlas.examples):
            examples = atlas.fields.regression(atlas.landmarks, _EXAMPLE_NOISE * atlas.radius_mm) @ atlas.examples
            self.mean = examples.mean(axis=0).astype(np.float32)
            modes.append((examples - self.mean) / np.sqrt(max(count - 1, 1)))
        self._modes = np.concatenate(modes)
        self.mean_points = atlas.mesh.points + self.basis @ self.mean

    def _pose_modes(self) -> Array:
        """Small rotations and a change of size."""
        modes = np.zeros((4, *self.mean.shape))
        modes[:, 1 : SmoothFields.AFFINE] = [*np.cross(np.eye(3)[:, None], np.eye(3)), np.eye(3)]
        return modes

    def softness(self, size: int, freedom: float) -> Array:
        """(K, 3·size) `U` such that the first `size` functions have precision `(I - UᵀU) / freedom²`.

        `freedom` scales the smooth deformation that is allowed beyond the examples.
        """
        modes = self._modes[:, :size].reshape(len(self._modes), -1)
        _, spreads, directions = np.linalg.svd(modes, full_matrices=False)
        return (directions * (spreads / np.hypot(spreads, freedom))[:, None]).astype(np.float32)


prior_of = lru_cache(maxsize=4)(ShapePrior)
