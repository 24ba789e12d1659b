"""Which way round a subject is, and what the subjects of one source say together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..anatomy.atlas import Atlas
from ..geometry.similarity import Similarity, mirror_image
from ..inputs.evidence import Evidence
from ..runtime.arrays import Matrix
from .deformable import Deformation
from .landmarks import Landmarks
from .pose import every_way, likely_poses, turned_less_than
from .prior import prior_of
from .sites import sites_of
from .stages import COARSE
from .verdicts import Basis, Convention, StoredBallot

_CONTENDER = 1.25  # a pose whose rigid misfit is within this factor of the best is tried further
_CLEARLY_BETTER = 1.1  # the factor by which a pose must win, if its handedness is not that of its source
_MOST_CONTENDERS = 4  # of each handedness
_SAME_POSE_DEG = 35  # rotations that differ by less count as one way of lying
_LEAST_MISFIT = 1e-6  # keeps the logarithm of a perfect fit finite
_LEAST_IN_VIEW = 0.4  # of the labelled structures' boundaries, for a subject to have a vote
_LEAST_VOTERS = 4  # fewer subjects must give as much evidence as this many, for a vote to end early
_CHANCE_SUPPORT = 2  # so many subjects may lie alike by chance, so a shared pose needs more

# These are differences of cost, which is the logarithm of a misfit.
_NOISE = 0.15  # one subject's evidence below this may well point the wrong way
_OSTIA_WEIGHT = 1.0  # for ostia that lie nowhere near the atlas's openings
_CUSTOM_BONUS = 0.15  # for lying as the rest of the source does
_MOST_REGRET = 2 * _CUSTOM_BONUS  # a subject that fits this much worse in a pose than in its best does not support it
DECISIVE = 0.25  # one subject's evidence above this is believed
_OVERWHELMING = 2 * DECISIVE  # the most that one subject's evidence counts for


@dataclass(frozen=True, eq=False)
class Guess:
    """One way that a subject may lie."""

    cost: float  # log misfit after a coarse fit
    rotation: Matrix  # (3, 3) from the subject to the atlas; a reflection when mirrored

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.rotation) < 0)


@dataclass(frozen=True, eq=False)
class Ballot:
    """What one subject says about its source."""

    guesses: list[Guess]
    one_part: bool

    @classmethod
    def of(cls, atlas: Atlas, evidence: Evidence, guesses: Sequence[Guess]) -> "Ballot":
        parts = {atlas.anatomy.part_of(structure[0]) for structure in evidence.structures}
        return cls(list(guesses), len(parts) == 1)

    @classmethod
    def from_stored(cls, stored: StoredBallot) -> "Ballot":
        guesses = [Guess(cost, np.reshape(entries, (3, 3))) for cost, *entries in stored.guesses]
        return cls(guesses, stored.one_part)

    def stored(self) -> StoredBallot:
        rows = [np.round([guess.cost, *guess.rotation.ravel()], 4).tolist() for guess in self.guesses]
        return StoredBallot(rows, self.one_part)


def cost_within(convention: Convention, guess: Guess) -> float:
    """The guess's cost, which is lower if it lies as the rest of its source does."""
    is_usual = convention.rotation is not None and _alike(guess.rotation, np.array(convention.rotation))
    return guess.cost - _CUSTOM_BONUS if is_usual else guess.cost


def coarse_fits(atlas: Atlas, landmarks: Landmarks, convention: Convention | None) -> dict[Guess, Deformation]:
    """Coarse fits from each pose that is in contention, of either handedness."""
    fits = {}
    for pose in _contending_poses(atlas, landmarks, convention):
        fit = Deformation(atlas, landmarks, pose).run(COARSE)
        surface_cost = float(np.log(fit.misfit + _LEAST_MISFIT))
        ostia_cost = _OSTIA_WEIGHT * landmarks.misfit(fit.points, fit.pose)
        fits[Guess(surface_cost + ostia_cost, fit.pose.rotation)] = fit
    return fits


def is_mere_glimpse(fits: Mapping[Guess, Deformation]) -> bool:
    """Whether the image ends so soon that the shape of what it shows says nothing of its handedness."""
    best = fits[min(fits, key=lambda guess: guess.cost)]
    segmentation = best.evidence.segmentation
    if segmentation is None:
        return False
    sites = best.sites
    is_compact = sites.compact[sites.structure]
    site_points = best.pose.inverse()(best.points[sites.vertex[is_compact]])
    return bool(np.average(segmentation.sees(site_points), weights=sites.areas[is_compact]) < _LEAST_IN_VIEW)


def _contending_poses(atlas: Atlas, landmarks: Landmarks, convention: Convention | None) -> list[Similarity]:
    """The poses that fit well enough rigidly to be worth a coarse fit."""
    shape = prior_of(atlas).mean_points
    sites = sites_of(atlas, landmarks.bodies.structures)
    samples = landmarks.bodies.samples
    rankings = {}
    for mirrored in (False, True):
        rankings[mirrored] = likely_poses(shape, sites, samples, every_way(mirrored=mirrored))
    least_misfits = {mirrored: ranking[0].misfit for mirrored, ranking in rankings.items()}

    poses = []
    for mirrored, ranking in rankings.items():
        if convention is None:
            limit = _CONTENDER * min(least_misfits.values())
        elif convention.mirrored == mirrored:
            limit = _CONTENDER * least_misfits[mirrored]
        else:  # These are tried only to notice a subject that is clearly unlike its source.
            limit = least_misfits[not mirrored] / _CLEARLY_BETTER
        poses += [ranked.pose for ranked in ranking[:_MOST_CONTENDERS] if ranked.misfit <= limit]

    # A lone atrium's right pose need not be among the best until it has been deformed.
    if landmarks.is_lone_atrium:
        expected = expected_rotation(convention)
        if not any(_alike(pose.rotation, expected) for pose in poses):
            from_expected = likely_poses(shape, sites, samples, starts=expected[None])
            poses.append(from_expected[0].pose)
    return poses


def expected_rotation(convention: Convention | None) -> Matrix:
    """The pose that a subject's source shares, or else that of a patient who lies as the header says."""
    if convention is None:
        return np.eye(3)
    if convention.rotation is not None:
        return np.array(convention.rotation)
    if convention.mirrored:
        return mirror_image(np.eye(3))
    return np.eye(3)


def right_way_up(guesses: Sequence[Guess], convention: Convention) -> tuple[Guess, bool]:
    """A lone atrium's pose, and whether that is certain. It is the expected one, unless that fits far worse."""
    best = min(guesses, key=lambda guess: guess.cost)
    has_shared_pose = convention.rotation is not None
    as_expected = _lying_like(guesses, expected_rotation(convention))
    if as_expected:
        usual = min(as_expected, key=lambda guess: guess.cost)
        # A source's shared pose rests on several subjects' shapes. A header's is only a hint.
        allowance = _OVERWHELMING if has_shared_pose else _CUSTOM_BONUS
        if usual.cost <= best.cost + allowance:
            return usual, True

    rivals = [guess for guess in guesses if not _alike(guess.rotation, best.rotation)]
    is_unrivalled = _least_cost(rivals) > best.cost + DECISIVE
    return best, is_unrivalled and not has_shared_pose


def mirror_evidence(guesses: Sequence[Guess]) -> float:
    """Positive when the mirror image fits better. It is capped either way, so that no subject outvotes many."""
    plain_cost = _least_cost(of_handedness(guesses, mirrored=False))
    mirrored_cost = _least_cost(of_handedness(guesses, mirrored=True))
    return float(np.clip(plain_cost - mirrored_cost, -_OVERWHELMING, _OVERWHELMING))


def pooled_convention(ballots: Sequence[Ballot], stated: bool | None = None) -> Convention:
    """Ventricles alone are nearly symmetric, and an atrium fits several ways, but a whole source is clearer.

    `stated` is the user's word on whether the source is mirrored.
    """
    if stated is None:
        mirrored, basis = _handedness(ballots)
    else:
        mirrored = stated
        basis = "stated"
    return Convention(mirrored=mirrored, rotation=_shared_rotation(ballots, mirrored=mirrored), basis=basis)


def _shared_rotation(ballots: Sequence[Ballot], *, mirrored: bool) -> list[list[float]] | None:
    """The rotation of this handedness in which most of the subjects fit well, if there is one."""
    guesses_by_subject = []
    rotations = []
    for ballot in ballots:
        guesses = of_handedness(ballot.guesses, mirrored=mirrored)
        if guesses:
            guesses_by_subject.append(guesses)
            rotations += [guess.rotation for guess in guesses]
    if not rotations:
        return None

    usual = max(rotations, key=lambda rotation: _support(rotation, guesses_by_subject))
    if _support(usual, guesses_by_subject) > max(len(ballots) / 2, _CHANCE_SUPPORT):
        return usual.round(4).tolist()
    return None


def _support(rotation: Matrix, guesses_by_subject: Sequence[Sequence[Guess]]) -> float:
    """How many subjects fit in this pose about as well as in their best."""
    votes = []
    for guesses in guesses_by_subject:
        regret = _least_cost(_lying_like(guesses, rotation)) - _least_cost(guesses)
        votes.append(max(1 - regret / _MOST_REGRET, 0))
    return sum(votes)


def _handedness(ballots: Sequence[Ballot]) -> tuple[bool, Basis]:
    """Whether the source is mirrored, and on what basis. The shapes decide if they can, and else the headers may."""
    total = _total_mirror_evidence(ballots)
    if abs(total) > _NOISE * np.sqrt(len(ballots)):
        return total > 0, "vote"
    # A header that puts the organ as a patient lies was written by someone who knew.
    upright = [ballot for ballot in ballots if _lying_like(ballot.guesses, np.eye(3))]
    if len(upright) > len(ballots) / 2:
        return False, "vote"
    # One chamber and its mirror image fit alike, so more subjects would not tell, and little depends on it.
    if all(ballot.one_part for ballot in ballots):
        return False, "header"
    return total > 0, "undecided"


def is_conclusive(ballots: Sequence[Ballot]) -> bool:
    """Whether no further subject need be asked."""
    needed = DECISIVE * max(len(ballots), _LEAST_VOTERS)
    return abs(_total_mirror_evidence(ballots)) >= needed


def of_handedness(guesses: Sequence[Guess], *, mirrored: bool) -> list[Guess]:
    return [guess for guess in guesses if guess.mirrored == mirrored]


def _total_mirror_evidence(ballots: Sequence[Ballot]) -> float:
    return sum(mirror_evidence(ballot.guesses) for ballot in ballots)


def _lying_like(guesses: Sequence[Guess], rotation: Matrix) -> list[Guess]:
    return [guess for guess in guesses if _alike(guess.rotation, rotation)]


def _least_cost(guesses: Sequence[Guess]) -> float:
    return min((guess.cost for guess in guesses), default=np.inf)


def _alike(first: Matrix, second: Matrix) -> bool:
    return turned_less_than(first, second, _SAME_POSE_DEG)
