"""Making a placement of the atlas valid and plausible, while moving as little of it as possible."""

from functools import cached_property, lru_cache

import numpy as np
from scipy.spatial import KDTree

from ..geometry.similarity import radius_of
from ..geometry.tetrahedra import tetrahedron_volumes
from ..geometry.unfolding import with_inner_nodes_moved
from ..geometry.validity import crossing_triangles, degenerate_triangles, faulty_triangles
from ..runtime.arrays import Indices, Mask, Matrix, Point, Points, Values
from .atlas import Atlas
from .thin_spots import thickness_of

_ROUNDS = 24
_FIRST_REACH = 0.08  # of the atlas's radius: the standard deviation of the first round's blend
_GROWTH = 1.13  # of the reach, from one round to the next
_BLEND_RADIUS = 3.5  # in reaches: beyond it the blend is negligible
_LEAST_VOLUME = 0.01  # of a tetrahedron's own on the atlas: far above what single precision can get wrong
_CALLS_BEFORE_PROOF = 3  # preparing the quick proof costs as much as a few full tests
_UNFOLDING_STEPS = 30
_LEAST_STRETCH = 0.65  # of the shape's scale: no blend's target is flatter


class Untangler:
    """Blends each faulty spot towards the affine map that best describes its surroundings.

    The blend widens every round, and its limit is one affine map of the atlas, which is valid.
    In its methods, `scale` is a shape's radius over the atlas's.
    """

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._calls = 0
        self._skin = atlas.mesh.boundary(atlas.mesh.regions[1:])

    def __call__(self, points: Points, *, plausible: bool = True, strict: bool = False) -> Points | None:
        """Valid positions in single precision, as files hold them; None if there are none nearby.

        With `plausible`, they also fold none of the atlas's tetrahedra, and leave no wall too thin. With `strict`,
        that holds even with the inner nodes where Laplace's equation puts them.
        """
        points = points.astype(np.float32)
        if not np.isfinite(points).all():
            return None
        if not plausible and self.is_proved(points):
            return points
        scale = self._scale_of(points)
        for attempt in range(_ROUNDS):
            spots = self.implausible_spots(points, scale, strict=strict) if plausible else self._invalid_spots(points)
            if not len(spots):
                is_sound = plausible or self._has_positive_volumes(points)
                return points if is_sound else None
            reach_mm = self._atlas.radius_mm * _FIRST_REACH * _GROWTH**attempt
            self._relax(points, spots, reach_mm, scale)
        return None

    def implausible_spots(self, points: Points, scale: float, *, strict: bool = False) -> Indices:
        """The vertices where the quick proof of validity fails, or where a wall is too thin."""
        unproved = self._unproved_spots(points, scale, strict=strict)
        thin = thickness_of(self._atlas).thin_spots(points, scale)
        return np.union1d(unproved, thin)

    def is_proved(self, points: Points) -> bool:
        """Try the quick proof of validity, once enough shapes have come to repay preparing it. False proves nothing."""
        self._calls += 1
        if self._calls <= _CALLS_BEFORE_PROOF:
            return False
        return self.proves(points, self._scale_of(points))

    def proves(self, points: Points, scale: float) -> bool:
        """Whether the quick proof of validity holds."""
        return len(self._unproved_spots(points, scale)) == 0

    def _scale_of(self, points: Points) -> float:
        return radius_of(points) / self._atlas.radius_mm

    def _has_positive_volumes(self, points: Points) -> bool:
        """A region can be inside out although no triangles cross."""
        volumes_ml = self._atlas.mesh.moved_to(points).volumes_ml()
        return min(volumes_ml.values()) > 0

    def _invalid_spots(self, points: Points) -> Indices:
        triangles = self._atlas.mesh.triangles
        return np.unique(triangles[faulty_triangles(points, triangles)])

    def _unproved_spots(self, points: Points, scale: float, *, strict: bool = False) -> Indices:
        """The vertices where a quick proof of validity fails.

        If no tetrahedron is inverted and their common skin does not cross itself, no point of space is covered twice
        (Lipman, 2014). The inner surfaces are faces of those tetrahedra, so they cannot cross either.
        """
        atlas = self._atlas
        nodes = atlas.filling(points).astype(np.float32)
        is_folded = tetrahedron_volumes(nodes, atlas.tetrahedra) <= scale**3 * self._least_volumes
        if is_folded.any() and not strict:
            is_folded = self._folded_anyway(nodes, is_folded, scale)
        if is_folded.any():
            centres = atlas.nodes[atlas.tetrahedra[is_folded]].mean(axis=1)
            _, nearest_vertices = self._tree.query(centres)
            return np.unique(nearest_vertices)

        triangles = atlas.mesh.triangles
        flat = triangles[degenerate_triangles(points, triangles)]
        crossing = self._skin[crossing_triangles(points, self._skin)]
        return np.union1d(flat, crossing)

    def _folded_anyway(self, nodes: Points, is_folded: Mask, scale: float) -> Mask:
        """Which tetrahedra stay folded once the inner nodes around them have moved.

        Laplace's equation can misplace those nodes at a crease.
        """
        tetrahedra = self._atlas.tetrahedra
        is_movable = self._inner_nodes_around(is_folded)
        is_affected = is_movable[tetrahedra].any(axis=1)
        if not is_affected.any():
            return is_folded
        affected = np.asfortranarray(tetrahedra[is_affected])
        moved = with_inner_nodes_moved(nodes, affected, np.flatnonzero(is_movable), _UNFOLDING_STEPS)
        least_volumes = scale**3 * self._least_volumes[is_affected]
        is_still_folded = is_folded.copy()
        is_still_folded[is_affected] = tetrahedron_volumes(moved, affected) <= least_volumes
        return is_still_folded

    def _inner_nodes_around(self, is_folded: Mask) -> Mask:
        """The nodes of those tetrahedra and of their neighbours, but for the vertices of the surfaces."""
        atlas = self._atlas
        is_around = np.zeros(len(atlas.nodes), bool)
        is_around[atlas.tetrahedra[is_folded]] = True
        is_neighbour = is_around[atlas.tetrahedra].any(axis=1)
        is_around[atlas.tetrahedra[is_neighbour]] = True
        is_around[: len(atlas.mesh.points)] = False
        return is_around

    @cached_property
    def _least_volumes(self) -> Values:
        volumes = tetrahedron_volumes(self._atlas.nodes, self._atlas.tetrahedra)
        return _LEAST_VOLUME * volumes.astype(np.float32)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._atlas.mesh.points)

    def _relax(self, points: Points, spots: Indices, reach_mm: float, scale: float) -> None:
        """Change `points` around each spot. One blend serves all the spots that are within its reach."""
        rest = self._atlas.mesh.points
        while len(spots):
            centre = rest[spots[0]]
            self._blend_around(points, centre, reach_mm, scale)
            distances_mm = np.linalg.norm(rest[spots] - centre, axis=1)
            spots = spots[distances_mm > reach_mm]

    def _blend_around(self, points: Points, centre: Point, reach_mm: float, scale: float) -> None:
        """Move each vertex y, which lies at x on the atlas, by w ((x - x̄) A + ȳ - y).

        The weight is w = exp(-|x - centre|² / (2 reach²)). The means x̄ and ȳ are weighted by it, and the (3, 3)
        matrix A minimises Σ w |(x - x̄) A + ȳ - y|².
        """
        near = np.array(self._tree.query_ball_point(centre, _BLEND_RADIUS * reach_mm))
        rest = self._atlas.mesh.points[near]
        placed = points[near]
        squared_distances = ((rest - centre) ** 2).sum(axis=1, keepdims=True)
        weights = np.exp(-squared_distances / (2 * reach_mm**2))
        shares = weights / weights.sum()

        rest_offsets = rest - (shares * rest).sum(axis=0)
        placed_mean = (shares * placed).sum(axis=0)
        weighted_offsets = (shares * rest_offsets).T
        affine = np.linalg.solve(weighted_offsets @ rest_offsets, weighted_offsets @ (placed - placed_mean))
        affine = _unflattened(affine, least_stretch=_LEAST_STRETCH * scale)

        targets = rest_offsets @ affine + placed_mean
        points[near] += weights * (targets - placed)


def _unflattened(affine: Matrix, least_stretch: float) -> Matrix:
    """The nearest (3, 3) map that mirrors nothing, and whose stretches are all at least `least_stretch`."""
    left, stretches, right = np.linalg.svd(affine)
    handedness = np.sign(np.linalg.det(affine))
    left[:, -1] *= handedness
    stretches[-1] *= handedness
    return (left * np.maximum(stretches, least_stretch)) @ right


untangler_of = lru_cache(maxsize=4)(Untangler)
