"""Explore: sliders along a model's modes, and chimaeras of chosen subjects."""

from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from VirtualChimaeraLib import Study
from VirtualChimaeraLib.frontend import region_words

from .section import Section, unless

_TICKS_PER_SD = 20  # a slider only takes whole numbers
_REACH_SD = 3  # of a slider, to either side
_DONOR_COLUMN = 1


class ExploreSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        logic = self.logic
        self._sliders_by_number = {1: ui.modeSlider1, 2: ui.modeSlider2, 3: ui.modeSlider3, 4: ui.modeSlider4}
        self._donor_combos: dict[str, Any] = {}  # by part
        for number, slider in self._sliders_by_number.items():
            slider.minimum = -_REACH_SD * _TICKS_PER_SD
            slider.maximum = _REACH_SD * _TICKS_PER_SD
            self.on(slider, "valueChanged(int)", partial(self._move, number))
        self.on(ui.partCombo, "currentIndexChanged(int)", self.refresh)
        self.on_click(ui.exploreButton, partial(logic.start_exploring, wait=False))
        self.on_click(ui.resetModesButton, lambda: logic.explore({}))
        self.on_click(ui.keepButton, partial(logic.keep_explored, wait=False))
        self.on_click(ui.chimaeraButton, self._build_chimaera)

    def _mode(self, number: int) -> str:
        """The name of a mode of the chosen part, such as "lv 1"."""
        return f"{self.chosen(self.ui.partCombo)} {number}"

    def _move(self, number: int) -> None:
        deviations = self._sliders_by_number[number].value / _TICKS_PER_SD
        self.logic.explore(self.settings.modes | {self._mode(number): deviations})

    def _build_chimaera(self) -> None:
        donors = {part: combo.currentText for part, combo in self._donor_combos.items() if combo.currentText}
        self.logic.chimaera(donors, wait=False)

    def show_state(self) -> None:
        self._show_modes()
        self._show_donors()

    def _show_modes(self) -> None:
        ui = self.ui
        modes = self.logic.modes
        not_started = unless(modes, _("Click Start exploring first."))
        parts = dict.fromkeys(mode.rpartition(" ")[0] for mode in modes)
        self.offer(ui.partCombo, {part: region_words(part) for part in parts})
        for number, slider in self._sliders_by_number.items():
            mode = self._mode(number)
            deviations = self.settings.modes.get(mode, 0)
            slider.value = round(deviations * _TICKS_PER_SD)
            self.enable(slider, not_started, unless(mode in modes, _("This part has no more modes.")))
        self.enable(ui.exploreButton, self.busy, self.no_model)
        self.enable(ui.partCombo, not_started)
        self.enable(ui.resetModesButton, not_started)
        self.enable(ui.keepButton, self.busy, not_started)

    def _show_donors(self) -> None:
        ui = self.ui
        study = self.logic.study
        self.enable(ui.chimaeraButton, self.busy, self.no_model, self.no_study, hint=ui.chimaeraHint)
        ui.donorsTable.visible = study is not None
        if self.is_new("study", study) and study is not None:
            self._donor_combos = {part: _donor_combo(study, part) for part in study.atlas.anatomy.parts}
            rows = [(region_words(part),) for part in self._donor_combos]
            self.fill(ui.donorsTable, [_("Part"), _("From subject")], rows)
            for row, combo in enumerate(self._donor_combos.values()):
                ui.donorsTable.setCellWidget(row, _DONOR_COLUMN, combo)


def _donor_combo(study: Study, part: str) -> Any:
    donor_ids = [subject.id for subject in study.subjects if part in subject.parts and subject.status != "failed"]
    combo = qt.QComboBox()
    combo.toolTip = _("The subject to take this part from. Leave it empty for the model's average.")
    combo.addItems(["", *sorted(donor_ids)])
    return combo
