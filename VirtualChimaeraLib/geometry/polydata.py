"""Meshes as VTK objects, and reading them."""

import re
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkFieldData, vtkPolyData
from vtkmodules.vtkCommonExecutionModel import vtkAlgorithm
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from ..runtime.archive import expect, unpacking
from ..runtime.arrays import Array
from ..runtime.errors import InputError, blaming
from .mesh import RegionMesh

MOST_VERTICES, MOST_SURFACE_BYTES = 5_000_000, 2**30
_TOO_LARGE = f"it has more than {MOST_VERTICES:,} vertices, or is over 1 GB. Decimate it."
_ANNOUNCED = re.compile(rb'(?:NumberOf(?:Points|Polys|Strips)="|element (?:vertex|face) |POINTS )(\d{1,30})')


def to_polydata(points: Array, triangles: Array) -> vtkPolyData:
    vertices, cells, polydata = vtkPoints(), vtkCellArray(), vtkPolyData()
    vertices.SetData(numpy_to_vtk(points.astype(np.float32), deep=True))
    offsets = np.arange(0, triangles.size + 1, 3, dtype=np.int32)
    cells.SetData(numpy_to_vtk(offsets, deep=True), numpy_to_vtk(triangles.astype(np.int32).ravel(), deep=True))
    polydata.SetPoints(vertices)
    polydata.SetPolys(cells)
    return polydata


def from_polydata(polydata: vtkPolyData) -> tuple[Array, Array]:
    """The points and triangles of a mesh that holds triangles only."""
    triangles = vtk_to_numpy(polydata.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return np.array(vtk_to_numpy(polydata.GetPoints().GetData())), triangles.astype(np.int64)


def strings_of(polydata: vtkPolyData, field: str) -> tuple[str, ...]:
    """The values of a field array of strings; empty when there is none."""
    array = vtkStringArray.SafeDownCast(polydata.GetFieldData().GetAbstractArray(field))
    return tuple(array.GetValue(i) for i in range(array.GetNumberOfValues())) if array else ()


def array_of(data: vtkFieldData, name: str) -> Array | None:
    array = data.GetArray(name)
    return None if array is None else np.array(vtk_to_numpy(array))


def read_with(reader: vtkAlgorithm, path: Path) -> vtkPolyData:
    """Run a VTK reader, turning its complaints into one error."""
    if not path.is_file():
        raise InputError("there is no such file. Check the path.")
    _check_size(path)
    complaints = []
    for source in (reader, reader.GetExecutive()):
        source.AddObserver("ErrorEvent", lambda *_: complaints.append(True))
    reader.AddObserver("WarningEvent", lambda *_: None)
    if isinstance(reader, vtkXMLPolyDataReader):
        reader.SetParserErrorObserver(reader.GetCommand(reader.AddObserver("ErrorEvent", lambda *_: None)))
    reader.SetFileName(str(path))
    reader.Update()
    polydata = reader.GetOutput()
    if complaints or not polydata.GetNumberOfPolys() + polydata.GetNumberOfStrips():
        raise InputError("it holds no readable surface. Save or copy it again.")
    if polydata.GetNumberOfPoints() > MOST_VERTICES:
        raise InputError(_TOO_LARGE)
    return polydata


def _check_size(path: Path) -> None:
    """VTK allocates whatever a header announces."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
    counts = [int(count) for count in _ANNOUNCED.findall(start)]
    if path.suffix.lower() == ".stl" and not start.lstrip().lower().startswith(b"solid"):
        counts.append(triangles := int.from_bytes(start[80:84], "little"))
        if 84 + 50 * triangles > path.stat().st_size:
            raise InputError("it is cut short, or is no STL file. Save or copy it again.")
    if path.stat().st_size > MOST_SURFACE_BYTES or max(counts, default=0) > 3 * MOST_VERTICES:
        raise InputError(_TOO_LARGE)


def read_vtp(path: Path) -> vtkPolyData:
    return read_with(vtkXMLPolyDataReader(), path)


def read_mesh(path: Path) -> RegionMesh:
    """Read a heart file."""
    with blaming(path):
        polydata = read_vtp(path)
    regions = strings_of(polydata, "regions")
    inside, outside = (array_of(polydata.GetCellData(), name) for name in ("inside", "outside"))
    if not regions or inside is None or outside is None:
        raise InputError(f"{path}: its regions are not named. Choose a mesh that VirtualChimaera wrote.")
    arrays = map(polydata.GetPointData().GetArray, range(polydata.GetPointData().GetNumberOfArrays()))
    point_arrays = {array.GetName(): np.array(vtk_to_numpy(array)) for array in arrays if array is not None}
    with unpacking(path, "heart"):
        expect(polydata.GetPoints(), polydata.GetPolys().IsHomogeneous() == 3)
        return RegionMesh(*from_polydata(polydata), inside, outside, regions, point_arrays)
