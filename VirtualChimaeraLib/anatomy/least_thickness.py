"""How thin a real wall can be."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..geometry.mesh import RegionMesh
from ..runtime.arrays import Mask, Values
from .atlas import Atlas
from .description import ThickWall

APICAL_SHARE = 0.8  # of a ventricle's length; above it the wall thins towards the valves
_APICAL_SLACK = 0.05  # a shape's own apical share may end a little higher than the atlas's


class LimitedWall(NamedTuple):
    """A wall that has a least thickness of its own."""

    region: str
    limit: ThickWall
    is_limited: Mask  # the vertices at which the limit holds


def apical(mesh: RegionMesh, valve: str, pool: str, share: float = APICAL_SHARE) -> Mask:
    """Whether each vertex lies within `share` of the way from the pool's apex to the middle of its valve."""
    valve_corners = mesh.points[mesh.interface(valve, pool)]
    base = valve_corners.mean(axis=(0, 1))
    lining = mesh.points[mesh.vertices_of([pool])]
    distances = np.linalg.norm(lining - base, axis=1)
    to_apex = lining[distances.argmax()] - base
    levels = (mesh.points - base) @ to_apex / (to_apex @ to_apex)  # 0 at the valve, and 1 at the apex
    return levels > 1 - share


def thick_walls(atlas: Atlas) -> Iterator[LimitedWall]:
    mesh = atlas.mesh
    for region, limit in atlas.anatomy.walls.thick.items():
        is_in_wall = np.zeros(len(mesh.points), bool)
        is_in_wall[mesh.vertices_of([region])] = True
        is_apical = apical(mesh, limit.valve, limit.pool, share=APICAL_SHARE + _APICAL_SLACK)
        yield LimitedWall(region, limit, is_in_wall & is_apical)


def least_thickness_mm(atlas: Atlas) -> Values:
    """The limit at each vertex, for a shape that is at least as large as the atlas."""
    least_mm = np.full(len(atlas.mesh.points), atlas.anatomy.walls.least_mm, float)
    for wall in thick_walls(atlas):
        least_mm[wall.is_limited] = wall.limit.least_mm
    return least_mm
