"""Rebuilds the module's sample subjects and icons from the bundled model: python -m Utilities.make_samples"""

from pathlib import Path

import numpy as np
from PIL import Image

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.export.label_maps import write_segmentation
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.geometry.rasterise import rasterise
from VirtualChimaeraLib.pictures.shaded import render

ROOT = Path(__file__).parents[1]
NAMES = {
    "lv_wall": "Myocardium",
    "lv_blood": "Left ventricle",
    "rv_blood": "Right ventricle",
    "la_blood": "Left atrium",
    "ra_blood": "Right atrium",
    "aorta_blood": "Aorta",
}
SAMPLES = [
    *[("whole", list(NAMES))] * 4,
    *[("ventricles", ["lv_wall", "lv_blood", "rv_blood"])] * 2,
    ("atria", ["la_blood", "ra_blood", "aorta_blood"]),
    ("left heart", ["lv_wall", "lv_blood", "la_blood", "aorta_blood"]),
]


def main() -> None:
    cohort = vc.load_model().generate(len(SAMPLES), seed=2027)
    anatomy, resources = cohort.atlas.anatomy, ROOT / "VirtualChimaera" / "Resources"
    for number, (heart, (kind, regions)) in enumerate(zip(cohort, SAMPLES, strict=True), start=1):
        grid = Grid.around(heart.points, spacing_mm=1.5, margin_mm=6)
        values = np.array([regions.index(name) + 1 if name in regions else 0 for name in heart.regions])
        segments = {i: (NAMES[name], anatomy.colour_of(name)) for i, name in enumerate(regions, start=1)}
        file = resources / "Samples" / f"synthetic-{number}-{kind.replace(' ', '-')}.seg.nrrd"
        write_segmentation(file, values[rasterise(heart, grid)], grid, segments)

    picture = np.array(render(cohort.atlas.mesh, anatomy, 512, width_mm=136))
    opaque = 255 * (picture.min(axis=2, keepdims=True) < 235)
    icon = Image.fromarray(np.concatenate([picture, opaque], axis=2).astype(np.uint8)).resize((128, 128))
    icon.save(resources / "Icons" / "VirtualChimaera.png")
    icon.save(ROOT / "Resources" / "VirtualChimaera.png")


if __name__ == "__main__":
    main()
