"""Ways of drawing standardised coordinates: each is given the cohort's seed, a member's index and its generator."""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array

EXTREMES = "extremes:"  # followed by a measurement


def _space_filling(seed: int, index: int, rng: np.random.Generator, size: int) -> Array:
    """A scrambled Sobol sequence: its first 2ᵏ members fall one in each 2ᵏ-quantile of every coordinate."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    sequence = qmc.Sobol(size, seed=seed)
    return ndtri((sequence.fast_forward(index) if index else sequence).random(1)[0].clip(1e-6, 1 - 1e-6))


SAMPLINGS: dict[str, Callable[[int, int, np.random.Generator, int], Array]] = {
    "population": lambda seed, index, rng, size: rng.standard_normal(size),
    "uniform": lambda seed, index, rng, size: rng.uniform(-2, 2, size),  # the paper's; a seventh wider
    "space-filling": _space_filling,
}
