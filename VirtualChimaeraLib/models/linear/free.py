"""Shapes that no generator's modes restrict, so that each group of a population can have modes of its own."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from ...anatomy.layout import Layout
from ...geometry.similarity import Similarity
from ...geometry.smooth import thin_product
from ...runtime.arrays import Array

_LIFT_NOISE, _KEEP_NOISE = 0.002, 0.005  # of the atlas's radius
_MOST_KEPT_VERTICES = 1500


class FreeShapes:
    """A code holds the offsets of the atlas's landmarks, at the atlas's size, and then the logarithm of size.

    That logarithm is scaled to weigh as much as the displacement that it causes.
    """

    assembled: ClassVar[bool] = True

    def __init__(self, layout: Layout) -> None:
        self.layout, self._atlas = layout, layout.atlas
        self.landmarks = self._atlas.mesh.points[self._atlas.landmarks]
        self.size = self.landmarks.size + 1
        self._centre = self.landmarks.mean(axis=0)
        self._size_weight = float(np.linalg.norm(self.landmarks - self._centre))

    @cached_property
    def _regression(self) -> Array:
        return self._atlas.fields.regression(self._atlas.landmarks, _LIFT_NOISE * self._atlas.radius_mm)

    def whole(self, codes: Array, vertices: Array | slice = slice(None)) -> Array:
        """(B, size) to (B, V, 3) positions of the atlas's vertices."""
        offsets = codes[:, :-1].reshape(len(codes), -1, 3).astype(np.float32)
        basis = self._atlas.fields.basis[vertices]
        if len(codes) == 1:
            moves = thin_product(basis, self._regression @ offsets[0])[None]
        else:
            moves = np.tensordot(basis, np.tensordot(self._regression, offsets, (1, 1)), 1).swapaxes(0, 1)
        sizes = np.exp(codes[:, -1] / self._size_weight)
        return self._centre + sizes[:, None, None] * (self._atlas.mesh.points[vertices] - self._centre + moves)

    def decode(self, codes: Array) -> Array:
        """(B, size) to (B, N, 3) positions of the layout's rows."""
        return self.whole(codes, self.layout.vertices)

    def codes_of(self, shapes: Array) -> Array:
        """Of (B, V, 3) whole shapes in any pose."""
        return self._codes_at(shapes[:, self._atlas.landmarks])

    def codes_keeping(self, guesses: Array, points: Array, observed: Array) -> Array:
        """Of (B, V, 3) guesses at some subjects, each bent smoothly onto the (B, N, 3) rows that were `observed`."""
        fields, landmarks = self._atlas.fields, self._atlas.landmarks
        kept = np.empty((len(guesses), len(landmarks), 3))
        masks, mask_numbers = np.unique(observed, axis=0, return_inverse=True)
        for number, mask in enumerate(masks):  # subjects that show the same rows share one solve
            chosen = np.flatnonzero(mask_numbers == number)
            rows = np.flatnonzero(mask)[:: 1 + mask.sum() // _MOST_KEPT_VERTICES]
            vertices = self.layout.vertices[rows]
            guessed, seen = guesses[np.ix_(chosen, vertices)], points[np.ix_(chosen, rows)]
            pose = Similarity.between(guessed, seen)
            misses = np.hstack(list(seen - pose(guessed)))
            bends = fields.basis[landmarks] @ fields.likeliest(vertices, _KEEP_NOISE * fields.radius_mm, misses)
            kept[chosen] = pose(guesses[np.ix_(chosen, landmarks)]) + np.hsplit(bends, len(chosen))
        return self._codes_at(kept)

    def _codes_at(self, landmarks: Array) -> Array:
        poses = Similarity.between(landmarks, self.landmarks)
        offsets = (poses(landmarks) - self.landmarks).reshape(len(landmarks), -1)
        return np.column_stack([offsets, -np.log(poses.scale) * self._size_weight])
