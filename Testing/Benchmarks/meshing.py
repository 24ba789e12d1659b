"""Volume meshes of generated and of real hearts, and their speed against Netgen: python Testing/Benchmarks/meshing.py

Quality and volumes are measured by VTK, on the files as written.
"""

import json
import tempfile
from collections import Counter
from pathlib import Path

import netgen.meshing as netgen
import numpy as np
import vtk
from common import DATA, report, seconds
from threadpoolctl import threadpool_limits
from vtkmodules.util.numpy_support import vtk_to_numpy

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.meshing.volume.domain import Domain
from VirtualChimaeraLib.meshing.volume.mesher import Mesher
from VirtualChimaeraLib.meshing.volume.template import Template
from VirtualChimaeraLib.runtime.progress import silent


def audit(name, source, hearts, **options):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        took = seconds(lambda: source.export(folder, format="vtu", progress=silent, **options))
        manifest = json.loads(Path(folder, "manifest.json").read_text())
        for heart in manifest["hearts"]:
            reader, quality = vtk.vtkXMLUnstructuredGridReader(), vtk.vtkMeshQuality()
            reader.SetFileName(f"{folder}/hearts/{heart}.vtu")
            quality.SetInputConnection(reader.GetOutputPort())
            measures = []
            for choose in (quality.SetTetQualityMeasureToScaledJacobian, quality.SetTetQualityMeasureToVolume):
                choose()
                quality.Update()
                measures.append(vtk_to_numpy(quality.GetOutput().GetCellData().GetArray("Quality")).copy())
            volumes = np.bincount(vtk_to_numpy(reader.GetOutput().GetCellData().GetArray("region")), measures[1])
            truth = hearts(heart).volumes_ml()
            error = max(abs(volumes[tag] / 1000 / truth[region] - 1) for region, tag in manifest["regions"].items())
            rows.append([measures[0].min(), (measures[0] > 0.2).mean(), error, len(measures[0])])
    least, share, error, elements = np.transpose(rows)
    report(
        name,
        **options,
        written=len(rows),
        failed=manifest["failed"],
        means=Counter(own["means"] for own in manifest["hearts"].values()),
        least_scaled_jacobian=least.min(),
        least_percent_above_02=100 * share.min(),
        largest_volume_error_percent=100 * error.max(),
        median_elements=np.median(elements),
        median_edge_mm=np.median([own["median_edge_mm"] for own in manifest["hearts"].values()]),
        seconds=took,
    )


def with_netgen(heart, longest_edge_mm):
    mesh = netgen.Mesh(dim=3)
    mesh.AddPoints(heart.points.astype(float))
    for inside, outside in np.unique(np.column_stack([heart.inside, heart.outside]), axis=0).tolist():
        face = mesh.Add(netgen.FaceDescriptor(surfnr=1, domin=inside, domout=outside, bc=1))
        triangles = heart.triangles[(heart.inside == inside) & (heart.outside == outside)]
        mesh.AddElements(dim=2, index=face, data=triangles.astype(np.int32), base=0)
    mesh.GenerateVolumeMesh(maxh=longest_edge_mm)
    return mesh.ne


def against_netgen(cohort):
    """Both fill the same triangles, on one thread. Ours also names surfaces, checks quality and makes fibres."""
    with threadpool_limits(1):
        mesher = Mesher(
            Template(cohort.atlas), Domain(cohort.atlas.anatomy, "both", "whole"), (60, -60), quadratic=False
        )
        hearts, counts = [cohort[index] for index in range(20)], []
        ours = np.mean([seconds(mesher, heart) for heart in hearts])
        theirs = np.mean([seconds(lambda h: counts.append(with_netgen(h, 4.0)), heart) for heart in hearts[:3]])
    elements = {"our_elements": len(cohort.atlas.tetrahedra), "netgen_elements": np.mean(counts)}
    report("one heart", ours_s=ours, netgen_s=theirs, ratio=theirs / ours, **elements)


if __name__ == "__main__":
    cohort = vc.load_model().generate(200, seed=11, progress=silent)
    against_netgen(cohort)
    audit("200 generated", cohort, cohort.__getitem__)
    audit("200 generated", cohort, cohort.__getitem__, tissue="walls", extent="ventricles", edge_mm=2.0)
    study = vc.register(DATA / "hvsmr2" / "usual", labels="hvsmr", progress=silent)
    audit("hvsmr2/usual", study, study.heart)
