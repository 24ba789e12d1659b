"""Explore: sliders along a model's modes, and chimaeras of chosen subjects."""

from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from .section import Section

_TICKS_PER_SD = 20


class ExploreSection(Section):
    def connect_controls(self) -> None:
        ui, logic = self.ui, self.logic
        self._sliders = [ui.modeSlider1, ui.modeSlider2, ui.modeSlider3, ui.modeSlider4]
        self._donors: dict[str, Any] = {}
        for number, slider in enumerate(self._sliders, start=1):
            slider.minimum, slider.maximum = -3 * _TICKS_PER_SD, 3 * _TICKS_PER_SD
            self.on(slider, "valueChanged(int)", partial(self._move, number, slider))
        self.on(ui.partCombo, "currentIndexChanged(int)", self.refresh)
        self.on_click(ui.exploreButton, partial(logic.start_exploring, wait=False))
        self.on_click(ui.resetModesButton, lambda: logic.explore({}))
        self.on_click(ui.keepButton, partial(logic.keep_explored, wait=False))
        self.on_click(ui.chimaeraButton, self._build)

    def _move(self, number: int, slider: Any) -> None:
        self.logic.explore(
            self.settings.modes | {f"{self.ui.partCombo.currentText} {number}": slider.value / _TICKS_PER_SD}
        )

    def _build(self) -> None:
        self.logic.chimaera(
            {part: combo.currentText for part, combo in self._donors.items() if combo.currentText}, wait=False
        )

    def show_state(self) -> None:
        ui, modes, study = self.ui, self.logic.modes, self.logic.study
        no_model = not self.logic.model and _("Choose a model first.")
        not_started = not modes and _("Click Start exploring first.")
        self.offer(ui.partCombo, list(dict.fromkeys(mode.rpartition(" ")[0] for mode in modes)))
        for number, slider in enumerate(self._sliders, start=1):
            mode = f"{ui.partCombo.currentText} {number}"
            slider.value = round(self.settings.modes.get(mode, 0) * _TICKS_PER_SD)
            self.enable(slider, not_started, mode not in modes and _("This part has no more modes."))
        self.enable(ui.exploreButton, self.busy, no_model)
        self.enable(ui.partCombo, not_started)
        self.enable(ui.resetModesButton, not_started)
        self.enable(ui.keepButton, self.busy, not_started)
        self.enable(
            ui.chimaeraButton, self.busy, no_model, not study and _("Register subjects first."), hint=ui.chimaeraHint
        )
        ui.donorsTable.visible = study is not None
        if self.is_new("study", study) and study:
            self._donors = {part: qt.QComboBox() for part in study.atlas.anatomy.parts}
            self.fill(ui.donorsTable, [_("Part"), _("From subject")], [(part,) for part in self._donors])
            for row, (part, combo) in enumerate(self._donors.items()):
                combo.toolTip = _("The subject to take this part from. Leave it empty for the model's average.")
                combo.addItems(["", *sorted(s.id for s in study.subjects if part in s.parts and s.status != "failed")])
                ui.donorsTable.setCellWidget(row, 1, combo)
