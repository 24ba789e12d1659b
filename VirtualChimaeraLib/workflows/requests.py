"""A request for a cohort, as provenance.json and specification files hold it, and the plan that fills it."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..sampling.coordinates import EXTREMES, SAMPLINGS
from ..sampling.covariate_choice import SOURCE
from ..sampling.fixing import FixedParts
from ..sampling.groups import Group, Population
from ..sampling.mixture import Mixture
from ..sampling.specification import DEFAULTS, Stratum, both, conditions, read_specification, strata_of
from ..store.model import Model
from ..store.study import load_study

MOST_HEARTS = 100_000
_OF_FIXED_PARTS = ("parts", "points", "assumed")  # format 1 also named the subject
_TAIL = 0.025  # the share on either side that counts as extreme


def make_request(model: Model, file: str | Path | None, **given: Any) -> dict[str, Any]:
    """Plain data that decides every heart. What is `given` overrides the file, and adds to its conditions."""
    stated = read_specification(Path(file)) if file else {}
    if stated.pop("model", model.description["fingerprint"]) != model.description["fingerprint"]:
        raise InputError(f"{file}: that cohort came from another model. Give that model too.")
    request = DEFAULTS | stated | {key: value for key, value in given.items() if value is not None}
    request["where"] = both(conditions(stated.get("where")), conditions(given["where"]))
    hearts, seed, sampling = request["hearts"], request["seed"], request["sampling"]
    if not isinstance(hearts, int | np.integer) or not 1 <= hearts <= MOST_HEARTS:
        raise InputError(f"A cohort cannot have {hearts or 0} hearts. Ask for 1 to {MOST_HEARTS:,}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed cannot be {seed}. Use 0 or more.")
    measurements = [*model.measurements, *model.assumed]
    if sampling not in (*SAMPLINGS, *(EXTREMES + name for name in measurements)):
        raise InputError(f"'{sampling}' is not a way of sampling. Use {', '.join(SAMPLINGS)} or {EXTREMES}MEASUREMENT.")
    if request["strata"]:
        request["strata"] = [vars(stratum) for stratum in strata_of(None, request["strata"])]
    if request["fixed"] and "points" not in request["fixed"]:
        request["fixed"] = _with_points(model, request["fixed"])
    elif request["fixed"]:
        request["fixed"] = {key: own for key, own in request["fixed"].items() if key in _OF_FIXED_PARTS}
    return request | {"hearts": int(hearts), "seed": int(seed)}


def _with_points(model: Model, fixed: Any) -> dict[str, Any]:
    """The fixed parts with their shape, so that the request no longer needs the study, and names nobody."""
    if not isinstance(fixed, Mapping) or set(fixed) != {"study", "subject", "parts"}:
        raise InputError("Fixed parts need a study, a subject and parts. Give all three.")
    study, layout = load_study(fixed["study"]), model.layout
    study.check_atlas(model)
    subject = study[fixed["subject"]]
    parts = [
        part.strip() for part in (fixed["parts"].split(",") if isinstance(fixed["parts"], str) else fixed["parts"])
    ]
    if not parts or not set(parts) <= set(subject.parts):
        raise InputError(f"'{subject.id}' shows only {', '.join(subject.parts)}. Fix some of those parts.")
    points = study.positions(subject)[0][layout.vertices[layout.rows_of(parts)]]
    encoded = base64.b64encode(points.astype("<f4").tobytes()).decode()
    return {"parts": parts, "points": encoded, "assumed": model.atlas.anatomy.unseen_walls(parts, subject.figures)}


class Plan:
    """The strata of a request, each with its mixture of groups. Making one refuses what cannot be had."""

    def __init__(self, model: Model, request: Mapping[str, Any]) -> None:
        self._model, self._fixed, self.notes = model, None, list[str]()
        if fixed := request["fixed"]:
            rows = np.flatnonzero(model.layout.rows_of(fixed["parts"]))
            try:
                points = np.frombuffer(base64.b64decode(fixed["points"]), "<f4").reshape(len(rows), 3).astype(float)
            except ValueError as error:
                raise InputError("The fixed parts in this request are damaged. Name their study again.") from error
            self._fixed = FixedParts(rows, points)
        self.sampling, self.strata = request["sampling"], strata_of(request["where"], request["strata"])
        if self.sampling.startswith(EXTREMES):
            name, self.sampling = self.sampling.removeprefix(EXTREMES), "population"
            self.strata = [tail for stratum in self.strata for tail in self._tails(stratum, name)]
        self.mixtures = [self._mixture(stratum) for stratum in self.strata]
        self.groups = [drawer.group for mixture in self.mixtures for drawer in mixture.drawers]
        self._unseen_fixed_walls = (fixed or {}).get("assumed") or []
        self._drawn_parts = [part for part in model.atlas.anatomy.parts if not fixed or part not in fixed["parts"]]
        self.assumes_parts = any(map(self.assumed_parts, self.groups))
        # A fixed part is a real person's, and a diagnosis or weight that was drawn beside it would be false.
        described = [] if fixed else self.groups
        self.has_areas, self.units = any(map(model.population.has_area, described)), model.population.units
        # A source that all the model's subjects share says nothing about a heart.
        known = {name for group in described for name in (*group.measured, *group.shares)}
        self.covariates = [
            name
            for name in model.population.covariates
            if name in known and (name != SOURCE or len(model.population.levels_of(SOURCE)) > 1)
        ]

    def _tails(self, stratum: Stratum, name: str) -> list[Stratum]:
        if name in stratum.where:
            raise InputError(f"{name} has both a range and extremes. Ask for one of them.")
        mixture = self._mixture(Stratum("", 1, {name: (None, None)} | stratum.where))
        ends = {"low": (None, mixture.quantile(_TAIL)), "high": (mixture.quantile(1 - _TAIL), None)}
        return [
            Stratum(f"{stratum.name} {end}".strip(), stratum.share, stratum.where | {name: own})
            for end, own in ends.items()
        ]

    def _mixture(self, stratum: Stratum) -> Mixture:
        model, measurements = self._model, self._model.atlas.anatomy.recipes
        population = model.population
        if model.description["format_version"] == 1 and set(stratum.where) <= set(measurements):
            population = Population.standard(model.generator.size)  # so that its cohorts can still be rebuilt
        mixture = Mixture(model.shapes_of(population), population, stratum.where, self._fixed)
        for name, (low, high) in mixture.bounds.items():
            seen = model.description["measurements"].get(name)
            if name in measurements and name in self.assumed_in(mixture):
                self._note(f"No training subject that the request admits showed {name}: its values are assumed.")
            elif seen and (
                0 < low < seen["min"] or seen["max"] < high < np.inf or low > seen["max"] or high < seen["min"]
            ):
                self._note(
                    f"The request for {name} goes beyond the training subjects' {seen['min']:.3g} to {seen['max']:.3g}."
                )
        return mixture

    def assumed_parts(self, group: Group) -> list[str]:
        """And the muscle of a part whose blood alone was labelled."""
        anatomy, parts = self._model.atlas.anatomy, group.assumed(self._drawn_parts)
        walls = anatomy.weighed_walls(set(self._drawn_parts) - set(parts))
        return [*parts, *(walls[name] for name in group.assumed(list(walls))), *self._unseen_fixed_walls]

    def assumed_in(self, *mixtures: Mixture) -> list[str]:
        """The measurements that the subjects behind some stratum never showed."""
        names = list(self._model.atlas.anatomy.recipes)
        assumed = {*self._model.assumed, *(name for mixture in mixtures for name in mixture.assumed(names))}
        return [name for name in names if name in assumed]

    def _note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)
