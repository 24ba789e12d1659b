"""Parts that every member of a cohort takes from one subject."""

from dataclasses import dataclass, replace

import numpy as np

from ..geometry.similarity import Similarity, rigid_moves
from ..models.interface import Decoder
from ..runtime.arrays import Array
from .groups import Group

_NOISE, _STRIDE = 0.03, 8  # of the atlas's radius, on every eighth row


@dataclass(frozen=True, eq=False)
class FixedParts:
    rows: Array  # of the layout
    points: Array

    def _posterior(self, generator: Decoder, group: Group) -> tuple[Array, Array, float]:
        """The mean and covariance of a member's coordinates, and the logarithm of how likely these parts are."""
        rows, points, size = self.rows[::_STRIDE], self.points[::_STRIDE], len(group.factor)
        centre, *moved = generator.decode(group.mean + np.vstack([np.zeros(len(group.mean)), group.factor]))[:, rows]
        noise_mm = _NOISE * generator.layout.atlas.radius_mm
        slopes = np.concatenate([np.array(moved) - centre, rigid_moves(centre)]).reshape(size + 6, -1) / noise_mm
        covariance = np.linalg.inv(slopes @ slopes.T + np.diag([1.0] * size + [0.0] * 6))
        miss = (Similarity.between(points, centre, rigid=True)(points) - centre).ravel() / noise_mm
        shift = covariance @ slopes @ miss
        likelihood = (shift @ slopes @ miss - miss @ miss + np.linalg.slogdet(covariance[:size, :size])[1]) / 2
        return shift[:size], covariance[:size, :size], float(likelihood)

    def log_likelihood(self, generator: Decoder, group: Group) -> float:
        return self._posterior(generator, group)[2]

    def suited(self, generator: Decoder, group: Group) -> Group:
        """Those of the group whose parts are shaped like these, so that the other parts suit them."""
        shift, covariance, _ = self._posterior(generator, group)
        root, size = np.linalg.cholesky(covariance).T, group.modes
        if len(group.measured):  # the covariates must go on depending on the last coordinates alone
            root = np.linalg.cholesky(covariance[::-1, ::-1]).T[::-1, ::-1]
        return replace(
            group,
            mean=group.mean + shift @ group.factor,
            factor=root @ group.factor,
            scores=group.scores + shift[size:] @ group.score_factor,
            score_factor=root[size:, size:] @ group.score_factor,
        )

    def put_into(self, parts: Array, generator: Decoder) -> None:
        for span in [slice(0, len(parts))] if generator.assembled else generator.layout.rows.values():
            if (own := (self.rows >= span.start) & (self.rows < span.stop)).any():
                rows, points = self.rows[own], self.points[own]
                parts[rows] = Similarity.between(points, parts[rows], rigid=True)(points)
