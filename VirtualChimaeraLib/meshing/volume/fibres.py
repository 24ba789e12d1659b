"""Ventricular coordinates from Laplace's equation, and fibres by the rule of Bayer et al. (2012).

The coordinates are solved for once and belong to the nodes, so a node has the same ones in every heart that shares
the connectivity. Directions come from their gradients in each heart.
"""

from collections.abc import Sequence

import numpy as np

from ...anatomy.description import Anatomy
from ...geometry.harmonic import Harmonic
from ...geometry.mesh import OUTSIDE, unit
from ...geometry.tetrahedra import gradients, sums_at, tetrahedron_volumes
from ...runtime.arrays import Array
from ...runtime.errors import InputError
from ..solid import Solid

UNDEFINED = -10.0  # a coordinate outside the ventricles
_APEX_SHARE = 0.02  # of the long axis: the cap that counts as the apex


class Ventricles:
    def __init__(self, solid: Solid, anatomy: Anatomy) -> None:
        """The anatomy must have ventricles."""
        walls = anatomy.solver.ventricles
        self._solid, regions, pools = solid, solid.surface.regions, list(walls.values())
        self._cells = {wall: np.flatnonzero(solid.labels == regions.index(wall)) for wall in walls}
        self.cells = np.concatenate(list(self._cells.values()))
        self._nodes = np.unique(solid.tetrahedra[self.cells])
        left, *others = walls
        # The septum is the LV's, so its right side is that wall's outer one.
        outer = dict.fromkeys(walls, (OUTSIDE,)) | {left: (OUTSIDE, *pools[1:], *others)}
        self._depths = {
            wall: self._laplace(self._cells[wall], self._between(wall, [pool]), self._between(wall, outer[wall]))
            for wall, pool in walls.items()
        }

        points, own, lining = (
            solid.points,
            np.unique(solid.tetrahedra[self._cells[left]]),
            self._between(left, pools[:1]),
        )
        beyond = [*anatomy.valves, *(pool for pool in anatomy.pools if pool not in pools)]
        bare = np.intersect1d(lining, self._between(left, [OUTSIDE]))  # the base of an atlas without valves
        base = np.unique(np.concatenate([bare, *(self._between(wall, beyond) for wall in walls)]))
        if not len(rim := np.intersect1d(base, own)):
            raise InputError(
                "This atlas's LV has no opening, so it has no base to lay fibres by. Export its blood or surfaces."
            )
        apex = points[own[np.linalg.norm(points[own] - points[rim].mean(axis=0), axis=1).argmax()]]
        axis = unit(points[lining].mean(axis=0) - apex)
        heights = (points[own] - apex) @ axis
        tip = own[np.linalg.norm(points[own] - apex, axis=1) <= _APEX_SHARE * np.ptp(heights)]
        # The solution changes almost only near the apex. Its level sets are kept, and spaced like the LV's heights.
        levels, shares = self._laplace(self.cells, tip, base), np.linspace(0, 1, 100)
        inner = (levels[own] > 0) & (levels[own] < 1)
        knots, spaced = (np.quantile(values[inner], shares) for values in (levels[own], heights))
        self._heights = np.interp(levels, [0, *knots[1:-1], 1], (spaced - spaced[0]) / np.ptp(spaced))
        septum = self._between(left, pools[1:])
        self._frame = apex, axis, points[septum if len(septum) else rim].mean(axis=0) - apex

    def _between(self, wall: str, others: Sequence[str]) -> Array:
        """The vertices of the triangles between `wall` and any of `others`."""
        surface = self._solid.surface
        (own_in, own_out), (other_in, other_out) = (
            surface.sides_in(set(names) & set(surface.regions)) for names in ([wall], others)
        )
        return np.unique(surface.triangles[own_in & other_out | own_out & other_in])

    def _laplace(self, cells: Array, low: Array, high: Array) -> Array:
        known = np.union1d(low, high)
        solve = Harmonic(self._solid.points, self._solid.tetrahedra[cells], known)
        return solve(1.0 * ~np.isin(known, low)).clip(0, 1)

    def coordinates(self) -> dict[str, Array]:
        """At every node of the solid."""
        solid, (apex, axis, septal) = self._solid, self._frame
        transmural, apicobasal, rotational = np.full((3, len(solid.points)), UNDEFINED)
        for wall in reversed(self._cells):  # where the walls meet, a node is the LV's
            nodes = np.unique(solid.tetrahedra[self._cells[wall]])
            transmural[nodes] = self._depths[wall][nodes]
        sideways = unit(np.cross(axis, septal))
        offsets = solid.points[self._nodes] - apex
        apicobasal[self._nodes] = self._heights[self._nodes]
        rotational[self._nodes] = np.arctan2(offsets @ sideways, offsets @ np.cross(sideways, axis))
        return {"transmural": transmural, "apicobasal": apicobasal, "rotational": rotational}

    def directions(self, points: Array, helix_deg: tuple[float, float]) -> tuple[Array, Array]:
        """The fibre and the sheet of each of `cells`, with the solid's nodes at `points`."""
        fibres, sheets = [], []
        for wall, cells in self._cells.items():
            tetrahedra, depths = self._solid.tetrahedra[cells], self._depths[wall]
            outwards, upwards = (_smooth_gradients(points, tetrahedra, field) for field in (depths, self._heights))
            outwards = unit(outwards + 1e-6 * np.eye(3)[0])  # the small terms settle where a field is flat
            around = unit(np.cross(upwards + 1e-6 * np.array([0.3, 0.5, 0.8]), outwards))
            angles = np.radians(np.interp(depths[tetrahedra].mean(axis=1), (0, 1), helix_deg))[:, None]
            fibres.append(np.cos(angles) * around + np.sin(angles) * np.cross(outwards, around))
            sheets.append(outwards)
        return np.concatenate(fibres), np.concatenate(sheets)


def _smooth_gradients(points: Array, tetrahedra: Array, values: Array) -> Array:
    """Averaged over each element's neighbours, since a thin wall's own are noisy, or zero."""
    weighted = gradients(points, tetrahedra, values) * tetrahedron_volumes(points, tetrahedra)[:, None]
    return unit(unit(sums_at(tetrahedra.ravel(), np.repeat(weighted, 4, axis=0), len(points)))[tetrahedra].sum(axis=1))
