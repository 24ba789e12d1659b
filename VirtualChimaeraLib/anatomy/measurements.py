"""The figures that studies and cohorts give for each shape."""

from collections.abc import Iterable
from functools import lru_cache

from ..runtime.arrays import Array
from .atlas import Atlas
from .gauges import KINDS

_LEAST_OBSERVED = 0.5


class Ruler:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._gauges = {name: KINDS[kind](atlas.mesh, *rest) for name, (kind, *rest) in atlas.anatomy.recipes.items()}
        self.names = list(self._gauges)

    def measure(self, points: Array, names: Iterable[str] | None = None) -> dict[str, float]:
        centred = points.astype(float) - points.mean(axis=0)
        return {
            name: float(f"{self._gauges[name].read(centred):.6g}") for name in (self.names if names is None else names)
        }

    def shown_by(self, observed: Array) -> list[str]:
        """The measurements that rest on what a subject showed. Its fit has the others too, but from the prior."""
        volumes = set(map(self._atlas.anatomy.volume_names.get, self._atlas.parts_shown(observed)))
        return [
            name
            for name, gauge in self._gauges.items()
            if name in volumes or all(observed[own].mean() >= _LEAST_OBSERVED for own in gauge.needs)
        ]


ruler_of = lru_cache(maxsize=4)(Ruler)
