"""Parts that every member of a cohort takes from one subject."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..geometry.similarity import Similarity, rigid_moves
from ..models.interface import Decoder
from ..runtime.arrays import Indices, Matrix, Points, Values
from .groups import Group

_ROW_STRIDE = 8  # only every eighth row is compared with the group's shapes
_NOISE = 0.03  # of the atlas's radius, at each of those rows


class _Posterior(NamedTuple):
    """The Gaussian over a member's N coordinates, given that it has the fixed parts."""

    mean: Values
    covariance: Matrix
    log_likelihood: float  # of the fixed parts, up to a constant that all groups share


@dataclass(frozen=True, eq=False)
class FixedParts:
    rows: Indices  # of the layout
    points: Points

    def log_likelihood(self, generator: Decoder, group: Group) -> float:
        return self._posterior(generator, group).log_likelihood

    def suited(self, generator: Decoder, group: Group) -> Group:
        """Those of the group whose parts are shaped like these, so that the other parts suit them."""
        posterior = self._posterior(generator, group)
        if group.measured:
            # A lower triangular factor lets the covariates go on depending on the last coordinates alone.
            reversed_root = np.linalg.cholesky(posterior.covariance[::-1, ::-1]).T
            root = reversed_root[::-1, ::-1]
        else:
            root = np.linalg.cholesky(posterior.covariance).T
        of_covariates = slice(group.modes, None)
        return replace(
            group,
            mean=group.mean + posterior.mean @ group.factor,
            factor=root @ group.factor,
            scores=group.scores + posterior.mean[of_covariates] @ group.score_factor,
            score_factor=root[of_covariates, of_covariates] @ group.score_factor,
        )

    def put_into(self, parts: Points, generator: Decoder) -> None:
        """Replace rows of decoded `parts`, in their pose. Parts that are not yet assembled each have their own."""
        spans = [slice(0, len(parts))] if generator.assembled else list(generator.layout.rows.values())
        for span in spans:
            is_in_span = (self.rows >= span.start) & (self.rows < span.stop)
            if not is_in_span.any():
                continue
            rows = self.rows[is_in_span]
            points = self.points[is_in_span]
            to_drawn_pose = Similarity.between(points, parts[rows], rigid=True)
            parts[rows] = to_drawn_pose(points)

    def _posterior(self, generator: Decoder, group: Group) -> _Posterior:
        """By a linear Gaussian model of the P compared points, in units of their noise.

        The miss r = z J, plus noise, where z holds the N coordinates and a rigid move, and J is (N + 6, 3P).
        Then z has the covariance Σ = (J Jᵀ + Λ)⁻¹ and the mean Σ J r, where Λ is 1 for a coordinate and 0 for the move.
        """
        rows = self.rows[::_ROW_STRIDE]
        points = self.points[::_ROW_STRIDE]
        size = len(group.factor)
        noise_mm = _NOISE * generator.layout.atlas.radius_mm

        steps = np.vstack([np.zeros(len(group.mean)), group.factor])
        decoded = generator.decode(group.mean + steps)[:, rows]
        centre = decoded[0]
        pose_slopes = rigid_moves(centre)
        slopes = np.concatenate([decoded[1:] - centre, pose_slopes])
        slopes = slopes.reshape(len(slopes), -1) / noise_mm

        prior_precision = np.diag(np.concatenate([np.ones(size), np.zeros(len(pose_slopes))]))
        covariance = np.linalg.inv(slopes @ slopes.T + prior_precision)
        aligned = Similarity.between(points, centre, rigid=True)(points)
        miss = (aligned - centre).ravel() / noise_mm
        mean = covariance @ slopes @ miss

        explained = mean @ slopes @ miss
        _, log_determinant = np.linalg.slogdet(covariance[:size, :size])
        log_likelihood = (explained - miss @ miss + log_determinant) / 2
        return _Posterior(mean[:size], covariance[:size, :size], float(log_likelihood))
