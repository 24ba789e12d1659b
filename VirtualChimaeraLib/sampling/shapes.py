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
from ..runtime.arrays import Code, Codes, Points, Shapes
from .fixing import FixedParts

_MOST_REPAIR = 0.15  # of the atlas's radius; a shape that must move further is no longer the one that was drawn


@dataclass(frozen=True, eq=False)
class DrawnShape:
    points: Points  # of the atlas's vertices; the shape is valid
    repaired: bool  # whether it had to be untangled
    redraws: int = 0
    covariates: Covariates = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ShapeMaker[Kind: Decoder]:
    """Makes shapes, which place the atlas's V vertices, from parts, which place the layout's N rows."""

    generator: Kind
    compose: Callable[[Points], Points]  # from separate parts to parts that nearly meet

    def welded(self, code: Code, fixed: FixedParts | None = None) -> Points:
        """The shape of a code, not yet proved valid."""
        sketch = self.sketches(code[None], fixed)[0]
        return firmed(self.generator.layout.atlas, sketch)

    def sketches(self, codes: Codes, fixed: FixedParts | None = None) -> Shapes:
        """The shapes of many codes at once, with their walls not yet firmed."""
        if isinstance(self.generator, FreeShapes) and not fixed:
            return self.generator.whole(codes)
        close = closer_of(self.generator.layout)
        shapes = []
        for code in codes:
            parts = self.generator.decode(code[None])[0]
            if fixed:
                fixed.put_into(parts, self.generator)
            if not self.generator.assembled:
                parts = self.compose(parts)
            shapes.append(close(parts))
        return np.array(shapes)

    def joined(self, parts: Points) -> Points:
        """The shape of parts that come from anywhere, not yet proved valid."""
        layout = self.generator.layout
        close = closer_of(layout)
        return firmed(layout.atlas, close(self.compose(parts)))

    def validated(self, points: Points) -> DrawnShape | None:
        """The shape, untangled if need be; None if a small repair cannot make it valid."""
        atlas = self.generator.layout.atlas
        valid = untangler_of(atlas)(points)
        if valid is None:
            return None
        moved_mm = np.abs(valid - points.astype(np.float32)).max()
        if moved_mm > _MOST_REPAIR * atlas.radius_mm:
            return None
        return DrawnShape(valid, repaired=bool(moved_mm))
