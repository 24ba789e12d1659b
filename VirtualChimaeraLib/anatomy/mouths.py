"""The places where blood enters or leaves each pool of an atlas."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..geometry.mesh import OUTSIDE
from ..runtime.arrays import Indices, Triangles
from .atlas import Atlas
from .rims import border_edges


@dataclass(frozen=True, eq=False)
class Mouth:
    """A pool's face on a lid or on a valve."""

    region: str
    pool: str
    is_valve: bool
    face: Indices  # its vertices
    rim: Indices  # the vertices around it


@lru_cache(maxsize=4)
def mouths_of(atlas: Atlas) -> list[Mouth]:
    """They are in the order of the regions, and then of the pools. The lid that ends a vessel is not one."""
    mouths = []
    for region in atlas.mesh.regions[1:]:
        if region not in atlas.anatomy.pools:
            mouths += _mouths_at(atlas, region)
    return mouths


def _mouths_at(atlas: Atlas, region: str) -> list[Mouth]:
    anatomy = atlas.anatomy
    faces = _faces_by_pool(atlas, region)
    # A valve lies between two pools, and nowhere on the outside.
    is_valve = len(faces) == 2 and len(atlas.mesh.interface(region, OUTSIDE)) == 0
    mouths = []
    for pool, triangles in faces.items():
        is_opening = anatomy.openings.get(region) == pool and pool not in anatomy.vessels
        if is_valve or is_opening:
            rim = np.unique(border_edges(triangles))
            mouths.append(Mouth(region, pool, is_valve=is_valve, face=np.unique(triangles), rim=rim))
    return mouths


def _faces_by_pool(atlas: Atlas, region: str) -> dict[str, Triangles]:
    """The triangles between `region` and each pool that touches it."""
    faces = {}
    for pool in sorted(atlas.anatomy.pools, key=atlas.mesh.regions.index):
        triangles = atlas.mesh.interface(pool, region)
        if len(triangles):
            faces[pool] = triangles
    return faces
