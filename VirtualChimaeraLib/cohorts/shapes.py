"""From codes to valid shapes: decode, compose, close, untangle."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..atlas.untangle import untangler_of
from ..composition.closing import closer_of
from ..generators.interface import Generator
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .sampling import SAMPLINGS

_MOST_DRAWS = 20
_MOST_REPAIR = 0.15  # of the atlas's radius; a shape that must move further is no longer the one that was drawn


@dataclass(frozen=True, eq=False)
class Member:
    points: Array  # (V, 3), valid
    repaired: bool  # whether it had to be untangled
    redraws: int = 0


@dataclass(frozen=True, eq=False)
class ShapeMaker:
    generator: Generator
    compose: Callable[[Array], Array]  # (N, 3) separate parts to parts that nearly meet

    def welded(self, code: Array) -> Array:
        """The (V, 3) shape of a code, not yet proved valid."""
        parts = self.generator.decode(code[None])[0]
        return closer_of(self.generator.layout)(parts if self.generator.assembled else self.compose(parts))

    def joined(self, parts: Array) -> Array:
        """Likewise, of parts that come from anywhere."""
        return closer_of(self.generator.layout)(self.compose(parts))

    def validated(self, points: Array) -> Member | None:
        atlas = self.generator.layout.atlas
        valid = untangler_of(atlas)(points)
        if (
            valid is None
            or (moved_mm := np.abs(valid - points.astype(np.float32)).max()) > _MOST_REPAIR * atlas.radius_mm
        ):
            return None
        return Member(valid, bool(moved_mm))

    def draw(self, seed: int, index: int, sampling: str) -> Member:
        """Member `index` of a cohort. It depends on nothing else, so cohorts can be split and extended."""
        rng, size = np.random.default_rng([seed, index]), self.generator.size
        for redraws in range(_MOST_DRAWS):
            if member := self.validated(self.welded(SAMPLINGS[sampling](rng, size))):
                return Member(member.points, member.repaired, redraws)
        raise InputError(
            f"The model gave no valid shape in {_MOST_DRAWS} draws. Check its subjects' fits and train again."
        )
