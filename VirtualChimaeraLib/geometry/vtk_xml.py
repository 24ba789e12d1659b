"""Writing VTK's XML files.

VTK's own writer compresses a cohort's shared connectivity again for every heart, which takes longer than making the
heart. Here each block of integers is encoded once.
"""

import zlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from ..runtime.arrays import Array, Points
from ..runtime.files import replacing
from .mesh import RegionMesh

SPACE_FIELD = "SPACE"  # Slicer reads this field to decide between LPS and RAS

# VTK's number for each type of cell, by the cell's count of nodes.
_CELL_TYPES = {
    3: 5,  # triangle
    4: 10,  # tetrahedron
    6: 22,  # quadratic triangle
    10: 24,  # quadratic tetrahedron
}
_NUMBER_TYPES = {"f": "Float", "i": "Int", "u": "UInt"}  # by numpy's kind
_ENCODING = 'version="0.1" byte_order="LittleEndian" header_type="UInt32" compressor="vtkZLibDataCompressor"'
_REMEMBERED_BLOCKS = 24  # enough for all the arrays of integers that a cohort's files share

Arrays = Mapping[str, Array]
type Fields = Mapping[str, Array | Sequence[str]]


def heart_arrays(mesh: RegionMesh) -> tuple[Arrays, dict[str, Sequence[str]]]:
    """The cell arrays and the fields of a heart file."""
    sides = {"inside": mesh.inside.astype(np.int32), "outside": mesh.outside.astype(np.int32)}
    return sides, {"regions": mesh.regions, SPACE_FIELD: ["LPS"]}


def write_mesh(path: Path, mesh: RegionMesh) -> None:
    """Write a heart file."""
    sides, fields = heart_arrays(mesh)
    write_cells(path, mesh.points, mesh.triangles, point_arrays=mesh.point_arrays, cell_arrays=sides, fields=fields)


def write_cells(
    path: Path,
    points: Points,
    cells: Array,
    point_arrays: Arrays | None = None,
    cell_arrays: Arrays | None = None,
    fields: Fields | None = None,
) -> None:
    """Write a .vtu of triangles or tetrahedra, or else a .vtp of triangles. `cells` are (N, nodes of each)."""
    cell_count, nodes_per_cell = cells.shape
    topology = {
        "connectivity": cells.astype(np.int32).ravel(),
        "offsets": np.arange(nodes_per_cell, cells.size + 1, nodes_per_cell, dtype=np.int32),
    }
    if path.suffix == ".vtu":
        file_type = "UnstructuredGrid"
        cells_tag = "Cells"
        topology["types"] = np.full(cell_count, _CELL_TYPES[nodes_per_cell], np.uint8)
    else:
        file_type = "PolyData"
        cells_tag = "Polys"

    pieces = [
        f'<?xml version="1.0"?>\n<VTKFile type="{file_type}" {_ENCODING}>\n<{file_type}>\n'.encode(),
        _group("FieldData", fields or {}),
        f'<Piece NumberOfPoints="{len(points)}" NumberOf{cells_tag}="{cell_count}">\n'.encode(),
        _group("PointData", point_arrays or {}),
        _group("CellData", cell_arrays or {}),
        _group("Points", {"Points": points.astype(np.float32)}),
        _group(cells_tag, topology),
        f"</Piece>\n</{file_type}>\n</VTKFile>\n".encode(),
    ]
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(pieces)


def _group(tag: str, arrays: Fields) -> bytes:
    """An element that holds some named arrays."""
    pieces = [f"<{tag}>\n".encode()]
    for name, values in arrays.items():
        if isinstance(values, np.ndarray):
            pieces.append(_numbers(name, values))
        else:
            pieces.append(_strings(name, values))
    pieces.append(f"</{tag}>\n".encode())
    return b"".join(pieces)


def _numbers(name: str, values: Array) -> bytes:
    """The element for an (N,) or (N, K) array."""
    little_endian = values.dtype.newbyteorder("<")
    data = values.astype(little_endian, copy=False).tobytes()
    # Floats hardly compress, and differ from heart to heart.
    block = _block(data, zlib.Z_NO_COMPRESSION) if values.dtype.kind == "f" else _remembered_block(data)

    bits = 8 * values.itemsize
    number_type = f"{_NUMBER_TYPES[values.dtype.kind]}{bits}"
    attributes = _attributes(number_type, name, len(values))
    if values.ndim > 1:
        attributes += f' NumberOfComponents="{values.shape[1]}"'
    return _binary_element("DataArray", attributes, block)


def _strings(name: str, texts: Sequence[str]) -> bytes:
    data = b"".join(text.encode() + b"\0" for text in texts)
    attributes = _attributes("String", name, len(texts))
    return _binary_element("Array", attributes, _block(data, zlib.Z_NO_COMPRESSION))


def _attributes(value_type: str, name: str, count: int) -> str:
    return f'type="{value_type}" Name={quoteattr(name)} NumberOfTuples="{count}"'


def _binary_element(tag: str, attributes: str, block: bytes) -> bytes:
    return f'<{tag} {attributes} format="binary">'.encode() + block + f"</{tag}>\n".encode()


def _block(data: bytes, compression_level: int) -> bytes:
    """The data as one compressed block, after the header that VTK expects."""
    packed = zlib.compress(data, compression_level)
    # The header has the count of blocks, the sizes of a full block and of the last, and each block's packed size.
    header = np.array([1, len(data), len(data), len(packed)], "<u4")
    return b64encode(header.tobytes()) + b64encode(packed)


@lru_cache(maxsize=_REMEMBERED_BLOCKS)
def _remembered_block(data: bytes) -> bytes:
    return _block(data, zlib.Z_BEST_SPEED)
