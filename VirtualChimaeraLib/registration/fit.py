"""One subject from evidence to a valid, judged fit."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.description import Anatomy
from ..anatomy.mouths import mouths_of
from ..anatomy.untangle import untangler_of
from ..geometry.mesh import RegionMesh
from ..geometry.similarity import Similarity, mirror_image
from ..inputs.evidence import Evidence
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .checks import check_evidence, check_size
from .connections import misconnected
from .deformable import FINE, Deformation
from .landmarks import Landmarks
from .orientation import DECISIVE, Ballot, Convention, coarse_fits, mirror_evidence, pooled_convention, right_way_up
from .quality import distances_mm, labelled_figures, observed_vertices, overlaps

Status = Literal["ok", "review", "failed"]

REVIEW_DICE, REVIEW_WALL_DICE, FAILED_DICE = 0.8, 0.7, 0.5
_REVIEW_DISTANCE = 0.05  # of the fit's radius
_REVIEW_MISFIT = 0.17  # what the coarse fit, which only allows plausible shapes, leaves unexplained
_VESSEL_STRAY, _VESSEL_SLACK = (0.1, 0.022)  # a share of the vessel, plus this share of the atlas's radius cubed
_REVIEW_EXTRAPOLATED = 1 / 3
_THICKEST = 0.09  # of the fit's radius: thicker slices do not show where an annulus is
_REVIEW_SHRINKAGE = 0.15  # of a chamber, against the rest of the organ


@dataclass(frozen=True, eq=False)
class Fit:
    points: Array  # (V, 3) where the subject's input lies
    observed: Array  # (V,)
    mirrored: bool
    figures: dict[str, float] = field(default_factory=dict)
    status: Status = "ok"
    reason: str = ""

    def mesh(self, atlas: Atlas) -> RegionMesh:
        return atlas.placed(self.unmirrored, mirrored=self.mirrored, observed=self.observed.astype(np.uint8))

    @property
    def unmirrored(self) -> Array:
        return mirror_image(self.points) if self.mirrored else self.points


def _valid(atlas: Atlas, points: Array, mirrored: bool, *, plausible: bool = True) -> Array:
    valid = untangler_of(atlas)(mirror_image(points) if mirrored else points, plausible=plausible, strict=True)
    if valid is None:
        raise InputError("the atlas cannot take this shape and stay valid. Check its labels.")
    return mirror_image(valid) if mirrored else valid


def adopt(atlas: Atlas, points: Array, observed: Array) -> Fit:
    """The fit of a mesh that is on the atlas already."""
    mirrored = sum(atlas.mesh.moved_to(points).volumes_ml().values()) < 0
    fit = Fit(_valid(atlas, points, mirrored, plausible=False), observed, mirrored)
    check_size(float(Similarity.between(atlas.mesh.points, fit.unmirrored).scale))
    moved_mm = np.linalg.norm(fit.points - points, axis=1)
    if moved_mm.max() > _REVIEW_DISTANCE * atlas.radius_mm:
        reason = f"it was not valid, and vertices moved by up to {moved_mm.max():.1f} mm to make it so"
        return Fit(fit.points, observed, mirrored, {"distance_mm": float(moved_mm.mean())}, "review", reason)
    return Fit(fit.points, observed, mirrored, {"distance_mm": float(moved_mm.mean())})


def fit_evidence(atlas: Atlas, evidence: Evidence, convention: Convention | None = None) -> Fit:
    """`convention` is what the subject's source is known to do; without it the subject speaks for itself."""
    landmarks = Landmarks(atlas, evidence)
    check_evidence(atlas, landmarks.bodies)
    candidates = coarse_fits(atlas, landmarks, convention)
    guesses, doubts = list(candidates), []
    usual = convention or pooled_convention([Ballot.of(atlas, landmarks.bodies, guesses)])
    mirrored = usual.mirrored
    if mirror_evidence(guesses) * (-1 if mirrored else 1) > DECISIVE:
        mirrored = not mirrored
        doubts.append("it is a mirror image of the others in its source (situs inversus, or a flipped header)")
    guesses = [guess for guess in guesses if guess.mirrored == mirrored]
    chosen, is_certain = (
        right_way_up(guesses, usual) if landmarks.is_lone_atrium else (min(guesses, key=usual.cost_of), True)
    )
    if not is_certain:
        doubts.append("it is unclear which way up this lone atrium is")
    deformation = candidates[chosen]
    if deformation.misfit > _REVIEW_MISFIT:
        doubts.append("its parts are not shaped or arranged like the atlas's")
    deformation.trim()
    deformation.run(FINE)
    points = _valid(atlas, deformation.pose.inverse()(deformation.points), mirrored)
    return _judged(atlas, deformation.evidence, deformation, Fit(points, np.zeros(0), mirrored), doubts)


def _judged(atlas: Atlas, evidence: Evidence, deformation: Deformation, fit: Fit, doubts: list[str]) -> Fit:
    mesh, anatomy, sites, shifts = fit.mesh(atlas), atlas.anatomy, deformation.sites, deformation.slice_shifts
    size = float(1 / deformation.pose.scale)
    radius_mm, usual_ml, volumes_ml = size * atlas.radius_mm, atlas.mesh.volumes_ml(), mesh.volumes_ml()
    distances = distances_mm(mesh, evidence, sites, shifts)
    figures = {"distance_mm": float(np.concatenate(list(distances.values())).mean())}
    faults, dice = [], dict[str, float]()
    if evidence.segmentation is None:
        limit_mm = _REVIEW_DISTANCE * radius_mm
        faults += [
            f"{name} is {d.mean():.1f} mm off" for name, d in distances.items() if len(d) > 20 and d.mean() > limit_mm
        ]
    else:
        dice, within, in_view_ml = overlaps(mesh, evidence.segmentation.shifted(shifts[:-1]), anatomy)
        figures["dice"] = float(np.mean(list(dice.values())))
        figures |= {f"dice_{name}": value for name, value in dice.items()}
        for name, value in dice.items():
            if value < (REVIEW_DICE if name in anatomy.pools else REVIEW_WALL_DICE):
                faults.append(f"{name} fits poorly (Dice {value:.2f})")
        for name, share in within.items():
            if 1 - share > _VESSEL_STRAY + _VESSEL_SLACK * atlas.radius_mm**3 / (1000 * usual_ml[name]):
                faults.append(f"{name} does not leave the organ where the atlas's does")
        shares, unseen = _extrapolated(anatomy, evidence.segmentation, volumes_ml, in_view_ml)
        figures |= (
            labelled_figures(deformation.landmarks.surfaces.segmentation or evidence.segmentation, anatomy) | shares
        )
        faults += [*unseen, *misconnected(atlas, evidence.segmentation, size)]
    for region in anatomy.chambers.values():
        if volumes_ml[region] < _REVIEW_SHRINKAGE * usual_ml[region] * size**3:
            faults.append(f"there is hardly room for {region}")
    if len(evidence.slice_normals):
        figures["largest_slice_shift_mm"] = float(np.linalg.norm(shifts, axis=1).max())
    observed = observed_vertices(fit.points, evidence, sites, shifts, radius_mm)
    if (
        (stack := evidence.segmentation)
        and stack.slice_axis is not None
        and stack.grid.spacing_mm.max() > _THICKEST * radius_mm
    ):
        for mouth in mouths_of(atlas):
            observed[mouth.rim] &= not mouth.is_valve
    reasons = faults + doubts
    status: Status = "failed" if min(dice.values(), default=1) < FAILED_DICE else "review" if reasons else "ok"
    return Fit(fit.points, observed, fit.mirrored, figures, status, "; ".join(reasons))


def _extrapolated(
    anatomy: Anatomy, segmentation: Segmentation, volumes_ml: dict[str, float], in_view_ml: dict[str, float]
) -> tuple[dict[str, float], list[str]]:
    """The share of each labelled chamber that lies out of view; and a fault, if too much is the prior's guess."""
    pools = {part: pool for part, pool in anatomy.chambers.items() if pool in in_view_ml}
    is_cut = bool(segmentation.cut_ends.any())
    shares = {part: max(float(1 - in_view_ml[pool] / volumes_ml[pool]), 0) * is_cut for part, pool in pools.items()}
    figures = {f"{part}_extrapolated_share": float(share) for part, share in shares.items()}
    if not pools:
        return figures, []
    # The first chamber anchors the others, so it counts alone too.
    first, overall = (
        next(iter(pools)),
        np.average(list(shares.values()), weights=[volumes_ml[p] for p in pools.values()]),
    )
    name, share = max((pools[first], shares[first]), ("its chambers", float(overall)), key=lambda pair: pair[1])
    return figures, [f"{share:.0%} of {name} lies beyond the labels, and is a guess"] * (share > _REVIEW_EXTRAPOLATED)
