"""The figures that studies and cohorts give for each shape."""

from collections.abc import Iterable
from functools import lru_cache

from ..runtime.arrays import Mask, Points
from .atlas import Atlas
from .gauges import Gauge

_LEAST_OBSERVED = 0.5  # of the vertices of each surface that a measurement rests on
_SIGNIFICANT_DIGITS = 6


class Ruler:
    """All the measurements of one atlas."""

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._gauges = {name: Gauge(atlas.mesh, recipe) for name, recipe in atlas.anatomy.recipes.items()}
        self.names = list(self._gauges)

    def measure(self, points: Points, names: Iterable[str] | None = None) -> dict[str, float]:
        """The named measurements of one shape; by default, all of them."""
        if names is None:
            names = self.names
        centred = points.astype(float) - points.mean(axis=0)
        figures = {}
        for name in names:
            value = self._gauges[name].read(centred)
            figures[name] = float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
        return figures

    def shown_by(self, observed: Mask) -> list[str]:
        """The measurements that rest on what a subject showed. Its fit has the others too, but from the prior.

        A chamber's volume counts as soon as its part does.
        """
        volume_names = self._atlas.anatomy.volume_names
        shown_parts = self._atlas.parts_shown(observed)
        shown_volumes = {volume_names[part] for part in shown_parts if part in volume_names}
        return [name for name in self.names if name in shown_volumes or self._is_observed(name, observed)]

    def _is_observed(self, name: str, observed: Mask) -> bool:
        needs = self._gauges[name].needs
        return all(observed[vertices].mean() >= _LEAST_OBSERVED for vertices in needs)


ruler_of = lru_cache(maxsize=4)(Ruler)
