"""Training a model on studies. This imports neither VTK, SimpleITK nor libigl, which GPU hosts often lack."""

import hashlib
import math
import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..anatomy.description import Anatomy
from ..anatomy.layout import Layout
from ..models.choice import choose_generator
from ..models.interface import AUTO, Generator, generator_class
from ..models.linear.free import FreeShapes
from ..models.parts import LEAST_SUBJECTS, TrainingShapes
from ..models.settings import PRESETS, Run, Settings
from ..runtime.arrays import Array, Mask, Points
from ..runtime.errors import InputError
from ..runtime.names import unknown_name
from ..runtime.outputs import check_output, claimed
from ..runtime.progress import Progress, Update
from ..runtime.version import __version__
from ..sampling.covariate_choice import SOURCE, Choice, choose_covariates
from ..sampling.groups import Population
from ..store.descriptions import ModelInfo, SeenRange
from ..store.model import StoredModel, write_model
from ..store.study import Studies, open_studies
from ..store.subject_record import SubjectRecord
from .borrowing import ENOUGH_SUBJECTS, borrowed_for, can_borrow
from .populating import population_of
from .training_set import Patient, digest_of_all, distinct_sources, without_repeats

_LEAST_RESOLUTION = 500
_CHECKPOINTS = "checkpoints"


class _Learnt(NamedTuple):
    info: ModelInfo
    generator: Generator
    composer: dict[str, Array] | None  # the weights of the composition networks
    population: Population


def train(
    studies: Studies,
    *,
    generator: str,
    out: str | Path | None,
    device: str,
    seed: int,
    preset: str,
    steps: int | None,
    resolution: int | None,
    include_review: bool,
    covariates: str | Iterable[str] | None,
    note: str,
    overwrite: bool,
    progress: Progress,
) -> StoredModel:
    if generator != AUTO:
        generator_class(generator)  # refuse an unknown name before any work
    if out:
        check_output(Path(out), StoredModel.MARKER, overwrite)
    members = members_of(studies, include_review)
    settings = settings_for(members, preset, seed, steps, resolution)
    sources, source_notes = distinct_sources(members)
    records = [member.subject for member in members]
    described = [{SOURCE: source} | record.covariates for source, record in zip(sources, records, strict=True)]
    covariate_choice = choose_covariates(described, [record.units for record in records], covariates)
    subjects = subjects_of(members, settings)

    def fill(folder: Path) -> None:
        with claimed(folder) as work:
            check_output(folder, StoredModel.MARKER, overwrite)
            for study in dict.fromkeys(member.study for member in members):
                study.warn_of_old_votes(progress)
            for text in (*source_notes, str(covariate_choice)):
                progress(Update(text))
            checkpoints = work / _CHECKPOINTS / run_key(members, settings) if out else None
            run = Run(settings, device, progress, checkpoints)
            learnt = _learn(members, subjects, covariate_choice, generator, run)
            info = replace(learnt.info, note=note)
            write_model(folder, info, learnt.generator, learnt.composer, learnt.population, overwrite)
            shutil.rmtree(work / _CHECKPOINTS, ignore_errors=True)

    return StoredModel.made(out, fill)


def _learn(members: list[Patient], real: TrainingShapes, covariates: Choice, name: str, run: Run) -> _Learnt:
    """`name` is the generator's, or `auto`."""
    progress = run.progress
    atlas = real.layout.atlas
    progress(Update(f"Learning from {len(real)} subjects, {real.complete.sum()} of them complete"))
    reason = ""
    if name == AUTO:
        name, reason = choose_generator(real, run)
        progress(Update(reason))

    borrowed = _borrowed_hearts(real, name, run)
    subjects = real.joined(TrainingShapes.of(real.layout, borrowed)) if borrowed else real
    generator, composer = _trained(name, subjects, run)
    couplings = [f"{first}-{second}" for first, second in subjects.unseen_couplings()]
    if couplings:
        progress(Update(f"Too few subjects show {', '.join(couplings)} together: these couplings come from the prior"))

    # The paper's generators are drawn from as they are. Ours lets each group have modes of its own.
    free = FreeShapes(real.layout) if name == "tapered" else None
    records = [member.subject for member in members]
    borrowed_shapes = [points for points, _ in borrowed]
    population = population_of(generator, real, records, covariates.of_subjects, borrowed_shapes, free)
    strays = len(real) - sum(group.subjects for group in population.groups)
    if strays:
        progress(
            Update(f"Cohorts will not stand for {strays} of the subjects, whose sources are too small for a group")
        )

    info = ModelInfo(
        generator=name,
        choice=reason,
        note="",
        subjects=len(real),
        subjects_by_part=_counts_by_part(real),
        borrowed_hearts=len(borrowed),
        couplings_from_prior=couplings,
        covariates=covariates.taken,
        measurements=_seen_ranges(records, atlas.anatomy),
        training_set=digest_of_all(members),
        settings=run.settings,
        version=__version__,
        has_body_size=any(map(population.has_area, population.groups)),
        fingerprint="",
        atlas=atlas.fingerprint,
    )
    return _Learnt(info, generator, composer, population)


def _counts_by_part(subjects: TrainingShapes) -> dict[str, int]:
    return dict(zip(subjects.layout.rows, subjects.parts_shown.sum(axis=0).tolist(), strict=True))


def _borrowed_hearts(real: TrainingShapes, generator: str, run: Run) -> list[tuple[Points, Mask]]:
    counts = _counts_by_part(real)
    # The paper's methods learn from the subjects alone, as far as they can.
    if generator == "pca" or (run.settings.published and min(counts.values()) >= LEAST_SUBJECTS):
        return []
    borrowed = borrowed_for(real)
    if borrowed:
        rare = ", ".join(f"{part} ({count})" for part, count in counts.items() if count < ENOUGH_SUBJECTS)
        run.progress(Update(f"Few subjects show {rare}, so the bundled model lends its knowledge of their shapes"))
    return borrowed


def _trained(name: str, subjects: TrainingShapes, run: Run) -> tuple[Generator, dict[str, Array] | None]:
    """A generator, and the weights of the networks that compose its parts if they come apart."""
    kind = generator_class(name)
    if kind.assembled:
        if run.device == "cuda":
            run.progress(Update(f"Running on the CPU: {name} has no network"))
        return kind.train(subjects, run), None

    from ..models.composition.composer import Composer  # these bring in torch
    from ..models.networks.autoencoders import IndependentGenerator

    generator = kind.train(subjects, run)
    composer = Composer.trained(generator, subjects, run).arrays()
    if isinstance(generator, IndependentGenerator) and not run.settings.published:
        generator.match_spread(subjects)
    return generator, composer


def _seen_ranges(subjects: list[SubjectRecord], anatomy: Anatomy) -> dict[str, SeenRange]:
    ranges = {}
    for name in anatomy.recipes:
        values = [subject.figures[name] for subject in subjects if name in subject.figures]
        if len(values) >= LEAST_SUBJECTS:
            low = _rounded(min(values), math.floor)
            high = _rounded(max(values), math.ceil)
            ranges[name] = SeenRange(n=len(values), min=low, max=high)
    return ranges


def _rounded(value: float, direction: Callable[[float], int]) -> float:
    """To two figures, so that it is no subject's own."""
    step = 10.0 ** (math.floor(math.log10(abs(value) or 1)) - 1)
    return round(direction(value / step) * step, 9)


def members_of(studies: Studies, include_review: bool) -> list[Patient]:
    """The subjects to train on. Too few are refused."""
    opened = open_studies(studies)
    if not opened:
        raise InputError("No study was given. Register some subjects first.")
    first = opened[0]
    usable = []
    for study in opened:
        study.check_atlas(first)
        usable += [Patient(study, subject) for subject in study.usable(include_review=include_review)]
    members = without_repeats(usable)

    counts = {part: sum(part in member.subject.parts for member in members) for part in first.atlas.anatomy.parts}
    scarce = [f"{part} ({count})" for part, count in counts.items() if count < LEAST_SUBJECTS]
    may_borrow = can_borrow(first.atlas)
    if scarce and (len(scarce) == len(counts) or not may_borrow):
        remedy = f"{'Some' if may_borrow else 'Each'} part needs {LEAST_SUBJECTS}: register more."
        raise InputError(f"{first.path}: too few usable subjects show {', '.join(scarce)}. {remedy}")
    return members


def settings_for(members: list[Patient], preset: str, seed: int, steps: int | None, resolution: int | None) -> Settings:
    if preset not in PRESETS:
        raise unknown_name(preset, "a preset", PRESETS)
    _check_at_least("seed", seed, 0)
    _check_at_least("steps", steps, 1)
    _check_at_least("resolution", resolution, _LEAST_RESOLUTION)
    vertex_count = len(members[0].study.atlas.mesh.points)
    settings = PRESETS[preset](len(members), vertex_count)
    settings = replace(settings, seed=int(seed), resolution=int(resolution or settings.resolution))
    return settings.with_steps(steps) if steps else settings


def _check_at_least(name: str, value: int | None, least: int) -> None:
    if value is not None and value < least:
        raise InputError(f"The {name} cannot be {value}. Use {least} or more.")


def subjects_of(members: list[Patient], settings: Settings) -> TrainingShapes:
    layout = Layout.of(members[0].study.atlas, settings.resolution)
    return TrainingShapes.of(layout, (study.positions(subject) for study, subject in members))


def run_key(members: list[Patient], *settings: object) -> str:
    """Equal only for runs that would do the same."""
    signatures = [member.subject.signature for member in members]
    return hashlib.sha256(repr([__version__, settings, signatures]).encode()).hexdigest()[:16]
