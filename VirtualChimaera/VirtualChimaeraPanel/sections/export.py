"""Export: writing the cohort for other programs."""

from pathlib import Path

from slicer.i18n import tr as _

from VirtualChimaeraLib.export.formats import FORMATS
from VirtualChimaeraLib.runtime.outputs import is_vacant

from ..work import unused
from .section import Section


class ExportSection(Section):
    def connect_controls(self) -> None:
        self.offer(self.ui.formatCombo, list(FORMATS))
        self.bind(self.ui.formatCombo, "export_format")
        self.on_click(self.ui.exportButton, self._export)

    def _export(self) -> None:
        if chosen := self.ask_folder(_("Export to")):
            # People pick Documents or the desktop, so a folder in use gets a new one inside it.
            folder = (
                Path(chosen)
                if is_vacant(Path(chosen))
                else unused(Path(chosen), f"hearts-{self.settings.export_format}")
            )
            self.logic.export(folder, format=self.settings.export_format, wait=False)

    def show_state(self) -> None:
        no_cohort = not self.logic.cohort and _("Generate or open a cohort first.")
        self.enable(self.ui.exportButton, self.busy, no_cohort, hint=self.ui.exportHint)
