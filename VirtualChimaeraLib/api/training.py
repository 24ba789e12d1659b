"""Training a model on studies. This imports neither VTK, SimpleITK nor libigl, which GPU hosts often lack."""

import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from .. import __version__
from ..atlas.layout import Layout
from ..generators.interface import generator_class
from ..generators.parts import Subjects
from ..generators.settings import Settings
from ..runtime.errors import InputError
from ..runtime.outputs import check_output
from ..runtime.progress import Progress, Update, console
from .model import Model, write_model
from .study import Study, load_study

LEAST_SUBJECTS = 3  # for each part
_LEAST_RESOLUTION = 500


def train(
    studies: Study | str | Path | Iterable[Study | str | Path],
    *,
    generator: str = "independent",
    out: str | Path | None = None,
    device: str = "auto",
    seed: int = Settings.seed,
    steps: int = Settings.steps,
    resolution: int = Settings.resolution,
    include_review: bool = False,
    note: str = "",
    overwrite: bool = False,
    progress: Progress = console,
) -> Model:
    """Learn a population from the `ok` subjects of one or more studies. `note` is shown to the model's users."""
    if steps < 1 or resolution < _LEAST_RESOLUTION or seed < 0:
        raise InputError(f"Training needs at least 1 step, a resolution of {_LEAST_RESOLUTION} and a seed of 0.")
    if out:
        check_output(Path(out), Model.MARKER, overwrite)
    opened = [load_study(study) for study in ([studies] if isinstance(studies, str | os.PathLike) else studies)]
    subjects = subjects_of(opened, resolution, include_review)
    counts = {part: int(subjects.showing(part).sum()) for part in subjects.layout.rows}
    if scarce := [f"{part} ({count})" for part, count in counts.items() if count < LEAST_SUBJECTS]:
        raise InputError(
            f"{opened[0].path}: too few usable subjects show {', '.join(scarce)}. Each part needs {LEAST_SUBJECTS}: register more."
        )

    from ..composition.composer import Composer
    from ..networks.device import choose_device

    kind, settings = generator_class(generator), Settings(seed=seed, steps=steps, resolution=resolution)
    chosen, sentence = choose_device(device)
    progress(Update(f"{sentence}, with {len(subjects)} subjects"))
    trained = kind.train(subjects, settings, str(chosen), progress)
    composer = Composer.trained(trained, subjects, settings, str(chosen), progress)
    description = {
        "generator": generator,
        "note": note,
        "subjects": len(subjects),
        "subjects_by_part": counts,
        "settings": asdict(settings),
        "device": chosen.type,
        "version": __version__,
    }
    return Model.made(out, lambda folder: write_model(folder, description, trained, composer.arrays(), overwrite))


def subjects_of(studies: list[Study], resolution: int, include_review: bool) -> Subjects:
    if not studies:
        raise InputError("No study was given. Register some subjects first.")
    for study in studies:
        if study.atlas.fingerprint != studies[0].atlas.fingerprint:
            raise InputError(f"{study.path}: its atlas is not that of {studies[0].path}. Register both with one atlas.")
    layout = Layout.of(studies[0].atlas, resolution)
    # One scan may have been registered into several studies.
    members = {s.fingerprint: (study, s) for study in studies for s in study.usable(include_review=include_review)}
    return Subjects.of(layout, (study.positions(subject) for study, subject in members.values()))
