"""From codes to valid shapes: decode, compose, close, firm, untangle."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..anatomy.untangle import untangler_of
from ..inputs.covariates import Covariates
from ..models.composition.closing import closer_of
from ..models.composition.firming import firmed
from ..models.interface import Decoder
from ..models.linear.free import FreeShapes
from ..runtime.arrays import Array
from .fixing import FixedParts

_MOST_REPAIR = 0.15  # of the atlas's radius; a shape that must move further is no longer the one that was drawn


@dataclass(frozen=True, eq=False)
class DrawnShape:
    points: Array  # (V, 3), valid
    repaired: bool  # whether it had to be untangled
    redraws: int = 0
    covariates: Covariates = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ShapeMaker[Kind: Decoder]:
    generator: Kind
    compose: Callable[[Array], Array]  # (N, 3) separate parts to parts that nearly meet

    def welded(self, code: Array, fixed: FixedParts | None = None) -> Array:
        """The (V, 3) shape of a code, not yet proved valid."""
        return firmed(self.generator.layout.atlas, self.sketches(code[None], fixed)[0])

    def sketches(self, codes: Array, fixed: FixedParts | None = None) -> Array:
        """The (B, V, 3) shapes of many codes at once, with their walls not yet firmed."""
        if isinstance(self.generator, FreeShapes) and not fixed:
            return self.generator.whole(codes)
        shapes = []
        for code in codes:
            parts = self.generator.decode(code[None])[0]
            if fixed:
                fixed.put_into(parts, self.generator)
            shapes.append(closer_of(self.generator.layout)(parts if self.generator.assembled else self.compose(parts)))
        return np.array(shapes)

    def joined(self, parts: Array) -> Array:
        """The (V, 3) shape of (N, 3) parts that come from anywhere, not yet proved valid."""
        layout = self.generator.layout
        return firmed(layout.atlas, closer_of(layout)(self.compose(parts)))

    def validated(self, points: Array) -> DrawnShape | None:
        atlas = self.generator.layout.atlas
        valid = untangler_of(atlas)(points)
        if (
            valid is None
            or (moved_mm := np.abs(valid - points.astype(np.float32)).max()) > _MOST_REPAIR * atlas.radius_mm
        ):
            return None
        return DrawnShape(valid, bool(moved_mm))
