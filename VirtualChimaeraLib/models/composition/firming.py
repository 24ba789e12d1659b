"""Keeping a model's walls from thinning without limit.

A Gaussian over positions lets the two sides of a wall come arbitrarily near. Here a wall's thickness follows the
Gaussian down to a bend, and from there nears a floor that it never reaches, as if its logarithm were drawn.
Thickness is measured at probes, as their least stretch: 1 is the atlas's thickness, and 0 is none.
"""

from functools import lru_cache

import numpy as np

from ...anatomy.atlas import Atlas
from ...anatomy.probes import probes_of
from ...geometry.similarity import radius_of
from ...geometry.smooth import thin_product
from ...runtime.arrays import Indices, Points, Values

_FLOOR = 0.45  # of a probe's least stretch
_FLOOR_MARGIN = 1.25  # times the least stretch that a wall may have, for one that is nearly that thin on the atlas
_HIGHEST_FLOOR = 0.72  # even for such a wall
_BEND = 0.14  # above the floor
_TOLERANCE = 0.02  # A stretch that is this near to what is wanted is left alone.
_PROBES = 7000  # over the whole atlas
_MOST_PROBES = 300  # that one round corrects
_ROUNDS = 4
_FIRST_LOCAL = 60  # The basis functions before this one would move the whole organ.
_SOFTNESS = 0.05  # of the mean coupling. It keeps probes that lie close together from pulling against each other.


class Firmer:
    """Thickens the thinnest walls of shapes of one atlas."""

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._probes = probes_of(atlas, _PROBES)
        floors = _FLOOR_MARGIN * self._probes.least_stretches
        self._floors = floors.clip(_FLOOR, _HIGHEST_FLOOR)

    def __call__(self, points: Points) -> Points:
        """A shape with no probe under the bend comes back as it is."""
        scale = radius_of(points) / self._atlas.radius_mm
        shape = points / scale
        floors = np.maximum(_FLOOR, self._floors / max(scale, 1))  # A large heart's walls need not be thicker.

        probes, along, stretches, onto = self._probes.squeezed(shape, floors + _BEND, _MOST_PROBES)
        if len(probes) == 0:
            return points
        wanted = floors.copy()
        wanted[probes] = _eased(stretches, floors[probes])
        shape = shape + self._thickening(probes, along, onto, wanted[probes] - stretches)

        for _ in range(_ROUNDS - 1):
            probes, along, stretches, onto = self._probes.squeezed(shape, wanted - _TOLERANCE, _MOST_PROBES)
            if len(probes) == 0:
                break
            shape = shape + self._thickening(probes, along, onto, wanted[probes] - stretches)
        return shape * scale

    def _thickening(self, probes: Indices, along: Points, onto: Points, gains: Values) -> Points:
        """The (V, 3) likeliest smooth displacement that adds `gains` to the least stretches of P `probes`.

        A stretch acts `along` a direction on the atlas, and points `onto` one in the shape. With (M, 3) coefficients C
        of the smooth fields, probe p gains Sₚ C ontoₚ, for the (P, M) slopes S. The least C that gives the gains is
        Sᵀ (f · onto), where the forces f solve ((S Sᵀ) ∘ (onto ontoᵀ) + λI) f = gains.
        """
        basis = self._atlas.fields.basis
        by_vertex = self._probes.stretch_sums(probes, along, len(basis))
        slopes = (by_vertex @ basis)[:, _FIRST_LOCAL:]

        coupling = (slopes @ slopes.T) * (onto @ onto.T)
        coupling += _SOFTNESS * coupling.diagonal().mean() * np.eye(len(probes))
        forces = np.linalg.solve(coupling, gains)

        coefficients = np.zeros((basis.shape[1], 3), np.float32)
        coefficients[_FIRST_LOCAL:] = slopes.T @ (forces[:, None] * onto)
        return thin_product(basis, coefficients)


def _eased(stretches: Values, floors: Values) -> Values:
    """What stretches under the bend become. The curve meets the identity at the bend, with the same slope."""
    heights = (stretches - floors) / _BEND
    return floors + _BEND * np.exp(heights - 1)


_firmer_of = lru_cache(maxsize=4)(Firmer)


def firmed(atlas: Atlas, points: Points) -> Points:
    """The shape with its thinnest walls thickened. An organ without cavities has no walls."""
    if not atlas.anatomy.pools:
        return points
    firmer = _firmer_of(atlas)
    return firmer(points)
