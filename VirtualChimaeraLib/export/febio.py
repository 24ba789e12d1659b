"""An FEBio file of format 4.0, with a placeholder material for each region and no loads."""

from pathlib import Path

import numpy as np

from ..meshing.volume.domain import Domain
from ..meshing.volume.volume_mesh import VolumeMesh
from .text import fields, lines, write_text

_PLACEHOLDER = "<density>1.05e-9</density><E>0.05</E><v>0.45</v>"  # tonnes per mm³, and MPa


def write(place: Path, mesh: VolumeMesh, domain: Domain) -> None:
    nodes, numbers = mesh.elements.shape[1], np.arange(1, len(mesh.tags) + 1)
    pieces = [
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n<febio_spec version="4.0">\n',
        '<Module type="solid"><units>mm-N-s</units></Module>\n<Material>\n',
        *(
            f'<material id="{number}" name="{name}" type="neo-Hookean">{_PLACEHOLDER}</material>\n'
            for number, name in enumerate(mesh.regions, 1)
        ),
        '</Material>\n<Mesh>\n<Nodes name="all_nodes">\n',
        lines('<node id="%d">%.5f,%.5f,%.5f</node>', np.arange(1, len(mesh.points) + 1), mesh.points),
        "</Nodes>\n",
    ]
    for name, tag in mesh.regions.items():
        own = mesh.tags == tag
        elements = lines(f'<elem id="%d">{fields(nodes, "%d", ",")}</elem>', numbers[own], mesh.elements[own] + 1)
        pieces.append(f'<Elements type="tet{nodes}" name="{name}">\n{elements}</Elements>\n')
    for name in mesh.surfaces:
        faces = mesh.faces(name) + 1
        kind = f"tri{faces.shape[1]}"
        listed = lines(
            f'<{kind} id="%d">{fields(faces.shape[1], "%d", ",")}</{kind}>', np.arange(1, len(faces) + 1), faces
        )
        pieces.append(f'<NodeSet name="{name}_nodes">{",".join(map(str, np.unique(faces).tolist()))}</NodeSet>\n')
        pieces.append(f'<Surface name="{name}">\n{listed}</Surface>\n')
    pieces += ["</Mesh>\n<MeshDomains>\n", *(f'<SolidDomain name="{name}" mat="{name}"/>\n' for name in mesh.regions)]
    pieces.append("</MeshDomains>\n")
    if mesh.coordinates:
        pieces.append("<MeshData>\n")
        frames, vector = mesh.frames(), fields(3, "%.6f", ",")
        for name, tag in mesh.regions.items():
            if mesh.has_fibres[own := mesh.tags == tag].any():
                axes = lines(
                    f'<elem lid="%d"><a>{vector}</a><d>{vector}</d></elem>', np.arange(1, own.sum() + 1), frames[own]
                )
                pieces.append(f'<ElementData type="mat_axis" elem_set="{name}">\n{axes}</ElementData>\n')
        pieces.append("</MeshData>\n")
    write_text(place.with_name(f"{place.name}.feb"), *pieces, "</febio_spec>\n")
