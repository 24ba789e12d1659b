"""Cohort: what the hearts must be like, and the report on them."""

from functools import partial
from pathlib import Path

import qt
from slicer.i18n import tr as _

from VirtualChimaeraLib.frontend import check_conditions, read_specification

from ..cohorts import REPORT_FILE
from .section import Section, unless


class SpecificationSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self.on_click(ui.addConditionButton, self._add_condition)
        self.on_click(ui.loadSpecificationButton, self._load)
        self.on_click(ui.clearSpecificationButton, self._clear)
        self.on(ui.fixedSubjectCombo, "activated(int)", self._fix_part)
        self.on(ui.fixedPartCombo, "activated(int)", self._fix_part)
        self.on_click(ui.evaluateButton, partial(self.logic.evaluate, wait=False))
        self.on_click(ui.openReportButton, self._open_report)

    def _add_condition(self) -> None:
        text = self.ui.conditionEdit.text.strip()
        if not text:
            return
        condition = {self.ui.conditionCombo.currentText: text}
        check_conditions(condition)
        self.settings.where |= condition
        self.ui.conditionEdit.text = ""

    def _load(self) -> None:
        file = self.ask_file(_("Specification file"))
        if not file:
            return
        # Generating takes these three from the controls, so the controls must show what the file states.
        stated = read_specification(Path(file))
        shown = {"size": stated.hearts, "seed": stated.seed, "sampling": stated.sampling}
        changes = {setting: value for setting, value in shown.items() if value is not None}
        self.settings.update(specification=file, **changes)

    def _clear(self) -> None:
        self.settings.update(where={}, specification="", fixed_subject="")

    def _fix_part(self) -> None:
        ui = self.ui
        self.settings.update(fixed_subject=ui.fixedSubjectCombo.currentText, fixed_part=ui.fixedPartCombo.currentText)

    def _open_report(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(self._report_file()))

    def _report_file(self) -> str:
        """A scene may come from anyone, and the system would run a program that it named here."""
        file = Path(self.settings.report)
        is_report = file.name == REPORT_FILE and file.is_file()
        return str(file) if is_report else ""

    def show_state(self) -> None:
        ui = self.ui
        settings = self.settings
        model = self.logic.model
        study = self.logic.study
        if self.is_new("model", model) and model is not None:
            self.offer(ui.conditionCombo, model.conditions)
            self.offer(ui.fixedPartCombo, list(model.info.subjects_by_part))
        if self.is_new("study", study):
            self.offer_fitted_subjects(ui.fixedSubjectCombo, study)
        ui.fixedSubjectCombo.currentText = settings.fixed_subject
        ui.fixedPartCombo.currentText = settings.fixed_part

        lines = [f"{name} = {value}" for name, value in settings.where.items()]
        if settings.specification:
            lines.insert(0, Path(settings.specification).name)
        ui.specificationLabel.text = "\n".join(lines)

        self.enable(ui.fixedSubjectCombo, self.no_study)
        self.enable(ui.evaluateButton, self.busy, self.no_cohort, self.no_study)
        self.enable(ui.openReportButton, unless(self._report_file(), _("Click Evaluate first.")))
