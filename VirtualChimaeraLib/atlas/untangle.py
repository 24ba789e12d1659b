"""Making a placement of the atlas valid, while moving as little of it as possible."""

from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import scaled_jacobians, tetrahedron_volumes
from ..geometry.similarity import radius_of
from ..geometry.validity import faulty_triangles
from ..runtime.arrays import Array
from .atlas import Atlas

_ROUNDS = 24
_FIRST_REACH = 0.08  # of the atlas's radius
_GROWTH = 1.13
_LEAST_VOLUME = 0.1  # a wall thinned further is of no use to a solver, even if it does not intersect
_LEAST_STRETCH = 0.55


class Untangler:
    """Blends each faulty spot towards the affine map that best describes its surroundings.

    The blend widens every round, and its limit is one affine map of the atlas, which is valid.
    """

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        rest = atlas.mesh.points
        on_surface = atlas.tetrahedra[(atlas.tetrahedra < len(rest)).all(axis=1)]
        self._gauges = on_surface[scaled_jacobians(rest, on_surface) > 0.3]
        self._gauge_volumes = tetrahedron_volumes(rest, self._gauges)
        self._tree = KDTree(rest)

    def __call__(self, points: Array) -> Array | None:
        """Valid positions in single precision, as files hold them; None if there are none nearby."""
        points = points.astype(np.float32)
        if not np.isfinite(points).all():
            return None
        scale = radius_of(points) / self._atlas.radius_mm
        for attempt in range(_ROUNDS):
            spots = np.unique(self._gauges[self.volume_ratios(points) < _LEAST_VOLUME * scale**3])
            if not len(spots):
                mesh = self._atlas.mesh.moved_to(points)
                spots = np.unique(mesh.triangles[faulty_triangles(mesh)])
                if not len(spots):
                    return points if min(mesh.volumes_ml().values()) > 0 else None
            self._relax(points, spots, self._atlas.radius_mm * _FIRST_REACH * _GROWTH**attempt, scale)
        return None

    def volume_ratios(self, points: Array) -> Array:
        """How much each of many small pieces of tissue has grown from the atlas."""
        return tetrahedron_volumes(points, self._gauges) / self._gauge_volumes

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
