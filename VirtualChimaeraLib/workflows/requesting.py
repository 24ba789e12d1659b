"""From a user's options and specification file to one request."""

import base64
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.names import suggestion
from ..sampling.coordinates import EXTREMES, SAMPLINGS
from ..sampling.request import FixedShape, FixedSubject, Request, Specification, read_specification
from ..sampling.specification import Where, both, conditions, stated_strata
from ..store.model import StoredModel
from ..store.study import open_study

MOST_HEARTS = 100_000


def make_request(
    model: StoredModel,
    file: str | Path | None = None,
    *,
    hearts: int | None = None,
    seed: int | None = None,
    sampling: str | None = None,
    where: Where = None,
    strata: Iterable[Mapping[str, Any]] | None = None,
    fixed: Mapping[str, Any] | None = None,
) -> Request:
    """What is given overrides the file, and adds to its conditions."""
    stated = read_specification(Path(file), model.info.fingerprint) if file else Specification()
    all_conditions = both(conditions(stated.where), conditions(where))
    stated_parts = stated.fixed if fixed is None else _fixed_as_given(fixed)
    return Request(
        hearts=_checked_count(_first_stated(hearts, stated.hearts)),
        seed=_checked_seed(_first_stated(seed, stated.seed, Request.seed)),
        sampling=_checked_sampling(_first_stated(sampling, stated.sampling, Request.sampling), model),
        where=all_conditions,
        strata=stated_strata(_first_stated(strata, stated.strata, [])) or None,
        fixed=_with_shape(model, stated_parts) if isinstance(stated_parts, FixedSubject) else stated_parts,
    )


def _first_stated(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


def _checked_count(hearts: object) -> int:
    if not isinstance(hearts, int | np.integer) or not 1 <= hearts <= MOST_HEARTS:
        raise InputError(f"A cohort cannot have {hearts or 0} hearts. Ask for 1 to {MOST_HEARTS:,}.")
    return int(hearts)


def _checked_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed cannot be {seed}. Use 0 or more.")
    return int(seed)


def _checked_sampling(sampling: str, model: StoredModel) -> str:
    known = [*SAMPLINGS, *(EXTREMES + name for name in (*model.measurements, *model.assumed))]
    if sampling not in known:
        choices = f"{', '.join(SAMPLINGS)} or {EXTREMES}MEASUREMENT"
        raise InputError(f"'{sampling}' is not a way of sampling.{suggestion(sampling, known)} Use {choices}.")
    return sampling


def _fixed_as_given(fixed: Mapping[str, Any]) -> FixedSubject | FixedShape | None:
    if not fixed:
        return None
    if isinstance(fixed, Mapping) and {"parts", "points"} <= set(fixed):  # from another cohort's request
        return FixedShape(list(fixed["parts"]), fixed["points"], fixed.get("assumed"))
    if not isinstance(fixed, Mapping) or set(fixed) != {"study", "subject", "parts"}:
        raise InputError("Fixed parts need a study, a subject and parts. Give all three.")
    return FixedSubject(**fixed)


def _with_shape(model: StoredModel, fixed: FixedSubject) -> FixedShape:
    study = open_study(fixed.study)
    study.check_atlas(model)
    subject = study.subject(fixed.subject)
    names = fixed.parts.split(",") if isinstance(fixed.parts, str) else fixed.parts
    parts = [name.strip() for name in names]
    if not parts or not set(parts) <= set(subject.parts):
        raise InputError(f"'{subject.id}' shows only {', '.join(subject.parts)}. Fix some of those parts.")
    points, _ = study.positions(subject)
    vertices = model.layout.vertices[model.layout.rows_of(parts)]
    encoded = base64.b64encode(points[vertices].astype("<f4").tobytes()).decode()
    return FixedShape(parts, encoded, assumed=model.atlas.anatomy.unseen_walls(parts, subject.figures))
