"""From closed surfaces to a label volume."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, Indices, Points, Triangles, Values, Voxels
from .grid import Grid
from .mesh import OUTSIDE, RegionMesh

# In voxels. It keeps rays off the edges and vertices of meshes whose coordinates are round numbers.
_RAY_OFFSET = np.array([np.pi, np.e]) * 1e-6

_NEXT_CORNER = [1, 2, 0]
_PREVIOUS_CORNER = [2, 0, 1]


class Crossings(NamedTuple):
    """The N places at which rays pass through triangles."""

    triangle: Indices
    rays: Array  # (N, 2) the row and the column of each ray
    weights: Array  # (N, 3) barycentric, within the triangle
    facing: Values  # +1 or -1, as the triangle faces with or against the ray


def rasterise(mesh: RegionMesh, grid: Grid) -> Voxels:
    """The region at each voxel's centre.

    A ray along the grid's last axis changes region by `outside - inside`, or the reverse, at each triangle that it
    crosses. One running sum of those changes therefore labels all regions at once.
    """
    rows, columns, layers = grid.shape
    corners = grid.to_indices(mesh.points)[mesh.triangles]
    hits = crossings(corners, (rows, columns))
    depths = np.einsum("ij,ij->i", hits.weights, corners[hits.triangle, :, 2])
    first_layer_beyond = np.ceil(depths).astype(int).clip(0, layers)

    grid_handedness = np.sign(np.linalg.det(grid.steps))
    outward_changes = mesh.outside.astype(int) - mesh.inside
    hit_changes = hits.facing * grid_handedness * outward_changes[hits.triangle]

    # Negative changes wrap around in a byte, and so does their sum. One more layer takes the hits past the grid.
    changes = np.zeros((rows, columns, layers + 1), np.uint8)
    voxels = (hits.rays[:, 0], hits.rays[:, 1], first_layer_beyond)
    np.add.at(changes, voxels, hit_changes.astype(int).astype(np.uint8))
    return np.cumsum(changes[:, :, :-1], axis=2, dtype=np.uint8)


def enclosed(points: Points, triangles: Triangles, grid: Grid) -> Voxels:
    """The voxels inside a closed surface, whichever way its triangles face."""
    inside = np.ones(len(triangles), int)
    outside = np.zeros(len(triangles), int)
    mesh = RegionMesh(points, triangles, inside, outside, regions=(OUTSIDE, "inside"))
    return rasterise(mesh, grid) % 2 == 1


def crossings(corners: Array, shape: tuple[int, ...]) -> Crossings:
    """Where rays along the last axis, one at each whole (row, column) within `shape`, cross (F, 3, 3) triangles.

    Seen along the rays, a ray and the edge opposite a corner span a triangle. Twice its signed area is

        constant + per_row·row + per_column·column

    The ray crosses where all three such areas have the sign of their sum, and their shares are its barycentric weights.
    """
    x, y = np.ascontiguousarray((corners[:, :, :2] + _RAY_OFFSET).T)  # (3, F) each
    per_row = y[_NEXT_CORNER] - y[_PREVIOUS_CORNER]
    per_column = x[_PREVIOUS_CORNER] - x[_NEXT_CORNER]
    constants = x[_NEXT_CORNER] * y[_PREVIOUS_CORNER] - y[_NEXT_CORNER] * x[_PREVIOUS_CORNER]
    facing = np.sign(constants.sum(axis=0))

    # A span is the part of one row that lies within one triangle.
    first_rows = np.ceil(x.min(axis=0)).clip(0, shape[0])
    stop_rows = np.floor(x.max(axis=0) + 1).clip(0, shape[0])
    triangle_of_span, row_of_span = _ranges(first_rows, stop_rows)
    offsets = constants[:, triangle_of_span] + per_row[:, triangle_of_span] * row_of_span
    slopes = per_column[:, triangle_of_span]
    first_columns, stop_columns = _columns_inside(offsets, slopes, facing[triangle_of_span], shape[1])

    span, column = _ranges(first_columns, stop_columns)
    areas = offsets.take(span, axis=1) + slopes.take(span, axis=1) * column
    weights = areas / areas.sum(axis=0)
    triangle = triangle_of_span[span]
    rays = np.stack([row_of_span[span], column], axis=1)
    return Crossings(triangle, rays, weights.T, facing[triangle])


def _columns_inside(offsets: Array, slopes: Array, facing: Values, column_count: int) -> tuple[Values, Values]:
    """The first column of each span, and the one after its last. `offsets` and `slopes` are (3, spans).

    The rays inside lie between the columns at which one of the areas `offset + slope·column` changes its sign.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        zeros = -offsets / slopes
        inward_slopes = slopes * facing
    after_zeros = np.floor(zeros) + 1
    entries = np.where(inward_slopes > 0, after_zeros, 0)
    exits = np.where(inward_slopes < 0, after_zeros, column_count)
    first = entries.max(axis=0).clip(0, column_count)
    stop = exits.min(axis=0).clip(0, column_count)
    is_edge_on = facing == 0
    return first, np.where(is_edge_on, 0, stop)


def _ranges(starts: Values, stops: Values) -> tuple[Indices, Indices]:
    """For all whole numbers from each start to before its stop: the index of their range, and the numbers."""
    counts = np.maximum(stops - starts, 0).astype(int)
    range_of_number = np.repeat(np.arange(len(counts)), counts)
    first_positions = np.cumsum(counts) - counts
    position_to_number = starts.astype(int) - first_positions
    numbers = np.arange(len(range_of_number)) + position_to_number[range_of_number]
    return range_of_number, numbers
