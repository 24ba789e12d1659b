"""Drawing shapes whose measurements lie in given ranges, at a cost that does not depend on how rare those are.

The logarithms of measurements are nearly linear in the coordinates, so nearly Gaussian. A draw takes its measurements
from that Gaussian, cut to the ranges, and then moves its coordinates as little as it must to have them.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np
from scipy.special import ndtr, ndtri

from ..runtime.arrays import Values
from ..runtime.errors import InputError
from .specification import TARGET_TOLERANCE, Condition, choices_of, target_of

FARTHEST_SD = 4.0  # a request that lies further from the centre is refused
_SUGGESTED_SD = 2  # the range that a refusal suggests for one measurement, given the others
_GIBBS_SWEEPS = 40
_MOST_STEPS = 8  # towards the measurements that were drawn
_NEAR_ENOUGH_SD = 0.1  # to those measurements
_CHANCE_DRAWS = 64

# These three are in the logarithm, so they are shares of a measurement.
_SLACK = 0.002  # keeps measurements that determine each other from making a singular Gaussian
_WIDEST_MARGIN = 0.003  # by which a draw aims inside a range, so that repair does not push it out
_LEAST_WIDTH = 1e-9  # of the range that is left
_MARGINS_IN_RANGE = 5  # a narrow range has a narrower margin

# These keep logarithms and normal quantiles finite.
_LEAST_VALUE = 1e-9
_MOST_VALUE = 1e9
_LEAST_TAIL = 1e-12
_LEAST_CHANCE = 1e-300

type Bounds = Mapping[str, tuple[float, float]]
type Measure = Callable[[Values], Values]  # from coordinates to the values that have bounds


def bounds_of(name: str, condition: Condition) -> tuple[float, float]:
    """The lowest and the highest value of a measurement that meet a condition."""
    target = target_of(condition)
    if target is not None:
        return target * (1 - TARGET_TOLERANCE), target * (1 + TARGET_TOLERANCE)
    if not isinstance(condition, tuple):
        text = "|".join(choices_of(condition))
        raise InputError(f"'{text}' is no value for {name}. Give a number or a range, such as 150..200.")
    low, high = condition
    return low or 0.0, np.inf if high is None else high


class OutOfReachError(InputError):
    def __init__(self, message: str, distance: float = 0) -> None:
        super().__init__(message)
        self.distance = distance  # in standard deviations


class Steering:
    """Moves N standard normal coordinates u until M measurements lie within their bounds.

    The *offsets* of the measurements' logarithms from `centre` are y ≈ u J, with the (N, M) slopes J, so they have the
    covariance C = JᵀJ. The shortest step of u that changes them by Δy is Δy C⁻¹ Jᵀ.
    """

    def __init__(
        self,
        estimate: Measure,
        size: int,
        bounds: Bounds,
        measure: Measure | None = None,
        scored: Collection[str] = (),
    ) -> None:
        """`measure` gives the values named in `bounds` from `size` standard normal coordinates.

        `estimate` gives their slopes, so it need only be proportional to them. It also serves if `measure` is None.
        The values named in `scored` are on a scale that would mean nothing to the user.
        """
        from scipy.optimize import lsq_linear  # slow to import, and most cohorts are not steered

        self._measure = measure or estimate
        self._names = list(bounds)
        self._scored = scored
        self._low, self._high = np.array(list(bounds.values()), float).T

        self.centre = np.log(self._measure(np.zeros(size)))
        estimated_centre = np.log(estimate(np.zeros(size)))
        self._slopes = np.array([np.log(estimate(axis)) - estimated_centre for axis in np.eye(size)])
        covariance = self._slopes.T @ self._slopes + _SLACK**2 * np.eye(len(bounds))
        self.spread = np.sqrt(covariance.diagonal())
        self._precision = np.linalg.inv(covariance)
        self._shortest_steps = self._precision @ self._slopes.T

        low_offsets = self._offsets_of_ends(self._low)
        high_offsets = self._offsets_of_ends(self._high)
        self._margin = np.minimum((high_offsets - low_offsets) / _MARGINS_IN_RANGE, _WIDEST_MARGIN)
        self._aim_low = low_offsets + self._margin
        self._aim_high = np.maximum(high_offsets - self._margin, self._aim_low + _LEAST_WIDTH)

        # The likeliest offsets within the bounds say how rare the request is, and are where each draw starts.
        whitening = np.linalg.cholesky(self._precision).T
        solution = lsq_linear(whitening, np.zeros(len(bounds)), (self._aim_low, self._aim_high), method="bvls")
        self._likeliest = solution.x
        distance_sd = float(np.linalg.norm(whitening @ self._likeliest))
        if distance_sd > FARTHEST_SD:
            raise OutOfReachError(self._refusal(), distance_sd)

    def accepts(self, values: Values) -> bool:
        is_within = (values >= self._low) & (values <= self._high)
        return bool(is_within.all())

    def steered(self, coordinates: Values, rng: np.random.Generator) -> Values:
        """The nearest coordinates that have newly drawn measurements. Several steps make up for what is not linear."""
        goal = self._drawn_offsets(rng)
        tolerance = _NEAR_ENOUGH_SD * self.spread + self._margin
        offsets = coordinates @ self._slopes
        for _ in range(_MOST_STEPS):
            coordinates = coordinates + (goal - offsets) @ self._shortest_steps
            values = self._measure(coordinates)
            offsets = np.log(np.maximum(values, _LEAST_VALUE)) - self.centre
            is_near_goal = (np.abs(goal - offsets) < tolerance).all()
            if is_near_goal and self.accepts(values):
                break
        return coordinates

    def log_chance(self) -> float:
        """The logarithm of the chance that a free draw meets the bounds.

        This is Geweke, Hajivassiliou and Keane's estimator. With y = L z and L lower triangular, each zᵢ is drawn
        within the interval that the earlier ones leave it, and the chances of those intervals are multiplied.
        """
        root = np.linalg.cholesky(np.linalg.inv(self._precision))
        uniforms = np.random.default_rng(0).random((_CHANCE_DRAWS, len(root)))
        drawn = np.zeros_like(uniforms)
        chances = np.ones(_CHANCE_DRAWS)
        for index, row in enumerate(root):
            from_earlier = drawn @ row
            share_below = ndtr((self._aim_low[index] - from_earlier) / row[index])
            share_not_above = ndtr((self._aim_high[index] - from_earlier) / row[index])
            share_within = share_not_above - share_below
            chances *= share_within
            quantiles = share_below + uniforms[:, index] * share_within
            drawn[:, index] = ndtri(quantiles.clip(_LEAST_TAIL, 1 - _LEAST_TAIL))
        return float(np.log(chances.mean() + _LEAST_CHANCE))

    def _offsets_of_ends(self, ends: Values) -> Values:
        return np.log(np.clip(ends, _LEAST_VALUE, _MOST_VALUE)) - self.centre

    def _drawn_offsets(self, rng: np.random.Generator) -> Values:
        """A draw from the Gaussian cut to the bounds, by Gibbs sampling."""
        offsets = self._likeliest.copy()
        sweeps = _GIBBS_SWEEPS if len(offsets) > 1 else 1
        for _ in range(sweeps):
            for index in range(len(offsets)):
                mean, sd = self._given_the_others(offsets, index)
                ends = np.array([self._aim_low[index], self._aim_high[index]])
                offsets[index] = mean + sd * _cut_normal((ends - mean) / sd, rng)
        return offsets

    def _given_the_others(self, offsets: Values, index: int) -> tuple[float, float]:
        """The mean and the standard deviation of one offset."""
        precision = self._precision[index, index]
        mean = offsets[index] - self._precision[index] @ offsets / precision
        return mean, precision**-0.5

    def _refusal(self) -> str:
        """Name the measurement that is farthest out: on its own, or else given the others."""
        nearest_offsets = np.clip(0, self._aim_low, self._aim_high)
        distances_alone = np.abs(nearest_offsets) / self.spread
        if distances_alone.max() <= FARTHEST_SD:
            distances_given_others = np.abs(self._precision @ self._likeliest) / np.sqrt(self._precision.diagonal())
            index = int(distances_given_others.argmax())
            middle, sd = self._given_the_others(self._likeliest, index)
            reach = _SUGGESTED_SD * sd
            proviso = "With the other conditions, "
        else:
            index = int(distances_alone.argmax())
            middle = 0.0
            reach = self.spread[index] * FARTHEST_SD
            proviso = ""

        name = self._names[index]
        if name in self._scored:
            return f"This model cannot give such hearts: too few training subjects have such a {name} with the rest."
        low, high = np.exp(self.centre[index] + middle + np.array([-reach, reach]))
        return f"This model cannot give such hearts. {proviso}{name} can be had from {low:.3g} to {high:.3g}."


def _cut_normal(ends: Values, rng: np.random.Generator) -> float:
    """A standard normal draw between two ends. It is mirrored into the lower tail, where `ndtr` is accurate."""
    side = -1 if ends.sum() > 0 else 1
    quantile = np.interp(rng.random(), (0, 1), ndtr(side * ends))
    drawn = side * ndtri(quantile)
    return float(np.clip(drawn, ends[0], ends[1]))
