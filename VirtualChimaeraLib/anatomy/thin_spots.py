"""Where a placement of the atlas has a wall that is thinner than any real one."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from igl import point_mesh_squared_distance

from ..geometry.mesh import area_vectors, unit
from ..runtime.arrays import Array
from .atlas import Atlas
from .least_thickness import least_thickness_mm, thick_walls

_MARGIN = 1.05
_NEAR_JOINT = 0.22  # of the atlas's radius
_MOST_DEMANDED = 0.62  # of a spot's thickness on the atlas
# A spot is measured exactly if a quick estimate is under so many times its limit: more where the wall is thick.
_LEAST_SUSPECT, _MOST_SUSPECT = 1.8, 3.0


class Thickness:
    """Measures from each vertex on a pool, or on the outside, to the nearest surface across the tissue."""

    def __init__(self, atlas: Atlas) -> None:
        mesh, self._sides = atlas.mesh, []
        least_mm = least_thickness_mm(atlas)
        for vertices, others in _facing_surfaces(atlas):
            squares, nearest, _ = point_mesh_squared_distance(mesh.points[vertices], mesh.points, others)
            floors_mm = np.minimum(_MARGIN * least_mm[vertices], _MOST_DEMANDED * np.sqrt(squares))
            suspect_mm = np.clip(np.sqrt(squares) / 2, _LEAST_SUSPECT * floors_mm, _MOST_SUSPECT * floors_mm)
            self._sides.append((vertices, others, others[nearest], floors_mm, suspect_mm))

    def thin_spots(self, points: Array, scale: float) -> Array:
        """Vertices. A shape that is smaller than the atlas may be thinner in proportion."""
        spots, points = [np.zeros(0, int)], points.astype(float)
        for vertices, others, opposite, floors_mm, suspect_mm in self._sides:
            floors_mm = floors_mm * min(scale, 1)
            # The height over the plane of the triangle that was nearest on the atlas picks the few to measure exactly.
            ways = points[vertices] - points[opposite[:, 0]]
            heights = np.einsum("ij,ij->i", ways, unit(area_vectors(points, opposite)))
            if len(suspects := np.flatnonzero(heights < suspect_mm * min(scale, 1))):
                near = _touching(others, _touching(others, opposite[suspects], len(points)), len(points))
                squares = point_mesh_squared_distance(points[vertices[suspects]], points, near)[0]
                spots.append(vertices[suspects[squares < floors_mm[suspects] ** 2]])
        return np.concatenate(spots)


def _facing_surfaces(atlas: Atlas) -> Iterator[tuple[Array, Array]]:
    """Pairs of vertices and the triangles that face them across the tissue."""
    mesh = atlas.mesh
    spaces = [mesh.regions[0], *atlas.anatomy.pools] if atlas.anatomy.pools else []
    for space in spaces:
        yield mesh.vertices_of([space]), np.concatenate([mesh.boundary([other]) for other in spaces if other != space])
    # A ventricle's wall must also be thick enough by itself, where another wall joins it.
    for wall, limit, is_limited in thick_walls(atlas):
        joints = np.concatenate([mesh.interface(other, wall) for other in mesh.regions if other not in (wall, *spaces)])
        joints, lining = joints[is_limited[joints].any(axis=1)], mesh.interface(limit.pool, wall)
        if len(joints):
            yield np.unique(joints), lining
            vertices = np.unique(lining[is_limited[lining]])
            distances_mm = np.sqrt(point_mesh_squared_distance(mesh.points[vertices], mesh.points, joints)[0])
            yield vertices[distances_mm < _NEAR_JOINT * atlas.radius_mm], joints


def _touching(triangles: Array, vertices: Array, count: int) -> Array:
    is_marked = np.zeros(count, bool)
    is_marked[vertices] = True
    first, second, third = is_marked[triangles.T]
    return triangles[first | second | third]


thickness_of = lru_cache(maxsize=4)(Thickness)
