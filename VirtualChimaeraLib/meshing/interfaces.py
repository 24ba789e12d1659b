"""Labelled tetrahedra, and the interfaces between them."""

import numpy as np

from ..geometry.mesh import RegionMesh
from ..geometry.tetrahedra import FACES, tetrahedron_volumes
from ..runtime.arrays import Array


def oriented(points: Array, tetrahedra: Array) -> Array:
    return np.where(tetrahedron_volumes(points, tetrahedra)[:, None] < 0, tetrahedra[:, [1, 0, 2, 3]], tetrahedra)


def neighbours_of(tetrahedra: Array) -> Array:
    """(T, 4): the tetrahedron across each face, or -1."""
    a, b, c = np.sort(tetrahedra[:, FACES].reshape(-1, 3), axis=1).astype(np.int64).T
    keys = a << 42 | b << 21 | c
    order = np.argsort(keys)
    pairs = np.flatnonzero(np.diff(keys[order]) == 0)
    across = np.full(len(keys), -1)
    across[order[pairs]], across[order[pairs + 1]] = order[pairs + 1] // 4, order[pairs] // 4
    return across.reshape(-1, 4)


def interfaces_of(
    points: Array, tetrahedra: Array, neighbours: Array, labels: Array, regions: tuple[str, ...]
) -> RegionMesh:
    """The faces between tetrahedra of different labels, on all of `points`."""
    across = np.where(neighbours < 0, 0, labels[neighbours])
    cell, face = np.nonzero(labels[:, None] > across)
    triangles = tetrahedra[cell[:, None], FACES[face]]
    return RegionMesh(points, triangles, labels[cell], across[cell, face], regions)


def circumcentres(points: Array, tetrahedra: Array) -> Array:
    origin = points[tetrahedra[:, 0]]
    edges = points[tetrahedra[:, 1:]] - origin[:, None]
    return origin + np.linalg.solve(edges, (edges**2).sum(axis=2, keepdims=True) / 2)[:, :, 0]
