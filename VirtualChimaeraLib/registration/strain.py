"""What a fit pays for shearing, squeezing or stretching the atlas's walls."""

import numpy as np

from ..anatomy.probes import Probes
from ..runtime.arrays import Array
from .posterior import Springs

_FREE = 0.2  # how far the logarithm of a principal stretch may be from the mean of the three, at no cost
_LEAST_STRETCH = 0.65
_USUAL_EXCESS, _STIFFNESS = 0.2, 40.0  # the stiffness is for that excess, and grows with its square


def strain_springs(probes: Probes, points: Array, rest: Array, basis: Array) -> Springs:
    """Springs that draw each probe's greatest and least stretch towards the others, harder the farther they are.

    An element's quality does not change with its size, so growth is free and only unequal stretches cost.
    """
    along, stretches, onto = probes.principal_stretches(points)
    logs = np.log(stretches.clip(min=0.2))
    middle = logs.mean(axis=1, keepdims=True).clip(min=np.log(_LEAST_STRETCH) + _FREE)
    wanted = logs.clip(middle - _FREE, middle + _FREE)
    excess = np.abs(logs - wanted)
    probe, axis = np.nonzero(excess > 0.1 * _USUAL_EXCESS)

    # While its two directions are held, a stretch is a weighted sum of the probe's corners.
    sums = probes.stretch_sums(probe, along[probe, :, axis], len(points))
    direction, target = onto[probe, axis], np.exp(wanted[probe, axis])
    weights = _STIFFNESS * (excess[probe, axis] / _USUAL_EXCESS) ** 2 / target**2
    lacking = target - np.einsum("ki,ki->k", sums @ rest, direction)
    stiffness = weights[:, None, None] * direction[:, :, None] * direction[:, None, :]
    return Springs(sums @ basis, stiffness, (weights * lacking)[:, None] * direction)
