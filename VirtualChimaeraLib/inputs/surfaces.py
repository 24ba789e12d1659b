"""Surface files, one structure each, and meshes whose regions are named."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkTriangleFilter
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader
from vtkmodules.vtkIOLegacy import vtkPolyDataReader
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from ..geometry.grid import RAS_TO_LPS, Grid
from ..geometry.mesh import area_vectors, count_edges, directed_edges
from ..geometry.polydata import from_polydata, read_with, strings_of
from ..geometry.rasterise import enclosed
from ..geometry.similarity import radius_of
from ..geometry.vtk_xml import SPACE_FIELD
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .contours import Contour, evidence_of_contours
from .evidence import Evidence
from .schemes import Structure
from .segmentation import Patch, Segmentation

READERS = {
    ".vtp": vtkXMLPolyDataReader,
    ".vtk": vtkPolyDataReader,
    ".stl": vtkSTLReader,
    ".ply": vtkPLYReader,
    ".obj": vtkOBJReader,
}
_VOXELS_ACROSS = 180
_LEAST_HOLE = 0.04  # of the subject's radius; a smaller one is a flaw of the mesh
_POINTS_ON_OPEN_SURFACE = 20_000


@dataclass(frozen=True, eq=False)
class Surface:
    structure: Structure
    points: Array
    triangles: Array


def read_surface(path: Path) -> tuple[vtkPolyData, Array, Array]:
    """The file's contents, and its points in LPS with their triangles. As in Slicer, untagged files are LPS."""
    triangulate = vtkTriangleFilter()
    triangulate.SetInputData(read_with(READERS[path.suffix.lower()](), path))
    triangulate.Update()
    polydata = triangulate.GetOutput()
    points, triangles = from_polydata(polydata)
    if not np.isfinite(points).all() or not len(triangles) or not 0 <= triangles.min() <= triangles.max() < len(points):
        raise InputError("its points or triangles are damaged. Export it again.")
    with path.open("rb") as file:
        in_header = re.search(rb"SPACE=(RAS|LPS)", file.read(1024))
    space = strings_of(polydata, SPACE_FIELD) or (in_header[1].decode() if in_header else "LPS",)
    return polydata, points * (RAS_TO_LPS if space[0] == "RAS" else 1.0), triangles


def _holes_in(surface: Surface) -> list[Array]:
    """The points around each."""
    points, welded = np.unique(surface.points, axis=0, return_inverse=True)
    edges, counts = count_edges(directed_edges(welded.ravel()[surface.triangles]))
    bare = edges[(edges[:, 0] != edges[:, 1]) & (counts % 2 == 1)]
    loop = connected_components(coo_array((np.ones(len(bare)), tuple(bare.T)), (len(points),) * 2), directed=False)[1]
    around = np.unique(bare)
    around = around[loop[around].argsort(kind="stable")]
    return np.split(points[around], np.flatnonzero(np.diff(loop[around])) + 1) if len(around) else []


def evidence_of_surfaces(surfaces: Sequence[Surface]) -> Evidence:
    """Closed surfaces are filled, whichever way they face. If any is open, all count as points on a boundary."""
    points = np.concatenate([surface.points[np.unique(surface.triangles)] for surface in surfaces])
    spacing = float(np.ptp(points, axis=0).max()) / _VOXELS_ACROSS
    if not all(area_vectors(surface.points, surface.triangles).any() for surface in surfaces):
        raise InputError("a surface has no area. Export it again.")
    if holes := [(surface.structure, rim) for surface in surfaces for rim in _holes_in(surface)]:
        evidence = evidence_of_contours([Contour(surface.structure, _scattered(surface)) for surface in surfaces])
        wide = [(own, rim) for own, rim in holes if radius_of(rim) > _LEAST_HOLE * radius_of(points)]
        rows = [[*rim.mean(axis=0), evidence.structures.index(own)] for own, rim in wide]
        return replace(evidence, holes=np.reshape(rows, (-1, 4)))
    grid = Grid.around(points, spacing, margin_mm=2 * spacing)
    patches = (Patch.whole(s.structure, enclosed(s.points, s.triangles, grid)) for s in surfaces)
    return Evidence.of_masks(Segmentation.of(patches, grid))


def _scattered(surface: Surface) -> Array:
    rng = np.random.default_rng(0)
    areas = np.linalg.norm(area_vectors(surface.points, surface.triangles), axis=1)
    corners = surface.points[rng.choice(surface.triangles, _POINTS_ON_OPEN_SURFACE, p=areas / areas.sum())]
    return np.einsum("ni,nij->nj", rng.dirichlet([1, 1, 1], len(corners)), corners)
