"""The status line, the progress bar and Cancel, and where results go."""

from slicer.i18n import tr as _

from VirtualChimaeraLib.frontend import Update, measurement_words

from .section import Section

_ERROR_STYLE = "color: #d9342b; font-weight: bold"  # legible on the light theme and on the dark one


class StatusSection(Section):
    def connect_controls(self) -> None:
        self.on_click(self.ui.cancelButton, self.logic.cancel)
        self.on_click(self.ui.workspaceButton, self._choose_workspace)
        self.logic.update_listeners.append(self._show_update)

    def _choose_workspace(self) -> None:
        if folder := self.ask_folder(_("Folder for results")):
            self.settings.workspace = folder

    def show_state(self) -> None:
        ui = self.ui
        job = self.logic.job
        is_running = job is not None
        ui.progressBar.visible = is_running
        ui.cancelButton.visible = is_running
        if self.is_new("job", job) and is_running:
            self._show_update(Update(_("Starting")))
        if not is_running:
            ui.statusLabel.text = self._in_words(self.logic.outcome) or self._hint()
        if self.is_new("failed", self.logic.has_failed):
            ui.statusLabel.styleSheet = _ERROR_STYLE if self.logic.has_failed else ""
        ui.workspaceLabel.text = self.logic.workspace.name
        ui.workspaceLabel.toolTip = str(self.logic.workspace)

    def _in_words(self, message: str) -> str:
        """The library names measurements as the command line does."""
        model = self.logic.model
        if model is None or "_" not in message:
            return message
        words = {name: measurement_words(name) for name in model.conditions if "_" in name}
        return " ".join(words.get(word, word) for word in message.split(" "))

    def _hint(self) -> str:
        has_begun = self.settings.cohort or self.settings.study or self.settings.pending_paths
        return "" if has_begun else str(_("To start, click Generate. Your own scans go under My subjects."))

    def _show_update(self, update: Update) -> None:
        self.ui.statusLabel.text = str(update)
        self.ui.progressBar.maximum = update.total
        self.ui.progressBar.value = update.done
