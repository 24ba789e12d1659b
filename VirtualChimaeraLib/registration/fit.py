"""One subject from evidence to a valid, judged fit."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.untangle import untangler_of
from ..geometry.mesh import RegionMesh
from ..geometry.similarity import Similarity, mirror_image
from ..inputs.evidence import Evidence
from ..runtime.arrays import Mask, Points
from ..runtime.errors import InputError
from .deformable import Deformation
from .landmarks import Landmarks
from .orientation import (
    DECISIVE,
    Ballot,
    coarse_fits,
    cost_within,
    is_mere_glimpse,
    mirror_evidence,
    of_handedness,
    pooled_convention,
    right_way_up,
)
from .review import REVIEW_DISTANCE, Review
from .rivals import likelier_labels
from .screening import check_size, screen
from .stages import FINE
from .verdicts import Convention, Status

_REVIEW_MISFIT = 0.17  # what the coarse fit, which only allows plausible shapes, leaves unexplained


@dataclass(frozen=True, eq=False)
class Fit:
    """The atlas's vertices on one subject, and how far they can be trusted."""

    points: Points  # where the subject's input lies
    observed: Mask  # the vertices that the subject showed
    mirrored: bool
    figures: dict[str, float] = field(default_factory=dict)
    status: Status = "ok"
    reason: str = ""

    def mesh(self, atlas: Atlas) -> RegionMesh:
        return atlas.placed(self.unmirrored, mirrored=self.mirrored, observed=self.observed.astype(np.uint8))

    @property
    def unmirrored(self) -> Points:
        return mirror_image(self.points) if self.mirrored else self.points


def fit_evidence(atlas: Atlas, evidence: Evidence, convention: Convention | None = None) -> Fit:
    """Find the subject's pose, deform the atlas onto it, make the result valid, and judge it.

    `convention` is what the subject's source is known to do. Without it, the subject speaks for itself.
    """
    landmarks = Landmarks(atlas, evidence)
    doubts = screen(atlas, landmarks.bodies)
    start = _best_coarse_fit(atlas, landmarks, convention)

    deformation = start.deformation
    deformation.trim()
    deformation.run(FINE)
    in_subject_space = deformation.pose.inverse()(deformation.points)
    points = _made_valid(atlas, in_subject_space, mirrored=start.mirrored, plausible=True)

    unjudged = Fit(points, observed=np.zeros(0), mirrored=start.mirrored)
    review = Review(atlas, deformation, unjudged.mesh(atlas), [*doubts, *start.doubts])
    return replace(
        unjudged,
        observed=review.observed(points),
        figures=review.figures,
        status=review.status,
        reason="; ".join(review.reasons),
    )


def adopt(atlas: Atlas, points: Points, observed: Mask) -> Fit:
    """The fit of a mesh that is on the atlas already."""
    signed_volumes_ml = atlas.mesh.moved_to(points).volumes_ml()
    mirrored = sum(signed_volumes_ml.values()) < 0
    valid_points = _made_valid(atlas, points, mirrored=mirrored, plausible=False)
    moved_mm = np.linalg.norm(valid_points - points, axis=1)
    fit = Fit(valid_points, observed, mirrored, figures={"distance_mm": float(moved_mm.mean())})

    from_atlas = Similarity.between(atlas.mesh.points, fit.unmirrored)
    check_size(float(from_atlas.scale))
    if moved_mm.max() > REVIEW_DISTANCE * atlas.radius_mm:
        reason = f"it was not valid, and vertices moved by up to {moved_mm.max():.1f} mm to make it so"
        return replace(fit, status="review", reason=reason)
    return fit


@dataclass(frozen=True, eq=False)
class _Start:
    """The coarse fit that the fine stages go on from."""

    deformation: Deformation
    mirrored: bool
    doubts: list[str]  # reasons for a person to look at the result


def _best_coarse_fit(atlas: Atlas, landmarks: Landmarks, convention: Convention | None) -> _Start:
    deformations = coarse_fits(atlas, landmarks, convention)
    is_glimpse = is_mere_glimpse(deformations)
    if convention is None and is_glimpse:
        convention = Convention(mirrored=False, rotation=None, basis="header")
        deformations = coarse_fits(atlas, landmarks, convention)
    guesses = list(deformations)
    if convention is None:
        convention = pooled_convention([Ballot.of(atlas, landmarks.bodies, guesses)])

    doubts = []
    mirrored = convention.mirrored
    for_mirroring = mirror_evidence(guesses)
    against_source = -for_mirroring if mirrored else for_mirroring
    if against_source > DECISIVE and not is_glimpse:
        mirrored = not mirrored
        doubts.append("it is a mirror image of the others in its source (situs inversus, or a flipped header)")

    guesses = of_handedness(guesses, mirrored=mirrored)
    if landmarks.is_lone_atrium:
        chosen, is_certain = right_way_up(guesses, convention)
        if not is_certain:
            doubts.append("it is unclear which way up this lone atrium is")
    else:
        chosen = min(guesses, key=lambda guess: cost_within(convention, guess))

    deformation = deformations[chosen]
    if deformation.misfit > _REVIEW_MISFIT:
        doubts.append("its parts are not shaped or arranged like the atlas's")
    least_misfit = min(fit.misfit for fit in deformations.values())
    if not is_glimpse and (doubt := likelier_labels(atlas, landmarks, least_misfit)):
        doubts.append(doubt)
    return _Start(deformation, mirrored, doubts)


def _made_valid(atlas: Atlas, points: Points, *, mirrored: bool, plausible: bool) -> Points:
    """The untangler knows only the atlas's handedness, so a mirror image is turned round for it and then back."""
    unmirrored = mirror_image(points) if mirrored else points
    untangle = untangler_of(atlas)
    valid = untangle(unmirrored, plausible=plausible, strict=True)
    if valid is None:
        raise InputError("the atlas cannot take this shape and stay valid. Check its labels.")
    return mirror_image(valid) if mirrored else valid
