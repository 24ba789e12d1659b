"""The row under every page, which says how hearts are drawn."""

from slicer.i18n import tr as _

from .section import Section, unless


class DrawingSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self.on(ui.wallsCheck, "toggled(bool)", self._set_visible)
        self.on(ui.bloodCheck, "toggled(bool)", self._set_visible)
        self.on(ui.cutCheck, "toggled(bool)", lambda: self.logic.cut_open(ui.cutCheck.checked))
        self.on(ui.planesCheck, "toggled(bool)", lambda: self.logic.show_cardiac_planes(ui.planesCheck.checked))

    def _set_visible(self) -> None:
        self.logic.set_visible(walls=self.ui.wallsCheck.checked, blood=self.ui.bloodCheck.checked)

    def show_state(self) -> None:
        ui = self.ui
        settings = self.settings
        ui.wallsCheck.checked = settings.walls
        ui.bloodCheck.checked = settings.blood
        ui.cutCheck.checked = settings.cut_open
        ui.planesCheck.checked = settings.cardiac_planes
        can_turn = self.logic.can_show_cardiac_planes or settings.cardiac_planes
        self.enable(ui.planesCheck, unless(can_turn, _("Show a heart with both ventricles' valves first.")))
