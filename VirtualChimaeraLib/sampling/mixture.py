"""Drawing a stratum from the groups that can give it, each as often as its subjects would meet the conditions."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from ..anatomy.measurements import ruler_of
from ..inputs.body_size import indexed_name
from ..models.linear.free import FreeShapes
from ..runtime.arrays import Code, Codes
from ..runtime.errors import InputError
from .covariate_choice import LEAST_GROUP
from .drawing import Drawer, Slopes
from .fixing import FixedParts
from .groups import Group, Population
from .shapes import ShapeMaker
from .specification import Condition
from .steering import OutOfReachError
from .wishes import wishes_of

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2  # its multiples spread more evenly over 0 to 1 than any other number's
_LEAST_WEIGHT = 1e-4  # of the likeliest group's; a group below it gives no hearts
_FARTHEST_LOGARITHM = 20  # of any measurement


class Mixture:
    """One of `drawers` for each group that can meet the conditions, and the `shares` of the hearts that they give."""

    def __init__(
        self, maker: ShapeMaker, population: Population, where: Mapping[str, Condition], fixed: FixedParts | None
    ) -> None:
        """Refuses what cannot be had."""
        self._maker = maker
        self._population = population
        self._fixed = fixed
        self._ruler = ruler_of(maker.generator.layout.atlas)
        self._wishes = wishes_of(where, fixed, population, self._ruler.names)
        self.bounds = self._wishes.bounds
        self._bounded_measurements = [name for name in self._ruler.names if self._is_bounded(name)]

        groups = self._suitable_groups(list(where))
        drawers = self._drawers_within_reach(groups)
        log_weights = []
        for group, drawer in drawers.items():
            log_weight = _log_subjects_admitted(drawer)
            if fixed and len(groups) > 1:
                log_weight += fixed.log_likelihood(maker.generator, group)
            log_weights.append(log_weight)

        weights = np.exp(np.subtract(log_weights, max(log_weights)))
        is_kept = weights > _LEAST_WEIGHT
        self.drawers = [drawer for drawer, kept in zip(drawers.values(), is_kept, strict=True) if kept]
        self.shares = weights[is_kept] / weights[is_kept].sum()

    def drawer_for(self, seed: int, index: int) -> Drawer:
        """By a sequence that keeps the groups' shares in every stretch of a cohort."""
        start = np.random.default_rng([seed]).random()
        place = (start + index * _GOLDEN_RATIO) % 1
        chosen = int(np.searchsorted(self.shares.cumsum(), place))
        return self.drawers[min(chosen, len(self.drawers) - 1)]

    def quantile(self, share: float) -> float:
        """The value of the first of `bounds` that has this share of the mixture below it."""
        from scipy.optimize import brentq

        steerings = [drawer.steering for drawer in self.drawers if drawer.steering]
        centres = np.array([steering.centre[0] for steering in steerings])
        spreads = np.array([steering.spread[0] for steering in steerings])

        def excess_below(logarithm: float) -> float:
            shares_below = ndtr((logarithm - centres) / spreads)
            return self.shares @ shares_below - share

        return math.exp(brentq(excess_below, -_FARTHEST_LOGARITHM, _FARTHEST_LOGARITHM))

    def assumed(self, names: list[str]) -> list[str]:
        """Those of some parts or measurements that too few of the subjects behind this stratum show."""
        return [name for name in names if self._subjects_showing(name) < LEAST_GROUP]

    def _subjects_showing(self, name: str) -> int:
        """A group that does not record what its subjects show counts as enough."""
        count = 0
        for drawer in self.drawers:
            shown = drawer.group.shown
            count += LEAST_GROUP if shown is None else shown.get(name, 0)
        return count

    def _is_bounded(self, measurement: str) -> bool:
        return measurement in self.bounds or indexed_name(measurement) in self.bounds

    def _suitable_groups(self, asked: list[str]) -> list[Group]:
        groups = [group for group in self._population.groups if self._has_covariates(group)]
        if not groups:
            raise InputError(
                f"No group of training subjects has all of {', '.join(asked)} as asked. "
                "A group cannot meet a condition on a covariate that its subjects lack. Drop a condition."
            )
        if self._fixed:
            return groups
        # A condition on a measurement is met by those who show it, if any do, and not by guesses.
        showing = [group for group in groups if not group.assumed(self._bounded_measurements)]
        return showing or groups

    def _has_covariates(self, group: Group) -> bool:
        """Whether the group has every level, measured covariate and body size that the conditions need."""
        for category, allowed in self._wishes.levels.items():
            if set(allowed).isdisjoint(group.shares[category]):
                return False
        if not set(self._wishes.measured) <= set(group.measured):
            return False
        needs_area = not set(self.bounds) <= set(self._ruler.names)
        return self._population.has_area(group) or not needs_area

    def _drawers_within_reach(self, groups: list[Group]) -> dict[Group, Drawer]:
        """If no group can reach the bounds, the refusal is that of the nearest."""
        is_quicker_by_slopes = len(groups) > 1 or isinstance(self._maker.generator, FreeShapes)
        slopes_of = self._slopes_of if is_quicker_by_slopes else None
        drawers = {}
        refusals = []
        for group in groups:
            try:
                drawers[group] = Drawer(self._maker, self._population, group, self._wishes, slopes_of)
            except OutOfReachError as refusal:
                refusals.append(refusal)
        if not drawers:
            raise min(refusals, key=lambda refusal: refusal.distance)
        return drawers

    def _slopes_of(self, group: Group) -> Slopes:
        """How the logarithm of each steered measurement changes with the group's coordinates."""
        if isinstance(self._maker.generator, FreeShapes):
            return self._slopes_along(group.factor, start=group.mean)
        return {name: group.factor @ slopes for name, slopes in self._code_slopes.items()}

    @cached_property
    def _code_slopes(self) -> Slopes:
        """They are much the same in every group, and steering corrects the rest."""
        size = self._maker.generator.size
        return self._slopes_along(np.eye(size), start=np.zeros(size))

    def _slopes_along(self, directions: Codes, start: Code) -> Slopes:
        names = self._bounded_measurements
        if not names:
            return {}
        shapes = self._maker.sketches(np.vstack([start, start + directions]), self._fixed)
        measured = [self._ruler.measure(shape, names) for shape in shapes]
        logarithms = np.log([list(row.values()) for row in measured])
        return {name: logarithms[1:, column] - logarithms[0, column] for column, name in enumerate(names)}


def _log_subjects_admitted(drawer: Drawer) -> float:
    """The logarithm of how many of a group's subjects are expected to meet the conditions."""
    allowed_shares = [sum(shares.values()) for shares in drawer.shares.values()]
    log_count = math.log(drawer.group.subjects * math.prod(allowed_shares))
    if drawer.steering:
        log_count += drawer.steering.log_chance()
    return log_count
