"""openCARP's text files. Lengths are in micrometres, and nodes are counted from 0."""

from pathlib import Path

import numpy as np

from ..meshing.volume.domain import Domain
from ..meshing.volume.volume_mesh import VolumeMesh
from .text import fields, lines, write_text

_MICROMETRES_PER_MM = 1000
_DIRECTIONS_PER_ELEMENT = 2  # a fibre and a sheet


def write(place: Path, mesh: VolumeMesh, domain: Domain) -> None:
    point_lines = lines("%.2f %.2f %.2f", _MICROMETRES_PER_MM * mesh.points)
    write_text(place / "heart.pts", f"{len(mesh.points)}\n", point_lines)
    element_lines = lines("Tt %d %d %d %d %d", mesh.elements, mesh.tags)
    write_text(place / "heart.elem", f"{len(mesh.elements)}\n", element_lines)
    _write_directions(place / "heart.lon", mesh, domain)
    for name in mesh.surfaces:
        _write_surface(place, mesh, name)
    for name, values in mesh.coordinates.items():
        write_text(place / f"{name}.dat", lines("%.6f", values))


def _write_directions(path: Path, mesh: VolumeMesh, domain: Domain) -> None:
    """openCARP takes an element without a fibre for bath, so only blood may lack one."""
    is_pool = np.isin(domain.anatomy.regions, domain.anatomy.pools)
    is_blood = is_pool[mesh.tags]
    directions = np.where(is_blood[:, None], 0, mesh.frames())
    pattern = fields(3 * _DIRECTIONS_PER_ELEMENT, "%.6f")
    write_text(path, f"{_DIRECTIONS_PER_ELEMENT}\n", lines(pattern, directions))


def _write_surface(place: Path, mesh: VolumeMesh, name: str) -> None:
    faces = mesh.faces(name)
    write_text(place / f"{name}.surf", f"{len(faces)}\n", lines("Tr %d %d %d", faces))
    nodes = np.unique(faces)
    header = f"{len(nodes)}\nextra\n"  # "extra" says that the nodes are numbered as in the whole mesh.
    write_text(place / f"{name}.vtx", header, lines("%d", nodes))
