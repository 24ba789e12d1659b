"""Single hearts made by hand: along a model's modes, or from the parts of chosen subjects."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..models.parts import LEAST_SUBJECTS, PartFrame
from ..runtime.arrays import Code, Points
from ..runtime.errors import InputError
from ..runtime.names import unknown_name
from ..store.cohort import StoredCohort
from ..store.model import StoredModel
from ..store.study import StoredStudy
from .cohort_writing import finish_cohort, new_cohort, store_heart, write_contents

MODES_PER_PART = 4
_PREVIEW_SD = 1.5  # a preview's moves are taken between this many standard deviations on either side


def mode_directions(model: StoredModel) -> dict[str, Code]:
    """Each part's strongest modes, by names such as "lv 1"."""
    directions: dict[str, Code] = {}
    for part in model.layout.rows:
        strongest = model.generator.part_modes(part)[:MODES_PER_PART]
        directions |= {f"{part} {number}": mode for number, mode in enumerate(strongest, start=1)}
    return directions


def linear_preview(model: StoredModel) -> tuple[Points, dict[str, Points]]:
    """The average heart, and how far one standard deviation of each mode moves it: enough for live sliders."""
    moves = {}
    for name, direction in mode_directions(model).items():
        ahead = model.shapes.welded(_PREVIEW_SD * direction)
        back = model.shapes.welded(-_PREVIEW_SD * direction)
        moves[name] = (ahead - back) / (2 * _PREVIEW_SD)
    return model.shapes.welded(np.zeros(model.generator.size)), moves


def along_modes(model: StoredModel, modes: Mapping[str, float], out: str | Path | None) -> StoredCohort:
    directions = mode_directions(model)
    code = np.zeros(model.generator.size)
    for name, deviations in modes.items():
        if name not in directions:
            raise unknown_name(name, "a mode", directions)
        code += deviations * directions[name]
    assumed = [part for part, count in model.info.subjects_by_part.items() if count < LEAST_SUBJECTS]
    assumed += model.atlas.anatomy.unseen_walls(set(model.layout.rows) - set(assumed), model.measurements)
    stated = {name: float(deviations) for name, deviations in modes.items()}
    return _single(model, "explored", model.shapes.welded(code), assumed, out, modes=stated)


def from_donors(
    model: StoredModel, study: StoredStudy, donors: Mapping[str, str], out: str | Path | None
) -> StoredCohort:
    study.check_atlas(model)
    layout = model.layout
    parts = model.generator.decode(np.zeros((1, model.generator.size)))[0]
    assumed = [part for part in layout.rows if part not in donors]
    for part, subject_id in donors.items():
        subject = study.subject(subject_id)
        if part not in layout.rows:
            raise unknown_name(part, "a part", layout.rows)
        if part not in subject.parts:
            raise InputError(f"'{subject_id}' does not show {part}. Choose another subject for that part.")
        points, observed = study.positions(subject)
        frame = PartFrame(layout, part)
        pose = frame.pose(points[layout.vertices], observed[layout.vertices])
        parts[frame.rows] = pose(points[layout.vertices[frame.rows]])
        assumed += model.atlas.anatomy.unseen_walls([part], subject.figures)
    return _single(model, "chimaera", model.shapes.joined(parts), assumed, out, donors=list(donors))


def _single(
    model: StoredModel,
    heart_id: str,
    points: Points,
    assumed: list[str],
    out: str | Path | None,
    *,
    modes: dict[str, float] | None = None,
    donors: list[str] | None = None,
) -> StoredCohort:
    """A cohort of one heart."""
    atlas = model.atlas
    valid = model.shapes.validated(points)
    if valid is None:
        raise InputError(
            "No valid heart has this shape. Choose values nearer the average, or parts more alike in size."
        )

    def fill(folder: Path) -> None:
        with new_cohort(folder, atlas, overwrite=False) as draft:
            entry = store_heart(draft, heart_id, atlas.mesh.moved_to(valid.points), atlas)
            provenance = write_contents(draft, model, [replace(entry, described={"assumed": " ".join(assumed)})])
            finish_cohort(
                draft, replace(provenance, modes=modes, donors=donors, redraws=0, untangled=int(valid.repaired))
            )

    return StoredCohort.made(out, fill)
