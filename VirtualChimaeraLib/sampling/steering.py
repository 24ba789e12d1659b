"""Drawing shapes whose measurements lie in given ranges, at a cost that does not depend on how rare those are.

The logarithms of measurements are nearly linear in the coordinates, so nearly Gaussian. A draw takes its measurements
from that Gaussian, cut to the ranges, and then moves its coordinates as little as it must to have them.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np
from scipy.special import ndtr, ndtri

from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .specification import TARGET_TOLERANCE, Condition, choices_of, target_of

FARTHEST_SD = 4.0
_SWEEPS, _STEPS, _CHANCE_DRAWS = 40, 8, 64
_SLACK = 0.002  # in the logarithm: keeps measurements that determine each other from making a singular Gaussian

Measure = Callable[[Array], Array]


def bounds_of(name: str, condition: Condition) -> tuple[float, float]:
    if (target := target_of(condition)) is not None:
        return target * (1 - TARGET_TOLERANCE), target * (1 + TARGET_TOLERANCE)
    if not isinstance(condition, tuple):
        text = "|".join(choices_of(condition))
        raise InputError(f"'{text}' is no value for {name}. Give a number or a range, such as 150..200.")
    return condition[0] or 0.0, np.inf if condition[1] is None else condition[1]


class OutOfReachError(InputError):
    def __init__(self, message: str, distance: float = 0) -> None:
        super().__init__(message)
        self.distance = distance  # in standard deviations


class Steering:
    def __init__(
        self,
        estimate: Measure,
        size: int,
        bounds: Mapping[str, tuple[float, float]],
        measure: Measure | None = None,
        scored: Collection[str] = (),
    ) -> None:
        """`measure` gives the values named in `bounds` from `size` standard normal coordinates.

        `estimate` gives their slopes, so it need only be proportional to them, and it stands in for no `measure`.
        The values named in `scored` are on a scale that would mean nothing to the user.
        """
        from scipy.optimize import lsq_linear  # slow to import, and most cohorts are not steered

        self._measure, self._names, self._scored = measure or estimate, list(bounds), scored
        self._low, self._high = np.array(list(bounds.values()), float).T
        self.centre, middle = (np.log(own(np.zeros(size))) for own in (self._measure, estimate))
        self._slopes = np.array([np.log(estimate(axis)) - middle for axis in np.eye(size)])
        covariance = self._slopes.T @ self._slopes + _SLACK**2 * np.eye(len(bounds))
        self.spread, self._precision = np.sqrt(covariance.diagonal()), np.linalg.inv(covariance)
        self._inverse = self._precision @ self._slopes.T

        # As offsets of the logarithm from the centre, a little inside the ranges.
        low, high = (np.log(np.clip(ends, 1e-9, 1e9)) - self.centre for ends in (self._low, self._high))
        self._margin = np.minimum((high - low) / 5, 0.003)
        self._from, self._to = low + self._margin, np.maximum(high - self._margin, low + self._margin + 1e-9)
        whitening = np.linalg.cholesky(self._precision).T
        self._start = lsq_linear(whitening, np.zeros(len(bounds)), (self._from, self._to), method="bvls").x
        if (distance := float(np.linalg.norm(whitening @ self._start))) > FARTHEST_SD:
            raise OutOfReachError(self._refusal(), distance)

    def log_chance(self) -> float:
        """Of a free draw's meeting the bounds, by Geweke, Hajivassiliou and Keane's estimator."""
        root = np.linalg.cholesky(np.linalg.inv(self._precision))
        shares = np.random.default_rng(0).random((_CHANCE_DRAWS, len(root)))
        drawn, chances = np.zeros_like(shares), np.ones(_CHANCE_DRAWS)
        for index, row in enumerate(root):
            low, high = (ndtr((ends[index] - drawn @ row) / row[index]) for ends in (self._from, self._to))
            chances *= high - low
            drawn[:, index] = ndtri((low + shares[:, index] * (high - low)).clip(1e-12, 1 - 1e-12))
        return float(np.log(chances.mean() + 1e-300))

    def _refusal(self) -> str:
        """Name the measurement that is farthest out: on its own, or else given the others."""
        alone = np.abs(np.clip(0, self._from, self._to)) / self.spread
        index, middle, spread, given = int(alone.argmax()), 0.0, self.spread[alone.argmax()] * FARTHEST_SD, ""
        if alone.max() <= FARTHEST_SD:
            index = int((np.abs(self._precision @ self._start) / np.sqrt(self._precision.diagonal())).argmax())
            middle, spread = self._conditional(self._start, index)
            spread, given = 2 * spread, "With the other conditions, "
        low, high = np.exp(self.centre[index] + middle + np.array([-spread, spread]))
        name = self._names[index]
        if name in self._scored:
            return f"This model cannot give such hearts: too few training subjects have such a {name} with the rest."
        return f"This model cannot give such hearts. {given}{name} can be had from {low:.3g} to {high:.3g}."

    def _conditional(self, offsets: Array, index: int) -> tuple[float, float]:
        own = self._precision[index, index]
        return offsets[index] - self._precision[index] @ offsets / own, own**-0.5

    def accepts(self, values: Array) -> bool:
        return bool(((values >= self._low) & (values <= self._high)).all())

    def steered(self, coordinates: Array, rng: np.random.Generator) -> Array:
        goal = self._start.copy()
        for index in list(range(len(goal))) * (_SWEEPS if len(goal) > 1 else 1):  # Gibbs sampling
            middle, spread = self._conditional(goal, index)
            ends = (np.array([self._from[index], self._to[index]]) - middle) / spread
            side = -1 if ends.sum() > 0 else 1  # the lower tail is the accurate one
            drawn = side * ndtri(np.interp(rng.random(), (0, 1), ndtr(side * ends)))
            goal[index] = middle + spread * np.clip(drawn, *ends)
        offsets = coordinates @ self._slopes
        for _ in range(_STEPS):
            coordinates = coordinates + (goal - offsets) @ self._inverse
            values = self._measure(coordinates)
            offsets = np.log(np.maximum(values, 1e-9)) - self.centre
            if self.accepts(values) and (np.abs(goal - offsets) < 0.1 * self.spread + self._margin).all():
                break
        return coordinates
