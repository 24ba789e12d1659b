"""The application around slicer-core's scene: enough of it to load a scripted module as Slicer does."""

import importlib.util
import os
import sys
import time
import types
import unittest
from importlib import metadata
from pathlib import Path

import numpy as np
import slicer
import vtk
from packaging.requirements import Requirement

from . import pythonqt, widgets
from .layout import LayoutManager
from .pythonqt import QtWidgets, wrap

LOGICS = ("Color", "Volumes", "Models", "SegmentationsModule", "Markups", "Plots", "SubjectHierarchyModule")
PANEL_PIXELS = (440, 545)  # what Slicer leaves a module on a screen of 1366 by 768
WAIT_STEP_S = 0.005  # between rounds of the event loop
VIRIDIS_ANCHORS = np.array([[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]]) / 255
VIRIDIS_COLOURS = 256


def _module(name, **members):
    """Make a module that can be imported by this name."""
    module = types.ModuleType(name)
    sys.modules[name] = module
    vars(module).update(members)
    if name.startswith("slicer."):
        setattr(slicer, name.removeprefix("slicer."), module)
    return module


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent = parent
        self.layout = parent.layout()

    def setup(self):
        pass

    def resourcePath(self, name):
        module = sys.modules[type(self).__module__]
        return str(Path(module.__file__).parent / "Resources" / name)


class ScriptedLoadableModuleLogic:
    def getParameterNode(self):
        node = slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(self.moduleName)
            node = slicer.mrmlScene.AddNode(node)
        return node


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        slicer.app.processEvents()


def is_installed(text):
    requirement = Requirement(text)
    found = list(metadata.distributions(name=requirement.name))
    return bool(found) and requirement.specifier.contains(found[0].version, prereleases=True)


class Application:
    """Stands in for `slicer.app`, and lets a test act as the user."""

    majorVersion = 5
    minorVersion = 12

    def __init__(self, folder, module_folder):
        self.qt = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
        self.qt.setStyleSheet("* { font-size: 12px }")
        self.defaultScenePath = str(folder)
        self.questions = []  # all that the user was asked to confirm
        self.consents = True  # the user's answer to each of them
        self.is_testing = False  # as with Slicer's --testing
        self.sample_sources = []
        self.slicerUserSettingsFilePath = str(folder / "Slicer.ini")
        self.unpaused_changes = 0  # of model nodes, each of which would make the desktop's views render
        self._pauses = 0
        self._on_startup = []
        self.longest_block_s = 0.0  # for which the window did not respond
        self._make_scene(folder)
        self._layout = LayoutManager()
        self._watch_scene()
        self._add_viridis()
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndCloseEvent, lambda *_: self._add_viridis())
        self._make_python_slicer(folder)
        self._add_desktop_modules()
        self._load(Path(module_folder))

    def _confirm(self, question):
        self.questions.append(question)
        return self.consents and not self.is_testing

    def _watch_scene(self):
        def count(*_):
            self.unpaused_changes += not self._pauses

        @vtk.calldata_type(vtk.VTK_OBJECT)
        def on_added(scene, _event, node):
            if node.IsA("vtkMRMLModelNode"):
                node.AddObserver(node.MeshModifiedEvent, count)

        @vtk.calldata_type(vtk.VTK_OBJECT)
        def on_removing(scene, _event, node):
            is_primary = node.IsA("vtkMRMLModelNode") or node.IsA("vtkMRMLModelDisplayNode")
            if not is_primary or scene.IsBatchProcessing():
                return
            model = node if node.IsA("vtkMRMLModelNode") else node.GetDisplayableNode()
            if model and slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model):
                pythonqt.errors.append(AssertionError("the desktop logs an error for a legend that outlives its model"))

        slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, on_added)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAboutToBeRemovedEvent, on_removing)

    def _register_sample_source(self, **source):
        self.sample_sources.append(source)

    def _add_desktop_modules(self):
        """Add what the panel uses of desktop Slicer's Python, which slicer-core lacks."""
        sys.modules["qt"] = pythonqt.make_module(widgets.UiLoader)
        _module("slicer.i18n", tr=lambda text: text, translate=lambda context, text: text)
        _module("slicer.packaging", pip_check=is_installed, pip_ensure=None, pip_install=None)
        bases = (
            ScriptedLoadableModule,
            ScriptedLoadableModuleWidget,
            ScriptedLoadableModuleLogic,
            ScriptedLoadableModuleTest,
        )
        _module("slicer.ScriptedLoadableModule", **{base.__name__: base for base in bases})
        sample_logic = types.SimpleNamespace(registerCustomSampleDataSource=self._register_sample_source)
        _module("SampleData", SampleDataLogic=sample_logic)
        slicer.app = self
        slicer.util.confirmOkCancelDisplay = self._confirm
        slicer.util.mainWindow = lambda: None
        slicer.util.selectModule = lambda name: None
        slicer.util.getModuleLogic = lambda name: self.widget.logic

    def _make_scene(self, folder):
        scene = slicer.vtkMRMLScene()
        slicer.mrmlScene = scene
        cache = slicer.vtkCacheManager()
        files = slicer.vtkDataIOManager()
        cache.SetRemoteCacheDirectory(str(folder / "cache"))
        files.SetCacheManager(cache)
        scene.SetDataIOManager(files)
        scene.SetCacheManager(cache)
        self.logic = slicer.vtkSlicerApplicationLogic()
        self.logic.SetMRMLScene(scene)
        self.logic.SetTemporaryPath(str(folder))
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        slicer.modules = types.SimpleNamespace()
        for name in LOGICS:
            logic = getattr(slicer, f"vtkSlicer{name}Logic")()
            title = name.removesuffix("Module").replace("Color", "Colors")
            logic.SetMRMLApplicationLogic(self.logic)
            logic.SetMRMLScene(scene)
            self.logic.SetModuleLogic(title, logic)
            setattr(slicer.modules, title.lower(), types.SimpleNamespace(logic=lambda logic=logic: logic))

    @staticmethod
    def _add_viridis():
        """The desktop reads this colour table from a file that slicer-core lacks."""
        table = slicer.vtkMRMLColorTableNode()
        table.SetTypeToUser()
        table.SetNumberOfColors(VIRIDIS_COLOURS)
        anchor_indices = np.linspace(0, VIRIDIS_COLOURS, len(VIRIDIS_ANCHORS))
        opacity = 1.0
        for index in range(VIRIDIS_COLOURS):
            colour = [np.interp(index, anchor_indices, channel) for channel in VIRIDIS_ANCHORS.T]
            table.SetColor(index, str(index), *colour, opacity)
        table.SetSingletonTag("FileViridis.txt")
        table.SetSaveWithScene(False)
        slicer.mrmlScene.AddNode(table)

    @staticmethod
    def _make_python_slicer(folder):
        """Like the real one, a launcher: the Python that does the work is its child."""
        launcher = folder / "bin" / "PythonSlicer"
        launcher.parent.mkdir()
        flags = "-S" if sys.flags.no_site else ""
        launcher.write_text(f'#!/bin/sh\n"{sys.executable}" {flags} "$@"\nexit $?\n')
        launcher.chmod(0o755)
        os.environ["PATH"] = f"{launcher.parent}{os.pathsep}{os.environ['PATH']}"

    def _load(self, folder):
        sys.path.insert(0, str(folder))
        spec = importlib.util.spec_from_file_location("VirtualChimaera", folder / "VirtualChimaera.py")
        self.module = importlib.util.module_from_spec(spec)
        sys.modules["VirtualChimaera"] = self.module
        spec.loader.exec_module(self.module)
        self.module.VirtualChimaera(types.SimpleNamespace())
        for slot in self._on_startup:
            slot()
        self.window = QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(self.window)
        self.widget = self.module.VirtualChimaeraWidget(wrap(self.window))
        self.widget.setup()
        self.window.layout().setContentsMargins(0, 0, 0, 0)
        self.window.resize(*PANEL_PIXELS)
        self.window.show()

    def connect(self, signature, slot):
        assert signature == "startupCompleted()"
        self._on_startup.append(slot)

    def layoutManager(self):
        return self._layout

    def testingEnabled(self):
        return self.is_testing

    def pauseRender(self):
        self._pauses += 1

    def resumeRender(self):
        self._pauses -= 1

    def processEvents(self):
        started = time.perf_counter()
        self.qt.processEvents()
        self.longest_block_s = max(self.longest_block_s, time.perf_counter() - started)
        if pythonqt.errors:
            raise pythonqt.errors.pop()

    def until(self, condition, timeout_s=240):
        """Run the event loop until `condition()` holds."""
        deadline = time.monotonic() + timeout_s
        self.processEvents()
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(WAIT_STEP_S)
            self.processEvents()

    def until_idle(self):
        self.until(lambda: not self.widget.logic.is_busy)

    def click(self, button, *answers, wait=True):
        """`answers` are for the file dialogs that the click opens."""
        assert button.enabled, button.toolTip
        pythonqt.FileDialog.answers[:] = answers
        button.click()
        if wait:
            self.until_idle()
        else:
            self.processEvents()

    def choose(self, combo, value):
        """Pick the entry that stands for this value or has this text, as the mouse does."""
        index = max(combo.findData(value), combo.findText(value))
        assert combo.enabled
        assert index >= 0, value
        combo.currentIndex = index
        combo.raw.activated.emit(index)
        self.processEvents()
