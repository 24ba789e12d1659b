"""Ways of drawing a code."""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array

SAMPLINGS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "population": lambda rng, size: rng.standard_normal(size),
    "uniform": lambda rng, size: rng.uniform(-2, 2, size),  # the paper's; a seventh wider than the population
}
