"""Subjects, first half: choosing inputs, saying which label is which part, and registering."""

from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib.inputs.schemes import IGNORE, Scheme, name_of, pairs_in, scheme_names
from VirtualChimaeraLib.runtime.errors import InputError

from ..scene.subjects import NODE_TYPES
from .section import Section


class InputsSection(Section):
    def connect_controls(self) -> None:
        ui, logic = self.ui, self.logic
        ui.nodeSelector.nodeTypes = NODE_TYPES
        ui.nodeSelector.setMRMLScene(slicer.mrmlScene)
        self.offer(ui.schemeCombo, ["", *scheme_names()])
        self.bind(ui.schemeCombo, "scheme")
        self.offer(ui.handednessCombo, ["", "as-stored", "mirrored", "vote"])
        self.bind(ui.handednessCombo, "handedness")
        self.on_click(ui.addFilesButton, self._add_files)
        self.on_click(
            ui.addFolderButton, lambda: logic.add_inputs(filter(None, [self.ask_folder(_("Folder of subjects"))]))
        )
        self.on_click(ui.addSamplesButton, logic.add_samples)
        self.on_click(ui.addNodeButton, lambda: logic.add_inputs([ui.nodeSelector.currentNode()]))
        self.on(ui.nodeSelector, "currentNodeIDChanged(QString)", self.refresh)
        self.on_click(ui.clearInputsButton, logic.clear_inputs)
        self.on_click(ui.listLabelsButton, partial(logic.list_labels, wait=False))
        self.on_click(ui.buildAtlasButton, partial(logic.build_atlas, wait=False))
        self.on_click(ui.loadAtlasButton, self._load_atlas)
        self.on_click(ui.registerButton, partial(logic.register, wait=False))

    def _add_files(self) -> None:
        self.logic.add_inputs(qt.QFileDialog.getOpenFileNames(self.ui.statusLabel, _("Segmentations or a manifest")))

    def _load_atlas(self) -> None:
        if files := qt.QFileDialog.getOpenFileNames(self.ui.statusLabel, _("Atlas file")):
            self.logic.use_atlas(files[0])

    def show_state(self) -> None:
        ui, settings = self.ui, self.settings
        names = [*(Path(path).name for path in settings.pending_paths), *(n.GetName() for n in settings.pending_nodes)]
        if self.is_new("inputs", names):
            ui.inputsList.clear()
            ui.inputsList.addItems(names)
        ui.inputsList.visible = bool(names)
        nothing = not names and _("Add files, a folder or a node first.")
        self.enable(ui.addNodeButton, ui.nodeSelector.currentNode() is None and _("Choose a node first."))
        self.enable(ui.clearInputsButton, nothing)
        self.enable(ui.listLabelsButton, self.busy, nothing)
        self.enable(ui.buildAtlasButton, self.busy, nothing)
        self.enable(ui.loadAtlasButton, self.busy)
        ui.atlasLabel.text = "/".join(Path(settings.atlas).parts[-2:]) or _("the model's")
        self.enable(ui.registerButton, self.busy, nothing, self._show_labels(), hint=ui.registerHint)

    def _show_labels(self) -> str:
        """Fill the table of labels. Returns what the user still has to settle."""
        table, labels = self.ui.labelsTable, self.logic.pending_labels
        table.visible = bool(labels)
        anatomy = self.logic.atlas.anatomy if labels or self.settings.scheme else None
        if anatomy is None:
            return ""
        try:
            scheme = Scheme.parse(pairs_in(self.settings.scheme) | self.settings.assignments, anatomy)
        except InputError as error:
            return str(error)
        meanings = ["" if found is None else name_of(found) or IGNORE for found in scheme.meanings_of(labels)]
        if self.is_new("labels", (labels, anatomy)):
            self.fill(table, [_("Label"), _("Size"), _("Part")], [(str(label), label.size) for label in labels])
            for row in range(table.rowCount):
                combo = qt.QComboBox()
                combo.toolTip = _("The region of the atlas that this label outlines.")
                self.on(combo, "activated(int)", partial(self._assign, str(labels[row]), combo))
                table.setCellWidget(row, 2, combo)
        for row, meaning in enumerate(meanings[: table.rowCount]):
            combo = table.cellWidget(row, 2)
            if combo is not None and (not combo.count or combo.currentText != meaning):
                combo.clear()
                combo.addItems(list(dict.fromkeys([meaning, IGNORE, *anatomy.labelled_regions])))
        return str(_("Say which part each label is, or choose a label scheme.")) if "" in meanings else ""

    def _assign(self, label: str, combo: Any) -> None:
        if combo.currentText:
            self.settings.assignments |= {label: combo.currentText}
