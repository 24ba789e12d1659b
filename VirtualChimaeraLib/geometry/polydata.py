"""Meshes as VTK objects and as VTP files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkFieldData, vtkPolyData
from vtkmodules.vtkCommonExecutionModel import vtkAlgorithm
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from ..runtime.arrays import Array
from ..runtime.errors import InputError, blaming
from ..runtime.outputs import replacing
from .mesh import RegionMesh

# Slicer reads this field to decide between LPS and RAS.
SPACE_FIELD = "SPACE"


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
    return polydata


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
    point_arrays = {array.GetName(): np.array(vtk_to_numpy(array)) for array in arrays}
    return RegionMesh(*from_polydata(polydata), inside, outside, regions, point_arrays)


def write_mesh(path: Path, mesh: RegionMesh) -> None:
    """Write a heart file."""
    polydata = to_polydata(mesh.points, mesh.triangles)
    _add_strings(polydata, "regions", mesh.regions)
    _add_strings(polydata, SPACE_FIELD, ["LPS"])
    sides = {"inside": mesh.inside.astype(np.int32), "outside": mesh.outside.astype(np.int32)}
    for data, arrays in ((polydata.GetCellData(), sides), (polydata.GetPointData(), mesh.point_arrays)):
        for name, values in arrays.items():
            array = numpy_to_vtk(values, deep=True)
            array.SetName(name)
            data.AddArray(array)
    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(polydata)
    writer.SetCompressionLevel(1)
    writer.WriteToOutputStringOn()  # Python then writes the file, and raises when the disk is full
    writer.Write()
    with replacing(path) as draft:
        draft.write_bytes(writer.GetOutputString().encode())


def _add_strings(polydata: vtkPolyData, field: str, values: Sequence[str]) -> None:
    array = vtkStringArray()
    array.SetName(field)
    for value in values:
        array.InsertNextValue(value)
    polydata.GetFieldData().AddArray(array)
