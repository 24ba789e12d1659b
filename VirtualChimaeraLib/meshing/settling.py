"""Polishing a mesh whose surface may move, without changing its volumes or making it cross itself."""

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import unit, vertex_area_vectors
from ..geometry.validity import crossing_triangles
from ..runtime.arrays import Array
from .polish import polished, volume_slopes
from .solid import Solid

_ROUNDS, _RETREATS = 4, 25
_RETREAT, _PINNED_REACH = 0.02, 2.0  # in edges of the surface


def settled(solid: Solid, volumes_ml: dict[str, float], steps: int) -> Solid:
    """With these region volumes. Where two walls come to overlap, both draw back and then stay."""
    surface = solid.surface
    skin, movable = surface.boundary(surface.regions[1:]), np.ones(len(solid.points), bool)
    edge_mm = np.median(np.linalg.norm(solid.points[skin[:, 0]] - solid.points[skin[:, 1]], axis=1))
    for _ in range(_ROUNDS):
        solid = _with_volumes(solid, volumes_ml, movable)
        if steps:
            solid = _with_volumes(polished(solid, movable, steps), volumes_ml, movable)
        points, drawn_back = solid.points.copy(), np.zeros(0, int)
        for _ in range(_RETREATS):
            if not len(crossing := np.unique(skin[crossing_triangles(points, skin)])):
                break
            points[crossing] -= _RETREAT * edge_mm * unit(vertex_area_vectors(points, skin)[crossing])
            drawn_back = np.union1d(drawn_back, crossing)
        if not len(drawn_back):
            break
        outer = np.unique(skin)
        movable[outer[KDTree(points[drawn_back]).query(points[outer])[0] < _PINNED_REACH * edge_mm]] = False
        solid = solid.moved_to(points)
    return solid


def _with_volumes(solid: Solid, volumes_ml: dict[str, float], movable: Array) -> Solid:
    """The nearest positions at which the regions have these volumes, to first order."""
    count, now = len(solid.surface.points), solid.surface.volumes_ml()
    slopes = (volume_slopes(solid.surface, volumes_ml) * movable[:count, None]).reshape(len(volumes_ml), -1)
    lacks = [1 - now[name] / wanted for name, wanted in volumes_ml.items()]
    points = solid.points.copy()
    points[:count] += (np.linalg.lstsq(slopes @ slopes.T, lacks, rcond=None)[0] @ slopes).reshape(-1, 3)
    return solid.moved_to(points)
