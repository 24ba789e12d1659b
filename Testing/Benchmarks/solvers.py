"""Real solvers on our files, unedited: make bench-solvers, which installs Debian's calculix-ccx and openfoam."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import WORK, report

import VirtualChimaeraLib as vc
from Examples.inflation_trial import growth_percent, run_trial

FOAM = {"WM_PROJECT_DIR": "/usr/share/openfoam"} | dict(os.environ)  # where Debian keeps its settings
SURFACE_IS_GOOD = ("Surface has no illegal triangles", "Surface is closed", "Surface is not self-intersecting")


def foam(case, *command):
    return subprocess.run(command, cwd=case, env=FOAM, capture_output=True, text=True, check=True).stdout


def main(folder):
    growth = run_trial(folder)
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / "growth.png").write_bytes((folder / "growth.png").read_bytes())
    values = np.array(list(growth.values()))
    report("CalculiX", hearts=len(values), grew=(values > 0).sum(), percent=np.percentile(values, [0, 50, 100]))

    cohort = vc.load_cohort(folder / "cohort")
    cohort.export(folder / "abaqus", format="abaqus", extent="ventricles", order=2, helix_deg=(0, 0), overwrite=True)
    first = cohort.ids[0]
    report("CalculiX reads the fibres", helical=growth[first], circular=growth_percent(folder, first))

    cases = sorted(cohort.export(folder / "openfoam", format="openfoam").glob("hearts/*"))
    logs = [foam(case, "surfaceCheck", "-checkSelfIntersection", "constant/triSurface/blood.stl") for case in cases]
    report("surfaceCheck", surfaces=len(logs), passed=sum(all(s in log for s in SURFACE_IS_GOOD) for log in logs))
    foam(cases[0], "blockMesh")
    foam(cases[0], "snappyHexMesh", "-overwrite")
    log, volumes = foam(cases[0], "checkMesh"), cohort[0].volumes_ml()
    circuit = ("la_blood", "mitral_valve", "lv_blood", "aortic_valve", "aorta_blood")
    report(
        "snappyHexMesh",
        mesh_ok="Mesh OK" in log,
        cells=int(re.search(r"cells:\s+(\d+)", log)[1]),
        volume_over_surfaces=1e6
        * float(re.search(r"Total volume = (\S+)\.\s", log)[1])
        / sum(map(volumes.get, circuit)),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
