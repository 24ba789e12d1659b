"""An FEBio file of format 4.0, with a placeholder material for each region and no loads."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..meshing.volume.domain import Domain
from ..meshing.volume.volume_mesh import VolumeMesh
from .text import counted_from_one, fields, lines, write_text

_PLACEHOLDER_MATERIAL = "<density>1.05e-9</density><E>0.05</E><v>0.45</v>"  # in tonnes per mm³, and MPa


def write(place: Path, mesh: VolumeMesh, domain: Domain) -> None:
    write_text(
        place.with_name(f"{place.name}.feb"),
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n',
        '<febio_spec version="4.0">\n',
        '<Module type="solid"><units>mm-N-s</units></Module>\n',
        *_materials(mesh),
        "<Mesh>\n",
        *_nodes(mesh),
        *_elements(mesh),
        *_surfaces(mesh),
        "</Mesh>\n",
        *_domains(mesh),
        *_material_axes(mesh),
        "</febio_spec>\n",
    )


def _materials(mesh: VolumeMesh) -> Iterator[str]:
    yield "<Material>\n"
    for number, region in enumerate(mesh.regions, start=1):
        yield f'<material id="{number}" name="{region}" type="neo-Hookean">{_PLACEHOLDER_MATERIAL}</material>\n'
    yield "</Material>\n"


def _nodes(mesh: VolumeMesh) -> Iterator[str]:
    yield '<Nodes name="all_nodes">\n'
    yield lines('<node id="%d">%.5f,%.5f,%.5f</node>', counted_from_one(mesh.points), mesh.points)
    yield "</Nodes>\n"


def _elements(mesh: VolumeMesh) -> Iterator[str]:
    nodes_per_element = mesh.elements.shape[1]
    node_list = fields(nodes_per_element, "%d", ",")
    numbers = counted_from_one(mesh.elements)
    for region, tag in mesh.regions.items():
        in_region = mesh.tags == tag
        yield f'<Elements type="tet{nodes_per_element}" name="{region}">\n'
        yield lines(f'<elem id="%d">{node_list}</elem>', numbers[in_region], mesh.elements[in_region] + 1)
        yield "</Elements>\n"


def _surfaces(mesh: VolumeMesh) -> Iterator[str]:
    for name in mesh.surfaces:
        faces = mesh.faces(name) + 1
        nodes = np.unique(faces).tolist()
        listed_nodes = ",".join(map(str, nodes))
        yield f'<NodeSet name="{name}_nodes">{listed_nodes}</NodeSet>\n'

        nodes_per_face = faces.shape[1]
        face_type = f"tri{nodes_per_face}"
        node_list = fields(nodes_per_face, "%d", ",")
        yield f'<Surface name="{name}">\n'
        yield lines(f'<{face_type} id="%d">{node_list}</{face_type}>', counted_from_one(faces), faces)
        yield "</Surface>\n"


def _domains(mesh: VolumeMesh) -> Iterator[str]:
    yield "<MeshDomains>\n"
    for region in mesh.regions:
        yield f'<SolidDomain name="{region}" mat="{region}"/>\n'
    yield "</MeshDomains>\n"


def _material_axes(mesh: VolumeMesh) -> Iterator[str]:
    """The fibre and the sheet of each element. Here FEBio counts the elements anew in each region."""
    if not mesh.coordinates:
        return
    frames = mesh.frames()
    has_fibres = mesh.has_fibres
    vector = fields(3, "%.6f", ",")
    pattern = f'<elem lid="%d"><a>{vector}</a><d>{vector}</d></elem>'
    yield "<MeshData>\n"
    for region, tag in mesh.regions.items():
        in_region = mesh.tags == tag
        if has_fibres[in_region].any():
            region_frames = frames[in_region]
            yield f'<ElementData type="mat_axis" elem_set="{region}">\n'
            yield lines(pattern, counted_from_one(region_frames), region_frames)
            yield "</ElementData>\n"
    yield "</MeshData>\n"
