"""How thin a real wall can be."""

import json

import numpy as np

from ..geometry.mesh import RegionMesh
from ..runtime.arrays import Array
from .anatomy import ASSETS
from .atlas import Atlas

APICAL_SHARE = 0.8  # of a ventricle's length; above it the wall thins towards the valves
_APICAL_SLACK = 0.05  # a shape's own apical share may end a little higher than the atlas's


def apical(mesh: RegionMesh, valve: str, pool: str, share: float = APICAL_SHARE) -> Array:
    """(V,) whether each vertex lies within `share` of the way from the pool's apex to the middle of its valve."""
    base = mesh.points[mesh.interface(valve, pool)].mean(axis=(0, 1))
    lining = mesh.points[mesh.vertices_of([pool])]
    axis = lining[np.linalg.norm(lining - base, axis=1).argmax()] - base
    return (mesh.points - base) @ axis / (axis @ axis) > 1 - share


def least_thickness_mm(atlas: Atlas) -> Array:
    """(V,) at each vertex, for a shape that is at least as large as the atlas."""
    mesh, rules = atlas.mesh, json.loads((ASSETS / "heart_walls.json").read_bytes())
    least_mm = np.full(len(mesh.points), rules["least_mm"])
    for wall, (own_mm, valve, pool) in rules["apical_least_mm"].items():
        if {wall, valve, pool} <= set(mesh.regions):
            own = mesh.vertices_of([wall])
            least_mm[own[apical(mesh, valve, pool, APICAL_SHARE + _APICAL_SLACK)[own]]] = own_mm
    return least_mm
