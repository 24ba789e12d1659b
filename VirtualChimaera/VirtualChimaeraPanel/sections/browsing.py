"""Hearts, second half: stepping through the cohort, plotting it and placing it."""

from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib import Cohort
from VirtualChimaeraLib.frontend import measurement_words

from ..cohorts import REPORT_FILE
from ..viewer import MOST_SIDE_BY_SIDE
from .section import Section, unless

_SIGNIFICANT_DIGITS = 4


class BrowsingSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        ui.sideBySideSpin.maximum = MOST_SIDE_BY_SIDE
        self.on(ui.heartSlider, "valueChanged(int)", self._show_slid_to)
        self.on_row_chosen(ui.heartsTable, self._show_chosen)
        self.on(ui.sideBySideSpin, "valueChanged(int)", self._show_side_by_side)

        self.on_click(ui.plotButton, self._plot)
        self.on(ui.plotXCombo, "activated(int)", self._plot)
        self.on(ui.plotYCombo, "activated(int)", self._plot)
        self.on_click(ui.evaluateButton, partial(self.logic.evaluate, wait=False))
        self.on_click(ui.openReportButton, self._open_report)

        ui.volumeSelector.setMRMLScene(slicer.mrmlScene)
        self.on(ui.volumeSelector, "currentNodeIDChanged(QString)", self._place_over_volume)
        self.on(ui.overSubjectCombo, "activated(int)", self._place_over_subject)
        self.on_click(ui.toSegmentationButton, self._convert)

    def _show_slid_to(self) -> None:
        self.logic.show(heart=self.ui.heartSlider.value)

    def _show_chosen(self, heart_id: str) -> None:
        if self.logic.shown_heart != heart_id:
            self.logic.show(heart=heart_id)

    def _show_side_by_side(self) -> None:
        self.logic.show(heart=self.settings.heart, count=self.ui.sideBySideSpin.value)

    def _plot(self) -> None:
        if self.ui.plotButton.checked:
            self.logic.plot(self.chosen(self.ui.plotXCombo), self.chosen(self.ui.plotYCombo))
        else:
            self.logic.hide_plot()

    def _open_report(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(self._report_file()))

    def _report_file(self) -> str:
        """A scene may come from anyone, and the system would run a program that it named here."""
        file = Path(self.settings.report)
        is_report = file.name == REPORT_FILE and file.is_file()
        return str(file) if is_report else ""

    def _place_over_volume(self) -> None:
        volume = self.ui.volumeSelector.currentNode()
        is_changing = volume is not None or bool(self.settings.over_point)
        # The selector also changes as a scene is loaded or closed.
        if is_changing and self.logic.cohort is not None and not slicer.mrmlScene.IsBatchProcessing():
            self.logic.place_over(volume)

    def _place_over_subject(self) -> None:
        self.logic.place_over(self.chosen(self.ui.overSubjectCombo) or None)

    def _convert(self) -> None:
        self.logic.to_segmentation(reference=self.ui.volumeSelector.currentNode())

    def show_state(self) -> None:
        self.ui.browser.visible = bool(self.settings.cohort)
        self._show_hearts()
        self._show_plotting()
        self._show_placing()

    @property
    def _nothing_to_show(self) -> str:
        if self.settings.cohort:
            return unless(not self.no_cohort, _("The cohort's folder is missing. Open it where it is now."))
        return self.no_cohort

    def _show_hearts(self) -> None:
        ui = self.ui
        settings = self.settings
        cohort = self.logic.cohort
        if self.is_new("cohort", cohort):
            self._fill_table(cohort)
        ui.heartSlider.value = settings.heart
        ui.sideBySideSpin.value = settings.side_by_side
        ui.heartLabel.text = "" if cohort is None else f"{settings.heart + 1} / {len(cohort)}"
        self.highlight(ui.heartsTable, self.logic.shown_heart)
        for control in (ui.heartSlider, ui.sideBySideSpin, ui.toSegmentationButton, ui.plotButton):
            self.enable(control, self._nothing_to_show)

    def _fill_table(self, cohort: Cohort | None) -> None:
        cells_by_heart = {} if cohort is None else _cells_by_heart(cohort)
        first_cells: dict[str, Any] = next(iter(cells_by_heart.values()), {})
        rows = [(heart_id, *cells.values()) for heart_id, cells in cells_by_heart.items()]
        self.fill(self.ui.heartsTable, [_("Heart"), *map(measurement_words, first_cells)], rows, sortable=True)
        self.ui.heartSlider.maximum = max(len(rows) - 1, 0)

    def _show_plotting(self) -> None:
        ui = self.ui
        plotted = self.settings.plotted
        ui.plotButton.checked = bool(plotted)
        ui.plotAxes.visible = bool(plotted)
        names = self.logic.plottable if plotted else []
        for index, combo in enumerate((ui.plotXCombo, ui.plotYCombo)):
            self.offer(combo, {name: measurement_words(name) for name in names})
            self.select(combo, plotted[index] if plotted else "")
        self.enable(ui.evaluateButton, self.busy, self.no_cohort, self.no_study)
        self.enable(ui.openReportButton, unless(self._report_file(), _("Click Evaluate first.")))

    def _show_placing(self) -> None:
        ui = self.ui
        study = self.logic.study
        if self.is_new("study", study):
            self.offer_fitted_subjects(ui.overSubjectCombo, study)
        self.select(ui.overSubjectCombo, self.settings.over_subject)
        if not self.settings.over_point and ui.volumeSelector.currentNode() is not None:
            ui.volumeSelector.setCurrentNode(None)
        self.enable(ui.volumeSelector, self._nothing_to_show)
        # The empty entry also undoes a placing over a volume, which needs no study.
        no_study = unless(self.settings.over_point, self.no_study)
        self.enable(ui.overSubjectCombo, self._nothing_to_show, no_study)


def _cells_by_heart(cohort: Cohort) -> dict[str, dict[str, Any]]:
    """Each heart's values by column, in the order of the cohort's table."""
    cells = {}
    for row in cohort.rows():
        heart_id = str(row.pop("id"))
        cells[heart_id] = {name: _as_shown(value) for name, value in row.items()}
    return cells


def _as_shown(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
    return "" if value is None else value
