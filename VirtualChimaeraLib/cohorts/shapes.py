"""From codes to valid shapes: decode, compose, close, untangle."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..atlas.untangle import untangler_of
from ..composition.closing import closer_of
from ..generators.interface import Generator
from ..runtime.arrays import Array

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
        return self.finished(self.generator.decode(code[None])[0])

    def finished(self, parts: Array) -> Array:
        """Likewise, of the generator's (N, 3) parts."""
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
