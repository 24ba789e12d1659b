"""A conformal mesh of a label volume, as the interfaces of a labelled Delaunay tetrahedralisation.

Faces of one tetrahedralisation cannot intersect, so the result is valid by construction. The work is in
getting its topology right: samples are added wherever a region is pinched or has a pinhole.

A set of labels is kept as the bits of one number, where bit i stands for label i.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import Delaunay, KDTree

from ...geometry.grid import Grid
from ...geometry.mesh import RegionMesh, compacted, smallest_angles_deg
from ...geometry.topology import pinched_vertices
from ...runtime.arrays import Array, Indices, Matrix, Points, Values, Voxels
from ...runtime.errors import InputError
from ..interfaces import circumcentres, interfaces_of, neighbours_of, oriented
from ..solid import LabelledTetrahedra
from .seeds import Interfaces

ROUNDS = 12  # of meshing and adding samples, at most

# These lengths are multiples of the edge on thin walls.
_COARSEST_SPACING = 1.75  # of the samples on thick walls
_LATTICE_SPACING = 3.5  # of the points that fill the regions
_LATTICE_CLEARANCE = 2.2  # between the lattice and the samples
_LEAST_GAP = 0.5  # between an added sample and the others

# Symmetric points would make the Delaunay tetrahedralisation ambiguous.
_SAMPLE_JITTER_MM = 1e-3
_LATTICE_JITTER = 0.02  # of the lattice's spacing

_SLIVER_DEG = 10  # a triangle with a smaller angle needs another sample

# The score of a label for a tetrahedron. Each term outweighs all those below it together.
_PUNCTURE_PENALTY = 8
_ALL_CORNERS_SCORE = 4
_CIRCUMCENTRE_SCORE = 2
_CORNER_SCORE = 0.25  # for each corner that touches the label


def mesh_labels(
    labels: Voxels, grid: Grid, regions: tuple[str, ...], edge_mm: float, *, strict: bool = True
) -> LabelledTetrahedra:
    """`edge_mm` is the spacing of samples on thin walls.

    Unless `strict`, regions may be left touching themselves at a few vertices, which is valid but not tidy.
    """
    rng = np.random.default_rng(0)
    dense = Interfaces.of(labels, grid)
    dense_tree = KDTree(dense.points)
    contacts = np.unique(dense.label_bits)
    apart = _apart(contacts, len(regions))
    samples = dense.spread(finest_mm=edge_mm, coarsest_mm=_COARSEST_SPACING * edge_mm, rng=rng)

    lattice = _lattice(grid, _LATTICE_SPACING * edge_mm, rng)
    clearances_mm, _ = KDTree(dense.points[samples]).query(lattice)
    lattice = lattice[clearances_mm > _LATTICE_CLEARANCE * edge_mm]
    lattice_bits = 1 << _labels_at(lattice, labels, grid)
    jittered = dense.points + rng.normal(scale=_SAMPLE_JITTER_MM, size=dense.points.shape)

    for attempt in range(1, ROUNDS + 1):
        points = np.concatenate([jittered[samples], lattice])
        point_bits = np.concatenate([dense.label_bits[samples], lattice_bits])
        tetrahedra = oriented(points, Delaunay(points).simplices)
        at_circumcentres = _labels_at(circumcentres(points, tetrahedra), labels, grid)
        cell_labels = _best_labels(point_bits[tetrahedra], at_circumcentres, apart)

        surface = interfaces_of(points, tetrahedra, neighbours_of(tetrahedra), cell_labels, regions)
        trouble = _trouble_spots(surface, point_bits, contacts)
        is_last_chance = attempt == ROUNDS and not strict
        if not len(trouble) or is_last_chance:
            is_inside = cell_labels > 0
            points, tetrahedra = compacted(points, tetrahedra[is_inside])
            return LabelledTetrahedra(points, tetrahedra, cell_labels[is_inside])
        samples = _with_samples_near(trouble, dense.points, dense_tree, samples, gap_mm=_LEAST_GAP * edge_mm)
    raise InputError(f"The anatomy near {trouble[0].round()} mm is too thin to mesh. Smooth its labels.")


def _lattice(grid: Grid, spacing_mm: float, rng: np.random.Generator) -> Points:
    """A jittered body-centred lattice that reaches beyond the grid."""
    extent_mm = np.array(grid.shape) * grid.spacing_mm
    ranges = tuple(slice(-spacing_mm, end + spacing_mm, spacing_mm) for end in extent_mm)
    cube_corners = np.mgrid[ranges].reshape(3, -1).T
    cube_centres = cube_corners + spacing_mm / 2
    points = grid.origin + np.concatenate([cube_corners, cube_centres])
    return points + rng.normal(scale=_LATTICE_JITTER * spacing_mm, size=points.shape)


def _labels_at(points: Points, labels: Voxels, grid: Grid) -> Indices:
    indices = grid.to_indices(points).T
    return ndimage.map_coordinates(labels, indices, order=0).astype(np.int64)


def _unpacked(bits: Array, label_count: int) -> Array:
    """Whether each set has each label, along a new last axis."""
    shifted = bits[..., None] >> np.arange(label_count)
    return (shifted & 1) == 1


def _apart(contacts: Values, label_count: int) -> Matrix:
    """For each two labels, whether they meet nowhere. `contacts` are the sets of labels that meet somewhere."""
    has_label = _unpacked(contacts, label_count)
    do_meet = has_label.T @ has_label
    return ~do_meet


def _best_labels(corner_bits: Array, at_circumcentres: Indices, apart: Matrix) -> Indices:
    """Each tetrahedron's label, from the (T, 4) sets of labels that its corners touch.

    The best label is one that all its corners touch, and the next best is the one at its circumcentre. It never gets
    one that lies `apart` from a corner's, because that would puncture the wall between the two.
    """
    label_count = len(apart)
    touches = _unpacked(corner_bits, label_count)  # (T, 4, labels)
    corner_counts = touches.sum(axis=1)
    would_puncture = touches.any(axis=1) @ apart

    scores = _CORNER_SCORE * corner_counts
    scores[corner_counts == 4] += _ALL_CORNERS_SCORE
    scores[np.arange(label_count) == at_circumcentres[:, None]] += _CIRCUMCENTRE_SCORE
    scores[would_puncture] -= _PUNCTURE_PENALTY
    return scores.argmax(axis=1)


def _trouble_spots(surface: RegionMesh, point_bits: Values, contacts: Values) -> Points:
    """Where the surface is pinched or badly shaped, or joins two regions through a wall that lies between them."""
    side_bits = (1 << surface.inside) | (1 << surface.outside)
    is_pinhole = ~np.isin(side_bits, contacts)
    is_sliver = smallest_angles_deg(surface.points, surface.triangles) < _SLIVER_DEG
    has_one_label = (point_bits & (point_bits - 1)) == 0  # Such a point is the lattice's, and lies on no interface.
    leaves_interface = has_one_label[surface.triangles].any(axis=1)

    faulty = surface.triangles[is_pinhole | is_sliver | leaves_interface]
    faulty_centres = surface.points[faulty].mean(axis=1)
    pinches = surface.points[_pinched_vertices(surface)]
    return np.concatenate([pinches, faulty_centres])


def _pinched_vertices(surface: RegionMesh) -> Indices:
    """The vertices at which any region touches itself."""
    pinched = []
    for region in surface.regions:
        boundary = surface.boundary([region])
        if len(boundary):
            pinched.append(pinched_vertices(boundary))
    return np.unique(np.concatenate(pinched))


def _with_samples_near(spots: Points, dense: Points, dense_tree: KDTree, samples: Indices, gap_mm: float) -> Indices:
    """Add, near each spot, the one of the `dense` points that is farthest from the samples so far."""
    sample_tree = KDTree(dense[samples])
    added: list[int] = []
    for candidates in dense_tree.query_ball_point(spots, r=2 * gap_mm):
        if not candidates:
            continue
        gaps_mm, _ = sample_tree.query(dense[candidates])
        if added:
            gaps_to_added_mm, _ = KDTree(dense[added]).query(dense[candidates])
            gaps_mm = np.minimum(gaps_mm, gaps_to_added_mm)
        if gaps_mm.max() > gap_mm:
            added.append(candidates[gaps_mm.argmax()])
    return np.concatenate([samples, np.array(added, int)])
