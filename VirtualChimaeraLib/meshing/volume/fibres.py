"""Ventricular coordinates from Laplace's equation, and fibres by a rule after Bayer et al. (2012).

Two fields are solved for on the tetrahedra, with no flux through the rest of the boundary:

    ∇²d = 0 in each wall,    d = 0 on its endocardium,   d = 1 on its outer side    (the depth)
    ∇²u = 0 in all walls,    u = 0 at the LV's apex,     u = 1 at the base

The height h = g(u) has the level sets of u. The rising function g spaces them like distances along the long axis.
Each element then gets three perpendicular unit vectors and a helix angle α:

    outwards = ∇d / |∇d|
    around   = (∇h × outwards) / |∇h × outwards|
    upwards  = outwards × around
    α        = (1 − d) α_endocardium + d α_epicardium

    fibre    = cos(α) around + sin(α) upwards
    sheet    = outwards

The fields have shape (N,), with one value a node, and the directions (T, 3), with one vector an element. The fields are
solved for once, so a node has the same coordinates in every heart that shares the connectivity. Their gradients are
taken anew in each heart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...anatomy.description import Anatomy
from ...geometry.harmonic import Harmonic
from ...geometry.mesh import OUTSIDE, unit
from ...geometry.tetrahedra import gradients, sums_at, tetrahedron_volumes
from ...runtime.arrays import Indices, Point, Points, Tetrahedra, Values
from ...runtime.errors import InputError
from ..solid import Solid

UNDEFINED = -10.0  # every coordinate has this value outside the ventricles
_APEX_SHARE = 0.02  # of the long axis: the radius of the cap that counts as the apex
_HEIGHT_KNOTS = 100  # of the piecewise linear function that spaces the heights
# These are added to the gradients so that a direction exists even where a field is flat. They are not parallel.
_OUTWARDS_NUDGE = 1e-6 * np.array([1.0, 0.0, 0.0])
_UPWARDS_NUDGE = 1e-6 * np.array([0.3, 0.5, 0.8])


class Directions(NamedTuple):
    """One unit vector of each kind for each element."""

    fibres: Points
    sheets: Points


class _LongAxis(NamedTuple):
    apex: Point
    direction: Point  # a unit vector from the apex towards the base


class Ventricles:
    """The fields of a solid's ventricular walls. The anatomy must have ventricles, and the first is the LV."""

    def __init__(self, solid: Solid, anatomy: Anatomy) -> None:
        self._solid = solid
        self._pool_of = anatomy.solver.ventricles  # by wall
        self._left_wall, *self._other_walls = self._pool_of
        self._left_pool, *self._other_pools = self._pool_of.values()

        regions = solid.surface.regions
        self._cells_of = {wall: np.flatnonzero(solid.labels == regions.index(wall)) for wall in self._pool_of}
        self.cells = np.concatenate(list(self._cells_of.values()))
        self._depths_of = {wall: self._depths_in(wall) for wall in self._pool_of}

        left_nodes = self._nodes_of(self._cells_of[self._left_wall])
        left_lining = self._between(self._left_wall, [self._left_pool])
        base = self._base(anatomy, left_lining)
        left_rim = np.intersect1d(base, left_nodes)
        if not len(left_rim):
            raise InputError(
                "This atlas's LV has no opening, so it has no base to lay fibres by. Export its blood or surfaces."
            )
        self._axis = _long_axis(solid.points, wall=left_nodes, lining=left_lining, rim=left_rim)
        self._heights = self._heights_up_to(base, left_nodes)

        septum = self._between(self._left_wall, self._other_pools)
        at_zero_angle = septum if len(septum) else left_rim
        self._towards_septum = solid.points[at_zero_angle].mean(axis=0) - self._axis.apex

    def coordinates(self) -> dict[str, Values]:
        """The three coordinates at every node of the solid."""
        node_count = len(self._solid.points)
        transmural = np.full(node_count, UNDEFINED)
        for wall in reversed(self._cells_of):  # The LV comes last, so that a node where walls meet is the LV's.
            wall_nodes = self._nodes_of(self._cells_of[wall])
            transmural[wall_nodes] = self._depths_of[wall][wall_nodes]

        nodes = self._nodes_of(self.cells)
        apicobasal = np.full(node_count, UNDEFINED)
        apicobasal[nodes] = self._heights[nodes]
        rotational = np.full(node_count, UNDEFINED)
        rotational[nodes] = self._angles_from_septum(self._solid.points[nodes])
        return {"transmural": transmural, "apicobasal": apicobasal, "rotational": rotational}

    def directions(self, points: Points, helix_deg: tuple[float, float]) -> Directions:
        """The directions in each of `cells`, with the solid's nodes at `points`."""
        fibres = []
        sheets = []
        for wall, cells in self._cells_of.items():
            tetrahedra = self._solid.tetrahedra[cells]
            depths = self._depths_of[wall]
            depth_gradients = _smooth_gradients(points, tetrahedra, depths)
            height_gradients = _smooth_gradients(points, tetrahedra, self._heights)

            outwards = unit(depth_gradients + _OUTWARDS_NUDGE)
            around = unit(np.cross(height_gradients + _UPWARDS_NUDGE, outwards))
            upwards = np.cross(outwards, around)

            element_depths = depths[tetrahedra].mean(axis=1)
            angles_deg = np.interp(element_depths, (0, 1), helix_deg)
            angles = np.radians(angles_deg)[:, None]
            fibres.append(np.cos(angles) * around + np.sin(angles) * upwards)
            sheets.append(outwards)
        return Directions(fibres=np.concatenate(fibres), sheets=np.concatenate(sheets))

    def _depths_in(self, wall: str) -> Values:
        beyond = [OUTSIDE]
        if wall == self._left_wall:
            # The septum belongs to the LV, so its right side is part of that wall's outer side.
            beyond += [*self._other_pools, *self._other_walls]
        endocardium = self._between(wall, [self._pool_of[wall]])
        outer_side = self._between(wall, beyond)
        return self._laplace(self._cells_of[wall], zero_at=endocardium, one_at=outer_side)

    def _base(self, anatomy: Anatomy, left_lining: Indices) -> Indices:
        """The nodes at which the walls meet a valve, or a pool that is not a ventricle's."""
        distant_pools = [pool for pool in anatomy.pools if pool not in self._pool_of.values()]
        beyond = [*anatomy.valves, *distant_pools]
        contacts = [self._between(wall, beyond) for wall in self._pool_of]
        # In an atlas without valves, the base is where the LV's lining meets its outer side.
        left_outer_side = self._between(self._left_wall, [OUTSIDE])
        bare_rim = np.intersect1d(left_lining, left_outer_side)
        return np.unique(np.concatenate([bare_rim, *contacts]))

    def _heights_up_to(self, base: Indices, left_nodes: Indices) -> Values:
        """The field h, which is 0 at the apex and 1 at the `base`."""
        from_apex = self._solid.points[left_nodes] - self._axis.apex
        heights_mm = from_apex @ self._axis.direction
        is_at_tip = np.linalg.norm(from_apex, axis=1) <= _APEX_SHARE * np.ptp(heights_mm)
        levels = self._laplace(self.cells, zero_at=left_nodes[is_at_tip], one_at=base)

        # The solution changes almost only near the apex, so its quantiles are mapped to those of the LV's heights.
        left_levels = levels[left_nodes]
        is_between = (left_levels > 0) & (left_levels < 1)
        shares = np.linspace(0, 1, _HEIGHT_KNOTS)
        level_knots = np.quantile(left_levels[is_between], shares)
        height_knots_mm = np.quantile(heights_mm[is_between], shares)
        height_knots = (height_knots_mm - height_knots_mm[0]) / np.ptp(height_knots_mm)
        return np.interp(levels, [0, *level_knots[1:-1], 1], height_knots)

    def _angles_from_septum(self, points: Points) -> Values:
        """The angle of each point about the long axis, in radians."""
        sideways = unit(np.cross(self._axis.direction, self._towards_septum))
        septal = np.cross(sideways, self._axis.direction)
        from_apex = points - self._axis.apex
        return np.arctan2(from_apex @ sideways, from_apex @ septal)

    def _nodes_of(self, cells: Indices) -> Indices:
        return np.unique(self._solid.tetrahedra[cells])

    def _between(self, wall: str, others: Sequence[str]) -> Indices:
        """The vertices of the triangles between `wall` and any of `others`."""
        surface = self._solid.surface
        present = set(surface.regions)
        wall_inside, wall_outside = surface.sides_in({wall} & present)
        other_inside, other_outside = surface.sides_in(set(others) & present)
        is_between = (wall_inside & other_outside) | (wall_outside & other_inside)
        return np.unique(surface.triangles[is_between])

    def _laplace(self, cells: Indices, *, zero_at: Indices, one_at: Indices) -> Values:
        """The harmonic field in `cells` with these boundary values. A node that is in both sets gets 0."""
        known = np.union1d(zero_at, one_at)
        known_values = np.where(np.isin(known, zero_at), 0.0, 1.0)
        solve = Harmonic(self._solid.points, self._solid.tetrahedra[cells], known)
        return solve(known_values).clip(0, 1)


def _long_axis(points: Points, *, wall: Indices, lining: Indices, rim: Indices) -> _LongAxis:
    """The axis runs from the wall's node that is farthest from its rim through the middle of its cavity."""
    rim_centre = points[rim].mean(axis=0)
    distances = np.linalg.norm(points[wall] - rim_centre, axis=1)
    apex = points[wall[distances.argmax()]]
    cavity_centre = points[lining].mean(axis=0)
    return _LongAxis(apex, direction=unit(cavity_centre - apex))


def _smooth_gradients(points: Points, tetrahedra: Tetrahedra, values: Values) -> Points:
    """Unit gradients, averaged over each element's neighbours, because in a thin wall one alone is noisy or zero."""
    volumes = tetrahedron_volumes(points, tetrahedra)
    weighted = gradients(points, tetrahedra, values) * volumes[:, None]
    at_corners = np.repeat(weighted, 4, axis=0)
    at_nodes = unit(sums_at(tetrahedra.ravel(), at_corners, len(points)))
    return unit(at_nodes[tetrahedra].sum(axis=1))
