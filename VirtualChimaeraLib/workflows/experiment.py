"""The paper's experiments on any studies."""

import shutil
from pathlib import Path
from typing import Any

from ..evaluation.folds import FOLDS, METHODS, assign_folds, run_fold
from ..evaluation.tables import make_tables, to_markdown
from ..evaluation.trial import RealShape
from ..models.parts import LEAST_SUBJECTS
from ..models.settings import Run
from ..runtime.archive import read_description, write_description
from ..runtime.errors import InputError
from ..runtime.files import replacing
from ..runtime.outputs import check_output, claimed, result_folder
from ..runtime.progress import Progress, console
from ..store.study import Studies
from .training import members_of, run_key, settings_for, subjects_of

MARKER = "experiment.json"


def experiment(
    studies: Studies,
    *,
    out: str | Path,
    samples: int = 100,
    device: str = "auto",
    seed: int = 0,
    preset: str = "default",
    steps: int | None = None,
    resolution: int | None = None,
    progress: Progress = console,
) -> dict[str, Any]:
    """Write Tables I to IV to `out`/tables.md, and return them. Starting it again resumes it.

    If every subject is complete, the partial data are emulated as in the paper; otherwise they are the real ones.
    """
    members, folder = members_of(studies, include_review=False), Path(out)
    settings = settings_for(members, preset, seed, steps, resolution)
    subjects, key = subjects_of(members, settings), run_key(members, settings, samples)
    folds = assign_folds(subjects, [f"{study.path} {subject.source}" for study, subject in members], seed)
    if samples < 2 or any(subjects.complete[folds != fold].sum() < LEAST_SUBJECTS for fold in range(FOLDS)):
        raise InputError("The experiment needs 5 complete subjects and 2 samples. Register more subjects.")
    if not (folder / MARKER).is_file():
        check_output(folder, MARKER, overwrite=False)
    with claimed(folder) as work:
        if not (folder / MARKER).is_file():
            with result_folder(folder, MARKER, overwrite=False, ledger=False) as draft:
                write_description(draft / MARKER, "experiment", {"key": key})
        if read_description(folder / MARKER, "experiment", {"key": str})["key"] != key:
            raise InputError(f"{folder}: holds an experiment with other subjects or settings. Choose another folder.")

        results = []
        for fold in range(FOLDS):
            unseen = [(index, *member) for index, member in enumerate(members) if folds[index] == fold]
            truths = [RealShape(str(index), *study.positions(subject)) for index, study, subject in unseen]
            run = Run(settings, device, progress, work / "checkpoints" / str(fold))
            results.append(run_fold(subjects[folds != fold], truths, samples, run, folder / f"fold-{fold + 1}"))
        shutil.rmtree(work / "checkpoints", ignore_errors=True)

        names = results[0]["pca"]["population"]["measurements"][0]
        tables = make_tables(
            results, {name: [s.figures[name] for _, s in members if name in s.figures] for name in names}
        )
        sizes = {method: [result[method]["size"] for result in results] for method in METHODS}
        method = (
            f"{len(subjects)} subjects, {subjects.complete.sum()} of them complete, in {FOLDS} folds. "
            f"Each autoencoder trained for up to {settings.generator.steps} steps of batch {settings.generator.batch}, "
            f"and the composition networks for {settings.similarity.steps} and {settings.non_rigid.steps}. "
            f"Each fold drew {samples} shapes a method and sampling. "
            f"pca kept {', '.join(map(str, sizes['pca']))} modes. Bold is better than pca (p < 0.05).\n"
        )
        with replacing(folder / "tables.md") as draft:
            draft.write_text(method + to_markdown(tables), encoding="utf-8")
        write_description(folder / MARKER, "experiment", {"key": key, "sizes": sizes, "tables": tables})
        return tables
