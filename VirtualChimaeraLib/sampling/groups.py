"""A population as a mixture of groups. Each is a Gaussian over codes of shapes and its subjects' covariates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..inputs.body_size import body_surface_area_m2
from ..runtime.arrays import Array, Code, Codes, Matrix, Values
from ..runtime.records import Json, from_json, to_json
from .covariate_choice import LEAST_GROUP
from .variables import MISSING, Scale

type Shares = dict[str, dict[str, float]]  # of a group's subjects, by category and level

# A group's arrays, with the type in which each is stored. The factor is by far the largest.
_STORED_TYPES = {
    "mean": np.float32,
    "factor": np.float16,
    "scores": np.float32,
    "score_factor": np.float32,
    "level_effects": np.float32,
}


@dataclass(frozen=True, eq=False)
class Group:
    """Standard normal coordinates u give the code `mean + u @ factor`, plus the effects of a member's levels.

    The last of those coordinates also give its measured covariates, as `scores + u[-M:] @ score_factor`.
    """

    subjects: int
    mean: Code  # (K,)
    factor: Matrix  # (N + M, K)
    scores: Values = field(default_factory=lambda: np.zeros(0))  # (M,)
    score_factor: Matrix = field(default_factory=lambda: np.zeros((0, 0)))  # (M, M)
    level_effects: Codes = field(default_factory=lambda: np.zeros((0, 0)))  # a row for each level of `shares`
    measured: list[str] = field(default_factory=list)  # the M covariates
    shares: Shares = field(default_factory=dict)
    shown: dict[str, int] | None = None  # how many subjects show each part and measurement; None if that is unknown

    @property
    def modes(self) -> int:
        """N, the number of coordinates that change the shape alone."""
        return len(self.factor) - len(self.measured)

    @property
    def name(self) -> str:
        """The levels that all its subjects have."""
        common = []
        for category, shares in self.shares.items():
            levels = list(shares)
            if len(levels) == 1 and levels[0] != MISSING:
                common.append(f"{category}={levels[0]}")
        return ", ".join(common) or "all"

    def assumed(self, names: list[str]) -> list[str]:
        """Those of some parts or measurements that too few of its subjects show."""
        if self.shown is None:
            return []
        return [name for name in names if self.shown.get(name, 0) < LEAST_GROUP]

    def effect_of(self, levels: Mapping[str, str]) -> Code:
        """The change of code for a member with one level in each category."""
        is_chosen = []
        for category, shares in self.shares.items():
            is_chosen += [level == levels[category] for level in shares]
        if not is_chosen:
            return np.zeros_like(self.mean)
        return self.level_effects[is_chosen].sum(axis=0)


@dataclass(frozen=True)
class _GroupDescription:
    """All of a `Group` but its arrays."""

    subjects: int
    measured: list[str]
    shares: Shares
    shown: dict[str, int] | None


@dataclass(frozen=True)
class _PopulationDescription:
    """A model's fingerprint covers this JSON, so the names and order of all fields within it must stay."""

    groups: list[_GroupDescription]
    scales: list[Scale]
    units: dict[str, str]


@dataclass(frozen=True, eq=False)
class Population:
    groups: list[Group]
    scales: dict[str, Scale] = field(default_factory=dict)  # of the covariates that are measured
    units: dict[str, str] = field(default_factory=dict)

    @classmethod
    def standard(cls, size: int) -> "Population":
        """The generator's own Gaussian, as one group."""
        return cls([Group(subjects=1, mean=np.zeros(size), factor=np.eye(size))])

    def levels_of(self, category: str) -> list[str]:
        levels: set[str] = set()
        for group in self.groups:
            levels.update(group.shares.get(category, ()))
        return sorted(levels - {MISSING})

    def has_area(self, group: Group) -> bool:
        """Whether its members have a height and a weight."""
        typical = {}
        for name, score in zip(group.measured, group.scores, strict=True):
            typical[name] = self.scales[name].value_of(score)
        return body_surface_area_m2(typical, self.units) is not None

    @property
    def covariates(self) -> list[str]:
        """The categories, and then the covariates that are measured."""
        categories: dict[str, None] = {}
        for group in self.groups:
            categories.update(dict.fromkeys(group.shares))
        return [*categories, *self.scales]

    def stored(self) -> tuple[Json, dict[str, Array]]:
        """The description and the arrays of its archive."""
        groups = []
        arrays = {}
        for index, group in enumerate(self.groups):
            groups.append(_GroupDescription(group.subjects, group.measured, group.shares, group.shown))
            for name, stored_type in _STORED_TYPES.items():
                arrays[f"{index}.{name}"] = getattr(group, name).astype(stored_type)
        description = _PopulationDescription(groups, list(self.scales.values()), self.units)
        return to_json(description), arrays

    @classmethod
    def from_stored(cls, description: Json, arrays: Mapping[str, Array]) -> "Population":
        stored = from_json(_PopulationDescription, description)
        groups = []
        for index, group in enumerate(stored.groups):
            group_arrays = {name: arrays[f"{index}.{name}"].astype(float) for name in _STORED_TYPES}
            fields: dict[str, Any] = vars(group) | group_arrays
            groups.append(Group(**fields))
        scales = {scale.name: scale for scale in stored.scales}
        return cls(groups, scales, stored.units)
