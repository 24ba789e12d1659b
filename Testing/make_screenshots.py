"""Redraws the manual's pictures in the test host: python -m Testing.make_screenshots"""

import tempfile
from pathlib import Path

import numpy as np
import slicer
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from Testing.Host.application import Application
from Testing.Host.views import SliceView, ThreeDView
from Testing.synthetic import write_volume

ROOT = Path(__file__).parents[1]
NOTE = "Drawn in the project's test host (real MRML and Qt), not in desktop Slicer."
SECTIONS = ("subjects", "model", "cohort", "explore", "export")


def save(name, panel, top, bottom):
    rows = [np.concatenate(row, axis=1) for row in (top, bottom) if row]
    views = Image.fromarray(np.concatenate(rows))
    left = panel.width if panel else 0
    page = Image.new("RGB", (left + views.width, max(views.height, panel.height if panel else 0) + 22), "#efefef")
    if panel:
        page.paste(panel)
    page.paste(views, (left, 0))
    ImageDraw.Draw(page).text((6, page.height - 18), NOTE, fill="black", font=ImageFont.load_default(13))
    page.save(ROOT / "Resources" / "Screenshots" / f"{name}.png", optimize=True)


def synthetic_scan(heart, path):
    from VirtualChimaeraLib.geometry.grid import Grid
    from VirtualChimaeraLib.geometry.rasterise import rasterise

    grid = Grid.around(heart.points, 1.0, 35)
    brightness = np.array([20, *(220 if name.endswith("blood") else 90 for name in heart.regions[1:])], float)
    voxels = ndimage.gaussian_filter(brightness[rasterise(heart, grid)], 0.8) + np.random.default_rng(0).normal(
        0, 5, grid.shape
    )
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(write_volume(path, voxels, grid)), "synthetic scan")


def main(folder):
    app = Application(folder, ROOT / "VirtualChimaera")
    ui, logic = app.widget.ui, app.widget.logic
    (ROOT / "Resources" / "Screenshots").mkdir(exist_ok=True)
    scene = ThreeDView((780, 440))
    slices = [SliceView(*view, (260, 260)) for view in (("Red", "Axial"), ("Green", "Coronal"), ("Yellow", "Sagittal"))]

    def shoot(name, *open_sections, zoom=1.5):
        for section in SECTIONS:
            getattr(ui, f"{section}Section").collapsed = section not in open_sections
        ui.statusLabel.text = ui.statusLabel.text.replace(str(folder), "Documents")
        ui.modelCombo.setItemText(
            ui.modelCombo.currentIndex, ui.modelCombo.currentText.replace(str(folder), "Documents")
        )
        for _ in range(3):
            app.window.resize(520, 700)
            app.processEvents()
        app.window.grab().save(str(folder / "panel.png"))
        save(name, Image.open(folder / "panel.png"), [scene.pixels(zoom)], [view.pixels() for view in slices])

    ui.sizeSpin.value = 40
    app.click(ui.generateButton)
    scan = synthetic_scan(logic.cohort[0], folder / "scan.nrrd")
    slicer.util.setSliceViewerLayers(background=scan)
    ui.sideBySideSpin.value = 8
    shoot("cohort", "cohort", zoom=1.85)
    ui.sideBySideSpin.value = 1
    app.choose(ui.formatCombo, "febio")
    shoot("export", "export")
    slicer.util.setSliceViewerLayers(background=None)

    samples = logic.add_samples()
    shoot("labels", "subjects")
    app.click(ui.registerButton)
    for node in samples:
        node.GetDisplayNode().SetVisibility(False)
    ui.subjectsTable.setCurrentCell([s.id for s in logic.study.subjects].index("synthetic-5-ventricles"), 0)
    shoot("fit", "subjects")
    app.click(ui.completeButton)
    shoot("completion", "subjects")
    app.choose(ui.generatorCombo, "independent")
    app.click(ui.exploreButton)
    ui.modeSlider1.value, ui.bloodCheck.checked = 40, True
    ui.modeSlider2.value = -20
    shoot("explore", "explore")
    app.click(ui.trainButton, wait=False)
    app.until(lambda: ui.progressBar.value > 60)
    shoot("training", "model")
    app.click(ui.cancelButton)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
