"""Hearts as surfaces: whole, or as one closed file a region.

VTK's writers of PLY and OBJ do not report a full disk, and its OBJ rounds, so these few lines stand in for them.
Each header tells Slicer the coordinate system.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..geometry.mesh import RegionMesh, area_vectors, compacted, unit
from ..geometry.vtk_xml import write_mesh
from ..meshing.volume.domain import Domain
from ..runtime.arrays import Points, Triangles
from .options import Options
from .text import lines

_TITLE = "VirtualChimaera, millimetres. SPACE=LPS"
_STL_HEADER_BYTES = 80
_STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_PLY_FACE = np.dtype([("count", "u1"), ("corners", "<i4", 3)])


def write_vtp(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> None:
    write_mesh(place.with_name(f"{place.name}.vtp"), heart)


def write_stl(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> None:
    _write_each_region(place, heart, domain, suffix=".stl", encode=_as_stl)


def write_ply(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> None:
    _write_each_region(place, heart, domain, suffix=".ply", encode=_as_ply)


def write_obj(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> None:
    _write_each_region(place, heart, domain, suffix=".obj", encode=_as_obj)


def _write_each_region(
    place: Path, heart: RegionMesh, domain: Domain, *, suffix: str, encode: Callable[[Points, Triangles], bytes]
) -> None:
    place.mkdir(exist_ok=True)
    for region in domain.regions:
        points, triangles = compacted(heart.points, heart.boundary([region]))
        file = place / f"{region}{suffix}"
        file.write_bytes(encode(points, triangles))


def _as_stl(points: Points, triangles: Triangles) -> bytes:
    facets = np.zeros(len(triangles), _STL_FACET)
    facets["normal"] = unit(area_vectors(points, triangles))
    facets["corners"] = points[triangles]
    header = _TITLE.ljust(_STL_HEADER_BYTES).encode()
    facet_count = len(facets).to_bytes(length=4, byteorder="little")
    return header + facet_count + facets.tobytes()


def _as_ply(points: Points, triangles: Triangles) -> bytes:
    faces = np.zeros(len(triangles), _PLY_FACE)
    faces["count"] = 3
    faces["corners"] = triangles
    header = (
        "ply\n"
        "format binary_little_endian 1.0\n"
        f"comment {_TITLE}\n"
        f"element vertex {len(points)}\n"
        "property float x\n"
        "property float y\n"
        "property float z\n"
        f"element face {len(faces)}\n"
        "property list uchar int vertex_indices\n"
        "end_header\n"
    )
    return header.encode() + points.astype("<f4").tobytes() + faces.tobytes()


def _as_obj(points: Points, triangles: Triangles) -> bytes:
    vertex_lines = lines("v %.9g %.9g %.9g", points)
    face_lines = lines("f %d %d %d", triangles + 1)
    return f"# {_TITLE}\n{vertex_lines}{face_lines}".encode()
