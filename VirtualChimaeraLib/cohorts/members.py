"""Drawing the members of one stratum."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.similarity import Similarity
from ..metrics.measurements import ruler_of
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .population import Population
from .sampling import SAMPLINGS
from .shapes import Member, ShapeMaker
from .steering import Steering

_MOST_DRAWS = 30


@dataclass(frozen=True, eq=False)
class FixedParts:
    """Rows of the layout that every member takes from one subject."""

    rows: Array
    points: Array


class Drawer:
    def __init__(
        self,
        maker: ShapeMaker,
        population: Population | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        fixed: FixedParts | None = None,
    ) -> None:
        generator = maker.generator
        self._maker, self._fixed, self._names = maker, fixed, list(bounds or ())
        self._population = population or Population.whole(generator.size)
        if fixed:
            self._population = self._population.given(generator, fixed.rows, fixed.points)
        self._ruler = ruler_of(generator.layout.atlas)
        self.steering = Steering(lambda u: self._values(self._shape(u)), generator.size, bounds) if bounds else None

    def _shape(self, coordinates: Array) -> Array:
        code, generator = self._population.mean + coordinates @ self._population.factor, self._maker.generator
        parts = generator.decode(code[None])[0]
        if fixed := self._fixed:
            for span in [slice(0, len(parts))] if generator.assembled else generator.layout.rows.values():
                if (own := (fixed.rows >= span.start) & (fixed.rows < span.stop)).any():
                    rows, points = fixed.rows[own], fixed.points[own]
                    parts[rows] = Similarity.between(points, parts[rows], rigid=True)(points)
        return self._maker.finished(parts)

    def _values(self, points: Array) -> Array:
        return np.array(list(self._ruler.measure(points, self._names).values()))

    def draw(self, seed: int, index: int, sampling: str) -> Member:
        """Member `index` of a cohort. It depends on no other, so cohorts can be split and extended."""
        rng, size = np.random.default_rng([seed, index]), self._maker.generator.size
        for redraws in range(_MOST_DRAWS):
            coordinates = SAMPLINGS[sampling](seed + redraws, index, rng, size)
            if self.steering:
                coordinates = self.steering.steered(coordinates, rng)
            member = self._maker.validated(self._shape(coordinates))
            if member and (not self.steering or self.steering.accepts(self._values(member.points))):
                return replace(member, redraws=redraws)
        raise InputError(
            f"No valid heart met the request in {_MOST_DRAWS} draws. Widen its ranges, or train on more subjects."
        )
