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
    flat = corners[:, :, :2] + _RAY_OFFSET
    triangle, rays = _rays_through_boxes(flat, np.array(shape))
    x, y = (flat[:, :, axis][triangle] - rays[:, axis, None] for axis in (0, 1))
    areas = x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - y[:, [1, 2, 0]] * x[:, [2, 0, 1]]
    facing = np.sign(areas) @ np.ones(3)
    hit = np.abs(facing) == 3
    return triangle[hit], rays[hit], areas[hit] / areas[hit].sum(axis=1, keepdims=True), np.sign(facing[hit])


def _rays_through_boxes(corners: Array, shape: Array) -> tuple[Array, Array]:
    """Pair each triangle with every ray through its bounding box."""
    low = np.ceil(corners.min(axis=1)).astype(int).clip(0, shape)
    sizes = (np.floor(corners.max(axis=1)).astype(int) + 1).clip(0, shape) - low
    counts = sizes.prod(axis=1)
    triangle = np.repeat(np.arange(len(corners)), counts)
    within = np.arange(len(triangle)) - np.repeat(np.cumsum(counts) - counts, counts)
    return triangle, low[triangle] + np.stack(np.divmod(within, sizes[triangle, 1]), axis=1)
