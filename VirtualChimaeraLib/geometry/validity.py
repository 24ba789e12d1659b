"""The definition of a valid shape."""

import numpy as np
from igl.predicates import find_self_intersections

from ..runtime.arrays import Array
from .mesh import RegionMesh, smallest_angles_deg
from .topology import is_closed

DEGENERATE_ANGLE_DEG = 1.0


def degenerate_triangles(points: Array, triangles: Array) -> Array:
    return np.flatnonzero(smallest_angles_deg(points.astype(float), triangles) < DEGENERATE_ANGLE_DEG)


def crossing_triangles(points: Array, triangles: Array) -> Array:
    pairs = find_self_intersections(np.ascontiguousarray(points, float), np.ascontiguousarray(triangles, np.int64))[1]
    return pairs.ravel()


def faulty_triangles(points: Array, triangles: Array) -> Array:
    """Indices of the triangles that are degenerate or that cross another."""
    return np.union1d(degenerate_triangles(points, triangles), crossing_triangles(points, triangles))


def faults(mesh: RegionMesh) -> list[str]:
    """Why `mesh` is not valid; empty when it is."""
    if not np.isfinite(mesh.points).all():
        return ["some positions are not numbers"]
    found = [f"{name} is not closed" for name in mesh.regions[1:] if not is_closed(mesh.boundary([name]))]
    found += [f"{name} has no positive volume" for name, ml in mesh.volumes_ml().items() if ml <= 0]
    if count := len(faulty_triangles(mesh.points, mesh.triangles)):
        found.append(f"{count} triangles are degenerate or intersect")
    return found
