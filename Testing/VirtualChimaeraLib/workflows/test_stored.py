"""What any released version stored still opens whole."""

import json
import os
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.export.options import FORMATS
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.runtime.archive import FORMAT_VERSION
from VirtualChimaeraLib.runtime.ledger import LEDGER
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.workflows import generating, prepared

STORED = Path(__file__).parents[2] / "Stored"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_results_open_and_work(version, tmp_path):
    folder = STORED / str(version)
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


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("reordered", [False, True])
def test_a_stored_network_gives_its_shapes_even_if_its_layers_are_reordered(version, reordered, monkeypatch):
    listed = torch.nn.Module.named_parameters
    if reordered:
        monkeypatch.setattr(torch.nn.Module, "named_parameters", lambda *a, **k: reversed([*listed(*a, **k)]))
    generating._prepared.cache_clear()
    prepared._opened.cache_clear()
    drawn = vc.load_model(STORED / str(version) / "network").generate(2, seed=3, progress=silent).measurements
    for name, expected in json.loads((STORED / str(version) / "expected.json").read_text())["network"].items():
        assert drawn[name] == pytest.approx(expected, rel=1e-3)


def test_a_study_of_format_1_can_be_edited_and_votes_again_from_what_it_kept(tmp_path):
    study = vc.load_study(STORED / "1" / "study").save(tmp_path / "study")
    (tmp_path / "new.csv").write_text("id,new_id,source\ns0,a,lab\ns1,,lab\ns2,,lab\n")
    study.edit(table=tmp_path / "new.csv", remove=["s3"], progress=silent)
    assert [(own.id, own.source) for own in study.usable()] == [("a", "lab"), ("s1", "lab"), ("s2", "lab")]
    assert study["a"].ballot
    assert vc.load_study(study.path).description["format_version"] == FORMAT_VERSION


@pytest.fixture(scope="module")
def one(cohort):
    return cohort[:1]


@pytest.fixture(scope="module")
def two(cohort):
    return cohort[:2]


@contextmanager
def overwritten_without_a_ledger(folder):
    (folder / LEDGER).unlink()
    (folder / "hearts" / "mine.vtp").write_text("mine")
    os.utime(next(folder.glob("*.json")))  # the description is written last, though not in a copy
    yield
    assert sorted(file.name for file in folder.glob("hearts/*")) == ["heart_00000.vtp", "mine.vtp"]
    assert not list(folder.rglob("*.kept"))


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_without_a_ledger_is_overwritten_whole_and_the_users_files_stay(format, one, two, tmp_path):
    two.export(tmp_path, format=format, progress=silent)
    with overwritten_without_a_ledger(tmp_path):
        one.export(tmp_path, format="vtp", overwrite=True, progress=silent)


def test_a_cohort_without_a_ledger_is_overwritten_whole_and_the_users_files_stay(two, tmp_path):
    with overwritten_without_a_ledger(two.save(tmp_path).path):
        vc.load_model().generate(1, seed=1, out=tmp_path, overwrite=True, progress=silent)


def test_an_edit_to_a_result_without_a_ledger_is_known_by_its_date(cohort, tmp_path):
    cohort.export(tmp_path, format="vtp", progress=silent)
    (tmp_path / LEDGER).unlink()
    (tmp_path / "cohort.csv").write_text("mine")
    os.utime(tmp_path / "cohort.csv", (time.time() + 1,) * 2)
    cohort.export(tmp_path, format="vtp", overwrite=True, progress=silent)
    assert [(file.name, file.read_text()) for file in tmp_path.rglob("*.kept")] == [("cohort.csv.kept", "mine")]
