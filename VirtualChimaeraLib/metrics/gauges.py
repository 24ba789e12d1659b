"""Kinds of measurement. Each prepares what it can from a mesh's connectivity, and works for either handedness."""

from collections.abc import Callable
from dataclasses import dataclass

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

_PROBES = 120
_ROOT_LEVELS = np.linspace(0.2, 0.7, 4)  # above the annulus, in its diameters


@dataclass(frozen=True, eq=False)
class Gauge:
    read: Callable[[Array], float]  # from (V, 3) positions
    needs: tuple[Array, ...]  # sets of vertices; unless most of each was observed, the value is an assumption


def _interface(mesh: RegionMesh, a: str, b: str) -> Array:
    """The triangles between two regions, facing from `a` into `b`."""
    (in_a, out_a), (in_b, out_b) = mesh.sides_in([a]), mesh.sides_in([b])
    return np.concatenate([mesh.triangles[in_a & out_b], mesh.triangles[out_a & in_b, ::-1]])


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
    side, other = _interface(mesh, wall, outer), _interface(mesh, wall, inner)
    vertices = np.unique(side)
    areas = np.linalg.norm(vertex_area_vectors(mesh.points, side), axis=1)[vertices].cumsum()
    probes = vertices[np.searchsorted(areas, (np.arange(_PROBES) + 0.5) / _PROBES * areas[-1])]  # evenly by area
    used, local = compacted(np.arange(len(mesh.points)), other)

    def read(points: Array) -> float:
        return float(np.sqrt(np.median(point_mesh_squared_distance(points[probes], points[used], local)[0])))

    return Gauge(read, (vertices, used))


class _Rim:
    """The line around a valve's face on a pool."""

    def __init__(self, mesh: RegionMesh, valve: str, pool: str) -> None:
        self.face = _interface(mesh, valve, pool)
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


def root_diameter(mesh: RegionMesh, valve: str, pool: str) -> Gauge:
    """Of the largest section that is parallel to the annulus and just above it, from its area."""
    rim, triangles = _Rim(mesh, valve, pool), mesh.boundary([pool])

    def read(points: Array) -> float:
        corners, normal = points[triangles] - rim.centre(points), unit(rim.area_vector(points))
        heights = corners @ normal * np.sign((corners @ normal).mean())
        cuts = (plane_cut(corners, heights - level * rim.diameter(points)) for level in _ROOT_LEVELS)
        return float(
            2 * np.sqrt(max(abs(np.cross(cut[:, 0], cut[:, 1]).sum(axis=0) @ normal) / 2 for cut in cuts) / np.pi)
        )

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
    "rim_diameter": _of_rim(_Rim.diameter),
    "rim_perimeter": _of_rim(_Rim.perimeter),
    "rim_area": _of_rim(_Rim.area),
}
