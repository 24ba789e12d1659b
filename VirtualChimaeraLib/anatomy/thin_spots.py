"""Where a placement of the atlas has a wall that is thinner than any real one."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from igl import point_mesh_squared_distance

from ..geometry.mesh import OUTSIDE, area_vectors, unit
from ..runtime.arrays import Indices, Points, Triangles, Values
from .atlas import Atlas
from .least_thickness import LimitedWall, least_thickness_mm, thick_walls

_MARGIN = 1.05  # times the least thickness, so that what passes is clear of it
_NEAR_JOINT = 0.22  # of the atlas's radius
_MOST_DEMANDED = 0.62  # of a spot's thickness on the atlas
# A spot is measured exactly if a quick estimate is under a share of its thickness on the atlas, within two bounds.
_SUSPECT_SHARE = 0.5
_LEAST_SUSPECT = 1.8  # times the spot's floor
_MOST_SUSPECT = 3.0  # times the spot's floor


class _Facing(NamedTuple):
    """Vertices, and the triangles that face them across the tissue."""

    vertices: Indices
    triangles: Triangles


class _Side:
    """One side of some walls, and how near each of its vertices may come to the other side."""

    def __init__(self, rest: Points, facing: _Facing, least_mm: Values) -> None:
        self._vertices = facing.vertices
        self._far_side = facing.triangles
        squares, nearest, _ = point_mesh_squared_distance(rest[self._vertices], rest, self._far_side)
        thickness_mm = np.sqrt(squares)
        self._opposite = self._far_side[nearest]  # for each vertex, the triangle that is nearest on the atlas
        self._floors_mm = np.minimum(_MARGIN * least_mm[self._vertices], _MOST_DEMANDED * thickness_mm)
        self._suspect_mm = np.clip(
            _SUSPECT_SHARE * thickness_mm, _LEAST_SUSPECT * self._floors_mm, _MOST_SUSPECT * self._floors_mm
        )

    def thin_spots(self, points: Points, shrinkage: float) -> Indices:
        suspects = np.flatnonzero(self._estimates_mm(points) < self._suspect_mm * shrinkage)
        vertices = self._vertices[suspects]
        if not len(suspects):
            return vertices
        first_ring = _touching(self._far_side, self._opposite[suspects], len(points))
        second_ring = _touching(self._far_side, first_ring, len(points))
        squares, _, _ = point_mesh_squared_distance(points[vertices], points, second_ring)
        floors_mm = self._floors_mm[suspects] * shrinkage
        return vertices[squares < floors_mm**2]

    def _estimates_mm(self, points: Points) -> Values:
        """Each vertex's height over the plane of its opposite triangle, which picks the few to measure exactly."""
        offsets = points[self._vertices] - points[self._opposite[:, 0]]
        normals = unit(area_vectors(points, self._opposite))
        return np.einsum("ij,ij->i", offsets, normals)


class Thickness:
    """Measures from each vertex on a pool, or on the outside, to the nearest surface across the tissue."""

    def __init__(self, atlas: Atlas) -> None:
        least_mm = least_thickness_mm(atlas)
        self._sides = [_Side(atlas.mesh.points, facing, least_mm) for facing in _facing_surfaces(atlas)]

    def thin_spots(self, points: Points, scale: float) -> Indices:
        """The vertices where a wall is too thin. A shape smaller than the atlas may be thinner in proportion."""
        points = points.astype(float)
        shrinkage = min(scale, 1)
        spots = [np.zeros(0, int)]  # a solid organ has no sides
        for side in self._sides:
            spots.append(side.thin_spots(points, shrinkage))
        return np.concatenate(spots)


def _facing_surfaces(atlas: Atlas) -> Iterator[_Facing]:
    mesh = atlas.mesh
    spaces = [OUTSIDE, *atlas.anatomy.pools] if atlas.anatomy.pools else []
    for space in spaces:
        other_boundaries = [mesh.boundary([other]) for other in spaces if other != space]
        yield _Facing(mesh.vertices_of([space]), np.concatenate(other_boundaries))
    for wall in thick_walls(atlas):
        yield from _facing_at_joints(atlas, wall, spaces)


def _facing_at_joints(atlas: Atlas, wall: LimitedWall, spaces: list[str]) -> Iterator[_Facing]:
    """A ventricle's wall must also be thick enough by itself, where another wall joins it."""
    mesh = atlas.mesh
    other_tissue = [region for region in mesh.regions if region not in (wall.region, *spaces)]
    all_joints = np.concatenate([mesh.interface(region, wall.region) for region in other_tissue])
    joints = all_joints[wall.is_limited[all_joints].any(axis=1)]
    if not len(joints):
        return
    lining = mesh.interface(wall.limit.pool, wall.region)
    yield _Facing(np.unique(joints), lining)

    lining_vertices = np.unique(lining[wall.is_limited[lining]])
    squares, _, _ = point_mesh_squared_distance(mesh.points[lining_vertices], mesh.points, joints)
    is_near_joint = np.sqrt(squares) < _NEAR_JOINT * atlas.radius_mm
    yield _Facing(lining_vertices[is_near_joint], joints)


def _touching(triangles: Triangles, others: Triangles, vertex_count: int) -> Triangles:
    """Those of `triangles` that share a vertex with any of `others`."""
    is_marked = np.zeros(vertex_count, bool)
    is_marked[others] = True
    first, second, third = is_marked[triangles.T]
    return triangles[first | second | third]


thickness_of = lru_cache(maxsize=4)(Thickness)
