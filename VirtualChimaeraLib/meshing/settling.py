"""Polishing a mesh whose surface may move, without changing its volumes or making it cross itself."""

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import unit, vertex_area_vectors
from ..geometry.validity import crossing_triangles
from ..runtime.arrays import Indices, Mask, Points, Triangles
from .polish import polished, volume_slopes
from .solid import Solid

_MOST_ROUNDS = 4  # of polishing and drawing back
_MOST_RETREATS = 25  # in one round
_RETREAT = 0.02  # in edges of the surface: how far a crossing vertex draws back at a time
_PINNED_REACH = 2.0  # in edges of the surface: vertices this near to one that drew back move no more


def settled(solid: Solid, volumes_ml: dict[str, float], steps: int) -> Solid:
    """Give the regions these volumes, and polish by `steps` of descent.

    Where two walls come to overlap, both draw back and then stay.
    """
    skin = solid.surface.boundary(solid.surface.regions[1:])
    first_sides = solid.points[skin[:, 0]] - solid.points[skin[:, 1]]
    edge_mm = np.median(np.linalg.norm(first_sides, axis=1))
    movable = np.ones(len(solid.points), bool)
    for _ in range(_MOST_ROUNDS):
        solid = _with_volumes(solid, volumes_ml, movable)
        if steps:
            solid = polished(solid, movable, steps)
            solid = _with_volumes(solid, volumes_ml, movable)
        points, drawn_back = _uncrossed(solid.points, skin, retreat_mm=_RETREAT * edge_mm)
        if not len(drawn_back):
            break
        skin_vertices = np.unique(skin)
        distances_mm, _ = KDTree(points[drawn_back]).query(points[skin_vertices])
        pinned = skin_vertices[distances_mm < _PINNED_REACH * edge_mm]
        movable[pinned] = False
        solid = solid.moved_to(points)
    return solid


def _uncrossed(points: Points, skin: Triangles, retreat_mm: float) -> tuple[Points, Indices]:
    """Draw the vertices of crossing triangles inwards. Returns all points, and which of them moved."""
    points = points.copy()
    drawn_back = np.zeros(0, int)
    for _ in range(_MOST_RETREATS):
        crossing = np.unique(skin[crossing_triangles(points, skin)])
        if not len(crossing):
            break
        normals = unit(vertex_area_vectors(points, skin)[crossing])
        points[crossing] -= retreat_mm * normals
        drawn_back = np.union1d(drawn_back, crossing)
    return points, drawn_back


def _with_volumes(solid: Solid, volumes_ml: dict[str, float], movable: Mask) -> Solid:
    """The nearest positions at which the regions have these volumes, to first order.

    With the (regions, 3 V) slopes G and the share b of its volume that each region lacks, the shortest move u that
    has G u = b is u = Gᵀ (G Gᵀ)⁻¹ b.
    """
    vertex_count = len(solid.surface.points)
    slopes = volume_slopes(solid.surface, volumes_ml)
    slopes *= movable[:vertex_count, None]  # A pinned vertex gets no slope, so it stays.
    slopes = slopes.reshape(len(volumes_ml), -1)

    present_ml = solid.surface.volumes_ml()
    lacking_shares = [1 - present_ml[region] / wanted_ml for region, wanted_ml in volumes_ml.items()]
    multipliers = np.linalg.lstsq(slopes @ slopes.T, lacking_shares, rcond=None)[0]

    points = solid.points.copy()
    points[:vertex_count] += (multipliers @ slopes).reshape(-1, 3)
    return solid.moved_to(points)
