"""The mean heart of Rodero et al. as a label volume with blood pools and lidded openings."""

from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from ...geometry.grid import Grid
from ...geometry.mesh import OUTSIDE, RegionMesh
from ...geometry.polydata import array_of, from_polydata, read_vtp, strings_of
from ...geometry.rasterise import enclosed, rasterise
from ...runtime.arrays import Array
from ...runtime.errors import InputError, blaming
from . import morphology

VOXEL_MM = 0.6
WALL_MM = 2.0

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
TUBES = {"AO": ("AV", "aorta_blood", "aorta_outlet"), "PA": ("PV", "pulmonary_blood", "pulmonary_outlet")}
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
    """The source's closed surfaces, each a region."""
    with blaming(path):
        polydata = read_vtp(path)
    names, surface = strings_of(polydata, "surface_names"), array_of(polydata.GetCellData(), "surface")
    if surface is None or not {*TISSUES, *CAPS} <= set(names):
        raise InputError(f"{path}: its surfaces are not those of the Rodero mean heart. Give its mean.vtp.")
    return RegionMesh(*from_polydata(polydata), surface.astype(int) + 1, 0 * surface, (OUTSIDE, *names))


def read_subjects(folder: Path, mean: RegionMesh) -> list[Array]:
    """Each subject's positions of the mean's vertices."""
    subjects = [np.load(file) for file in sorted(folder.glob("*.npy"))]
    if not subjects or any(points.shape != mean.points.shape for points in subjects):
        raise InputError(f"{folder}: expected .npy files with a position for each vertex of the mean. Check the path.")
    return subjects


def cavities_of(source: Array, names: tuple[str, ...]) -> dict[str, Array]:
    """Each chamber's cavity: the enclosed air that its wall touches most."""
    air = ndimage.label(source == 0)[0]
    air[air == air[0, 0, 0]] = 0
    touched = {wall: air[ndimage.binary_dilation(source == names.index(wall))] for wall in CAVITIES}
    return {CAVITIES[wall]: air == np.bincount(ids)[1:].argmax() + 1 for wall, ids in touched.items()}


def label_volume(mean: RegionMesh, regions: tuple[str, ...]) -> tuple[Array, Grid]:
    grid = Grid.around(mean.points, VOXEL_MM, margin_mm=8)
    source = rasterise(mean, grid)
    ids = np.array([regions.index(TISSUES.get(name, OUTSIDE)) for name in mean.regions], np.uint8)
    labels = ids[source]
    cavities = cavities_of(source, mean.regions)
    for pool, cavity in cavities.items():
        labels[cavity] = regions.index(pool)
    for wall, (valve, pool, lid) in TUBES.items():
        tube = mean.points[mean.vertices_of([wall, valve])]
        hull = enclosed(tube, ConvexHull(tube).simplices, grid)
        lumen = morphology.opened(hull & (labels == 0), 2.4 / VOXEL_MM)
        mouth = morphology.dilated(~hull & (labels == 0), (WALL_MM + 0.3) / VOXEL_MM)
        labels[lumen] = regions.index(pool)
        labels[morphology.largest_piece(lumen & mouth)] = regions.index(lid)

    pools = [regions.index(pool) for pool in (*cavities, *(tube[1] for tube in TUBES.values()))]
    labels = morphology.with_walls(labels, pools, WALL_MM / VOXEL_MM)
    _cut_lids(labels, pools, {regions.index(lid): source == mean.regions.index(cap) for cap, lid in CAPS.items()})
    return morphology.smoothed(labels, 0.72 / VOXEL_MM), grid


def _cut_lids(labels: Array, pools: list[int], caps: dict[int, Array]) -> None:
    """Label, in place, the whole thickness of wall over each cap's footprint on its pool."""
    blood = np.isin(labels, pools)
    depth, foot = morphology.nearest(blood)
    wall = (labels > 0) & ~blood & (depth < 2.5 * WALL_MM / VOXEL_MM)
    for lid, cap in caps.items():
        footprint = np.zeros_like(cap)
        footprint[tuple(axis[cap] for axis in foot)] = True
        over = wall & morphology.dilated(footprint, 1.0 / VOXEL_MM)[foot]
        labels[over & (labels == np.bincount(labels[over]).argmax())] = lid  # a neighbour's wall may lie on it
