"""Drawing a stratum from the groups that can give it, each as often as its subjects would meet the conditions."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from ..anatomy.measurements import ruler_of
from ..inputs.body_size import BSA, indexed_name
from ..models.linear.free import FreeShapes
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .covariate_choice import LEAST_GROUP
from .drawing import Drawer, Wishes
from .fixing import FixedParts
from .groups import Group, Population
from .shapes import ShapeMaker
from .specification import Condition
from .steering import OutOfReachError, bounds_of
from .variables import levels_meeting

_GOLDEN = (math.sqrt(5) - 1) / 2
_LEAST_WEIGHT = 1e-4


class Mixture:
    def __init__(
        self, maker: ShapeMaker, population: Population, where: Mapping[str, Condition], fixed: FixedParts | None
    ) -> None:
        """Refuses what cannot be had."""
        self._maker, self._population, self._fixed = maker, population, fixed
        self._measurements = ruler_of(maker.generator.layout.atlas).names
        wishes = self._wishes(where, fixed)
        self.bounds = wishes.bounds
        groups = [group for group in population.groups if self._can_give(group, wishes)]
        if not groups:
            raise InputError(
                f"No group of training subjects has all of {', '.join(where)} as asked. "
                "A group cannot meet a condition on a covariate that its subjects lack. Drop a condition."
            )
        # A condition on a measurement is met by those who show it, if any do, and not by guesses.
        measured = [name for name in self._measurements if name in self.bounds or indexed_name(name) in self.bounds]
        groups = [group for group in groups if fixed or not group.assumed(measured)] or groups
        is_quicker_by_slopes = len(groups) > 1 or isinstance(maker.generator, FreeShapes)
        slopes_of = self._slopes_of if is_quicker_by_slopes else None
        drawers, weights, refusals = [], [], []
        for group in groups:
            try:
                drawers.append(drawer := Drawer(maker, population, group, wishes, slopes_of))
            except OutOfReachError as refusal:
                refusals.append(refusal)
                continue
            weight = math.log(group.subjects * math.prod(sum(own.values()) for own in drawer.shares.values()))
            weight += drawer.steering.log_chance() if drawer.steering else 0
            weights.append(weight + (fixed.log_likelihood(maker.generator, group) if fixed and len(groups) > 1 else 0))
        if not drawers:
            raise min(refusals, key=lambda refusal: refusal.distance)
        shares = np.exp(np.subtract(weights, max(weights)))
        self.drawers = [drawer for drawer, share in zip(drawers, shares, strict=True) if share > _LEAST_WEIGHT]
        self.shares = shares[shares > _LEAST_WEIGHT] / shares[shares > _LEAST_WEIGHT].sum()

    def _wishes(self, where: Mapping[str, Condition], fixed: FixedParts | None) -> Wishes:
        population, bounds, measured, levels = self._population, {}, {}, {}
        has_area = any(map(self._population.has_area, population.groups))
        of_shapes = [*self._measurements, *filter(None, [BSA, *map(indexed_name, self._measurements)] * has_area)]
        for name, condition in where.items():
            if fixed and name in of_shapes and name not in (*self._measurements, BSA):
                raise InputError(f"Hearts with a fixed part have no body size, so no {name}. Ask for the plain value.")
            if name in self._measurements or (name in of_shapes and name not in population.scales):
                bounds[name] = bounds_of(name, condition)
            elif name in population.scales:
                measured[name] = condition
            elif name not in population.covariates:
                known = ", ".join([*population.covariates, *of_shapes])
                raise InputError(
                    f"'{name}' is neither a measurement nor a covariate of this model. Use one of: {known}."
                )
            else:
                known_levels = population.levels_of(name)
                levels[name] = levels_meeting(known_levels, condition)
                if not levels[name]:
                    raise InputError(
                        f"Fewer than {LEAST_GROUP} training subjects meet the condition on {name}. "
                        f"They have: {', '.join(known_levels[:20])}."
                    )
        return Wishes(bounds, measured, levels, fixed)

    def _can_give(self, group: Group, wishes: Wishes) -> bool:
        has_levels = all(set(own) & set(group.shares[name]) for name, own in wishes.levels.items())
        needs_area = not set(wishes.bounds) <= set(self._measurements)
        return (
            has_levels
            and set(wishes.measured) <= set(group.measured)
            and (self._population.has_area(group) or not needs_area)
        )

    def _slopes_of(self, group: Group) -> dict[str, Array]:
        """How the logarithm of each steered measurement changes with the group's coordinates."""
        if isinstance(self._maker.generator, FreeShapes):
            return self._slopes_along(group.factor, group.mean)
        return {name: group.factor @ slopes for name, slopes in self._code_slopes.items()}

    @cached_property
    def _code_slopes(self) -> dict[str, Array]:
        """They are much the same in every group, and steering corrects the rest."""
        size = self._maker.generator.size
        return self._slopes_along(np.eye(size), np.zeros(size))

    def _slopes_along(self, directions: Array, start: Array) -> dict[str, Array]:
        names = [name for name in self._measurements if name in self.bounds or indexed_name(name) in self.bounds]
        if not names:
            return {}
        ruler = ruler_of(self._maker.generator.layout.atlas)
        shapes = self._maker.sketches(np.vstack([start, start + directions]), self._fixed)
        logs = np.log([list(ruler.measure(shape, names).values()) for shape in shapes])
        return {name: logs[1:, index] - logs[0, index] for index, name in enumerate(names)}

    def drawer_for(self, seed: int, index: int) -> Drawer:
        """By a sequence that keeps the groups' shares in every stretch of a cohort."""
        place = (np.random.default_rng([seed]).random() + index * _GOLDEN) % 1
        return self.drawers[min(int(np.searchsorted(self.shares.cumsum(), place)), len(self.drawers) - 1)]

    def quantile(self, share: float) -> float:
        """Of the first of `bounds`."""
        from scipy.optimize import brentq

        steerings = [drawer.steering for drawer in self.drawers if drawer.steering]
        centres, spreads = np.array([(own.centre[0], own.spread[0]) for own in steerings]).T
        return math.exp(brentq(lambda x: self.shares @ ndtr((x - centres) / spreads) - share, -20, 20))

    def assumed(self, names: list[str]) -> list[str]:
        """Those of some parts or measurements that too few of the subjects behind this stratum show."""
        shown = [drawer.group.shown for drawer in self.drawers]
        return [
            name
            for name in names
            if sum(LEAST_GROUP if own is None else own.get(name, 0) for own in shown) < LEAST_GROUP
        ]
