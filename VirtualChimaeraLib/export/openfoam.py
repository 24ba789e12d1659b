"""The blood's closed surface in metres, with its valves open, as a case that is ready for snappyHexMesh."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from ..geometry.grid import Grid
from ..geometry.mesh import RegionMesh, area_vectors, unit
from ..geometry.rasterise import enclosed
from ..geometry.similarity import radius_of
from ..meshing.volume.domain import Domain
from ..runtime.arrays import Array
from .options import Options
from .text import lines, write_text

_CELL = 0.055  # of the heart's radius: the background mesh, which is halved at the surface
_FACET = "facet normal %.6f %.6f %.6f\nouter loop\n" + "vertex %.9g %.9g %.9g\n" * 3 + "endloop\nendfacet"
_FIXED = {
    "controlDict": "application snappyHexMesh;\nstartFrom latestTime;\nstopAt endTime;\nendTime 1;\ndeltaT 1;\n"
    "writeControl timeStep;\nwriteInterval 1;\nwritePrecision 9;\n",
    "fvSchemes": "ddtSchemes {}\ngradSchemes {}\ndivSchemes {}\nlaplacianSchemes {}\ninterpolationSchemes {}\n"
    "snGradSchemes {}\n",
    "fvSolution": "",
}
_SNAPPY = """castellatedMesh true;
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
    metres, patches = heart.points.astype(float) / 1000, _patches(heart, domain)
    solids = []
    for name, own in patches.items():
        facets = lines(_FACET, unit(area_vectors(heart.points, own)), metres[own].reshape(-1, 9))
        solids.append(f"solid {name}\n{facets}endsolid {name}\n")
    write_text(place / "constant" / "triSurface" / "blood.stl", *solids)

    blood = np.concatenate(list(patches.values()))
    grid = Grid.around(heart.points[np.unique(blood)], _CELL * radius_of(heart.points), 0.1 * radius_of(heart.points))
    corners = grid.to_space(
        np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]]) * grid.shape
        - 0.5
    )
    cells = " ".join(map(str, grid.shape))
    # Off the cells' centres, which become corners when they are halved.
    inside = [
        (pool, _deepest(heart, pool, grid) + 0.2 * grid.spacing_mm)
        for pool in domain.regions
        if pool in domain.anatomy.pools
    ]
    dictionaries = _FIXED | {
        "blockMeshDict": f"vertices\n(\n{lines('(%.6f %.6f %.6f)', corners / 1000)});\n"
        f"blocks (hex (0 1 2 3 4 5 6 7) ({cells}) simpleGrading (1 1 1));\nboundary ();\n",
        "snappyHexMeshDict": _SNAPPY.format(
            names="\n".join(f"    {name} {{ name {name}; }}" for name in patches),
            openings="\n".join(
                f"        {name} {{ level (1 1); patchInfo {{ type patch; }} }}"
                for name in patches
                if not name.startswith("wall")
            ),
            locations="\n".join(
                f"    {'// ' * bool(index)}locationInMesh ({x:.6f} {y:.6f} {z:.6f}); // the circuit of {pool}"
                for index, (pool, point) in enumerate(inside)
                for x, y, z in [point / 1000]
            ),
        ),
    }
    for name, text in dictionaries.items():
        write_text(
            place / "system" / name,
            f"FoamFile {{ version 2.0; format ascii; class dictionary; object {name}; }}\n",
            text,
        )


def _patches(heart: RegionMesh, domain: Domain) -> dict[str, Array]:
    """Outward triangles, by names that begin with inlet, outlet or wall."""
    own, across = np.concatenate([heart.inside, heart.outside]), np.concatenate([heart.outside, heart.inside])
    triangles, outer = np.concatenate([heart.triangles, heart.triangles[:, ::-1]]), ~domain.chosen[across]
    patches = {}
    for name, faces in domain.surfaces(own[outer], across[outer]).items():
        kind = domain.flow_through(heart.regions[across[outer][faces[0]]])
        patches[f"{kind}_{name.removesuffix(f'_{kind}')}"] = triangles[outer][faces]
    return dict(sorted(patches.items()))


def _deepest(heart: RegionMesh, pool: str, grid: Grid) -> Array:
    inside = enclosed(heart.points, heart.boundary([pool]), grid)
    depth = ndimage.distance_transform_cdt(inside)
    return grid.to_space(np.array(np.unravel_index(depth.argmax(), grid.shape)))
