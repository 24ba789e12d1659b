"""How to train."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..anatomy.layout import DEFAULT_RESOLUTION
from ..runtime.progress import Progress, silent

PAPER_EPOCHS = 600  # of the generator
PAPER_GENERATED_EXAMPLES = 1600  # that the composition networks learn from
_PAPER_BATCH = 16  # shapes, for the generator
_PAPER_COMPOSITION_BATCH = 4  # shapes
_PAPER_REAL_EPOCHS = 100  # of a composition network, on real parts
_PAPER_GENERATED_EPOCHS = 200  # of a composition network, on generated parts


# A model's description holds `Schedule` and `Settings`, and is read by their annotations, which must exist at run time.
@dataclass(frozen=True)
class Schedule:
    """How long and how fast one network learns."""

    steps: int
    batch: int
    rate: float
    pretraining: float = 0.0  # the share of a composition network's steps that use real parts


@dataclass(frozen=True)
class Settings:
    """All that decides what is learnt from given subjects."""

    seed: int
    resolution: int  # vertices that the generators see
    generator: Schedule
    similarity: Schedule
    non_rigid: Schedule
    published: bool  # as in the paper: a constant rate, no augmentation, no early stop, codes from the encoder alone

    def with_steps(self, steps: int) -> "Settings":
        """Shortens or lengthens every schedule alike, so that the generator's has `steps`."""
        factor = steps / self.generator.steps
        return replace(
            self,
            generator=_scaled(self.generator, factor),
            similarity=_scaled(self.similarity, factor),
            non_rigid=_scaled(self.non_rigid, factor),
        )


def _scaled(schedule: Schedule, factor: float) -> Schedule:
    steps = round(schedule.steps * factor)
    return replace(schedule, steps=max(steps, 1))


def _default(subjects: int, vertices: int) -> Settings:
    return Settings(
        seed=0,
        resolution=DEFAULT_RESOLUTION,
        generator=Schedule(steps=1500, batch=8, rate=2e-3),
        similarity=Schedule(steps=750, batch=4, rate=2e-3, pretraining=1 / 3),
        non_rigid=Schedule(steps=900, batch=4, rate=2e-3, pretraining=1 / 3),
        published=False,
    )


def _paper(subjects: int, vertices: int) -> Settings:
    generator_steps = PAPER_EPOCHS * math.ceil(subjects / _PAPER_BATCH)
    real_steps = _PAPER_REAL_EPOCHS * math.ceil(subjects / _PAPER_COMPOSITION_BATCH)
    generated_steps = _PAPER_GENERATED_EPOCHS * PAPER_GENERATED_EXAMPLES // _PAPER_COMPOSITION_BATCH
    composition_steps = real_steps + generated_steps
    composition = Schedule(
        steps=composition_steps,
        batch=_PAPER_COMPOSITION_BATCH,
        rate=5e-4,
        pretraining=real_steps / composition_steps,
    )
    return Settings(
        seed=0,
        resolution=vertices,
        generator=Schedule(steps=generator_steps, batch=_PAPER_BATCH, rate=1e-4),
        similarity=composition,
        non_rigid=composition,
        published=True,
    )


# Each preset is given the number of subjects, and the number of the atlas's vertices.
PRESETS: dict[str, Callable[[int, int], Settings]] = {"default": _default, "paper": _paper}


@dataclass(frozen=True)
class Run:
    """One training: its settings and its surroundings."""

    settings: Settings
    device: str = "auto"
    progress: Progress = silent
    checkpoints: Path | None = None  # a folder that belongs to exactly these subjects and settings

    def within(self, name: str) -> "Run":
        """The same run, with its checkpoints in a subfolder."""
        if self.checkpoints is None:
            return self
        return replace(self, checkpoints=self.checkpoints / name)
