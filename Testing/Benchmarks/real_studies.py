"""The public data as studies, registered once."""

import csv
from dataclasses import replace
from functools import cache

from common import DATA, WORK

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.runtime.progress import silent


def _manifest(name, rows):
    WORK.mkdir(parents=True, exist_ok=True)
    with (file := WORK / f"{name}.csv").open("w", newline="") as opened:
        writer = csv.DictWriter(opened, [*rows[0], "source"])
        writer.writeheader()
        writer.writerows(row | {"source": name} for row in rows)
    return file


def _listed(folder, prefix=""):
    with (DATA / folder / "subjects.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["file"].startswith(prefix)]
    return [row | {"file": DATA / folder / row["file"]} for row in rows]


def _files(folder):
    return [{"file": file} for file in sorted((DATA / folder).glob("*.nii.gz"))]


SOURCES = {
    "hvsmr": (lambda: _listed("hvsmr2", "usual"), "hvsmr"),
    "decathlon": (lambda: _files("decathlon-atrium"), "1=la_blood"),
    "rodero": (lambda: _files("rodero2021/labels"), "mmwhs"),
    "acdc": (lambda: _listed("acdc"), "acdc"),
    "toronto": (lambda: _files("toronto/labels"), "hvsmr"),
    "unusual": (lambda: _listed("hvsmr2", "unusual"), "hvsmr"),
}


@cache
def study_of(name, **options):
    """Rodero's hearts are the registration's prior, so they are fitted without it."""
    rows, labels = SOURCES[name]
    manifest = _manifest(name, rows())
    if name == "rodero":
        options["atlas"] = WORK / "atlas without examples.npz"
        replace(vc.load_atlas(), examples=vc.load_atlas().examples[:0]).save(options["atlas"])
    return vc.register(manifest, labels=labels, out=WORK / f"{name} study", progress=silent, **options)
