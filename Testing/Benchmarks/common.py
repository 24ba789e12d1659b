"""What the benchmarks share. Importing it makes the checkout importable."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))
DATA = Path(os.environ.get("VIRTUAL_CHIMAERA_DATA", ROOT.parent / "shared" / "data"))
WORK = Path(os.environ.get("VIRTUAL_CHIMAERA_BENCH", ROOT / "build" / "bench"))  # inputs that take long to make


def seconds(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def report(name, **figures):
    """One JSON line."""

    def plain(value):
        return (
            np.round(np.asarray(value, float), 3).tolist()
            if isinstance(value, float | np.generic | np.ndarray)
            else value
        )

    print(json.dumps({"name": name, **{key: plain(value) for key, value in figures.items()}}), flush=True)


def mixed_study():
    """The public subjects of usual anatomy, registered once."""
    import VirtualChimaeraLib as vc

    sources = {
        "rodero2021/labels": "mmwhs",
        "hvsmr2/usual": "hvsmr",
        "acdc/labels": "acdc",
        "decathlon-atrium": "1=la_blood",
    }
    for folder, labels in sources.items():
        study = vc.register(DATA / folder, labels=labels, out=WORK / "mixed study", progress=lambda _: None)
    return study
