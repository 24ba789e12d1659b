"""Meshes as VTK objects, and reading them."""

import re
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkDataSet, vtkFieldData, vtkPolyData
from vtkmodules.vtkCommonExecutionModel import vtkAlgorithm
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLReader

from ..runtime.archive import expect, unpacking
from ..runtime.arrays import Array, Points, Triangles
from ..runtime.errors import InputError, blaming
from .mesh import RegionMesh
from .vtk_xml import heart_arrays

MOST_VERTICES = 5_000_000
MOST_SURFACE_BYTES = 2**30
_MOST_ANNOUNCED = 3 * MOST_VERTICES  # a header may count triangles, and a surface has about two for each vertex
NO_SURFACE = "it holds no readable surface. Save or copy it again."
_TOO_LARGE = f"it has more than {MOST_VERTICES:,} vertices, or is over 1 GB. Decimate it."

_HEADER_BYTES = 2**16  # how much of a file is searched for the counts that it announces
# A count of points or cells in the header of a .vtp, a .ply or a legacy .vtk file.
_ANNOUNCED = re.compile(rb'(?:NumberOf(?:Points|Polys|Strips)="|element (?:vertex|face) |POINTS )(\d{1,30})')

# A binary STL file has a comment, then a count of triangles, and then the triangles.
_STL_COMMENT_BYTES = 80
_STL_HEADER_BYTES = 84
_STL_TRIANGLE_BYTES = 50


def to_polydata(points: Points, triangles: Triangles) -> vtkPolyData:
    vertices = vtkPoints()
    vertices.SetData(numpy_to_vtk(points.astype(np.float32), deep=True))

    offsets = np.arange(0, triangles.size + 1, 3, dtype=np.int32)
    connectivity = triangles.astype(np.int32).ravel()
    cells = vtkCellArray()
    cells.SetData(numpy_to_vtk(offsets, deep=True), numpy_to_vtk(connectivity, deep=True))

    polydata = vtkPolyData()
    polydata.SetPoints(vertices)
    polydata.SetPolys(cells)
    return polydata


def mesh_to_polydata(mesh: RegionMesh) -> vtkPolyData:
    """With the arrays of a heart file."""
    polydata = to_polydata(mesh.points, mesh.triangles)
    sides, fields = heart_arrays(mesh)
    for data, arrays in ((polydata.GetCellData(), sides), (polydata.GetPointData(), mesh.point_arrays)):
        for name, values in arrays.items():
            numbers = numpy_to_vtk(values, deep=True)
            numbers.SetName(name)
            data.AddArray(numbers)
    for name, texts in fields.items():
        strings = vtkStringArray()
        strings.SetName(name)
        for text in texts:
            strings.InsertNextValue(text)
        polydata.GetFieldData().AddArray(strings)
    return polydata


def from_polydata(polydata: vtkPolyData) -> tuple[Points, Triangles]:
    """Copies of the points and triangles of a mesh that holds triangles only."""
    connectivity = vtk_to_numpy(polydata.GetPolys().GetConnectivityArray())
    triangles = connectivity.reshape(-1, 3).astype(np.int64)
    points = np.array(vtk_to_numpy(polydata.GetPoints().GetData()))
    return points, triangles


def strings_of(contents: vtkDataSet, field: str) -> tuple[str, ...]:
    """The values of a field array of strings; empty when there is none."""
    array = vtkStringArray.SafeDownCast(contents.GetFieldData().GetAbstractArray(field))
    if not array:
        return ()
    return tuple(array.GetValue(index) for index in range(array.GetNumberOfValues()))


def array_of(data: vtkFieldData, name: str) -> Array | None:
    """A copy of the array of numbers that has this name, if there is one."""
    array = data.GetArray(name)
    if array is None:
        return None
    return np.array(vtk_to_numpy(array))


def read_with(reader: vtkAlgorithm, path: Path) -> vtkDataSet:
    """Run a VTK reader, turning its complaints into one error."""
    if not path.is_file():
        raise InputError("there is no such file. Check the path.")
    _check_size(path)

    errors = _collect_errors(reader)
    reader.SetFileName(str(path))
    reader.Update()
    contents = reader.GetOutputDataObject(0)
    if errors or contents is None or contents.GetNumberOfCells() == 0:
        raise InputError(NO_SURFACE)
    if contents.GetNumberOfPoints() > MOST_VERTICES:
        raise InputError(_TOO_LARGE)
    return contents


def _collect_errors(reader: vtkAlgorithm) -> list[str]:
    """A list that gains an entry for each error of the reader. VTK prints only those events that nobody observes."""
    errors: list[str] = []

    def note(_source: object, event: str) -> None:
        errors.append(event)

    def ignore(_source: object, _event: str) -> None:
        pass

    reader.AddObserver("ErrorEvent", note)
    reader.GetExecutive().AddObserver("ErrorEvent", note)
    reader.AddObserver("WarningEvent", ignore)
    if isinstance(reader, vtkXMLReader):
        # The parser takes a VTK command, and observing is how Python makes one from a function.
        observer = reader.AddObserver("ErrorEvent", ignore)
        reader.SetParserErrorObserver(reader.GetCommand(observer))
    return errors


def _check_size(path: Path) -> None:
    """Refuse a file before VTK sees it, because VTK allocates whatever a header announces."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    file_bytes = path.stat().st_size
    counts = [int(count) for count in _ANNOUNCED.findall(header)]

    is_text_stl = header.lstrip().lower().startswith(b"solid")
    if path.suffix.lower() == ".stl" and not is_text_stl:
        triangle_count = int.from_bytes(header[_STL_COMMENT_BYTES:_STL_HEADER_BYTES], "little")
        if _STL_HEADER_BYTES + _STL_TRIANGLE_BYTES * triangle_count > file_bytes:
            raise InputError("it is cut short, or is no STL file. Save or copy it again.")
        counts.append(triangle_count)

    if file_bytes > MOST_SURFACE_BYTES or max(counts, default=0) > _MOST_ANNOUNCED:
        raise InputError(_TOO_LARGE)


def read_vtp(path: Path) -> vtkPolyData:
    return read_with(vtkXMLPolyDataReader(), path)


def read_mesh(path: Path) -> RegionMesh:
    """Read a heart file."""
    with blaming(path):
        polydata = read_vtp(path)
    regions = strings_of(polydata, "regions")
    inside = array_of(polydata.GetCellData(), "inside")
    outside = array_of(polydata.GetCellData(), "outside")
    if not regions or inside is None or outside is None:
        raise InputError(f"{path}: its regions are not named. Choose a mesh that VirtualChimaera wrote.")

    point_arrays = _all_arrays_of(polydata.GetPointData())
    with unpacking(path, "heart"):
        has_only_triangles = polydata.GetPolys().IsHomogeneous() == 3
        expect(polydata.GetPoints(), has_only_triangles)
        points, triangles = from_polydata(polydata)
        return RegionMesh(points, triangles, inside, outside, regions, point_arrays)


def _all_arrays_of(data: vtkFieldData) -> dict[str, Array]:
    """Copies of all the arrays of numbers, by name."""
    arrays = {}
    for index in range(data.GetNumberOfArrays()):
        array = data.GetArray(index)
        if array is not None:
            arrays[array.GetName()] = np.array(vtk_to_numpy(array))
    return arrays
