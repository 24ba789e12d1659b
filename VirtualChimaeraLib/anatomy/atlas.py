"""The one mesh of which every shape is a placement."""

import hashlib
import shutil
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.mesh import RegionMesh
from ..geometry.similarity import mirror_image, radius_of
from ..runtime.archive import expect, read_archive, unpacking, write_archive
from ..runtime.arrays import Array
from ..runtime.errors import blaming
from ..runtime.files import replacing
from ..runtime.records import to_json
from .describing import stored_anatomy
from .description import ASSETS, Anatomy

if TYPE_CHECKING:
    from ..geometry.harmonic import Harmonic
    from ..geometry.smooth import SmoothFields

ATLAS_FILE = "atlas.npz"
_LEAST_SHOWN = 0.1
_DIMENSIONS = {
    **dict.fromkeys(("inside", "outside", "tetrahedron_regions", "landmarks"), 1),
    **dict.fromkeys(("points", "triangles", "interior", "tetrahedra"), 2),
    "examples": 3,
}
BUNDLED_ATLAS = ASSETS / "heart_atlas.npz"


@dataclass(frozen=True, eq=False)
class Atlas:
    anatomy: Anatomy
    mesh: RegionMesh
    interior: Array  # (I, 3) the tetrahedra's other nodes, numbered after the mesh's vertices
    tetrahedra: Array  # (T, 4)
    tetrahedron_regions: Array  # (T,)
    landmarks: Array  # (L,) vertices in farthest-point order
    examples: Array  # (S, L, 3) offsets at the landmarks of known shapes, aligned in pose and size
    file: Path | None = field(default=None, init=False)  # that holds exactly this

    @cached_property
    def radius_mm(self) -> float:
        return radius_of(self.mesh.points)

    @cached_property
    def fields(self) -> "SmoothFields":
        from ..geometry.smooth import SmoothFields  # showing a shape should not wait for scipy

        return SmoothFields(self.mesh.points, self.landmarks)

    @cached_property
    def nodes(self) -> Array:
        return np.concatenate([self.mesh.points, self.interior])

    @cached_property
    def filling(self) -> "Harmonic":
        """From positions of the vertices to those of all the tetrahedra's nodes."""
        from ..geometry.harmonic import Harmonic

        return Harmonic(self.nodes, self.tetrahedra, np.arange(len(self.mesh.points)))

    @cached_property
    def part_vertices(self) -> dict[str, Array]:
        return {part: self.mesh.vertices_of(regions) for part, regions in self.anatomy.parts.items()}

    @cached_property
    def seams(self) -> dict[tuple[str, str], Array]:
        """The vertices that each pair of touching parts shares."""
        parts = self.part_vertices
        shared = {(a, b): np.intersect1d(parts[a], parts[b]) for a, b in combinations(parts, 2)}
        return {pair: vertices for pair, vertices in shared.items() if len(vertices)}

    @cached_property
    def own_vertices(self) -> dict[str, Array]:
        """Each part's vertices that lie on no seam."""
        owners = np.bincount(np.concatenate(list(self.part_vertices.values())))
        return {part: vertices[owners[vertices] == 1] for part, vertices in self.part_vertices.items()}

    def parts_shown(self, observed: Array) -> list[str]:
        """The parts that a subject shows. Seams do not count: a neighbour alone shows those."""
        return [part for part, own in self.own_vertices.items() if observed[own].mean() >= _LEAST_SHOWN]

    @cached_property
    def fingerprint(self) -> str:
        """Equal for atlases whose vertices mean the same."""
        arrays = (self.mesh.points.astype("<f4"), self.mesh.triangles.astype("<i4"))
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]

    def placed(self, points: Array, *, mirrored: bool = False, **point_arrays: Array) -> RegionMesh:
        """The mesh at `points`; with `mirrored`, its mirror image, whose normals still point outwards."""
        mesh = self.mesh.moved_to(mirror_image(points) if mirrored else points, **point_arrays)
        return mesh.turned_inside_out() if mirrored else mesh

    def is_mirrored(self, mesh: RegionMesh) -> bool:
        return not np.array_equal(mesh.triangles[0], self.mesh.triangles[0])

    def unmirrored(self, mesh: RegionMesh) -> Array:
        """The points that `placed` was given."""
        return mirror_image(mesh.points) if self.is_mirrored(mesh) else mesh.points

    def without_examples(self) -> "Atlas":
        """For a result that is passed on: the examples are its subjects' shapes. The bundled atlas's are public."""
        return self if self.fingerprint == load_atlas().fingerprint else replace(self, examples=self.examples[:0])

    def save(self, path: Path) -> None:
        if self.file and self.file.is_file() and load_atlas(self.file) is self:  # far quicker than compressing again
            with replacing(path) as draft:
                shutil.copyfile(self.file, draft)
            return
        index = np.min_scalar_type(len(self.mesh.points) + len(self.interior))
        arrays = {
            "points": self.mesh.points.astype(np.float32),
            "triangles": np.asfortranarray(self.mesh.triangles, index),  # columns compress better
            "inside": self.mesh.inside.astype(np.uint8),
            "outside": self.mesh.outside.astype(np.uint8),
            "interior": self.interior.astype(np.float32),
            "tetrahedra": np.asfortranarray(self.tetrahedra, index),
            "tetrahedron_regions": self.tetrahedron_regions.astype(np.uint8),
            "landmarks": self.landmarks.astype(index),
            "examples": self.examples.astype(np.float16),
        }
        write_archive(path, "atlas", {"anatomy": to_json(self.anatomy)}, arrays)


def load_atlas(path: str | Path | None = None) -> Atlas:
    """Open an atlas file; with no path, the bundled heart."""
    path = Path(path or BUNDLED_ATLAS).resolve()
    return _load(path, path.stat().st_mtime_ns if path.is_file() else 0)


@lru_cache(maxsize=4)  # keeps the operators that were prepared from an atlas
def _load(path: Path, modified_ns: int) -> Atlas:
    description, stored = read_archive(path, "atlas")
    with unpacking(path, "atlas"), blaming(path):
        expect(set(stored) == set(_DIMENSIONS))
        expect(*(array.ndim == _DIMENSIONS[name] and array.shape[1:2] != (0,) for name, array in stored.items()))
        expect(stored["points"].shape[1] == stored["interior"].shape[1] == stored["examples"].shape[2] == 3)
        anatomy = stored_anatomy(description.get("anatomy"))
        arrays = {
            name: np.array(a, float if a.dtype.kind == "f" else np.int64, order="C") for name, a in stored.items()
        }
        arrays["tetrahedra"] = np.asfortranarray(arrays["tetrahedra"])  # they are read corner by corner
        points, triangles, inside, outside = map(arrays.pop, ("points", "triangles", "inside", "outside"))
        atlas = Atlas(anatomy, RegionMesh(points, triangles, inside, outside, anatomy.regions), **arrays)
        _check(atlas)
    vars(atlas)["file"] = path
    return atlas


def _check(atlas: Atlas) -> None:
    """Compiled libraries trust the indices that they are given."""
    mesh, regions = atlas.mesh, len(atlas.mesh.regions)
    ranges = [
        (mesh.triangles, (len(mesh.inside), 3), len(mesh.points)),
        (mesh.inside, mesh.outside.shape, regions),
        (mesh.outside, mesh.inside.shape, regions),
        (atlas.tetrahedra, (len(atlas.tetrahedron_regions), 4), len(atlas.nodes)),
        (atlas.tetrahedron_regions, (len(atlas.tetrahedra),), regions),
        (atlas.landmarks, atlas.examples.shape[1:2], len(mesh.points)),
    ]
    expect(
        *(a.size and a.shape == shape and a.dtype.kind == "i" for a, shape, _ in ranges),
        *(((a >= 0) & (a < end)).all() for a, _, end in ranges),
        np.isfinite(atlas.nodes).all() and np.isfinite(atlas.examples).all(),
    )
