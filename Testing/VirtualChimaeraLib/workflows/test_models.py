import json
import subprocess
import sys

import numpy as np
import pytest
import vtk

import VirtualChimaeraLib as vc
from Testing.synthetic import surface_distance_mm
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.models.networks import optimising as training
from VirtualChimaeraLib.runtime.outputs import is_vacant
from VirtualChimaeraLib.runtime.progress import silent

SMALL = {"steps": 6, "resolution": 600}


def run_without(modules, code):
    blocked = "".join(f"sys.modules[{name!r}] = None\n" for name in modules)
    result = subprocess.run(
        [sys.executable, "-c", f"import sys\n{blocked}import VirtualChimaeraLib as vc\n{code}"],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["tapered", "independent", "dependent"])
@pytest.mark.parametrize("sampling", ["population", "uniform"])
def test_every_bundled_model_delivers_valid_varied_hearts(name, sampling):
    cohort = vc.load_model(name).generate(6, seed=5, sampling=sampling, progress=silent)
    assert all(faults(heart) == [] for heart in cohort)
    assert cohort.provenance["redraws"] == 0
    volumes = [row["lv_volume_ml"] for row in cohort.measurements.values()]
    assert volumes == pytest.approx([heart.volumes_ml()["lv_blood"] for heart in cohort], abs=0.01)
    assert 50 < min(volumes) < max(volumes) - 10 < 250


def test_a_heart_file_follows_the_contract_when_read_with_plain_vtk(cohort):
    reader = vtk.vtkXMLPolyDataReader()
    reader.SetFileName(str(cohort.path / "hearts" / f"{cohort.ids[0]}.vtp"))
    reader.Update()
    data = reader.GetOutput()
    regions = data.GetFieldData().GetAbstractArray("regions")
    names = [regions.GetValue(index) for index in range(regions.GetNumberOfValues())]
    assert names[0] == "outside"
    assert {f"{part}_{kind}" for part in ("lv", "rv", "la", "ra", "aorta") for kind in ("wall", "blood")} <= set(names)
    assert data.GetFieldData().GetAbstractArray("SPACE").GetValue(0) == "LPS"
    assert all(
        data.GetCellData().GetArray(side).GetNumberOfTuples() == data.GetNumberOfPolys()
        for side in ("inside", "outside")
    )


@pytest.mark.parametrize("name", ["tapered", "independent"])
@pytest.mark.slow
def test_a_heart_depends_on_seed_and_index_but_not_on_workers_or_cohort_size(name):
    model = vc.load_model(name)
    alone, shared, other = (
        model.generate(n, seed=seed, workers=workers, progress=silent)
        for n, seed, workers in ((3, 1, 1), (5, 1, 2), (1, 2, 1))
    )
    assert all(alone.file_of(index).read_bytes() == shared.file_of(index).read_bytes() for index in range(3))
    assert all(np.abs(other[0].points - heart.points).max() > 1 for heart in alone)


@pytest.mark.slow
def test_the_default_trains_and_generates_without_torch(study, tmp_path):
    run_without(["torch"], f"vc.train({str(study.path)!r}).generate(2, out={str(tmp_path / 'cohort')!r})")
    model = vc.load_cohort(tmp_path / "cohort").provenance["model"]
    assert (model["generator"], model["subjects_by_part"]["lv"], model["subjects_by_part"]["la"]) == ("tapered", 7, 6)
    assert "held-out" in model["choice"]


@pytest.mark.slow
def test_networks_train_without_vtk_simpleitk_or_libigl(study, tmp_path):
    blocked = ["vtk", "vtkmodules", "SimpleITK", "igl", "PIL", "loky", "threadpoolctl"]
    run_without(
        blocked, f"vc.train({str(study.path)!r}, generator='dependent', out={str(tmp_path / 'model')!r}, **{SMALL})"
    )
    assert faults(vc.load_model(tmp_path / "model").generate(1, progress=silent)[0]) == []


@pytest.mark.parametrize("stage", ["part networks", "seams"])
@pytest.mark.slow
def test_a_stopped_training_resumes_to_the_same_model(study, tmp_path, monkeypatch, stage):
    monkeypatch.setattr(training, "CHECKPOINT_EVERY_S", 0)
    options, said = {"generator": "independent", **SMALL}, []

    def stop(update):
        if stage in update.text and update.done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vc.train(study, out=tmp_path / "model", progress=stop, **options)
    assert is_vacant(tmp_path / "model")
    resumed = vc.train(study, out=tmp_path / "model", progress=said.append, **options)
    assert any(f"{stage}: resuming after step 2" in update.text for update in said)
    assert resumed.description["fingerprint"] == vc.train(study, progress=silent, **options).description["fingerprint"]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.slow
def test_the_papers_preset_runs_without_our_additions(study):
    model = vc.train(study, generator="independent", preset="paper", progress=silent, steps=1, resolution=600)
    schedule = model.description["settings"]["generator"]
    assert (schedule["batch"], schedule["rate"], bool(model.generator.arrays()["refine"])) == (16, 1e-4, False)
    assert faults(model.generate(1, sampling="uniform", progress=silent)[0]) == []


def test_excluded_and_repeated_subjects_stay_out_and_too_few_are_refused(study, tmp_path):
    copy = study.save(tmp_path / "copy")
    assert vc.train([study, copy], generator="pca", resolution=600, progress=silent).description["subjects"] == len(
        study
    )
    copy.exclude(["s0", "s1", "s2", "s3", "s5"])
    with pytest.raises(vc.InputError, match=r"too few usable subjects show lv \(2\), rv \(2\), la \(2\)"):
        vc.train(copy.path)


@pytest.mark.parametrize("name", ["tapered", "dependent"])
def test_completion_keeps_what_was_seen_and_predicts_the_rest(study, cohort, name, monkeypatch):
    monkeypatch.setattr("VirtualChimaeraLib.workflows.completing._STAND_INS", 25)
    completed = vc.load_model(name).complete(
        study, parts="lv,rv", subjects=["s0", "s5", "s7"], samples=2, progress=silent
    )
    assert completed.ids == ["s0", "s0~1", "s0~2", "s5", "s5~1", "s5~2"]
    assert all(faults(heart) == [] for heart in completed)
    assert completed.covariates["s0"] == {"assumed": "la ra aorta"}
    truth, likeliest, alternative = cohort[5], completed["s5"], completed["s5~1"]
    assert all(surface_distance_mm(truth, heart, ["lv_blood", "rv_blood"]) < 0.4 for heart in (likeliest, alternative))
    atria = truth.vertices_of(["la_blood", "ra_blood"])
    errors = np.linalg.norm(likeliest.points - truth.points, axis=1)[atria]
    assert errors.mean() < 4.5
    assert (errors < likeliest.point_arrays["uncertainty_mm"][atria]).mean() > 0.6
    assert np.linalg.norm(likeliest.points - alternative.points, axis=1)[atria].mean() > 1


@pytest.mark.slow
def test_the_experiment_makes_all_four_tables_and_resumes(study, tmp_path, cohort):
    from VirtualChimaeraLib.geometry.vtk_xml import write_mesh

    for index in range(9):
        write_mesh(tmp_path / f"{index}.vtp", cohort[index])
    whole = vc.register(tmp_path, workers=1, progress=silent)
    options, said = {"out": tmp_path / "out", "samples": 2, "steps": 1, "resolution": 500}, []
    tables = vc.experiment(whole, progress=silent, **options)
    assert {title.split(".")[0] for title in tables} == {"I", "II", "III", "IV"}
    distances = tables["I. Generalisation: distance, mm"]
    assert distances["pca"]["whole"]["n"] == 9  # each subject is unseen once
    seams = tables["IV. Seam Hausdorff distance of drawn parts, mm"]
    assert list(seams) == ["rigid", "similarity", "non-rigid"]
    assert all(stage["lv-rv"]["mean"] > 0 for stage in seams.values())
    assert json.dumps(vc.experiment(whole, progress=said.append, **options)) == json.dumps(tables)
    assert said == []
    with pytest.raises(vc.InputError, match="other subjects or settings"):
        vc.experiment(study, **options)
