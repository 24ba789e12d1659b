"""Export: writing the cohort for other programs."""

from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from VirtualChimaeraLib.export.options import FORMATS
from VirtualChimaeraLib.meshing.volume.domain import TISSUES, WHOLE, extents_of
from VirtualChimaeraLib.runtime.outputs import is_vacant

from ..work import unused
from .section import Section


class ExportSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self.offer(ui.formatCombo, list(FORMATS))
        self.offer(ui.tissueCombo, ["default", *TISSUES])
        self.offer(ui.extentCombo, [WHOLE])
        # Each control, its setting, and the option that a format must take for it to matter.
        self._options = [
            (ui.tissueCombo, "tissue", "tissue"),
            (ui.extentCombo, "extent", "extent"),
            (ui.edgeSpin, "edge_mm", "edge_mm"),
            (ui.quadraticCheck, "quadratic", "order"),
            (ui.endocardialHelixSpin, "endocardial_helix_deg", "helix_deg"),
            (ui.epicardialHelixSpin, "epicardial_helix_deg", "helix_deg"),
            (ui.spacingSpin, "spacing_mm", "spacing_mm"),
            (ui.centreCheck, "centre", "centre"),
            (ui.cropCheck, "crop", "crop"),
        ]
        for control, setting, _option in self._options:
            self.bind(control, setting)
        self.bind(ui.formatCombo, "export_format")
        self.on_click(ui.gridButton, self._choose_grid)
        self.on_click(ui.exportButton, self._export)

    def _choose_grid(self) -> None:
        files = qt.QFileDialog.getOpenFileNames(self.ui.statusLabel, _("Image whose voxels to use"))
        self.settings.grid = files[0] if files else ""

    def _export(self) -> None:
        settings, name = self.settings, self.ui.formatCombo.currentText
        options = {
            "tissue": settings.tissue if settings.tissue in TISSUES else None,
            "extent": self.ui.extentCombo.currentText,
            "edge_mm": settings.edge_mm or None,
            "order": 2 if settings.quadratic else 1,
            "helix_deg": (settings.endocardial_helix_deg, settings.epicardial_helix_deg),
            **(
                {"grid": settings.grid, "centre": settings.centre, "crop": settings.crop}
                if settings.grid
                else {"spacing_mm": settings.spacing_mm}
            ),
        }
        taken: dict[str, Any] = {key: value for key, value in options.items() if key in FORMATS[name].options}
        if chosen := self.ask_folder(_("Export to")):
            # People pick Documents or the desktop, so a folder in use gets a new one inside it.
            folder = Path(chosen) if is_vacant(Path(chosen)) else unused(Path(chosen), f"hearts-{name}")
            self.logic.export(folder, format=name, wait=False, **taken)

    def show_state(self) -> None:
        ui, cohort, grid = self.ui, self.logic.cohort, self.settings.grid
        if self.is_new("cohort", cohort) and cohort:
            self.offer(ui.extentCombo, extents_of(cohort.atlas.anatomy))
            ui.extentCombo.currentText = self.settings.extent
        taken, unfit = FORMATS[ui.formatCombo.currentText].options, _("This format has no use for it.")
        no_image = not grid and _("Choose an image first.")
        moot = {"spacing_mm": grid and _("The image has its own."), "centre": no_image, "crop": no_image}
        for control, _setting, option in [*self._options, (ui.gridButton, "grid", "grid")]:
            self.enable(control, option not in taken and unfit, moot.get(option))
        ui.gridLabel.text = Path(grid).name
        self.enable(
            ui.exportButton, self.busy, not cohort and _("Generate or open a cohort first."), hint=ui.exportHint
        )
