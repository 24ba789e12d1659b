"""From a label volume to an atlas."""

import numpy as np

from ...anatomy.atlas import Atlas
from ...anatomy.describing import measurable_on
from ...anatomy.description import Anatomy
from ...geometry.grid import Grid
from ...geometry.smooth import farthest_points
from ...geometry.validity import faults
from ...runtime.arrays import Array
from ...runtime.errors import InputError
from ..settling import settled
from ..solid import Solid, remeshed
from .conformal import mesh_labels

LANDMARKS = 800


def atlas_of_labels(
    anatomy: Anatomy,
    volume: Array,
    grid: Grid,
    edge_mm: float,
    volumes_ml: dict[str, float] | None = None,
    *,
    strict: bool = True,
) -> Atlas:
    """Label values index the anatomy's regions. The atlas has no examples yet.

    Smoothing and flat triangles shrink a region; `volumes_ml` gives back what they took.
    """
    points, tetrahedra, labels = remeshed(*mesh_labels(volume, grid, anatomy.regions, edge_mm, strict=strict))
    solid = Solid.of(points, tetrahedra, labels, anatomy.regions)
    if volumes_ml and not faults(solid.surface):
        solid = settled(solid, volumes_ml, 40)
    solid = solid.moved_to(solid.points.astype(np.float32).astype(float))
    mesh, count = solid.surface, len(solid.surface.points)
    if found := faults(mesh):
        raise InputError(f"The atlas would not be valid: {found[0]}. Leave out labels that are tiny or very thin.")
    landmarks = farthest_points(mesh.points, min(LANDMARKS, count // 3))
    examples = np.zeros((0, len(landmarks), 3))
    anatomy = measurable_on(mesh, anatomy)
    return Atlas(anatomy, mesh, solid.points[count:], solid.tetrahedra, solid.labels, landmarks, examples)
