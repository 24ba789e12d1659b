"""The rim of a valve or a lid, and a pool's long axis. Measurements and landmarks share them."""

from functools import lru_cache

import numpy as np

from ..geometry.mesh import RegionMesh, area_vectors, count_edges, directed_edges, unit
from ..runtime.arrays import Array, Point, Points, Triangles, Values

_CALLIPER_TURNS = np.linspace(0, np.pi, 90, endpoint=False)  # in radians, 2° apart


def border_edges(face: Triangles) -> Array:
    """The (E, 2) edges that belong to only one of the triangles."""
    edges, counts = count_edges(directed_edges(face))
    return edges[counts == 1]


class Rim:
    """The line around a valve's face on a pool. Its methods take the positions of all the mesh's vertices."""

    def __init__(self, mesh: RegionMesh, valve: str, pool: str) -> None:
        self.face = mesh.interface(valve, pool)
        self.edges = border_edges(self.face)
        self.vertices = np.unique(self.edges)

    def centre(self, points: Points) -> Point:
        return points[self.vertices].mean(axis=0)

    def area_vector(self, points: Points) -> Point:
        return area_vectors(points, self.face).sum(axis=0)

    def normal(self, points: Points) -> Point:
        """The normal of the rim's plane, which is the plane on which its projection is largest."""
        return unit(self.area_vector(points))

    def area(self, points: Points) -> float:
        """The area of the projection on the rim's plane, as in CT sizing."""
        return float(np.linalg.norm(self.area_vector(points)))

    def diameter(self, points: Points) -> float:
        return circle_diameter(self.area(points))

    def perimeter(self, points: Points) -> float:
        """The length of the projection on the rim's plane."""
        steps = points[self.edges[:, 1]] - points[self.edges[:, 0]]
        projected_lengths = np.linalg.norm(np.cross(steps, self.normal(points)), axis=1)
        return float(projected_lengths.sum())

    def least_width(self, points: Points) -> float:
        return float(self._widths(points).min())

    def greatest_width(self, points: Points) -> float:
        return float(self._widths(points).max())

    def _widths(self, points: Points) -> Values:
        """The widths across the rim in its plane, in every direction, as callipers would take them."""
        normal = self.normal(points)
        spoke = points[self.vertices[0]] - self.centre(points)
        first_axis = unit(np.cross(normal, spoke))
        second_axis = np.cross(normal, first_axis)
        directions = np.outer(np.cos(_CALLIPER_TURNS), first_axis) + np.outer(np.sin(_CALLIPER_TURNS), second_axis)
        return np.ptp(points[self.vertices] @ directions.T, axis=0)


rim_of = lru_cache(maxsize=32)(Rim)  # a heart has about a dozen, and most serve several recipes


class LongAxis:
    """The line from the centre of a valve's rim to the pool's apex, which is the vertex farthest from there."""

    def __init__(self, mesh: RegionMesh, valve: str, pool: str) -> None:
        self.rim = rim_of(mesh, valve, pool)
        self._lining = mesh.vertices_of([pool])

    def length(self, points: Points) -> float:
        return float(self._distances(points).max())

    def apex(self, points: Points) -> Point:
        farthest = self._distances(points).argmax()
        return points[self._lining[farthest]]

    def _distances(self, points: Points) -> Values:
        return np.linalg.norm(points[self._lining] - self.rim.centre(points), axis=1)


def circle_diameter(area: float) -> float:
    """The diameter of the circle that has this area."""
    return float(2 * np.sqrt(area / np.pi))
