"""Where a placement of the atlas has a wall that is thinner than any real one."""

from functools import lru_cache

import numpy as np
from igl import point_mesh_squared_distance

from ..geometry.mesh import area_vectors, unit
from ..runtime.arrays import Array
from .atlas import Atlas
from .least_thickness import least_thickness_mm

_MARGIN = 1.05
_MOST_DEMANDED = 0.62  # of a spot's thickness on the atlas
_SUSPECT = 1.8  # times the least thickness: the quick estimate is never that far out


class Thickness:
    """Measures from each vertex on a pool, or on the outside, to the nearest surface across the tissue."""

    def __init__(self, atlas: Atlas) -> None:
        mesh, self._sides = atlas.mesh, []
        spaces = [mesh.regions[0], *atlas.anatomy.pools] if atlas.anatomy.pools else []
        least_mm = least_thickness_mm(atlas)
        for space in spaces:
            vertices = mesh.vertices_of([space])
            others = np.concatenate([mesh.boundary([other]) for other in spaces if other != space])
            squares, nearest, _ = point_mesh_squared_distance(mesh.points[vertices], mesh.points, others)
            floors_mm = np.minimum(_MARGIN * least_mm[vertices], _MOST_DEMANDED * np.sqrt(squares))
            self._sides.append((vertices, others, others[nearest], floors_mm))

    def thin_spots(self, points: Array, scale: float) -> Array:
        """Vertices. A shape that is smaller than the atlas may be thinner in proportion."""
        spots, points = [np.zeros(0, int)], points.astype(float)
        for vertices, others, opposite, floors_mm in self._sides:
            floors_mm = floors_mm * min(scale, 1)
            # The height over the plane of the triangle that was nearest on the atlas picks the few to measure exactly.
            ways = points[vertices] - points[opposite[:, 0]]
            heights = np.einsum("ij,ij->i", ways, unit(area_vectors(points, opposite)))
            if len(suspects := np.flatnonzero(heights < _SUSPECT * floors_mm)):
                near = _touching(others, _touching(others, opposite[suspects], len(points)), len(points))
                squares = point_mesh_squared_distance(points[vertices[suspects]], points, near)[0]
                spots.append(vertices[suspects[squares < floors_mm[suspects] ** 2]])
        return np.concatenate(spots)


def _touching(triangles: Array, vertices: Array, count: int) -> Array:
    is_marked = np.zeros(count, bool)
    is_marked[vertices] = True
    first, second, third = is_marked[triangles.T]
    return triangles[first | second | third]


thickness_of = lru_cache(maxsize=4)(Thickness)
