"""openCARP's text files: micrometres, and nodes counted from 0."""

from pathlib import Path

import numpy as np

from ..meshing.volume.domain import Domain
from ..meshing.volume.volume_mesh import VolumeMesh
from .text import fields, lines, write_text


def write(place: Path, mesh: VolumeMesh, domain: Domain) -> None:
    write_text(place / "heart.pts", f"{len(mesh.points)}\n", lines(fields(3, "%.2f"), 1000 * mesh.points))
    write_text(place / "heart.elem", f"{len(mesh.tags)}\n", lines(f"Tt {fields(5, '%d')}", mesh.elements, mesh.tags))
    # An element without a fibre is bath, so only blood may lack one.
    is_blood = np.isin(domain.anatomy.regions, domain.anatomy.pools)[mesh.tags]
    write_text(place / "heart.lon", "2\n", lines(fields(6, "%.6f"), np.where(is_blood[:, None], 0, mesh.frames())))
    for name in mesh.surfaces:
        faces = mesh.faces(name)
        write_text(place / f"{name}.surf", f"{len(faces)}\n", lines("Tr %d %d %d", faces))
        nodes = np.unique(faces)
        write_text(place / f"{name}.vtx", f"{len(nodes)}\nextra\n", lines("%d", nodes))  # numbered as in the whole mesh
    for name, values in mesh.coordinates.items():
        write_text(place / f"{name}.dat", lines("%.6f", values))
