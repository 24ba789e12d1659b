"""Shapes that no generator's modes restrict, so that each group of a population can have modes of its own."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from ...anatomy.layout import Layout
from ...geometry.similarity import Similarity
from ...geometry.smooth import thin_product
from ...runtime.arrays import Array, Codes, Indices, Mask, Matrix, Shapes
from .completion import KEEP_NOISE
from .generators import LIFT_NOISE

_MOST_KEPT_VERTICES = 1500  # that a guess is bent onto


class FreeShapes:
    """A code holds the offsets of the atlas's landmarks, at the atlas's size, and then the logarithm of size.

    That logarithm is scaled to weigh as much as the displacement that it causes.
    """

    assembled: ClassVar[bool] = True

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._atlas = layout.atlas
        self.landmarks = self._atlas.mesh.points[self._atlas.landmarks]
        self.size = self.landmarks.size + 1
        self._centre = self.landmarks.mean(axis=0)
        self._size_weight = float(np.linalg.norm(self.landmarks - self._centre))

    @cached_property
    def _regression(self) -> Matrix:
        """(M, L): from offsets of the landmarks to coefficients of the atlas's smooth fields."""
        noise_mm = LIFT_NOISE * self._atlas.radius_mm
        return self._atlas.fields.regression(self._atlas.landmarks, noise_mm)

    def whole(self, codes: Codes, vertices: Indices | slice = slice(None)) -> Shapes:
        """From (B, size) codes to (B, V, 3) positions of the atlas's vertices."""
        offsets = codes[:, :-1].reshape(len(codes), -1, 3).astype(np.float32)
        sizes = np.exp(codes[:, -1] / self._size_weight)
        basis = self._atlas.fields.basis[vertices]
        if len(codes) == 1:
            coefficients = self._regression @ offsets[0]
            moves = thin_product(basis, coefficients)[None]
        else:
            coefficients = np.tensordot(self._regression, offsets, (1, 1))
            moves = np.tensordot(basis, coefficients, 1).swapaxes(0, 1)
        rest = self._atlas.mesh.points[vertices] - self._centre
        return self._centre + sizes[:, None, None] * (rest + moves)

    def decode(self, codes: Codes) -> Shapes:
        """From (B, size) codes to (B, N, 3) positions of the layout's rows."""
        return self.whole(codes, self.layout.vertices)

    def codes_of(self, shapes: Shapes) -> Codes:
        """The codes of (B, V, 3) whole shapes in any pose."""
        return self._codes_at(shapes[:, self._atlas.landmarks])

    def codes_keeping(self, guesses: Shapes, points: Shapes, observed: Array) -> Codes:
        """The codes of (B, V, 3) guesses at some subjects, each bent smoothly onto what was seen of its subject.

        `points` are the subjects' (B, N, 3) rows of the layout, and `observed` is their (B, N) mask.
        """
        landmarks = np.empty((len(guesses), *self.landmarks.shape))
        masks, mask_numbers = np.unique(observed, axis=0, return_inverse=True)
        for number, mask in enumerate(masks):  # Subjects that show the same rows share one solve.
            subjects = np.flatnonzero(mask_numbers == number)
            landmarks[subjects] = self._bent_landmarks(guesses, points, subjects, mask)
        return self._codes_at(landmarks)

    def _bent_landmarks(self, guesses: Shapes, points: Shapes, subjects: Indices, observed: Mask) -> Shapes:
        """The landmarks of the guesses at some `subjects`, who all show the same `observed` rows."""
        fields = self._atlas.fields
        stride = 1 + observed.sum() // _MOST_KEPT_VERTICES
        rows = np.flatnonzero(observed)[::stride]
        vertices = self.layout.vertices[rows]
        guessed = guesses[np.ix_(subjects, vertices)]
        seen = points[np.ix_(subjects, rows)]
        to_subjects = Similarity.between(guessed, seen)

        misses = seen - to_subjects(guessed)
        miss_columns = np.hstack(list(misses))  # three for each subject
        coefficients = fields.likeliest(vertices, KEEP_NOISE * fields.radius_mm, miss_columns)
        bend_columns = fields.basis[self._atlas.landmarks] @ coefficients
        bends = np.hsplit(bend_columns, len(subjects))

        guessed_landmarks = guesses[np.ix_(subjects, self._atlas.landmarks)]
        return to_subjects(guessed_landmarks) + bends

    def _codes_at(self, landmarks: Shapes) -> Codes:
        to_atlas = Similarity.between(landmarks, self.landmarks)
        offsets = to_atlas(landmarks) - self.landmarks
        log_sizes = -np.log(to_atlas.scale)
        return np.column_stack([offsets.reshape(len(landmarks), -1), log_sizes * self._size_weight])
