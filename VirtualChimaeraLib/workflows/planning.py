"""How a model will fill a request."""

import base64
from dataclasses import replace

import numpy as np

from ..runtime.errors import InputError
from ..sampling.coordinates import EXTREMES
from ..sampling.covariate_choice import SOURCE
from ..sampling.fixing import FixedParts
from ..sampling.groups import Group, Population
from ..sampling.mixture import Mixture
from ..sampling.request import FixedShape, Request
from ..sampling.specification import Stratum, with_common_conditions
from ..store.descriptions import SeenRange
from ..store.model import StoredModel

_TAIL = 0.025  # the share on either side that counts as extreme


class Plan:
    """The strata of a request, each with its mixture of groups. Making one refuses what cannot be had."""

    def __init__(self, model: StoredModel, request: Request) -> None:
        self._model = model
        self._fixed_shape = request.fixed
        self._fixed = _decoded(request.fixed, model) if request.fixed else None
        self.notes: list[str] = []

        self.sampling = request.sampling
        self.strata = with_common_conditions(request.strata, request.where)
        if request.sampling.startswith(EXTREMES):
            measurement = request.sampling.removeprefix(EXTREMES)
            self.sampling = "population"
            self.strata = [tail for stratum in self.strata for tail in self._tails(stratum, measurement)]
        self.mixtures = [self._mixture(stratum) for stratum in self.strata]
        self.groups = [drawer.group for mixture in self.mixtures for drawer in mixture.drawers]

        # A fixed part is a real person's, and a diagnosis or weight that was drawn beside it would be false.
        described_groups = [] if request.fixed else self.groups
        self.covariates = _covariates_of(described_groups, model.population)
        self.has_areas = any(map(model.population.has_area, described_groups))
        self.units = model.population.units
        self.assumes_parts = any(map(self.assumed_parts, self.groups))

    def _tails(self, stratum: Stratum, measurement: str) -> list[Stratum]:
        if measurement in stratum.where:
            raise InputError(f"{measurement} has both a range and extremes. Ask for one of them.")
        mixture = self._mixture(replace(stratum, where={measurement: (None, None)} | stratum.where))
        ranges = {"low": (None, mixture.quantile(_TAIL)), "high": (mixture.quantile(1 - _TAIL), None)}
        return [
            replace(stratum, name=f"{stratum.name} {end}".strip(), where=stratum.where | {measurement: tail})
            for end, tail in ranges.items()
        ]

    def _mixture(self, stratum: Stratum) -> Mixture:
        model = self._model
        measurements = model.atlas.anatomy.recipes
        if model.info.format_version == 1 and set(stratum.where) <= set(measurements):
            population = Population.standard(model.generator.size)  # so that its cohorts can still be rebuilt
        else:
            population = model.population
        mixture = Mixture(model.shapes_of(population), population, stratum.where, self._fixed)
        for name, (low, high) in mixture.bounds.items():
            seen = model.info.measurements.get(name)
            if name in self.assumed_in(mixture):
                self._note(f"No training subject that the request admits showed {name}: its values are assumed.")
            elif seen and _goes_beyond(low, high, seen):
                self._note(
                    f"The request for {name} goes beyond the training subjects' {seen.min:.3g} to {seen.max:.3g}."
                )
        return mixture

    def assumed_parts(self, group: Group) -> list[str]:
        """And the muscle of a part whose blood alone was labelled."""
        anatomy = self._model.atlas.anatomy
        fixed = self._fixed_shape or FixedShape(parts=[], points="")
        drawn_parts = [part for part in anatomy.parts if part not in fixed.parts]
        unseen_parts = group.assumed(drawn_parts)
        walls = anatomy.weighed_walls(set(drawn_parts) - set(unseen_parts))
        unseen_walls = [walls[mass] for mass in group.assumed(list(walls))]
        return [*unseen_parts, *unseen_walls, *(fixed.assumed or [])]

    def assumed_in(self, *mixtures: Mixture) -> list[str]:
        """The measurements that the subjects behind some stratum never showed."""
        names = list(self._model.atlas.anatomy.recipes)
        assumed = set(self._model.assumed)
        for mixture in mixtures:
            assumed.update(mixture.assumed(names))
        return [name for name in names if name in assumed]

    def assumed_by_group(self) -> dict[str, list[str]]:
        """Groups of one name are taken together."""
        names = list(self._model.atlas.anatomy.recipes)
        assumed: dict[str, set[str]] = {}
        for group in self.groups:
            assumed.setdefault(group.name, set(self._model.assumed)).update(group.assumed(names))
        return {group: [name for name in names if name in unseen] for group, unseen in assumed.items()}

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def _decoded(fixed: FixedShape, model: StoredModel) -> FixedParts:
    rows = np.flatnonzero(model.layout.rows_of(fixed.parts))
    try:
        points = np.frombuffer(base64.b64decode(fixed.points), "<f4").reshape(len(rows), 3)
    except ValueError as error:
        raise InputError("The fixed parts in this request are damaged. Name their study again.") from error
    return FixedParts(rows, points.astype(float))


def _covariates_of(groups: list[Group], population: Population) -> list[str]:
    known = {name for group in groups for name in (*group.measured, *group.shares)}
    if len(population.levels_of(SOURCE)) < 2:
        known.discard(SOURCE)  # one that all the model's subjects share says nothing about a heart
    return [name for name in population.covariates if name in known]


def _goes_beyond(low: float, high: float, seen: SeenRange) -> bool:
    """An open end, which is 0 or infinite, asks for nothing."""
    stated_ends = [end for end in (low, high) if 0 < end < np.inf]
    return any(not seen.min <= end <= seen.max for end in stated_ends)
