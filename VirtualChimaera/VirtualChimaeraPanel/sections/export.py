"""Export: writing the cohort for other programs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from VirtualChimaeraLib.frontend import choices, extents_of, is_vacant, region_words

from ..results import unused_folder
from .section import Section, unless


class ExportSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        self.offer(ui.formatCombo, {name: f"{name}: {kind.summary}" for name, kind in choices().formats.items()})
        self.offer(ui.tissueCombo, {"default": _("As the format needs")} | _in_words(choices().tissues))
        self.offer(ui.extentCombo, _in_words(choices().extents))
        self.bind(ui.tissueCombo, "tissue")
        self.bind(ui.extentCombo, "extent")
        self.bind(ui.edgeSpin, "edge_mm")
        self.bind(ui.quadraticCheck, "quadratic")
        self.bind(ui.endocardialHelixSpin, "endocardial_helix_deg")
        self.bind(ui.epicardialHelixSpin, "epicardial_helix_deg")
        self.bind(ui.spacingSpin, "spacing_mm")
        self.bind(ui.centreCheck, "centre")
        self.bind(ui.cropCheck, "crop")
        self.bind(ui.formatCombo, "export_format")
        self.on_click(ui.gridButton, self._choose_grid)
        self.on_click(ui.exportButton, self._export)

    def _choose_grid(self) -> None:
        self.settings.grid = self.ask_file(_("Image whose voxels to use"))

    def _export(self) -> None:
        chosen = self.ask_folder(_("Export to"))
        if not chosen:
            return
        format_name = self.chosen(self.ui.formatCombo)
        folder = Path(chosen)
        if not is_vacant(folder):  # people pick Documents or the desktop, so it gets a new one inside
            folder = unused_folder(folder, f"hearts-{format_name}")
        self.logic.export(folder, format=format_name, wait=False, **self._options())

    def _options(self) -> dict[str, Any]:
        """The options that the controls state, of those that the chosen format takes."""
        settings = self.settings
        options: dict[str, Any] = {
            "tissue": settings.tissue if settings.tissue in choices().tissues else None,
            "extent": self.chosen(self.ui.extentCombo),
            "edge_mm": settings.edge_mm or None,
            "order": 2 if settings.quadratic else 1,
            "helix_deg": (settings.endocardial_helix_deg, settings.epicardial_helix_deg),
        }
        if settings.grid:
            options |= {"grid": settings.grid, "centre": settings.centre, "crop": settings.crop}
        else:
            options["spacing_mm"] = settings.spacing_mm
        return {option: value for option, value in options.items() if self._format_takes(option)}

    def _format_takes(self, option: str) -> bool:
        chosen_format = choices().formats[self.chosen(self.ui.formatCombo)]
        return option in chosen_format.options

    def show_state(self) -> None:
        ui = self.ui
        cohort = self.logic.cohort
        if self.is_new("cohort", cohort) and cohort is not None:
            self.offer(ui.extentCombo, _in_words(extents_of(cohort.atlas.anatomy)))
            self.select(ui.extentCombo, self.settings.extent)

        grid = self.settings.grid
        no_image = unless(grid, _("Choose an image first."))
        has_image = unless(not grid, _("The image has its own."))
        self._enable_option(ui.tissueCombo, "tissue")
        self._enable_option(ui.extentCombo, "extent")
        self._enable_option(ui.edgeSpin, "edge_mm")
        self._enable_option(ui.quadraticCheck, "order")
        self._enable_option(ui.endocardialHelixSpin, "helix_deg")
        self._enable_option(ui.epicardialHelixSpin, "helix_deg")
        self._enable_option(ui.spacingSpin, "spacing_mm", has_image)
        self._enable_option(ui.centreCheck, "centre", no_image)
        self._enable_option(ui.cropCheck, "crop", no_image)
        self._enable_option(ui.gridButton, "grid")
        ui.gridLabel.text = Path(grid).name
        self.enable(ui.exportButton, self.busy, self.no_cohort, hint=ui.exportHint)

    def _enable_option(self, control: Any, option: str, *other_obstacles: str) -> None:
        not_taken = unless(self._format_takes(option), _("This format has no use for it."))
        self.enable(control, not_taken, *other_obstacles)


def _in_words(names: Iterable[str]) -> dict[str, str]:
    return {name: region_words(name) for name in names}
