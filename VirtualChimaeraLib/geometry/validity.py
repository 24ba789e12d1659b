"""The definition of a valid shape."""

import numpy as np
from igl.predicates import find_self_intersections

from ..runtime.arrays import Indices, Points, Triangles
from .mesh import RegionMesh, smallest_angles_deg
from .topology import is_closed

DEGENERATE_ANGLE_DEG = 1.0  # a triangle with a smaller angle than this is degenerate


def degenerate_triangles(points: Points, triangles: Triangles) -> Indices:
    angles_deg = smallest_angles_deg(points.astype(float), triangles)
    return np.flatnonzero(angles_deg < DEGENERATE_ANGLE_DEG)


def crossing_triangles(points: Points, triangles: Triangles) -> Indices:
    """Both triangles of each pair that crosses, so a triangle may be listed several times."""
    points = np.ascontiguousarray(points, float)
    triangles = np.ascontiguousarray(triangles, np.int64)
    pairs = find_self_intersections(points, triangles)[1]
    return pairs.ravel()


def faulty_triangles(points: Points, triangles: Triangles) -> Indices:
    """The triangles that are degenerate or that cross another."""
    return np.union1d(degenerate_triangles(points, triangles), crossing_triangles(points, triangles))


def faults(mesh: RegionMesh) -> list[str]:
    """Why `mesh` is not valid; empty when it is."""
    if not np.isfinite(mesh.points).all():
        return ["some positions are not numbers"]
    found = []
    for region in mesh.regions[1:]:
        if not is_closed(mesh.boundary([region])):
            found.append(f"{region} is not closed")
    for region, volume_ml in mesh.volumes_ml().items():
        if volume_ml <= 0:
            found.append(f"{region} has no positive volume")
    faulty = faulty_triangles(mesh.points, mesh.triangles)
    if len(faulty):
        found.append(f"{len(faulty)} triangles are degenerate or intersect")
    return found
