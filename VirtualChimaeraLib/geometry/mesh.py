"""A triangle mesh whose triangles separate named regions, and the basic measures of triangles."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..runtime.arrays import Array, Indices, Mask, Points, Triangles, Values
from .tetrahedra import sums_at

OUTSIDE = "outside"
MM3_PER_ML = 1000

_LEAST_LENGTH = 1e-12  # a zero vector is divided by this, and so stays zero
_TINY = 1e-300  # gives a triangle with a side of no length an angle of 0, in place of 0 / 0
_INDEX_BITS = 32  # an edge's key holds each of its two ends in this many bits
_INDEX_MASK = (1 << _INDEX_BITS) - 1


@dataclass(frozen=True, eq=False)
class RegionMesh:
    """One welded mesh in millimetres, LPS. Each normal points from region `inside` to region `outside`."""

    points: Points
    triangles: Triangles
    inside: Indices  # into `regions`, for each triangle
    outside: Indices  # likewise
    regions: tuple[str, ...]  # regions[0] is OUTSIDE
    point_arrays: dict[str, Values] = field(default_factory=dict)

    def moved_to(self, points: Points, **point_arrays: Values) -> "RegionMesh":
        """The same mesh with its vertices elsewhere, and with any further point arrays."""
        return replace(self, points=points, point_arrays=self.point_arrays | point_arrays)

    def turned_inside_out(self) -> "RegionMesh":
        """The same mesh with every winding reversed, as a mirror image needs."""
        return replace(self, triangles=np.ascontiguousarray(self.triangles[:, ::-1]))

    def sides_in(self, regions: Iterable[str]) -> tuple[Mask, Mask]:
        """For each triangle, whether its inner and its outer side lie in any of `regions`."""
        indices = [self.regions.index(name) for name in regions]
        is_chosen = np.zeros(len(self.regions), bool)
        is_chosen[indices] = True
        return is_chosen[self.inside], is_chosen[self.outside]

    def boundary(self, regions: Iterable[str]) -> Triangles:
        """The outward-facing triangles around the union of `regions`."""
        inner, outer = self.sides_in(regions)
        return self._oriented(as_stored=inner & ~outer, flipped=outer & ~inner)

    def interface(self, first: str, second: str) -> Triangles:
        """The triangles between two regions, facing from `first` into `second`."""
        first_is_inner, first_is_outer = self.sides_in([first])
        second_is_inner, second_is_outer = self.sides_in([second])
        return self._oriented(as_stored=first_is_inner & second_is_outer, flipped=first_is_outer & second_is_inner)

    def vertices_of(self, regions: Iterable[str]) -> Indices:
        """Sorted indices of the vertices that touch any of `regions`."""
        inner, outer = self.sides_in(regions)
        return np.unique(self.triangles[inner | outer])

    def touching_regions(self) -> set[frozenset[str]]:
        """The pairs of regions that have a triangle between them."""
        sides = np.column_stack([self.inside, self.outside])
        pairs = np.unique(sides, axis=0)
        return {frozenset((self.regions[inner], self.regions[outer])) for inner, outer in pairs}

    def volumes_ml(self) -> dict[str, float]:
        """The signed volume of every region but the outside.

        A region's volume is ⅓·Σ x·a over its boundary, for a corner x and the outward area vector a of each triangle.
        """
        points = self.points.astype(float)
        points -= points.mean(axis=0)
        first_corners = points[self.triangles[:, 0]]
        fluxes = np.einsum("ij,ij->i", first_corners, area_vectors(points, self.triangles))
        leaving = np.bincount(self.inside, fluxes, len(self.regions))
        entering = np.bincount(self.outside, fluxes, len(self.regions))
        volumes_ml = (leaving - entering) / (3 * MM3_PER_ML)
        return dict(zip(self.regions[1:], volumes_ml[1:].tolist(), strict=True))

    def _oriented(self, as_stored: Mask, flipped: Mask) -> Triangles:
        return np.concatenate([self.triangles[as_stored], self.triangles[flipped, ::-1]])


def area_vectors(points: Points, triangles: Triangles) -> Points:
    """Each triangle's normal, as long as the triangle's area."""
    first = points.take(triangles[:, 0], axis=0)
    second = points.take(triangles[:, 1], axis=0)
    third = points.take(triangles[:, 2], axis=0)
    return np.cross(second - first, third - first) / 2


def vertex_area_vectors(points: Points, triangles: Triangles) -> Points:
    """Each vertex's normal, as long as its share of the area. It is also the slope of the enclosed volume."""
    share_of_corner = np.repeat(area_vectors(points, triangles) / 3, 3, axis=0)
    return sums_at(triangles.ravel(), share_of_corner, len(points))


def unit(vectors: Array) -> Array:
    """The (..., 3) vectors scaled to length 1. Zero vectors stay zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / np.maximum(lengths, _LEAST_LENGTH)[..., None]


def directed_edges(triangles: Triangles) -> Array:
    """The (3F, 2) starts and ends of each triangle's three edges in turn."""
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def edge_keys(edges: Array) -> Values:
    """One whole number for each of (E, 2) directed edges. Numbers sort far faster than pairs."""
    starts, ends = edges.astype(np.int64, copy=False).T
    return (starts << _INDEX_BITS) | ends


def count_edges(edges: Array) -> tuple[Array, Values]:
    """The distinct undirected edges among (E, 2) `edges`, and how often each occurs."""
    lower_end_first = np.sort(edges, axis=1)
    keys, counts = np.unique(edge_keys(lower_end_first), return_counts=True)
    distinct = np.stack([keys >> _INDEX_BITS, keys & _INDEX_MASK], axis=1)
    return distinct, counts


def smallest_angles_deg(points: Points, triangles: Triangles) -> Values:
    """Each triangle's smallest angle. With sides a ≤ b ≤ c, its cosine is (b² + c² − a²) / (2·b·c)."""
    by_axis = np.ascontiguousarray(points.T)
    first, second, third = by_axis.take(triangles.T, axis=1).swapaxes(0, 1)  # (3, F) each
    sides = (second - first, third - second, first - third)
    squares = np.array([np.einsum("it,it->t", side, side) for side in sides])

    total = squares.sum(axis=0)
    least = squares.min(axis=0)
    greatest = squares.max(axis=0)
    middle = total - least - greatest
    cosines = (total - 2 * least + _TINY) / (2 * np.sqrt(greatest * middle) + _TINY)
    return np.degrees(np.arccos(np.clip(cosines, -1, 1)))


def plane_cut(corners: Array, heights: Array) -> Array:
    """The (N, 2, 3) segments in which triangles reach height 0, all running the same way round.

    `corners` are (F, 3, 3), and `heights` are (F, 3).
    """
    is_above = heights > 0
    next_is_above = np.roll(is_above, -1, axis=1)
    starts = _zeros_on_edges(corners, heights, is_cut=is_above & ~next_is_above)
    ends = _zeros_on_edges(corners, heights, is_cut=~is_above & next_is_above)
    return np.stack([starts, ends], axis=1)


def _zeros_on_edges(corners: Array, heights: Array, is_cut: Array) -> Points:
    """Where the height is 0 on some edges. The (F, 3) `is_cut` marks each by the corner at which it starts."""
    face, start = np.nonzero(is_cut)
    end = (start + 1) % 3
    share = heights[face, start] / (heights[face, start] - heights[face, end])
    edges = corners[face, end] - corners[face, start]
    return corners[face, start] + share[:, None] * edges


def compacted(points: Points, cells: Array) -> tuple[Points, Array]:
    """Only the points that the (N, K) `cells` use, and the cells renumbered to match."""
    used, renumbered = np.unique(cells, return_inverse=True)
    return points[used], renumbered.reshape(cells.shape)
