"""Reading mesh files: surfaces, and volume meshes by the boundaries of their regions."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import (
    VTK_HEXAHEDRON,
    VTK_PYRAMID,
    VTK_QUADRATIC_TETRA,
    VTK_TETRA,
    VTK_WEDGE,
    vtkDataObject,
    vtkPointSet,
    vtkPolyData,
)
from vtkmodules.vtkCommonExecutionModel import vtkAlgorithm
from vtkmodules.vtkFiltersCore import vtkThreshold, vtkTriangleFilter
from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader
from vtkmodules.vtkIOLegacy import vtkPolyDataReader, vtkUnstructuredGridReader
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

from ..geometry.grid import RAS_TO_LPS
from ..geometry.mesh import RegionMesh
from ..geometry.polydata import NO_SURFACE, array_of, from_polydata, read_with, strings_of
from ..geometry.vtk_xml import SPACE_FIELD
from ..runtime.arrays import Points, Triangles
from ..runtime.errors import InputError
from .kinds import first_bytes
from .label_tables import LabelNames
from .resolving import MOST_LABELS

_READERS = {
    ".vtp": vtkXMLPolyDataReader,
    ".vtu": vtkXMLUnstructuredGridReader,
    ".stl": vtkSTLReader,
    ".ply": vtkPLYReader,
    ".obj": vtkOBJReader,
}
_HEADER_BYTES = 1024  # searched for the name of the file's space
_TAG_NAME = re.compile(r"tag|region|label|material|domain|surface|class|physical|^ids?$|^ref", re.IGNORECASE)


class Boundary(NamedTuple):
    points: Points  # in LPS
    triangles: Triangles


class MeshFile:
    def __init__(self, path: Path) -> None:
        self.contents = read_with(_reader_for(path), path)
        self._to_lps = RAS_TO_LPS if _space_of(self.contents, path) == "RAS" else 1.0
        self.is_volume = self.contents.GetMaxSpatialDimension() == 3
        self.tag_array = _tag_array_of(self.contents)

    def whole(self) -> Boundary:
        """Its triangles, or those around its volume."""
        return self._boundary_of(self.contents)

    def named_regions(self) -> dict[str, Boundary]:
        """Those of a heart file, whose triangles each lie between two regions. Other files have none."""
        regions = strings_of(self.contents, "regions")
        inside = array_of(self.contents.GetCellData(), "inside")
        outside = array_of(self.contents.GetCellData(), "outside")
        if not regions or inside is None or outside is None:
            return {}
        points, triangles = self.whole()
        mesh = RegionMesh(points, triangles, inside, outside, regions)
        return {region: Boundary(points, mesh.boundary([region])) for region in regions[1:]}

    def tags(self) -> list[int]:
        """The numbers that divide its cells into regions."""
        if not self.tag_array:
            return []
        return [int(tag) for tag in np.unique(vtk_to_numpy(self.contents.GetCellData().GetArray(self.tag_array)))]

    def tag_names(self) -> LabelNames:
        """They are a list of strings that is named after the tags' array, or a field of one number for each name."""
        if not self.tag_array:
            return {}
        listed = strings_of(self.contents, f"{self.tag_array}_names") or strings_of(self.contents, f"{self.tag_array}s")
        if listed:
            return dict(enumerate(listed))
        fields = self.contents.GetFieldData()
        arrays = filter(None, map(fields.GetArray, range(fields.GetNumberOfArrays())))
        names = {array.GetTuple1(0): array.GetName() for array in arrays if array.GetNumberOfValues() == 1}
        tags = self.tags()
        return {tag: names[tag] for tag in tags} if set(tags) <= set(names) else {}

    def tagged(self, tag: int) -> Boundary:
        selection = vtkThreshold()
        selection.SetInputData(self.contents)
        selection.SetInputArrayToProcess(0, 0, 0, vtkDataObject.FIELD_ASSOCIATION_CELLS, self.tag_array)
        selection.SetLowerThreshold(tag)
        selection.SetUpperThreshold(tag)
        selection.Update()
        return self._boundary_of(selection.GetOutput())

    def _boundary_of(self, cells: vtkPointSet) -> Boundary:
        if not isinstance(cells, vtkPolyData):
            cells = _filtered(vtkDataSetSurfaceFilter(), _without_faces(cells))
        polydata = _filtered(vtkTriangleFilter(), cells)
        if polydata.GetNumberOfPolys() == 0:
            raise InputError(NO_SURFACE)
        points, triangles = from_polydata(polydata)
        is_sound = np.isfinite(points).all() and triangles.min() >= 0 and triangles.max() < len(points)
        if not is_sound:
            raise InputError("its points or triangles are damaged. Export it again.")
        return Boundary(points * self._to_lps, triangles)


def _reader_for(path: Path) -> vtkAlgorithm:
    if path.suffix.lower() != ".vtk":
        return _READERS[path.suffix.lower()]()
    header = first_bytes(path, _HEADER_BYTES).upper()
    if b"STRUCTURED_POINTS" in header:
        raise InputError("it holds an image, and no mesh. Save a label map as .nii.gz or .nrrd.")
    reader = vtkUnstructuredGridReader() if b"UNSTRUCTURED_GRID" in header else vtkPolyDataReader()
    reader.ReadAllScalarsOn()
    return reader


def _filtered(step: vtkAlgorithm, cells: vtkPointSet) -> vtkPolyData:
    step.SetInputData(cells)
    step.Update()
    return step.GetOutput()


def _without_faces(cells: vtkPointSet) -> vtkPointSet:
    """Gmsh stores a volume's boundary triangles beside its elements, which would count that boundary twice."""
    if cells.GetMaxSpatialDimension() < 3 or cells.IsHomogeneous():
        return cells
    from vtkmodules.vtkFiltersExtraction import vtkExtractCellsByType  # slow to load

    solids = vtkExtractCellsByType()
    for cell_type in (VTK_TETRA, VTK_QUADRATIC_TETRA, VTK_HEXAHEDRON, VTK_WEDGE, VTK_PYRAMID):
        solids.AddCellType(cell_type)
    return _filtered(solids, cells)


def _tag_array_of(cells: vtkPointSet) -> str:
    """The name of the cell array that holds a few whole numbers. Of several, it is the first with a telling name."""
    data = cells.GetCellData()
    candidates = []
    for array in filter(None, map(data.GetArray, range(data.GetNumberOfArrays()))):
        if array.GetNumberOfComponents() == 1 and array.GetName():
            values = np.unique(vtk_to_numpy(array))
            if 0 < len(values) <= MOST_LABELS and (values == values.round()).all() and np.isfinite(values).all():
                candidates.append(str(array.GetName()))
    telling = [name for name in candidates if _TAG_NAME.search(name)]
    return next(iter(telling or candidates), "")


def _space_of(cells: vtkPointSet, path: Path) -> str:
    """Slicer names the space in a field or in the file's header. As there, a file that names none is LPS."""
    in_field = strings_of(cells, SPACE_FIELD)
    if in_field:
        return in_field[0]
    in_header = re.search(rb"SPACE=(RAS|LPS)", first_bytes(path, _HEADER_BYTES))
    return in_header[1].decode() if in_header else "LPS"
