"""The definition of a valid shape."""

import numpy as np
from igl.predicates import find_self_intersections

from ..runtime.arrays import Array
from .mesh import RegionMesh, smallest_angles_deg
from .topology import is_closed

DEGENERATE_ANGLE_DEG = 1.0


def faulty_triangles(mesh: RegionMesh) -> Array:
    """Indices of the triangles that are degenerate or that cross another."""
    points = np.ascontiguousarray(mesh.points, np.float64)
    degenerate = np.flatnonzero(smallest_angles_deg(points, mesh.triangles) < DEGENERATE_ANGLE_DEG)
    crossing = find_self_intersections(points, np.ascontiguousarray(mesh.triangles, np.int64))[1]
    return np.union1d(degenerate, crossing.ravel())


def faults(mesh: RegionMesh) -> list[str]:
    """Why `mesh` is not valid; empty when it is."""
    if not np.isfinite(mesh.points).all():
        return ["some positions are not numbers"]
    found = [f"{name} is not closed" for name in mesh.regions[1:] if not is_closed(mesh.boundary([name]))]
    found += [f"{name} has no positive volume" for name, ml in mesh.volumes_ml().items() if ml <= 0]
    if count := len(faulty_triangles(mesh)):
        found.append(f"{count} triangles are degenerate or intersect")
    return found
