"""What a subject shows of its openings and valves, and the surfaces that are left to match without them."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ..anatomy.atlas import Atlas
from ..anatomy.mouths import Mouth, mouths_of
from ..geometry.grid import Grid
from ..geometry.rasterise import enclosed
from ..geometry.similarity import Similarity, radius_of
from ..inputs.branches import Branches
from ..inputs.evidence import Evidence
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Array
from ..runtime.errors import InputError

_CONTACT = 0.08  # of the subject's radius: a vessel's label this near to its chamber's meets it
_MOST_VALVE_POINTS = 16  # more are an outline of the valve, and not the hinges that guide points mark
_EMPTY_SLICE_TRUST = 0.3  # readers differ by a slice
_LONGEST_STUB = 1.5  # as `Branches` measures length
FARTHEST = 0.5  # of the atlas's radius: an ostium that is farther from a mouth is not that mouth


@dataclass(frozen=True, eq=False)
class Ostium:
    centre: Array  # in the subject's space
    pool: str
    region: str = ""  # the lid that its label names, if it has one
    is_hole: bool = False  # in an open surface, where it may be a valve too
    branch: int = 0  # its number among the branches of its pool's label


@dataclass(frozen=True, eq=False)
class Anchor:
    """The mean of some vertices belongs at a point of the subject."""

    vertices: Array
    target: Array  # in the subject's space
    trust: float  # a point that someone marked is surer than the middle of a vein's mouth
    direction: Array | None = None  # the only one in which it holds, if there is one


class Landmarks:
    def __init__(self, atlas: Atlas, evidence: Evidence) -> None:
        self._atlas, samples = atlas, evidence.samples
        points = {own: samples.points[samples.structure == index] for index, own in enumerate(evidence.structures)}
        valves = {mouth.region for mouth in mouths_of(atlas) if mouth.is_valve and not evidence.segmentation}
        self._hinges = {s[0]: own for s, own in points.items() if s[0] in valves and len(own) <= _MOST_VALVE_POINTS}
        vessels = {s[0]: own for s, own in points.items() if s[0] in atlas.anatomy.openings}
        self.surfaces = evidence.without({*self._hinges, *vessels})  # with any branches
        if not self.surfaces.structures:
            raise InputError("it shows veins or valve points, but no chamber. Check that the right labels were chosen.")

        self.ostia = [*self._of_vessels(vessels, points), *self._of_holes(evidence)]
        self._branches: dict[str, Branches] = {}
        self._branch_of_sample = np.full(len(self.surfaces.samples), -1)  # as an index of `ostia`
        if segmentation := self.surfaces.segmentation:
            self._find_branches(segmentation)
        self.bodies = replace(self.surfaces, samples=self.surfaces.samples[self._branch_of_sample < 0])

    def _of_vessels(self, vessels: dict[str, Array], points: dict[tuple[str, ...], Array]) -> list[Ostium]:
        ostia = []
        for lid, own in vessels.items():
            pool = self._atlas.anatomy.openings[lid]
            if len(chamber := points.get((pool,), own[:0])) and len(own):
                near = KDTree(chamber).query(own)[0] < _CONTACT * radius_of(chamber)
                ostia += [Ostium(own[near].mean(axis=0), pool, lid)] if near.any() else []
        return ostia

    def _of_holes(self, evidence: Evidence) -> list[Ostium]:
        holes = ((evidence.structures[int(index)], centre) for *centre, index in evidence.holes)
        return [Ostium(np.array(centre), own[0], is_hole=True) for own, centre in holes if self._has_veins(own)]

    def _has_veins(self, structure: tuple[str, ...]) -> bool:
        return any((mouth.pool,) == structure and not mouth.is_valve for mouth in mouths_of(self._atlas))

    def _find_branches(self, segmentation: Segmentation) -> None:
        samples = self.surfaces.samples
        for index, structure in enumerate(self.surfaces.structures):
            if self._has_veins(structure):
                branches = self._branches[structure[0]] = Branches.of(segmentation.masks[structure], segmentation.grid)
                own = np.flatnonzero(samples.structure == index)
                numbers = branches.at(samples.points[own])
                self._branch_of_sample[own[numbers > 0]] = len(self.ostia) + numbers[numbers > 0].astype(int) - 1
                self.ostia += [Ostium(at, structure[0], branch=n) for n, at in enumerate(branches.ostia, start=1)]

    def pairs(self, points: Array, pose: Similarity) -> dict[int, tuple[Mouth, float]]:
        """By index of `ostia`: its mouth on the placement `points`, and how far off that is, in `FARTHEST`."""
        pairs, farthest_mm = {}, FARTHEST * self._atlas.radius_mm
        for pool in dict.fromkeys(ostium.pool for ostium in self.ostia):
            indices = [index for index, ostium in enumerate(self.ostia) if ostium.pool == pool]
            ostia = [self.ostia[index] for index in indices]
            mouths = [mouth for mouth in (*mouths_of(self._atlas), *_pouches_of(self._atlas)) if mouth.pool == pool]
            centres = np.array([points[mouth.face].mean(axis=0) for mouth in mouths])
            gaps = cdist(pose(np.array([ostium.centre for ostium in ostia])), centres) / farthest_mm
            named = np.array([[ostium.region == mouth.region != "" for mouth in mouths] for ostium in ostia])
            barred = np.array([[_is_barred(ostium, mouth) for mouth in mouths] for ostium in ostia])
            costs = np.where(named, -1, np.where(barred, 1, gaps.clip(max=1) ** 2))
            for row, column in zip(*linear_sum_assignment(costs), strict=True):
                if costs[row, column] < 1:
                    pairs[indices[row]] = mouths[column], float(gaps[row, column])
        return pairs

    def anchors(self, points: Array, pose: Similarity) -> list[Anchor]:
        pairs = self.pairs(points, pose).items()
        anchors = [Anchor(mouth.face, self.ostia[index].centre, 1) for index, (mouth, _) in pairs if mouth.region]
        for valve, hinges in self._hinges.items():
            rims = np.concatenate([mouth.rim for mouth in mouths_of(self._atlas) if mouth.region == valve])
            nearest = cdist(pose(hinges), points[rims]).argmin(axis=1)
            anchors += [Anchor(rims[[index]], hinge, 4) for index, hinge in zip(nearest, hinges, strict=True)]
        return anchors + self._at_empty_slices(pose.inverse()(points))

    def _at_empty_slices(self, points: Array) -> list[Anchor]:
        """A chamber that ends in a stack's last labelled slice hardly reaches the empty one beyond it.

        Readers leave out a slice that lies mostly beyond the inflow valve, so the valve's middle counts at the base.
        """
        segmentation, anchors = self.surfaces.segmentation, list[Anchor]()
        if segmentation is None or (axis := segmentation.slice_axis) is None:
            return anchors
        grid, mesh = segmentation.grid, self._atlas.mesh
        normal, heights = self.surfaces.slice_normals[0], grid.to_indices(points)[:, axis]
        for end, side, empty in ((0, -1, -1), (-1, 1, grid.shape[axis])):
            if not (segmentation.empty_ends[end] and segmentation.cut_ends[axis, end]):
                continue
            for pool in self._atlas.anatomy.chambers.values():
                if (pool,) not in segmentation.masks or not segmentation.masks[pool,].take(end, axis).any():
                    continue
                lining = mesh.vertices_of([pool])
                valves = [mouth.face for mouth in mouths_of(self._atlas) if mouth.pool == pool and mouth.is_valve]
                far = lining[[(side * heights[lining]).argmax()]]
                if valves and side * (heights[valves[0]].mean() - heights[lining].mean()) > 0:
                    far = valves[0]
                if side * (beyond := heights[far].mean() - empty) > 0:
                    target = points[far].mean(axis=0) - beyond * grid.steps[axis]
                    anchors.append(Anchor(far, target, _EMPTY_SLICE_TRUST, normal))
        return anchors

    def misfit(self, points: Array, pose: Similarity) -> float:
        """From 0, where every ostium lies at a mouth, to 1."""
        gaps = [min(gap, 1) for _, gap in self.pairs(points, pose).values()]
        return float(np.mean([*gaps, *[1] * (len(self.ostia) - len(gaps))])) if self.ostia else 0.0

    def trimmed(self, points: Array, pose: Similarity) -> Evidence:
        """The surfaces without their branches, but for those that are the chamber's own."""
        pairs = self.pairs(points, pose)
        kept = [index for index, ostium in enumerate(self.ostia) if self._is_chambers_own(ostium, pairs.get(index))]
        samples = self.surfaces.samples[np.isin(self._branch_of_sample, [-1, *kept])]
        if not (segmentation := self.surfaces.segmentation):
            return self.surfaces
        masks = dict(segmentation.masks)
        for pool, branches in self._branches.items():
            stay = [0, *(self.ostia[index].branch for index in kept if self.ostia[index].pool == pool)]
            if len(stay) <= len(branches.ostia):
                mask = masks[pool,] = masks[pool,].copy()
                mask[mask] = np.isin(branches.at(segmentation.grid.to_space(np.argwhere(mask))), stay)
        return replace(self.surfaces, samples=samples, segmentation=replace(segmentation, masks=masks))

    def _is_chambers_own(self, ostium: Ostium, pair: tuple[Mouth, float] | None) -> bool:
        """A pouch that the atlas has too, or a stub that matches none of its openings."""
        if not ostium.branch:
            return False
        return not pair[0].region if pair else self._branches[ostium.pool].lengths[ostium.branch - 1] < _LONGEST_STUB

    @property
    def is_lone_atrium(self) -> bool:
        """Whether it is one chamber with veins, which fits about as well in several poses."""
        return len(self.bodies.structures) == 1 and self._has_veins(self.bodies.structures[0])


def _is_barred(ostium: Ostium, mouth: Mouth) -> bool:
    return bool(ostium.region) or (mouth.is_valve and not ostium.is_hole) or (ostium.is_hole and not mouth.region)


@lru_cache(maxsize=4)
def _pouches_of(atlas: Atlas) -> list[Mouth]:
    """The atlas's own branches, such as the right atrium's appendage, as mouths without a lid."""
    mesh, pouches = atlas.mesh, []
    for pool in dict.fromkeys(mouth.pool for mouth in mouths_of(atlas) if not mouth.is_valve):
        lining = mesh.vertices_of([pool])
        grid = Grid.around(mesh.points[lining], atlas.radius_mm / 30, 0)
        for centre in Branches.of(enclosed(mesh.points, mesh.boundary([pool]), grid), grid).ostia:
            around = lining[np.linalg.norm(mesh.points[lining] - centre, axis=1).argsort()[: len(lining) // 12]]
            pouches.append(Mouth("", pool, False, around, around))
    return pouches
