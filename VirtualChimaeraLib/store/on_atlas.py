"""What studies, models and cohorts share: each holds a copy of its atlas."""

from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..anatomy.atlas import ATLAS_FILE, Atlas, load_atlas
from ..geometry.mesh import RegionMesh
from ..runtime.archive import read_description
from ..runtime.errors import InputError
from .stored import Stored


class OnAtlas(Stored):
    SHAPE: ClassVar[dict[str, Any]]  # of the description

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        kind = type(self).__name__.lower()
        self.description = read_description(self.path / self.MARKER, kind, self.SHAPE | {"atlas": str})

    @cached_property
    def atlas(self) -> Atlas:
        atlas = load_atlas(self.path / ATLAS_FILE)
        if atlas.fingerprint != self.description["atlas"]:
            raise InputError(f"{self.path / ATLAS_FILE}: the rest was made for another atlas. Put that one back.")
        return atlas

    def check_atlas(self, other: "OnAtlas | Atlas") -> None:
        theirs, place = (other, "the one given") if isinstance(other, Atlas) else (other.atlas, f"that of {other.path}")
        if self.atlas.fingerprint != theirs.fingerprint:
            raise InputError(f"{self.path}: its atlas is not {place}. Register the subjects anew, with that atlas.")

    def read_heart(self, file: Path) -> RegionMesh:
        return read_placement(file, self.atlas)


def read_placement(file: Path, atlas: Atlas) -> RegionMesh:
    """A heart file that must be on `atlas`."""
    from ..geometry.polydata import read_mesh  # training opens studies too, on hosts without VTK

    mesh = read_mesh(file)
    same = mesh.points.shape == atlas.mesh.points.shape and mesh.regions == atlas.mesh.regions
    expected = atlas.mesh.turned_inside_out() if atlas.is_mirrored(mesh) else atlas.mesh
    if not (
        same
        and np.isfinite(mesh.points).all()
        and all(
            np.array_equal(getattr(mesh, name), getattr(expected, name)) for name in ("triangles", "inside", "outside")
        )
    ):
        raise InputError(f"{file}: it has been changed, and is no longer on its atlas. Restore it, or make it again.")
    return mesh
