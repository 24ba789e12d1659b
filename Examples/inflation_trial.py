"""A small in-silico trial: how much does the LV of each heart of a cohort grow under one filling pressure?

    python Examples/inflation_trial.py OUT [HEARTS]

It needs CalculiX (`ccx`), meshio and matplotlib. The material is linear and the pressure low: this shows the way from
a specification to a result, and is no model of the myocardium.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

import meshio
import numpy as np
from matplotlib.figure import Figure

import VirtualChimaeraLib as vc

PRESSURE_KPA = 0.5
CAVITY = ("lv_endocardium", "mitral_valve_lv", "aortic_valve_lv")
# Millimetres, newtons and megapascals. The muscle is twice as stiff along its fibres as across them.
DECK = """*INCLUDE, INPUT=../abaqus/hearts/{heart}.inp
*ELSET, ELSET=muscle
lv_wall, rv_wall
*ELSET, ELSET=valves
mitral_valve, aortic_valve, tricuspid_valve, pulmonary_valve
*MATERIAL, NAME=muscle
*ELASTIC, TYPE=ENGINEERING CONSTANTS
0.08, 0.04, 0.04, 0.4, 0.4, 0.4, 0.015, 0.015
0.014
*MATERIAL, NAME=valve
*ELASTIC
1.0, 0.3
*SOLID SECTION, ELSET=muscle, MATERIAL=muscle, ORIENTATION=fibres
*SOLID SECTION, ELSET=valves, MATERIAL=valve
*BOUNDARY
mitral_valve_la_nodes, 1, 3
aortic_valve_aorta_nodes, 1, 3
*STEP
*STATIC
*DLOAD
{loads}
*NODE PRINT, NSET=all_nodes
U
*END STEP
"""


def growth_percent(folder: Path, heart: str) -> float:
    loads = "\n".join(f"{surface}, P, {PRESSURE_KPA / 1000}" for surface in CAVITY)
    (folder / "runs" / f"{heart}.inp").write_text(DECK.format(heart=heart, loads=loads))
    run = subprocess.run(["ccx", "-i", heart], cwd=folder / "runs", capture_output=True, text=True, check=False)
    if run.returncode or "*ERROR" in run.stdout:
        raise RuntimeError(f"CalculiX failed on {heart}:\n{run.stdout[-2000:]}")
    displacements = np.loadtxt(folder / "runs" / f"{heart}.dat", skiprows=2)[:, 1:]

    # Every format numbers the nodes alike, so the vtu export says which triangles enclose the cavity.
    surfaces = meshio.read(folder / "vtu" / "hearts" / "surfaces" / f"{heart}.vtu")
    lining = np.isin(surfaces.cell_data["surface"][0], [surfaces.field_data[name] for name in CAVITY])
    moved = surfaces.points + displacements[surfaces.point_data["node"]]
    before, after = (np.linalg.det(at[surfaces.cells[0].data[lining, :3]]).sum() for at in (surfaces.points, moved))
    return float(100 * (after / before - 1))


def run_trial(folder: Path, hearts: int | None = None) -> dict[str, float]:
    specification = Path(__file__).with_suffix(".json")
    cohort = vc.load_model().generate(hearts, specification=specification, out=folder / "cohort")
    for name in ("abaqus", "vtu"):
        cohort.export(folder / name, format=name, tissue="walls", extent="ventricles", order=2)
    (folder / "runs").mkdir()
    with ThreadPoolExecutor(cpu_count()) as pool:
        growth = dict(zip(cohort.ids, pool.map(lambda heart: growth_percent(folder, heart), cohort.ids), strict=True))

    figure = Figure((5.5, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.scatter(
        [row["lv_volume_ml"] / row["lv_mass_g"] for row in cohort.measurements.values()], list(growth.values())
    )
    axes.set(xlabel="LV volume over LV mass, ml/g", ylabel=f"Growth of the cavity at {PRESSURE_KPA} kPa, %")
    figure.savefig(folder / "growth.png", dpi=110)
    return growth


if __name__ == "__main__":
    for name, percent in run_trial(Path(sys.argv[1]), *map(int, sys.argv[2:])).items():
        print(f"{name}: {percent:+.1f}%")
