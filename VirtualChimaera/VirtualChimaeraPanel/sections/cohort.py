"""Cohort: generating, browsing and placing hearts."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib import Cohort
from VirtualChimaeraLib.frontend import choices, samplings_of

from ..viewer import MOST_SIDE_BY_SIDE
from .section import Section, unless

_DECIMALS = 2


class CohortSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self.offer(ui.samplingCombo, choices().samplings)
        self.bind(ui.sizeSpin, "size")
        self.bind(ui.seedSpin, "seed")
        self.bind(ui.samplingCombo, "sampling")
        self.on_click(ui.generateButton, self._generate)
        self.on_click(ui.openCohortButton, self._open)

        ui.sideBySideSpin.maximum = MOST_SIDE_BY_SIDE
        self.on(ui.heartSlider, "valueChanged(int)", self._show_slid_to)
        self.on(ui.heartsTable, "currentCellChanged(int,int,int,int)", self._show_chosen)
        self.on(ui.sideBySideSpin, "valueChanged(int)", self._show_side_by_side)
        self.on(ui.wallsCheck, "toggled(bool)", self._set_visible)
        self.on(ui.bloodCheck, "toggled(bool)", self._set_visible)

        ui.volumeSelector.setMRMLScene(slicer.mrmlScene)
        self.on(ui.volumeSelector, "currentNodeIDChanged(QString)", self.refresh)
        self.on_click(ui.overVolumeButton, self._place_over_volume)
        self.on(ui.overSubjectCombo, "activated(int)", self._place_over_subject)
        self.on_click(ui.toSegmentationButton, self._convert)

    def _generate(self) -> None:
        settings = self.settings
        fixed = None
        if settings.fixed_subject:
            fixed = {"subject": settings.fixed_subject, "parts": settings.fixed_part}
        self.logic.generate(
            settings.size,
            seed=settings.seed,
            sampling=self.ui.samplingCombo.currentText,
            where=settings.where,
            fixed=fixed,
            specification=settings.specification,
            wait=False,
        )

    def _open(self) -> None:
        if folder := self.ask_folder(_("Cohort folder")):
            self.logic.show(folder)

    def _show_slid_to(self) -> None:
        self.logic.show(heart=self.ui.heartSlider.value)

    def _show_chosen(self) -> None:
        if heart_id := self.chosen_row(self.ui.heartsTable):
            self.logic.show(heart=heart_id)

    def _show_side_by_side(self) -> None:
        self.logic.show(heart=self.settings.heart, count=self.ui.sideBySideSpin.value)

    def _set_visible(self) -> None:
        self.logic.set_visible(walls=self.ui.wallsCheck.checked, blood=self.ui.bloodCheck.checked)

    def _place_over_volume(self) -> None:
        self.logic.place_over(self.ui.volumeSelector.currentNode())

    def _place_over_subject(self) -> None:
        self.logic.place_over(self.ui.overSubjectCombo.currentText or None)

    def _convert(self) -> None:
        self.logic.to_segmentation(reference=self.ui.volumeSelector.currentNode())

    def show_state(self) -> None:
        self._show_request()
        self._show_hearts()
        self._show_placing()

    @property
    def _nothing_to_show(self) -> str:
        if self.settings.cohort:
            return unless(not self.no_cohort, _("The cohort's folder is missing. Open it where it is now."))
        return self.no_cohort

    def _show_request(self) -> None:
        ui = self.ui
        model = self.logic.model
        if self.is_new("model", model) and model is not None:
            self.offer(ui.samplingCombo, samplings_of(model))
            ui.samplingCombo.currentText = self.settings.sampling
        self.enable(ui.generateButton, self.busy, self.no_model, hint=ui.generateHint)
        self.enable(ui.openCohortButton, self.busy)

    def _show_hearts(self) -> None:
        ui = self.ui
        settings = self.settings
        cohort = self.logic.cohort
        if self.is_new("cohort", cohort):
            self._fill_table(cohort)
        ui.heartsTable.visible = cohort is not None
        ui.heartSlider.value = settings.heart
        ui.sideBySideSpin.value = settings.side_by_side
        ui.wallsCheck.checked = settings.walls
        ui.bloodCheck.checked = settings.blood
        ui.heartLabel.text = "" if cohort is None else f"{settings.heart + 1} / {len(cohort)}"
        for control in (ui.heartSlider, ui.sideBySideSpin, ui.toSegmentationButton):
            self.enable(control, self._nothing_to_show)

    def _fill_table(self, cohort: Cohort | None) -> None:
        cells_by_heart = {} if cohort is None else _cells_by_heart(cohort)
        first_cells: dict[str, Any] = next(iter(cells_by_heart.values()), {})
        headings = [name.replace("_", " ") for name in first_cells]
        rows = [(heart_id, *cells.values()) for heart_id, cells in cells_by_heart.items()]
        self.fill(self.ui.heartsTable, [_("Heart"), *headings], rows, sortable=True)
        self.ui.heartSlider.maximum = max(len(rows) - 1, 0)

    def _show_placing(self) -> None:
        ui = self.ui
        study = self.logic.study
        if self.is_new("study", study):
            self.offer_fitted_subjects(ui.overSubjectCombo, study)
        ui.overSubjectCombo.currentText = self.settings.over_subject
        no_volume = unless(ui.volumeSelector.currentNode() is not None, _("Choose a volume first."))
        self.enable(ui.overVolumeButton, self._nothing_to_show, no_volume)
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
        return round(value, _DECIMALS)
    return "" if value is None else value
