"""A conformal mesh of a label volume, as the interfaces of a labelled Delaunay tetrahedralisation.

Faces of one tetrahedralisation cannot intersect, so the result is valid by construction. The work is in
getting its topology right: samples are added wherever a region is pinched or has a pinhole.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import Delaunay, KDTree

from ...geometry.grid import Grid
from ...geometry.mesh import RegionMesh, compacted, smallest_angles_deg
from ...geometry.topology import pinched_vertices
from ...runtime.arrays import Array
from ...runtime.errors import InputError
from ..interfaces import circumcentres, interfaces_of, neighbours_of, oriented
from .seeds import Interfaces

ROUNDS = 12


def mesh_labels(
    labels: Array, grid: Grid, regions: tuple[str, ...], edge_mm: float, *, strict: bool = True
) -> tuple[Array, Array, Array]:
    """Points, tetrahedra and their labels. `edge_mm` is the spacing of samples on thin walls.

    Unless `strict`, regions may be left touching themselves at a few vertices, which is valid but not tidy.
    """
    rng = np.random.default_rng(0)
    dense = Interfaces.of(labels, grid)
    dense_tree = KDTree(dense.points)
    contacts = np.unique(dense.label_bits)
    apart = _apart(contacts, len(regions))
    chosen = dense.spread(edge_mm, 1.75 * edge_mm, rng)
    lattice = _lattice(grid, 3.5 * edge_mm, rng)
    lattice = lattice[KDTree(dense.points[chosen]).query(lattice)[0] > 2.2 * edge_mm]
    lattice_bits = 1 << _labels_at(lattice, labels, grid)
    jitter = rng.normal(0, 1e-3, dense.points.shape)  # voxel symmetry makes Delaunay ambiguous

    for attempt in range(1, ROUNDS + 1):
        points = np.concatenate([(dense.points + jitter)[chosen], lattice])
        bits = np.concatenate([dense.label_bits[chosen], lattice_bits])
        tetrahedra = oriented(points, Delaunay(points).simplices)
        neighbours = neighbours_of(tetrahedra)
        marks = _marks(bits[tetrahedra], _labels_at(circumcentres(points, tetrahedra), labels, grid), apart)
        trouble = _trouble_spots(interfaces_of(points, tetrahedra, neighbours, marks, regions), bits, contacts)
        if not len(trouble) or (attempt == ROUNDS and not strict):
            return *compacted(points, tetrahedra[marks > 0]), marks[marks > 0]
        chosen = _with_samples_near(trouble, dense.points, dense_tree, chosen, 0.5 * edge_mm)
    raise InputError(f"The anatomy near {trouble[0].round()} mm is too thin to mesh. Smooth its labels.")


def _lattice(grid: Grid, spacing_mm: float, rng: np.random.Generator) -> Array:
    """A jittered body-centred lattice that reaches beyond the grid."""
    extent = np.array(grid.shape) * grid.spacing_mm
    cubic = np.mgrid[tuple(slice(-spacing_mm, end + spacing_mm, spacing_mm) for end in extent)].reshape(3, -1).T
    points = grid.origin + np.concatenate([cubic, cubic + spacing_mm / 2])
    return points + rng.normal(0, 0.02 * spacing_mm, points.shape)


def _labels_at(points: Array, labels: Array, grid: Grid) -> Array:
    return ndimage.map_coordinates(labels, grid.to_indices(points).T, order=0).astype(np.int64)


def _marks(corner_bits: Array, at_circumcentre: Array, apart: Array) -> Array:
    """Each tetrahedron's label. Best is one that all its corners touch, then the one at its circumcentre.

    Never one that lies `apart` from a corner's own, which would puncture the wall between the two.
    """
    labels = np.arange(len(apart))
    touches = corner_bits[:, :, None] >> labels & 1 == 1
    corners, forbidden = touches.sum(axis=1), touches.any(axis=1) @ apart
    scores = 4 * (corners == 4) + 2 * (labels == at_circumcentre[:, None]) + corners / 4 - 8 * forbidden
    return scores.argmax(axis=1)


def _apart(contacts: Array, count: int) -> Array:
    """[a, b]: whether two labels meet nowhere."""
    meeting = contacts[:, None] >> np.arange(count) & 1
    return meeting.T @ meeting == 0


def _pinches(mesh: RegionMesh) -> Array:
    surfaces = (mesh.boundary([name]) for name in mesh.regions)
    return np.unique(np.concatenate([pinched_vertices(surface) for surface in surfaces if len(surface)]))


def _trouble_spots(mesh: RegionMesh, bits: Array, contacts: Array) -> Array:
    """Where the mesh is pinched, or joins two regions through a wall that lies between them."""
    sides = 1 << mesh.inside | 1 << mesh.outside
    pinholes = ~np.isin(sides, contacts)
    slivers = smallest_angles_deg(mesh.points, mesh.triangles) < 10
    off_interface = (bits & (bits - 1) == 0)[mesh.triangles].any(axis=1)
    centres = mesh.points[mesh.triangles[pinholes | slivers | off_interface]].mean(axis=1)
    return np.concatenate([mesh.points[_pinches(mesh)], centres])


def _with_samples_near(spots: Array, dense: Array, tree: KDTree, chosen: Array, gap_mm: float) -> Array:
    """Add, near each spot, the interface point that is farthest from the samples so far."""
    samples = KDTree(dense[chosen])
    added: list[int] = []
    for near in tree.query_ball_point(spots, 2 * gap_mm):
        if near:
            gaps = samples.query(dense[near])[0]
            if added:
                gaps = np.minimum(gaps, KDTree(dense[added]).query(dense[near])[0])
            if gaps.max() > gap_mm:
                added.append(near[gaps.argmax()])
    return np.concatenate([chosen, np.array(added, int)])
