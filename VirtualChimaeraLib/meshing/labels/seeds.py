"""Evenly spread points on the interfaces of a label volume."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkSurfaceNets3D

from ...geometry.grid import Grid
from ...geometry.polydata import from_polydata
from ...runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Interfaces:
    """Dense points on the smoothed interfaces, each with the set of labels that meet there."""

    points: Array  # (N, 3)
    label_bits: Array  # (N,)

    @classmethod
    def of(cls, labels: Array, grid: Grid) -> "Interfaces":
        image = vtkImageData()
        image.SetDimensions(labels.shape)
        image.GetPointData().SetScalars(numpy_to_vtk(labels.ravel(order="F"), deep=True))
        nets = vtkSurfaceNets3D()
        nets.SetInputData(image)
        for index, label in enumerate(np.unique(labels)[1:]):
            nets.SetLabel(index, label)
        nets.Update()
        points, triangles = from_polydata(nets.GetOutput())
        sides = vtk_to_numpy(nets.GetOutput().GetCellData().GetArray("BoundaryLabels")).astype(np.int64)
        bits = np.zeros(len(points), np.int64)
        np.bitwise_or.at(bits, triangles, (1 << sides[:, :1]) | (1 << sides[:, 1:]))
        return cls(grid.to_space(points.astype(float)), bits)

    def spread(self, finest_mm: float, coarsest_mm: float, rng: np.random.Generator) -> Array:
        """Indices of a Poisson sample: corners, then seams, then faces, closer where a wall is thin."""
        label_counts = np.unpackbits(self.label_bits.view(np.uint8)).reshape(-1, 64).sum(axis=1)
        radii = np.clip(0.85 * self._clearance(coarsest_mm / 0.85), finest_mm, coarsest_mm)
        radii[label_counts > 2] = finest_mm
        tree = KDTree(self.points)
        free = np.ones(len(self.points), bool)
        chosen = []
        for index in np.lexsort((rng.random(len(free)), -label_counts.astype(int))):
            if free[index]:
                chosen.append(index)
                near = np.array(tree.query_ball_point(self.points[index], radii[index]))
                same_sheet = self.label_bits[near] & ~self.label_bits[index] == 0
                distance = np.linalg.norm(self.points[near] - self.points[index], axis=1)
                free[near[same_sheet | (distance < 0.6 * radii[index])]] = False
        return np.array(chosen)

    def _clearance(self, limit_mm: float) -> Array:
        """The distance from each point to an interface between other labels."""
        clearance = np.empty(len(self.points))
        for bits in np.unique(self.label_bits):
            own = self.label_bits == bits
            others = KDTree(self.points[~own], balanced_tree=False)
            clearance[own] = others.query(self.points[own], distance_upper_bound=limit_mm)[0]
        return clearance
