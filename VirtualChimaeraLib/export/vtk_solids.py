"""Volume meshes as VTK files: plain, and as svMultiPhysics's mesh-complete folder."""

from pathlib import Path

import numpy as np

from ..geometry.mesh import compacted
from ..geometry.vtk_xml import write_cells
from ..meshing.volume.domain import Domain
from ..meshing.volume.volume_mesh import VolumeMesh
from ..runtime.arrays import Array


def _single(arrays: dict[str, Array]) -> dict[str, Array]:
    return {name: values.astype(np.float32) for name, values in arrays.items()}


def _legend(numbers: dict[str, int]) -> dict[str, Array]:
    """Names as field arrays of one number, since meshio cannot read arrays of strings."""
    return {name: np.array([number], np.int32) for name, number in numbers.items()}


def write_vtu(place: Path, mesh: VolumeMesh, domain: Domain) -> None:
    name, folder = f"{place.name}.vtu", place.with_name("surfaces")
    directions = _single({"fibre": mesh.fibres, "sheet": mesh.sheets}) if mesh.coordinates else {}
    by_element = {"region": mesh.tags.astype(np.int32), **directions}
    write_cells(
        place.with_name(name), mesh.points, mesh.elements, _single(mesh.coordinates), by_element, _legend(mesh.regions)
    )

    numbers, faces = (
        {surface: number for number, surface in enumerate(mesh.surfaces, 1)},
        list(map(mesh.faces, mesh.surfaces)),
    )
    nodes, triangles = compacted(np.arange(len(mesh.points), dtype=np.int32), np.concatenate(faces))
    by_face = {
        "surface": np.repeat(list(numbers.values()), list(map(len, faces))).astype(np.int32),
        "element": np.concatenate([elements for elements, _ in mesh.surfaces.values()]).astype(np.int32),
    }
    folder.mkdir(exist_ok=True)
    write_cells(folder / name, mesh.points[nodes], triangles, {"node": nodes}, by_face, _legend(numbers))


def write_svmultiphysics(place: Path, mesh: VolumeMesh, domain: Domain) -> None:
    """Its reader takes ids only as Int32, and fibres only as Float64."""
    folder = place / "mesh-complete"
    (folder / "mesh-surfaces").mkdir(parents=True, exist_ok=True)
    node_ids, element_ids = (np.arange(1, len(own) + 1, dtype=np.int32) for own in (mesh.points, mesh.elements))
    tags = mesh.tags.astype(np.int32)
    write_cells(
        folder / "mesh-complete.mesh.vtu",
        mesh.points,
        mesh.elements,
        {"GlobalNodeID": node_ids, **_single(mesh.coordinates)},
        {"GlobalElementID": element_ids, "ModelRegionID": tags, "DOMAIN_ID": tags},
    )
    suffix = ".vtp" if mesh.elements.shape[1] == 4 else ".vtu"  # a .vtp has no quadratic triangles
    for number, (name, (elements, _)) in enumerate(mesh.surfaces.items(), 1):
        ids, triangles = compacted(node_ids, mesh.faces(name))
        by_face = {"GlobalElementID": element_ids[elements], "ModelFaceID": np.full(len(elements), number, np.int32)}
        write_cells(
            folder / "mesh-surfaces" / (name + suffix), mesh.points[ids - 1], triangles, {"GlobalNodeID": ids}, by_face
        )
    if mesh.coordinates:
        for name, directions in zip(("fibres", "sheets"), np.hsplit(mesh.frames(), 2), strict=True):
            write_cells(
                folder / f"{name}.vtu", mesh.points, mesh.elements, {"GlobalNodeID": node_ids}, {"FIB_DIR": directions}
            )
