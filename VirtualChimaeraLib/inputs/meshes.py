"""A subject that is a mesh for each part, one mesh with regions, or a placement of the atlas."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..anatomy.atlas import Atlas
from ..geometry.mesh import RegionMesh
from ..geometry.polydata import array_of
from ..runtime.arrays import Mask, Points
from .account import Account
from .evidence import Evidence
from .kinds import stem_of
from .label import Label
from .mesh_files import Boundary, MeshFile
from .schemes import Scheme
from .subject_files import Files
from .surfaces import Surface, evidence_of_surfaces

# A mesh states no unit. A heart's extent shows these two, which solvers use, beyond doubt.
_MOST_IN_METRES = 0.5
_LEAST_IN_MICRONS = 10_000


@dataclass(frozen=True, eq=False)
class Placement:
    """A mesh that already has the atlas's vertices, and needs no fitting."""

    points: Points
    observed: Mask


class _Piece(NamedTuple):
    label: Label
    boundary: Callable[[], Boundary]  # found only for a piece that is used


def read_meshes(files: Files, atlas: Atlas | None, account: Account) -> Evidence | Placement:
    pieces = []
    for path, part in files.items():
        mesh = MeshFile(path)
        if len(files) == 1 and atlas and (placement := _placement_in(mesh, atlas.mesh)):
            return placement
        pieces += _pieces_of(mesh, path, part, account.scheme)

    entries = account.resolve([piece.label for piece in pieces])
    surfaces = []
    for entry, piece in zip(entries, pieces, strict=True):
        if entry.structure:
            surfaces.append(Surface(entry, *piece.boundary()))
    if account.scheme.anatomy.is_heart:
        surfaces = _in_millimetres(surfaces, account)
    return evidence_of_surfaces(surfaces, account)


def _placement_in(file: MeshFile, mesh: RegionMesh) -> Placement | None:
    """The file is one if it has the triangles of `mesh`, whichever way they face."""
    if file.is_volume or file.contents.GetNumberOfCells() != len(mesh.triangles):
        return None
    points, triangles = file.whole()
    if len(points) != len(mesh.points) or not np.array_equal(np.sort(triangles), np.sort(mesh.triangles)):
        return None
    observed = array_of(file.contents.GetPointData(), "observed")
    # A file that does not say which points were observed is taken to show them all.
    return Placement(points, np.ones(len(points), bool) if observed is None else observed > 0)


def _pieces_of(mesh: MeshFile, path: Path, part: str, scheme: Scheme) -> list[_Piece]:
    """One for each region that the file names or numbers, or else the whole file under its name."""
    size = "volume mesh" if mesh.is_volume else "surface"
    regions = mesh.named_regions()
    if regions:
        return [_Piece(Label((name,), None, size, path.name), partial(regions.__getitem__, name)) for name in regions]

    name = part or stem_of(path)
    tags = mesh.tags()
    stored_names = mesh.tag_names()
    is_named_as_part = scheme.split(name) is not None or scheme.of_names(name) is not None
    has_known_names = any(scheme.of_names(tag_name) for tag_name in stored_names.values())
    has_stated_tags = mesh.is_volume and len(set(tags) & set(scheme.numbers)) > 1
    # The numbers in a mesh that is named after one part are pieces of that part, such as its segments.
    is_one_piece = is_named_as_part and not (has_known_names or has_stated_tags)
    if is_one_piece or not tags or (len(tags) == 1 and not has_known_names and tags[0] not in scheme.numbers):
        return [_Piece(Label(scheme.names_of_file(stem_of(path), part), None, size, path.name), mesh.whole)]

    tag_names = scheme.label_names | stored_names
    pieces = []
    for tag in tags:
        names = (tag_names[tag],) if tag in tag_names else ()
        pieces.append(_Piece(Label(names, tag, size, path.name), partial(mesh.tagged, tag)))
    return pieces


def _in_millimetres(surfaces: list[Surface], account: Account) -> list[Surface]:
    extent = np.ptp(np.concatenate([surface.points for surface in surfaces]), axis=0).max()
    if _MOST_IN_METRES <= extent <= _LEAST_IN_MICRONS:
        return surfaces
    unit, mm_per_unit = ("metres", 1e3) if extent < _MOST_IN_METRES else ("microns", 1e-3)
    account.note(f"its coordinates are taken for {unit}, and its fit is in millimetres")
    return [surface._replace(points=surface.points * mm_per_unit) for surface in surfaces]
