"""My subjects, first step: choosing inputs, saying which label is which part, and registering."""

from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.frontend import Inventory, Label, LabelScheme, choices, region_words

from ..scene.subjects import NODE_TYPES
from .section import Section, unless

_PART_COLUMN = 2


class InputsSection(Section):
    def connect_controls(self) -> None:
        ui = self.ui
        logic = self.logic
        ui.nodeSelector.nodeTypes = NODE_TYPES
        ui.nodeSelector.setMRMLScene(slicer.mrmlScene)
        self.offer(ui.schemeCombo, ["", *choices().label_schemes])
        self.bind(ui.schemeCombo, "scheme")
        self.offer(
            ui.handednessCombo,
            {
                "": _("As decided before"),
                "as-stored": _("True as stored"),
                "mirrored": _("Mirror images"),
                "vote": _("Decide from the shapes"),
            },
        )
        self.bind(ui.handednessCombo, "handedness")
        self.on_click(ui.addFilesButton, self._add_files)
        self.on_click(ui.addFolderButton, self._add_folder)
        self.on_click(ui.addSamplesButton, logic.add_samples)
        self.on_click(ui.addNodeButton, self._add_node)
        self.on(ui.nodeSelector, "currentNodeIDChanged(QString)", self.refresh)
        self.on_click(ui.clearInputsButton, logic.clear_inputs)
        self.on_click(ui.listLabelsButton, partial(logic.list_labels, wait=False))
        self.on_click(ui.buildAtlasButton, partial(logic.build_atlas, wait=False))
        self.on_click(ui.buildDescribedAtlasButton, self._build_described_atlas)
        self.on_click(ui.loadAtlasButton, self._load_atlas)
        self.on_click(ui.registerButton, partial(logic.register, wait=False))

    def _add_files(self) -> None:
        self.logic.add_inputs(self.ask_files(_("Segmentations or a manifest")))

    def _add_folder(self) -> None:
        if folder := self.ask_folder(_("Folder of subjects")):
            self.logic.add_inputs([folder])

    def _add_node(self) -> None:
        self.logic.add_inputs([self.ui.nodeSelector.currentNode()])

    def _build_described_atlas(self) -> None:
        if file := self.ask_file(_("Anatomy file")):
            self.logic.build_atlas(anatomy=file, wait=False)

    def _load_atlas(self) -> None:
        if file := self.ask_file(_("Atlas file")):
            self.logic.use_atlas(file)

    def _assign(self, label: str, combo: Any) -> None:
        if meaning := self.chosen(combo):
            self.settings.assignments |= {label: meaning}

    def show_state(self) -> None:
        ui = self.ui
        settings = self.settings
        names = [Path(path).name for path in settings.pending_paths]
        names += [node.GetName() for node in settings.pending_nodes]
        if self.is_new("inputs", names):
            ui.inputsList.clear()
            ui.inputsList.addItems(names)
        ui.inputsList.visible = bool(names)
        folder_and_file = Path(settings.atlas).parts[-2:]
        ui.atlasLabel.text = "/".join(folder_and_file) or _("the model's")

        no_inputs = unless(names, _("Add files, a folder or a node first."))
        no_node = unless(ui.nodeSelector.currentNode() is not None, _("Choose a node first."))
        self.enable(ui.addNodeButton, no_node)
        self.enable(ui.clearInputsButton, no_inputs)
        self.enable(ui.listLabelsButton, self.busy, no_inputs)
        self.enable(ui.buildAtlasButton, self.busy, no_inputs)
        self.enable(ui.buildDescribedAtlasButton, self.busy, no_inputs)
        self.enable(ui.loadAtlasButton, self.busy)
        unsettled = self._show_labels()
        self._show_inventory()
        self.enable(ui.registerButton, self.busy, no_inputs, unsettled, hint=ui.registerHint)

    def _show_inventory(self) -> None:
        inventory = self.logic.queue.inventory
        table = self.ui.inventoryTable
        table.visible = bool(inventory and inventory.subjects)
        if self.is_new("inventory", inventory) and inventory:
            header = [_("Subject"), _("Label"), _("Size"), _("Taken for"), _("Note"), _("File")]
            self.fill(table, header, _rows_of(inventory))

    def _show_labels(self) -> str:
        """Fill the table of labels. Returns what the user still has to settle."""
        labels = self.logic.queue.labels
        self.ui.labelsTable.visible = bool(labels)
        if not labels and not self.settings.scheme:  # so opening the panel reads no atlas
            return ""
        anatomy = self.logic.atlas.anatomy
        try:
            scheme = LabelScheme(self.logic.queue.stated_labels, anatomy)
        except InputError as error:
            return str(error)
        meanings = scheme.guess(labels)
        if self.is_new("labels", (labels, anatomy)):
            self._fill_table(labels)
        self._show_meanings(meanings, scheme)
        return unless(all(meanings), _("Say which part each label is, or choose a label scheme."))

    def _fill_table(self, labels: list[Label]) -> None:
        table = self.ui.labelsTable
        rows = [(str(label), label.size) for label in labels]
        self.fill(table, [_("Label"), _("Size"), _("Part")], rows)
        for row in range(table.rowCount):
            combo = qt.QComboBox()
            combo.toolTip = _("The region of the atlas that this label outlines.")
            self.on(combo, "activated(int)", partial(self._assign, str(labels[row]), combo))
            table.setCellWidget(row, _PART_COLUMN, combo)

    def _show_meanings(self, meanings: list[str], scheme: LabelScheme) -> None:
        table = self.ui.labelsTable
        for row, meaning in enumerate(meanings[: table.rowCount]):
            combo = table.cellWidget(row, _PART_COLUMN)
            if combo is None:
                continue
            if combo.count == 0 or self.chosen(combo) != meaning:
                others = [other for other in scheme.meanings if other != meaning]
                combo.clear()
                for choice in (meaning, *others):
                    combo.addItem(region_words(choice), choice)


def _rows_of(inventory: Inventory) -> list[tuple[str, ...]]:
    """A row for each subject with its prospects, then one for each of its labels, and last the unused files."""
    rows: list[tuple[str, ...]] = []
    for subject in inventory.subjects:
        remarks = "; ".join(filter(None, [subject.reason, *subject.notes]))
        file_names = ", ".join(Path(file).name for file in subject.files)
        rows.append((subject.id, "", "", subject.status, remarks, file_names))
        rows += [
            ("", str(one.label), one.size, region_words(one.taken_for), one.why, one.file) for one in subject.labels
        ]
    return rows + [("", "", "", _("passed over"), line, "") for line in inventory.unused]
