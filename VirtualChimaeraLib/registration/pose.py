"""Finding a subject's pose from its anatomy alone.

A few of the subject's samples, the probes, are matched rigidly to the atlas from many starting rotations at once. The
poses run in heats, and only the best of each heat go on to the next. With each probe's trust t, its offset d to the
nearest site and the difference Δn of their normals, a pose has

    misfit = Σ t·log(1 + (|d|² + λ²·|Δn|²) / ρ²) / Σ t

where λ and ρ are fixed shares of the radius of what is seen. The logarithm keeps stray probes from deciding.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.similarity import Similarity, mirror_image, radius_of
from ..geometry.smooth import farthest_points
from ..inputs.evidence import Samples
from ..runtime.arrays import Array, Matrix, Points, Values
from .matching import dot, features, nearest, tree_of
from .sites import Sites


class RankedPose(NamedTuple):
    misfit: float
    pose: Similarity  # from the subject to the atlas


class _Heat(NamedTuple):
    entrants: int  # how many of the best poses so far take part
    rounds: int  # of matching
    probes: int


_PROBES = 200
_HEATS = (
    _Heat(entrants=60, rounds=3, probes=_PROBES // 3),
    _Heat(entrants=12, rounds=5, probes=_PROBES),
    _Heat(entrants=6, rounds=8, probes=_PROBES),
)
_LEAST_TARGETS = 400  # sites to match the probes to, if there are as many

# These three are shares of the radius of what is seen.
_NORMAL_REACH = 0.35  # λ: the distance that facing 60° apart counts for
_REACH = 0.3  # ρ: probes farther off than this count less and less
_VESSEL_REACH = 1.3  # a vessel is probed only this near to the centre, since the atlas may lack the rest

_VESSEL_TRUST = 0.3  # of a probe on a vessel, against one on a compact structure
_OVERSHOOT = 1.5  # steps towards the nearest sites fall short, so each is lengthened by this factor
_DISTINCT_DEG = 25  # poses that are turned by less than this against each other are the same


def every_way(*, mirrored: bool) -> Array:
    """Sixty evenly spread rotations, or reflections, as a (60, 3, 3) array."""
    flip = mirror_image(np.eye(3)) if mirrored else np.eye(3)
    icosahedral_rotations = Rotation.create_group("I").as_matrix()
    return flip @ icosahedral_rotations


def turned_less_than(first: Matrix, second: Matrix, angle_deg: float) -> bool:
    """Whether two rotations differ by less than an angle. The trace of a rotation by θ is 1 + 2·cos θ."""
    trace = (first * second).sum()
    return bool(trace > 1 + 2 * np.cos(np.radians(angle_deg)))


def likely_poses(shape: Points, sites: Sites, samples: Samples, starts: Array) -> list[RankedPose]:
    """Distinct maps from the subject to the atlas placement `shape` with their misfits, best first.

    `starts` are the (N, 3, 3) rotations, or reflections, to search from.
    """
    search = _Search(shape, sites, samples)
    poses = search.starting_poses(starts)
    misfits = np.zeros(len(starts))
    for heat in _HEATS:
        poses = poses[np.argsort(misfits)[: heat.entrants]]
        for _ in range(heat.rounds):
            poses, misfits = search.step(poses, heat.probes)

    best_first = np.argsort(misfits).tolist()
    return _distinct([RankedPose(float(misfits[index]), poses[index]) for index in best_first])


class _Search:
    """The probes of a subject, and the sites on the atlas that they are matched to."""

    def __init__(self, shape: Points, sites: Sites, samples: Samples) -> None:
        site_points = shape[sites.vertex]
        is_compact = sites.compact[sites.structure]
        self._atlas_centre = np.average(site_points[is_compact], axis=0, weights=sites.areas[is_compact])
        self._radius_mm = radius_of(site_points[is_compact], sites.areas[is_compact])
        self._normal_mm = _NORMAL_REACH * self._radius_mm

        body = samples[sites.compact[samples.structure]]
        self._subject_centre = np.average(body.points, axis=0, weights=body.areas)
        self._scale = self._radius_mm / radius_of(body.points, body.areas)
        self._probes = self._chosen_probes(sites, samples)
        self._trust = np.where(sites.compact[self._probes.structure], 1, _VESSEL_TRUST)

        targets = sites.spread[: max(len(sites.spread) // 2, _LEAST_TARGETS)]
        self._target_points = site_points[targets]
        self._target_normals = sites.normals(shape)[targets]
        target_rows = features(self._target_points, self._target_normals, sites.structure[targets], self._normal_mm)
        self._target_tree = tree_of(target_rows)

    def _chosen_probes(self, sites: Sites, samples: Samples) -> Samples:
        """Samples of which every prefix is evenly spread over every structure."""
        exact = samples[samples.exact]
        from_centre_mm = np.linalg.norm(exact.points - self._subject_centre, axis=1) * self._scale
        is_central = from_centre_mm < _VESSEL_REACH * self._radius_mm
        usable = exact[sites.compact[exact.structure] | is_central]
        structures_apart = np.column_stack([usable.points, usable.structure * self._radius_mm / self._scale])
        return usable[farthest_points(structures_apart, _PROBES)]

    def starting_poses(self, rotations: Array) -> Similarity:
        """For each of the (N, 3, 3) rotations, the pose that gives the subject the atlas's centre and size."""
        matrices = rotations * self._scale
        shifts = self._atlas_centre - self._subject_centre[None] @ matrices
        return Similarity(matrices, shifts)

    def step(self, poses: Similarity, probe_count: int) -> tuple[Similarity, Values]:
        """The poses after one round of matching, and the misfit that each had before it."""
        used = slice(probe_count)
        trust = self._trust[used]
        points = poses(self._probes.points[used])  # (poses, probes, 3)
        normals = self._probes.normals[used] @ poses.rotation
        rows = features(points, normals, self._probes.structure[used], self._normal_mm)
        target = nearest(self._target_tree, rows)

        offsets = self._target_points[target] - points
        squared_lengths = dot(normals, normals)  # 0 where a probe's normal is unknown, which then has no tilt
        tilts = (self._target_normals[target] - normals) * squared_lengths[..., None]
        errors_mm2 = dot(offsets, offsets) + self._normal_mm**2 * dot(tilts, tilts)
        errors = errors_mm2 / (_REACH * self._radius_mm) ** 2
        misfits = np.average(np.log1p(errors), axis=1, weights=trust)

        weights = trust / (1 + errors)
        corrections = Similarity.between(points, points + _OVERSHOOT * offsets, weights, rigid=True)
        return poses.then(corrections), misfits


def _distinct(best_first: Sequence[RankedPose]) -> list[RankedPose]:
    """Without the poses that repeat a better one."""
    kept: list[RankedPose] = []
    for candidate in best_first:
        rotation = candidate.pose.rotation
        if not any(turned_less_than(rotation, better.pose.rotation, _DISTINCT_DEG) for better in kept):
            kept.append(candidate)
    return kept
