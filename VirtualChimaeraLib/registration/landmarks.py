"""What a subject shows of its openings and valves, and the surfaces that are left to match without them."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ..anatomy.atlas import Atlas
from ..anatomy.mouths import mouths_of
from ..geometry.similarity import Similarity, radius_of
from ..inputs.branches import Branches
from ..inputs.evidence import Evidence
from ..inputs.part_names import Structure
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Points
from ..runtime.errors import InputError
from .anchors import OSTIUM_TRUST, Anchor, empty_slice_anchors, hinge_anchors
from .ostia import Ostium, Pairing, paired_ostia

_CONTACT = 0.08  # of the chamber's radius: a vein's label this near to its chamber's meets it
_MOST_VALVE_POINTS = 16  # more are an outline of the valve, and not the hinges that guide points mark
_LONGEST_STUB = 1.5  # as `Branches` measures length
_NO_OSTIUM = -1  # for a sample that is on no branch
_BODY = 0  # the number that `Branches` gives to what is no branch


class Landmarks:
    """One subject's evidence, sorted by how it is used.

    `ostia` are the places where veins meet the chambers. `surfaces` is the evidence without the labels of veins and
    the hinges of valves. `bodies` also lacks the samples on branches of a chamber's own label.

    The methods take `points`, a placement of the atlas in its own frame, and the `pose` from the subject to that frame.
    """

    def __init__(self, atlas: Atlas, evidence: Evidence) -> None:
        self._atlas = atlas
        points_by_structure = {structure: evidence.points_of(structure) for structure in evidence.structures}
        self._hinges: dict[str, Points] = {}
        if evidence.segmentation is None:
            self._hinges = self._hinges_among(points_by_structure)
        veins = self._veins_among(points_by_structure)

        self.surfaces = evidence.without({*self._hinges, *veins})
        if not self.surfaces.structures:
            raise InputError("it shows veins or valve points, but no chamber. Check that the right labels were chosen.")

        self.ostia = self._ostia_of_veins(veins, points_by_structure) + self._ostia_of_holes(evidence)
        self._branches: dict[str, Branches] = {}  # by pool
        self._ostium_of_sample = np.full(len(self.surfaces.samples), _NO_OSTIUM)
        if self.surfaces.segmentation is not None:
            self._find_branches(self.surfaces.segmentation)
        body_samples = self.surfaces.samples[self._ostium_of_sample == _NO_OSTIUM]
        self.bodies = replace(self.surfaces, samples=body_samples)

    @property
    def is_lone_atrium(self) -> bool:
        """Whether it is one chamber with veins, which fits about as well in several poses."""
        structures = self.bodies.structures
        return len(structures) == 1 and self._has_veins(structures[0])

    def anchors(self, points: Points, pose: Similarity) -> list[Anchor]:
        """All that holds the atlas beside the surfaces: ostia, hinges and the empty slices at a stack's ends."""
        anchors = []
        for index, pairing in paired_ostia(self._atlas, self.ostia, points, pose).items():
            if not pairing.is_pouch:
                anchors.append(Anchor(pairing.mouth.face, self.ostia[index].centre, OSTIUM_TRUST))
        for valve, hinges in self._hinges.items():
            anchors += hinge_anchors(self._atlas, valve, hinges, points, pose)
        in_subject_space = pose.inverse()(points)
        return anchors + empty_slice_anchors(self._atlas, self.surfaces, in_subject_space)

    def misfit(self, points: Points, pose: Similarity) -> float:
        """From 0, where every ostium lies at a mouth, to 1, where none has a mouth nearby."""
        if not self.ostia:
            return 0.0
        pairings = paired_ostia(self._atlas, self.ostia, points, pose)
        gaps = np.ones(len(self.ostia))
        gaps[: len(pairings)] = [min(pairing.gap, 1) for pairing in pairings.values()]
        return float(gaps.mean())

    def trimmed(self, points: Points, pose: Similarity) -> Evidence:
        """The surfaces without their branches, except for those that are part of their chamber."""
        segmentation = self.surfaces.segmentation
        if segmentation is None:
            return self.surfaces
        pairings = paired_ostia(self._atlas, self.ostia, points, pose)
        kept = []
        for index, ostium in enumerate(self.ostia):
            if self._is_part_of_chamber(ostium, pairings.get(index)):
                kept.append(index)

        samples = self.surfaces.samples[np.isin(self._ostium_of_sample, [_NO_OSTIUM, *kept])]
        segmentation = self._with_only_branches(segmentation, [self.ostia[index] for index in kept])
        return replace(self.surfaces, samples=samples, segmentation=segmentation)

    def _is_part_of_chamber(self, ostium: Ostium, pairing: Pairing | None) -> bool:
        """Whether it leads to a pouch that the atlas has too, or to a stub that matches none of its openings."""
        if ostium.branch == _BODY:
            return False
        if pairing is not None:
            return pairing.is_pouch
        length = self._branches[ostium.pool].lengths[ostium.branch - 1]
        return length < _LONGEST_STUB

    def _with_only_branches(self, segmentation: Segmentation, kept: list[Ostium]) -> Segmentation:
        masks = dict(segmentation.masks)
        for pool, branches in self._branches.items():
            kept_numbers = [ostium.branch for ostium in kept if ostium.pool == pool]
            if len(kept_numbers) == len(branches.ostia):
                continue
            mask = masks[pool,].copy()
            voxel_centres = segmentation.grid.to_space(np.argwhere(mask))
            mask[mask] = np.isin(branches.at(voxel_centres), [_BODY, *kept_numbers])
            masks[pool,] = mask
        return replace(segmentation, masks=masks)

    def _hinges_among(self, points_by_structure: dict[Structure, Points]) -> dict[str, Points]:
        """By valve, the few points that mark its hinges."""
        valves = {mouth.region for mouth in mouths_of(self._atlas) if mouth.is_valve}
        hinges = {}
        for structure, points in points_by_structure.items():
            if structure[0] in valves and len(points) <= _MOST_VALVE_POINTS:
                hinges[structure[0]] = points
        return hinges

    def _veins_among(self, points_by_structure: dict[Structure, Points]) -> dict[str, Points]:
        """By lid, the points of each vein that has a label of its own."""
        lids = self._atlas.anatomy.openings
        return {structure[0]: points for structure, points in points_by_structure.items() if structure[0] in lids}

    def _ostia_of_veins(self, veins: dict[str, Points], points_by_structure: dict[Structure, Points]) -> list[Ostium]:
        """The middle of the contact between each vein's label and its chamber's."""
        ostia = []
        for lid, vein_points in veins.items():
            pool = self._atlas.anatomy.openings[lid]
            chamber_points = points_by_structure.get((pool,))
            if chamber_points is None or not len(chamber_points) or not len(vein_points):
                continue
            gaps_mm, _ = KDTree(chamber_points).query(vein_points)
            touches = gaps_mm < _CONTACT * radius_of(chamber_points)
            if touches.any():
                ostia.append(Ostium(vein_points[touches].mean(axis=0), pool, region=lid))
        return ostia

    def _ostia_of_holes(self, evidence: Evidence) -> list[Ostium]:
        ostia = []
        for *centre, structure_index in evidence.holes:
            structure = evidence.structures[int(structure_index)]
            if self._has_veins(structure):
                ostia.append(Ostium(np.array(centre), pool=structure[0], is_hole=True))
        return ostia

    def _find_branches(self, segmentation: Segmentation) -> None:
        """Add an ostium for each branch of a chamber's label, and note which samples lie on that branch."""
        samples = self.surfaces.samples
        for index, structure in enumerate(self.surfaces.structures):
            if not self._has_veins(structure):
                continue
            pool = structure[0]
            branches = Branches.of(segmentation.masks[structure], segmentation.grid)
            self._branches[pool] = branches

            in_structure = np.flatnonzero(samples.structure == index)
            numbers = branches.at(samples.points[in_structure]).astype(int)
            on_branch = numbers > _BODY
            self._ostium_of_sample[in_structure[on_branch]] = len(self.ostia) + numbers[on_branch] - 1
            for number, centre in enumerate(branches.ostia, start=1):
                self.ostia.append(Ostium(centre, pool, branch=number))

    def _has_veins(self, structure: Structure) -> bool:
        return any((mouth.pool,) == structure and not mouth.is_valve for mouth in mouths_of(self._atlas))
