"""An "epicardium" or a "myocardium" is the LV's in a clinic, and both ventricles' or the whole heart's in a model."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from ..anatomy.description import Anatomy
from ..runtime.arrays import Points
from .account import Account
from .evidence import Evidence
from .part_names import Structure

_LEAST_ENCLOSED = 0.7  # of a chamber's boundary
_MOST_PROBES = 300  # of that boundary


def with_walls_widened(evidence: Evidence, account: Account) -> Evidence:
    """A label for the first ventricle's wall also stands for the walls of the other chambers that it encloses."""
    anatomy = account.scheme.anatomy
    for wall, pool in list(anatomy.solver.ventricles.items())[:1]:
        for structure in evidence.structures:
            if set(structure) not in ({wall}, {wall, pool}):
                continue
            parts = _enclosed_parts(evidence, structure, anatomy)
            # A wall that leaves out its own blood is mislabelled, which screening will say.
            if (pool,) in evidence.structures and anatomy.part_of(pool) not in parts:
                continue
            widened = _widened(structure, [part for part in parts if part != anatomy.part_of(pool)], evidence, anatomy)
            if widened not in evidence.structures:
                for entry in account.entries:
                    if entry.structure == structure:
                        account.retake(entry, widened, "it surrounds more than one chamber")
                evidence = evidence.renamed({structure: widened})
    return evidence


def _enclosed_parts(evidence: Evidence, structure: Structure, anatomy: Anatomy) -> list[str]:
    """Those whose labelled blood lies within the convex hull of `structure`."""
    try:
        faces = ConvexHull(evidence.points_of(structure)).equations
    except (QhullError, ValueError):  # too few points, or all in one plane
        return []
    parts = []
    for part, pool in anatomy.chambers.items():
        if (pool,) in evidence.structures and _share_within(faces, evidence.points_of((pool,))) > _LEAST_ENCLOSED:
            parts.append(part)
    return parts


def _share_within(faces: Points, points: Points) -> float:
    """Each face is a row of its outward normal and its offset."""
    probes = points[:: len(points) // _MOST_PROBES + 1]
    heights = probes @ faces[:, :3].T + faces[:, 3]
    return float(np.count_nonzero(heights.max(axis=1) < 0) / max(len(probes), 1))


def _widened(structure: Structure, parts: list[str], evidence: Evidence, anatomy: Anatomy) -> Structure:
    is_solid = len(structure) > 1
    regions = list(structure)
    for part in parts:
        wall = anatomy.wall_of(anatomy.chambers[part])
        if wall is None or (not is_solid and (wall,) in evidence.structures):
            continue
        regions += [wall, anatomy.chambers[part]] if is_solid else [wall]
    if is_solid:
        whole_parts = [anatomy.parts[part] for part, pool in anatomy.chambers.items() if pool in regions]
        regions += [valve for valve in anatomy.valves if sum(valve in part for part in whole_parts) > 1]
    return tuple(regions)
