"""The paper's measures of a shape model."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import gaussian_kde

from ..runtime.arrays import Array

F1_THRESHOLDS_MM = (1, 2)


def f1_scores(predicted: Array, true: Array) -> list[float]:
    """At each threshold: the harmonic mean of the shares of either point set that lie that near the other."""
    limit = max(F1_THRESHOLDS_MM)
    gaps = [
        KDTree(b, balanced_tree=False).query(a, distance_upper_bound=limit)[0]
        for a, b in ((predicted, true), (true, predicted))
    ]
    shares = np.array([[(own < threshold).mean() for own in gaps] for threshold in F1_THRESHOLDS_MM])
    scores: list[float] = (2 * shares.prod(axis=1) / np.maximum(shares.sum(axis=1), 1e-12)).tolist()
    return scores


def acceptance_interval(mean: float, deviation: float, mode: float) -> tuple[float, float]:
    """M ± 2B with B² = σ² + (M − μ)². By Chebyshev's inequality it holds at least 75% of the population."""
    reach = 2 * float(np.hypot(deviation, mode - mean))
    return mode - reach, mode + reach


def acceptance_rate(virtual: Array, real: Array) -> float:
    """The share of `virtual` values in the real ones' interval, whose mode is that of a Scott-bandwidth density."""
    grid = np.linspace(real.min(), real.max(), 512)
    low, high = acceptance_interval(real.mean(), real.std(ddof=1), grid[gaussian_kde(real)(grid).argmax()])
    return float(((virtual >= low) & (virtual <= high)).mean())
