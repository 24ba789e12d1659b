"""Cohort: what the hearts must be like, and the report on them."""

from functools import partial
from pathlib import Path

import qt
from slicer.i18n import tr as _

from VirtualChimaeraLib.sampling.specification import conditions, read_specification

from .section import Section


class SpecificationSection(Section):
    def connect_controls(self) -> None:
        ui, settings = self.ui, self.settings
        self.on_click(ui.addConditionButton, self._add_condition)
        self.on_click(ui.loadSpecificationButton, self._load)
        self.on_click(
            ui.clearSpecificationButton, lambda: settings.update(where={}, specification="", fixed_subject="")
        )
        for combo in (ui.fixedSubjectCombo, ui.fixedPartCombo):
            self.on(combo, "activated(int)", self._fix)
        self.on_click(ui.evaluateButton, partial(self.logic.evaluate, wait=False))
        self.on_click(ui.openReportButton, lambda: qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(self._report())))

    def _report(self) -> str:
        """A scene may come from anyone, and the system would run a program that it named here."""
        file = Path(self.settings.report)
        return str(file) if file.name == "report.html" and file.is_file() else ""

    def _add_condition(self) -> None:
        if text := self.ui.conditionEdit.text.strip():
            condition = {self.ui.conditionCombo.currentText: text}
            conditions(condition)  # refuses a malformed one now
            self.settings.where |= condition
            self.ui.conditionEdit.text = ""

    def _load(self) -> None:
        if files := qt.QFileDialog.getOpenFileNames(self.ui.statusLabel, _("Specification file")):
            stated = read_specification(Path(files[0]))
            shown = {"hearts": ("size", int), "seed": ("seed", int), "sampling": ("sampling", str)}
            values = {name: stated[key] for key, (name, kind) in shown.items() if isinstance(stated.get(key), kind)}
            self.settings.update(specification=files[0], **values)

    def _fix(self) -> None:
        self.settings.update(
            fixed_subject=self.ui.fixedSubjectCombo.currentText, fixed_part=self.ui.fixedPartCombo.currentText
        )

    def show_state(self) -> None:
        ui, settings, model, study = self.ui, self.settings, self.logic.model, self.logic.study
        if self.is_new("model", model) and model:
            self.offer(ui.conditionCombo, model.conditions)
            self.offer(ui.fixedPartCombo, list(model.description["subjects_by_part"]))
        if self.is_new("study", study):
            self.offer(
                ui.fixedSubjectCombo, ["", *sorted(s.id for s in study.subjects if s.has_fit)] if study else [""]
            )
        ui.fixedSubjectCombo.currentText, ui.fixedPartCombo.currentText = settings.fixed_subject, settings.fixed_part
        stated = [f"{name} = {value}" for name, value in settings.where.items()]
        ui.specificationLabel.text = "\n".join(filter(None, [Path(settings.specification).name, *stated]))
        no_study = not study and _("Register subjects first.")
        self.enable(ui.fixedSubjectCombo, no_study)
        no_cohort = not self.logic.cohort and _("Generate or open a cohort first.")
        self.enable(ui.evaluateButton, self.busy, no_cohort, no_study)
        self.enable(
            ui.openReportButton,
            not self._report() and _("Click Evaluate first."),
        )
