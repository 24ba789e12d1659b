"""Some of a study's subjects or of a cohort's hearts, as a result of their own.

They are copied, so that whatever is then done with the selection's folder concerns them alone.
"""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from ..pictures.shaded import gallery
from ..runtime.errors import InputError
from ..runtime.outputs import claimed
from ..runtime.tables import write_table
from ..store.cohort import PREVIEW, TABLE, StoredCohort, heart_file
from ..store.study import StoredStudy, names_in_study
from .cohort_writing import PICTURED, finish_cohort, new_cohort
from .editing import summarise
from .registering import new_study


def selected_hearts(cohort: StoredCohort, ids: Sequence[str]) -> StoredCohort:
    _check(ids)
    rows = cohort.written_rows()

    def fill(folder: Path) -> None:
        with new_cohort(folder, cohort.atlas, overwrite=False) as draft:
            for heart_id in ids:
                shutil.copyfile(cohort.file_of(heart_id), heart_file(draft, heart_id))
            write_table(draft / TABLE, [rows[heart_id] for heart_id in ids])
            pictured = {heart_id: cohort.heart(heart_id) for heart_id in ids[:PICTURED]}
            gallery(pictured, cohort.atlas.anatomy).save(draft / PREVIEW)
            selected_from = cohort.info.selected_from or cohort.info.hearts
            finish_cohort(draft, replace(cohort.info, hearts=len(ids), selected_from=selected_from))

    return StoredCohort.made(None, fill)


def selected_subjects(study: StoredStudy, ids: Sequence[str]) -> StoredStudy:
    _check(ids)
    files = [name for subject_id in ids for name in names_in_study(subject_id) if (study.path / name).is_file()]

    def fill(folder: Path) -> None:
        selection = new_study(folder, study.atlas)
        with claimed(folder):
            for name in files:
                (folder / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(study.path / name, folder / name)
            selection.update(replace(study.info, excluded=sorted(study.excluded.intersection(ids))))
            summarise(selection)

    return StoredStudy.made(None, fill)


def chosen_ids(key: slice | Iterable[Any], ids: list[str], id_of: Callable[[Any], str]) -> list[str]:
    """From a slice, or from ids, positions, or one Boolean for each member."""
    if hasattr(key, "columns"):  # a data frame, whose rows are the chosen ones
        raise InputError("A DataFrame chooses nothing by itself. Give its .index.")
    if isinstance(key, slice):
        if isinstance(key.start, str) or isinstance(key.stop, str):
            raise InputError("A slice takes positions. To choose by id, give a list of ids.")
        return ids[key]
    if not isinstance(key, Iterable):
        raise InputError(f"{key!r} chooses nothing. Give an id, a position, a slice or a list.")
    items = list(key)
    if not items or not all(isinstance(item, bool | np.bool_) for item in items):
        return [id_of(item) for item in items]
    if hasattr(key, "loc"):  # a pandas series says for itself whom each Boolean is about, however it was sorted
        return [id_of(name) for name, is_chosen in key.items() if is_chosen]  # type: ignore[attr-defined]
    if len(items) != len(ids):
        raise InputError(f"{len(items)} Booleans cannot choose among {len(ids)}. Give one for each.")
    return list(compress(ids, items))


def _check(ids: Sequence[str]) -> None:
    if not ids:
        raise InputError("The selection is empty. Choose at least one.")
    if len(set(ids)) < len(ids):
        raise InputError("The selection names one of them twice. Choose each once.")
