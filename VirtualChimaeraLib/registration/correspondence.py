"""Pairing the atlas's sites with one subject's samples, and deciding how much each pair counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..geometry.similarity import Similarity
from ..inputs.evidence import Evidence
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Indices, Mask, Matrix, Points, Values
from .matching import Matches, belief, dot, features, nearest, tree_of
from .sites import Sites
from .stages import Stage

# Lengths are in stage units, which are hundredths of the atlas's radius.
_SPARSE_SPACING = 8  # between the sites of a sparse stage
_DENSE_SPACING = 4  # between all sites
_ASLANT = 8.0  # how far a vessel's sample may lie beside its site
_WIDEST = 30.0  # how far a vessel's sample may lie outside its site
_BEYOND = 12.0  # a contour this far off the half-fitted atlas lies on a vein or an arch that the atlas lacks
_SLICE_REACH = 4  # the standard deviation with which a slice's hold falls off through its plane

_ASLANT_RATIO = 1.5  # of an offset's square to that of its part along the normal, so about 35° off the normal
_RUNS_ON = 1.7  # a vessel with this many times the area of the atlas's goes on past its lid
_BOUND_WEIGHT = 0.3  # of a sample that only bounds the surface, against one that lies on it
_VESSEL_WEIGHT = 0.5  # of a match on a vessel, against one on a compact structure
_LEAST_AREA_MM2 = 1e-9  # keeps the misfit defined when no match counts


class _Side(NamedTuple):
    """Either the sites or the samples, as they now lie in the atlas's frame."""

    points: Points
    normals: Points
    rows: Matrix  # their features, for the search; of the sites, only the active ones have a row


@dataclass(frozen=True, eq=False)
class _Pairs:
    site: Indices
    sample: Indices
    areas: Values  # of the boundary that each pair stands for; 0 for a pair that does not count

    def joined(self, other: "_Pairs") -> "_Pairs":
        return _Pairs(
            site=np.concatenate([self.site, other.site]),
            sample=np.concatenate([self.sample, other.sample]),
            areas=np.concatenate([self.areas, other.areas]),
        )


class Matcher:
    """Finds the matches of one fit, and remembers which parts of the subject have no counterpart on the atlas."""

    def __init__(self, sites: Sites, evidence: Evidence, pose: Similarity, unit_mm: float) -> None:
        self._sites = sites
        self._unit_mm = unit_mm
        self.use(evidence)

        # A vessel that runs on past the atlas's lid says nothing about where the lid is.
        samples = evidence.samples
        seen_mm2 = np.bincount(samples.structure, samples.areas, len(evidence.structures)) * pose.scale**2
        atlas_mm2 = np.bincount(sites.structure, sites.areas)
        self._structure_runs_on = sites.is_vessel & (seen_mm2 > _RUNS_ON * atlas_mm2)
        self._site_is_free = sites.on_lid & self._structure_runs_on[sites.structure]

    def use(self, evidence: Evidence) -> None:
        """From now on, match all of this evidence. It must have the same structures as before."""
        self.evidence = evidence
        self._sample_is_set_aside = np.zeros(len(evidence.samples), bool)

    def set_aside_branches(self, points: Points, sample_points: Points) -> None:
        """Stop matching the samples of chambers with veins that lie far off the atlas's placement `points`."""
        if self._sample_is_set_aside.any():
            return
        sites = self._sites
        structure = self.evidence.samples.structure
        may_branch = np.flatnonzero(sites.has_openings[structure])
        site_tree = tree_of(features(points[sites.vertex], None, sites.structure))
        sample_rows = features(sample_points[may_branch], None, structure[may_branch])
        distances_mm, _ = site_tree.query(sample_rows, distance_upper_bound=_BEYOND * self._unit_mm)
        self._sample_is_set_aside[may_branch] = np.isinf(distances_mm)

    def match(self, stage: Stage, points: Points, sample_points: Points, pose: Similarity) -> Matches:
        """Match the atlas's placement `points` to `sample_points`, which `pose` has carried into the atlas's frame."""
        active = self._sites.spread if stage.sparse else np.arange(len(self._sites.vertex))
        normal_mm = stage.normal * self._unit_mm
        sites = self._site_side(points, active, normal_mm)
        samples = self._sample_side(sample_points, pose, normal_mm)

        pairs = self._from_samples(stage, sites, samples, active, pose)
        # Only a segmentation shows where a structure is not, so only then does every site in view need a sample.
        segmentation = self.evidence.segmentation
        if segmentation is not None:
            pairs.areas[self._is_off_stretch(pairs, sites, samples)] = 0
            pairs = pairs.joined(self._from_sites(segmentation, sites, samples, active, pose))
        return self._weighed(stage, pairs, sites, samples, pose)

    def _site_side(self, points: Points, active: Indices, normal_mm: float) -> _Side:
        site_points = points[self._sites.vertex]
        normals = self._sites.normals(points)
        rows = features(site_points[active], normals[active], self._sites.structure[active], normal_mm)
        return _Side(site_points, normals, rows)

    def _sample_side(self, sample_points: Points, pose: Similarity, normal_mm: float) -> _Side:
        samples = self.evidence.samples
        normals = samples.normals @ pose.rotation
        rows = features(sample_points, normals, samples.structure, normal_mm)
        return _Side(sample_points, normals, rows)

    def _from_samples(self, stage: Stage, sites: _Side, samples: _Side, active: Indices, pose: Similarity) -> _Pairs:
        """Each sample with its nearest site. A sparse stage takes about as many samples as it has sites."""
        count = len(samples.points)
        stride = 1
        if stage.sparse:
            stride += count // (len(active) + 1)
        sample = np.arange(0, count, stride)
        site = active[nearest(tree_of(sites.rows), samples.rows[sample])]
        areas = self.evidence.samples.areas[sample] * pose.scale**2 * stride
        return _Pairs(site, sample, areas)

    def _from_sites(
        self, segmentation: Segmentation, sites: _Side, samples: _Side, active: Indices, pose: Similarity
    ) -> _Pairs:
        """Each active site that is in the image's view with its nearest sample."""
        in_subject_space = pose.inverse()(sites.points[active])
        visible = np.flatnonzero(segmentation.sees(in_subject_space))
        site = active[visible]
        sample = nearest(tree_of(samples.rows), sites.rows[visible])
        areas = self._sites.areas[site] * len(sites.points) / len(active)
        return _Pairs(site, sample, areas)

    def _is_off_stretch(self, pairs: _Pairs, sites: _Side, samples: _Side) -> Mask:
        """Whether each sample is on a stretch of vessel that the atlas lacks. A dilated root lies straight across."""
        structure = self.evidence.samples.structure[pairs.sample]
        offsets = samples.points[pairs.sample] - sites.points[pairs.site]
        across_mm = dot(offsets, sites.normals[pairs.site])
        is_aslant = dot(offsets, offsets) > _ASLANT_RATIO * across_mm**2 + (_ASLANT * self._unit_mm) ** 2
        is_too_wide = across_mm > _WIDEST * self._unit_mm
        is_astray = self._sites.is_vessel[structure] & (is_aslant | is_too_wide)
        is_past_lid = self._structure_runs_on[structure] & self._sites.near_lid[pairs.site]
        return is_astray | is_past_lid

    def _weighed(self, stage: Stage, pairs: _Pairs, sites: _Side, samples: _Side, pose: Similarity) -> Matches:
        """The pairs as matches, each weighted by its area and by the belief that its two ends correspond."""
        offsets = samples.points[pairs.sample] - sites.points[pairs.site]
        site_normals = sites.normals[pairs.site]
        sample_normals = samples.normals[pairs.sample]
        areas = pairs.areas
        is_stack = self.evidence.segmentation is not None and len(self.evidence.slice_normals) > 0
        if is_stack:
            offsets, shares = self._between_slices(offsets, pairs.sample, pose)
            areas = areas * shares

        # Where the image ends, the true boundary may lie anywhere farther out, so a site that does so is right.
        is_at_cut = self.evidence.samples.cut[pairs.sample]
        is_farther_out = dot(offsets, sample_normals) < 0
        areas[is_at_cut & is_farther_out] = 0
        areas[self._site_is_free[pairs.site] | self._sample_is_set_aside[pairs.sample]] = 0

        spacing = _SPARSE_SPACING if stage.sparse else _DENSE_SPACING
        reach_mm = stage.reach * self._unit_mm
        beliefs = belief(offsets, site_normals, sample_normals, reach_mm=reach_mm, spacing_mm=spacing * self._unit_mm)
        is_compact = self._sites.compact[self._sites.structure[pairs.site]]
        misfit = np.average(1 - beliefs[is_compact], weights=areas[is_compact] + _LEAST_AREA_MM2)
        beliefs[~is_compact] *= _VESSEL_WEIGHT
        return Matches(pairs.site, pairs.sample, offsets, site_normals, weights=areas * beliefs, misfit=float(misfit))

    def _between_slices(self, offsets: Points, sample: Indices, pose: Similarity) -> tuple[Points, Values]:
        """The offsets without what their samples' slack allows, and the share of its area that each pair keeps.

        Thick slices fix the boundary in their own planes. Between them, they only bound it. `offsets` is overwritten.
        """
        all_slack = self.evidence.samples.slack[sample] @ pose.matrix
        is_loose = all_slack.any(axis=1)
        slack = all_slack[is_loose]
        slack_needed = dot(offsets[is_loose], slack) / dot(slack, slack)
        slack_used = np.clip(slack_needed, -1, 1)
        offsets[is_loose] -= slack_used[:, None] * slack

        stack_normal = self.evidence.slice_normals[0] @ pose.rotation
        off_plane = np.abs(offsets @ stack_normal) / (_SLICE_REACH * self._unit_mm)
        shares = np.exp(-(off_plane**2) / 2)
        is_out_of_bounds = np.abs(slack_used) == 1
        shares[is_loose] = np.where(is_out_of_bounds, _BOUND_WEIGHT, 0.0)
        return offsets, shares
