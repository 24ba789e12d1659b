"""The mean heart of Rodero et al. as a label volume with blood pools and lidded openings."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from ...geometry.grid import Grid
from ...geometry.mesh import OUTSIDE, RegionMesh
from ...geometry.polydata import array_of, from_polydata, read_vtp, strings_of
from ...geometry.rasterise import enclosed, rasterise
from ...runtime.arrays import Points, Voxels
from ...runtime.errors import InputError, blaming
from . import morphology

VOXEL_MM = 0.6
WALL_MM = 2.0  # the least thickness of a wall
_MARGIN_MM = 8  # of air around the heart, which leaves room for walls to grow
_LUMEN_RADIUS_MM = 2.4  # a ball this large fits an artery, but not the slivers of air between it and its hull
_OUTLET_MM = WALL_MM + 0.3  # the thickness of an artery's lid, which is a little more than a wall needs
_DEEPEST_LID_MM = 2.5 * WALL_MM  # how far from the blood a vein's lid may reach
_FOOTPRINT_MARGIN_MM = 1.0  # closes the gaps between the voxels onto which a cap is projected
_SMOOTHING_MM = 0.72  # the standard deviation of the last blur


class Tube(NamedTuple):
    """An artery, which the source leaves open at its far end."""

    valve: str  # the source's surface that shuts its near end
    pool: str  # the atlas's region for its blood
    lid: str  # the atlas's region that shuts its far end


# The keys of these tables are the source's surfaces.
TISSUES = {
    "LV": "lv_wall",
    "RV": "rv_wall",
    "LA": "la_wall",
    "RA": "ra_wall",
    "AO": "aorta_wall",
    "PA": "pulmonary_wall",
    "MV": "mitral_valve",
    "TV": "tricuspid_valve",
    "AV": "aortic_valve",
    "PV": "pulmonary_valve",
}
CAVITIES = {"LV": "lv_blood", "RV": "rv_blood", "LA": "la_blood", "RA": "ra_blood"}
TUBES = {
    "AO": Tube(valve="AV", pool="aorta_blood", lid="aorta_outlet"),
    "PA": Tube(valve="PV", pool="pulmonary_blood", lid="pulmonary_outlet"),
}
# The source's rings around these caps are left out: two carry each other's name, and all are finer than the mesh.
CAPS = {
    "LSPV": "left_superior_pulmonary_vein",
    "LIPV": "left_inferior_pulmonary_vein",
    "RSPV": "right_superior_pulmonary_vein",
    "RIPV": "right_inferior_pulmonary_vein",
    "APP": "left_atrial_appendage",
    "SVC": "superior_vena_cava",
    "IVC": "inferior_vena_cava",
}


def read_mean(path: Path) -> RegionMesh:
    """The source's closed surfaces, each as a region."""
    with blaming(path):
        polydata = read_vtp(path)
    names = strings_of(polydata, "surface_names")
    surface_numbers = array_of(polydata.GetCellData(), "surface")
    has_every_surface = {*TISSUES, *CAPS} <= set(names)
    if surface_numbers is None or not has_every_surface:
        raise InputError(f"{path}: its surfaces are not those of the Rodero mean heart. Give its mean.vtp.")
    points, triangles = from_polydata(polydata)
    return RegionMesh(
        points,
        triangles,
        inside=surface_numbers.astype(int) + 1,
        outside=np.zeros_like(surface_numbers),
        regions=(OUTSIDE, *names),
    )


def read_subjects(folder: Path, mean: RegionMesh) -> list[Points]:
    """Each subject's positions of the mean's vertices."""
    subjects = [np.load(file) for file in sorted(folder.glob("*.npy"))]
    if not subjects or any(points.shape != mean.points.shape for points in subjects):
        raise InputError(f"{folder}: expected .npy files with a position for each vertex of the mean. Check the path.")
    return subjects


def cavities_of(source: Voxels, names: tuple[str, ...]) -> dict[str, Voxels]:
    """Each chamber's cavity, which is the enclosed air that its wall touches most."""
    air_pieces, _ = ndimage.label(source == 0)
    surroundings = air_pieces[0, 0, 0]
    air_pieces[air_pieces == surroundings] = 0
    cavities = {}
    for wall, pool in CAVITIES.items():
        near_wall = ndimage.binary_dilation(source == names.index(wall))
        most_touched = morphology.commonest_label(air_pieces[near_wall])
        cavities[pool] = air_pieces == most_touched
    return cavities


def label_volume(mean: RegionMesh, regions: tuple[str, ...]) -> tuple[Voxels, Grid]:
    """The mean heart's voxels, labelled with indices into the atlas's `regions`."""
    grid = Grid.around(mean.points, VOXEL_MM, margin_mm=_MARGIN_MM)
    source = rasterise(mean, grid)
    tissues = [TISSUES.get(surface, OUTSIDE) for surface in mean.regions]
    label_of_surface = np.array([regions.index(tissue) for tissue in tissues], np.uint8)
    labels = label_of_surface[source]

    pools = []
    for pool, cavity in cavities_of(source, mean.regions).items():
        labels[cavity] = regions.index(pool)
        pools.append(regions.index(pool))
    for wall, tube in TUBES.items():
        outline = mean.points[mean.vertices_of([wall, tube.valve])]
        _fill_tube(labels, grid, outline, pool=regions.index(tube.pool), lid=regions.index(tube.lid))
        pools.append(regions.index(tube.pool))
    labels = morphology.with_walls(labels, pools, thickness=WALL_MM / VOXEL_MM)

    caps = {}
    for surface, lid in CAPS.items():
        caps[regions.index(lid)] = source == mean.regions.index(surface)
    _cut_lids(labels, pools, caps)
    return morphology.smoothed(labels, sigma=_SMOOTHING_MM / VOXEL_MM), grid


def _fill_tube(labels: Voxels, grid: Grid, outline: Points, *, pool: int, lid: int) -> None:
    """Label, in place, the air within an artery's convex hull as its blood, and the mouth of that air as its lid."""
    in_hull = enclosed(outline, ConvexHull(outline).simplices, grid)
    is_air = labels == 0
    lumen = morphology.opened(in_hull & is_air, _LUMEN_RADIUS_MM / VOXEL_MM)
    near_open_air = morphology.dilated(~in_hull & is_air, _OUTLET_MM / VOXEL_MM)
    mouth = morphology.largest_piece(lumen & near_open_air)
    labels[lumen] = pool
    labels[mouth] = lid


def _cut_lids(labels: Voxels, pools: list[int], caps: dict[int, Voxels]) -> None:
    """Label, in place, the whole thickness of wall over each cap's footprint on its pool. `caps` is by lid."""
    is_blood = np.isin(labels, pools)
    nearest_blood = morphology.nearest(is_blood)
    is_near_blood = nearest_blood.distances < _DEEPEST_LID_MM / VOXEL_MM
    is_wall = (labels > 0) & ~is_blood & is_near_blood
    for lid, cap in caps.items():
        under_cap = tuple(indices[cap] for indices in nearest_blood.voxels)
        footprint = np.zeros_like(cap)
        footprint[under_cap] = True
        footprint = morphology.dilated(footprint, _FOOTPRINT_MARGIN_MM / VOXEL_MM)
        over_footprint = is_wall & footprint[nearest_blood.voxels]
        # A neighbour's wall may lie over the footprint too, and it keeps its label.
        pool_wall = morphology.commonest_label(labels[over_footprint])
        labels[over_footprint & (labels == pool_wall)] = lid
