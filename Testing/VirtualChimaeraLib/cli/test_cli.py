import json
import subprocess
import sys

import pytest

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.cli.main import main
from VirtualChimaeraLib.geometry.validity import faults


@pytest.mark.slow
def test_the_main_job_runs_from_segmentations_to_exported_hearts(label_maps, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["register", str(label_maps), "--labels", "mmwhs", "--out", "study"]) == 0
    for line in (
        "train study --generator independent --steps 12 --resolution 800 --out model",
        "generate --model model -n 3 --seed 0 --out cohort",
        "export cohort --format vtp --out exported",
        "complete study --from la,ra --out completed",
    ):
        assert main(line.split()) == 0
    said = capsys.readouterr().err
    assert " left" in said
    assert "Running on " in said
    assert [faults(heart) for heart in vc.load_cohort("cohort")] == [[]] * 3
    assert json.loads((tmp_path / "exported" / "manifest.json").read_text())["length_unit"] == "mm"
    assert vc.load_cohort("completed").ids == ["s0", "s1", "s2", "s3", "s4", "s7"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("register absent.nii --labels mmwhs --out new", "absent.nii"),
        ("register empty --labels mmwhs --out new", "empty"),
        ("register empty.nii.gz --labels mmwhs --out new", "empty.nii.gz"),
        ("register text.nrrd --labels mmwhs --out new", "text.nrrd"),
        ("register text.mha --labels mmwhs --out new", "text.mha"),
        *(
            (f"register LV.{suffix} --out new", f"LV.{suffix}")
            for suffix in ("vtp", "stl", "vtk", "ply", "obj", "mrk.json", "dcm")
        ),
        ("register text.nrrd --out used", "used"),
        ("register text.nrrd --atlas text.nrrd --out new", "text.nrrd"),
        ("train empty --out new", "empty"),
        ("train empty --generator best --out new", "best"),
        ("generate --model absent -n 1 --out new", "absent"),
        ("generate -n 0 --out new", "0 hearts"),
        ("generate -n 999999999 --out new", "100,000"),
        ("generate -n 1 --seed -1 --out new", "seed"),
        ("generate -n 1 --out used --overwrite", "used"),
        ("generate -n 1 --out text.nrrd/new", "text.nrrd"),
        ("export empty --format stl --out new", "empty"),
        ("atlas LV.vtp --labels rodero --out new", "LV.vtp"),
    ],
)
def test_bad_input_gives_one_line_and_status_2_and_writes_nothing(line, named, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for folder in ("empty", "used"):
        (tmp_path / folder).mkdir()
    (tmp_path / "empty.nii.gz").touch()
    for name in (
        "text.nrrd",
        "text.mha",
        "used/mine.txt",
        *(f"LV.{s}" for s in ("vtp", "stl", "vtk", "ply", "obj", "mrk.json", "dcm")),
    ):
        (tmp_path / name).write_text("some text\n")
    before = sorted(tmp_path.rglob("*"))
    assert main(line.split()) == 2
    (message,) = capfd.readouterr().err.splitlines()
    assert named in message
    assert sorted(tmp_path.rglob("*")) == before


def test_an_existing_cohort_is_kept_unless_overwriting_is_asked_for(cohort, tmp_path):
    saved = cohort.save(tmp_path / "cohort")
    line = ["generate", "-n", "1", "--out", str(saved.path)]
    assert (main(line), len(vc.load_cohort(saved.path))) == (2, len(cohort))
    assert (main([*line, "--overwrite"]), len(list(saved.path.glob("hearts/*")))) == (0, 1)


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "VirtualChimaeraLib", "--help"], capture_output=True, text=True
    )
    assert "generate" in result.stdout
    assert not any(f" {name}\n" in result.stderr for name in ("numpy", "torch", "vtkmodules"))
