"""An Abaqus input file, which CalculiX reads too. It holds the mesh alone, to be included in the user's own deck."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..meshing.volume.domain import Domain
from ..meshing.volume.volume_mesh import VolumeMesh
from ..runtime.arrays import Indices
from .text import counted_from_one, fields, lines, write_text

_FACE_NUMBERS = np.array([3, 4, 2, 1])  # Abaqus's number for the face opposite each corner
_MOST_PER_LINE = 16  # entries that a data line may have


def write(place: Path, mesh: VolumeMesh, domain: Domain) -> None:
    write_text(
        place.with_name(f"{place.name}.inp"),
        "** VirtualChimaera: millimetres, LPS\n",
        *_nodes(mesh),
        *_elements(mesh),
        *_surfaces(mesh),
        *_orientation(mesh),
    )


def _nodes(mesh: VolumeMesh) -> Iterator[str]:
    yield "*NODE, NSET=all_nodes\n"
    yield lines("%d, %.5f, %.5f, %.5f", counted_from_one(mesh.points), mesh.points)


def _elements(mesh: VolumeMesh) -> Iterator[str]:
    """All elements, and a set for each region. A set is a range, because the elements are sorted by region."""
    nodes_per_element = mesh.elements.shape[1]
    numbers = counted_from_one(mesh.elements)
    yield f"*ELEMENT, TYPE=C3D{nodes_per_element}, ELSET=all_elements\n"
    yield lines(_whole_numbers(1 + nodes_per_element), numbers, mesh.elements + 1)
    for region, tag in mesh.regions.items():
        in_region = numbers[mesh.tags == tag]
        yield f"*ELSET, ELSET={region}, GENERATE\n"
        yield f"{in_region[0]}, {in_region[-1]}, 1\n"


def _surfaces(mesh: VolumeMesh) -> Iterator[str]:
    for name, surface in mesh.surfaces.items():
        yield f"*NSET, NSET={name}_nodes\n"
        yield from _data_lines(np.unique(mesh.faces(name)) + 1)
        yield f"*SURFACE, NAME={name}, TYPE=ELEMENT\n"
        yield lines("%d, S%d", surface.elements + 1, _FACE_NUMBERS[surface.sides])


def _orientation(mesh: VolumeMesh) -> Iterator[str]:
    has_fibres = mesh.has_fibres
    if not has_fibres.any():
        return
    numbers = counted_from_one(mesh.elements)
    two_axes = fields(6, "%.6f", ", ")
    yield "*DISTRIBUTION TABLE, NAME=two_axes\nCOORD3D, COORD3D\n"
    yield "*DISTRIBUTION, NAME=fibre_axes, LOCATION=ELEMENT, TABLE=two_axes\n"
    yield ", 1., 0., 0., 0., 1., 0.\n"  # This line serves every element that is not listed.
    yield lines(f"%d, {two_axes}", numbers[has_fibres], mesh.frames()[has_fibres])
    yield "*ORIENTATION, NAME=fibres\nfibre_axes\n"


def _data_lines(numbers: Indices) -> Iterator[str]:
    """The numbers on as many full lines as they fill, and the rest on a shorter one."""
    on_full_lines = len(numbers) - len(numbers) % _MOST_PER_LINE
    full_rows = numbers[:on_full_lines].reshape(-1, _MOST_PER_LINE)
    yield lines(_whole_numbers(_MOST_PER_LINE), full_rows)
    rest = numbers[on_full_lines:]
    if len(rest):
        yield lines(_whole_numbers(len(rest)), rest[None])


def _whole_numbers(count: int) -> str:
    return fields(count, "%d", ", ")
