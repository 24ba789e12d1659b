"""Making a placement of the atlas valid, while moving as little of it as possible."""

from functools import cached_property, lru_cache

import numpy as np
from scipy.spatial import KDTree

from ..geometry.similarity import radius_of
from ..geometry.tetrahedra import tetrahedron_volumes
from ..geometry.validity import crossing_triangles, degenerate_triangles, faulty_triangles
from ..runtime.arrays import Array
from .atlas import Atlas

_ROUNDS = 24
_FIRST_REACH = 0.08  # of the atlas's radius
_GROWTH = 1.13
_LEAST_VOLUME = 0.01  # of a tetrahedron's own on the atlas: far above what single precision can get wrong
_CALLS_BEFORE_PROOF = 3  # preparing the quick proof costs as much as a few full tests
_LEAST_STRETCH = 0.55


class Untangler:
    """Blends each faulty spot towards the affine map that best describes its surroundings.

    The blend widens every round, and its limit is one affine map of the atlas, which is valid.
    """

    def __init__(self, atlas: Atlas) -> None:
        self._atlas, mesh = atlas, atlas.mesh
        self._calls = 0
        self._skin = mesh.boundary(mesh.regions[1:])

    def __call__(self, points: Array) -> Array | None:
        """Valid positions in single precision, as files hold them; None if there are none nearby."""
        points = points.astype(np.float32)
        if not np.isfinite(points).all():
            return None
        if self.is_proved(points):
            return points
        scale = radius_of(points) / self._atlas.radius_mm
        for attempt in range(_ROUNDS):
            mesh = self._atlas.mesh.moved_to(points)
            spots = np.unique(mesh.triangles[faulty_triangles(points, mesh.triangles)])
            if not len(spots):
                return points if min(mesh.volumes_ml().values()) > 0 else None
            self._relax(points, spots, self._atlas.radius_mm * _FIRST_REACH * _GROWTH**attempt, scale)
        return None

    def is_proved(self, points: Array) -> bool:
        """Try the quick proof, once enough shapes have come to repay preparing it."""
        self._calls += 1
        return self._calls > _CALLS_BEFORE_PROOF and self.proves(points, radius_of(points) / self._atlas.radius_mm)

    def proves(self, points: Array, scale: float) -> bool:
        """A quick proof of validity, which holds for most shapes. False proves nothing.

        If no tetrahedron is inverted and their common skin does not cross itself, no point of space is covered twice
        (Lipman, 2014). The inner surfaces are faces of those tetrahedra, so they cannot cross either.
        """
        atlas = self._atlas
        nodes = atlas.filling(points).astype(np.float32)
        return bool(
            (tetrahedron_volumes(nodes, atlas.tetrahedra) > scale**3 * self._least_volumes).all()
            and not len(degenerate_triangles(points, atlas.mesh.triangles))
            and not len(crossing_triangles(points, self._skin))
        )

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
