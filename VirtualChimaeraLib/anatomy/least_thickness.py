"""How thin a real wall can be."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..geometry.mesh import RegionMesh
from ..runtime.arrays import Array
from .atlas import Atlas
from .description import ASSETS

APICAL_SHARE = 0.8  # of a ventricle's length; above it the wall thins towards the valves
_APICAL_SLACK = 0.05  # a shape's own apical share may end a little higher than the atlas's


def apical(mesh: RegionMesh, valve: str, pool: str, share: float = APICAL_SHARE) -> Array:
    """(V,) whether each vertex lies within `share` of the way from the pool's apex to the middle of its valve."""
    base = mesh.points[mesh.interface(valve, pool)].mean(axis=(0, 1))
    lining = mesh.points[mesh.vertices_of([pool])]
    axis = lining[np.linalg.norm(lining - base, axis=1).argmax()] - base
    return (mesh.points - base) @ axis / (axis @ axis) > 1 - share


def _rules() -> dict[str, Any]:
    return dict(json.loads((ASSETS / "heart_walls.json").read_bytes()))


def thick_walls(mesh: RegionMesh) -> Iterator[tuple[str, str, float, Array]]:
    """Each wall that has a limit of its own: its name, its pool, the limit in mm, and (V,) where that holds."""
    for wall, (least_mm, valve, pool) in _rules()["apical_least_mm"].items():
        if {wall, valve, pool} <= set(mesh.regions):
            is_in_wall = np.isin(np.arange(len(mesh.points)), mesh.vertices_of([wall]))
            yield wall, pool, least_mm, is_in_wall & apical(mesh, valve, pool, APICAL_SHARE + _APICAL_SLACK)


def least_thickness_mm(atlas: Atlas) -> Array:
    """(V,) at each vertex, for a shape that is at least as large as the atlas."""
    least_mm = np.full(len(atlas.mesh.points), _rules()["least_mm"])
    for _, _, wall_mm, is_limited in thick_walls(atlas.mesh):
        least_mm[is_limited] = wall_mm
    return least_mm
