"""How long and how finely to train."""

from dataclasses import dataclass

from ..atlas.layout import DEFAULT_RESOLUTION


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    resolution: int = DEFAULT_RESOLUTION  # vertices that the networks see
    steps: int = 1500  # of the generator; the composition networks take a share of this
    batch: int = 8
    rate: float = 2e-3
