"""Registration on the public data sets, on default settings: python Testing/Benchmarks/registration.py [NAME...]

Dice is against the labels exactly as they are stored, with no slice moved, and every fit is audited as written.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from common import DATA, report
from igl import point_mesh_squared_distance
from peers import PEERS, fit_with_peer
from scipy.spatial.transform import Rotation

import VirtualChimaeraLib as vc
from Testing.synthetic import ACDC, CHAMBERS, MMWHS, cine_planes, surface_distance_mm, write_guide_points
from VirtualChimaeraLib.geometry.rasterise import enclosed
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.inputs.finding import find_subjects
from VirtualChimaeraLib.inputs.guide_points import read_guide_points
from VirtualChimaeraLib.inputs.images import read_image
from VirtualChimaeraLib.inputs.reading import read_subject
from VirtualChimaeraLib.inputs.schemes import Scheme
from VirtualChimaeraLib.meshing.labels.rodero import read_mean
from VirtualChimaeraLib.registration.fit import fit_evidence
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.workflows.atlas_building import carried

ATLAS = vc.load_atlas()
HVSMR = dict(zip(CHAMBERS, (1, 2, 3, 4), strict=True))


def dice(mesh, image, region, value):
    fitted, labelled = enclosed(mesh.points, mesh.boundary([region]), image.grid), image.layers[0] == value
    return 2 * (fitted & labelled).sum() / (fitted.sum() + labelled.sum())


def labelled_slices(image):
    used = np.flatnonzero(image.layers[0].any(axis=(0, 1)))
    box = (slice(None), slice(None), slice(used[0], used[-1] + 1))
    return replace(image, layers=[image.layers[0][box]], grid=image.grid.cropped(box))


def whole_set(name, folder, labels, values, view=lambda image: image):
    started = time.perf_counter()
    study = vc.register(DATA / folder, labels=labels, progress=silent)
    seconds = time.perf_counter() - started
    fitted = [subject for subject in study.subjects if subject.has_fit]
    pairs = [(study.heart(s.id), view(read_image(DATA / folder / f"{s.id}.nii.gz"))) for s in fitted] if values else []
    scores = {region: np.mean([dice(*pair, region, value) for pair in pairs]) for region, value in values.items()}
    report(
        name,
        subjects=len(study),
        **{status: sum(s.status == status for s in study.subjects) for status in ("ok", "review", "failed")},
        mirrored=sum(subject.mirrored for subject in fitted),
        valid=sum(not faults(study.heart(subject.id)) for subject in fitted),
        **scores,
        **({"mean_dice": np.mean(list(scores.values()))} if scores else {}),
        batch_s_per_subject=seconds / len(study),
    )


def unseen_rodero():
    """Each subject with its true heart and an atlas whose prior has only the other 18."""
    mean = read_mean(DATA / "rodero2021" / "mean.vtp").points
    with tempfile.TemporaryDirectory() as scratch:
        for index, file in enumerate(sorted(DATA.glob("rodero2021/points/*.npy"))):
            replace(ATLAS, examples=np.delete(ATLAS.examples, index, axis=0)).save(
                atlas := Path(scratch, f"{index}.npz")
            )
            turn = Rotation.random(random_state=index).as_matrix()
            yield (
                file.stem,
                ATLAS.placed(carried(ATLAS.mesh.points, mean, np.load(file)[None])[0] @ turn.T),
                turn,
                atlas,
            )


def rodero():
    rows = []
    for name, truth, turn, atlas in unseen_rodero():
        image = sitk.ReadImage(DATA / "rodero2021" / "labels" / f"{name}.nii.gz")
        image.SetOrigin(turn @ image.GetOrigin())
        image.SetDirection((turn @ np.reshape(image.GetDirection(), (3, 3))).ravel())
        sitk.WriteImage(image, file := atlas.with_name(f"{name}.nrrd"))
        study = vc.register(file, labels="mmwhs", atlas=atlas, progress=silent)
        mesh, labels = study.heart(name), read_image(file)
        scores = [dice(mesh, labels, region, MMWHS[region]) for region in (*CHAMBERS, "lv_wall")]
        error = np.linalg.norm(mesh.points - truth.points, axis=1).mean()
        rows.append([np.mean(scores[:4]), scores[4], error, not faults(mesh), study[name].status == "ok"])
    report(
        "rodero",
        **dict(zip(("chambers", "myocardium", "vertex_error_mm", "valid", "ok"), np.mean(rows, axis=0), strict=True)),
    )


def sliced():
    rows = []
    for name, truth, _, atlas in unseen_rodero():
        file = write_guide_points(atlas.with_name(f"{name}.txt"), truth, cine_planes(truth))
        study = vc.register(file, atlas=atlas, progress=silent)
        rows.append(
            [surface_distance_mm(truth, study.heart(name)), not faults(study.heart(name)), study[name].status == "ok"]
        )
    report("sliced", **dict(zip(("distance_mm", "valid", "ok"), np.mean(rows, axis=0), strict=True)))


def guide_points():
    study = vc.register(DATA / "guide-points", progress=silent)
    for subject in study.subjects:
        mesh = study.heart(subject.id)
        contours = read_guide_points(DATA / "guide-points" / f"{subject.id}.txt", Scheme.parse(None, ATLAS.anatomy))
        squares = [
            point_mesh_squared_distance(c.points, mesh.points.astype(float), mesh.boundary(c.structure))[0]
            for c in contours
        ]
        report(
            subject.id,
            status=subject.status,
            valid=not faults(mesh),
            distance_mm=np.sqrt(np.concatenate(squares)).mean(),
        )


def peers():
    """One subject at a time, from its file to the fitted atlas, each with the threads that the environment allows."""
    seconds, scores = ({name: [] for name in ("ours", *PEERS)} for _ in range(2))
    subjects = find_subjects([DATA / "hvsmr2" / "usual"], Scheme.parse("hvsmr", ATLAS.anatomy))
    for subject in subjects:
        image = read_image(subject.place)
        for name in seconds:
            started = time.perf_counter()
            evidence = read_subject(subject, ATLAS)
            fits = (
                [fit_evidence(ATLAS, evidence).points] * 4
                if name == "ours"
                else fit_with_peer(name, ATLAS, evidence, CHAMBERS)
            )
            seconds[name].append(time.perf_counter() - started)
            scores[name].append(
                [dice(ATLAS.placed(points), image, *label) for points, label in zip(fits, HVSMR.items(), strict=True)]
            )
    for name, times in seconds.items():
        report(name, subjects=len(subjects), mean_dice=np.mean(scores[name]), median_s=np.median(times))


RUNS = {
    "rodero": rodero,
    "sliced": sliced,
    "guide-points": guide_points,
    "hvsmr": lambda: whole_set("hvsmr2/usual", "hvsmr2/usual", "hvsmr", HVSMR),
    "unusual": lambda: whole_set("hvsmr2/unusual", "hvsmr2/unusual", "hvsmr", {}),
    "atrium": lambda: whole_set("decathlon-atrium", "decathlon-atrium", "1=la_blood", {"la_blood": 1}),
    "acdc": lambda: whole_set("acdc", "acdc/labels", "acdc", ACDC, labelled_slices),
    "peers": peers,
}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or RUNS:
        RUNS[chosen]()
