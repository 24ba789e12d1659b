"""From closed surfaces to a label volume."""

import numpy as np

from ..runtime.arrays import Array
from .grid import Grid
from .mesh import OUTSIDE, RegionMesh

# Keeps rays off the edges and vertices of meshes whose coordinates are round numbers.
_RAY_OFFSET = np.array([np.pi, np.e]) * 1e-6


def rasterise(mesh: RegionMesh, grid: Grid) -> Array:
    """The region at each voxel's centre.

    A ray along the grid's last axis changes region by `outside - inside`, or the reverse, at each
    triangle that it crosses. One running sum of those changes therefore labels all regions at once.
    """
    corners = grid.to_indices(mesh.points)[mesh.triangles]
    triangle, rays, weights, facing = crossings(corners, grid.shape[:2])
    depth = np.einsum("ij,ij->i", weights, corners[triangle, :, 2])
    first_beyond = np.ceil(depth).astype(int).clip(0, grid.shape[2])
    leaving = facing * np.sign(np.linalg.det(grid.steps))
    change = leaving * (mesh.outside.astype(int) - mesh.inside)[triangle]
    changes = np.zeros((*grid.shape[:2], grid.shape[2] + 1), np.uint8)
    np.add.at(changes, (rays[:, 0], rays[:, 1], first_beyond), change.astype(int).astype(np.uint8))
    return np.cumsum(changes[:, :, :-1], axis=2, dtype=np.uint8)  # wraps around, as the changes do


def enclosed(points: Array, triangles: Array, grid: Grid) -> Array:
    """The voxels inside a closed surface, whichever way its triangles face."""
    sides = np.ones(len(triangles), int)
    return rasterise(RegionMesh(points, triangles, sides, 0 * sides, (OUTSIDE, "inside")), grid) % 2 == 1


def crossings(corners: Array, shape: tuple[int, ...]) -> tuple[Array, Array, Array, Array]:
    """Where rays along the last axis, one at each whole (i, j) within `shape`, cross (F, 3, 3) triangles.

    For each crossing: the triangle, the ray, its barycentric weights, and +1 or -1 as it faces with or against the ray.
    """
    x, y = np.ascontiguousarray((corners[:, :, :2] + _RAY_OFFSET).T)
    # Each corner's share of the area is linear in the ray's place.
    after, before = [1, 2, 0], [2, 0, 1]
    by_row, by_column = y[after] - y[before], x[before] - x[after]
    constants = x[after] * y[before] - y[after] * x[before]
    facing = np.sign(constants.sum(axis=0))

    triangle, row = _ranges(np.ceil(x.min(axis=0)).clip(0, shape[0]), np.floor(x.max(axis=0) + 1).clip(0, shape[0]))
    offsets, slopes = (constants[:, triangle] + by_row[:, triangle] * row), by_column[:, triangle]
    # Along a row, the rays inside lie between the places where a share changes its sign.
    with np.errstate(divide="ignore", invalid="ignore"):
        zeros, rising = -offsets / slopes, slopes * facing[triangle]
    first = np.where(rising > 0, np.floor(zeros) + 1, 0).max(axis=0).clip(0, shape[1])
    last = np.where(rising < 0, np.floor(zeros) + 1, shape[1]).min(axis=0).clip(0, shape[1])
    span, column = _ranges(first, np.where(facing[triangle] != 0, last, 0))
    areas = offsets.take(span, axis=1) + slopes.take(span, axis=1) * column
    return triangle[span], np.stack([row[span], column], axis=1), (areas / areas.sum(axis=0)).T, facing[triangle[span]]


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """All whole numbers from each start to before its stop, and the index of the range that each is from."""
    counts = np.maximum(stops - starts, 0).astype(int)
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts.astype(int) - np.cumsum(counts) + counts)[owner]
