"""Generators that are Gaussians over whole shapes. They need no network, and their parts come assembled."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ...anatomy.layout import Layout
from ...geometry.smooth import farthest_points
from ...runtime.arrays import Array
from ...runtime.errors import InputError
from ..parts import LEAST_SUBJECTS, TrainingShapes
from ..settings import Run
from .gaussian import ShapeGaussian
from .tapered import LATENT_SIZE, NOISE, Space, learn_principal, learn_tapered

_LANDMARKS = 600
_LIFT_NOISE, _ENCODING_NOISE = 0.002, 0.01  # of the atlas's radius


def landmark_rows(subjects: TrainingShapes) -> Array:
    """Evenly spread rows that enough subjects show. Walls that none shows follow the surfaces near them."""
    rows = np.flatnonzero(subjects.observed.sum(axis=0) >= min(LEAST_SUBJECTS, len(subjects)))
    return rows[farthest_points(subjects.layout.points[rows], min(_LANDMARKS, len(rows) // 2))]


def space_of(layout: Layout, landmarks: Array) -> Space:
    reference = layout.points[landmarks]
    return Space(reference - reference.mean(axis=0), layout.atlas.fields.basis[layout.vertices[landmarks]])


class TaperedGenerator:
    """Ours: a tapered covariance, learnt from whatever each subject shows."""

    assembled: ClassVar[bool] = True

    def __init__(self, layout: Layout, landmarks: Array, gaussian: ShapeGaussian, size: int = LATENT_SIZE) -> None:
        """Codes use the first `size` modes of `gaussian`; completion uses all."""
        self.layout, self.landmarks, self.gaussian = layout, landmarks, gaussian
        self._leading = gaussian.leading(size)
        self.size = len(self._leading.modes)

    @classmethod
    def train(cls, subjects: TrainingShapes, run: Run) -> Self:
        rows = landmark_rows(subjects)
        shown = subjects[subjects.observed[:, rows].sum(axis=1) >= 4]  # fewer landmarks fix no pose
        space = space_of(subjects.layout, rows)
        return cls(
            subjects.layout, rows, learn_tapered(space, shown.points[:, rows], shown.observed[:, rows], run.progress)
        )

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> Self:
        gaussian = ShapeGaussian(
            arrays["mean"], arrays["modes"].astype(np.float32), float(arrays["log_size"]), arrays["sizes"]
        )
        return cls(layout, arrays["landmarks"], gaussian)

    def arrays(self) -> dict[str, Array]:
        stored = {name: np.asarray(value) for name, value in vars(self.gaussian).items()}
        return stored | {"landmarks": self.landmarks, "modes": self.gaussian.modes.astype(np.float16)}

    @cached_property
    def regression(self) -> Array:
        """(M, L): from displacements of the landmarks to coefficients of the atlas's smooth fields."""
        fields = self.layout.atlas.fields
        return fields.regression(self.layout.vertices[self.landmarks], _LIFT_NOISE * fields.radius_mm)

    @cached_property
    def _lifted(self) -> ShapeGaussian:
        """The leading modes on all rows."""
        fields, own, rest = self.layout.atlas.fields, self._leading, self.layout.points
        rest = rest - rest[self.landmarks].mean(axis=0)
        moves = np.concatenate([(own.mean - rest[self.landmarks])[None], own.modes], dtype=np.float32)
        lifted = np.tensordot(np.tensordot(moves, self.regression, (1, 1)), fields.basis[self.layout.vertices], (2, 1))
        return replace(own, mean=rest + lifted[0].T, modes=np.ascontiguousarray(lifted[1:].swapaxes(1, 2)))

    def decode(self, codes: Array) -> Array:
        centre = self.layout.points[self.landmarks].mean(axis=0)
        return centre + self._lifted.size_of(codes)[:, None, None] * self._lifted.form_of(codes)

    def encode(self, subjects: TrainingShapes) -> Array:
        noise_mm = _ENCODING_NOISE * self.layout.atlas.radius_mm
        pairs = zip(subjects.points[:, self.landmarks], subjects.observed[:, self.landmarks], strict=True)
        return np.array([self._leading.posterior(points, seen, noise_mm).code for points, seen in pairs])

    def likely_codes(self, subjects: TrainingShapes) -> Array:
        """With every mode, so that what lies beyond the code is not made up for by bending the unseen parts."""
        noise_mm = NOISE * self.layout.atlas.radius_mm
        pairs = zip(subjects.points[:, self.landmarks], subjects.observed[:, self.landmarks], strict=True)
        return np.array([self.gaussian.posterior(points, seen, noise_mm).code[: self.size] for points, seen in pairs])

    def part_modes(self, part: str) -> Array:
        """The principal axes of the part's own variation. The other parts follow as they do in the population."""
        rows = self.layout.rows[part]
        own = (self.landmarks >= rows.start) & (self.landmarks < rows.stop)
        slopes = self._leading.slopes(np.zeros(self.size), own).reshape(self.size + 6, -1).astype(float)
        rigid = np.linalg.qr(slopes[-6:].T)[0]
        return np.linalg.svd(slopes[:-6] - slopes[:-6] @ rigid @ rigid.T, full_matrices=False)[0].T


class PcaGenerator(TaperedGenerator):
    """The paper's baseline: principal components of the complete subjects, to 95% of the variance."""

    @classmethod
    def train(cls, subjects: TrainingShapes, run: Run) -> Self:
        whole = subjects[subjects.complete]
        if len(whole) < LEAST_SUBJECTS:
            raise InputError(
                f"pca needs {LEAST_SUBJECTS} subjects that show every part, and there are {len(whole)}. Use tapered."
            )
        rows = landmark_rows(whole)
        space = space_of(whole.layout, rows)
        return cls(whole.layout, rows, learn_principal(space, whole.points[:, rows], whole.observed[:, rows], 0.95))
