"""One subject from evidence to a valid, judged fit."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..atlas.atlas import Atlas
from ..atlas.untangle import untangler_of
from ..geometry.mesh import RegionMesh
from ..geometry.similarity import Similarity, mirror_image
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..subjects.evidence import Evidence
from .checks import check_evidence, check_size
from .deformable import FINE, Deformation
from .orientation import DECISIVE, Ballot, Convention, coarse_fits, mirror_evidence, pooled_convention
from .quality import distances_mm, observed_vertices, overlaps

Status = Literal["ok", "review", "failed"]

REVIEW_DICE, REVIEW_WALL_DICE, FAILED_DICE = 0.8, 0.7, 0.5
_REVIEW_DISTANCE = 0.05  # of the fit's radius
_REVIEW_MISFIT = 0.19  # what the coarse fit, which only allows plausible shapes, leaves unexplained
_VESSEL_STRAY, _VESSEL_SLACK = (0.1, 0.022)  # a share of the vessel, plus this share of the atlas's radius cubed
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


def _valid(atlas: Atlas, points: Array, mirrored: bool) -> Array:
    valid = untangler_of(atlas)(mirror_image(points) if mirrored else points)
    if valid is None:
        raise InputError("the atlas cannot take this shape and stay valid. Check its labels.")
    return mirror_image(valid) if mirrored else valid


def adopt(atlas: Atlas, points: Array, observed: Array) -> Fit:
    """The fit of a mesh that is on the atlas already."""
    mirrored = sum(atlas.mesh.moved_to(points).volumes_ml().values()) < 0
    fit = Fit(_valid(atlas, points, mirrored), observed, mirrored)
    check_size(float(Similarity.between(atlas.mesh.points, fit.unmirrored).scale))
    moved_mm = np.linalg.norm(fit.points - points, axis=1)
    if moved_mm.max() > _REVIEW_DISTANCE * atlas.radius_mm:
        reason = f"it was not valid, and vertices moved by up to {moved_mm.max():.1f} mm to make it so"
        return Fit(fit.points, observed, mirrored, {"distance_mm": float(moved_mm.mean())}, "review", reason)
    return Fit(fit.points, observed, mirrored, {"distance_mm": float(moved_mm.mean())})


def fit_evidence(atlas: Atlas, evidence: Evidence, convention: Convention | None = None) -> Fit:
    """`convention` is what the subject's source is known to do; without it the subject speaks for itself."""
    check_evidence(atlas, evidence)
    candidates = coarse_fits(atlas, evidence, convention)
    guesses, doubts = list(candidates), []
    usual = convention or pooled_convention([Ballot.of(atlas, evidence, guesses)])
    mirrored = usual.mirrored
    if mirror_evidence(guesses) * (-1 if mirrored else 1) > DECISIVE:
        mirrored = not mirrored
        doubts.append("it is a mirror image of the others in its source (situs inversus, or a flipped header)")
    deformation = candidates[min((guess for guess in guesses if guess.mirrored == mirrored), key=usual.cost_of)]
    if deformation.misfit > _REVIEW_MISFIT:
        doubts.append("its parts are not shaped or arranged like the atlas's")
    deformation.run(FINE)
    points = _valid(atlas, deformation.pose.inverse()(deformation.points), mirrored)
    return _judged(atlas, evidence, deformation, Fit(points, np.zeros(0), mirrored), doubts)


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
        dice, within = overlaps(mesh, evidence.segmentation.shifted(shifts[:-1]), anatomy)
        figures["dice"] = float(np.mean(list(dice.values())))
        figures |= {f"dice_{name}": value for name, value in dice.items()}
        for name, value in dice.items():
            if value < (REVIEW_DICE if name in anatomy.pools else REVIEW_WALL_DICE):
                faults.append(f"{name} fits poorly (Dice {value:.2f})")
        for name, share in within.items():
            if 1 - share > _VESSEL_STRAY + _VESSEL_SLACK * atlas.radius_mm**3 / (1000 * usual_ml[name]):
                faults.append(f"{name} does not leave the organ where the atlas's does")
    for region in anatomy.chambers.values():
        if volumes_ml[region] < _REVIEW_SHRINKAGE * usual_ml[region] * size**3:
            faults.append(f"there is hardly room for {region}")
    if len(evidence.slice_normals):
        figures["largest_slice_shift_mm"] = float(np.linalg.norm(shifts, axis=1).max())
    observed = observed_vertices(fit.points, evidence, sites, shifts, radius_mm)
    reasons = faults + doubts
    status: Status = "failed" if min(dice.values(), default=1) < FAILED_DICE else "review" if reasons else "ok"
    return Fit(fit.points, observed, fit.mirrored, figures, status, "; ".join(reasons))
