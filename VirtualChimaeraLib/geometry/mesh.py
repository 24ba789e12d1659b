"""A triangle mesh whose triangles separate named regions."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..runtime.arrays import Array

OUTSIDE = "outside"


@dataclass(frozen=True, eq=False)
class RegionMesh:
    """One welded mesh in millimetres, LPS. Each normal points from region `inside` to region `outside`."""

    points: Array  # (V, 3)
    triangles: Array  # (F, 3)
    inside: Array  # (F,) indices into `regions`
    outside: Array  # (F,)
    regions: tuple[str, ...]  # regions[0] is OUTSIDE
    point_arrays: dict[str, Array] = field(default_factory=dict)  # (V,) each

    def moved_to(self, points: Array, **point_arrays: Array) -> "RegionMesh":
        return replace(self, points=points, point_arrays=self.point_arrays | point_arrays)

    def turned_inside_out(self) -> "RegionMesh":
        """The same mesh with every winding reversed, as a mirror image needs."""
        return replace(self, triangles=np.ascontiguousarray(self.triangles[:, ::-1]))

    def sides_in(self, regions: Iterable[str]) -> tuple[Array, Array]:
        """For each triangle, whether its inner and its outer side lie in any of `regions`."""
        chosen = np.zeros(len(self.regions), bool)
        chosen[[self.regions.index(name) for name in regions]] = True
        return chosen[self.inside], chosen[self.outside]

    def boundary(self, regions: Iterable[str]) -> Array:
        """The outward-facing triangles around the union of `regions`."""
        inner, outer = self.sides_in(regions)
        return np.concatenate([self.triangles[inner & ~outer], self.triangles[outer & ~inner, ::-1]])

    def interface(self, first: str, second: str) -> Array:
        """The triangles between two regions, facing from `first` into `second`."""
        (in_first, out_first), (in_second, out_second) = self.sides_in([first]), self.sides_in([second])
        return np.concatenate([self.triangles[in_first & out_second], self.triangles[out_first & in_second, ::-1]])

    def vertices_of(self, regions: Iterable[str]) -> Array:
        """Sorted indices of the vertices that touch any of `regions`."""
        inner, outer = self.sides_in(regions)
        return np.unique(self.triangles[inner | outer])

    def touching_regions(self) -> set[frozenset[str]]:
        """The pairs of regions that have a triangle between them."""
        sides = np.unique(np.column_stack([self.inside, self.outside]), axis=0)
        return {frozenset((self.regions[inner], self.regions[outer])) for inner, outer in sides}

    def volumes_ml(self) -> dict[str, float]:
        """The signed volume of every region but the outside."""
        points = self.points.astype(float)
        points -= points.mean(axis=0)
        cones = np.einsum("ij,ij->i", points[self.triangles[:, 0]], area_vectors(points, self.triangles))
        count = len(self.regions)
        volumes = (np.bincount(self.inside, cones, count) - np.bincount(self.outside, cones, count)) / 3000
        return dict(zip(self.regions[1:], volumes[1:].tolist(), strict=True))


def area_vectors(points: Array, triangles: Array) -> Array:
    """Each triangle's normal, as long as the triangle's area."""
    a, b, c = (points.take(corner, axis=0) for corner in triangles.T)
    return np.cross(b - a, c - a) / 2


def vertex_area_vectors(points: Array, triangles: Array) -> Array:
    """Each vertex's normal, as long as its share of the area: also the slope of the enclosed volume."""
    shares = np.repeat(area_vectors(points, triangles) / 3, 3, axis=0)
    return np.stack([np.bincount(triangles.ravel(), share, len(points)) for share in shares.T], axis=1)


def unit(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-12)[..., None]


def directed_edges(triangles: Array) -> Array:
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def count_edges(edges: Array) -> tuple[Array, Array]:
    """The distinct undirected edges, and how often each occurs."""
    low, high = np.sort(edges, axis=1).astype(np.int64).T
    keys, counts = np.unique(low << 32 | high, return_counts=True)
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1), counts


def smallest_angles_deg(points: Array, triangles: Array) -> Array:
    """By the law of cosines, opposite the shortest side."""
    a, b, c = np.ascontiguousarray(points.T).take(triangles.T, axis=1).swapaxes(0, 1)
    squares = np.array([np.einsum("it,it->t", side, side) for side in (b - a, c - b, a - c)])
    least, most, total = squares.min(axis=0), squares.max(axis=0), squares.sum(axis=0)
    cosines = (total - 2 * least + 1e-300) / (2 * np.sqrt(most * (total - least - most)) + 1e-300)
    return np.degrees(np.arccos(np.clip(cosines, -1, 1)))


def plane_cut(corners: Array, heights: Array) -> Array:
    """(N, 2, 3): the segments in which (F, 3, 3) triangles reach height 0, all running the same way round."""
    above = heights > 0
    ends = []
    for crossing in (above & ~np.roll(above, -1, axis=1), ~above & np.roll(above, -1, axis=1)):
        face, start = np.nonzero(crossing)
        end = (start + 1) % 3
        share = heights[face, start] / (heights[face, start] - heights[face, end])
        ends.append(corners[face, start] + share[:, None] * (corners[face, end] - corners[face, start]))
    return np.stack(ends, axis=1)


def compacted(points: Array, cells: Array) -> tuple[Array, Array]:
    """Only the points that `cells` use, and the cells renumbered to match."""
    used, renumbered = np.unique(cells, return_inverse=True)
    return points[used], renumbered.reshape(cells.shape)
