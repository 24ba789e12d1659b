"""Drawing the members of one group of a population."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..anatomy.measurements import ruler_of
from ..inputs.body_size import BSA, body_surface_area_m2, indexed_name
from ..inputs.covariates import Covariates
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .coordinates import SAMPLINGS
from .fixing import FixedParts
from .groups import Group, Population
from .shapes import DrawnShape, ShapeMaker
from .specification import Condition
from .steering import Steering

_MOST_DRAWS = 30


@dataclass(frozen=True)
class Wishes:
    """A stratum's conditions, by kind."""

    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # on what is measured on a shape
    measured: Mapping[str, Condition] = field(default_factory=dict)  # on covariates that are numbers
    levels: Mapping[str, list[str]] = field(default_factory=dict)  # those that each category may have
    fixed: FixedParts | None = None


class Drawer:
    def __init__(
        self,
        maker: ShapeMaker,
        population: Population | None = None,
        group: Group | None = None,
        wishes: Wishes | None = None,
        slopes_of: Callable[[Group], Mapping[str, Array]] | None = None,
    ) -> None:
        """`slopes_of` is a quick way to how each measurement's logarithm changes with a group's coordinates."""
        self._maker, self._ruler = maker, ruler_of(maker.generator.layout.atlas)
        self._population = population or Population.standard(maker.generator.size)
        self._wishes, group = wishes or Wishes(), group or self._population.groups[0]
        self.shares = {
            name: {level: share for level, share in own.items() if level in self._wishes.levels.get(name, own)}
            for name, own in group.shares.items()
        }
        self.group = self._wishes.fixed.suited(maker.generator, group) if self._wishes.fixed else group
        self._scales = [self._population.scales[name] for name in group.measured]
        self._bases = {indexed_name(name): name for name in self._ruler.names}
        self._levels = {name: max(own, key=own.__getitem__) for name, own in self.shares.items()}
        # A covariate's score is steered like a measurement's logarithm.
        scores = {name: self._population.scales[name].scores_of(own) for name, own in self._wishes.measured.items()}
        bounds = {**self._wishes.bounds, **{name: (np.exp(low), np.exp(high)) for name, (low, high) in scores.items()}}
        self._names, self.steering = list(bounds), None
        if bounds:
            slopes = slopes_of(self.group) if slopes_of else None
            self.steering = Steering(lambda u: self._values(u, slopes), len(group.factor), bounds, self._values, scores)

    def _scores(self, coordinates: Array) -> Array:
        return self.group.scores + coordinates[self.group.modes :] @ self.group.score_factor

    def _code(self, coordinates: Array) -> Array:
        return self.group.mean + coordinates @ self.group.factor + self.group.effect_of(self._levels)

    def _shape(self, coordinates: Array) -> Array:
        return self._maker.welded(self._code(coordinates), self._wishes.fixed)

    def _values(self, coordinates: Array, slopes: Mapping[str, Array] | None = None) -> Array:
        """Of all that is steered; with `slopes`, only in proportion, and to first order."""
        names = [self._bases.get(name, name) for name in self._wishes.bounds if name != BSA]
        if slopes:
            measured = {name: np.exp(coordinates @ slopes[name]) for name in names}
        else:
            measured = self._ruler.measure(self._shape(coordinates), names) if names else {}
        scores = dict(zip(self.group.measured, self._scores(coordinates), strict=True))
        return self._ordered(measured, {own.name: own.value_of(scores[own.name]) for own in self._scales}, scores)

    def _ordered(self, measured: Mapping[str, float], covariates: Covariates, scores: Mapping[str, float]) -> Array:
        area_m2 = body_surface_area_m2(covariates, self._population.units) or np.nan
        values = {name: np.exp(score) for name, score in scores.items()} | {BSA: area_m2, **measured}
        return np.array([values[n] if n in values else values[self._bases[n]] / area_m2 for n in self._names])

    def _covariates(self, coordinates: Array) -> Covariates:
        pairs = zip(self._scales, self._scores(coordinates), strict=True)
        measured = {own.name: own.reported(score, self._wishes.measured.get(own.name)) for own, score in pairs}
        return {**{name: level for name, level in self._levels.items() if level}, **measured}

    def _meets_wishes(self, points: Array, coordinates: Array) -> bool:
        """As the heart and its covariates will be written."""
        if not self.steering:
            return True
        names = [self._bases.get(name, name) for name in self._wishes.bounds if name != BSA]
        scores = dict(zip(self.group.measured, self._scores(coordinates), strict=True))
        values = self._ordered(self._ruler.measure(points, names), self._covariates(coordinates), scores)
        return self.steering.accepts(values)

    def _within_ranges(self, coordinates: Array) -> Array:
        """With each covariate within what the model knows, so that the shape goes with the value that is reported."""
        if not self._scales:
            return coordinates
        low, high = np.array([[own.score_of(own.low), own.score_of(own.high)] for own in self._scales]).T
        scores = self._scores(coordinates).clip(low, high) - self.group.scores
        return np.concatenate([coordinates[: self.group.modes], np.linalg.solve(self.group.score_factor.T, scores)])

    def draw(self, seed: int, index: int, sampling: str) -> DrawnShape:
        """Member `index` of a cohort. It depends on no other, so cohorts can be split and extended."""
        rng, lots = np.random.default_rng([seed, index]), np.random.default_rng([seed, index, 1])
        for name, own in self.shares.items():
            self._levels[name] = list(own)[lots.choice(len(own), p=np.divide(list(own.values()), sum(own.values())))]
        for redraws in range(_MOST_DRAWS):
            coordinates = SAMPLINGS[sampling](seed + redraws, index, rng, len(self.group.factor))
            if self.steering:
                coordinates = self.steering.steered(coordinates, rng)
            if not self._wishes.bounds:
                coordinates = self._within_ranges(coordinates)
            member = self._maker.validated(self._shape(coordinates))
            if member and self._meets_wishes(member.points, coordinates):
                return replace(member, redraws=redraws, covariates=self._covariates(coordinates))
        raise InputError(
            f"No valid heart met the request in {_MOST_DRAWS} draws. Widen its ranges, or train on more subjects."
        )
