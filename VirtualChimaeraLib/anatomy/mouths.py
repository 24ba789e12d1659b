"""The places where blood enters or leaves each pool of an atlas."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..geometry.mesh import count_edges, directed_edges
from ..runtime.arrays import Array
from .atlas import Atlas


@dataclass(frozen=True, eq=False)
class Mouth:
    """A pool's face on a lid or on a valve."""

    region: str
    pool: str
    is_valve: bool
    face: Array  # its vertices
    rim: Array  # the vertices around it


@lru_cache(maxsize=4)
def mouths_of(atlas: Atlas) -> list[Mouth]:
    mesh, anatomy, mouths = atlas.mesh, atlas.anatomy, []
    for region in set(mesh.regions[1:]) - set(anatomy.pools):
        faces = {pool: own for pool in anatomy.pools if len(own := mesh.interface(pool, region))}
        # A valve lies between two pools, and nowhere on the outside.
        is_valve = len(faces) == 2 and not len(mesh.interface(region, mesh.regions[0]))
        for pool, triangles in faces.items():
            if is_valve or (anatomy.openings.get(region) == pool and pool not in anatomy.vessels):
                edges, counts = count_edges(directed_edges(triangles))
                mouths.append(Mouth(region, pool, is_valve, np.unique(triangles), np.unique(edges[counts == 1])))
    return sorted(mouths, key=lambda mouth: (mesh.regions.index(mouth.region), mesh.regions.index(mouth.pool)))
