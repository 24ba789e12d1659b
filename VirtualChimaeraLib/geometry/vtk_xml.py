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

from ..runtime.arrays import Array
from ..runtime.files import replacing
from .mesh import RegionMesh

SPACE_FIELD = "SPACE"  # Slicer reads this field to decide between LPS and RAS
_CELL_TYPES = {3: 5, 4: 10, 6: 22, 10: 24}  # by nodes: triangles and tetrahedra, linear and quadratic
_KINDS = {"f": "Float", "i": "Int", "u": "UInt"}

Arrays = Mapping[str, Array]


def _block(data: bytes, level: int) -> bytes:
    packed = zlib.compress(data, level)
    return b64encode(np.array([1, len(data), len(data), len(packed)], "<u4").tobytes()) + b64encode(packed)


_repeated_block = lru_cache(maxsize=24)(_block)


def _array(name: str, values: Array | Sequence[str]) -> bytes:
    if isinstance(values, np.ndarray):
        tag, kind = "DataArray", f"{_KINDS[values.dtype.kind]}{8 * values.itemsize}"
        data = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
        block = _block(data, 0) if values.dtype.kind == "f" else _repeated_block(data, 1)  # floats hardly compress
        components = f' NumberOfComponents="{values.shape[1]}"' if values.ndim > 1 else ""
    else:
        tag, kind, components = "Array", "String", ""
        block = _block(b"".join(text.encode() + b"\0" for text in values), 0)
    start = f'<{tag} type="{kind}" Name={quoteattr(name)} NumberOfTuples="{len(values)}"{components} format="binary">'
    return start.encode() + block + f"</{tag}>\n".encode()


def _group(tag: str, arrays: Mapping[str, Array | Sequence[str]] | None) -> bytes:
    parts = (_array(name, values) for name, values in (arrays or {}).items())
    return b"".join([f"<{tag}>\n".encode(), *parts, f"</{tag}>\n".encode()])


def write_cells(
    path: Path,
    points: Array,
    cells: Array,
    point_arrays: Arrays | None = None,
    cell_arrays: Arrays | None = None,
    fields: Mapping[str, Array | Sequence[str]] | None = None,
) -> None:
    """A .vtu of triangles or tetrahedra, or else a .vtp of triangles."""
    count, nodes = cells.shape
    topology = {
        "connectivity": cells.astype(np.int32).ravel(),
        "offsets": np.arange(nodes, cells.size + 1, nodes, dtype=np.int32),
    }
    kind, tag = ("UnstructuredGrid", "Cells") if path.suffix == ".vtu" else ("PolyData", "Polys")
    if tag == "Cells":
        topology["types"] = np.full(count, _CELL_TYPES[nodes], np.uint8)
    encoding = 'version="0.1" byte_order="LittleEndian" header_type="UInt32" compressor="vtkZLibDataCompressor"'
    pieces = [
        f'<?xml version="1.0"?>\n<VTKFile type="{kind}" {encoding}>\n<{kind}>\n'.encode(),
        _group("FieldData", fields),
        f'<Piece NumberOfPoints="{len(points)}" NumberOf{tag}="{count}">\n'.encode(),
        _group("PointData", point_arrays),
        _group("CellData", cell_arrays),
        _group("Points", {"Points": points.astype(np.float32)}),
        _group(tag, topology),
        f"</Piece>\n</{kind}>\n</VTKFile>\n".encode(),
    ]
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(pieces)


def write_mesh(path: Path, mesh: RegionMesh) -> None:
    """Write a heart file."""
    sides = {"inside": mesh.inside.astype(np.int32), "outside": mesh.outside.astype(np.int32)}
    fields = {"regions": mesh.regions, SPACE_FIELD: ["LPS"]}
    write_cells(path, mesh.points, mesh.triangles, mesh.point_arrays, sides, fields)
