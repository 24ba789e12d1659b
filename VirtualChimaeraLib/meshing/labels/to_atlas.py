"""From a label volume to an atlas."""

import numpy as np

from ...anatomy.atlas import Atlas
from ...anatomy.describing import measurable_on
from ...anatomy.description import Anatomy
from ...geometry.grid import Grid
from ...geometry.smooth import farthest_points
from ...geometry.validity import faults
from ...runtime.arrays import Voxels
from ...runtime.errors import InputError
from ..settling import settled
from ..solid import Solid, remeshed
from .conformal import mesh_labels

LANDMARKS = 800  # at most
_VERTICES_PER_LANDMARK = 3  # at least, so that a small mesh gets fewer landmarks
_SETTLING_STEPS = 40  # of descent, while the regions get back their volumes


def atlas_of_labels(
    anatomy: Anatomy,
    volume: Voxels,
    grid: Grid,
    edge_mm: float,
    volumes_ml: dict[str, float] | None = None,
    *,
    strict: bool = True,
) -> Atlas:
    """The values of `volume` index the anatomy's regions. The atlas has no examples yet.

    Smoothing and flat triangles shrink a region, and `volumes_ml` gives back what they took.
    """
    rough = mesh_labels(volume, grid, anatomy.regions, edge_mm, strict=strict)
    improved = remeshed(*rough)
    solid = Solid.of(*improved, anatomy.regions)
    if volumes_ml and not faults(solid.surface):
        solid = settled(solid, volumes_ml, _SETTLING_STEPS)
    solid = solid.rounded()

    mesh = solid.surface
    found = faults(mesh)
    if found:
        raise InputError(f"The atlas would not be valid: {found[0]}. Leave out labels that are tiny or very thin.")

    vertex_count = len(mesh.points)
    landmark_count = min(LANDMARKS, vertex_count // _VERTICES_PER_LANDMARK)
    landmarks = farthest_points(mesh.points, landmark_count)
    interior_nodes = solid.points[vertex_count:]
    no_examples = np.zeros((0, len(landmarks), 3))
    anatomy = measurable_on(mesh, anatomy)
    return Atlas(anatomy, mesh, interior_nodes, solid.tetrahedra, solid.labels, landmarks, no_examples)
