"""The paper's measures of a shape model."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import gaussian_kde

from ..runtime.arrays import Points, Values

F1_THRESHOLDS_MM = (1, 2)
_MODE_CANDIDATES = 512  # evenly spaced values, among which the mode of a density is sought


def f1_scores(predicted: Points, true: Points) -> list[float]:
    """At each threshold: the harmonic mean of the shares of either point set that lie that near the other."""
    to_true_mm = _gaps_mm(predicted, true)
    to_predicted_mm = _gaps_mm(true, predicted)
    scores = []
    for threshold_mm in F1_THRESHOLDS_MM:
        precision = float((to_true_mm < threshold_mm).mean())
        recall = float((to_predicted_mm < threshold_mm).mean())
        total = precision + recall
        scores.append(2 * precision * recall / total if total else 0.0)
    return scores


def _gaps_mm(points: Points, others: Points) -> Values:
    """From each point to the nearest of the others; infinite beyond the largest threshold."""
    tree = KDTree(others, balanced_tree=False)
    distances, _ = tree.query(points, distance_upper_bound=max(F1_THRESHOLDS_MM))
    return distances


def acceptance_interval(mean: float, deviation: float, mode: float) -> tuple[float, float]:
    """M ± 2B with B² = σ² + (M − μ)². By Chebyshev's inequality it holds at least 75% of the population."""
    reach = 2 * float(np.hypot(deviation, mode - mean))
    return mode - reach, mode + reach


def acceptance_rate(virtual: Values, real: Values) -> float:
    """The share of `virtual` values in the real ones' interval, whose mode is that of a Scott-bandwidth density."""
    candidates = np.linspace(real.min(), real.max(), _MODE_CANDIDATES)
    densities = gaussian_kde(real)(candidates)
    mode = candidates[densities.argmax()]
    low, high = acceptance_interval(mean=real.mean(), deviation=real.std(ddof=1), mode=mode)
    is_accepted = (virtual >= low) & (virtual <= high)
    return float(is_accepted.mean())
