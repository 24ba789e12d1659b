"""Drawing shapes whose measurements lie in given ranges, at a cost that does not depend on how rare those are.

The logarithms of measurements are nearly linear in the coordinates, so nearly Gaussian. A draw takes its measurements
from that Gaussian, cut to the ranges, and then moves its coordinates as little as it must to have them.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import ndtr, ndtri

from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .specification import TARGET_TOLERANCE, Condition, choices_of, target_of

FARTHEST_SD = 4.0
_SWEEPS, _STEPS = 40, 8
_SLACK = 0.002  # in the logarithm: keeps measurements that determine each other from making a singular Gaussian


def bounds_of(name: str, condition: Condition) -> tuple[float, float]:
    if (target := target_of(condition)) is not None:
        return target * (1 - TARGET_TOLERANCE), target * (1 + TARGET_TOLERANCE)
    if not isinstance(condition, tuple):
        text = "|".join(choices_of(condition))
        raise InputError(f"'{text}' is no value for {name}. Give a number or a range, such as 150..200.")
    return condition[0] or 0.0, np.inf if condition[1] is None else condition[1]


class Steering:
    def __init__(self, measure: Callable[[Array], Array], size: int, bounds: Mapping[str, tuple[float, float]]) -> None:
        """`measure` gives the values named in `bounds` from `size` standard normal coordinates."""
        from scipy.optimize import lsq_linear  # slow to import, and most cohorts are not steered

        self._measure, self._names = measure, list(bounds)
        self._low, self._high = np.array(list(bounds.values()), float).T
        self.centre = np.log(measure(np.zeros(size)))
        self._slopes = np.array([np.log(measure(axis)) - self.centre for axis in np.eye(size)])
        covariance = self._slopes.T @ self._slopes + _SLACK**2 * np.eye(len(bounds))
        self.spread, self._precision = np.sqrt(covariance.diagonal()), np.linalg.inv(covariance)
        self._inverse = self._precision @ self._slopes.T

        # As offsets of the logarithm from the centre, a little inside the ranges.
        low, high = (np.log(np.clip(ends, 1e-9, 1e9)) - self.centre for ends in (self._low, self._high))
        self._margin = np.minimum((high - low) / 5, 0.003)
        self._from, self._to = low + self._margin, np.maximum(high - self._margin, low + self._margin + 1e-9)
        whitening = np.linalg.cholesky(self._precision).T
        self._start = lsq_linear(whitening, np.zeros(len(bounds)), (self._from, self._to), method="bvls").x
        if np.linalg.norm(whitening @ self._start) > FARTHEST_SD:
            raise self._refusal()

    def _refusal(self) -> InputError:
        """Name the measurement that is farthest out: on its own, or else given the others."""
        alone = np.abs(np.clip(0, self._from, self._to)) / self.spread
        index, middle, spread, given = int(alone.argmax()), 0.0, self.spread[alone.argmax()] * FARTHEST_SD, ""
        if alone.max() <= FARTHEST_SD:
            index = int((np.abs(self._precision @ self._start) / np.sqrt(self._precision.diagonal())).argmax())
            middle, spread = self._conditional(self._start, index)
            spread, given = 2 * spread, "With the other conditions, "
        low, high = np.exp(self.centre[index] + middle + np.array([-spread, spread]))
        return InputError(
            f"This model cannot give such hearts. {given}{self._names[index]} can be had from {low:.3g} to {high:.3g}."
        )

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
