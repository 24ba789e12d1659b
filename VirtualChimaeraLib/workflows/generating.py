"""Generating a cohort."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from ..inputs.body_size import body_surface_area_m2, indexed
from ..inputs.covariates import Covariates
from ..runtime.errors import InputError
from ..runtime.outputs import check_output
from ..runtime.progress import Meter, Progress, Update
from ..runtime.workers import Workers, one_thread
from ..sampling.groups import Group
from ..sampling.specification import allotted
from ..store.cohort import Cohort, heart_file
from ..store.model import Model
from .cohort_writing import PICTURED, Entry, finish_cohort, new_cohort, store_heart
from .requests import Plan

_HEARTS_PER_WORKER = 60  # fewer do not repay starting a process


@dataclass(frozen=True)
class _Order:
    model: Path
    fingerprint: str
    request: str  # as JSON


def generate(
    model: Model,
    request: Mapping[str, Any],
    out: str | Path | None,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
    progress: Progress,
) -> Cohort:
    if out:
        check_output(Path(out), Cohort.MARKER, overwrite)
    order, count = _Order(model.path, model.description["fingerprint"], json.dumps(request)), request["hearts"]
    with one_thread():
        plan = _prepared(order)[1]
    allotment = allotted(plan.strata, count)
    served = set(allotment)
    empty = [stratum.name for index, stratum in enumerate(plan.strata) if index not in served]
    notes = [*plan.notes, *(f"The stratum '{name}' gets none of {count} hearts. Ask for more." for name in empty)]
    for note in notes:
        progress(Update(note))

    def fill(folder: Path) -> None:
        with (
            new_cohort(folder, model.atlas, overwrite, progress) as draft,
            Workers(workers, count // _HEARTS_PER_WORKER, scheduler, progress) as pool,
        ):
            tasks = list(enumerate(allotment))
            recipe: dict[str, Any] = {"redraws": 0, "untangled": 0, "notes": notes, "request": request}
            recipe |= {"assumed": plan.assumed_in(*plan.mixtures), "assumed_by_group": _assumed_by_group(model, plan)}

            def entries() -> Iterator[Entry]:
                meter = Meter("Generating", count, progress)
                for entry, redraws, repaired in pool.map(partial(_make_heart, order, request["seed"], draft), tasks):
                    recipe["redraws"] += redraws
                    recipe["untangled"] += repaired
                    meter.advance(file=str(heart_file(draft, entry.row["id"])))
                    yield entry

            finish_cohort(draft, model, entries(), recipe)

    return Cohort.made(out, fill)


def _assumed_by_group(model: Model, plan: Plan) -> dict[str, list[str]]:
    names, assumed = list(model.atlas.anatomy.recipes), dict[str, list[str]]()
    for group in plan.groups:
        own = {*assumed.get(group.name, ()), *model.assumed, *group.assumed(names)}
        assumed[group.name] = [name for name in names if name in own]
    return assumed


def _description(plan: Plan, group: Group, covariates: Covariates, figures: Mapping[str, Any]) -> dict[str, Any]:
    """A heart's covariates and what follows from them, under the columns that any heart of the cohort may need."""
    row: dict[str, Any] = {name: covariates.get(name, "") for name in plan.covariates if name not in figures}
    if plan.has_areas:
        area_m2 = body_surface_area_m2(covariates, plan.units)
        row = row | (indexed(figures, area_m2) if area_m2 else dict.fromkeys(indexed(figures, 1), "")) | row
    if plan.assumes_parts:
        row["assumed"] = " ".join(plan.assumed_parts(group))
    return row


@lru_cache(maxsize=1)
def _prepared(order: _Order) -> tuple[Model, Plan]:
    model = Model(order.model)
    if model.description["fingerprint"] != order.fingerprint:
        raise InputError(f"{model.path}: it has been trained again since it was opened. Open it again.")
    model.atlas = replace(model.atlas)  # prepared afresh, on one thread as in any worker, so that it rounds alike
    return model, Plan(model, json.loads(order.request))


def _make_heart(order: _Order, seed: int, folder: Path, task: tuple[int, int]) -> tuple[Entry, int, bool]:
    (model, plan), (index, stratum) = _prepared(order), task
    drawer, atlas = plan.mixtures[stratum].drawer_for(seed, index), model.atlas
    member = drawer.draw(seed, index, plan.sampling)
    row, mesh = store_heart(folder, f"{atlas.anatomy.name}_{index:05d}", atlas.placed(member.points), atlas)
    row |= {"stratum": plan.strata[stratum].name} if len(plan.strata) > 1 else {}
    row |= _description(plan, drawer.group, member.covariates, row)
    return Entry(row, mesh if index < PICTURED else None), member.redraws, member.repaired
