"""One more heart, and the first from a cold start: python Testing/Benchmarks/generating.py"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import report, seconds

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.store.model import bundled_models

HEARTS = 100
os.environ["IGL_NUM_THREADS"] = "1"  # as each heart has; libigl reads it on first use


def one_more_heart(name):
    """Each heart as `generate` makes it, in turns with libigl's test of the file just written."""
    import time

    from igl.predicates import find_self_intersections

    from VirtualChimaeraLib.geometry.polydata import read_mesh

    ours, theirs, crossing, last = [], [], [], [0.0]

    def note(update):
        if update.file:
            ours.append(time.perf_counter() - last[0])
            heart = read_mesh(Path(update.file))
            arguments = heart.points.astype(float), heart.triangles
            theirs.append(seconds(lambda: crossing.append(len(find_self_intersections(*arguments)[1]))))
            last[0] = time.perf_counter()

    vc.load_model(name).generate(HEARTS, seed=5, workers=1, progress=note)
    figures = {"median_s": np.median(ours), "mean_s": np.mean(ours[2:]), "libigl_s": np.median(theirs)}
    report(f"one more heart, {name}", **figures, ratio=np.median(theirs) / np.median(ours), crossing=sum(crossing))


def cold_starts(folder):
    def run(*arguments):
        return np.median(
            [
                seconds(lambda: subprocess.run([sys.executable, *arguments], capture_output=True, check=True))
                for _ in range(5)
            ]
        )

    imports = run("-c", "import numpy, scipy, vtk")
    first = run("-m", "VirtualChimaeraLib", "generate", "-n", "1", "--out", folder, "--overwrite")
    usage = run("-m", "VirtualChimaeraLib", "--help")
    report("cold start", imports_s=imports, help_s=usage, first_heart_s=first, first_over_imports=first / imports)


if __name__ == "__main__":
    for model in bundled_models():
        one_more_heart(model)
    with tempfile.TemporaryDirectory() as scratch:
        cold_starts(scratch)
