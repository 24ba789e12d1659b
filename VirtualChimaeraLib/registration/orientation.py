"""Which way round a subject is, and what the subjects of one source say together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..anatomy.atlas import Atlas
from ..geometry.similarity import mirror_image
from ..inputs.evidence import Evidence
from ..runtime.arrays import Array
from .deformable import COARSE, Deformation
from .landmarks import Landmarks
from .pose import every_way, likely_poses
from .prior import prior_of
from .sites import sites_of

_CONTENDER = 1.25  # a pose whose rigid misfit is within this factor of the best is tried further
_MOST_CONTENDERS = 4
_NOISE = 0.15  # in log misfit: one subject's evidence below this may well point the wrong way
_OSTIA_WEIGHT = 1.0  # in log misfit, for ostia that lie nowhere near the atlas's openings
_SAME_POSE_DEG = 35
_CUSTOM_BONUS = 0.15  # in log misfit, for lying as the rest of the source does
DECISIVE = 0.25


@dataclass(frozen=True, eq=False)
class Guess:
    """One way that a subject may lie."""

    cost: float  # log misfit after a coarse fit
    rotation: Array  # from the subject to the atlas; a reflection when mirrored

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
    def from_json(cls, stored: Mapping[str, Any]) -> "Ballot":
        return cls([Guess(row[0], np.reshape(row[1:], (3, 3))) for row in stored["guesses"]], stored["one_part"])

    def to_json(self) -> dict[str, Any]:
        rows = [np.round([guess.cost, *guess.rotation.ravel()], 4).tolist() for guess in self.guesses]
        return {"guesses": rows, "one_part": self.one_part}


@dataclass(frozen=True)
class Convention:
    """How a source stores its subjects."""

    mirrored: bool
    rotation: list[list[float]] | None  # the pose that most of them share, if there is one
    basis: str = "vote"  # of `mirrored`: vote, header, stated or undecided

    def cost_of(self, guess: Guess) -> float:
        usual = self.rotation is not None and _alike(guess.rotation, np.array(self.rotation))
        return guess.cost - _CUSTOM_BONUS * usual


def coarse_fits(atlas: Atlas, landmarks: Landmarks, convention: Convention | None) -> dict[Guess, Deformation]:
    """Coarse fits from each pose that is in contention, of either handedness."""
    evidence = landmarks.bodies
    shape, sites = prior_of(atlas).mean_points, sites_of(atlas, evidence.structures)
    hands = {hand: likely_poses(shape, sites, evidence.samples, every_way(mirrored=hand)) for hand in (False, True)}
    best = min(poses[0][0] for poses in hands.values())
    starts = []
    for mirrored, poses in hands.items():
        if convention is None:
            limit = _CONTENDER * best
        elif convention.mirrored == mirrored:
            limit = _CONTENDER * poses[0][0]
        else:  # only to notice a subject that is clearly unlike its source
            limit = hands[not mirrored][0][0] / 1.1
        starts += [pose for misfit, pose in poses[:_MOST_CONTENDERS] if misfit <= limit]
    if landmarks.is_lone_atrium:  # its right pose need not be among the best until it has been deformed
        expected = expected_rotation(convention)
        if not any(_alike(pose.rotation, expected) for pose in starts):
            starts.append(likely_poses(shape, sites, evidence.samples, expected[None])[0][1])
    fits = {}
    for pose in starts:
        fit = Deformation(atlas, landmarks, pose).run(COARSE)
        cost = float(np.log(fit.misfit + 1e-6)) + _OSTIA_WEIGHT * landmarks.misfit(fit.points, fit.pose)
        fits[Guess(cost, fit.pose.rotation)] = fit
    return fits


def expected_rotation(convention: Convention | None) -> Array:
    """The pose that a subject's source shares, or else that of a patient who lies as the header says."""
    if convention and convention.rotation is not None:
        return np.array(convention.rotation)
    return mirror_image(np.eye(3)) if convention and convention.mirrored else np.eye(3)


def right_way_up(guesses: Sequence[Guess], convention: Convention) -> tuple[Guess, bool]:
    """A lone atrium's pose, and whether that is certain. It is the expected one, unless that fits far worse."""
    best, expected = min(guesses, key=lambda guess: guess.cost), expected_rotation(convention)
    usual = min((g for g in guesses if _alike(g.rotation, expected)), key=lambda guess: guess.cost, default=None)
    # A source's shared pose rests on several subjects' shapes. A header's is only a hint.
    if usual and usual.cost <= best.cost + (2 * DECISIVE if convention.rotation else _CUSTOM_BONUS):
        return usual, True
    rivals = [guess.cost for guess in guesses if not _alike(guess.rotation, best.rotation)]
    return best, convention.rotation is None and min(rivals, default=np.inf) > best.cost + DECISIVE


def mirror_evidence(guesses: Sequence[Guess]) -> float:
    """Positive when the mirror image fits better; at most ±2·DECISIVE, so that no subject outvotes many."""
    plain, mirrored = (min((g.cost for g in guesses if g.mirrored == hand), default=np.inf) for hand in (False, True))
    return float(np.clip(plain - mirrored, -2 * DECISIVE, 2 * DECISIVE))


def pooled_convention(ballots: Sequence[Ballot], stated: bool | None = None) -> Convention:
    """Ventricles alone are nearly symmetric, and an atrium fits several ways; a whole source is clearer.

    `stated` is the user's word on whether the source is mirrored.
    """
    mirrored, basis = _handedness(ballots) if stated is None else (stated, "stated")
    subjects = [ballot.guesses for ballot in ballots]
    choices = [own for guesses in subjects if (own := [guess for guess in guesses if guess.mirrored == mirrored])]

    def support(rotation: Array) -> float:
        """How many subjects fit in this pose about as well as in their best."""
        regrets = (
            min((g.cost for g in own if _alike(g.rotation, rotation)), default=np.inf) - min(g.cost for g in own)
            for own in choices
        )
        return sum(max(1 - regret / (2 * _CUSTOM_BONUS), 0) for regret in regrets)

    usual = max((guess.rotation for own in choices for guess in own), key=support, default=None)
    shared = usual is not None and support(usual) > max(len(subjects) / 2, 2)
    return Convention(mirrored, usual.round(4).tolist() if shared and usual is not None else None, basis)


def _handedness(ballots: Sequence[Ballot]) -> tuple[bool, str]:
    """Whether the source is mirrored, and on what basis. The shapes decide if they can, and else the headers may."""
    total = sum(mirror_evidence(ballot.guesses) for ballot in ballots)
    if abs(total) > _NOISE * np.sqrt(len(ballots)):
        return total > 0, "vote"
    # A header that puts the organ as a patient lies was written by someone who knew.
    upright = [any(_alike(guess.rotation, np.eye(3)) for guess in ballot.guesses) for ballot in ballots]
    if 2 * sum(upright) > len(ballots):
        return False, "vote"
    # One chamber and its mirror image fit alike, so more subjects would not tell, and little depends on it.
    if all(ballot.one_part for ballot in ballots):
        return False, "header"
    return total > 0, "undecided"


def is_conclusive(ballots: Sequence[Ballot]) -> bool:
    """Whether no further subject need be asked."""
    return abs(sum(mirror_evidence(ballot.guesses) for ballot in ballots)) >= DECISIVE * max(len(ballots), 4)


def _alike(a: Array, b: Array) -> bool:
    return bool((a * b).sum() > 1 + 2 * np.cos(np.radians(_SAME_POSE_DEG)))
