"""The status line, the progress bar and Cancel, and where results go."""

from slicer.i18n import tr as _

from VirtualChimaeraLib.runtime.progress import Update

from .section import Section


class StatusSection(Section):
    def connect_controls(self) -> None:
        self.on_click(self.ui.cancelButton, self.logic.cancel)
        self.on_click(self.ui.workspaceButton, self._choose_workspace)
        self.logic.update_listeners.append(self._show_update)

    def show_state(self) -> None:
        ui, job = self.ui, self.logic.job
        ui.progressBar.visible = ui.cancelButton.visible = job is not None
        if self.is_new("job", job) and job:
            self._show_update(Update(_("Starting")))
        if not job:
            ui.statusLabel.text = self.logic.outcome or _("To start, click Generate, or add your own subjects.")
        ui.workspaceLabel.text = str(self.logic.workspace)

    def _show_update(self, update: Update) -> None:
        self.ui.statusLabel.text = str(update)
        self.ui.progressBar.maximum, self.ui.progressBar.value = update.total, update.done

    def _choose_workspace(self) -> None:
        if folder := self.ask_folder(_("Folder for results")):
            self.settings.workspace = folder
