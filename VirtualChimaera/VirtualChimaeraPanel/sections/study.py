"""Subjects, second half: the table of fits."""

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
        ui.subjectsTable.visible = ui.excludeButton.visible = ui.completeButton.visible = study is not None
        ui.studyLabel.text = study.path.name if study else _("none yet")
        chosen = self.chosen_row(ui.subjectsTable)
        ui.excludeButton.text = _("Include again") if chosen in excluded else _("Exclude from training")
        for button in (ui.excludeButton, ui.completeButton):
            self.enable(button, self.busy, not chosen and _("Select a subject in the table first."))
        self.enable(ui.openStudyButton, self.busy)
        self.enable(ui.newStudyButton, self.busy, not self.settings.study and _("The next subjects start a new study."))
