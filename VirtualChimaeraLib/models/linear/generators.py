"""Generators that are Gaussians over whole shapes. They need no network, and their parts come assembled."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ...anatomy.layout import Layout
from ...geometry.smooth import farthest_points
from ...runtime.arrays import Array, Codes, Indices, Matrix, Shapes
from ...runtime.errors import InputError
from ..parts import LEAST_SUBJECTS, POSE_UNKNOWNS, TrainingShapes
from ..settings import Run
from .gaussian import ShapeGaussian
from .tapered import LATENT_SIZE, NOISE, Space, learn_principal, learn_tapered

_MOST_LANDMARKS = 600
_LEAST_LANDMARKS = 4  # that a subject must show. Fewer fix no pose.
LIFT_NOISE = 0.002  # of the atlas's radius: how closely the whole shape follows the landmarks
_ENCODING_NOISE = 0.01  # of the atlas's radius: how closely a code is asked to reconstruct its subject
_PCA_VARIANCE_SHARE = 0.95  # that the paper's baseline keeps


def landmark_rows(subjects: TrainingShapes) -> Indices:
    """Evenly spread rows that enough subjects show. Walls that none shows follow the surfaces near them."""
    enough = min(LEAST_SUBJECTS, len(subjects))
    candidates = np.flatnonzero(subjects.observed.sum(axis=0) >= enough)
    count = min(_MOST_LANDMARKS, len(candidates) // 2)
    chosen = farthest_points(subjects.layout.points[candidates], count)
    return candidates[chosen]


def space_of(layout: Layout, landmarks: Indices) -> Space:
    points = layout.points[landmarks]
    vertices = layout.vertices[landmarks]
    return Space(reference=points - points.mean(axis=0), smooth=layout.atlas.fields.basis[vertices])


class TaperedGenerator:
    """Our generator: a tapered covariance, learnt from whatever each subject shows."""

    assembled: ClassVar[bool] = True

    def __init__(self, layout: Layout, landmarks: Indices, gaussian: ShapeGaussian, size: int = LATENT_SIZE) -> None:
        """Codes use the first `size` modes of `gaussian`, and completion uses all."""
        self.layout = layout
        self.landmarks = landmarks
        self.gaussian = gaussian
        self._leading = gaussian.leading(size)
        self.size = len(self._leading.modes)

    @classmethod
    def train(cls, subjects: TrainingShapes, run: Run) -> Self:
        landmarks = landmark_rows(subjects)
        landmarks_shown = subjects.observed[:, landmarks].sum(axis=1)
        usable = subjects[landmarks_shown >= _LEAST_LANDMARKS]
        space = space_of(subjects.layout, landmarks)
        gaussian = learn_tapered(space, usable.points[:, landmarks], usable.observed[:, landmarks], run.progress)
        return cls(subjects.layout, landmarks, gaussian)

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> Self:
        gaussian = ShapeGaussian(
            mean=arrays["mean"],
            modes=arrays["modes"].astype(np.float32),
            log_size=float(arrays["log_size"]),
            sizes=arrays["sizes"],
        )
        return cls(layout, arrays["landmarks"], gaussian)

    def arrays(self) -> dict[str, Array]:
        return {
            "mean": self.gaussian.mean,
            "modes": self.gaussian.modes.astype(np.float16),
            "log_size": np.asarray(self.gaussian.log_size),
            "sizes": self.gaussian.sizes,
            "landmarks": self.landmarks,
        }

    @cached_property
    def regression(self) -> Matrix:
        """(M, L): from displacements of the landmarks to coefficients of the atlas's smooth fields."""
        fields = self.layout.atlas.fields
        vertices = self.layout.vertices[self.landmarks]
        return fields.regression(vertices, LIFT_NOISE * fields.radius_mm)

    @cached_property
    def _lifted(self) -> ShapeGaussian:
        """The mean and the leading modes, carried smoothly from the landmarks to all rows."""
        centre = self.layout.points[self.landmarks].mean(axis=0)
        rest = self.layout.points - centre
        mean_move = self._leading.mean - rest[self.landmarks]
        landmark_moves = np.concatenate([mean_move[None], self._leading.modes], dtype=np.float32)  # (1 + K, L, 3)

        coefficients = np.tensordot(landmark_moves, self.regression, (1, 1))  # (1 + K, 3, M)
        basis = self.layout.atlas.fields.basis[self.layout.vertices]
        row_moves = np.tensordot(coefficients, basis, (2, 1)).swapaxes(1, 2)  # (1 + K, N, 3)
        return replace(self._leading, mean=rest + row_moves[0], modes=np.ascontiguousarray(row_moves[1:]))

    def decode(self, codes: Codes) -> Shapes:
        centre = self.layout.points[self.landmarks].mean(axis=0)
        sizes = self._lifted.size_of(codes)
        return centre + sizes[:, None, None] * self._lifted.form_of(codes)

    def encode(self, subjects: TrainingShapes) -> Codes:
        return self._posterior_codes(subjects, self._leading, _ENCODING_NOISE)

    def likely_codes(self, subjects: TrainingShapes) -> Codes:
        """This fits every mode, so that what lies beyond the code is not made up for by bending the unseen parts."""
        return self._posterior_codes(subjects, self.gaussian, NOISE)

    def _posterior_codes(self, subjects: TrainingShapes, gaussian: ShapeGaussian, noise: float) -> Codes:
        noise_mm = noise * self.layout.atlas.radius_mm
        all_points = subjects.points[:, self.landmarks]
        all_seen = subjects.observed[:, self.landmarks]
        codes = []
        for points, seen in zip(all_points, all_seen, strict=True):
            posterior = gaussian.posterior(points, seen, noise_mm)
            codes.append(posterior.code[: self.size])
        return np.array(codes)

    def part_modes(self, part: str) -> Codes:
        """The principal axes of the part's own variation. The other parts follow as they do in the population."""
        rows = self.layout.rows[part]
        in_part = (self.landmarks >= rows.start) & (self.landmarks < rows.stop)
        slopes = self._leading.slopes(np.zeros(self.size), in_part)
        slopes = slopes.reshape(self.size + POSE_UNKNOWNS, -1).astype(float)
        by_code = slopes[: self.size]
        by_pose = slopes[self.size :]

        rigid_basis, _ = np.linalg.qr(by_pose.T)
        deformations = by_code - by_code @ rigid_basis @ rigid_basis.T
        directions, _, _ = np.linalg.svd(deformations, full_matrices=False)
        return directions.T


class PcaGenerator(TaperedGenerator):
    """The paper's baseline: principal components of the complete subjects, to 95% of the variance."""

    @classmethod
    def train(cls, subjects: TrainingShapes, run: Run) -> Self:
        whole = subjects[subjects.complete]
        if len(whole) < LEAST_SUBJECTS:
            raise InputError(
                f"pca needs {LEAST_SUBJECTS} subjects that show every part, and there are {len(whole)}. Use tapered."
            )
        landmarks = landmark_rows(whole)
        space = space_of(whole.layout, landmarks)
        gaussian = learn_principal(space, whole.points[:, landmarks], whole.observed[:, landmarks], _PCA_VARIANCE_SHARE)
        return cls(whole.layout, landmarks, gaussian)
