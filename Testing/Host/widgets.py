"""Stand-ins for the three Slicer and CTK widgets in the .ui file, with only the members that Slicer 5.12 has."""

import sys
import types

from .pythonqt import QT6, Property, QtCore, QtWidgets, Signal, wrap

HEADING_PIXELS = 22
UNLIMITED_PIXELS = 16777215  # Qt's largest size of a widget


def _stored(kind, name, changed=None):
    """A Qt property that is kept in `_name`. `changed` names a method to call after it is set."""

    def put(self, value):
        self.__dict__[f"_{name}"] = value
        if changed:
            getattr(self, changed)()

    return Property(kind, lambda self: self.__dict__[f"_{name}"], put)


class _Designable:
    """PyQt5's loader calls setters, where Qt's own sets properties."""

    def __getattr__(self, name):
        wanted = name[3:4].lower() + name[4:]
        if name.startswith("set") and f"_{wanted}" in self.__dict__:
            return lambda value: self.setProperty(wanted, value)
        raise AttributeError(name)


class qMRMLWidget(QtWidgets.QWidget):
    def setMRMLScene(self, scene):
        self.scene = scene


class ctkCollapsibleButton(_Designable, QtWidgets.QWidget):
    text = _stored(str, "text", "_restyle")
    collapsed = _stored(bool, "collapsed", "_restyle")

    def __init__(self, parent=None):
        QtWidgets.QWidget.__init__(self, parent)
        self._text = ""
        self._collapsed = False
        self._heading = QtWidgets.QLabel(self)
        self._heading.setStyleSheet("background: #d8d8d8; padding: 3px")
        self.setContentsMargins(0, HEADING_PIXELS, 0, 0)

    def _restyle(self):
        self._heading.setText(("▸ " if self._collapsed else "▾ ") + self._text)
        self.setMaximumHeight(HEADING_PIXELS if self._collapsed else UNLIMITED_PIXELS)

    def resizeEvent(self, event):
        self._heading.setGeometry(0, 0, self.width(), HEADING_PIXELS)
        self._heading.raise_()


class qMRMLNodeComboBox(_Designable, QtWidgets.QWidget):
    currentNodeIDChanged = Signal(str)
    nodeTypes = _stored("QStringList", "nodeTypes")
    noneEnabled = _stored(bool, "noneEnabled")
    addEnabled = _stored(bool, "addEnabled")
    removeEnabled = _stored(bool, "removeEnabled")

    def __init__(self, parent=None):
        QtWidgets.QWidget.__init__(self, parent)
        self._nodeTypes = []
        self._noneEnabled = False
        self._addEnabled = True
        self._removeEnabled = True
        self._current = None
        self._combo = QtWidgets.QComboBox()
        QtWidgets.QHBoxLayout(self).addWidget(self._combo)
        self.layout().setContentsMargins(0, 0, 0, 0)
        self._combo.addItem("None")

    def setMRMLScene(self, scene):
        scene.AddObserver(scene.NodeRemovedEvent, lambda *_: self._forget_if_removed(scene))

    def _forget_if_removed(self, scene):
        if self._current is not None and not scene.IsNodePresent(self._current):
            self.setCurrentNode(None)

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        assert node is None or any(node.IsA(kind) for kind in self._nodeTypes), "the selector would not list this node"
        self._current = node
        self._combo.setItemText(0, node.GetName() if node else "None")
        self.currentNodeIDChanged.emit(node.GetID() if node else "")


class UiLoader:
    def load(self, file):
        custom = (qMRMLWidget, ctkCollapsibleButton, qMRMLNodeComboBox)
        if QT6:
            from PySide6.QtUiTools import QUiLoader

            loader = QUiLoader()
            for kind in custom:
                loader.registerCustomWidget(kind)
            return wrap(loader.load(QtCore.QFile(file.path)))
        from PyQt5 import uic

        for kind in custom:
            sys.modules[kind.__name__] = types.SimpleNamespace(**{kind.__name__: kind})
        return wrap(uic.loadUi(file.path))
