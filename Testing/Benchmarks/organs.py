"""Atlases from label maps, judged on subjects that they have not seen: python Testing/Benchmarks/organs.py"""

import tempfile
from pathlib import Path

import numpy as np
from common import DATA, report, seconds

import VirtualChimaeraLib as vc
from Testing.synthetic import LOBES, write_lobed_organ
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.runtime.progress import silent


def trial(folder, name, known, unseen, labels):
    said, file = [], folder / f"{name}.npz"
    took = seconds(lambda: vc.build_atlas(known, labels=labels, name=name, out=file, progress=said.append))
    atlas, study = vc.load_atlas(file), vc.register(unseen, labels=labels, atlas=file, progress=silent)
    fits = [subject for subject in study.subjects if subject.has_fit]
    dice = {region: [s.figures[f"dice_{region}"] for s in fits] for region in atlas.mesh.regions[1:]}
    model = vc.train(study, generator="independent", steps=60, progress=silent)
    cohort = model.generate(100, progress=silent, out=folder / name)
    report(
        name,
        build_s=took,
        built=said[-1].text,
        left_out=[update.text for update in said if update.text.startswith("left out")],
        bias_mm=np.linalg.norm(atlas.examples.mean(axis=0), axis=1).mean(),
        spread_mm=np.linalg.norm(atlas.examples, axis=2).mean(),
        seams=len(atlas.seams),
        unseen=len(study),
        not_ok={subject.id: subject.reason for subject in study.subjects if subject.status != "ok"},
        mean_dice=np.mean(list(dice.values()), axis=1),
        least_dice=np.min(list(dice.values()), axis=1),
        valid_of_100=sum(not faults(shape) for shape in cohort),
        redraws=cohort.provenance["redraws"],
    )


def main(folder):
    files = sorted(DATA.glob("decathlon-hippocampus/*.nii.gz"))
    odd = [file for file in files if file.name[12:15] in ("010", "011", "281")]  # both steps should catch these
    rest = [file for file in files if file not in odd]
    trial(folder, "hippocampus", rest[::4] + odd, [f for f in rest if f not in rest[::4]], "1=anterior,2=posterior")
    caught = vc.register(odd, labels="1=anterior,2=posterior", atlas=folder / "hippocampus.npz", progress=silent)
    report("odd hippocampi", **{subject.id: f"{subject.status}: {subject.reason}" for subject in caught.subjects})
    lobed = [write_lobed_organ(folder / "maps" / f"{seed}.nrrd", seed) for seed in range(100, 140)]
    trial(folder, "lobed", lobed[:20], lobed[20:], LOBES)
    hearts = sorted(DATA.glob("rodero2021/labels/*.nii.gz"))
    trial(folder, "heart", hearts[::2], hearts[1::2], "mmwhs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
