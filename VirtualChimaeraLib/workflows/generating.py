"""Generating a cohort."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from ..inputs.body_size import body_surface_area_m2, indexed
from ..inputs.covariates import Covariates
from ..runtime.errors import InputError
from ..runtime.outputs import check_output
from ..runtime.progress import Meter, Progress, Update
from ..runtime.records import from_json, to_json
from ..runtime.workers import Workers, one_thread
from ..sampling.request import Request
from ..sampling.specification import allotted
from ..store.cohort import StoredCohort, heart_file
from ..store.model import StoredModel
from .cohort_writing import PICTURED, Entry, finish_cohort, new_cohort, store_heart, write_contents
from .planning import Plan
from .prepared import working_model

_HEARTS_PER_WORKER = 60  # fewer do not repay starting a process


@dataclass(frozen=True)
class _Order:
    """What a worker needs to make a plan of its own."""

    model: Path
    fingerprint: str
    request: str  # as JSON, which a cache can take for a key


class _Made(NamedTuple):
    entry: Entry
    redraws: int
    repaired: bool


def generate(
    model: StoredModel,
    request: Request,
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress,
) -> StoredCohort:
    if out:
        check_output(Path(out), StoredCohort.MARKER, overwrite)
    order = _Order(model.path, model.info.fingerprint, json.dumps(to_json(request)))
    with one_thread():
        _, plan = _prepared(order)
    allotment = allotted(plan.strata, request.hearts)
    notes = [*plan.notes, *_notes_on_empty_strata(plan, allotment)]
    for note in notes:
        progress(Update(note))

    def fill(folder: Path) -> None:
        redraws = 0
        repairs = 0

        def entries(results: Iterator[_Made]) -> Iterator[Entry]:
            nonlocal redraws, repairs
            meter = Meter("Generating", request.hearts, progress)
            for made in results:
                redraws += made.redraws
                repairs += made.repaired
                meter.advance(file=str(heart_file(draft, made.entry.id)))
                yield made.entry

        with (
            new_cohort(folder, model.atlas, overwrite, progress) as draft,
            Workers(workers, request.hearts // _HEARTS_PER_WORKER, scheduler, progress) as pool,
        ):
            results = pool.map(partial(_make_heart, order, request.seed, draft), list(enumerate(allotment)))
            provenance = replace(
                write_contents(draft, model, entries(results)),
                assumed=plan.assumed_in(*plan.mixtures),
                assumed_by_group=plan.assumed_by_group(),
                notes=notes,
                request=request,
            )
            finish_cohort(draft, replace(provenance, redraws=redraws, untangled=repairs))

    return StoredCohort.made(out, fill)


def _notes_on_empty_strata(plan: Plan, allotment: list[int]) -> list[str]:
    served = set(allotment)
    empty = [stratum.name for index, stratum in enumerate(plan.strata) if index not in served]
    return [f"The stratum '{name}' gets none of {len(allotment)} hearts. Ask for more." for name in empty]


@lru_cache(maxsize=1)
def _prepared(order: _Order) -> tuple[StoredModel, Plan]:
    model = working_model(order.model)
    if model.info.fingerprint != order.fingerprint:
        raise InputError(f"{model.path}: it has been trained again since it was opened. Open it again.")
    return model, Plan(model, from_json(Request, json.loads(order.request)))


def _make_heart(order: _Order, seed: int, folder: Path, task: tuple[int, int]) -> _Made:
    model, plan = _prepared(order)
    index, stratum = task
    drawer = plan.mixtures[stratum].drawer_for(seed, index)
    drawn = drawer.draw(seed, index, plan.sampling)
    heart_id = f"{model.atlas.anatomy.name}_{index:05d}"
    entry = store_heart(folder, heart_id, model.atlas.placed(drawn.points), model.atlas)

    # Every heart has the columns that any heart of the cohort may need.
    described: Covariates = {}
    if len(plan.strata) > 1:
        described["stratum"] = plan.strata[stratum].name
    for name in plan.covariates:
        if name not in ("id", *described, *entry.figures):
            described[name] = drawn.covariates.get(name, "")
    if plan.assumes_parts:
        described["assumed"] = " ".join(plan.assumed_parts(drawer.group))
    indexed_figures = _indexed_figures(entry, drawn.covariates, plan)
    entry = replace(
        entry,
        described=described,
        indexed={name: value for name, value in indexed_figures.items() if name not in described},
        mesh=entry.mesh if index < PICTURED else None,
    )
    return _Made(entry, drawn.redraws, drawn.repaired)


def _indexed_figures(entry: Entry, covariates: Covariates, plan: Plan) -> Covariates:
    if not plan.has_areas:
        return {}
    area_m2 = body_surface_area_m2(covariates, plan.units)
    if area_m2 is None:
        return dict.fromkeys(indexed(entry.figures, area_m2=1), "")
    return dict(indexed(entry.figures, area_m2))
