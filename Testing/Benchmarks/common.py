"""What the benchmarks share. Importing it makes the checkout importable."""

import json
import os
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))
DATA = Path(os.environ.get("VIRTUAL_CHIMAERA_DATA", ROOT.parent / "shared" / "data"))


def report(name, **figures):
    """One JSON line."""

    def plain(value):
        return (
            np.round(np.asarray(value, float), 3).tolist()
            if isinstance(value, float | np.generic | np.ndarray)
            else value
        )

    print(json.dumps({"name": name, **{key: plain(value) for key, value in figures.items()}}), flush=True)
