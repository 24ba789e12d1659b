"""The places on the atlas that a subject's structures can be matched to."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, vstack
from scipy.spatial import KDTree

from ..anatomy.atlas import Atlas
from ..geometry.mesh import area_vectors, unit
from ..geometry.smooth import farthest_points
from ..inputs.part_names import Structure
from ..runtime.arrays import Indices, Mask, Points

_NEAR_LID = 0.2  # of the atlas's radius
_MOST_THINNING = 4  # a sparse stage matches at least one site in this many
_VERTICES_PER_THINNING = 1000  # a coarse atlas has no sites to spare, as gaps between them would count as misfit


class Sites:
    """One site for each vertex on each structure's boundary, so a vertex may be several sites."""

    def __init__(self, atlas: Atlas, structures: tuple[Structure, ...]) -> None:
        mesh = atlas.mesh
        boundaries = [_boundary_of(atlas, structure) for structure in structures]
        site_counts = [len(boundary.vertices) for boundary in boundaries]
        self._triangles = mesh.triangles
        self._incidence = vstack([boundary.incidence for boundary in boundaries]).tocsr()

        # These have an entry for each site.
        self.vertex = np.concatenate([boundary.vertices for boundary in boundaries])
        self.structure = np.repeat(np.arange(len(structures)), site_counts)
        self.areas = np.linalg.norm(self._area_vectors(mesh.points), axis=1)
        self.on_lid = np.concatenate([boundary.on_lid for boundary in boundaries])
        self.near_lid = _is_near_lid(atlas, self.vertex)

        # These have an entry for each structure.
        self.has_openings = _includes_any(structures, atlas.anatomy.openings.values())
        self.is_vessel = _includes_any(structures, atlas.anatomy.vessels)
        # Vessels run on for an unknown length, so they neither place, size nor grade a fit that has more.
        self.compact = ~self.is_vessel | self.is_vessel.all()

        self.spread = self._evenly_spread(atlas)

    def normals(self, points: Points) -> Points:
        """Each site's normal out of its structure, when the atlas's vertices lie at `points`."""
        return unit(self._area_vectors(points))

    def _area_vectors(self, points: Points) -> Points:
        return self._incidence @ area_vectors(points, self._triangles)

    def _evenly_spread(self, atlas: Atlas) -> Indices:
        """The sites that sparse stages match. Every prefix of them is evenly spread over every structure."""
        points = atlas.mesh.points
        structures_apart = np.column_stack([points[self.vertex], self.structure * atlas.radius_mm])
        thinning = min(1 + len(points) // _VERTICES_PER_THINNING, _MOST_THINNING)
        return farthest_points(structures_apart, len(self.vertex) // thinning)


class _Boundary(NamedTuple):
    """The N sites of one structure."""

    vertices: Indices
    incidence: coo_array  # (N, F) gives each site a third of each of its triangles, negative where one faces inwards
    on_lid: Mask  # where a vessel is cut off, and the subject's may go on


def _boundary_of(atlas: Atlas, structure: Structure) -> _Boundary:
    mesh = atlas.mesh
    inner, outer = mesh.sides_in(structure)
    faces = np.flatnonzero(inner != outer)
    vertices, site_of_corner = np.unique(mesh.triangles[faces], return_inverse=True)

    signs = np.where(inner[faces], 1, -1)
    share_of_corner = np.repeat(signs / 3, 3).astype(np.float32)
    face_of_corner = np.repeat(faces, 3)
    entries = (site_of_corner.ravel(), face_of_corner)
    incidence = coo_array((share_of_corner, entries), shape=(len(vertices), len(mesh.triangles)))

    lid_of_vessel = atlas.anatomy.vessels
    lids = [lid_of_vessel[region] for region in structure if region in lid_of_vessel]
    return _Boundary(vertices, incidence, on_lid=np.isin(vertices, mesh.vertices_of(lids)))


def _is_near_lid(atlas: Atlas, vertices: Indices) -> Mask:
    mesh = atlas.mesh
    lid_points = mesh.points[mesh.vertices_of(atlas.anatomy.vessels.values())]
    if not len(lid_points):
        return np.zeros(len(vertices), bool)
    gaps_mm, _ = KDTree(lid_points).query(mesh.points[vertices])
    return gaps_mm < _NEAR_LID * atlas.radius_mm


def _includes_any(structures: tuple[Structure, ...], regions: Iterable[str]) -> Mask:
    wanted = set(regions)
    return np.array([not wanted.isdisjoint(structure) for structure in structures])


sites_of = lru_cache(maxsize=16)(Sites)
