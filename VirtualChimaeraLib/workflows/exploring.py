"""Single hearts made by hand: along a model's modes, or from the parts of chosen subjects."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..models.parts import LEAST_SUBJECTS, PartFrame
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..store.cohort import Cohort
from ..store.model import Model
from ..store.study import Study, load_study
from .cohort_writing import finish_cohort, new_cohort, store_heart

MODES_PER_PART = 4


def mode_directions(model: Model) -> dict[str, Array]:
    """Each part's strongest modes as codes, by names such as "lv 1"."""
    modes = {part: model.generator.part_modes(part)[:MODES_PER_PART] for part in model.layout.rows}
    return {f"{part} {number}": mode for part, own in modes.items() for number, mode in enumerate(own, start=1)}


def linear_preview(model: Model) -> tuple[Array, dict[str, Array]]:
    """The average heart, and how far one standard deviation of each mode moves it: enough for live sliders."""
    welded = model.shapes.welded
    moves = {name: (welded(1.5 * code) - welded(-1.5 * code)) / 3 for name, code in mode_directions(model).items()}
    return welded(np.zeros(model.generator.size)), moves


def along_modes(model: Model, modes: Mapping[str, float], out: str | Path | None) -> Cohort:
    directions, code = mode_directions(model), np.zeros(model.generator.size)
    for name, deviations in modes.items():
        if name not in directions:
            raise InputError(f"'{name}' is not a mode. Use one of: {', '.join(directions)}.")
        code += deviations * directions[name]
    assumed = [part for part, count in model.description["subjects_by_part"].items() if count < LEAST_SUBJECTS]
    assumed += model.atlas.anatomy.unseen_walls(set(model.layout.rows) - set(assumed), model.measurements)
    return _single(model, "explored", model.shapes.welded(code), assumed, {"modes": dict(modes)}, out)


def from_donors(model: Model, source: Study | str | Path, donors: Mapping[str, str], out: str | Path | None) -> Cohort:
    study, layout = load_study(source), model.layout
    study.check_atlas(model)
    parts = model.generator.decode(np.zeros((1, model.generator.size)))[0]
    assumed = [part for part in layout.rows if part not in donors]
    for part, subject_id in donors.items():
        if part not in (subject := study[subject_id]).parts:
            raise InputError(f"'{subject_id}' does not show {part}. Choose another subject for that part.")
        points, observed = (array[layout.vertices] for array in study.positions(subject))
        assumed += model.atlas.anatomy.unseen_walls([part], subject.figures)
        frame = PartFrame(layout, part)
        parts[frame.rows] = frame.pose(points, observed)(points[frame.rows])
    return _single(model, "chimaera", model.shapes.joined(parts), assumed, {"donors": list(donors)}, out)


def _single(
    model: Model, name: str, points: Array, assumed: list[str], recipe: dict[str, Any], out: str | Path | None
) -> Cohort:
    member, atlas = model.shapes.validated(points), model.atlas
    if member is None:
        raise InputError(
            "No valid heart has this shape. Choose values nearer the average, or parts more alike in size."
        )

    def fill(folder: Path) -> None:
        with new_cohort(folder, atlas, overwrite=False) as draft:
            entry = store_heart(draft, name, atlas.mesh.moved_to(member.points), atlas)
            entry.row["assumed"] = " ".join(assumed)
            provenance = {**recipe, "redraws": 0, "untangled": int(member.repaired)}
            finish_cohort(draft, model, [entry], provenance)

    return Cohort.made(out, fill)
