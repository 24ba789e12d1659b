"""What a study keeps of registration's verdicts on its fits and its sources. Nothing heavy is imported here."""

from dataclasses import dataclass
from typing import Literal

from ..runtime.records import optional

type Status = Literal["ok", "review", "failed"]  # of a fit
type Basis = Literal["vote", "header", "stated", "undecided"]


@dataclass(frozen=True)
class Convention:
    """How a source stores its subjects."""

    mirrored: bool
    rotation: list[list[float]] | None  # the pose that most of them share, if there is one
    basis: Basis | None = optional()  # of `mirrored`; format 1 did not say


@dataclass(frozen=True)
class StoredBallot:
    """What one subject says about its source."""

    guesses: list[list[float]]  # each is a cost, followed by the nine entries of a rotation
    one_part: bool

    @property
    def is_well_formed(self) -> bool:
        return {len(guess) for guess in self.guesses} == {10}
