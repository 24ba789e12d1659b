"""PythonQt's `qt` module, on PyQt5 or PySide6 (TEST_QT=5 or 6), rejecting what PythonQt would reject.

Properties hide getters, unknown attributes cannot be set, signals are found by their C++ signature, and their
arguments fill every positional parameter of a slot. PythonQt only prints a slot's exception; here it is kept in
`errors`, and fails the test.
"""

import inspect
import os
import types

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
QT6 = os.environ.get("TEST_QT", "5") == "6"
if QT6:
    from PySide6 import QtCore, QtGui, QtWidgets

    Signal = QtCore.Signal
    Property = QtCore.Property
else:
    from PyQt5 import QtCore, QtGui, QtWidgets

    Signal = QtCore.pyqtSignal
    Property = QtCore.pyqtProperty

errors = []
_created = []  # PythonQt keeps what Python made alive while Qt uses it


def wrap(value):
    if isinstance(value, QtCore.QObject):
        return Proxy(value)
    if isinstance(value, list):
        return [wrap(item) for item in value]
    return value


def unwrap(value):
    return value.raw if isinstance(value, Proxy) else value


def _taken_by(slot, arguments):
    """A signal's arguments fill every positional parameter of a slot, with or without a default."""
    kinds = [parameter.kind for parameter in inspect.signature(slot).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return arguments
    count = kinds.count(inspect.Parameter.POSITIONAL_ONLY) + kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return arguments[:count]


def guarded(slot):
    """Call `slot` as PythonQt does, and keep its exception in `errors`."""

    def call(*arguments):
        try:
            taken = _taken_by(slot, arguments)
            slot(*map(wrap, taken))
        except Exception as error:
            errors.append(error)

    return call


class Proxy:
    """A Qt object as PythonQt shows it. `raw` is the object itself."""

    def __init__(self, raw):
        object.__setattr__(self, "raw", raw)

    def _property(self, name):
        meta = self.raw.metaObject()
        index = meta.indexOfProperty("objectName" if name == "name" else name)
        return meta.property(index) if index >= 0 else None

    def __getattr__(self, name):
        if found := self._property(name):
            return wrap(self.raw.property(found.name()))
        member = getattr(self.raw, name)
        if not callable(member) or hasattr(member, "emit"):
            raise AttributeError(f"{name}: connect signals by their signature")
        return lambda *arguments: wrap(member(*map(unwrap, arguments)))

    def __setattr__(self, name, value):
        found = self._property(name)
        if found is None or not found.isWritable():
            raise AttributeError(f"{self.className()} has no writable property {name}")
        if isinstance(value, tuple):
            value = list(value)
        if not self.raw.setProperty(name, value):
            raise ValueError(f"{self.className()}.{name} does not accept {value!r}")

    def __eq__(self, other):
        return self.raw is unwrap(other)

    def __hash__(self):
        return id(self.raw)

    def className(self):
        return self.raw.metaObject().className()

    def connect(self, signature, slot):
        if self.raw.metaObject().indexOfSignal(signature) < 0:
            raise ValueError(f"{self.className()} has no signal {signature}")
        name, _, listed = signature.rstrip(")").partition("(")
        count = len(listed.split(",")) if listed else 0
        call = guarded(slot)
        getattr(self.raw, name).connect(lambda *arguments: call(*arguments[:count]))
        return True


class _Class:
    """A Qt class: constructs proxies, and passes on enums and static functions."""

    def __init__(self, real):
        self._real = real

    def __call__(self, *arguments):
        made = self._real(*map(unwrap, arguments))
        if isinstance(made, QtCore.QObject):
            _created.append(made)
        return wrap(made)

    def __getattr__(self, name):
        return getattr(self._real, name)


class _Timer(_Class):
    def singleShot(self, milliseconds, slot):
        raise AssertionError("desktop Slicer never frees these timers")


class FileDialog:
    """Answers with what a test has put in `answers`; nothing there means Cancel."""

    answers = []  # noqa: RUF012

    @classmethod
    def getExistingDirectory(cls, parent, title, start):
        return str(cls.answers.pop(0)) if cls.answers else ""

    @classmethod
    def getOpenFileNames(cls, parent, title):
        return tuple(map(str, cls.answers.pop(0))) if cls.answers else ()


def make_module(ui_loader):
    def find(name):
        for module in (QtWidgets, QtGui, QtCore):
            if name.startswith("Q") and hasattr(module, name):
                return _Class(getattr(module, name))
        raise AttributeError(name)

    qt = types.ModuleType("qt")
    qt.__getattr__ = find
    qt.QTimer = _Timer(QtCore.QTimer)
    qt.QFileDialog = FileDialog
    qt.QUiLoader = ui_loader
    qt.QFile = _File
    return qt


class _File:
    ReadOnly = "r"

    def __init__(self, path):
        self.path = path

    def exists(self):
        return os.path.isfile(self.path)  # noqa: PTH113

    def open(self, mode):
        return True
