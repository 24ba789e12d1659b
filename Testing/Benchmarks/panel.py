"""How the panel responds, in the test host: python Testing/Benchmarks/panel.py"""

import tempfile
import time
from pathlib import Path

import numpy as np
from common import ROOT, report, seconds

from Testing.Host.application import Application
from Testing.Host.pythonqt import QtCore


def main(folder):
    app = Application(folder, ROOT / "VirtualChimaera")
    ui, logic, delays = app.widget.ui, app.widget.logic, []

    def note_first(update):
        if update.file and update.done == 1:
            written = Path(update.file).stat().st_mtime
            QtCore.QTimer.singleShot(
                0, lambda: delays.append(time.time() - written)
            )  # runs once the heart has been drawn

    logic.update_listeners.append(note_first)
    blocks = {}

    def job(name, button):
        app.longest_block_s = 0
        click = seconds(button.click)
        whole = seconds(app.until_idle) + click
        app.until(lambda: ui.heartsTable.rowCount == len(logic.cohort))
        blocks[name] = round(max(click, app.longest_block_s), 3)
        return whole

    ui.sizeSpin.value = 1000
    generating = job("generate", ui.generateButton)
    steps = [seconds(setattr, ui.heartSlider, "value", index) for index in range(1, 1000, 20)]
    blocks["gallery of 6"] = round(seconds(setattr, ui.sideBySideSpin, "value", 6), 3)
    ui.sideBySideSpin.value = 1
    blocks["convert"] = round(seconds(ui.toSegmentationButton.click), 3)
    job("explore", ui.exploreButton)
    moves = [seconds(setattr, ui.modeSlider1, "value", value) for value in range(1, 40)]
    blocks["add samples"] = round(seconds(ui.addSamplesButton.click), 3)
    job("register", ui.registerButton)
    blocks["show fit"] = round(max(seconds(ui.subjectsTable.setCurrentCell, row, 0) for row in range(8)), 3)
    job("train", ui.trainButton)

    ui.sizeSpin.value = 100
    job("generate", ui.generateButton)
    exporting = seconds(lambda: logic.export(folder / "export", format="vtu"))

    ui.sizeSpin.value = 1000
    app.click(ui.generateButton, wait=False)
    app.until(lambda: ui.progressBar.value > 5)
    report(
        "panel",
        generate_1000_s=generating,
        export_100_vtu_s=exporting,
        first_heart_shown_after_s=delays[0],
        step_median_s=np.median(steps),
        step_longest_s=max(steps),
        explore_updates_per_s=1 / np.median(moves),
        cancel_s=seconds(app.click, ui.cancelButton),
        longest_blocks_s=blocks,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
