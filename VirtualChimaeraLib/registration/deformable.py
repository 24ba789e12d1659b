"""Deforming the atlas onto a subject, from coarse to fine.

The atlas's (V, 3) vertices lie at x = x̄ + B·c. Here x̄ is the prior's mean shape, the columns of the (V, M) basis B are
smooth functions of space, and c holds their (M, 3) coefficients. Each round matches the atlas to the subject's samples,
holds those matches fixed, and lowers

    E(c) = ½ Σᵢ wᵢ / σ² · [ (nᵢ · (xᵢ − yᵢ))² + ε·|xᵢ − xᵢ⁰|² ]     the surface, over matches i
         + ½ Σⱼ kⱼ · (sⱼ(x) − sⱼ*)²                                the walls, over strained probes j
         + ½ Σₐ tₐ / α² · |Pₐ·(mₐ(x) − zₐ)|²                       the landmarks, over anchors a
         + ½ cᵀ·(I − UᵀU)·c / f²                                   the prior, with c flattened

Surface:   Match i draws the vertex xᵢ along its normal nᵢ to the subject's point yᵢ. Its weight wᵢ is its area in
           patches, times the belief in it (correspondence.py), and σ is the stage's `noise`. The small ε holds the
           vertex near xᵢ⁰, where the round found it, so that it does not slide freely along the surface.
Walls:     A principal stretch sⱼ of the tissue is drawn to the nearest value sⱼ* that is free of cost, with the
           stiffness kⱼ (strain.py). Only `firm` stages have this term.
Landmarks: The mean mₐ of some vertices is drawn to the subject's point zₐ with the trust tₐ (anchors.py). Pₐ projects
           onto the anchor's direction, if it has one. α is the stage's `anchoring`; where that is 0 there is no term.
Prior:     The (R, 3M) matrix U makes it cheap to change pose, and to vary as known shapes do (prior.py). f is the
           stage's `freedom`.

Every term is quadratic in c, so a round is one linear system (posterior.py). From one stage to the next, M grows and σ
shrinks (stages.py).
"""

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.probes import probes_of
from ..geometry.similarity import Similarity
from ..geometry.smooth import SmoothFields, thin_product
from ..inputs.evidence import Evidence, pooled
from ..runtime.arrays import Matrix, Points
from .anchors import Anchor
from .breathing import align_slices, no_slice_shifts
from .correspondence import Matcher
from .landmarks import Landmarks
from .matching import Matches, dot
from .posterior import Springs, most_likely
from .prior import prior_of
from .sites import sites_of
from .stages import Stage, unit_mm_of
from .strain import strain_springs

_SOLVER_ITERATIONS = 12  # in each round; the next round goes on from where these end
_PATCH_SIDE = 10  # in stage units: a patch of this side counts as one measurement, however finely it is sampled
_SLIDING = 0.005  # ε: how much of a match's pull acts along the surface
_LEAST_WEIGHT = 1e-12  # keeps the mean of a vertex's matches defined when none of them counts


class Deformation:
    """The state of one fit. The subject is carried into the atlas's frame, so its size changes nothing."""

    def __init__(self, atlas: Atlas, landmarks: Landmarks, pose: Similarity) -> None:
        self._atlas = atlas
        self._prior = prior_of(atlas)
        self._unit_mm = unit_mm_of(atlas)
        self._mean = self._prior.mean_points.astype(np.float32)
        self._coefficients = np.zeros_like(self._prior.mean)

        self.landmarks = landmarks
        self.sites = sites_of(atlas, landmarks.bodies.structures)
        self._matcher = Matcher(self.sites, landmarks.bodies, pose, self._unit_mm)

        self.pose = pose  # from the subject's space to the atlas's frame
        self.points: Points = self._mean  # in the atlas's frame
        self.slice_shifts = no_slice_shifts(landmarks.bodies)
        self.misfit = np.inf  # of the latest matches

    @property
    def evidence(self) -> Evidence:
        """The part of the subject that is being matched."""
        return self._matcher.evidence

    def trim(self) -> None:
        """Take back the subject's branches that the atlas has too. They can be told only once the pose is known."""
        self._matcher.use(self.landmarks.trimmed(self.points, self.pose))

    def run(self, stages: tuple[Stage, ...]) -> "Deformation":
        has_slices = len(self.evidence.slice_normals) > 0
        for stage in stages:
            if has_slices or not stage.breathing:
                self._run_stage(stage)
        return self

    def sample_points(self) -> Points:
        """The subject's samples in the atlas's frame, with their slices back in place."""
        samples = self.evidence.samples
        return self.pose(samples.points + self.slice_shifts[samples.slice])

    def _run_stage(self, stage: Stage) -> None:
        self._recentre()
        has_only_contours = self.evidence.segmentation is None
        if has_only_contours and not stage.sparse:
            # From here on the atlas is supple enough to creep along a branch, were it still matched.
            self._matcher.set_aside_branches(self.points, self.sample_points())

        basis = np.ascontiguousarray(self._prior.basis[:, : stage.functions])
        softness = self._prior.softness(basis.shape[1], stage.freedom)
        for _ in range(stage.rounds):
            matches = self._match(stage)
            self._deform(stage, matches, basis, softness)
            if stage.breathing:
                matches = self._match(stage)
                align_slices(self.slice_shifts, matches, self.evidence, self.pose, self._unit_mm)

    def _recentre(self) -> None:
        """Move the rotation and size that the deformation has taken up into the pose, where they are exact."""
        seen = self.sites.vertex[self.sites.spread]
        correction = Similarity.between(self.points[seen], self._mean[seen])
        self.pose = self.pose.then(correction)
        self.points = correction(self.points).astype(np.float32)

        # The displacements turn with the correction, and the affine functions take up its move of the mean shape.
        affine_basis = self._prior.basis[seen, : SmoothFields.AFFINE]
        move_of_mean = correction(self._mean[seen]) - self._mean[seen]
        affine_change = np.linalg.lstsq(affine_basis, move_of_mean, rcond=None)[0]
        self._coefficients = (self._coefficients @ correction.matrix).astype(np.float32)
        self._coefficients[: SmoothFields.AFFINE] += affine_change

    def _match(self, stage: Stage) -> Matches:
        matches = self._matcher.match(stage, self.points, self.sample_points(), self.pose)
        self.misfit = matches.misfit
        return matches

    def _deform(self, stage: Stage, matches: Matches, basis: Matrix, softness: Matrix) -> None:
        """Lower E for these matches."""
        springs = [self._surface_springs(stage, matches, basis)]
        has_walls = bool(self._atlas.anatomy.pools)  # an organ without cavities has none
        if stage.firm and has_walls:
            springs.append(strain_springs(probes_of(self._atlas), self.points, self._mean, basis))
        if stage.anchoring:
            anchors = self.landmarks.anchors(self.points, self.pose)
            if anchors:
                springs.append(self._anchor_springs(stage, anchors, basis))

        in_use = slice(basis.shape[1])
        self._coefficients[in_use] = most_likely(
            springs, softness, freedom=stage.freedom, start=self._coefficients[in_use], iterations=_SOLVER_ITERATIONS
        )
        self.points = self._mean + thin_product(basis, self._coefficients[in_use])

    def _surface_springs(self, stage: Stage, matches: Matches, basis: Matrix) -> Springs:
        """The surface term of E, with one spring for each vertex that is matched."""
        normals = matches.normals
        vertex = self.sites.vertex[matches.site]
        patch_mm2 = (_PATCH_SIDE * self._unit_mm) ** 2
        variance_mm2 = (stage.noise * self._unit_mm) ** 2
        weights = matches.weights / patch_mm2 / variance_mm2 + _LEAST_WEIGHT

        # Along the surface a match only holds the site where it is, which damps the step without biasing it.
        metrics = normals[:, :, None] * normals[:, None, :]
        metrics += _SLIDING * np.eye(3, dtype=np.float32)
        displacements = (self.points - self._mean)[vertex]
        steps = normals * dot(matches.offsets, normals)[:, None]
        pulls = np.einsum("nij,nj->ni", metrics, steps + displacements)

        total_weights, mean_metrics, mean_pulls = pooled(vertex[:, None], weights, metrics.reshape(-1, 9), pulls)
        stiffness = total_weights[:, None] * mean_metrics
        return Springs(
            rows=basis[np.unique(vertex)],
            stiffness=stiffness.reshape(-1, 3, 3),
            pull=total_weights[:, None] * mean_pulls,
        )

    def _anchor_springs(self, stage: Stage, anchors: list[Anchor], basis: Matrix) -> Springs:
        """The landmark term of E, with one spring for each anchor."""
        trusts = np.array([anchor.trust for anchor in anchors])
        weights = trusts / (stage.anchoring * self._unit_mm) ** 2
        projections = np.array([self._projection_of(anchor) for anchor in anchors])
        stiffness = weights[:, None, None] * projections

        targets = np.array([anchor.target for anchor in anchors])
        rest_points = np.array([self._mean[anchor.vertices].mean(axis=0) for anchor in anchors])
        wanted = self.pose(targets) - rest_points
        rows = np.array([basis[anchor.vertices].mean(axis=0) for anchor in anchors])
        return Springs(rows=rows, stiffness=stiffness, pull=np.einsum("nij,nj->ni", stiffness, wanted))

    def _projection_of(self, anchor: Anchor) -> Matrix:
        """The (3, 3) projection onto the directions in which an anchor holds, in the atlas's frame."""
        if anchor.direction is None:
            return np.eye(3)
        axis = anchor.direction @ self.pose.rotation
        return np.outer(axis, axis)
