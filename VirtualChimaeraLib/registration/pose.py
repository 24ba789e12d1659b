"""Finding a subject's pose from its anatomy alone."""

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.similarity import Similarity, mirror_image, radius_of
from ..geometry.smooth import farthest_points
from ..inputs.evidence import Samples
from ..runtime.arrays import Array
from .matching import dot, features, nearest, tree_of
from .sites import Sites

_PROBES = 200
# Rounds of matching, and how many poses go into them.
_HEATS = ((3, 60), (5, 12), (8, 6))
_NORMAL_REACH = 0.35  # of the radius of what is seen
_DISTINCT_DEG = 25


def every_way(*, mirrored: bool) -> Array:
    """Sixty evenly spread rotations, or reflections."""
    flip = mirror_image(np.eye(3)) if mirrored else np.eye(3)
    return flip @ Rotation.create_group("I").as_matrix()


def likely_poses(shape: Array, sites: Sites, samples: Samples, starts: Array) -> list[tuple[float, Similarity]]:
    """Distinct maps from the subject to the atlas placement `shape` with their misfits, best first.

    `starts` are the (N, 3, 3) rotations, or reflections, to search from.
    """
    compact = sites.compact
    body, own = samples[compact[samples.structure]], compact[sites.structure]
    targets, target_normals = shape[sites.vertex], sites.normals(shape)
    radius = radius_of(targets[own], sites.areas[own])
    scale = radius / radius_of(body.points, body.areas)
    centre = np.average(body.points, axis=0, weights=body.areas)

    exact = samples[samples.exact]
    probes = exact[compact[exact.structure] | (np.linalg.norm(exact.points - centre, axis=1) * scale < 1.3 * radius)]
    probes = probes[farthest_points(np.column_stack([probes.points, probes.structure * radius / scale]), _PROBES)]
    trust = np.where(compact[probes.structure], 1, 0.3)

    turns = starts * scale
    poses = Similarity(turns, np.average(targets[own], axis=0, weights=sites.areas[own]) - centre[None] @ turns)
    coarse = sites.spread[: max(len(sites.spread) // 2, min(len(sites.spread), 400))]
    normal_mm = _NORMAL_REACH * radius
    tree = tree_of(features(targets[coarse], target_normals[coarse], sites.structure[coarse], normal_mm))
    misfits = np.zeros(len(turns))
    for heat, (rounds, entrants) in enumerate(_HEATS):
        poses = poses[np.argsort(misfits)[:entrants]]
        count = _PROBES if heat else _PROBES // 3
        points, normals, structure = probes.points[:count], probes.normals[:count], probes.structure[:count]
        for _ in range(rounds):
            moved, turned = poses(points), normals @ poses.rotation
            site = coarse[nearest(tree, features(moved, turned, structure, normal_mm))]
            offsets, tilt = (targets[site] - moved, (target_normals[site] - turned) * dot(turned, turned)[..., None])
            errors = (dot(offsets, offsets) + normal_mm**2 * dot(tilt, tilt)) / (0.3 * radius) ** 2
            misfits = np.average(np.log1p(errors), axis=1, weights=trust[:count])
            weights = trust[:count] / (1 + errors)
            poses = poses.then(Similarity.between(moved, moved + 1.5 * offsets, weights, rigid=True))
    return _distinct([(float(misfits[index]), poses[index]) for index in np.argsort(misfits).tolist()])


def _distinct(ranked: list[tuple[float, Similarity]]) -> list[tuple[float, Similarity]]:
    kept: list[tuple[float, Similarity]] = []
    least_trace = 1 + 2 * np.cos(np.radians(_DISTINCT_DEG))
    for misfit, pose in ranked:
        if all((pose.rotation * other.rotation).sum() < least_trace for _, other in kept):
            kept.append((misfit, pose))
    return kept
