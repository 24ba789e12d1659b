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
SCREENSHOTS = ROOT / "Resources" / "Screenshots"
PANEL_PIXELS = (520, 700)
THREE_D_PIXELS = (780, 440)
SLICE_PIXELS = (260, 260)  # three of them are as wide as the 3D view
SLICE_ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
NOTE_BAND_PIXELS = 22
NOTE_FONT_PIXELS = 13
NOTE_LEFT_PIXELS = 6
NOTE_RISE_PIXELS = 18  # from the bottom of the picture to the top of the note
LAYOUT_ROUNDS = 3  # Qt settles nested layouts over several rounds of its event loop

SCAN_SPACING_MM = 1.0
SCAN_MARGIN_MM = 35
SCAN_BLUR_VOXELS = 0.8
SCAN_NOISE = 5
OUTSIDE_BRIGHTNESS = 20
WALL_BRIGHTNESS = 90
BLOOD_BRIGHTNESS = 220


def save(name, panel, three_d, slices):
    """Put the panel on the left, and the 3D view above the slice views on the right."""
    slice_row = np.concatenate(slices, axis=1)
    views = Image.fromarray(np.concatenate([three_d, slice_row]))
    width = panel.width + views.width
    height = max(panel.height, views.height) + NOTE_BAND_PIXELS
    page = Image.new("RGB", (width, height), "#efefef")
    page.paste(panel)
    page.paste(views, (panel.width, 0))
    note_position = (NOTE_LEFT_PIXELS, height - NOTE_RISE_PIXELS)
    ImageDraw.Draw(page).text(note_position, NOTE, fill="black", font=ImageFont.load_default(NOTE_FONT_PIXELS))
    page.save(SCREENSHOTS / f"{name}.png", optimize=True)


def synthetic_scan(heart, path):
    from VirtualChimaeraLib.geometry.grid import Grid
    from VirtualChimaeraLib.geometry.rasterise import rasterise

    grid = Grid.around(heart.points, SCAN_SPACING_MM, SCAN_MARGIN_MM)
    inside = [BLOOD_BRIGHTNESS if name.endswith("blood") else WALL_BRIGHTNESS for name in heart.regions[1:]]
    brightness_by_region = np.array([OUTSIDE_BRIGHTNESS, *inside], float)
    sharp = brightness_by_region[rasterise(heart, grid)]
    noise = np.random.default_rng(0).normal(scale=SCAN_NOISE, size=grid.shape)
    voxels = ndimage.gaussian_filter(sharp, SCAN_BLUR_VOXELS) + noise
    file = write_volume(path, voxels, grid)
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(file), "synthetic scan")


def main(folder):
    app = Application(folder, ROOT / "VirtualChimaera")
    ui = app.widget.ui
    logic = app.widget.logic
    SCREENSHOTS.mkdir(exist_ok=True)
    scene = ThreeDView(THREE_D_PIXELS)
    slices = [SliceView(name, orientation, SLICE_PIXELS) for name, orientation in SLICE_ORIENTATIONS.items()]

    def shoot(name, *open_sections, zoom=1.5):
        for section in SECTIONS:
            getattr(ui, f"{section}Section").collapsed = section not in open_sections
        ui.statusLabel.text = ui.statusLabel.text.replace(str(folder), "Documents")
        ui.modelCombo.setItemText(
            ui.modelCombo.currentIndex, ui.modelCombo.currentText.replace(str(folder), "Documents")
        )
        for _ in range(LAYOUT_ROUNDS):
            app.window.resize(*PANEL_PIXELS)
            app.processEvents()
        app.window.grab().save(str(folder / "panel.png"))
        save(name, Image.open(folder / "panel.png"), scene.pixels(zoom), [view.pixels() for view in slices])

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
    subject_ids = [subject.id for subject in logic.study.subjects]
    ui.subjectsTable.setCurrentCell(subject_ids.index("synthetic-5-ventricles"), 0)
    shoot("fit", "subjects")
    app.click(ui.completeButton)
    shoot("completion", "subjects")
    app.choose(ui.generatorCombo, "independent")
    app.click(ui.exploreButton)
    ui.modeSlider1.value = 40
    ui.bloodCheck.checked = True
    ui.modeSlider2.value = -20
    shoot("explore", "explore")
    app.click(ui.trainButton, wait=False)
    app.until(lambda: ui.progressBar.value > 60)
    shoot("training", "model")
    app.click(ui.cancelButton)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
