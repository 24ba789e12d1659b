"""Drawing the members of one group of a population."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ..anatomy.measurements import ruler_of
from ..inputs.body_size import BSA, body_surface_area_m2, indexed_name
from ..inputs.covariates import Covariates
from ..runtime.arrays import Points, Values
from ..runtime.errors import InputError
from .coordinates import SAMPLINGS
from .groups import Group, Population
from .shapes import DrawnShape, ShapeMaker
from .steering import Steering
from .variables import MISSING
from .wishes import Wishes

_MOST_DRAWS = 30  # for one member
_LEVEL_STREAM = 1  # of random numbers, so that drawing levels leaves a member's coordinates as they are

# How the logarithm of each measurement changes with a group's coordinates.
type Slopes = Mapping[str, Values]


class Drawer:
    """Draws valid members of a group that meet some wishes. By default they follow the generator's own Gaussian."""

    def __init__(
        self,
        maker: ShapeMaker,
        population: Population | None = None,
        group: Group | None = None,
        wishes: Wishes | None = None,
        slopes_of: Callable[[Group], Slopes] | None = None,
    ) -> None:
        """`slopes_of` gives a group's slopes more quickly than measuring a shape for each coordinate would."""
        self._maker = maker
        self._ruler = ruler_of(maker.generator.layout.atlas)
        self._population = population or Population.standard(maker.generator.size)
        self._wishes = wishes or Wishes()

        self.group = group or self._population.groups[0]
        if self._wishes.fixed:
            self.group = self._wishes.fixed.suited(maker.generator, self.group)
        self._scales = [self._population.scales[name] for name in self.group.measured]

        self.shares = {category: self._allowed_shares(category) for category in self.group.shares}
        # These are the levels of the member that is being drawn. Steering is prepared on the commonest ones.
        self._levels = {category: _commonest(shares) for category, shares in self.shares.items()}

        self._plain_names = {indexed_name(name): name for name in self._ruler.names}
        self._names_to_measure = [self._plain_names.get(name, name) for name in self._wishes.bounds if name != BSA]
        self._steered_bounds = self._bounds_with_scores()
        self.steering = self._steering(slopes_of) if self._steered_bounds else None

    def draw(self, seed: int, index: int, sampling: str) -> DrawnShape:
        """Member `index` of a cohort. It depends on no other, so cohorts can be split and extended."""
        self._draw_levels(np.random.default_rng([seed, index, _LEVEL_STREAM]))
        rng = np.random.default_rng([seed, index])
        draw_coordinates = SAMPLINGS[sampling]
        for redraws in range(_MOST_DRAWS):
            coordinates = draw_coordinates(seed + redraws, index, rng, len(self.group.factor))
            if self.steering:
                coordinates = self.steering.steered(coordinates, rng)
            if not self._wishes.bounds:
                coordinates = self._within_ranges(coordinates)
            member = self._maker.validated(self._shape(coordinates))
            if member and self._meets_wishes(member.points, coordinates):
                return replace(member, redraws=redraws, covariates=self._reported_covariates(coordinates))
        raise InputError(
            f"No valid heart met the request in {_MOST_DRAWS} draws. Widen its ranges, or train on more subjects."
        )

    def _allowed_shares(self, category: str) -> dict[str, float]:
        shares = self.group.shares[category]
        allowed = self._wishes.levels.get(category, shares)
        return {level: share for level, share in shares.items() if level in allowed}

    def _bounds_with_scores(self) -> dict[str, tuple[float, float]]:
        """A covariate's score is steered as if it were the logarithm of a measurement."""
        bounds = dict(self._wishes.bounds)
        for name, condition in self._wishes.measured.items():
            low, high = self._population.scales[name].scores_of(condition)
            bounds[name] = (np.exp(low), np.exp(high))
        return bounds

    def _steering(self, slopes_of: Callable[[Group], Slopes] | None) -> Steering:
        slopes = slopes_of(self.group) if slopes_of else None
        return Steering(
            estimate=partial(self._steered_values, slopes=slopes),
            size=len(self.group.factor),
            bounds=self._steered_bounds,
            measure=self._steered_values,
            scored=list(self._wishes.measured),
        )

    def _draw_levels(self, rng: np.random.Generator) -> None:
        for category, shares in self.shares.items():
            levels = list(shares)
            chances = np.divide(list(shares.values()), sum(shares.values()))
            self._levels[category] = levels[rng.choice(len(levels), p=chances)]

    def _shape(self, coordinates: Values) -> Points:
        code = self.group.mean + coordinates @ self.group.factor + self.group.effect_of(self._levels)
        return self._maker.welded(code, self._wishes.fixed)

    def _scores(self, coordinates: Values) -> Values:
        """The scores of the group's measured covariates, in their order."""
        return self.group.scores + coordinates[self.group.modes :] @ self.group.score_factor

    def _reported_covariates(self, coordinates: Values) -> Covariates:
        covariates: Covariates = {category: level for category, level in self._levels.items() if level != MISSING}
        for scale, score in zip(self._scales, self._scores(coordinates), strict=True):
            condition = self._wishes.measured.get(scale.name)
            covariates[scale.name] = scale.reported(score, condition)
        return covariates

    def _steered_values(self, coordinates: Values, slopes: Slopes | None = None) -> Values:
        """The values of all that is steered. With `slopes` they are only in proportion, and to first order."""
        measured: dict[str, float] = {}
        if slopes:
            measured = {name: np.exp(coordinates @ slopes[name]) for name in self._names_to_measure}
        elif self._names_to_measure:
            measured = self._ruler.measure(self._shape(coordinates), self._names_to_measure)
        scores = self._scores(coordinates)
        covariates: Covariates = {}
        for scale, score in zip(self._scales, scores, strict=True):
            covariates[scale.name] = scale.value_of(score)
        return self._in_steering_order(measured, covariates, scores)

    def _in_steering_order(self, measured: Mapping[str, float], covariates: Covariates, scores: Values) -> Values:
        area_m2 = body_surface_area_m2(covariates, self._population.units) or np.nan
        known = {name: np.exp(score) for name, score in zip(self.group.measured, scores, strict=True)}
        known[BSA] = area_m2
        known.update(measured)
        values = []
        for name in self._steered_bounds:
            if name in known:
                values.append(known[name])
            else:
                values.append(known[self._plain_names[name]] / area_m2)
        return np.array(values)

    def _meets_wishes(self, points: Points, coordinates: Values) -> bool:
        """Whether the heart and its covariates meet them as they will be written, after repair and rounding."""
        if not self.steering:
            return True
        measured = self._ruler.measure(points, self._names_to_measure)
        covariates = self._reported_covariates(coordinates)
        values = self._in_steering_order(measured, covariates, self._scores(coordinates))
        return self.steering.accepts(values)

    def _within_ranges(self, coordinates: Values) -> Values:
        """With each covariate within what the model knows, so that the shape goes with the value that is reported."""
        if not self._scales:
            return coordinates
        lowest = np.array([scale.score_of(scale.low) for scale in self._scales])
        highest = np.array([scale.score_of(scale.high) for scale in self._scales])
        deviations = self._scores(coordinates).clip(lowest, highest) - self.group.scores
        of_covariates = np.linalg.solve(self.group.score_factor.T, deviations)
        return np.concatenate([coordinates[: self.group.modes], of_covariates])


def _commonest(shares: Mapping[str, float]) -> str:
    return max(shares, key=lambda level: shares[level])
