"""Kinds of measurement. Each prepares what it can from a mesh's connectivity, and works for either handedness."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from igl import point_mesh_squared_distance

from ..geometry.mesh import (
    RegionMesh,
    area_vectors,
    compacted,
    count_edges,
    directed_edges,
    plane_cut,
    unit,
    vertex_area_vectors,
)
from ..runtime.arrays import Array
from .least_thickness import apical

_PROBES = 120
_TURNS = np.linspace(0, np.pi, 90, endpoint=False)
_REACH = 0.95  # of the way from the apex to the valve: nothing beyond lies opposite the apical four fifths
_CAVITY_LEVEL = 1 / 3  # of the way from the valve to the apex
_ROOT_LEVELS = np.linspace(0.2, 0.7, 4)  # above the annulus, in its diameters


@dataclass(frozen=True, eq=False)
class Gauge:
    read: Callable[[Array], float]  # from (V, 3) positions
    needs: tuple[Array, ...]  # sets of vertices; unless most of each was observed, the value is an assumption


def volume(mesh: RegionMesh, region: str) -> Gauge:
    triangles = mesh.boundary([region])

    def read(points: Array) -> float:
        return abs(float(np.vdot(points[triangles[:, 0]], area_vectors(points, triangles)))) / 3000

    return Gauge(read, (np.unique(triangles),))


def mass(mesh: RegionMesh, region: str, grams_per_ml: float) -> Gauge:
    tissue = volume(mesh, region)
    return Gauge(lambda points: grams_per_ml * tissue.read(points), tissue.needs)


def thickness(mesh: RegionMesh, wall: str, outer: str, inner: str) -> Gauge:
    """The median distance from the wall's one side to its other. The median ignores where walls join."""
    side, other = mesh.interface(wall, outer), mesh.interface(wall, inner)
    vertices = np.unique(side)
    areas = np.linalg.norm(vertex_area_vectors(mesh.points, side), axis=1)[vertices].cumsum()
    probes = vertices[np.searchsorted(areas, (np.arange(_PROBES) + 0.5) / _PROBES * areas[-1])]  # evenly by area
    used, local = compacted(np.arange(len(mesh.points)), other)

    def read(points: Array) -> float:
        return float(np.sqrt(np.median(point_mesh_squared_distance(points[probes], points[used], local)[0])))

    return Gauge(read, (vertices, used))


class _Depths:
    """The distances from the vertices of one side of a ventricle's wall to the other, in its apical four fifths."""

    def __init__(self, mesh: RegionMesh, wall: str, valve: str, pool: str, from_lining: bool) -> None:
        lining = mesh.interface(wall, pool)
        far_side = np.concatenate([mesh.interface(wall, other) for other in mesh.regions if other not in (wall, pool)])
        start, end = (lining, far_side) if from_lining else (far_side, lining)
        self._probes = np.unique(start[apical(mesh, valve, pool)[start]])
        is_in_reach = apical(mesh, valve, pool, _REACH)[end].any(axis=1)
        self._vertices, self._triangles = compacted(np.arange(len(mesh.points)), end[is_in_reach])
        self._last = np.zeros(0), np.zeros(0)

    def of(self, points: Array) -> Array:
        """The last answer is kept, because two gauges ask in turn."""
        last_points, distances_mm = self._last
        if not np.array_equal(points, last_points):
            squares = point_mesh_squared_distance(points[self._probes], points[self._vertices], self._triangles)[0]
            distances_mm = np.sqrt(squares)
            self._last = points.copy(), distances_mm
        return distances_mm


_depths_of = lru_cache(maxsize=8)(_Depths)


def extreme_thickness(mesh: RegionMesh, wall: str, valve: str, pool: str, sign: int) -> Gauge:
    """The greatest (for a `sign` of 1) or least distance through a ventricle's wall, in its apical four fifths."""
    outwards = _depths_of(mesh, wall, valve, pool, True)
    needs = (np.unique(mesh.interface(wall, pool)), np.unique(mesh.interface(wall, mesh.regions[0])))
    if sign > 0:  # from the lining, as a reader would take it
        return Gauge(lambda points: float(outwards.of(points).max()), needs)
    inwards = _depths_of(mesh, wall, valve, pool, False)  # the thinnest spot may be at a vertex of either side
    return Gauge(lambda points: float(min(outwards.of(points).min(), inwards.of(points).min())), needs)


class _Rim:
    """The line around a valve's face on a pool."""

    def __init__(self, mesh: RegionMesh, valve: str, pool: str) -> None:
        self.face = mesh.interface(valve, pool)
        edges, counts = count_edges(directed_edges(self.face))
        self.edges, self.vertices = edges[counts == 1], np.unique(edges[counts == 1])

    def area_vector(self, points: Array) -> Array:
        return area_vectors(points, self.face).sum(axis=0)

    def area(self, points: Array) -> float:
        """Projected on the plane where it is largest, as in CT sizing."""
        return float(np.linalg.norm(self.area_vector(points)))

    def diameter(self, points: Array) -> float:
        return float(2 * np.sqrt(self.area(points) / np.pi))

    def perimeter(self, points: Array) -> float:
        steps = points[self.edges[:, 1]] - points[self.edges[:, 0]]
        return float(np.linalg.norm(np.cross(steps, unit(self.area_vector(points))), axis=1).sum())

    def widths(self, points: Array) -> Array:
        """Across the rim in its plane, in every direction, as callipers would take them."""
        normal = unit(self.area_vector(points))
        first = unit(np.cross(normal, points[self.vertices[0]] - self.centre(points)))
        directions = np.outer(np.cos(_TURNS), first) + np.outer(np.sin(_TURNS), np.cross(normal, first))
        return np.ptp(points[self.vertices] @ directions.T, axis=0)

    def centre(self, points: Array) -> Array:
        return points[self.vertices].mean(axis=0)


def _of_rim(read: Callable[[_Rim, Array], float]) -> Callable[[RegionMesh, str, str], Gauge]:
    def make(mesh: RegionMesh, valve: str, pool: str) -> Gauge:
        rim = _Rim(mesh, valve, pool)
        return Gauge(lambda points: read(rim, points), (rim.vertices,))

    return make


def long_axis(mesh: RegionMesh, valve: str, pool: str) -> Gauge:
    """From the centre of the annulus to the farthest point of the pool."""
    rim, lining = _Rim(mesh, valve, pool), mesh.vertices_of([pool])
    return Gauge(
        lambda points: float(np.linalg.norm(points[lining] - rim.centre(points), axis=1).max()), (rim.vertices, lining)
    )


def sphericity(mesh: RegionMesh, valve: str, pool: str) -> Gauge:
    """The volume, over that of a sphere as wide as the long axis."""
    axis, blood = long_axis(mesh, valve, pool), volume(mesh, pool)
    return Gauge(lambda points: 6000 * blood.read(points) / (np.pi * axis.read(points) ** 3), axis.needs)


def _section_diameter(corners: Array, heights: Array, normal: Array) -> float:
    """Of the circle with the area of a closed surface's section at height 0."""
    cut = plane_cut(corners, heights)
    return float(2 * np.sqrt(abs(np.cross(cut[:, 0], cut[:, 1]).sum(axis=0) @ normal) / 2 / np.pi))


def cavity_diameter(mesh: RegionMesh, valve: str, pool: str) -> Gauge:
    """From the area of the section across the long axis, at about the level of the leaflets' tips."""
    rim, triangles, lining = _Rim(mesh, valve, pool), mesh.boundary([pool]), mesh.vertices_of([pool])

    def read(points: Array) -> float:
        points = points - rim.centre(points)
        axis = points[lining[np.linalg.norm(points[lining], axis=1).argmax()]]
        corners = points[triangles]
        return _section_diameter(corners, corners @ axis / (axis @ axis) - _CAVITY_LEVEL, unit(axis))

    return Gauge(read, (lining,))


def root_diameter(mesh: RegionMesh, valve: str, pool: str) -> Gauge:
    """Of the largest section that is parallel to the annulus and just above it, from its area."""
    rim, triangles = _Rim(mesh, valve, pool), mesh.boundary([pool])

    def read(points: Array) -> float:
        corners, normal = points[triangles] - rim.centre(points), unit(rim.area_vector(points))
        heights = corners @ normal * np.sign((corners @ normal).mean())
        return max(_section_diameter(corners, heights - level * rim.diameter(points), normal) for level in _ROOT_LEVELS)

    return Gauge(read, (np.unique(triangles),))


def rim_angle(mesh: RegionMesh, first: str, second: str, pool: str) -> Gauge:
    """Between the planes of two annuli of one pool: 180° if they lie side by side in one plane."""
    rims = _Rim(mesh, first, pool), _Rim(mesh, second, pool)

    def read(points: Array) -> float:
        a, b = (unit(rim.area_vector(points)) for rim in rims)
        return float(180 - np.degrees(np.arccos(np.clip(a @ b, -1, 1))))

    return Gauge(read, tuple(rim.vertices for rim in rims))


KINDS: dict[str, Callable[..., Gauge]] = {
    **{make.__name__: make for make in (volume, mass, thickness, long_axis, sphericity, root_diameter, rim_angle)},
    "cavity_diameter": cavity_diameter,
    "extreme_thickness": extreme_thickness,
    "rim_least_width": _of_rim(lambda rim, points: float(rim.widths(points).min())),
    "rim_greatest_width": _of_rim(lambda rim, points: float(rim.widths(points).max())),
    "rim_diameter": _of_rim(_Rim.diameter),
    "rim_perimeter": _of_rim(_Rim.perimeter),
    "rim_area": _of_rim(_Rim.area),
}
