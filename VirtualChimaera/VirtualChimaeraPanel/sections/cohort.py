"""Cohort: generating, browsing and placing hearts."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib.sampling.coordinates import EXTREMES, SAMPLINGS

from ..viewing import MOST_SIDE_BY_SIDE
from .section import Section


class CohortSection(Section):
    def connect_controls(self) -> None:
        ui, logic = self.ui, self.logic
        ui.volumeSelector.setMRMLScene(slicer.mrmlScene)
        ui.sideBySideSpin.maximum = MOST_SIDE_BY_SIDE
        self.offer(ui.samplingCombo, list(SAMPLINGS))
        self.bind(ui.sizeSpin, "size")
        self.bind(ui.seedSpin, "seed")
        self.bind(ui.samplingCombo, "sampling")
        self.on_click(ui.generateButton, self._generate)
        self.on_click(ui.openCohortButton, self._open)
        self.on(ui.heartSlider, "valueChanged(int)", lambda: logic.show(heart=ui.heartSlider.value))
        self.on(ui.heartsTable, "currentCellChanged(int,int,int,int)", self._show_chosen)
        self.on(
            ui.sideBySideSpin,
            "valueChanged(int)",
            lambda: logic.show(heart=self.settings.heart, count=ui.sideBySideSpin.value),
        )
        for check in (ui.wallsCheck, ui.bloodCheck):
            self.on(
                check,
                "toggled(bool)",
                lambda: logic.set_visible(walls=ui.wallsCheck.checked, blood=ui.bloodCheck.checked),
            )
        self.on(ui.volumeSelector, "currentNodeIDChanged(QString)", self.refresh)
        self.on_click(ui.overVolumeButton, lambda: logic.place_over(ui.volumeSelector.currentNode()))
        self.on(
            ui.overSubjectCombo, "activated(int)", lambda: logic.place_over(ui.overSubjectCombo.currentText or None)
        )
        self.on_click(ui.toSegmentationButton, lambda: logic.to_segmentation(reference=ui.volumeSelector.currentNode()))

    def _generate(self) -> None:
        settings = self.settings
        fixed = {"subject": settings.fixed_subject, "parts": settings.fixed_part} if settings.fixed_subject else None
        request: dict[str, Any] = {"where": settings.where, "fixed": fixed, "specification": settings.specification}
        self.logic.generate(
            settings.size, seed=settings.seed, sampling=self.ui.samplingCombo.currentText, wait=False, **request
        )

    def _open(self) -> None:
        if folder := self.ask_folder(_("Cohort folder")):
            self.logic.show(folder)

    def _show_chosen(self) -> None:
        if heart_id := self.chosen_row(self.ui.heartsTable):
            self.logic.show(heart=heart_id)

    def show_state(self) -> None:
        ui, settings, cohort, study = self.ui, self.settings, self.logic.cohort, self.logic.study
        if self.is_new("model", model := self.logic.model) and model:
            self.offer(ui.samplingCombo, [*SAMPLINGS, *(EXTREMES + name for name in model.measurements)])
            ui.samplingCombo.currentText = settings.sampling
        no_model = not self.logic.model and _("Choose a model first.")
        self.enable(ui.generateButton, self.busy, no_model, hint=ui.generateHint)
        self.enable(ui.openCohortButton, self.busy)
        if self.is_new("cohort", cohort):
            measurements = cohort.measurements if cohort else {}
            cells = {
                heart: {name: round(value, 2) for name, value in measurements[heart].items()} | others
                for heart, others in (cohort.covariates if cohort else {}).items()
            }
            names = [name.replace("_", " ") for name in next(iter(cells.values()), {})]
            rows = [(heart, *row.values()) for heart, row in cells.items()]
            self.fill(ui.heartsTable, [_("Heart"), *names], rows, sortable=True)
            ui.heartSlider.maximum = max(len(measurements) - 1, 0)
        ui.heartsTable.visible = cohort is not None
        ui.heartSlider.value, ui.sideBySideSpin.value = settings.heart, settings.side_by_side
        ui.wallsCheck.checked, ui.bloodCheck.checked = settings.walls, settings.blood
        ui.heartLabel.text = f"{settings.heart + 1} / {len(cohort)}" if cohort else ""
        if self.is_new("study", study):
            self.offer(ui.overSubjectCombo, ["", *sorted(s.id for s in study.subjects if s.has_fit)] if study else [""])
        ui.overSubjectCombo.currentText = settings.over_subject

        lost = _("The cohort's folder is missing. Open it where it is now.")
        no_cohort = not cohort and (lost if settings.cohort else _("Generate or open a cohort first."))
        for control in (ui.heartSlider, ui.sideBySideSpin, ui.toSegmentationButton):
            self.enable(control, no_cohort)
        self.enable(
            ui.overVolumeButton, no_cohort, ui.volumeSelector.currentNode() is None and _("Choose a volume first.")
        )
        self.enable(
            ui.overSubjectCombo, no_cohort, not study and not settings.over_point and _("Register subjects first.")
        )
