"""A stratum's conditions, sorted by how they are met."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..inputs.body_size import BSA, indexed_name
from ..runtime.errors import InputError
from ..runtime.names import suggestion
from .covariate_choice import LEAST_GROUP
from .fixing import FixedParts
from .groups import Population
from .specification import Condition
from .steering import Bounds, bounds_of
from .variables import levels_meeting

_MOST_LEVELS_LISTED = 20


@dataclass(frozen=True)
class Wishes:
    bounds: Bounds = field(default_factory=dict)  # on what is measured on a shape
    measured: Mapping[str, Condition] = field(default_factory=dict)  # on covariates that are numbers
    levels: Mapping[str, list[str]] = field(default_factory=dict)  # those that each category may have
    fixed: FixedParts | None = None


def wishes_of(
    where: Mapping[str, Condition], fixed: FixedParts | None, population: Population, measurements: list[str]
) -> Wishes:
    """Refuses a name that is not known, and a level that no group has."""
    by_body_size = _body_size_names(population, measurements)
    bounds = {}
    measured = {}
    levels = {}
    for name, condition in where.items():
        if name in measurements:
            bounds[name] = bounds_of(name, condition)
        elif fixed and name in by_body_size and name != BSA:
            raise InputError(f"Hearts with a fixed part have no body size, so no {name}. Ask for the plain value.")
        elif name in population.scales:
            measured[name] = condition
        elif name in by_body_size:
            bounds[name] = bounds_of(name, condition)
        elif name in population.covariates:
            levels[name] = _allowed_levels(population, name, condition)
        else:
            known = [*population.covariates, *measurements, *by_body_size]
            raise InputError(
                f"'{name}' is neither a measurement nor a covariate of this model.{suggestion(name, known)} "
                f"Use one of: {', '.join(known)}."
            )
    return Wishes(bounds, measured, levels, fixed)


def _body_size_names(population: Population, measurements: list[str]) -> list[str]:
    """The body's area and the measurements that are indexed to it, if any group has heights and weights."""
    if not any(population.has_area(group) for group in population.groups):
        return []
    indexed = [indexed_name(name) for name in measurements]
    return [BSA, *(name for name in indexed if name)]


def _allowed_levels(population: Population, category: str, condition: Condition) -> list[str]:
    known = population.levels_of(category)
    allowed = levels_meeting(known, condition)
    if not allowed:
        raise InputError(
            f"Fewer than {LEAST_GROUP} training subjects meet the condition on {category}. "
            f"They have: {', '.join(known[:_MOST_LEVELS_LISTED])}."
        )
    return allowed
