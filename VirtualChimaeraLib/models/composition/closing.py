"""From parts that nearly meet to one welded shape."""

from functools import lru_cache

import numpy as np

from ...anatomy.layout import Layout
from ...geometry.mesh import MM3_PER_ML, vertex_area_vectors
from ...geometry.similarity import Similarity
from ...geometry.smooth import thin_product
from ...runtime.arrays import Points, Shapes

# These say how far the shape may stray from its parts. Looser is smoother.
_NOISE = 0.012  # of the atlas's radius
_SEAM_NOISE = 0.03  # of the atlas's radius, on a seam, where the parts disagree


class Closer:
    """Moves the whole atlas by the one smooth deformation of space that best explains all parts.

    The shape is atlas + B R (rows − atlas's rows), for the (V, M) basis B of the atlas's smooth fields and the
    (M, N) regression R onto them. The seams close exactly, because both sides of one are the same vertices of the
    atlas, and they get no crease, because the deformation knows nothing of them.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._fields = layout.atlas.fields
        on_seam = layout.copies > 1
        noise_mm = np.where(on_seam, _SEAM_NOISE, _NOISE) * layout.atlas.radius_mm
        self._regression = self._fields.regression(layout.vertices, noise_mm)

    def __call__(self, rows: Points) -> Points:
        """From (N, 3) positions of the layout's rows to (V, 3) positions of the atlas's vertices."""
        offsets, from_atlas = self._offsets_on_atlas(rows)
        coefficients = thin_product(self._regression, offsets)
        moves = thin_product(self._fields.basis, coefficients)
        return from_atlas(self._layout.atlas.mesh.points + moves)

    def of_many(self, rows: Shapes) -> Shapes:
        """From (B, N, 3) to (B, V, 3), far quicker than one by one."""
        offsets, from_atlas = self._offsets_on_atlas(rows)
        coefficients = np.tensordot(self._regression, offsets, (1, 1))
        moves = np.tensordot(self._fields.basis, coefficients, 1).swapaxes(0, 1)
        return from_atlas(self._layout.atlas.mesh.points + moves)

    def _offsets_on_atlas(self, rows: Points | Shapes) -> tuple[Points | Shapes, Similarity]:
        """The offsets in the atlas's pose and at its size, so that size changes nothing, and the map back."""
        to_atlas = Similarity.between(rows, self._layout.points)
        offsets = to_atlas(rows) - self._layout.points
        return offsets.astype(np.float32), to_atlas.inverse()

    def volume_slopes(self) -> Shapes:
        """(chambers, N, 3): the share by which each chamber grows when each row of its own part moves 1 mm."""
        layout = self._layout
        mesh = layout.atlas.mesh
        chambers = layout.atlas.anatomy.chambers
        volumes_ml = mesh.volumes_ml()
        noise_mm = _NOISE * layout.atlas.radius_mm

        slopes = np.zeros((len(chambers), *layout.points.shape))
        for index, (part, region) in enumerate(chambers.items()):
            rows = layout.rows[part]
            regression = self._fields.regression(layout.vertices[rows], noise_mm)
            by_vertex = vertex_area_vectors(mesh.points, mesh.boundary([region]))
            by_coefficient = self._fields.basis.T @ by_vertex
            by_row = regression.T @ by_coefficient
            slopes[index, rows] = by_row / (MM3_PER_ML * volumes_ml[region])
        return slopes


closer_of = lru_cache(maxsize=4)(Closer)
