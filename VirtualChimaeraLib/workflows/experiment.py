"""The paper's experiments on any studies."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..evaluation.folds import BASELINE, FOLDS, METHODS, assign_folds, run_fold
from ..evaluation.paper_tables import Table, make_tables, to_markdown
from ..evaluation.results import FoldResult
from ..evaluation.trial import RealShape
from ..models.parts import LEAST_SUBJECTS, TrainingShapes
from ..models.settings import Run, Settings
from ..runtime.archive import read_description, unpacking, write_description
from ..runtime.arrays import Mask
from ..runtime.errors import InputError
from ..runtime.files import replacing
from ..runtime.outputs import check_output, claimed, result_folder
from ..runtime.progress import Progress
from ..runtime.records import Json, from_json, optional, to_json
from ..store.study import StoredStudy, Studies
from ..store.subject_record import SubjectRecord
from .training import members_of, run_key, settings_for, subjects_of

MARKER = "experiment.json"
_KIND = "experiment"
_LEAST_SAMPLES = 2  # for a standard deviation

type _Members = Sequence[tuple[StoredStudy, SubjectRecord]]


@dataclass(frozen=True)
class _Description:
    """The contents of experiment.json. Until the experiment ends, it has only its key."""

    key: str  # a digest of the subjects and the settings
    sizes: dict[str, list[int]] | None = optional()  # of each method's code, in each fold
    tables: dict[str, Table] | None = optional()


def experiment(
    studies: Studies,
    *,
    out: str | Path,
    samples: int,
    device: str,
    seed: int,
    preset: str,
    steps: int | None,
    resolution: int | None,
    progress: Progress,
) -> dict[str, Json]:
    """Write Tables I to IV to `out`/tables.md, and return them. Starting it again resumes it.

    If every subject is complete, the partial data are emulated as in the paper; otherwise they are the real ones.
    """
    folder = Path(out)
    members = members_of(studies, include_review=False)
    settings = settings_for(members, preset, seed, steps, resolution)
    subjects = subjects_of(members, settings)
    key = run_key(members, settings, samples)
    sources = [f"{study.path} {subject.source}" for study, subject in members]
    folds = assign_folds(subjects, sources, seed)
    fewest_complete = min(subjects.complete[folds != fold].sum() for fold in range(FOLDS))
    if samples < _LEAST_SAMPLES or fewest_complete < LEAST_SUBJECTS:
        raise InputError("The experiment needs 5 complete subjects and 2 samples. Register more subjects.")
    if not (folder / MARKER).is_file():
        check_output(folder, MARKER, overwrite=False)

    with claimed(folder) as work:
        _start_or_resume(folder, key)
        checkpoints = work / "checkpoints"
        results = []
        for fold in range(FOLDS):
            is_unseen = folds == fold
            truths = _real_shapes(members, is_unseen)
            run = Run(settings, device, progress, checkpoints / str(fold))
            results.append(run_fold(subjects[~is_unseen], truths, samples, run, folder / f"fold-{fold + 1}"))
        shutil.rmtree(checkpoints, ignore_errors=True)

        tables = make_tables(results, _real_measurements(members, results[0]))
        sizes = {method: _code_sizes(results, method) for method in METHODS}
        introduction = _method_in_words(subjects, settings, samples, sizes[BASELINE])
        with replacing(folder / "tables.md") as draft:
            draft.write_text(introduction + to_markdown(tables), encoding="utf-8")
        write_description(folder / MARKER, _KIND, to_json(_Description(key, sizes, tables)))
        return to_json(tables)


def _start_or_resume(folder: Path, key: str) -> None:
    marker = folder / MARKER
    if not marker.is_file():
        with result_folder(folder, MARKER, overwrite=False, ledger=False) as draft:
            write_description(draft / MARKER, _KIND, to_json(_Description(key)))
    with unpacking(marker, _KIND):
        started = from_json(_Description, read_description(marker, _KIND))
    if started.key != key:
        raise InputError(f"{folder}: holds an experiment with other subjects or settings. Choose another folder.")


def _real_shapes(members: _Members, is_chosen: Mask) -> list[RealShape]:
    """They go by their places among the members, because two studies may use the same id."""
    shapes = []
    for index, (study, subject) in enumerate(members):
        if is_chosen[index]:
            points, observed = study.positions(subject)
            shapes.append(RealShape(str(index), points, observed))
    return shapes


def _real_measurements(members: _Members, result: FoldResult) -> dict[str, list[float]]:
    """The subjects' own values of all that a fold measured on its shapes."""
    first_shape = result.methods[BASELINE].draws("population").measurements[0]
    values = {}
    for name in first_shape:
        values[name] = [subject.figures[name] for _, subject in members if name in subject.figures]
    return values


def _code_sizes(results: Sequence[FoldResult], method: str) -> list[int]:
    return [result.methods[method].size for result in results]


def _method_in_words(subjects: TrainingShapes, settings: Settings, samples: int, pca_sizes: list[int]) -> str:
    modes = ", ".join(str(size) for size in pca_sizes)
    return (
        f"{len(subjects)} subjects, {subjects.complete.sum()} of them complete, in {FOLDS} folds. "
        f"Each autoencoder trained for up to {settings.generator.steps} steps of batch {settings.generator.batch}, "
        f"and the composition networks for {settings.similarity.steps} and {settings.non_rigid.steps}. "
        f"Each fold drew {samples} shapes a method and sampling. "
        f"pca kept {modes} modes. Bold is better than pca (p < 0.05).\n"
    )
