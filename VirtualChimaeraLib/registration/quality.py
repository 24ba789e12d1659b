"""How well a fit matches its subject, and which of its vertices the subject really showed."""

import math
from typing import NamedTuple

import numpy as np
from igl import point_mesh_squared_distance

from ..anatomy.description import Anatomy
from ..geometry.mesh import RegionMesh
from ..geometry.rasterise import rasterise
from ..inputs.evidence import NO_SLICE, Evidence
from ..inputs.schemes import name_of
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Array
from .matching import features, tree_of
from .sites import Sites

_PROBES = 500  # of each structure
# Of the shape's radius: how near a sample must be for a vertex to count as observed.
_NEAR, _NEAR_CONTOUR = 0.08, 0.16


class Overlaps(NamedTuple):
    dice: dict[str, float]  # by structure
    within: dict[str, float]  # for vessels, which run on: the share of the fit's that is inside the label
    in_view_ml: dict[str, float]  # how much of each labelled region of the fit lies where the labels say something


def overlaps(mesh: RegionMesh, segmentation: Segmentation, anatomy: Anatomy) -> Overlaps:
    regions = rasterise(mesh, segmentation.grid)
    dice, within, in_view_ml = {}, {}, {}
    only_vessels = all(structure[0] in anatomy.vessels for structure in segmentation.masks)  # nothing else can grade it
    for structure, mask in segmentation.masks.items():
        fitted = np.logical_or.reduce([regions == mesh.regions.index(region) for region in structure])
        both, own, labelled = (np.count_nonzero(voxels) for voxels in (fitted & mask, fitted, mask))
        in_view_ml[name_of(structure)] = float(own * segmentation.grid.voxel_ml)
        if structure[0] in anatomy.vessels and not only_vessels:
            within[structure[0]] = float(both / own) if own else 1.0  # none of it may be in view
        else:
            dice[name_of(structure)] = float(2 * both / (own + labelled))
    return Overlaps(dice, within, in_view_ml)


def labelled_figures(segmentation: Segmentation, anatomy: Anatomy) -> dict[str, float]:
    """What the labels themselves measure: `lv_labelled_volume_ml` for `lv_volume_ml`, and likewise for a mass."""
    figures = {}
    for name, (kind, region, *density) in anatomy.recipes.items():
        if kind in ("volume", "mass") and (mask := segmentation.masks.get((region,))) is not None:
            part, _, rest = name.rpartition(f"_{kind}")
            amount = np.count_nonzero(mask) * segmentation.grid.voxel_ml * math.prod(density)
            figures[f"{part}_labelled_{kind}{rest}"] = float(amount)
    return figures


def distances_mm(mesh: RegionMesh, evidence: Evidence, sites: Sites, slice_shifts: Array) -> dict[str, Array]:
    """From samples of each structure to the fit's surface."""
    samples, found = evidence.samples, {}
    points = samples.points + slice_shifts[samples.slice]
    for index in np.flatnonzero(sites.compact):
        own = points[samples.exact & (samples.structure == index)]
        if len(own):
            probes, structure = own[:: len(own) // _PROBES + 1], evidence.structures[index]
            squares = point_mesh_squared_distance(probes, mesh.points.astype(float), mesh.boundary(structure))[0]
            found[name_of(structure)] = np.sqrt(squares)
    return found


def observed_vertices(points: Array, evidence: Evidence, sites: Sites, slice_shifts: Array, radius_mm: float) -> Array:
    """Vertices on a labelled boundary, in view, with evidence nearby. The prior alone placed the others."""
    samples, segmentation = evidence.samples[~evidence.samples.cut], evidence.segmentation
    tree = tree_of(features(samples.points + slice_shifts[samples.slice], None, samples.structure))
    reach_mm = radius_mm * (_NEAR if (samples.slice == NO_SLICE).all() else _NEAR_CONTOUR)
    site_points = points[sites.vertex]
    seen = np.isfinite(tree.query(features(site_points, None, sites.structure), distance_upper_bound=reach_mm)[0])
    if segmentation is not None:
        seen &= segmentation.sees(site_points)
    return np.isin(np.arange(len(points)), sites.vertex[seen])
