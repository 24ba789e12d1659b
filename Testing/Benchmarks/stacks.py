"""Whole hearts of known volume, sliced and outlined as ACDC's are."""

from dataclasses import replace

import numpy as np
from common import WORK, report
from scipy import ndimage

import VirtualChimaeraLib as vc
from Testing.synthetic import ACDC, label_volume, long_axis, write_volume
from VirtualChimaeraLib.anatomy.measurements import ruler_of
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.geometry.mesh import unit
from VirtualChimaeraLib.meshing.labels import rodero
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.workflows.atlas_building import carried


def sliced_like_acdc(heart, rng, *, closed_ring=False, stops_short=False, thickness_mm=10.0):
    """A stack from above the base to beyond the apex, a little askew, with slices shifted by breathing.

    As in cine MR reading, a slice has an LV if it has a cavity, and wall around half of that or more. With
    `closed_ring` the reader draws the rest of that wall too, as ACDC's did. With `stops_short` the image ends at the
    last slice that has wall all around.
    """
    base, apex, axes = long_axis(heart)
    down = unit(axes[2] + rng.normal(0, 0.05, 3))
    across = unit(np.cross(down, axes[1]))
    steps = np.array([across, np.cross(down, across), down]) * [[1.5], [1.5], [thickness_mm]]
    first = base - (1 + rng.random()) * steps[2]
    grid = Grid((150, 150, int((apex - first) @ down / thickness_mm) + 3), first - 75 * (steps[0] + steps[1]), steps)
    labels = label_volume(heart, grid, ACDC)
    for index, own in enumerate(np.moveaxis(labels, 2, 0)):
        cavity = own == ACDC["lv_blood"]
        around = ndimage.binary_dilation(cavity, iterations=2) & ~ndimage.binary_dilation(cavity)
        if not cavity.any() or (own[around] == ACDC["lv_wall"]).mean() < (0.98 if stops_short else 0.5):
            own[:] = 0
        elif closed_ring:
            own[ndimage.binary_dilation(cavity, iterations=3) & ~cavity & (own == 0)] = ACDC["lv_wall"]
        labels[:, :, index] = np.roll(own, rng.normal(0, 0.7, 2).round().astype(int), (0, 1))
    filled = np.flatnonzero(labels.any(axis=(0, 1)))
    box = np.s_[:, :, filled[0] : filled[-1] + 1] if stops_short else np.s_[:, :, :]
    return labels[box], grid.cropped(box)


def recovered(heart, atlas_file, seed, **slicing):
    """The fitted and then the labelled LV volume, RV volume and LV mass, over the true ones."""
    labels, grid = sliced_like_acdc(heart, np.random.default_rng(seed), **slicing)
    file = write_volume(WORK / "stack.nrrd", labels, grid)
    (subject,) = vc.register(file, labels="acdc", atlas=atlas_file, handedness="as-stored", progress=silent).subjects
    truth = ruler_of(vc.load_atlas()).measure(heart.points, ["lv_volume_ml", "rv_volume_ml", "lv_mass_g"])
    return [
        subject.figures[name.replace("_", kind, 1)] / own for kind in ("_", "_labelled_") for name, own in truth.items()
    ]


def stack_figures(data, fits):
    """On half of Rodero's hearts with a prior of the other half, and on `fits` of hearts that no prior has seen."""
    atlas, mean = vc.load_atlas(), rodero.read_mean(data / "rodero2021" / "mean.vtp")
    hearts = carried(atlas.mesh.points, mean.points, np.array(rodero.read_subjects(data / "rodero2021/points", mean)))
    replace(atlas, examples=atlas.examples[10:]).save(half := WORK / "atlas with nine examples.npz")
    for name, shapes, file in (("rodero", hearts[:10], half), ("hvsmr", fits, None)):
        for slicing in ("closed_ring", "stops_short"):
            rows = [recovered(atlas.placed(own), file, seed, **{slicing: True}) for seed, own in enumerate(shapes)]
            fitted, labelled = np.split(np.mean(rows, axis=0), 2)
            report(f"{name}, {slicing}", fitted=fitted, fitted_sd=np.std(rows, axis=0)[:3], labelled=labelled)
