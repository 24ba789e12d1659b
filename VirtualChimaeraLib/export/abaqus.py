"""An Abaqus input file, which CalculiX reads too. It holds the mesh alone, to be included in the user's own deck."""

from pathlib import Path

import numpy as np

from ..meshing.volume.domain import Domain
from ..meshing.volume.volume_mesh import VolumeMesh
from ..runtime.arrays import Array
from .text import fields, lines, write_text

_FACE_NUMBERS = np.array([3, 4, 2, 1])  # of the face opposite each corner
_PER_LINE = 16  # the most entries that a data line may have


def _listed(numbers: Array) -> str:
    whole, rest = np.split(numbers, [len(numbers) // _PER_LINE * _PER_LINE])
    return "".join(
        lines(fields(a.shape[1], "%d", ", "), a) for a in (whole.reshape(-1, _PER_LINE), rest[None]) if a.size
    )


def write(place: Path, mesh: VolumeMesh, domain: Domain) -> None:
    nodes, numbers = mesh.elements.shape[1], np.arange(1, len(mesh.tags) + 1)
    pieces = [
        "** VirtualChimaera: millimetres, LPS\n*NODE, NSET=all_nodes\n",
        lines("%d, %.5f, %.5f, %.5f", np.arange(1, len(mesh.points) + 1), mesh.points),
        f"*ELEMENT, TYPE=C3D{nodes}, ELSET=all_elements\n",
        lines(fields(nodes + 1, "%d", ", "), numbers, mesh.elements + 1),
    ]
    for name, tag in mesh.regions.items():
        own = numbers[mesh.tags == tag]
        pieces.append(f"*ELSET, ELSET={name}, GENERATE\n{own[0]}, {own[-1]}, 1\n")
    for name, (elements, sides) in mesh.surfaces.items():
        pieces += [f"*NSET, NSET={name}_nodes\n", _listed(np.unique(mesh.faces(name)) + 1)]
        pieces += [f"*SURFACE, NAME={name}, TYPE=ELEMENT\n", lines("%d, S%d", elements + 1, _FACE_NUMBERS[sides])]
    if (own := mesh.has_fibres).any():
        pieces += [
            "*DISTRIBUTION TABLE, NAME=two_axes\nCOORD3D, COORD3D\n",
            "*DISTRIBUTION, NAME=fibre_axes, LOCATION=ELEMENT, TABLE=two_axes\n, 1., 0., 0., 0., 1., 0.\n",
            lines(f"%d, {fields(6, '%.6f', ', ')}", numbers[own], mesh.frames()[own]),
            "*ORIENTATION, NAME=fibres\nfibre_axes\n",
        ]
    write_text(place.with_name(f"{place.name}.inp"), *pieces)
