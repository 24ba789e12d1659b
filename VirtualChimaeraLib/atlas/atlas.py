"""The one mesh of which every shape is a placement."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.mesh import RegionMesh
from ..geometry.similarity import mirror_image, radius_of
from ..runtime.archive import read_archive, write_archive
from ..runtime.arrays import Array
from .anatomy import ASSETS, Anatomy

if TYPE_CHECKING:
    from ..geometry.smooth import SmoothFields

ATLAS_FILE = "atlas.npz"
_LEAST_SHOWN = 0.1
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

    @cached_property
    def radius_mm(self) -> float:
        return radius_of(self.mesh.points)

    @cached_property
    def fields(self) -> "SmoothFields":
        from ..geometry.smooth import SmoothFields  # showing a shape should not wait for scipy

        return SmoothFields(self.mesh.points, self.landmarks)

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

    def unmirrored(self, mesh: RegionMesh) -> Array:
        """The points that `placed` was given."""
        return mesh.points if np.array_equal(mesh.triangles[0], self.mesh.triangles[0]) else mirror_image(mesh.points)

    def save(self, path: Path) -> None:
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
        write_archive(path, "atlas", {"anatomy": asdict(self.anatomy)}, arrays)


def load_atlas(path: str | Path | None = None) -> Atlas:
    """Open an atlas file; with no path, the bundled heart."""
    path = Path(path or BUNDLED_ATLAS).resolve()
    return _load(path, path.stat().st_mtime_ns if path.is_file() else 0)


@lru_cache(maxsize=4)  # keeps the operators that were prepared from an atlas
def _load(path: Path, modified_ns: int) -> Atlas:
    description, stored = read_archive(path, "atlas")
    arrays = {name: np.ascontiguousarray(a, float if a.dtype.kind == "f" else np.int64) for name, a in stored.items()}
    anatomy = Anatomy(**description["anatomy"])
    points, triangles, inside, outside = map(arrays.pop, ("points", "triangles", "inside", "outside"))
    return Atlas(anatomy, RegionMesh(points, triangles, inside, outside, anatomy.regions), **arrays)
