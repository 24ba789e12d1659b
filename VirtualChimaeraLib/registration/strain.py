"""What a fit pays for shearing, squeezing or stretching the atlas's walls."""

import numpy as np

from ..anatomy.probes import Probes
from ..runtime.arrays import Matrix, Points
from .posterior import Springs

_FREE = 0.2  # how far the logarithm of a principal stretch may be from the mean of the three, at no cost
_LEAST_FREE_STRETCH = 0.65  # squeezing more than this costs, even when it is the same in all directions
_LEAST_COUNTED_STRETCH = 0.2  # a flat or inverted probe counts as this, so that it has a logarithm
_USUAL_EXCESS = 0.2  # of a logarithm, beyond what is free
_USUAL_STIFFNESS = 40.0  # at the usual excess; it grows with the square of the excess
_NEGLIGIBLE_EXCESS = 0.1 * _USUAL_EXCESS  # less gets no spring


def strain_springs(probes: Probes, points: Points, rest: Points, basis: Matrix) -> Springs:
    """Springs that draw each probe's greatest and least stretch towards the others, harder the farther they are.

    An element's quality does not change with its size, so growth is free and only unequal stretches cost. A principal
    stretch s whose nearest free value is s* costs

        ½·k·(s − s*)²,  with k = usual stiffness · (|log s − log s*| / usual excess)² / s*²

    k and s* are taken at `points`. The springs act on the coefficients of the (V, M) `basis`, which displaces `rest`.
    """
    along, stretches, onto = probes.principal_stretches(points)
    logs = np.log(stretches.clip(min=_LEAST_COUNTED_STRETCH))  # (probes, 3)
    least_middle = np.log(_LEAST_FREE_STRETCH) + _FREE
    middle = logs.mean(axis=1, keepdims=True).clip(min=least_middle)
    wanted_logs = logs.clip(middle - _FREE, middle + _FREE)
    excess = np.abs(logs - wanted_logs)

    probe, axis = np.nonzero(excess > _NEGLIGIBLE_EXCESS)
    directions = onto[probe, axis]
    targets = np.exp(wanted_logs[probe, axis])
    weights = _USUAL_STIFFNESS * (excess[probe, axis] / _USUAL_EXCESS) ** 2 / targets**2

    # While its two directions are held, a stretch is a weighted sum of the probe's corners.
    corner_sums = probes.stretch_sums(probe, along[probe, :, axis], len(points))
    stretches_at_rest = np.einsum("ki,ki->k", corner_sums @ rest, directions)
    lacking = targets - stretches_at_rest
    return Springs(
        rows=corner_sums @ basis,
        stiffness=weights[:, None, None] * directions[:, :, None] * directions[:, None, :],
        pull=(weights * lacking)[:, None] * directions,
    )
