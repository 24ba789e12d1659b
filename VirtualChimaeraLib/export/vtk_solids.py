"""Volume meshes as VTK files: plain, and as svMultiPhysics's mesh-complete folder."""

from pathlib import Path

import numpy as np

from ..geometry.mesh import compacted
from ..geometry.vtk_xml import write_cells
from ..meshing.volume.domain import Domain
from ..meshing.volume.volume_mesh import VolumeMesh
from ..runtime.arrays import Array, Indices
from .text import counted_from_one


def write_vtu(place: Path, mesh: VolumeMesh, domain: Domain) -> None:
    """Write the elements, and their named surfaces to a file of the same name in the folder `surfaces`."""
    by_element = {"region": mesh.tags.astype(np.int32)}
    if mesh.coordinates:
        by_element |= _in_single_precision({"fibre": mesh.fibres, "sheet": mesh.sheets})
    file_name = f"{place.name}.vtu"
    write_cells(
        place.with_name(file_name),
        mesh.points,
        mesh.elements,
        point_arrays=_in_single_precision(mesh.coordinates),
        cell_arrays=by_element,
        fields=_legend(mesh.regions),
    )
    surface_folder = place.with_name("surfaces")
    surface_folder.mkdir(exist_ok=True)
    _write_surfaces_together(surface_folder / file_name, mesh)


def _write_surfaces_together(path: Path, mesh: VolumeMesh) -> None:
    """The arrays `node` and `element` lead from the surfaces back to the volume."""
    number_of = _surface_numbers(mesh)
    faces = []
    numbers = []
    elements = []
    for name, surface in mesh.surfaces.items():
        faces.append(mesh.faces(name))
        numbers.append(np.full(len(surface.elements), number_of[name], np.int32))
        elements.append(surface.elements.astype(np.int32))
    all_nodes = np.arange(len(mesh.points), dtype=np.int32)
    nodes, triangles = compacted(all_nodes, np.concatenate(faces))
    write_cells(
        path,
        mesh.points[nodes],
        triangles,
        point_arrays={"node": nodes},
        cell_arrays={"surface": np.concatenate(numbers), "element": np.concatenate(elements)},
        fields=_legend(number_of),
    )


def write_svmultiphysics(place: Path, mesh: VolumeMesh, domain: Domain) -> None:
    """Its reader takes ids only as Int32, and fibres only as Float64."""
    folder = place / "mesh-complete"
    surface_folder = folder / "mesh-surfaces"
    surface_folder.mkdir(parents=True, exist_ok=True)
    node_ids = counted_from_one(mesh.points).astype(np.int32)
    element_ids = counted_from_one(mesh.elements).astype(np.int32)
    tags = mesh.tags.astype(np.int32)
    write_cells(
        folder / "mesh-complete.mesh.vtu",
        mesh.points,
        mesh.elements,
        point_arrays={"GlobalNodeID": node_ids, **_in_single_precision(mesh.coordinates)},
        cell_arrays={"GlobalElementID": element_ids, "ModelRegionID": tags, "DOMAIN_ID": tags},
    )
    _write_each_surface(surface_folder, mesh, node_ids, element_ids)
    if mesh.coordinates:
        _write_directions(folder, mesh, node_ids)


def _write_each_surface(folder: Path, mesh: VolumeMesh, node_ids: Indices, element_ids: Indices) -> None:
    suffix = ".vtu" if mesh.is_quadratic else ".vtp"  # A .vtp has no quadratic triangles.
    for name, number in _surface_numbers(mesh).items():
        elements = mesh.surfaces[name].elements
        surface_node_ids, triangles = compacted(node_ids, mesh.faces(name))
        face_ids = np.full(len(elements), number, np.int32)
        write_cells(
            folder / f"{name}{suffix}",
            mesh.points[surface_node_ids - 1],
            triangles,
            point_arrays={"GlobalNodeID": surface_node_ids},
            cell_arrays={"GlobalElementID": element_ids[elements], "ModelFaceID": face_ids},
        )


def _write_directions(folder: Path, mesh: VolumeMesh, node_ids: Indices) -> None:
    fibres, sheets = np.hsplit(mesh.frames(), 2)
    for file_name, directions in (("fibres.vtu", fibres), ("sheets.vtu", sheets)):
        write_cells(
            folder / file_name,
            mesh.points,
            mesh.elements,
            point_arrays={"GlobalNodeID": node_ids},
            cell_arrays={"FIB_DIR": directions},
        )


def _surface_numbers(mesh: VolumeMesh) -> dict[str, int]:
    return {name: number for number, name in enumerate(mesh.surfaces, start=1)}


def _in_single_precision(arrays: dict[str, Array]) -> dict[str, Array]:
    return {name: values.astype(np.float32) for name, values in arrays.items()}


def _legend(numbers: dict[str, int]) -> dict[str, Array]:
    """Each name becomes a field array of one number, because meshio cannot read arrays of strings."""
    return {name: np.array([number], np.int32) for name, number in numbers.items()}
