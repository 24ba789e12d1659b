"""Keeping a model's walls from thinning without limit.

A Gaussian over positions lets the two sides of a wall come arbitrarily near. Here a wall's thickness follows the
Gaussian down to a bend, and from there nears a floor that it never reaches, as if its logarithm were drawn.
"""

from functools import lru_cache

import numpy as np

from ...anatomy.atlas import Atlas
from ...anatomy.probes import probes_of
from ...geometry.similarity import radius_of
from ...geometry.smooth import thin_product
from ...runtime.arrays import Array

_FLOOR = 0.45  # of a probe's least stretch
_FLOOR_MARGIN, _HIGHEST_FLOOR = 1.25, 0.72  # for walls that are near their least thickness on the atlas already
_BEND = 0.14  # above the floor
_PROBES, _ROUNDS, _MOST_PROBES = 7000, 4, 300
_FIRST_LOCAL = 60  # the basis functions before this one would move the whole organ
_SOFTNESS = 0.05


class Firmer:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas, self._probes = atlas, probes_of(atlas, _PROBES)
        self._floors = (_FLOOR_MARGIN * self._probes.least_stretches).clip(_FLOOR, _HIGHEST_FLOOR)

    def __call__(self, points: Array) -> Array:
        """A shape with no probe under the bend comes back as it is."""
        scale = radius_of(points) / self._atlas.radius_mm
        floors = np.maximum(_FLOOR, self._floors / max(scale, 1))  # a large heart's walls need not be thicker
        shape, basis, wanted = points / scale, self._atlas.fields.basis, floors.copy()
        for attempt in range(_ROUNDS):
            limits = floors + _BEND if not attempt else wanted - 0.02
            probes, along, least, onto = self._probes.squeezed(shape, limits, _MOST_PROBES)
            if not len(probes):
                return shape * scale if attempt else points
            if not attempt:
                wanted[probes] = floors[probes] + _BEND * np.exp((least - floors[probes]) / _BEND - 1)
            rows = (self._probes.stretch_sums(probes, along, len(points)) @ basis)[:, _FIRST_LOCAL:]
            # The likeliest smooth field that changes those stretches as wanted.
            coupling = (rows @ rows.T) * (onto @ onto.T)
            coupling += _SOFTNESS * coupling.diagonal().mean() * np.eye(len(probes))
            forces = np.linalg.solve(coupling, wanted[probes] - least)
            coefficients = np.pad(rows.T @ (forces[:, None] * onto), ((_FIRST_LOCAL, 0), (0, 0)))
            shape = shape + thin_product(basis, coefficients.astype(np.float32))
        return shape * scale


_firmer_of = lru_cache(maxsize=4)(Firmer)


def firmed(atlas: Atlas, points: Array) -> Array:
    """An organ without cavities has no walls."""
    return _firmer_of(atlas)(points) if atlas.anatomy.pools else points
