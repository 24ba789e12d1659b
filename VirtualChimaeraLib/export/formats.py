"""The formats that a cohort can be exported in."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from ..geometry.mesh import RegionMesh, area_vectors, unit
from ..geometry.polydata import write_mesh
from ..runtime.archive import write_description
from ..runtime.errors import InputError
from ..runtime.outputs import file_stem

EXPORT_MARKER = "manifest.json"
_STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def _write_vtp(folder: Path, name: str, mesh: RegionMesh) -> None:
    write_mesh(folder / f"{name}.vtp", mesh)


def _write_stl(folder: Path, name: str, mesh: RegionMesh) -> None:
    """One closed binary STL a region. The header tells Slicer the coordinate system."""
    (folder / name).mkdir()
    for region in mesh.regions[1:]:
        triangles = mesh.boundary([region])
        facets = np.zeros(len(triangles), _STL_FACET)
        facets["normal"], facets["corners"] = (unit(area_vectors(mesh.points, triangles)), mesh.points[triangles])
        header = b"VirtualChimaera, millimetres. SPACE=LPS".ljust(80) + len(facets).to_bytes(4, "little")
        (folder / name / f"{file_stem(region)}.stl").write_bytes(header + facets.tobytes())


FORMATS: dict[str, Callable[[Path, str, RegionMesh], None]] = {"vtp": _write_vtp, "stl": _write_stl}


def write_export(folder: Path, format_name: str, hearts: Iterable[tuple[str, RegionMesh]]) -> None:
    if (write := FORMATS.get(format_name.lower())) is None:
        raise InputError(f"'{format_name}' is not an export format. Use one of: {', '.join(FORMATS)}.")
    (folder / "hearts").mkdir()
    for name, mesh in hearts:
        write(folder / "hearts", name, mesh)
    description = {"export_format": format_name.lower(), "length_unit": "mm", "coordinate_system": "LPS"}
    write_description(folder / EXPORT_MARKER, "export", description)
