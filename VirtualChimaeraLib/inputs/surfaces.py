"""Surfaces as evidence: closed ones are filled, and open ones count as points on a boundary."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..geometry.grid import Grid
from ..geometry.mesh import area_vectors, count_edges, directed_edges
from ..geometry.rasterise import enclosed
from ..geometry.similarity import radius_of
from ..runtime.arrays import Points, Triangles
from ..runtime.errors import InputError
from .account import Account, Entry
from .contours import Contour, evidence_of_contours
from .evidence import Evidence
from .filled import Filled, evidence_of_filled

_VOXELS_ACROSS = 180  # along the longest side of the grid on which closed surfaces are filled
_MARGIN_VOXELS = 2  # around that grid, so that no surface seems cut off
_LEAST_HOLE = 0.04  # of the subject's radius; a smaller one is a flaw of the mesh
_POINTS_ON_OPEN_SURFACE = 20_000


class Surface(NamedTuple):
    entry: Entry
    points: Points
    triangles: Triangles


def evidence_of_surfaces(surfaces: Sequence[Surface], account: Account) -> Evidence:
    """Closed surfaces are filled, whichever way they face. If any is open, all count as points on a boundary."""
    used_points = np.concatenate([surface.points[np.unique(surface.triangles)] for surface in surfaces])
    for surface in surfaces:
        if not area_vectors(surface.points, surface.triangles).any():
            raise InputError("a surface has no area. Export it again.")
    rims = []
    for surface in surfaces:
        rims += _rims_of(surface)
    if rims:
        return _evidence_of_open(surfaces, rims, radius_of(used_points))

    spacing_mm = float(np.ptp(used_points, axis=0).max()) / _VOXELS_ACROSS
    grid = Grid.around(used_points, spacing_mm, margin_mm=_MARGIN_VOXELS * spacing_mm)
    filled = [Filled.of(entry, enclosed(points, triangles, grid)) for entry, points, triangles in surfaces]
    return evidence_of_filled(filled, grid, account)


def _evidence_of_open(surfaces: Sequence[Surface], rims: list[Contour], radius: float) -> Evidence:
    clouds = [Contour(surface.entry.structure, _scattered(surface)) for surface in surfaces]
    evidence = evidence_of_contours(clouds)
    holes = []
    for rim in rims:
        if radius_of(rim.points) > _LEAST_HOLE * radius:
            centre = rim.points.mean(axis=0)
            holes.append([*centre, evidence.structures.index(rim.structure)])
    return replace(evidence, holes=np.reshape(holes, (-1, 4)))


def _rims_of(surface: Surface) -> list[Contour]:
    """The points around each hole, in no order. A rim's edges are those that an odd number of triangles share."""
    # Some formats repeat a point for each of its triangles, so points at one place are welded first.
    points, welded_index = np.unique(surface.points, axis=0, return_inverse=True)
    triangles = welded_index.ravel()[surface.triangles]
    edges, use_counts = count_edges(directed_edges(triangles))
    has_length = edges[:, 0] != edges[:, 1]
    rim_edges = edges[has_length & (use_counts % 2 == 1)]
    if not len(rim_edges):
        return []

    links = coo_array((np.ones(len(rim_edges)), tuple(rim_edges.T)), shape=(len(points), len(points)))
    _, rim_of_point = connected_components(links, directed=False)
    on_rims = np.unique(rim_edges)
    on_rims = on_rims[rim_of_point[on_rims].argsort(kind="stable")]
    rim_starts = np.flatnonzero(np.diff(rim_of_point[on_rims])) + 1
    return [Contour(surface.entry.structure, rim) for rim in np.split(points[on_rims], rim_starts)]


def _scattered(surface: Surface) -> Points:
    """Points spread evenly over a surface, the same each time. Flat Dirichlet weights are uniform on a triangle."""
    rng = np.random.default_rng(0)
    areas = np.linalg.norm(area_vectors(surface.points, surface.triangles), axis=1)
    triangles = rng.choice(surface.triangles, _POINTS_ON_OPEN_SURFACE, p=areas / areas.sum())
    corner_weights = rng.dirichlet([1, 1, 1], len(triangles))
    return np.einsum("ni,nij->nj", corner_weights, surface.points[triangles])
