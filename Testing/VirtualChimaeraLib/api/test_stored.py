"""What any released version stored still opens whole."""

import json
from pathlib import Path

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.runtime.archive import FORMAT_VERSION
from VirtualChimaeraLib.runtime.progress import silent


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_results_open_and_work(version, tmp_path):
    folder = Path(__file__).parents[2] / "Stored" / str(version)
    expected = json.loads((folder / "expected.json").read_text())
    assert faults(vc.load_atlas(folder / "atlas.npz").mesh) == []

    study = vc.load_study(folder / "study")
    assert {subject.id: subject.figures for subject in study.subjects} == expected["subjects"]
    assert study.heart("s0").volumes_ml()["core"] == pytest.approx(expected["subjects"]["s0"]["core_volume_ml"], 1e-4)
    assert set(study.outline("s0").masks) == set(study.atlas.anatomy.parts)
    assert vc.train(study, progress=silent).description["subjects"] == 4

    cohort = vc.load_cohort(folder / "cohort")
    assert cohort.measurements == expected["cohort"]
    again = vc.load_model(folder / "model").generate(specification=cohort.path / "provenance.json", progress=silent)
    np.testing.assert_allclose(again[1].points, cohort[1].points, atol=0.01)
    assert len(list(cohort.export(tmp_path, format="stl", progress=silent).glob("hearts/*/*.stl"))) == 10
