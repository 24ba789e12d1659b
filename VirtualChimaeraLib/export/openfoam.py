"""The blood's closed surface in metres, with its valves open, as a case that is ready for snappyHexMesh."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from ..geometry.grid import Grid
from ..geometry.mesh import RegionMesh, area_vectors, unit
from ..geometry.rasterise import enclosed
from ..geometry.similarity import radius_of
from ..meshing.volume.domain import Domain
from ..runtime.arrays import Point, Points, Triangles
from .options import Options
from .text import lines, write_text

_MM_PER_METRE = 1000
_CELL = 0.055  # of the heart's radius: a cell of the background mesh, which is halved at the surface
_MARGIN = 0.1  # of the heart's radius: how far the background mesh reaches beyond the blood
_OFF_CENTRE = 0.2  # of a cell: a location must avoid a cell's centre, which becomes a corner when the cell is halved

# A unit cube's corners, in the order of blockMesh.
_BLOCK_CORNERS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]])

_STL_FACET = """facet normal %.6f %.6f %.6f
outer loop
vertex %.9g %.9g %.9g
vertex %.9g %.9g %.9g
vertex %.9g %.9g %.9g
endloop
endfacet"""

_CONTROL = """application snappyHexMesh;
startFrom latestTime;
stopAt endTime;
endTime 1;
deltaT 1;
writeControl timeStep;
writeInterval 1;
writePrecision 9;
"""

_SCHEMES = """ddtSchemes {}
gradSchemes {}
divSchemes {}
laplacianSchemes {}
interpolationSchemes {}
snGradSchemes {}
"""

_BLOCK_MESH = """vertices
(
{corners});
blocks (hex (0 1 2 3 4 5 6 7) ({cell_counts}) simpleGrading (1 1 1));
boundary ();
"""

_SNAPPY_HEX_MESH = """castellatedMesh true;
snap true;
addLayers false;
geometry {{ blood.stl {{ type triSurfaceMesh; name blood; regions {{
{names}
}} }} }}
castellatedMeshControls
{{
    maxLocalCells 2000000; maxGlobalCells 8000000; minRefinementCells 0; nCellsBetweenLevels 1;
    features (); resolveFeatureAngle 30; allowFreeStandingZoneFaces false; refinementRegions {{}}
    refinementSurfaces {{ blood {{ level (1 1); patchInfo {{ type wall; }} regions {{
{openings}
    }} }} }}
{locations}
}}
snapControls {{ nSmoothPatch 3; tolerance 2.0; nSolveIter 30; nRelaxIter 5; }}
addLayersControls
{{
    relativeSizes true; layers {{}} expansionRatio 1.2; finalLayerThickness 0.4; minThickness 0.1;
}}
meshQualityControls
{{
    maxNonOrtho 65; maxBoundarySkewness 3.5; maxInternalSkewness 3.5; maxConcave 80; minVol 1e-18; minTetQuality 1e-15;
    minArea -1; minTwist 0.02; minDeterminant 0.001; minFaceWeight 0.05; minVolRatio 0.01; minTriangleTwist -1;
    nSmoothScale 4; errorReduction 0.75;
}}
mergeTolerance 1e-6;
"""


def write(place: Path, heart: RegionMesh, domain: Domain, options: Options) -> None:
    patches = _patches(heart, domain)
    _write_stl(place / "constant" / "triSurface" / "blood.stl", heart.points, patches)

    grid = _background_grid(heart, patches)
    pools = [region for region in domain.regions if region in domain.anatomy.pools]
    locations = {pool: _location_in(pool, heart, grid) for pool in pools}
    dictionaries = {
        "controlDict": _CONTROL,
        "fvSchemes": _SCHEMES,
        "fvSolution": "",
        "blockMeshDict": _block_mesh(grid),
        "snappyHexMeshDict": _snappy_hex_mesh(list(patches), locations),
    }
    for name, text in dictionaries.items():
        header = f"FoamFile {{ version 2.0; format ascii; class dictionary; object {name}; }}\n"
        write_text(place / "system" / name, header, text)


def _patches(heart: RegionMesh, domain: Domain) -> dict[str, Triangles]:
    """The domain's outward triangles, under names that begin with inlet, outlet or wall."""
    # Each triangle is taken from both its sides, and a side is kept if it looks out of the domain.
    triangles = np.concatenate([heart.triangles, heart.triangles[:, ::-1]])
    behind = np.concatenate([heart.inside, heart.outside])
    across = np.concatenate([heart.outside, heart.inside])
    looks_out = ~domain.chosen[across]
    triangles = triangles[looks_out]
    behind = behind[looks_out]
    across = across[looks_out]

    patches = {}
    for name, faces in domain.surfaces(behind, across).items():
        neighbour = heart.regions[across[faces[0]]]
        role = domain.flow_through(neighbour)
        stem = name.removesuffix(f"_{role}")
        patches[f"{role}_{stem}"] = triangles[faces]
    return dict(sorted(patches.items()))


def _write_stl(path: Path, points_mm: Points, patches: dict[str, Triangles]) -> None:
    """The file is text, because only that kind of STL can name its patches."""
    points_m = points_mm.astype(float) / _MM_PER_METRE
    solids = []
    for name, triangles in patches.items():
        normals = unit(area_vectors(points_mm, triangles))
        corners_m = points_m[triangles].reshape(-1, 9)
        facets = lines(_STL_FACET, normals, corners_m)
        solids.append(f"solid {name}\n{facets}endsolid {name}\n")
    write_text(path, *solids)


def _background_grid(heart: RegionMesh, patches: dict[str, Triangles]) -> Grid:
    blood_vertices = np.unique(np.concatenate(list(patches.values())))
    radius_mm = radius_of(heart.points)
    return Grid.around(heart.points[blood_vertices], spacing_mm=_CELL * radius_mm, margin_mm=_MARGIN * radius_mm)


def _location_in(pool: str, heart: RegionMesh, grid: Grid) -> Point:
    """A point deep in the pool, which tells snappyHexMesh which side of the surface to keep."""
    is_inside = enclosed(heart.points, heart.boundary([pool]), grid)
    depths = ndimage.distance_transform_cdt(is_inside)
    deepest_cell = np.array(np.unravel_index(depths.argmax(), grid.shape))
    return grid.to_space(deepest_cell) + _OFF_CENTRE * grid.spacing_mm


def _block_mesh(grid: Grid) -> str:
    corner_indices = _BLOCK_CORNERS * grid.shape - 0.5  # A whole index is the centre of a cell.
    corners_m = grid.to_space(corner_indices) / _MM_PER_METRE
    corner_lines = lines("(%.6f %.6f %.6f)", corners_m)
    cell_counts = " ".join(map(str, grid.shape))
    return _BLOCK_MESH.format(corners=corner_lines, cell_counts=cell_counts)


def _snappy_hex_mesh(patch_names: list[str], locations_mm: dict[str, Point]) -> str:
    name_lines = []
    opening_lines = []
    for name in patch_names:
        name_lines.append(f"    {name} {{ name {name}; }}")
        if not name.startswith("wall"):
            opening_lines.append(f"        {name} {{ level (1 1); patchInfo {{ type patch; }} }}")

    # Only one location can be in force. The others are comments, for a user who wants another circuit.
    location_lines = []
    for index, pool in enumerate(locations_mm):
        x, y, z = locations_mm[pool] / _MM_PER_METRE
        prefix = "" if index == 0 else "// "
        location_lines.append(f"    {prefix}locationInMesh ({x:.6f} {y:.6f} {z:.6f}); // the circuit of {pool}")

    return _SNAPPY_HEX_MESH.format(
        names="\n".join(name_lines),
        openings="\n".join(opening_lines),
        locations="\n".join(location_lines),
    )
