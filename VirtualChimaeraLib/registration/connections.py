"""Arteries whose labels leave the wrong ventricle. A fit can follow them closely, so its Dice does not tell."""

from typing import NamedTuple

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.mouths import mouths_of
from ..geometry.grid import Grid
from ..geometry.mesh import MM3_PER_ML, area_vectors
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Voxels

# A label may also brush against a neighbour, across a wall that was not outlined. A true connection is larger than:
_LEAST_CONTACT_RATIO = 2.0  # times the artery's contact with the chamber that it should leave
_LEAST_SHARE_OF_VALVE = 0.25  # of the area of the artery's valve


class _Outflow(NamedTuple):
    """Blood leaves the chamber through the valve, into the artery."""

    chamber: str
    valve: str
    artery: str


def misconnected(atlas: Atlas, segmentation: Segmentation, size: float) -> list[str]:
    """Each fault in words. `size` is the subject's, over the atlas's."""
    masks = segmentation.masks
    outflows = [outflow for outflow in _outflows_of(atlas) if (outflow.chamber,) in masks]
    chamber_masks = {outflow.chamber: masks[outflow.chamber,] for outflow in outflows}
    faults = []
    for outflow in outflows:
        artery_mask = masks.get((outflow.artery,))
        if artery_mask is None:
            continue
        contacts_mm2 = {
            chamber: _contact_mm2(artery_mask, chamber_mask, segmentation.grid)
            for chamber, chamber_mask in chamber_masks.items()
        }
        right_contact_mm2 = contacts_mm2[outflow.chamber]
        valve_mm2 = _valve_mm2(atlas, outflow, size)
        least_mm2 = max(_LEAST_CONTACT_RATIO * right_contact_mm2, _LEAST_SHARE_OF_VALVE * valve_mm2)
        for chamber, contact_mm2 in contacts_mm2.items():
            if contact_mm2 > least_mm2:
                faults.append(f"{outflow.artery} leaves from {chamber}")
    return faults


def _outflows_of(atlas: Atlas) -> list[_Outflow]:
    valve_mouths = [mouth for mouth in mouths_of(atlas) if mouth.is_valve]
    artery_of_valve = {mouth.region: mouth.pool for mouth in valve_mouths if mouth.pool in atlas.anatomy.vessels}
    outflows = []
    for mouth in valve_mouths:
        artery = artery_of_valve.get(mouth.region)
        if artery is not None and mouth.pool != artery:
            outflows.append(_Outflow(chamber=mouth.pool, valve=mouth.region, artery=artery))
    return outflows


def _valve_mm2(atlas: Atlas, outflow: _Outflow, size: float) -> float:
    """The area of the valve's opening, on an atlas of the subject's size."""
    face = atlas.mesh.interface(outflow.valve, outflow.chamber)
    area_vector = area_vectors(size * atlas.mesh.points, face).sum(axis=0)
    return float(np.linalg.norm(area_vector))


def _contact_mm2(first: Voxels, second: Voxels, grid: Grid) -> float:
    """The area of the voxel faces that two masks share."""
    total_mm2 = 0.0
    for axis, spacing_mm in enumerate(grid.spacing_mm):
        first_layers = np.moveaxis(first, axis, 0)
        second_layers = np.moveaxis(second, axis, 0)
        first_is_above = first_layers[1:] & second_layers[:-1]
        first_is_below = first_layers[:-1] & second_layers[1:]
        shared_faces = np.count_nonzero(first_is_above | first_is_below)
        total_mm2 += shared_faces * MM3_PER_ML * grid.voxel_ml / spacing_mm
    return float(total_mm2)
