"""What the panel's sections share."""

import html
from collections.abc import Callable, Sequence
from typing import Any

import qt
from slicer.i18n import tr as _

from VirtualChimaeraLib.runtime.errors import InputError, explain

from ..logic import VirtualChimaeraLogic

# For each kind of control: its value's property, and the signal that only fires for a change of value.
_CONTROLS = {
    "QSpinBox": ("value", "valueChanged(int)"),
    "QDoubleSpinBox": ("value", "valueChanged(double)"),
    "QCheckBox": ("checked", "toggled(bool)"),
    "QLineEdit": ("text", "textChanged(QString)"),
    "QComboBox": ("currentText", "currentTextChanged(QString)"),
}
_ROWS_AT_ONCE = 150


class Section:
    def __init__(self, ui: Any, logic: VirtualChimaeraLogic) -> None:
        self.ui, self.logic, self.settings = ui, logic, logic.settings
        self._refreshing = False
        self._bound: list[tuple[Any, str, str]] = []
        self._tips: dict[str, str] = {}
        self._shown: dict[str, Any] = {}
        self.connect_controls()

    def connect_controls(self) -> None:
        raise NotImplementedError

    def show_state(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Make the controls show the logic's state. What they signal meanwhile is not the user's doing."""
        self._refreshing = True
        try:
            for control, value, setting in self._bound:
                if getattr(control, value) != (wanted := getattr(self.settings, setting)):
                    setattr(control, value, wanted)
            self.show_state()
        except InputError as error:  # a result's files were changed behind the panel
            self.ui.statusLabel.text = explain(error)
        finally:
            self._refreshing = False

    def on(self, control: Any, signal: str, action: Callable[[], Any]) -> None:
        """Run `action` when the user triggers `signal`, and show a refusal in the status line."""

        def slot(*_: Any) -> None:
            if not self._refreshing:
                try:
                    action()
                except (InputError, OSError) as error:
                    self.logic.report(explain(error))

        control.connect(signal, slot)

    def on_click(self, button: Any, action: Callable[[], Any]) -> None:
        self.on(button, "clicked()", action)

    def bind(self, control: Any, setting: str) -> None:
        value, signal = _CONTROLS[control.className()]
        self._bound.append((control, value, setting))
        self.on(control, signal, lambda: setattr(self.settings, setting, getattr(control, value)))

    def enable(self, control: Any, *obstacles: str | bool | None, hint: Any = None) -> None:
        """Disable `control` if any of `obstacles` is a reason, and give that reason in its tooltip and `hint`."""
        reason = next((obstacle for obstacle in obstacles if obstacle), "")
        usual = self._tips.setdefault(control.objectName, control.toolTip)
        control.enabled, control.toolTip = not reason, reason or usual
        if hint is not None:
            hint.text, hint.visible = reason, bool(reason) and not self.busy

    @property
    def busy(self) -> str:
        return str(_("A job is running. Wait for it, or cancel it.")) if self.logic.job else ""

    def is_new(self, key: str, value: Any) -> bool:
        """Whether `value` differs from last time, so that long lists are only rebuilt when they change."""
        changed = key not in self._shown or self._shown[key] != value
        self._shown[key] = value
        return changed

    def offer(self, combo: Any, choices: Sequence[str]) -> None:
        if self.is_new(combo.objectName or str(id(combo)), list(choices)):
            chosen = combo.currentText
            combo.clear()
            combo.addItems(list(choices))
            combo.currentText = chosen

    def fill(self, table: Any, header: Sequence[str], rows: Sequence[Sequence[Any]], *, sortable: bool = False) -> None:
        """Fill a table a few rows at a time, so that a large one does not hold up the window."""
        token = self._shown[table.objectName] = object()
        table.sortingEnabled, table.rowCount, table.columnCount = False, 0, len(header)
        table.setHorizontalHeaderLabels(list(header))

        def add_rows() -> None:
            if self._shown[table.objectName] is not token:
                return
            start = table.rowCount
            table.rowCount = min(start + _ROWS_AT_ONCE, len(rows))
            for row, values in enumerate(rows[start : table.rowCount], start):
                for column, value in enumerate(values):
                    table.setItem(row, column, _item(value))
            if not start:
                table.resizeColumnsToContents()
            if table.rowCount < len(rows):
                qt.QTimer.singleShot(0, add_rows)
            else:
                table.horizontalHeader().setSortIndicator(-1, qt.Qt.AscendingOrder)  # keep the order until asked
                table.sortingEnabled = sortable

        add_rows()

    @staticmethod
    def chosen_row(table: Any) -> str:
        """The text in the first column of the current row, or ""."""
        item = table.item(table.currentRow(), 0)
        return str(item.text()) if item else ""

    def ask_folder(self, title: str) -> str:
        return str(qt.QFileDialog.getExistingDirectory(self.ui.statusLabel, title, str(self.logic.workspace)))


def _item(value: Any) -> Any:
    item = qt.QTableWidgetItem()
    item.setData(qt.Qt.DisplayRole, value)  # a number sorts as a number
    if isinstance(value, str) and len(value) > 20:
        item.setToolTip(f"<p>{html.escape(value)}</p>")
    return item
