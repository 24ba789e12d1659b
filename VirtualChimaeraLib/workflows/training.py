"""Training a model on studies. This imports neither VTK, SimpleITK nor libigl, which GPU hosts often lack."""

import hashlib
import math
import shutil
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

from .. import __version__
from ..anatomy.description import Anatomy
from ..anatomy.layout import Layout
from ..inputs.fingerprints import digest_of
from ..models.choice import choose_generator
from ..models.interface import AUTO, Generator, generator_class
from ..models.linear.free import FreeShapes
from ..models.parts import LEAST_SUBJECTS, TrainingShapes
from ..models.settings import PRESETS, Run, Settings
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..runtime.outputs import check_output, claimed
from ..runtime.progress import Progress, Update, console
from ..sampling.covariate_choice import SOURCE, Choice, choose_covariates
from ..sampling.groups import Population
from ..store.model import Model, write_model
from ..store.study import Studies, Study, load_studies
from ..store.subject_record import SubjectRecord
from .borrowing import ENOUGH_SUBJECTS, borrowed_for, can_borrow
from .populating import population_of
from .training_set import without_repeats

_LEAST_RESOLUTION = 500
_CHECKPOINTS = "checkpoints"


def train(
    studies: Studies,
    *,
    generator: str = AUTO,
    out: str | Path | None = None,
    device: str = "auto",
    seed: int = 0,
    preset: str = "default",
    steps: int | None = None,
    resolution: int | None = None,
    include_review: bool = False,
    covariates: str | Iterable[str] | None = None,
    note: str = "",
    overwrite: bool = False,
    progress: Progress = console,
) -> Model:
    """Learn a population from the `ok` subjects of one or more studies. `note` is shown to the model's users.

    `covariates`, such as "age,sex" or "none", are what cohorts can later be asked for, beside the source. By default
    they are the columns that can describe a group, and none that looks like names, free text, dates or record numbers.

    A run that was stopped resumes from its checkpoints when it is started again with the same `out`.
    """
    if generator != AUTO:
        generator_class(generator)  # refuse an unknown name before any work
    if out:
        check_output(Path(out), Model.MARKER, overwrite)
    members = members_of(studies, include_review)
    settings = settings_for(members, preset, seed, steps, resolution)
    sources, notes = _distinct_sources(members)
    described = [{SOURCE: sources[study, s.source]} | s.covariates for study, s in members]
    choice = choose_covariates(described, [subject.units for _, subject in members], covariates)
    subjects = subjects_of(members, settings)

    def fill(folder: Path) -> None:
        with claimed(folder) as work:
            check_output(folder, Model.MARKER, overwrite)
            for study in dict.fromkeys(study for study, _ in members):
                study.warn_of_old_votes(progress)
            for text in (*notes, str(choice)):
                progress(Update(text))
            run = Run(settings, device, progress, work / _CHECKPOINTS / run_key(members, settings) if out else None)
            write_model(folder, *_learn(members, subjects, choice, generator, note, run), overwrite)
            shutil.rmtree(work / _CHECKPOINTS, ignore_errors=True)

    return Model.made(out, fill)


def _learn(
    members: list[tuple[Study, SubjectRecord]],
    real: TrainingShapes,
    covariates: Choice,
    generator: str,
    note: str,
    run: Run,
) -> tuple[dict[str, Any], Generator, dict[str, Array] | None, Population]:
    """The model's description, its generator, its composition networks, and its population."""
    settings, progress, records = run.settings, run.progress, [subject for _, subject in members]
    progress(Update(f"Learning from {len(real)} subjects, {real.complete.sum()} of them complete"))
    by_part = dict(zip(real.layout.rows, real.parts_shown.sum(axis=0).tolist(), strict=True))

    choice = ""
    if generator == AUTO:
        generator, choice = choose_generator(real, run)
        progress(Update(choice))
    # The paper's methods learn from the subjects alone, as far as they can.
    is_plain = generator == "pca" or (settings.published and min(by_part.values()) >= LEAST_SUBJECTS)
    borrowed = [] if is_plain else borrowed_for(real)
    subjects = real.joined(TrainingShapes.of(real.layout, borrowed)) if borrowed else real
    if borrowed:
        rare = ", ".join(f"{part} ({shown})" for part, shown in by_part.items() if shown < ENOUGH_SUBJECTS)
        progress(Update(f"Few subjects show {rare}, so the bundled model lends its knowledge of their shapes"))
    kind, composer = generator_class(generator), None
    if kind.assembled and run.device == "cuda":
        progress(Update(f"Running on the CPU: {generator} has no network"))
    trained = kind.train(subjects, run)
    if not kind.assembled:
        from ..models.composition.composer import Composer
        from ..models.networks.generators import IndependentGenerator

        composer = Composer.trained(trained, subjects, run).arrays()
        if isinstance(trained, IndependentGenerator) and not settings.published:
            trained.match_spread(subjects)
    couplings = [f"{a}-{b}" for a, b in subjects.unseen_couplings()]
    if couplings:
        progress(Update(f"Too few subjects show {', '.join(couplings)} together: these couplings come from the prior"))
    description = {
        "generator": generator,
        "choice": choice,
        "note": note,
        "subjects": len(real),
        "subjects_by_part": by_part,
        "borrowed_hearts": len(borrowed),
        "couplings_from_prior": couplings,
        "covariates": covariates.taken,
        **facts_about(records, subjects.layout.atlas.anatomy),
        "settings": asdict(settings),
        "version": __version__,
    }
    # The paper's generators are drawn from as they are. Ours lets each group have modes of its own.
    free = FreeShapes(real.layout) if generator == "tapered" else None
    population = population_of(trained, real, records, covariates.of_subjects, [own for own, _ in borrowed], free)
    if strays := len(real) - sum(group.subjects for group in population.groups):
        progress(
            Update(f"Cohorts will not stand for {strays} of the subjects, whose sources are too small for a group")
        )
    description["has_body_size"] = any(map(population.has_area, population.groups))
    return description, trained, composer, population


def _distinct_sources(members: list[tuple[Study, SubjectRecord]]) -> tuple[dict[tuple[Study, str], str], list[str]]:
    """Each source's name in the model, and a note for each that changes.

    Every study numbers its unnamed sources from 1, so two of one number are one source only if they were one place.
    """
    sources = list(dict.fromkeys((study, subject.source) for study, subject in members))
    spare = (name for n in count(1) if (name := f"source {n}") not in {source for _, source in sources})
    names, by_place, notes = dict[tuple[Study, str], str](), dict[str, str](), []
    for study, source in sources:
        places = [place for place, name in study.description["source_names"].items() if name == source]
        name = next((by_place[place] for place in places if place in by_place), "")
        if not name:
            name = next(spare) if places and source in names.values() else source
        if name != source:
            notes.append(f"{source} of {study.path} is {name} in the model")
        names[study, source] = name
        by_place |= dict.fromkeys(places, name)
    return names, notes


def facts_about(subjects: list[SubjectRecord], anatomy: Anatomy) -> dict[str, Any]:
    """What requests and reports need to know about the training subjects."""
    shown = {name: [s.figures[name] for s in subjects if name in s.figures] for name in anatomy.recipes}
    return {
        "measurements": {
            name: {"n": len(own), "min": _rounded(min(own), math.floor), "max": _rounded(max(own), math.ceil)}
            for name, own in shown.items()
            if len(own) >= LEAST_SUBJECTS
        },
        "training_set": digest_of(subject.fingerprint for subject in subjects),
    }


def _rounded(value: float, direction: Callable[[float], int]) -> float:
    """To two figures, so that it is no subject's own."""
    step = 10.0 ** (math.floor(math.log10(abs(value) or 1)) - 1)
    return round(direction(value / step) * step, 9)


def members_of(studies: Studies, include_review: bool) -> list[tuple[Study, SubjectRecord]]:
    opened = load_studies(studies)
    if not opened:
        raise InputError("No study was given. Register some subjects first.")
    for study in opened:
        study.check_atlas(opened[0])
    members = without_repeats([(own, s) for own in opened for s in own.usable(include_review=include_review)])
    counts = {part: sum(part in subject.parts for _, subject in members) for part in opened[0].atlas.anatomy.parts}
    scarce = [f"{part} ({count})" for part, count in counts.items() if count < LEAST_SUBJECTS]
    lends = can_borrow(opened[0].atlas)
    if scarce and (len(scarce) == len(counts) or not lends):
        remedy = f"{'Some' if lends else 'Each'} part needs {LEAST_SUBJECTS}: register more."
        raise InputError(f"{opened[0].path}: too few usable subjects show {', '.join(scarce)}. {remedy}")
    return members


def settings_for(
    members: list[tuple[Study, SubjectRecord]], preset: str, seed: int, steps: int | None, resolution: int | None
) -> Settings:
    if preset not in PRESETS:
        raise InputError(f"'{preset}' is not a preset. Use one of: {', '.join(PRESETS)}.")
    for name, value, least in (("seed", seed, 0), ("steps", steps, 1), ("resolution", resolution, _LEAST_RESOLUTION)):
        if value is not None and value < least:
            raise InputError(f"The {name} cannot be {value}. Use {least} or more.")
    settings = PRESETS[preset](len(members), len(members[0][0].atlas.mesh.points))
    settings = replace(settings, seed=seed, resolution=resolution or settings.resolution)
    return settings.with_steps(steps) if steps else settings


def subjects_of(members: list[tuple[Study, SubjectRecord]], settings: Settings) -> TrainingShapes:
    layout = Layout.of(members[0][0].atlas, settings.resolution)
    return TrainingShapes.of(layout, (study.positions(subject) for study, subject in members))


def run_key(members: list[tuple[Study, SubjectRecord]], *settings: object) -> str:
    """Equal only for runs that would do the same."""
    return hashlib.sha256(repr([__version__, settings, [s.signature for _, s in members]]).encode()).hexdigest()[:16]
