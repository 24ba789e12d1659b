"""Labelled tetrahedra with the surface between their regions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import RegionMesh
from ..runtime.arrays import Indices, Points, Tetrahedra, Values
from ..runtime.errors import InputError, extra
from .interfaces import interfaces_of, neighbours_of

_NODES_PER_LEAF = 4  # of the tree that orders the nodes; small leaves keep neighbours close
_GRADATION = 1.7  # the most by which neighbouring edges may differ in length, as a ratio


class LabelledTetrahedra(NamedTuple):
    """A mesh as a mesher gives it, with its nodes in any order."""

    points: Points
    tetrahedra: Tetrahedra
    labels: Indices  # each tetrahedron's region


@dataclass(frozen=True, eq=False)
class Solid:
    points: Points  # the surface's vertices come first
    tetrahedra: Tetrahedra
    labels: Indices  # each tetrahedron's region, among the surface's regions
    interfaces: RegionMesh  # only for its connectivity: `surface` has the positions

    @classmethod
    def of(cls, points: Points, tetrahedra: Tetrahedra, labels: Indices, regions: tuple[str, ...]) -> "Solid":
        """Renumber a mesh so that its surface's vertices come first, and neighbours lie close in memory."""
        surface = interfaces_of(points, tetrahedra, neighbours_of(tetrahedra), labels, regions)
        is_on_surface = np.isin(np.arange(len(points)), surface.triangles)

        by_position = KDTree(points, leafsize=_NODES_PER_LEAF).indices
        surface_first = np.argsort(~is_on_surface[by_position], kind="stable")
        node_order = by_position[surface_first]
        new_numbers = np.argsort(node_order)
        points = points[node_order]
        tetrahedra = new_numbers[tetrahedra]

        by_first_node = np.argsort(tetrahedra[:, 0], kind="stable")
        tetrahedra = np.asfortranarray(tetrahedra[by_first_node])
        labels = labels[by_first_node]

        vertices = points[: is_on_surface.sum()]
        surface = interfaces_of(vertices, tetrahedra, neighbours_of(tetrahedra), labels, regions)
        return cls(points, tetrahedra, labels, surface)

    @cached_property
    def surface(self) -> RegionMesh:
        vertex_count = len(self.interfaces.points)
        return self.interfaces.moved_to(self.points[:vertex_count])

    def moved_to(self, points: Points) -> "Solid":
        return replace(self, points=points)

    def rounded(self) -> "Solid":
        """Round the points to single precision as a file does, so that what is checked is what is written."""
        return self.moved_to(self.points.astype(np.float32).astype(float))


def remeshed(
    points: Points,
    tetrahedra: Tetrahedra,
    labels: Indices,
    sizes_mm: Values | None = None,
    tolerance_mm: float | None = None,
) -> LabelledTetrahedra:
    """Better tetrahedra from Mmg, with edges as long as now or as each point's `sizes_mm`.

    The interfaces keep their triangles, or with `tolerance_mm` get new ones that lie about that near.
    """
    mesh = extra("mmgpy", "meshing", "Remeshing").MmgMesh3D()
    mesh.set_mesh_size(vertices=len(points), tetrahedra=len(tetrahedra))
    mesh.set_vertices(points)
    mesh.set_tetrahedra(np.ascontiguousarray(tetrahedra, np.int32), labels.astype(np.int64))

    settings: dict[str, float] = {"angle": 0, "verbose": -1}  # It looks for no sharp edges, and prints nothing.
    if sizes_mm is None:
        settings["optim"] = 1  # It keeps the present sizes.
    else:
        mesh.set_field("metric", sizes_mm[:, None])
        settings["hgrad"] = _GRADATION
    if tolerance_mm:
        settings["hausd"] = tolerance_mm
    else:
        settings["nosurf"] = 1  # It leaves the surface alone.

    try:
        mesh.remesh(**settings)
    except RuntimeError as error:
        raise InputError("the remesher could not improve it. Check its shape.") from error
    new_tetrahedra, new_labels = mesh.get_tetrahedra_with_refs()
    return LabelledTetrahedra(mesh.get_vertices(), new_tetrahedra.astype(np.int64), new_labels)
