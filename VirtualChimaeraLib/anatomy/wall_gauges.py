"""The kinds of measurement that go through a wall. `gauges.py` has the others, and the table of all."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from igl import point_mesh_squared_distance

from ..geometry.mesh import RegionMesh, compacted, vertex_area_vectors
from ..runtime.arrays import Indices, Points, Triangles, Values
from .least_thickness import apical

_SAMPLES = 120  # vertices at which a median thickness is taken
_REACH = 0.95  # of the way from the apex to the valve: nothing beyond lies opposite the apical four fifths


def thickness(mesh: RegionMesh, wall: str, outer: str, inner: str) -> Callable[[Points], float]:
    """The median distance from the wall's outer side to its inner one. The median ignores where walls join."""
    samples = _spread_by_area(mesh, mesh.interface(wall, outer))
    gaps = _Gaps(mesh, samples, mesh.interface(wall, inner))

    def read(points: Points) -> float:
        return float(np.sqrt(np.median(gaps.squared(points))))

    return read


def extreme_thickness(mesh: RegionMesh, wall: str, valve: str, pool: str, sign: int) -> Callable[[Points], float]:
    """The greatest (for a `sign` of 1) or least distance through a ventricle's wall, in its apical four fifths."""
    outwards = _depths_of(mesh, wall, valve, pool, from_lining=True)

    def read_greatest(points: Points) -> float:
        """It is taken from the lining, as a clinician would take it."""
        return float(outwards.of(points).max())

    if sign > 0:
        return read_greatest
    inwards = _depths_of(mesh, wall, valve, pool, from_lining=False)

    def read_least(points: Points) -> float:
        """The thinnest spot may be at a vertex of either side."""
        return float(min(outwards.of(points).min(), inwards.of(points).min()))

    return read_least


def _spread_by_area(mesh: RegionMesh, triangles: Triangles) -> Indices:
    """Some of the triangles' vertices, each of which stands for an equal share of their area."""
    vertices = np.unique(triangles)
    areas = np.linalg.norm(vertex_area_vectors(mesh.points, triangles), axis=1)
    running_areas = areas[vertices].cumsum()
    middles_of_shares = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    return vertices[np.searchsorted(running_areas, middles_of_shares * running_areas[-1])]


class _Gaps:
    """The distances from some vertices of a mesh to the nearest of some of its triangles."""

    def __init__(self, mesh: RegionMesh, starts: Indices, ends: Triangles) -> None:
        self._starts = starts
        self._end_vertices, self._end_triangles = compacted(np.arange(len(mesh.points)), ends)

    def squared(self, points: Points) -> Values:
        squares, _, _ = point_mesh_squared_distance(
            points[self._starts], points[self._end_vertices], self._end_triangles
        )
        return squares


class _Depths:
    """The distances from the vertices of one side of a ventricle's wall to the other, in its apical four fifths."""

    def __init__(self, mesh: RegionMesh, wall: str, valve: str, pool: str, *, from_lining: bool) -> None:
        lining = mesh.interface(wall, pool)
        neighbours = [region for region in mesh.regions if region not in (wall, pool)]
        far_side = np.concatenate([mesh.interface(wall, region) for region in neighbours])
        start_side = lining if from_lining else far_side
        end_side = far_side if from_lining else lining

        is_apical = apical(mesh, valve, pool)
        is_in_reach = apical(mesh, valve, pool, share=_REACH)
        starts = np.unique(start_side[is_apical[start_side]])
        ends = end_side[is_in_reach[end_side].any(axis=1)]
        self._gaps = _Gaps(mesh, starts, ends)
        self._last = (np.zeros(0), np.zeros(0))  # one pair, so that a thread never sees half of an update

    def of(self, points: Points) -> Values:
        """The last answer is kept, because two gauges ask in turn."""
        last_points, distances_mm = self._last
        if not np.array_equal(points, last_points):
            distances_mm = np.sqrt(self._gaps.squared(points))
            self._last = (points.copy(), distances_mm)
        return distances_mm


_depths_of = lru_cache(maxsize=8)(_Depths)
