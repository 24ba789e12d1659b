"""From parts that nearly meet to one welded shape."""

from functools import lru_cache

import numpy as np

from ...anatomy.layout import Layout
from ...geometry.mesh import vertex_area_vectors
from ...geometry.similarity import Similarity
from ...geometry.smooth import thin_product
from ...runtime.arrays import Array

# How far the shape may stray from its parts, as shares of the atlas's radius. Looser is smoother.
_NOISE, _SEAM_NOISE = 0.012, 0.03


class Closer:
    """Moves the whole atlas by the one smooth deformation of space that best explains all parts.

    The seams close exactly, because both sides of one are the same vertices of the atlas, and they
    get no crease, because the deformation knows nothing of them.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._fields = layout, layout.atlas.fields
        noise_mm = np.where(layout.copies > 1, _SEAM_NOISE, _NOISE) * layout.atlas.radius_mm
        self._regression = self._fields.regression(layout.vertices, noise_mm)

    def __call__(self, rows: Array) -> Array:
        """(N, 3) positions of the layout's rows to (V, 3) positions of the atlas's vertices."""
        pose = Similarity.between(rows, self._layout.points)  # so that size changes nothing
        offsets = (pose(rows) - self._layout.points).astype(np.float32)
        return pose.inverse()(
            self._layout.atlas.mesh.points + thin_product(self._fields.basis, thin_product(self._regression, offsets))
        )

    def of_many(self, rows: Array) -> Array:
        """(B, N, 3) to (B, V, 3), far quicker than one by one."""
        poses = Similarity.between(rows, self._layout.points)
        offsets = (poses(rows) - self._layout.points).astype(np.float32)
        moves = np.tensordot(self._fields.basis, np.tensordot(self._regression, offsets, (1, 1)), 1)
        return poses.inverse()(self._layout.atlas.mesh.points + moves.swapaxes(0, 1))

    def volume_slopes(self) -> Array:
        """(chambers, N, 3): the share by which each chamber grows when each row of its own part moves 1 mm."""
        layout, mesh = self._layout, self._layout.atlas.mesh
        volumes_ml = mesh.volumes_ml()
        slopes = np.zeros((len(layout.atlas.anatomy.chambers), *layout.points.shape))
        for slope, (part, region) in zip(slopes, layout.atlas.anatomy.chambers.items(), strict=True):
            by_vertex = vertex_area_vectors(mesh.points, mesh.boundary([region]))
            regression = self._fields.regression(layout.vertices[layout.rows[part]], _NOISE * layout.atlas.radius_mm)
            slope[layout.rows[part]] = regression.T @ (self._fields.basis.T @ by_vertex) / (1000 * volumes_ml[region])
        return slopes


closer_of = lru_cache(maxsize=4)(Closer)
