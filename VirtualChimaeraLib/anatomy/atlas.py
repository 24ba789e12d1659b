"""The one mesh of which every shape is a placement."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.mesh import RegionMesh
from ..geometry.similarity import mirror_image, radius_of
from ..runtime.archive import expect, read_archive, unpacking, write_archive
from ..runtime.arrays import Array, Indices, Mask, Points, Shapes, Tetrahedra
from ..runtime.errors import blaming
from ..runtime.files import replacing
from ..runtime.records import to_json
from .describing import measurable_on, stored_anatomy
from .description import ASSETS, Anatomy

if TYPE_CHECKING:
    from ..geometry.harmonic import Harmonic
    from ..geometry.smooth import SmoothFields

ATLAS_FILE = "atlas.npz"
BUNDLED_ATLAS = ASSETS / "heart_atlas.npz"
_LEAST_SHOWN = 0.1  # of a part's vertices
_FINGERPRINT_DIGITS = 16
# The arrays of an atlas file, and how many axes each has.
_DIMENSIONS = {
    "points": 2,
    "triangles": 2,
    "inside": 1,
    "outside": 1,
    "interior": 2,
    "tetrahedra": 2,
    "tetrahedron_regions": 1,
    "landmarks": 1,
    "examples": 3,
}


@dataclass(frozen=True, eq=False, repr=False)
class Atlas:
    """An organ's surfaces, the tetrahedra that fill them, and the description of what its regions mean."""

    anatomy: Anatomy
    mesh: RegionMesh
    interior: Points  # the tetrahedra's other nodes, numbered after the mesh's vertices
    tetrahedra: Tetrahedra
    tetrahedron_regions: Indices  # into `mesh.regions`
    # Nameless vertices in farthest-point order, which carry smooth fields and the examples. Places with names, such
    # as an apex, are `anatomy.landmarks` instead: see points.py.
    landmarks: Indices
    examples: Shapes  # offsets at the landmarks of known shapes, aligned in pose and size
    file: Path | None = field(default=None, init=False)  # that opens as exactly this
    _is_file_whole: bool = field(default=False, init=False, repr=False)  # whether it holds all of `anatomy`

    @cached_property
    def radius_mm(self) -> float:
        return radius_of(self.mesh.points)

    @cached_property
    def fields(self) -> "SmoothFields":
        from ..geometry.smooth import SmoothFields  # showing a shape should not wait for scipy

        return SmoothFields(self.mesh.points, self.landmarks)

    @cached_property
    def nodes(self) -> Points:
        """The tetrahedra's nodes: the mesh's vertices, and then the interior ones."""
        return np.concatenate([self.mesh.points, self.interior])

    @cached_property
    def filling(self) -> "Harmonic":
        """The map from positions of the vertices to those of all the tetrahedra's nodes."""
        from ..geometry.harmonic import Harmonic

        vertices = np.arange(len(self.mesh.points))
        return Harmonic(self.nodes, self.tetrahedra, vertices)

    @cached_property
    def part_vertices(self) -> dict[str, Indices]:
        return {part: self.mesh.vertices_of(regions) for part, regions in self.anatomy.parts.items()}

    @cached_property
    def seams(self) -> dict[tuple[str, str], Indices]:
        """The vertices that each pair of touching parts shares."""
        seams = {}
        for first, second in combinations(self.part_vertices, 2):
            shared = np.intersect1d(self.part_vertices[first], self.part_vertices[second])
            if len(shared):
                seams[first, second] = shared
        return seams

    @cached_property
    def own_vertices(self) -> dict[str, Indices]:
        """Each part's vertices that lie on no seam."""
        listed = np.concatenate(list(self.part_vertices.values()))
        is_in_one_part = np.bincount(listed) == 1
        return {part: vertices[is_in_one_part[vertices]] for part, vertices in self.part_vertices.items()}

    def parts_shown(self, observed: Mask) -> list[str]:
        """The parts that a subject shows. Seams do not count: a neighbour alone shows those."""
        return [part for part, vertices in self.own_vertices.items() if observed[vertices].mean() >= _LEAST_SHOWN]

    @cached_property
    def fingerprint(self) -> str:
        """A digest that is equal for atlases whose vertices mean the same."""
        digest = hashlib.sha256()
        digest.update(self.mesh.points.astype("<f4").tobytes())
        digest.update(self.mesh.triangles.astype("<i4").tobytes())
        return digest.hexdigest()[:_FINGERPRINT_DIGITS]

    def __repr__(self) -> str:
        return f"<Atlas {self.anatomy.name!r}: {len(self.mesh.points):,} vertices, {', '.join(self.anatomy.parts)}>"

    def placed(self, points: Points, *, mirrored: bool = False, **point_arrays: Array) -> RegionMesh:
        """The mesh at `points`; with `mirrored`, its mirror image, whose normals still point outwards."""
        if mirrored:
            return self.mesh.moved_to(mirror_image(points), **point_arrays).turned_inside_out()
        return self.mesh.moved_to(points, **point_arrays)

    def is_mirrored(self, mesh: RegionMesh) -> bool:
        """Whether `placed` mirrored this mesh, which reversed its triangles."""
        return not np.array_equal(mesh.triangles[0], self.mesh.triangles[0])

    def unmirrored(self, mesh: RegionMesh) -> Points:
        """The points that `placed` was given."""
        return mirror_image(mesh.points) if self.is_mirrored(mesh) else mesh.points

    def without_examples(self) -> "Atlas":
        """For a result that is passed on: the examples are its subjects' shapes. The bundled atlas's are public."""
        if self.fingerprint == load_atlas().fingerprint:
            return self
        return replace(self, examples=self.examples[:0])

    def save(self, path: Path) -> None:
        """Write a file that `load_atlas` opens, with the whole description in it."""
        if self.file and self._is_file_whole and self._is_still_in(self.file):
            with replacing(path) as draft:
                shutil.copyfile(self.file, draft)  # far quicker than compressing again
        else:
            write_archive(path, "atlas", {"anatomy": to_json(self.anatomy)}, self._compact_arrays())

    def _is_still_in(self, file: Path) -> bool:
        return file.is_file() and load_atlas(file) is self

    def _compact_arrays(self) -> dict[str, Array]:
        node_count = len(self.mesh.points) + len(self.interior)
        index_type = np.min_scalar_type(node_count)
        return {
            "points": self.mesh.points.astype(np.float32),
            "triangles": np.asfortranarray(self.mesh.triangles, index_type),  # columns compress better
            "inside": self.mesh.inside.astype(np.uint8),
            "outside": self.mesh.outside.astype(np.uint8),
            "interior": self.interior.astype(np.float32),
            "tetrahedra": np.asfortranarray(self.tetrahedra, index_type),
            "tetrahedron_regions": self.tetrahedron_regions.astype(np.uint8),
            "landmarks": self.landmarks.astype(index_type),
            "examples": self.examples.astype(np.float16),
        }


def load_atlas(path: str | Path | None = None) -> Atlas:
    """Open an atlas.

    Args:
        path: Its file. By default it is the bundled heart.

    Examples:
        >>> regions = vc.load_atlas().anatomy.regions
    """
    path = Path(path or BUNDLED_ATLAS).resolve()
    modified_ns = path.stat().st_mtime_ns if path.is_file() else 0
    return _load(path, modified_ns)


@lru_cache(maxsize=4)  # keeps the operators that were prepared from an atlas
def _load(path: Path, modified_ns: int) -> Atlas:
    """`modified_ns` is only part of the cache's key, so that a file which has changed is read again."""
    description, stored = read_archive(path, "atlas")
    with unpacking(path, "atlas"), blaming(path):
        _check_axes(stored)
        atlas = _atlas_of(stored_anatomy(description.get("anatomy")), stored)
        _check_contents(atlas)
    is_file_whole = to_json(atlas.anatomy) == description["anatomy"]
    if not is_file_whole:
        # What it has gained from the bundled heart may need a surface that this atlas lacks.
        atlas = replace(atlas, anatomy=measurable_on(atlas.mesh, atlas.anatomy))
    # These are no arguments of the constructor, so that a changed copy of the atlas forgets its file.
    object.__setattr__(atlas, "file", path)
    object.__setattr__(atlas, "_is_file_whole", is_file_whole)
    return atlas


def _atlas_of(anatomy: Anatomy, stored: Mapping[str, Array]) -> Atlas:
    arrays = {name: _widened(array) for name, array in stored.items()}
    mesh = RegionMesh(arrays["points"], arrays["triangles"], arrays["inside"], arrays["outside"], anatomy.regions)
    return Atlas(
        anatomy=anatomy,
        mesh=mesh,
        interior=arrays["interior"],
        tetrahedra=np.asfortranarray(arrays["tetrahedra"]),  # they are read corner by corner
        tetrahedron_regions=arrays["tetrahedron_regions"],
        landmarks=arrays["landmarks"],
        examples=arrays["examples"],
    )


def _widened(array: Array) -> Array:
    wide_type = np.float64 if array.dtype.kind == "f" else np.int64
    return np.array(array, wide_type, order="C")


def _check_axes(stored: Mapping[str, Array]) -> None:
    expect(set(stored) == set(_DIMENSIONS))
    for name, array in stored.items():
        expect(array.ndim == _DIMENSIONS[name])
        expect(0 not in array.shape[1:])
    for name in ("points", "interior", "examples"):
        expect(stored[name].shape[-1] == 3)


def _check_contents(atlas: Atlas) -> None:
    """Compiled libraries trust the indices that they are given."""
    mesh = atlas.mesh
    vertex_count = len(mesh.points)
    region_count = len(mesh.regions)
    triangle_count = len(mesh.triangles)
    tetrahedron_count = len(atlas.tetrahedra)
    landmark_count = atlas.examples.shape[1]
    _check_indices(mesh.triangles, shape=(triangle_count, 3), below=vertex_count)
    _check_indices(mesh.inside, shape=(triangle_count,), below=region_count)
    _check_indices(mesh.outside, shape=(triangle_count,), below=region_count)
    _check_indices(atlas.tetrahedra, shape=(tetrahedron_count, 4), below=len(atlas.nodes))
    _check_indices(atlas.tetrahedron_regions, shape=(tetrahedron_count,), below=region_count)
    _check_indices(atlas.landmarks, shape=(landmark_count,), below=vertex_count)
    expect(np.isfinite(atlas.nodes).all())
    expect(np.isfinite(atlas.examples).all())


def _check_indices(indices: Array, *, shape: tuple[int, ...], below: int) -> None:
    expect(indices.size > 0, indices.shape == shape, indices.dtype.kind == "i")
    expect(indices.min() >= 0, indices.max() < below)
