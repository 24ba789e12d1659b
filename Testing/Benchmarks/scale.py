"""Every command on small and large inputs, with its peak memory: python Testing/Benchmarks/scale.py

All subjects here are synthetic: hearts of the bundled model, as label maps or as meshes on the atlas.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import report, seconds

import VirtualChimaeraLib as vc
from Testing.synthetic import label_volume, write_label_map, write_volume
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.runtime.progress import silent

PAPER_SUBJECTS = 2360


def command(line):
    """Memory is that of the largest process."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "VirtualChimaeraLib", *line.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    report(line, status=status, seconds=time.perf_counter() - started, peak_mb=usage.ru_maxrss // 1024)


def main():
    for count in (100, 1000, 10_000):
        command(f"generate -n {count} --workers 2 --out c{count}")
    small, large = vc.load_cohort("c100"), vc.load_cohort("c10000")
    for name in ("stl", "vtu", "opencarp", "svmultiphysics", "febio", "abaqus", "openfoam", "nifti"):
        with tempfile.TemporaryDirectory(dir=".") as out:
            command(f"export c100 --format {name} --out {out}")
    for count in (6, 60):
        for index in range(count):
            write_label_map(Path(f"maps{count}", f"synthetic-{index}.nii.gz"), large[index])
        command(f"register maps{count} --labels mmwhs --out fitted{count}")
    for count in (PAPER_SUBJECTS // 10, PAPER_SUBJECTS):
        rows = "".join(f"synthetic-{index},{large.file_of(-1 - index)}\n" for index in range(count))
        Path(f"{count}.csv").write_text(f"id,file\n{rows}")
        command(f"register {count}.csv --out s{count}")
        command(f"train s{count} --generator tapered --out linear{count}")
        command(f"train s{count} --generator independent --steps 30 --out network{count}")
        command(f"evaluate c100 --against s{count} --out report{count}")
    command("complete fitted60 --from lv,rv --out completed")
    grid = Grid((512, 512, 600), np.array([-180.0, -180, -150]), np.diag([0.7, 0.7, 0.5]))
    # In another process, since a command's peak would otherwise start from this one's.
    maker = multiprocessing.Process(target=lambda: write_volume(Path("ct.nii.gz"), label_volume(small[0], grid), grid))
    maker.start()
    maker.join()
    command("register ct.nii.gz --labels mmwhs --out ct")
    report(
        "by the library",
        register_ct_s=seconds(lambda: vc.register("ct.nii.gz", labels="mmwhs", progress=silent)),
        generate_1000_s=seconds(lambda: vc.load_model().generate(1000, progress=silent)),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
