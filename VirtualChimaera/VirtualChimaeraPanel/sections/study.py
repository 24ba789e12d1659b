"""My subjects, second step: the table of fits."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib import Study
from VirtualChimaeraLib.frontend import measurement_words

from .section import Section, unless

_ALTERNATIVES = 5  # plausible hearts beside a subject's likeliest one
_DECIMALS = 2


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
        self.on_row_chosen(ui.subjectsTable, self._show_chosen)
        self.on_click(ui.toTrainingButton, lambda: ui.steps.setCurrentWidget(ui.trainStep))

    @property
    def _chosen_id(self) -> str:
        return self.chosen_row(self.ui.subjectsTable)

    def _open(self) -> None:
        if folder := self.ask_folder(_("Study folder")):
            self.logic.open_study(folder)

    def _show_chosen(self, subject_id: str) -> None:
        study = self.logic.study
        if study is not None and subject_id != self.logic.shown_subject and study[subject_id].has_fit:
            self.logic.show_fit(subject_id)
        self.refresh()

    def _complete(self) -> None:
        self.logic.complete(self._chosen_id, samples=_ALTERNATIVES, wait=False)

    def _rename(self) -> None:
        self.logic.edit(rename={self._chosen_id: self.ui.newIdEdit.text}, wait=False)
        self.ui.newIdEdit.text = ""

    def _remove(self) -> None:
        subject_id = self._chosen_id
        question = _("Delete the selected subject and its fit from the study? Its own files stay.")
        if slicer.util.confirmOkCancelDisplay(question):
            self.logic.edit(remove=[subject_id], wait=False)

    def _describe(self) -> None:
        if file := self.ask_file(_("Table of subjects")):
            self.logic.edit(table=file, wait=False)

    def _toggle_exclusion(self) -> None:
        study = self.logic.study
        if study is None:
            return
        row = self.ui.subjectsTable.currentRow()
        self.logic.exclude(study.excluded.symmetric_difference({self._chosen_id}))
        self.ui.subjectsTable.setCurrentCell(row, 0)  # refilling the table has lost the selection

    def show_state(self) -> None:
        ui = self.ui
        study = self.logic.study
        excluded = set() if study is None else study.excluded
        if self.is_new("study", (study, excluded)):
            header = [_("Subject"), _("Status"), _("Parts"), _("Dice"), _("Off by (mm)"), _("Note")]
            rows = [] if study is None else _rows_of(study)
            self.fill(ui.subjectsTable, header, rows)
            self.is_new("shown", "")  # refilling has lost the highlight
        if self.is_new("shown", self.logic.shown_subject) and self.logic.shown_subject:
            self.highlight(ui.subjectsTable, self.logic.shown_subject)
            ui.steps.setCurrentWidget(ui.reviewStep)
        ui.remarkLabel.text = study[self._chosen_id].remark if study is not None and self._chosen_id else ""
        ui.remarkLabel.visible = bool(ui.remarkLabel.text)
        ui.studyLabel.text = _("none yet") if study is None else study.path.name
        ui.excludeButton.text = _("Include again") if self._chosen_id in excluded else _("Exclude from training")

        subject_buttons = (ui.excludeButton, ui.completeButton, ui.removeButton)
        for control in (ui.subjectsTable, *subject_buttons, ui.newIdEdit, ui.renameButton, ui.describeButton):
            control.visible = study is not None

        nobody_chosen = unless(self._chosen_id, _("Select a subject in the table first."))
        no_new_id = unless(ui.newIdEdit.text.strip(), _("Type its new id first."))
        already_new = unless(self.settings.study, _("The next subjects start a new study."))
        for button in subject_buttons:
            self.enable(button, self.busy, nobody_chosen)
        self.enable(ui.renameButton, self.busy, nobody_chosen, no_new_id)
        self.enable(ui.describeButton, self.busy)
        self.enable(ui.toTrainingButton, self.no_study)
        self.enable(ui.openStudyButton, self.busy)
        self.enable(ui.newStudyButton, self.busy, already_new)


def _rows_of(study: Study) -> list[tuple[Any, ...]]:
    excluded = study.excluded
    rows = []
    for subject in study.subjects:
        status = _("excluded") if subject.id in excluded else subject.status
        parts = ", ".join(map(measurement_words, subject.parts))
        dice = _cell(subject.figures.get("dice"))
        distance_mm = _cell(subject.figures.get("distance_mm"))
        rows.append((subject.id, status, parts, dice, distance_mm, subject.remark))
    return rows


def _cell(figure: float | None) -> float | str:
    return "" if figure is None else round(figure, _DECIMALS)
