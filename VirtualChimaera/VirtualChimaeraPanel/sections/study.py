"""Subjects, second half: the table of fits."""

import qt
import slicer
from slicer.i18n import tr as _

from .section import Section

_ALTERNATIVES = 5


class StudySection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self.on_click(ui.openStudyButton, self._open)
        self.on_click(ui.newStudyButton, lambda: self.logic.open_study(None))
        self.on_click(ui.excludeButton, self._toggle_exclusion)
        self.on_click(ui.completeButton, self._complete)
        self.on_click(ui.renameButton, self._rename)
        self.on_click(ui.removeButton, self._remove)
        self.on_click(ui.describeButton, self._describe)
        self.on(ui.newIdEdit, "textChanged(QString)", self.refresh)
        self.on(ui.subjectsTable, "currentCellChanged(int,int,int,int)", self._show_chosen)

    def _open(self) -> None:
        if folder := self.ask_folder(_("Study folder")):
            self.logic.open_study(folder)

    def _show_chosen(self) -> None:
        if (subject_id := self.chosen_row(self.ui.subjectsTable)) and self.is_new("chosen", subject_id):
            self.refresh()
            self.logic.show_fit(subject_id)

    def _complete(self) -> None:
        self.logic.complete(self.chosen_row(self.ui.subjectsTable), samples=_ALTERNATIVES, wait=False)

    def _rename(self) -> None:
        self.logic.edit(rename={self.chosen_row(self.ui.subjectsTable): self.ui.newIdEdit.text}, wait=False)
        self.ui.newIdEdit.text = ""

    def _remove(self) -> None:
        chosen = self.chosen_row(self.ui.subjectsTable)
        question = _("Delete the selected subject and its fit from the study? Its own files stay.")
        if slicer.util.confirmOkCancelDisplay(question):
            self.logic.edit(remove=[chosen], wait=False)

    def _describe(self) -> None:
        if files := qt.QFileDialog.getOpenFileNames(self.ui.statusLabel, _("Table of subjects")):
            self.logic.edit(table=files[0], wait=False)

    def _toggle_exclusion(self) -> None:
        if study := self.logic.study:
            row = self.ui.subjectsTable.currentRow()
            self.logic.exclude(study.excluded ^ {self.chosen_row(self.ui.subjectsTable)})
            self.ui.subjectsTable.setCurrentCell(row, 0)

    def show_state(self) -> None:
        ui, study = self.ui, self.logic.study
        excluded = study.excluded if study else set()
        if self.is_new("study", (study, excluded)):
            rows = [
                (
                    subject.id,
                    _("excluded") if subject.id in excluded else subject.status,
                    " ".join(subject.parts),
                    *(
                        round(subject.figures[name], 2) if name in subject.figures else ""
                        for name in ("dice", "distance_mm")
                    ),
                    subject.remark,
                )
                for subject in (study.subjects if study else [])
            ]
            self.fill(
                ui.subjectsTable, [_("Subject"), _("Status"), _("Parts"), _("Dice"), _("Off by, mm"), _("Note")], rows
            )
            self.is_new("chosen", "")
        of_one = (ui.excludeButton, ui.completeButton, ui.removeButton)
        for control in (ui.subjectsTable, *of_one, ui.newIdEdit, ui.renameButton, ui.describeButton):
            control.visible = study is not None
        ui.studyLabel.text = study.path.name if study else _("none yet")
        chosen = self.chosen_row(ui.subjectsTable)
        ui.excludeButton.text = _("Include again") if chosen in excluded else _("Exclude from training")
        nobody = not chosen and _("Select a subject in the table first.")
        for button in of_one:
            self.enable(button, self.busy, nobody)
        self.enable(ui.renameButton, self.busy, nobody, not ui.newIdEdit.text.strip() and _("Type its new id first."))
        self.enable(ui.describeButton, self.busy)
        self.enable(ui.openStudyButton, self.busy)
        self.enable(ui.newStudyButton, self.busy, not self.settings.study and _("The next subjects start a new study."))
