"""How well a fit matches its subject, and which of its vertices the subject really showed."""

import math
from typing import NamedTuple

import numpy as np
from igl import point_mesh_squared_distance

from ..anatomy.description import Anatomy
from ..geometry.mesh import RegionMesh
from ..geometry.rasterise import rasterise
from ..inputs.evidence import NO_SLICE, Evidence
from ..inputs.part_names import name_of
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Mask, Points, Values
from .matching import features, tree_of
from .sites import Sites

_MOST_PROBES = 500  # of each structure

# A vertex counts as observed if a sample is this near, as a share of the shape's radius.
_NEAR = 0.08
_NEAR_SLICES = 0.16  # where samples lie on slices, with gaps between them


class Overlaps(NamedTuple):
    dice: dict[str, float]  # by structure
    within: dict[str, float]  # for vessels, which run on: the share of the fit's that is inside the label
    in_view_ml: dict[str, float]  # how much of each labelled region of the fit lies where the labels say something


def overlaps(mesh: RegionMesh, segmentation: Segmentation, anatomy: Anatomy) -> Overlaps:
    """Compare a fit with the labels, voxel by voxel."""
    region_of_voxel = rasterise(mesh, segmentation.grid)
    # Vessels get a Dice only if nothing else can grade the fit.
    has_only_vessels = all(structure[0] in anatomy.vessels for structure in segmentation.masks)
    found = Overlaps(dice={}, within={}, in_view_ml={})
    for structure, labelled in segmentation.masks.items():
        region_masks = [region_of_voxel == mesh.regions.index(region) for region in structure]
        fitted = np.logical_or.reduce(region_masks)
        fitted_count = np.count_nonzero(fitted)
        labelled_count = np.count_nonzero(labelled)
        shared_count = np.count_nonzero(fitted & labelled)

        found.in_view_ml[name_of(structure)] = float(fitted_count * segmentation.grid.voxel_ml)
        if has_only_vessels or structure[0] not in anatomy.vessels:
            found.dice[name_of(structure)] = float(2 * shared_count / (fitted_count + labelled_count))
        elif fitted_count:
            found.within[structure[0]] = float(shared_count / fitted_count)
        else:  # None of the vessel is in view, so none of it strays.
            found.within[structure[0]] = 1.0
    return found


def labelled_figures(segmentation: Segmentation, anatomy: Anatomy) -> dict[str, float]:
    """What the labels themselves measure: `lv_labelled_volume_ml` for `lv_volume_ml`, and likewise for a mass."""
    figures = {}
    for name, (kind, region, *density) in anatomy.recipes.items():
        if kind not in ("volume", "mass") or f"_{kind}" not in name:
            continue
        mask = segmentation.masks.get((region,))
        if mask is None:
            continue
        part, _, unit_suffix = name.rpartition(f"_{kind}")
        volume_ml = np.count_nonzero(mask) * segmentation.grid.voxel_ml
        amount_per_ml = math.prod(density)  # a volume has no density, which makes this 1
        figures[f"{part}_labelled_{kind}{unit_suffix}"] = float(volume_ml * amount_per_ml)
    return figures


def distances_mm(mesh: RegionMesh, evidence: Evidence, sites: Sites, slice_shifts: Points) -> dict[str, Values]:
    """For each compact structure, the distances from some of its samples to the fit's surface."""
    samples = evidence.samples
    sample_points = samples.points + slice_shifts[samples.slice]
    distances = {}
    for index in np.flatnonzero(sites.compact):
        boundary_points = sample_points[samples.exact & (samples.structure == index)]
        if not len(boundary_points):
            continue
        structure = evidence.structures[index]
        stride = len(boundary_points) // _MOST_PROBES + 1
        probes = boundary_points[::stride]
        squares, _, _ = point_mesh_squared_distance(probes, mesh.points.astype(float), mesh.boundary(structure))
        distances[name_of(structure)] = np.sqrt(squares)
    return distances


def observed_vertices(points: Points, evidence: Evidence, sites: Sites, slice_shifts: Points, radius_mm: float) -> Mask:
    """Which vertices are on a labelled boundary, in view, with evidence nearby. The prior alone placed the others."""
    samples = evidence.samples[~evidence.samples.cut]
    sample_points = samples.points + slice_shifts[samples.slice]
    sample_tree = tree_of(features(sample_points, None, samples.structure))
    has_slices = (samples.slice != NO_SLICE).any()
    reach = _NEAR_SLICES if has_slices else _NEAR

    site_points = points[sites.vertex]
    site_rows = features(site_points, None, sites.structure)
    gaps_mm, _ = sample_tree.query(site_rows, distance_upper_bound=radius_mm * reach)
    is_seen = np.isfinite(gaps_mm)
    if evidence.segmentation is not None:
        is_seen &= evidence.segmentation.sees(site_points)
    return np.isin(np.arange(len(points)), sites.vertex[is_seen])
