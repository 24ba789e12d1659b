"""Generating a cohort."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from ..cohorts.sampling import SAMPLINGS
from ..runtime.errors import InputError
from ..runtime.progress import Meter, Progress
from ..runtime.workers import Workers
from .cohort import Cohort, finish_cohort, heart_file, new_cohort, store_heart
from .model import Model

MOST_HEARTS = 100_000
_HEARTS_PER_WORKER = 60  # fewer do not repay starting a process


@dataclass(frozen=True)
class _Order:
    model: Path
    fingerprint: str
    folder: Path
    seed: int
    sampling: str


def generate(
    model: Model,
    n: int,
    seed: int,
    sampling: str,
    out: str | Path | None,
    workers: int | None,
    overwrite: bool,
    progress: Progress,
) -> Cohort:
    if not 1 <= n <= MOST_HEARTS:
        raise InputError(f"A cohort cannot have {n} hearts. Ask for 1 to {MOST_HEARTS:,}.")
    if seed < 0:
        raise InputError(f"The seed cannot be {seed}. Use 0 or more.")
    if sampling not in SAMPLINGS:
        raise InputError(f"'{sampling}' is not a way of sampling. Use one of: {', '.join(SAMPLINGS)}.")

    def fill(folder: Path) -> None:
        with new_cohort(folder, model.atlas, overwrite) as draft, Workers(workers, n // _HEARTS_PER_WORKER) as pool:
            make = partial(_make_heart, _Order(model.path, model.description["fingerprint"], draft, seed, sampling))
            meter, rows, redraws, repaired = Meter("Generating", n, progress), [], 0, 0
            for row, own_redraws, own_repaired in pool.map(make, range(n)):
                rows.append(row)
                redraws, repaired = redraws + own_redraws, repaired + own_repaired
                meter.advance(file=str(heart_file(draft, row["id"])))
            provenance = {
                "seed": seed,
                "sampling": sampling,
                "redraws": redraws,
                "untangled": repaired,
                "model": model.description,
            }
            finish_cohort(draft, model.atlas.anatomy, rows, provenance)

    return Cohort.made(out, fill)


@lru_cache(maxsize=1)
def _model(path: Path, fingerprint: str) -> Model:
    model = Model(path)
    model.atlas = replace(model.atlas)  # prepared afresh, on one thread as in any worker, so that it rounds alike
    return model


def _make_heart(order: _Order, index: int) -> tuple[dict[str, Any], int, bool]:
    model = _model(order.model, order.fingerprint)
    member, atlas = model.shapes.draw(order.seed, index, order.sampling), model.atlas
    row = store_heart(
        order.folder, f"{atlas.anatomy.name}_{index:05d}", atlas.mesh.moved_to(member.points), atlas.anatomy
    )
    return row, member.redraws, member.repaired
