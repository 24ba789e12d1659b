"""How to train."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..anatomy.layout import DEFAULT_RESOLUTION
from ..runtime.progress import Progress, silent


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    pretraining: float = 0.0  # the share of a composition network's steps that use real parts


@dataclass(frozen=True)
class Settings:
    seed: int
    resolution: int  # vertices that the generators see
    generator: Schedule
    similarity: Schedule
    non_rigid: Schedule
    published: bool  # as in the paper: a constant rate, no augmentation, no early stop, codes from the encoder alone

    def with_steps(self, steps: int) -> "Settings":
        """Every schedule shortened or lengthened alike, to `steps` for the generator."""
        factor = steps / self.generator.steps
        generator, similarity, non_rigid = (
            replace(old, steps=max(round(old.steps * factor), 1))
            for old in (self.generator, self.similarity, self.non_rigid)
        )
        return replace(self, generator=generator, similarity=similarity, non_rigid=non_rigid)


def _default(subjects: int, vertices: int) -> Settings:
    similarity, non_rigid = (Schedule(steps, 4, 2e-3, pretraining=1 / 3) for steps in (750, 900))
    return Settings(0, DEFAULT_RESOLUTION, Schedule(1500, 8, 2e-3), similarity, non_rigid, published=False)


def _paper(subjects: int, vertices: int) -> Settings:
    real, generated = 100 * math.ceil(subjects / 4), 200 * 1600 // 4  # epochs times batches
    composition = Schedule(real + generated, 4, 5e-4, pretraining=real / (real + generated))
    return Settings(
        0, vertices, Schedule(600 * math.ceil(subjects / 16), 16, 1e-4), composition, composition, published=True
    )


# From the numbers of subjects and of the atlas's vertices.
PRESETS: dict[str, Callable[[int, int], Settings]] = {"default": _default, "paper": _paper}


@dataclass(frozen=True)
class Run:
    """One training: its settings and its surroundings."""

    settings: Settings
    device: str = "auto"
    progress: Progress = silent
    checkpoints: Path | None = None  # a folder that belongs to exactly these subjects and settings

    def within(self, name: str) -> "Run":
        return replace(self, checkpoints=self.checkpoints and self.checkpoints / name)
