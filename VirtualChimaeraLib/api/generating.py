"""Generating a cohort."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from ..cohorts.specification import allotted
from ..runtime.errors import InputError
from ..runtime.outputs import check_output
from ..runtime.progress import Meter, Progress, Update
from ..runtime.workers import Workers, one_thread
from .cohort import Cohort, heart_file
from .cohort_writing import PICTURED, Entry, finish_cohort, new_cohort, store_heart
from .model import Model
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

            def entries() -> Iterator[Entry]:
                meter = Meter("Generating", count, progress)
                for entry, redraws, repaired in pool.map(partial(_make_heart, order, request["seed"], draft), tasks):
                    recipe["redraws"] += redraws
                    recipe["untangled"] += repaired
                    meter.advance(file=str(heart_file(draft, entry.row["id"])))
                    yield entry

            finish_cohort(draft, model, entries(), recipe)

    return Cohort.made(out, fill)


@lru_cache(maxsize=1)
def _prepared(order: _Order) -> tuple[Model, Plan]:
    model = Model(order.model)
    if model.description["fingerprint"] != order.fingerprint:
        raise InputError(f"{model.path}: it has been trained again since it was opened. Open it again.")
    model.atlas = replace(model.atlas)  # prepared afresh, on one thread as in any worker, so that it rounds alike
    return model, Plan(model, json.loads(order.request))


def _make_heart(order: _Order, seed: int, folder: Path, task: tuple[int, int]) -> tuple[Entry, int, bool]:
    (model, plan), (index, stratum) = _prepared(order), task
    member, atlas = plan.drawers[stratum].draw(seed, index, plan.sampling), model.atlas
    row, mesh = store_heart(folder, f"{atlas.anatomy.name}_{index:05d}", atlas.placed(member.points), atlas)
    row |= {"stratum": plan.strata[stratum].name} if len(plan.strata) > 1 else {}
    return Entry(row, mesh if index < PICTURED else None), member.redraws, member.repaired
