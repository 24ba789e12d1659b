"""How often real subjects are caught when they are spoilt in the ways that people spoil them, and when they are not.

python Testing/Benchmarks/wrong_inputs.py [FAULT...]
"""

import shutil
import sys
import time
from collections import Counter

import numpy as np
from common import DATA, WORK, report

import VirtualChimaeraLib as vc
from Testing.synthetic import write_volume
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.inputs.images import read_image
from VirtualChimaeraLib.runtime.progress import silent

SOURCES = {
    "acdc/labels": "acdc",
    "acdc-frames": "acdc",
    "hvsmr2/usual": "hvsmr",
    "toronto/labels": "hvsmr",
    "rodero2021/labels": "mmwhs",
    "decathlon-atrium": "1=la_blood",
    "imperial": "1=lv_blood,2=lv_wall,4=rv_blood",
    "sunnybrook": "1=lv_blood",
}
STACKS = sorted((DATA / "acdc/labels").glob("*.nii.gz"))[1::5]
HEARTS = sorted((DATA / "hvsmr2/usual").glob("*.nii.gz"))


def stretched(*factors):
    return lambda voxels, grid, _: (voxels, Grid(grid.shape, grid.origin, grid.steps * np.array(factors)[:, None]))


def interleaved(voxels, grid, _):
    return np.concatenate([voxels[:, :, ::2], voxels[:, :, 1::2]], axis=2), grid


def over_time(voxels, grid, file):
    """The middle slice at end-diastole, then at end-systole, and back."""
    middle = voxels.shape[2] // 2
    systole = read_image(file.with_name(file.name.replace("_ED", "_ES"))).layers[0]
    diastole_frames = [voxels[:, :, middle]] * 8
    return np.stack([*diastole_frames, *[systole[:, :, middle]] * 9, *diastole_frames], axis=2), grid


def as_it_is(voxels, grid, _):
    return voxels, grid


FAULTS = {
    "frames": (sorted((DATA / "acdc-frames").glob("*_ED.nii.gz"))[::3], over_time, "acdc"),
    "no spacing": (STACKS, lambda voxels, grid, _: (voxels, Grid(grid.shape, np.zeros(3), np.eye(3))), "acdc"),
    "interleaved": (STACKS, interleaved, "acdc"),
    "slice spacing doubled": (STACKS, stretched(1, 1, 2), "acdc"),
    "slice spacing halved": (STACKS, stretched(1, 1, 0.5), "acdc"),
    "pixel spacing doubled": (STACKS, stretched(2, 2, 1), "acdc"),
    "all spacing doubled": (STACKS, stretched(2, 2, 2), "acdc"),
    "wall as blood": (STACKS, lambda voxels, grid, _: (np.minimum(voxels, 2), grid), "1=rv,2=lv"),
    "ventricles swapped": (STACKS, as_it_is, "1=lv,3=rv,*=ignore"),
    "ventricles alone, right": (STACKS, as_it_is, "1=rv,3=lv,*=ignore"),
    "atria swapped": (HEARTS, as_it_is, "3=ra,4=la,*=ignore"),
    "atria alone, right": (HEARTS, as_it_is, "3=la,4=ra,*=ignore"),
    "RV as LA": (HEARTS, as_it_is, "2=la,*=ignore"),
    "LV alone, right": (HEARTS, as_it_is, "1=lv,*=ignore"),
    "LA alone, right": (HEARTS, as_it_is, "3=la,*=ignore"),
}


def unspoilt():
    for folder, labels in SOURCES.items():
        started = time.perf_counter()
        subjects = vc.register(DATA / folder, labels=labels, dry_run=True, progress=silent).subjects
        reasons = Counter(subject.reason[:60] for subject in subjects if subject.reason)
        report(folder, subjects=len(subjects), dry_run_s=time.perf_counter() - started, objections=reasons)


def spoilt(fault):
    files, spoil, labels = FAULTS[fault]
    folder = WORK / "spoilt"
    shutil.rmtree(folder, ignore_errors=True)
    for file in files:
        image = read_image(file)
        write_volume(folder / file.name, *spoil(image.layers[0], image.grid, file))
    listed = vc.register(folder, labels=labels, dry_run=True, progress=silent).subjects
    ready = [subject.files[0] for subject in listed if subject.status == "ready"]
    # The handedness is stated, so that an undecided vote does not count as catching the fault.
    handedness = "as-stored" if files is HEARTS else "mirrored"
    fitted = vc.register(ready, labels=labels, handedness=handedness, progress=silent).subjects if ready else []
    reasons = Counter(subject.reason[-45:] for subject in (*listed, *fitted) if subject.reason)
    passed = sum(subject.status == "ok" for subject in fitted)
    report(fault, subjects=len(files), by_dry_run=len(files) - len(ready), ok=passed, reasons=reasons.most_common(3))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        unspoilt()
    for name in sys.argv[1:] or FAULTS:
        spoilt(name)
