"""What the panel's sections share."""

import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import qt
from slicer.i18n import tr as _

from VirtualChimaeraLib import InputError, Study
from VirtualChimaeraLib.frontend import explain

from ..later import call_later
from ..logic import VirtualChimaeraLogic

_ROWS_AT_ONCE = 150  # of a table, between rounds of the event loop
_LONGEST_WITHOUT_TOOLTIP = 20  # letters; a longer cell may be cut off
_NO_COLUMN = -1


class _ControlKind(NamedTuple):
    value_property: str
    signal: str  # one that only fires for a change of value


_CONTROL_KINDS = {
    "QSpinBox": _ControlKind("value", "valueChanged(int)"),
    "QDoubleSpinBox": _ControlKind("value", "valueChanged(double)"),
    "QCheckBox": _ControlKind("checked", "toggled(bool)"),
    "QLineEdit": _ControlKind("text", "textChanged(QString)"),
    "QComboBox": _ControlKind("currentText", "currentTextChanged(QString)"),
}
_CHOICE = "choice"  # stands for the value behind a combo box's words
_LIST_OF_CHOICES = _ControlKind(_CHOICE, "currentIndexChanged(int)")


class _Binding(NamedTuple):
    control: Any
    value_property: str
    setting: str


class Section:
    """One part of the panel. A subclass connects its controls once, and shows the logic's state after each change."""

    def __init__(self, ui: Any, logic: VirtualChimaeraLogic) -> None:
        self.ui = ui
        self.logic = logic
        self.settings = logic.settings
        self._refreshing = False
        self._bindings: list[_Binding] = []
        self._usual_tooltips: dict[str, str] = {}
        self._last_shown: dict[str, Any] = {}
        self.connect_controls()

    def connect_controls(self) -> None:
        raise NotImplementedError

    def show_state(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Make the controls show the logic's state. What they signal meanwhile is not the user's doing."""
        was_refreshing = self._refreshing
        self._refreshing = True
        try:
            for control, value_property, setting in self._bindings:
                wanted = getattr(self.settings, setting)
                if value_property == _CHOICE:
                    self.select(control, wanted)
                elif getattr(control, value_property) != wanted:
                    setattr(control, value_property, wanted)
            self.show_state()
        except InputError as error:  # a result's files were changed behind the panel
            self.ui.statusLabel.text = explain(error)
        finally:
            self._refreshing = was_refreshing

    # Connecting

    def on(self, control: Any, signal: str, action: Callable[[], Any]) -> None:
        """Run `action` when the user triggers `signal`, and show a refusal in the status line."""

        # PythonQt fills every positional parameter of a slot with the signal's arguments, so they stop here.
        def slot(*_signal_arguments: Any) -> None:
            if self._refreshing:
                return
            had_failed = self.logic.has_failed
            try:
                action()
                # The user has gone on to something else. Clearing the error first would undo the control's change.
                if had_failed and self.logic.has_failed:
                    self.logic.report("")
            except Exception as error:  # PythonQt would only print it
                self.logic.report(explain(error), has_failed=True)

        control.connect(signal, slot)

    def on_click(self, button: Any, action: Callable[[], Any]) -> None:
        self.on(button, "clicked()", action)

    def on_row_chosen(self, table: Any, action: Callable[[str], Any]) -> None:
        """`action` gets the row's first cell. A click counts too, as it may be on the row that is current already."""

        def pass_on() -> None:
            if name := self.chosen_row(table):
                action(name)

        self.on(table, "currentCellChanged(int,int,int,int)", pass_on)
        self.on(table, "cellClicked(int,int)", pass_on)

    def bind(self, control: Any, setting: str) -> None:
        """Keep a control and a setting equal, whichever of them changes."""
        is_list = control.className() == "QComboBox" and not control.editable
        kind = _LIST_OF_CHOICES if is_list else _CONTROL_KINDS[control.className()]

        def store() -> None:
            value = self.chosen(control) if is_list else getattr(control, kind.value_property)
            setattr(self.settings, setting, value)

        self._bindings.append(_Binding(control, kind.value_property, setting))
        self.on(control, kind.signal, store)

    # Enabling. An obstacle is the reason why a control cannot be used, or "" while that reason does not hold.

    def enable(self, control: Any, *obstacles: str, hint: Any = None) -> None:
        """Disable `control` if there is an obstacle, and give the first one in its tooltip and in the label `hint`."""
        reason = next(filter(None, obstacles), "")
        usual_tooltip = self._usual_tooltips.setdefault(control.objectName, control.toolTip)
        control.enabled = not reason
        control.toolTip = reason or usual_tooltip
        if hint is not None:
            hint.text = reason
            hint.visible = bool(reason) and not self.busy

    @property
    def busy(self) -> str:
        return unless(not self.logic.is_busy, _("A job is running. Wait for it, or cancel it."))

    @property
    def no_study(self) -> str:
        return unless(self.logic.study is not None, _("Register subjects first."))

    @property
    def no_model(self) -> str:
        return unless(self.logic.model is not None, _("Choose a model first."))

    @property
    def no_cohort(self) -> str:
        return unless(self.logic.cohort is not None, _("Generate or open a cohort first."))

    # Lists and tables

    def is_new(self, key: str, value: Any) -> bool:
        """Whether `value` differs from last time, so that long lists are only rebuilt when they change."""
        changed = key not in self._last_shown or self._last_shown[key] != value
        self._last_shown[key] = value
        return changed

    def offer(self, combo: Any, choices: Sequence[str] | Mapping[str, str]) -> None:
        """Give a combo box these entries, and keep its choice if that is still among them.

        A mapping has the words to show for each value.
        """
        words = dict(choices) if isinstance(choices, Mapping) else {choice: choice for choice in choices}
        if self.is_new(combo.objectName, list(words.items())):
            earlier = self.chosen(combo)
            combo.clear()
            for value, text in words.items():
                combo.addItem(text, value)
            self.select(combo, earlier)

    @staticmethod
    def chosen(combo: Any) -> str:
        """The value of the current entry."""
        return str(combo.itemData(combo.currentIndex) or "")

    @staticmethod
    def select(combo: Any, value: str) -> None:
        index = combo.findData(value)
        if index >= 0:
            combo.currentIndex = index

    def offer_fitted_subjects(self, combo: Any, study: Study | None) -> None:
        """The first entry is empty, and stands for no subject."""
        subjects = [] if study is None else study.subjects
        fitted_ids = sorted(subject.id for subject in subjects if subject.has_fit)
        self.offer(combo, ["", *fitted_ids])

    def fill(self, table: Any, header: Sequence[str], rows: Sequence[Sequence[Any]], *, sortable: bool = False) -> None:
        """Fill a table a few rows at a time, so that a large one does not hold up the window."""
        this_filling = object()
        self._last_shown[table.objectName] = this_filling
        table.sortingEnabled = False
        table.rowCount = 0
        table.columnCount = len(header)
        table.setHorizontalHeaderLabels(list(header))

        def add_rows() -> None:
            if self._last_shown[table.objectName] is not this_filling:  # a later one has taken over
                return
            start = table.rowCount
            _append_rows(table, rows[start : start + _ROWS_AT_ONCE])
            if start == 0:
                table.resizeColumnsToContents()
            if table.rowCount < len(rows):
                call_later(0, add_rows)
            else:
                # The rows keep their order until the user clicks a heading.
                table.horizontalHeader().setSortIndicator(_NO_COLUMN, qt.Qt.AscendingOrder)
                table.sortingEnabled = sortable
                if start:  # the row to highlight may have come only now
                    self.refresh()

        add_rows()

    def highlight(self, table: Any, name: str) -> None:
        """Make the row that begins with `name` the current one. With no name, the highlight stays."""
        if not name or self.chosen_row(table) == name:
            return
        for item in table.findItems(name, qt.Qt.MatchExactly):
            if item.column() == 0:
                table.setCurrentCell(item.row(), max(table.currentColumn(), 0))

    @staticmethod
    def chosen_row(table: Any) -> str:
        """The text in the first column of the current row, or ""."""
        item = table.item(table.currentRow(), 0)
        return str(item.text()) if item else ""

    # Dialogs, each of which gives an empty answer when it is cancelled

    def ask_folder(self, title: str) -> str:
        return str(qt.QFileDialog.getExistingDirectory(self.ui.statusLabel, title, str(self.logic.workspace)))

    def ask_files(self, title: str) -> list[str]:
        return list(qt.QFileDialog.getOpenFileNames(self.ui.statusLabel, title))

    def ask_file(self, title: str) -> str:
        files = self.ask_files(title)
        return files[0] if files else ""


def unless(is_fine: object, reason: str) -> str:
    """An obstacle for `Section.enable`."""
    return "" if is_fine else reason


def _append_rows(table: Any, rows: Sequence[Sequence[Any]]) -> None:
    start = table.rowCount
    table.rowCount = start + len(rows)
    for row, values in enumerate(rows, start):
        for column, value in enumerate(values):
            table.setItem(row, column, _item(value))


def _item(value: Any) -> Any:
    item = qt.QTableWidgetItem()
    item.setData(qt.Qt.DisplayRole, value)  # a number sorts as a number
    if isinstance(value, str) and len(value) > _LONGEST_WITHOUT_TOOLTIP:
        item.setToolTip(f"<p>{html.escape(value)}</p>")
    return item
