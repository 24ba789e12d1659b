"""A Gaussian over placements of the atlas: known shapes' variation plus smooth deformation."""

from functools import lru_cache

import numpy as np

from ..anatomy.atlas import Atlas
from ..geometry.similarity import Similarity
from ..geometry.smooth import SmoothFields
from ..runtime.arrays import Array, Matrix, Points, Shapes

_EXAMPLE_NOISE = 0.002  # of the atlas's radius: how closely a smooth field follows an example
_POSE_FREEDOM = 4.0  # in standard deviations of the smooth fields' affine part


def example_offsets(reference: Points, shapes: Shapes) -> Shapes:
    """How `shapes` differ from `reference`, pose and size aside."""
    onto_reference = Similarity.between(shapes, reference)
    return onto_reference(shapes) - reference


class ShapePrior:
    """The distribution of the (M, 3) coefficients of `atlas.fields`.

    Flattened, they have the covariance DᵀD + freedom²·I. The rows of the (R, 3M) matrix D are the modes: small changes
    of pose, and the differences of the atlas's examples from their mean.
    """

    def __init__(self, atlas: Atlas) -> None:
        self.basis = atlas.fields.basis  # (V, M)
        self.mean = np.zeros((self.basis.shape[1], 3), np.float32)
        modes = [_POSE_FREEDOM * self._pose_modes()]
        if len(atlas.examples):
            regression = atlas.fields.regression(atlas.landmarks, _EXAMPLE_NOISE * atlas.radius_mm)
            examples = regression @ atlas.examples  # (S, M, 3)
            self.mean = examples.mean(axis=0).astype(np.float32)
            degrees_of_freedom = max(len(examples) - 1, 1)
            modes.append((examples - self.mean) / np.sqrt(degrees_of_freedom))
        self._modes = np.concatenate(modes)
        self.mean_points = atlas.mesh.points + self.basis @ self.mean

    def _pose_modes(self) -> Array:
        """The (4, M, 3) coefficients of small rotations about the three axes, and of a change of size."""
        axes = np.eye(3)
        turns = np.cross(axes[:, None], axes)
        linear_functions = slice(1, SmoothFields.AFFINE)
        modes = np.zeros((4, *self.mean.shape))
        modes[:3, linear_functions] = turns
        modes[3, linear_functions] = axes
        return modes

    def softness(self, size: int, freedom: float) -> Matrix:
        """The (R, 3·size) matrix U such that the first `size` functions have the precision (I − UᵀU) / freedom².

        `freedom` scales the smooth deformation that is allowed beyond the examples. Each row of U is a right singular
        vector of D, times s / √(s² + freedom²) for its singular value s.
        """
        modes = self._modes[:, :size].reshape(len(self._modes), -1)
        _, spreads, directions = np.linalg.svd(modes, full_matrices=False)
        lengths = spreads / np.hypot(spreads, freedom)
        return (directions * lengths[:, None]).astype(np.float32)


prior_of = lru_cache(maxsize=4)(ShapePrior)
