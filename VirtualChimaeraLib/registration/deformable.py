"""Deforming the atlas onto a subject, from coarse to fine."""

from dataclasses import dataclass

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.probes import probes_of
from ..geometry.similarity import Similarity
from ..geometry.smooth import thin_product
from ..inputs.evidence import NO_SLICE, Evidence, pooled
from ..runtime.arrays import Array
from .landmarks import Anchor, Landmarks
from .matching import Matches, belief, dot, features, nearest, tree_of
from .posterior import Springs, most_likely
from .prior import prior_of
from .sites import sites_of
from .strain import strain_springs


@dataclass(frozen=True)
class Stage:
    """Lengths are hundredths of the atlas's radius: about 0.45 mm for the heart."""

    rounds: int
    functions: int
    sparse: bool  # match a quarter of the sites
    reach: float  # matches farther apart than this count less and less
    noise: float  # how far the boundary of a 10 × 10 patch may be off
    freedom: float  # how much smooth deformation is expected beyond the prior's examples
    normal: float  # the distance that facing 60° apart counts for
    breathing: bool = False  # moves slices, while the atlas is too stiff to follow their zigzag; skipped without any
    firm: bool = False  # resists straining the walls
    anchoring: float = 0  # how far an opening or a valve may be from where the subject shows it; 0 for anywhere


COARSE = (Stage(4, 60, True, 30, 40, 0.8, 25), Stage(4, 120, True, 20, 16, 0.8, 18))
FINE = (
    Stage(4, 120, True, 20, 30, 0.8, 12, breathing=True),
    Stage(5, 200, True, 14, 6, 1.0, 12, firm=True, anchoring=4),
    Stage(3, 800, False, 9, 2.5, 1.0, 8, firm=True, anchoring=2),
    Stage(3, 800, False, 6, 1.25, 1.0, 6, firm=True, anchoring=2),
)
_ITERATIONS = 12
_RUNS_ON = 1.7  # times the area of the atlas's vessel
_ASLANT, _WIDEST = 8.0, 30.0  # how far a vessel's sample may lie beside its site, and outside it
_BEYOND = 12.0  # a contour this far off the half-fitted atlas lies on a vein or an arch that the atlas lacks
_SLIDING = 0.005  # how much of a match's pull acts along the surface
_LEAST_SHIFT = 3.0  # of a slice; less is the anatomy's own detail


class Deformation:
    """The state of one fit. The subject is carried into the atlas's frame, so its size changes nothing."""

    def __init__(self, atlas: Atlas, landmarks: Landmarks, pose: Similarity) -> None:
        evidence, self.landmarks = landmarks.bodies, landmarks
        self._atlas, self._prior, self._evidence = atlas, prior_of(atlas), evidence
        self.sites = sites_of(atlas, evidence.structures)
        self.unit_mm = atlas.radius_mm / 100
        self._mean = self._prior.mean_points.astype(np.float32)
        self._coefficients = np.zeros_like(self._prior.mean)
        self.pose = pose
        self.points = self._mean
        self.slice_shifts = np.zeros((len(evidence.slice_normals) + 1, 3))  # the last row serves NO_SLICE
        self.misfit = np.inf
        samples, sites = evidence.samples, self.sites
        # A vessel that runs on past the atlas's lid says nothing about where the lid is.
        seen = np.bincount(samples.structure, samples.areas, len(evidence.structures)) * pose.scale**2
        self._runs_on = sites.is_vessel & (seen > _RUNS_ON * np.bincount(sites.structure, sites.areas))
        self._free_lid = sites.on_lid & self._runs_on[sites.structure]
        self._beyond = np.zeros(len(samples), bool)

    @property
    def evidence(self) -> Evidence:
        return self._evidence

    def trim(self) -> None:
        """Once the pose is known: take back the branches that are the atlas's own."""
        self._evidence = self.landmarks.trimmed(self.points, self.pose)
        self._beyond = np.zeros(len(self._evidence.samples), bool)

    def run(self, stages: tuple[Stage, ...]) -> "Deformation":
        for stage in stages:
            if stage.breathing and not len(self._evidence.slice_normals):
                continue
            self._recentre()
            if not stage.sparse and self._evidence.segmentation is None and not self._beyond.any():
                self._set_aside_branches()
            active = self.sites.spread if stage.sparse else np.arange(len(self.sites.vertex))
            basis = np.ascontiguousarray(self._prior.basis[:, : stage.functions])
            softness = self._prior.softness(basis.shape[1], stage.freedom)
            for _ in range(stage.rounds):
                matches = self._match(stage, active)
                self._deform(stage, matches, basis, softness)
                if stage.breathing:
                    self._align_slices(self._match(stage, active))
        return self

    def sample_points(self) -> Array:
        """The subject's samples in the atlas's frame, with their slices back in place."""
        samples = self._evidence.samples
        return self.pose(samples.points + self.slice_shifts[samples.slice])

    def _recentre(self) -> None:
        """Move the rotation and size that the deformation has taken up into the pose, where they are exact."""
        seen = self.sites.vertex[self.sites.spread]
        correction = Similarity.between(self.points[seen], self._mean[seen])
        self.pose, self.points = self.pose.then(correction), correction(self.points).astype(np.float32)
        affine = self._prior.basis[seen, :4]
        moved_mean = correction(self._mean[seen]) - self._mean[seen]
        self._coefficients = (self._coefficients @ correction.matrix).astype(np.float32)
        self._coefficients[:4] += np.linalg.lstsq(affine, moved_mean, rcond=None)[0]

    def _set_aside_branches(self) -> None:
        """From here on the atlas is supple enough to creep along a branch, were it still matched."""
        sites, samples = self.sites, self._evidence.samples
        branching = np.flatnonzero(sites.has_openings[samples.structure])
        tree = tree_of(features(self.points[sites.vertex], None, sites.structure))
        rows = features(self.sample_points()[branching], None, samples.structure[branching])
        self._beyond[branching] = np.isinf(tree.query(rows, distance_upper_bound=_BEYOND * self.unit_mm)[0])

    def _match(self, stage: Stage, active: Array) -> Matches:
        sites, samples, unit_mm = self.sites, self._evidence.samples, self.unit_mm
        site_points, site_normals = self.points[sites.vertex], sites.normals(self.points)
        sample_points, sample_normals = self.sample_points(), samples.normals @ self.pose.rotation
        site_rows = features(site_points[active], site_normals[active], sites.structure[active], stage.normal * unit_mm)
        sample_rows = features(sample_points, sample_normals, samples.structure, stage.normal * unit_mm)

        stride = 1 + len(samples) // (len(active) + 1) if stage.sparse else 1
        sample = np.arange(0, len(samples), stride)
        site = active[nearest(tree_of(site_rows), sample_rows[sample])]
        areas = samples.areas[sample] * self.pose.scale**2 * stride
        if (segmentation := self._evidence.segmentation) is not None:
            areas[self._off_stretch(site, sample, sample_points[sample] - site_points[site], site_normals[site])] = 0
            visible = np.flatnonzero(segmentation.sees(self.pose.inverse()(site_points[active])))
            site = np.concatenate([site, active[visible]])
            sample = np.concatenate([sample, nearest(tree_of(sample_rows), site_rows[visible])])
            areas = np.concatenate([areas, sites.areas[active[visible]] * len(sites.vertex) / len(active)])

        offsets, normals = sample_points[sample] - site_points[site], site_normals[site]
        spacing_mm = (8 if stage.sparse else 4) * unit_mm
        if len(self._evidence.slice_normals) and segmentation is not None:
            offsets, areas = self._between_slices(offsets, normals, sample, areas)
        areas[samples.cut[sample] & (dot(offsets, sample_normals[sample]) < 0)] = 0
        areas[self._free_lid[site] | self._beyond[sample]] = 0
        beliefs = belief(offsets, normals, sample_normals[sample], stage.reach * unit_mm, spacing_mm)
        compact = sites.compact[sites.structure[site]]
        self.misfit = float(np.average(1 - beliefs[compact], weights=areas[compact] + 1e-9))
        beliefs[~compact] *= 0.5
        return Matches(site, sample, offsets, normals, areas * beliefs)

    def _off_stretch(self, site: Array, sample: Array, offsets: Array, normals: Array) -> Array:
        """Whether each sample is on a stretch of vessel that the atlas lacks. A dilated root lies straight across."""
        structure, across = self._evidence.samples.structure[sample], dot(offsets, normals)
        is_aslant = dot(offsets, offsets) > 1.5 * across**2 + (_ASLANT * self.unit_mm) ** 2
        is_astray = self.sites.is_vessel[structure] & (is_aslant | (across > _WIDEST * self.unit_mm))
        return is_astray | (self._runs_on[structure] & self.sites.near_lid[site])

    def _between_slices(self, offsets: Array, normals: Array, sample: Array, areas: Array) -> tuple[Array, Array]:
        """Thick slices fix the boundary in their own planes; between them they only bound it."""
        slack = self._evidence.samples.slack[sample] @ self.pose.matrix
        loose = slack.any(axis=1)
        used = np.clip(dot(offsets[loose], slack[loose]) / dot(slack[loose], slack[loose]), -1, 1)
        offsets[loose] -= used[:, None] * slack[loose]
        through = np.abs(offsets @ (self._evidence.slice_normals[0] @ self.pose.rotation))
        in_plane = np.exp(-((through / (4 * self.unit_mm)) ** 2) / 2)
        in_plane[loose] = 0.3 * (np.abs(used) == 1)
        return offsets, areas * in_plane

    def _align_slices(self, matches: Matches) -> None:
        """Shift each slice within its plane by what the smooth shape leaves unexplained there."""
        slices, scale = self._evidence.samples.slice[matches.sample], self.pose.scale
        normals, errors = matches.normals @ self.pose.rotation.T, dot(matches.offsets, matches.normals) / scale
        for index in np.unique(slices[slices != NO_SLICE]):
            own, axis = slices == index, self._evidence.slice_normals[index]
            weights = matches.weights[own]
            in_plane = normals[own] - np.outer(normals[own] @ axis, axis)
            unshifted = errors[own] - in_plane @ self.slice_shifts[index]
            # The fixed term keeps a short arc or a small apical ring from steering a whole slice.
            system = (weights * in_plane.T) @ in_plane + (0.05 * weights.sum() + (20 * self.unit_mm) ** 2) * np.eye(3)
            shift = -np.linalg.solve(system, (weights * unshifted) @ in_plane)
            evidence = (np.linalg.norm(shift) * scale / (_LEAST_SHIFT * self.unit_mm)) ** 4
            self.slice_shifts[index] = shift * evidence / (1 + evidence)

    def _deform(self, stage: Stage, matches: Matches, basis: Array, softness: Array) -> None:
        springs = [self._surface_springs(stage, matches, basis)]
        if stage.firm and self._atlas.anatomy.pools:  # an organ without cavities has no walls
            springs.append(strain_springs(probes_of(self._atlas), self.points, self._mean, basis))
        if stage.anchoring and (anchors := self.landmarks.anchors(self.points, self.pose)):
            springs.append(self._anchor_springs(stage, anchors, basis))
        size = basis.shape[1]
        self._coefficients[:size] = most_likely(
            springs, softness, stage.freedom, self._coefficients[:size], _ITERATIONS
        )
        self.points = self._mean + thin_product(basis, self._coefficients[:size])

    def _surface_springs(self, stage: Stage, matches: Matches, basis: Array) -> Springs:
        normals, vertex = matches.normals, self.sites.vertex[matches.site]
        weights = matches.weights / (10 * self.unit_mm) ** 2 / (stage.noise * self.unit_mm) ** 2 + 1e-12
        metric = normals[:, :, None] * normals[:, None, :]
        # Along the surface a match only holds the site where it is, which damps the step without biasing it.
        wanted = normals * dot(matches.offsets, normals)[:, None] + (self.points - self._mean)[vertex]
        metric += _SLIDING * np.eye(3, dtype=np.float32)
        total, stiffness, pull = pooled(
            vertex[:, None], weights, metric.reshape(-1, 9), np.einsum("nij,nj->ni", metric, wanted)
        )
        return Springs(basis[np.unique(vertex)], (total[:, None] * stiffness).reshape(-1, 3, 3), total[:, None] * pull)

    def _anchor_springs(self, stage: Stage, anchors: list[Anchor], basis: Array) -> Springs:
        weights = np.array([anchor.trust for anchor in anchors]) / (stage.anchoring * self.unit_mm) ** 2
        targets = self.pose(np.array([anchor.target for anchor in anchors]))
        wanted = targets - [self._mean[anchor.vertices].mean(axis=0) for anchor in anchors]
        rows = np.array([basis[anchor.vertices].mean(axis=0) for anchor in anchors])
        axes = (None if own.direction is None else own.direction @ self.pose.rotation for own in anchors)
        stiffness = weights[:, None, None] * [np.eye(3) if axis is None else np.outer(axis, axis) for axis in axes]
        return Springs(rows, stiffness, np.einsum("nij,nj->ni", stiffness, wanted))
