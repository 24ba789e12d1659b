"""Redraws the manual's pictures. Run it in a desktop Slicer that has the extension:

Slicer --python-script Testing/make_screenshots.py
"""

import tempfile
import time
from pathlib import Path

import ctk
import slicer

SCREENSHOTS = Path(__file__).resolve().parents[1] / "Resources" / "Screenshots"
WINDOW_PIXELS = (1366, 740)  # a small laptop's screen, less the title bar
SETTLING_S = 0.5
STEPS_BEFORE_PICTURE = 60  # of training


def until(condition):
    while not condition():
        slicer.app.processEvents()
        time.sleep(0.01)


def settle():
    end = time.monotonic() + SETTLING_S
    until(lambda: time.monotonic() > end)


def shoot(name):
    window = slicer.util.mainWindow()
    window.statusBar().hide()
    settle()
    ctk.ctkWidgetsUtils.grabWidget(window).save(str(SCREENSHOTS / f"{name}.png"))


def main(folder):
    slicer.util.mainWindow().showNormal()
    slicer.util.mainWindow().resize(*WINDOW_PIXELS)
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    settle()
    slicer.util.selectModule("VirtualChimaera")
    widget = slicer.util.getModuleWidget("VirtualChimaera")
    ui = widget.ui
    logic = widget.logic
    logic.settings.workspace = folder

    def click(button):
        button.click()
        until(lambda: not logic.is_busy)

    def choose(combo, value):
        combo.currentIndex = combo.findData(value)

    ui.sizeSpin.value = 60
    click(ui.generateButton)
    ui.sideBySideSpin.value = 6
    shoot("cohort")
    ui.sideBySideSpin.value = 1
    click(ui.cutCheck)
    click(ui.planesCheck)
    ui.pages.setCurrentWidget(ui.exportPage)
    choose(ui.formatCombo, "febio")
    shoot("export")
    click(ui.cutCheck)

    ui.pages.setCurrentWidget(ui.subjectsPage)
    click(ui.addSamplesButton)
    shoot("labels")
    click(ui.registerButton)
    shoot("fit")
    click(ui.completeButton)
    shoot("completion")

    ui.pages.setCurrentWidget(ui.heartsPage)
    click(ui.generateButton)
    click(ui.cutCheck)
    click(ui.plotButton)
    shoot("plot")
    click(ui.plotButton)
    click(ui.cutCheck)

    ui.pages.setCurrentWidget(ui.explorePage)
    click(ui.exploreButton)
    ui.modeSlider1.value = 30
    click(ui.bloodCheck)
    shoot("explore")
    click(ui.bloodCheck)

    ui.pages.setCurrentWidget(ui.subjectsPage)
    ui.steps.setCurrentWidget(ui.trainStep)
    choose(ui.generatorCombo, "independent")
    ui.trainButton.click()
    until(lambda: ui.progressBar.value > STEPS_BEFORE_PICTURE or not logic.is_busy)
    shoot("training")
    click(ui.cancelButton)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
    slicer.util.exit()
