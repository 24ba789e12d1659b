"""How thin a real wall can be."""

from collections.abc import Iterator

import numpy as np

from ..geometry.mesh import RegionMesh
from ..runtime.arrays import Mask, Values
from .atlas import Atlas
from .description import ThickWall

APICAL_SHARE = 0.8  # of a ventricle's length; above it the wall thins towards the valves
_APICAL_SLACK = 0.05  # a shape's own apical share may end a little higher than the atlas's


def apical(mesh: RegionMesh, valve: str, pool: str, share: float = APICAL_SHARE) -> Mask:
    """Whether each vertex lies within `share` of the way from the pool's apex to the middle of its valve."""
    base = mesh.points[mesh.interface(valve, pool)].mean(axis=(0, 1))
    lining = mesh.points[mesh.vertices_of([pool])]
    axis = lining[np.linalg.norm(lining - base, axis=1).argmax()] - base
    return (mesh.points - base) @ axis / (axis @ axis) > 1 - share


def thick_walls(atlas: Atlas) -> Iterator[tuple[str, ThickWall, Mask]]:
    """Each wall that has a limit of its own, and the vertices at which that limit holds."""
    mesh = atlas.mesh
    for name, wall in atlas.anatomy.walls.thick.items():
        is_in_wall = np.isin(np.arange(len(mesh.points)), mesh.vertices_of([name]))
        is_apical = apical(mesh, wall.valve, wall.pool, APICAL_SHARE + _APICAL_SLACK)
        yield name, wall, is_in_wall & is_apical


def least_thickness_mm(atlas: Atlas) -> Values:
    """At each vertex, for a shape that is at least as large as the atlas."""
    least_mm = np.full(len(atlas.mesh.points), atlas.anatomy.walls.least_mm, float)
    for _, wall, is_limited in thick_walls(atlas):
        least_mm[is_limited] = wall.least_mm
    return least_mm
