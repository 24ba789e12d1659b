"""Two measurements of the cohort, plotted beside the real subjects'. A click on a point shows that heart."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from VirtualChimaeraLib.frontend import measurement_words, unknown_name

from .later import call_later
from .results import Results
from .scene import plots
from .settings import Settings
from .viewer import Viewer

_REACH_PIXELS = 12  # of a click

type Figures = Mapping[str, Mapping[str, float]]  # by id, and then by measurement


class Scatter:
    """It follows the settings, so that it always shows the current cohort, study and heart."""

    def __init__(self, settings: Settings, results: Results, viewer: Viewer) -> None:
        self._settings = settings
        self._results = results
        self._viewer = viewer
        self._drawn: object = None
        self._targets: list[tuple[Callable[[str], Any], Figures]] = []
        self._stop_listening: Callable[[], None] = lambda: None

    @property
    def measurements(self) -> list[str]:
        cohort = self._results.cohort
        return [] if cohort is None else list(next(iter(cohort.measurements.values()), {}))

    def show(self, across: str | None = None, up: str | None = None) -> Any:
        self._results.require_cohort()
        known = self.measurements
        axes = [across or known[0], up or known[min(1, len(known) - 1)]]
        for name in axes:
            if name not in known:
                raise unknown_name(name, "a measurement", known)
        self._drawn = None
        self._settings.update(plotted=axes)
        chart = plots.scatter_chart()
        plots.put_on_view(chart)
        self._stop_listening()
        self._stop_listening = plots.listen_for_clicks(chart, self._show_nearest)
        return chart

    def hide(self) -> None:
        self.close()
        plots.take_off_view()
        self._settings.plotted = []

    def close(self) -> None:
        self._stop_listening()
        self._stop_listening = lambda: None

    def refresh(self) -> None:
        cohort = self._results.cohort
        study = self._results.study
        axes = self._settings.plotted
        if cohort is None or not axes or not set(axes) <= set(self.measurements):
            return
        if self._drawn != (cohort, study, axes):
            self._drawn = (cohort, study, axes)
            subjects = {} if study is None else {subject.id: subject.figures for subject in study.usable()}
            shown_subjects = {name: figures for name, figures in subjects.items() if set(axes) <= set(figures)}
            self._targets = [(self._show_heart, cohort.measurements), (self._viewer.show_fit, shown_subjects)]
            plots.set_axes(*map(measurement_words, axes))
            plots.set_points(plots.COHORT, _("Cohort"), self._points(cohort.measurements))
            plots.set_points(plots.SUBJECTS, _("Real subjects"), self._points(shown_subjects))
        heart_id = cohort.ids[min(self._settings.heart, len(cohort) - 1)]
        plots.set_points(plots.SHOWN, _("Shown"), self._points({heart_id: cohort.measurements[heart_id]}))

    def _points(self, figures: Figures) -> dict[str, list[float]]:
        return {name: [values[axis] for axis in self._settings.plotted] for name, values in figures.items()}

    def _show_heart(self, heart_id: str) -> None:
        self._viewer.show(heart=heart_id)

    def _show_nearest(self, clicked: np.ndarray, pixels_per_unit: np.ndarray) -> None:
        candidates = []
        for show, figures in self._targets:
            for name, point in self._points(figures).items():
                candidates.append((float(np.linalg.norm((point - clicked) * pixels_per_unit)), show, name))
        gap_pixels, show, name = min(candidates, key=lambda candidate: candidate[0])
        if gap_pixels <= _REACH_PIXELS:
            call_later(0, lambda: show(name))  # once the plot has finished with the click
