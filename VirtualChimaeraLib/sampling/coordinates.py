"""Ways of drawing standardised coordinates.

Each is given the cohort's seed, the member's index, the member's random generator and the number of coordinates.
"""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Values

EXTREMES = "extremes:"  # followed by a measurement
_UNIFORM_REACH_SD = 2
_LEAST_TAIL = 1e-6  # keeps a quantile of 0 or 1 from becoming infinite


def _standard_normal(seed: int, index: int, rng: np.random.Generator, size: int) -> Values:
    return rng.standard_normal(size)


def _uniform(seed: int, index: int, rng: np.random.Generator, size: int) -> Values:
    """The paper's way, which is a seventh wider than the population."""
    return rng.uniform(-_UNIFORM_REACH_SD, _UNIFORM_REACH_SD, size)


def _space_filling(seed: int, index: int, rng: np.random.Generator, size: int) -> Values:
    """A scrambled Sobol sequence: its first 2ᵏ members fall one in each 2ᵏ-quantile of every coordinate."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    sequence = qmc.Sobol(size, seed=seed)
    if index:
        sequence.fast_forward(index)
    quantiles = sequence.random(1)[0]
    return ndtri(quantiles.clip(_LEAST_TAIL, 1 - _LEAST_TAIL))


SAMPLINGS: dict[str, Callable[[int, int, np.random.Generator, int], Values]] = {
    "population": _standard_normal,
    "uniform": _uniform,
    "space-filling": _space_filling,
}
