"""Labelled tetrahedra with the surface between their regions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import RegionMesh
from ..runtime.arrays import Array
from ..runtime.errors import InputError, extra
from .interfaces import interfaces_of, neighbours_of


@dataclass(frozen=True, eq=False)
class Solid:
    points: Array  # (N, 3), the surface's vertices first
    tetrahedra: Array  # (T, 4)
    labels: Array  # (T,) indices into the surface's regions
    interfaces: RegionMesh  # for its connectivity: `surface` has the positions

    @classmethod
    def of(cls, points: Array, tetrahedra: Array, labels: Array, regions: tuple[str, ...]) -> "Solid":
        """Renumbered, with neighbours close in memory."""
        surface = interfaces_of(points, tetrahedra, neighbours_of(tetrahedra), labels, regions)
        on_surface = np.isin(np.arange(len(points)), surface.triangles)
        order = KDTree(points, leafsize=4).indices
        order = order[np.argsort(~on_surface[order], kind="stable")]
        points, tetrahedra = points[order], np.argsort(order)[tetrahedra]
        by_first_node = np.argsort(tetrahedra[:, 0], kind="stable")
        tetrahedra, labels = np.asfortranarray(tetrahedra[by_first_node]), labels[by_first_node]
        surface = interfaces_of(points[: on_surface.sum()], tetrahedra, neighbours_of(tetrahedra), labels, regions)
        return cls(points, tetrahedra, labels, surface)

    @cached_property
    def surface(self) -> RegionMesh:
        return self.interfaces.moved_to(self.points[: len(self.interfaces.points)])

    def moved_to(self, points: Array) -> "Solid":
        return replace(self, points=points)


def remeshed(
    points: Array, tetrahedra: Array, labels: Array, sizes_mm: Array | None = None, tolerance_mm: float | None = None
) -> tuple[Array, Array, Array]:
    """Better tetrahedra, with edges as long as now or as each point's `sizes_mm`.

    The interfaces keep their triangles, or with `tolerance_mm` get new ones that lie about that near.
    """
    mesh = extra("mmgpy", "meshing", "Remeshing").MmgMesh3D()
    mesh.set_mesh_size(vertices=len(points), tetrahedra=len(tetrahedra))
    mesh.set_vertices(points)
    mesh.set_tetrahedra(np.ascontiguousarray(tetrahedra, np.int32), labels.astype(np.int64))
    if sizes_mm is not None:
        mesh.set_field("metric", sizes_mm[:, None])
    sizing = {"optim": 1} if sizes_mm is None else {"hgrad": 1.7}
    try:
        mesh.remesh(angle=0, verbose=-1, **sizing, **({"hausd": tolerance_mm} if tolerance_mm else {"nosurf": 1}))
    except RuntimeError as error:
        raise InputError("the remesher could not improve it. Check its shape.") from error
    tetrahedra, labels = mesh.get_tetrahedra_with_refs()
    return mesh.get_vertices(), tetrahedra.astype(np.int64), labels
