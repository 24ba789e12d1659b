"""A population as a mixture of groups. Each is a Gaussian over codes of shapes and its subjects' covariates."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ..inputs.body_size import body_surface_area_m2
from ..runtime.arrays import Array
from .covariate_choice import LEAST_GROUP
from .variables import Scale

_ARRAYS = ("mean", "factor", "scores", "score_factor", "level_effects")


@dataclass(frozen=True, eq=False)
class Group:
    """Standard normal coordinates u give the code `mean + u @ factor`, plus the effects of a member's levels.

    The last of those coordinates also give its measured covariates, as `scores + u[-M:] @ score_factor`.
    """

    subjects: int
    mean: Array  # (K,)
    factor: Array  # (N + M, K)
    scores: Array = field(default_factory=lambda: np.zeros(0))  # (M,)
    score_factor: Array = field(default_factory=lambda: np.zeros((0, 0)))  # (M, M)
    level_effects: Array = field(default_factory=lambda: np.zeros((0, 0)))  # a row for each level of `shares`
    measured: list[str] = field(default_factory=list)  # the M covariates
    shares: dict[str, dict[str, float]] = field(default_factory=dict)  # by category and level
    shown: dict[str, int] | None = None  # how many subjects show each part and measurement; None if that is unknown

    @property
    def modes(self) -> int:
        """N, the number of coordinates that change the shape alone."""
        return len(self.factor) - len(self.measured)

    @property
    def name(self) -> str:
        """The levels that all its subjects have."""
        common = (f"{name}={level}" for name, own in self.shares.items() for level in own if len(own) == 1 and level)
        return ", ".join(common) or "all"

    def assumed(self, names: list[str]) -> list[str]:
        """Those of some parts or measurements that too few of its subjects show."""
        return [name for name in names if self.shown is not None and self.shown.get(name, 0) < LEAST_GROUP]

    def effect_of(self, levels: Mapping[str, str]) -> Array:
        chosen = [levels[name] == level for name, own in self.shares.items() for level in own]
        return self.level_effects[chosen].sum(axis=0) if chosen else np.zeros_like(self.mean)


@dataclass(frozen=True, eq=False)
class Population:
    groups: list[Group]
    scales: dict[str, Scale] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    @classmethod
    def standard(cls, size: int) -> "Population":
        """The generator's own Gaussian, as one group."""
        return cls([Group(1, np.zeros(size), np.eye(size))])

    def levels_of(self, category: str) -> list[str]:
        return sorted({level for group in self.groups for level in group.shares.get(category, ()) if level})

    def has_area(self, group: Group) -> bool:
        """Whether its members have a height and a weight."""
        typical = {
            name: self.scales[name].value_of(score) for name, score in zip(group.measured, group.scores, strict=True)
        }
        return body_surface_area_m2(typical, self.units) is not None

    @property
    def covariates(self) -> list[str]:
        return [*dict.fromkeys(name for group in self.groups for name in group.shares), *self.scales]

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        groups = [{key: own for key, own in vars(group).items() if key not in _ARRAYS} for group in self.groups]
        arrays = {
            f"{index}.{name}": getattr(group, name).astype(np.float16 if name == "factor" else np.float32)
            for index, group in enumerate(self.groups)
            for name in _ARRAYS
        }
        return {"groups": groups, "scales": list(map(asdict, self.scales.values())), "units": self.units}, arrays

    @classmethod
    def from_stored(cls, description: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Population":
        groups = [
            Group(**own | {name: arrays[f"{index}.{name}"].astype(float) for name in _ARRAYS})
            for index, own in enumerate(description["groups"])
        ]
        return cls(groups, {own["name"]: Scale(**own) for own in description["scales"]}, description["units"])
