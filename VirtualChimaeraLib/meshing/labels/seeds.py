"""Evenly spread points on the interfaces of a label volume."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkSurfaceNets3D

from ...geometry.grid import Grid
from ...geometry.polydata import from_polydata
from ...runtime.arrays import Indices, Points, Values, Voxels

_SPACING_PER_CLEARANCE = 0.85  # samples lie closer together than a wall is thick, so that its two sides stay apart
_REACH_ACROSS = 0.6  # of a sample's radius: how far it keeps away the samples of other interfaces


@dataclass(frozen=True, eq=False)
class Interfaces:
    """Dense points on the smoothed interfaces, each with the set of labels that meet there."""

    points: Points
    label_bits: Values  # bit i is set if label i meets the others at that point

    @classmethod
    def of(cls, labels: Voxels, grid: Grid) -> "Interfaces":
        nets = _surface_nets(labels)
        indices, triangles = from_polydata(nets)
        sides = vtk_to_numpy(nets.GetCellData().GetArray("BoundaryLabels")).astype(np.int64)  # (F, 2)
        triangle_bits = (1 << sides[:, 0]) | (1 << sides[:, 1])
        point_bits = np.zeros(len(indices), np.int64)
        np.bitwise_or.at(point_bits, triangles, triangle_bits[:, None])
        return cls(grid.to_space(indices.astype(float)), point_bits)

    def spread(self, finest_mm: float, coarsest_mm: float, rng: np.random.Generator) -> Indices:
        """A Poisson sample of the points, which is closer where a wall is thin.

        Corners are chosen first, then seams and then faces, so that the mesh follows the lines where regions meet.
        """
        label_counts = self._label_counts()
        clearances_mm = self._clearances(limit_mm=coarsest_mm / _SPACING_PER_CLEARANCE)
        radii_mm = np.clip(_SPACING_PER_CLEARANCE * clearances_mm, finest_mm, coarsest_mm)
        is_on_seam = label_counts > 2
        radii_mm[is_on_seam] = finest_mm

        tie_breaks = rng.random(len(self.points))
        most_labels_first = np.lexsort((tie_breaks, -label_counts))
        tree = KDTree(self.points)
        is_free = np.ones(len(self.points), bool)
        chosen = []
        for index in most_labels_first:
            if is_free[index]:
                chosen.append(index)
                is_free[self._crowded_by(index, radii_mm[index], tree)] = False
        return np.array(chosen)

    def _crowded_by(self, sample: np.intp, radius_mm: float, tree: KDTree) -> Indices:
        """The points that are too near to a sample to become samples too."""
        centre = self.points[sample]
        near = np.array(tree.query_ball_point(centre, radius_mm))
        other_labels = self.label_bits[near] & ~self.label_bits[sample]
        on_same_interface = other_labels == 0
        distances_mm = np.linalg.norm(self.points[near] - centre, axis=1)
        is_very_near = distances_mm < _REACH_ACROSS * radius_mm
        return near[on_same_interface | is_very_near]

    def _label_counts(self) -> Values:
        """How many labels meet at each point."""
        bits = np.unpackbits(self.label_bits.view(np.uint8)).reshape(-1, 64)
        return bits.sum(axis=1).astype(int)

    def _clearances(self, limit_mm: float) -> Values:
        """The distance from each point to an interface between other labels. It is infinite beyond `limit_mm`."""
        clearances_mm = np.empty(len(self.points))
        for bits in np.unique(self.label_bits):
            on_interface = self.label_bits == bits
            others = KDTree(self.points[~on_interface], balanced_tree=False)
            distances_mm, _ = others.query(self.points[on_interface], distance_upper_bound=limit_mm)
            clearances_mm[on_interface] = distances_mm
        return clearances_mm


def _surface_nets(labels: Voxels) -> vtkPolyData:
    """The smoothed interfaces between all labels, with positions as voxel indices."""
    image = vtkImageData()
    image.SetDimensions(labels.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(labels.ravel(order="F"), deep=True))
    nets = vtkSurfaceNets3D()
    nets.SetInputData(image)
    for index, label in enumerate(np.unique(labels)[1:]):
        nets.SetLabel(index, label)
    nets.Update()
    return nets.GetOutput()
