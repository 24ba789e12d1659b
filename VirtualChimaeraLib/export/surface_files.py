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
from ..runtime.arrays import Array
from .options import Options
from .text import lines

_TITLE = "VirtualChimaera, millimetres. SPACE=LPS"


def write_vtp(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> None:
    write_mesh(place.with_name(f"{place.name}.vtp"), heart)


def _stl(points: Array, triangles: Array) -> bytes:
    facets = np.zeros(len(triangles), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
    facets["normal"], facets["corners"] = unit(area_vectors(points, triangles)), points[triangles]
    return _TITLE.ljust(80).encode() + len(facets).to_bytes(4, "little") + facets.tobytes()


def _ply(points: Array, triangles: Array) -> bytes:
    faces = np.zeros(len(triangles), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, triangles
    header = (
        f"ply\nformat binary_little_endian 1.0\ncomment {_TITLE}\nelement vertex {len(points)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    return header.encode() + points.astype("<f4").tobytes() + faces.tobytes()


def _obj(points: Array, triangles: Array) -> bytes:
    return f"# {_TITLE}\n{lines('v %.9g %.9g %.9g', points)}{lines('f %d %d %d', triangles + 1)}".encode()


def _by_region(encode: Callable[[Array, Array], bytes]) -> Callable[[Path, RegionMesh, Domain, Options], None]:
    def write(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> None:
        place.mkdir(exist_ok=True)
        for region in domain.regions:
            (place / f"{region}.{options.format}").write_bytes(
                encode(*compacted(heart.points, heart.boundary([region])))
            )

    return write


write_stl, write_ply, write_obj = map(_by_region, (_stl, _ply, _obj))
