"""Judging a finished fit: its figures, and the reasons why a person should look at it."""

from collections.abc import Sequence

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.mouths import mouths_of
from ..geometry.mesh import MM3_PER_ML, RegionMesh
from ..inputs.part_names import name_of
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Mask, Points, Values
from .connections import misconnected
from .deformable import Deformation
from .quality import Overlaps, distances_mm, labelled_figures, observed_vertices, overlaps
from .verdicts import Status

REVIEW_DISTANCE = 0.05  # of the fit's radius
_REVIEW_POOL_DICE = 0.8
_REVIEW_WALL_DICE = 0.7  # walls are thin, so the same error costs them more
_FAILED_DICE = 0.5  # of any structure
_REVIEW_EXTRAPOLATED = 1 / 3  # of a chamber's volume, out of view
_REVIEW_SHRINKAGE = 0.15  # of a chamber's usual volume, in an organ of this size
_REVIEW_STRETCH = 1.6  # the greatest over the least, against the atlas
_REVIEW_LONE_STRETCH = 1.8  # one chamber varies more
_SLIVER = 0.1  # of a structure's volume: with less in view, it does not decide the status
_FEW_SAMPLES = 20  # a structure with no more than these is not judged by its distance
_THICKEST_SLICE = 0.09  # of the fit's radius: thicker slices do not show where an annulus is

# The volume of a fitted vessel that may lie outside its label is the sum of these two.
_VESSEL_STRAY = 0.1  # of the vessel's volume
_VESSEL_SLACK = 0.022  # of the atlas's radius cubed


class Review:
    """What is found by comparing `mesh`, the valid result of `deformation` in the subject's space, with the subject.

    `doubts` are the reasons for review that arose while fitting.
    """

    def __init__(self, atlas: Atlas, deformation: Deformation, mesh: RegionMesh, doubts: Sequence[str]) -> None:
        self._atlas = atlas
        self._deformation = deformation
        self._evidence = deformation.evidence
        self._mesh = mesh
        self._size = float(1 / deformation.pose.scale)  # the subject's, over the atlas's
        self._radius_mm = self._size * atlas.radius_mm
        self._usual_ml = atlas.mesh.volumes_ml()
        self._volumes_ml = mesh.volumes_ml()

        self.figures: dict[str, float] = {}
        self.reasons: list[str] = []
        self._has_failed = False
        self._examine()
        self.reasons += doubts

    @property
    def status(self) -> Status:
        if self._has_failed:
            return "failed"
        return "review" if self.reasons else "ok"

    def observed(self, points: Points) -> Mask:
        """Which of the fit's vertices the subject showed."""
        deformation = self._deformation
        observed = observed_vertices(
            points, self._evidence, deformation.sites, deformation.slice_shifts, self._radius_mm
        )
        if self._has_thick_slices():
            for mouth in mouths_of(self._atlas):
                if mouth.is_valve:
                    observed[mouth.rim] = False
        return observed

    def _has_thick_slices(self) -> bool:
        segmentation = self._evidence.segmentation
        if segmentation is None or segmentation.slice_axis is None:
            return False
        return segmentation.grid.spacing_mm.max() > _THICKEST_SLICE * self._radius_mm

    def _examine(self) -> None:
        shifts = self._deformation.slice_shifts
        distances = distances_mm(self._mesh, self._evidence, self._deformation.sites, shifts)
        all_distances_mm = np.concatenate(list(distances.values()))
        self.figures["distance_mm"] = float(all_distances_mm.mean())

        if self._evidence.segmentation is None:
            self._judge_distances(distances)
        else:
            self._compare_with_labels(self._evidence.segmentation)
        self._judge_chamber_sizes()
        self._judge_proportions()

        if len(self._evidence.slice_normals):
            self.figures["largest_slice_shift_mm"] = float(np.linalg.norm(shifts, axis=1).max())

    def _judge_distances(self, distances: dict[str, Values]) -> None:
        limit_mm = REVIEW_DISTANCE * self._radius_mm
        for name, gaps_mm in distances.items():
            if len(gaps_mm) > _FEW_SAMPLES and gaps_mm.mean() > limit_mm:
                self.reasons.append(f"{name} is {gaps_mm.mean():.1f} mm off")

    def _compare_with_labels(self, segmentation: Segmentation) -> None:
        anatomy = self._atlas.anatomy
        shifts = self._deformation.slice_shifts[:-1]  # the last row belongs to no slice
        overlap = overlaps(self._mesh, segmentation.shifted(shifts), anatomy)
        self._judge_dice(self._telling(overlap, segmentation))
        self._judge_vessels(overlap.within)

        with_branches = self._deformation.landmarks.surfaces.segmentation or segmentation
        self.figures |= labelled_figures(with_branches, anatomy)
        self._judge_extrapolation(segmentation, overlap.in_view_ml)
        self.reasons += misconnected(self._atlas, segmentation, self._size)

    def _telling(self, overlap: Overlaps, segmentation: Segmentation) -> dict[str, float]:
        """The Dice of all but valves, which are drawn in many ways, and slivers of parts that lie out of view."""
        telling = {}
        for structure, mask in segmentation.masks.items():
            name = name_of(structure)
            labelled_ml = np.count_nonzero(mask) * segmentation.grid.voxel_ml
            whole_ml = sum(self._volumes_ml[region] for region in structure)
            is_sliver = max(labelled_ml, overlap.in_view_ml[name]) < _SLIVER * whole_ml
            if name in overlap.dice and not is_sliver and name not in self._atlas.anatomy.valves:
                telling[name] = overlap.dice[name]
        return telling or overlap.dice

    def _judge_dice(self, dice_by_structure: dict[str, float]) -> None:
        self.figures["dice"] = float(np.mean(list(dice_by_structure.values())))
        for name, dice in dice_by_structure.items():
            self.figures[f"dice_{name}"] = dice
            least = _REVIEW_POOL_DICE if name in self._atlas.anatomy.pools else _REVIEW_WALL_DICE
            if dice < least:
                self.reasons.append(f"{name} fits poorly (Dice {dice:.2f})")
            if dice < _FAILED_DICE:
                self._has_failed = True

    def _judge_vessels(self, shares_within_label: dict[str, float]) -> None:
        slack_mm3 = _VESSEL_SLACK * self._atlas.radius_mm**3
        for name, share_within in shares_within_label.items():
            vessel_mm3 = MM3_PER_ML * self._usual_ml[name]
            if 1 - share_within > _VESSEL_STRAY + slack_mm3 / vessel_mm3:
                self.reasons.append(f"{name} does not leave the organ where the atlas's does")

    def _judge_extrapolation(self, segmentation: Segmentation, in_view_ml: dict[str, float]) -> None:
        """Note the share of each labelled chamber that lies out of view, and object if too much is a guess."""
        is_cut = segmentation.cut_ends.any()
        pools: list[str] = []
        shares = []
        for part, pool in self._atlas.anatomy.chambers.items():
            if pool not in in_view_ml:
                continue
            share = 0.0
            if is_cut:
                share = max(float(1 - in_view_ml[pool] / self._volumes_ml[pool]), 0.0)
            self.figures[f"{part}_extrapolated_share"] = share
            if share < 1 - _SLIVER or not pools:
                pools.append(pool)
                shares.append(share)
        if not pools:
            return

        volumes_ml = [self._volumes_ml[pool] for pool in pools]
        worst_name = "its chambers"
        worst_share = float(np.average(shares, weights=volumes_ml))
        # The first chamber anchors the others, so it counts alone too.
        if shares[0] >= worst_share:
            worst_name = pools[0]
            worst_share = shares[0]
        if worst_share > _REVIEW_EXTRAPOLATED:
            self.reasons.append(f"{worst_share:.0%} of {worst_name} lies beyond the labels, and is a guess")

    def _judge_proportions(self) -> None:
        """A wrong spacing along one axis stretches a heart, and the atlas follows it with a good Dice."""
        sites = self._deformation.sites
        if not self._atlas.anatomy.is_heart or sites.is_vessel.all():
            return
        vertices = sites.vertex[sites.compact[sites.structure]]
        usual = self._atlas.mesh.points[vertices]
        fitted = self._mesh.points[vertices]
        linear_map = np.linalg.lstsq(usual - usual.mean(axis=0), fitted - fitted.mean(axis=0), rcond=None)[0]
        greatest, _, least = np.linalg.svd(linear_map, compute_uv=False)
        limit = _REVIEW_LONE_STRETCH if sites.compact.sum() == 1 else _REVIEW_STRETCH
        if greatest / least > limit:
            self.reasons.append(
                f"it is stretched {greatest / least:.1f} times as much one way as another. Check its spacing"
            )

    def _judge_chamber_sizes(self) -> None:
        for pool in self._atlas.anatomy.chambers.values():
            least_ml = _REVIEW_SHRINKAGE * self._usual_ml[pool] * self._size**3
            if self._volumes_ml[pool] < least_ml:
                self.reasons.append(f"there is hardly room for {pool}")
