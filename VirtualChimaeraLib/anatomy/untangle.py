"""Making a placement of the atlas valid and plausible, while moving as little of it as possible."""

from functools import cached_property, lru_cache

import numpy as np
from scipy.spatial import KDTree

from ..geometry.similarity import radius_of
from ..geometry.tetrahedra import tetrahedron_volumes
from ..geometry.unfolding import with_inner_nodes_moved
from ..geometry.validity import crossing_triangles, degenerate_triangles, faulty_triangles
from ..runtime.arrays import Array
from .atlas import Atlas
from .thin_spots import thickness_of

_ROUNDS = 24
_FIRST_REACH = 0.08  # of the atlas's radius
_GROWTH = 1.13
_LEAST_VOLUME = 0.01  # of a tetrahedron's own on the atlas: far above what single precision can get wrong
_CALLS_BEFORE_PROOF = 3  # preparing the quick proof costs as much as a few full tests
_UNFOLDING_STEPS = 30
_LEAST_STRETCH = 0.65


class Untangler:
    """Blends each faulty spot towards the affine map that best describes its surroundings.

    The blend widens every round, and its limit is one affine map of the atlas, which is valid.
    """

    def __init__(self, atlas: Atlas) -> None:
        self._atlas, mesh = atlas, atlas.mesh
        self._calls = 0
        self._skin = mesh.boundary(mesh.regions[1:])

    def __call__(self, points: Array, *, plausible: bool = True, strict: bool = False) -> Array | None:
        """Valid positions in single precision, as files hold them; None if there are none nearby.

        With `plausible`, they also fold none of the atlas's tetrahedra, and leave no wall too thin. With `strict`,
        that holds even with the inner nodes where Laplace's equation puts them.
        """
        points = points.astype(np.float32)
        if not np.isfinite(points).all():
            return None
        if not plausible and self.is_proved(points):
            return points
        scale = radius_of(points) / self._atlas.radius_mm
        for attempt in range(_ROUNDS):
            spots = self.implausible_spots(points, scale, strict=strict) if plausible else self._invalid_spots(points)
            if not len(spots):
                return points if plausible or min(self._atlas.mesh.moved_to(points).volumes_ml().values()) > 0 else None
            self._relax(points, spots, self._atlas.radius_mm * _FIRST_REACH * _GROWTH**attempt, scale)
        return None

    def _invalid_spots(self, points: Array) -> Array:
        triangles = self._atlas.mesh.triangles
        return np.unique(triangles[faulty_triangles(points, triangles)])

    def implausible_spots(self, points: Array, scale: float, *, strict: bool = False) -> Array:
        return np.union1d(
            self._unproved_spots(points, scale, strict=strict), thickness_of(self._atlas).thin_spots(points, scale)
        )

    def is_proved(self, points: Array) -> bool:
        """Try the quick proof of validity, once enough shapes have come to repay preparing it. False proves nothing."""
        self._calls += 1
        return self._calls > _CALLS_BEFORE_PROOF and self.proves(points, radius_of(points) / self._atlas.radius_mm)

    def proves(self, points: Array, scale: float) -> bool:
        return not len(self._unproved_spots(points, scale))

    def _unproved_spots(self, points: Array, scale: float, *, strict: bool = False) -> Array:
        """The vertices where a quick proof of validity fails.

        If no tetrahedron is inverted and their common skin does not cross itself, no point of space is covered twice
        (Lipman, 2014). The inner surfaces are faces of those tetrahedra, so they cannot cross either.
        """
        atlas, triangles = self._atlas, self._atlas.mesh.triangles
        nodes = atlas.filling(points).astype(np.float32)
        folded = tetrahedron_volumes(nodes, atlas.tetrahedra) <= scale**3 * self._least_volumes
        if folded.any() and not strict:
            folded = self._folded_anyway(nodes, folded, scale)
        if folded.any():
            return np.unique(self._tree.query(atlas.nodes[atlas.tetrahedra[folded]].mean(axis=1))[1])
        flat, crossing = degenerate_triangles(points, triangles), crossing_triangles(points, self._skin)
        return np.union1d(triangles[flat], self._skin[crossing])

    def _folded_anyway(self, nodes: Array, folded: Array, scale: float) -> Array:
        """Once the inner nodes around those tetrahedra have moved. Laplace's equation can misplace them at a crease."""
        atlas, movable = self._atlas, np.zeros(len(nodes), bool)
        movable[atlas.tetrahedra[folded]] = True
        movable[atlas.tetrahedra[movable[atlas.tetrahedra].any(axis=1)]] = True
        movable[: len(atlas.mesh.points)] = False
        near = movable[atlas.tetrahedra].any(axis=1)
        if not near.any():
            return folded
        tetrahedra, still = np.asfortranarray(atlas.tetrahedra[near]), folded.copy()
        nodes = with_inner_nodes_moved(nodes, tetrahedra, np.flatnonzero(movable), _UNFOLDING_STEPS)
        still[near] = tetrahedron_volumes(nodes, tetrahedra) <= scale**3 * self._least_volumes[near]
        return still

    @cached_property
    def _least_volumes(self) -> Array:
        return _LEAST_VOLUME * tetrahedron_volumes(self._atlas.nodes, self._atlas.tetrahedra).astype(np.float32)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._atlas.mesh.points)

    def _relax(self, points: Array, spots: Array, reach_mm: float, scale: float) -> None:
        rest = self._atlas.mesh.points
        while len(spots):
            centre = rest[spots[0]]
            spots = spots[np.linalg.norm(rest[spots] - centre, axis=1) > reach_mm]
            near = np.array(self._tree.query_ball_point(centre, 3.5 * reach_mm))
            blend = np.exp(-((rest[near] - centre) ** 2).sum(axis=1, keepdims=True) / (2 * reach_mm**2))
            share = blend / blend.sum()
            source, middle = rest[near] - (share * rest[near]).sum(axis=0), (share * points[near]).sum(axis=0)
            affine = np.linalg.solve((share * source).T @ source, (share * source).T @ (points[near] - middle))
            left, stretches, right = np.linalg.svd(affine)
            handedness = np.sign(np.linalg.det(affine))
            left[:, -1] *= handedness
            stretches[-1] *= handedness
            affine = left * np.maximum(stretches, _LEAST_STRETCH * scale) @ right
            points[near] += blend * (source @ affine + middle - points[near])


untangler_of = lru_cache(maxsize=4)(Untangler)
