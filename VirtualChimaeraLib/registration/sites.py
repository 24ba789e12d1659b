"""The places on the atlas that a subject's structures can be matched to."""

from functools import lru_cache

import numpy as np
from scipy.sparse import coo_array, vstack
from scipy.spatial import KDTree

from ..anatomy.atlas import Atlas
from ..geometry.mesh import area_vectors, unit
from ..geometry.smooth import farthest_points
from ..inputs.schemes import Structure
from ..runtime.arrays import Array

_NEAR_LID = 0.2  # of the atlas's radius


class Sites:
    """One site for each vertex on each structure's boundary, so a vertex may be several sites."""

    def __init__(self, atlas: Atlas, structures: tuple[Structure, ...]) -> None:
        mesh, anatomy = atlas.mesh, atlas.anatomy
        self._triangles = mesh.triangles
        vertices, incidences, on_lid = [], [], []
        for structure in structures:
            inner, outer = mesh.sides_in(structure)
            faces = np.flatnonzero(inner != outer)
            own, site = np.unique(mesh.triangles[faces], return_inverse=True)
            signs = np.repeat(np.where(inner[faces], 1, -1) / 3, 3).astype(np.float32)
            shape = (len(own), len(mesh.triangles))
            incidences.append(coo_array((signs, (site.ravel(), np.repeat(faces, 3))), shape=shape))
            vertices.append(own)
            lids = [anatomy.vessels[region] for region in structure if region in anatomy.vessels]
            on_lid.append(np.isin(own, mesh.vertices_of(lids)))
        self._incidence = vstack(incidences).tocsr()
        self.vertex = np.concatenate(vertices)
        self.structure = np.repeat(np.arange(len(structures)), [len(own) for own in vertices])
        self.on_lid = np.concatenate(on_lid)  # where a vessel is cut off, and the subject's may go on
        ends = mesh.points[mesh.vertices_of(anatomy.vessels.values())]
        gaps = KDTree(ends).query(mesh.points[self.vertex])[0] if len(ends) else np.inf
        self.near_lid = np.broadcast_to(gaps < _NEAR_LID * atlas.radius_mm, self.vertex.shape)
        self.is_vessel = np.array([bool(set(anatomy.vessels) & set(s)) for s in structures])
        # Vessels run on for an unknown length, so they neither place, size nor grade a fit that has more.
        self.compact = ~self.is_vessel | self.is_vessel.all()
        self.has_openings = np.array([bool(set(anatomy.openings.values()) & set(s)) for s in structures])
        self.areas = np.linalg.norm(self._incidence @ area_vectors(mesh.points, mesh.triangles), axis=1)
        apart = np.column_stack([mesh.points[self.vertex], self.structure * atlas.radius_mm])
        # A coarse atlas has no sites to spare: gaps between them would count as misfit.
        self.spread = farthest_points(apart, len(self.vertex) // min(1 + len(mesh.points) // 1000, 4))

    def normals(self, points: Array) -> Array:
        return unit(self._incidence @ area_vectors(points, self._triangles))


sites_of = lru_cache(maxsize=16)(Sites)
