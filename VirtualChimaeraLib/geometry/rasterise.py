"""From closed surfaces to a label volume."""

import numpy as np

from ..runtime.arrays import Array
from .grid import Grid
from .mesh import RegionMesh

# Keeps rays off the edges and vertices of meshes whose coordinates are round numbers.
_RAY_OFFSET = np.array([np.pi, np.e, np.sqrt(2)]) * 1e-6


def rasterise(mesh: RegionMesh, grid: Grid) -> Array:
    """The region at each voxel's centre.

    A ray along the grid's last axis changes region by `outside - inside`, or the reverse, at each
    triangle that it crosses. One running sum of those changes therefore labels all regions at once.
    """
    corners = (grid.to_indices(mesh.points) + _RAY_OFFSET)[mesh.triangles]
    triangle, rays = _rays_through_boxes(corners[:, :, :2], np.array(grid.shape[:2]))
    x, y = (corners[:, :, axis][triangle] - rays[:, axis, None] for axis in (0, 1))
    areas = x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - y[:, [1, 2, 0]] * x[:, [2, 0, 1]]
    facing = np.sign(areas).astype(np.int8).sum(axis=1)
    hit = np.abs(facing) == 3
    triangle, rays, areas = triangle[hit], rays[hit], areas[hit]

    depth = np.einsum("ij,ij->i", areas, corners[triangle, :, 2]) / areas.sum(axis=1)
    first_beyond = np.ceil(depth).astype(int).clip(0, grid.shape[2])
    leaving = np.sign(facing[hit]) * np.sign(np.linalg.det(grid.steps))
    change = leaving * (mesh.outside.astype(int) - mesh.inside)[triangle]
    changes = np.zeros((*grid.shape[:2], grid.shape[2] + 1), np.uint8)
    np.add.at(changes, (rays[:, 0], rays[:, 1], first_beyond), change.astype(int).astype(np.uint8))
    return np.cumsum(changes[:, :, :-1], axis=2, dtype=np.uint8)  # wraps around, as the changes do


def _rays_through_boxes(corners: Array, shape: Array) -> tuple[Array, Array]:
    """Pair each triangle with every ray through its bounding box."""
    low = np.ceil(corners.min(axis=1)).astype(int).clip(0, shape)
    sizes = (np.floor(corners.max(axis=1)).astype(int) + 1).clip(0, shape) - low
    counts = sizes.prod(axis=1)
    triangle = np.repeat(np.arange(len(corners)), counts)
    within = np.arange(len(triangle)) - np.repeat(np.cumsum(counts) - counts, counts)
    return triangle, low[triangle] + np.stack(np.divmod(within, sizes[triangle, 1]), axis=1)
