import csv
import shutil
import subprocess
import sys
import time

import pytest
from PIL import Image

import VirtualChimaeraLib as vc
from Testing.synthetic import write_label_map
from VirtualChimaeraLib.runtime.progress import silent


def table(study):
    with (study.path / "subjects.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_manifest_mixes_sources_carries_covariates_and_goes_past_bad_files(label_maps, cohort, tmp_path):
    (tmp_path / "broken.nii.gz").write_text("not an image")
    write_label_map(
        tmp_path / "again.nrrd", cohort[5].moved_to(cohort[5].points[:, [1, 2, 0]]), ("lv_wall", "lv_blood", "rv_blood")
    )
    (tmp_path / "list.csv").write_text(
        "id,file,labels,source,age,status\n"
        f"../x,{label_maps}/s5.nii.gz,mmwhs,CT,61,alive\n"
        f'=SUM(A1),{label_maps}/s7.nii.gz,"420=la,*=ignore",MR,,\n'
        "broken,broken.nii.gz,acdc,MR,3,\nabsent,absent.nii,acdc,MR,4,\nagain,again.nrrd,mmwhs,other,61,\n",
        encoding="utf-8",
    )
    study = vc.register(tmp_path / "list.csv", out=tmp_path / "out" / "study", progress=silent)
    rows = table(study)
    assert [row["status"] for row in rows] == ["failed", "failed", "review", "ok", "ok"]
    by_id = {row["id"]: row for row in rows}
    assert by_id["again"]["reason"] == "it duplicates ../x"
    assert "no such file" in by_id["absent"]["reason"]
    assert [by_id["../x"][key] for key in ("source", "age", "manifest_status")] == ["CT", "61", "alive"]
    assert by_id["'=SUM(A1)"]["parts"] == "la"
    assert len(list(study.path.glob("hearts/*.vtp"))) == 3
    assert Image.open(study.path / "contact_sheet.png").size[0] > 1000


def test_a_study_takes_new_subjects_and_keeps_finished_ones(label_maps, tmp_path):
    out, options = tmp_path / "study", {"labels": "mmwhs", "progress": silent}
    first = vc.register(label_maps / "s5.nii.gz", out=out, **options).file_of("s5", "hearts", ".vtp")
    written = first.stat().st_mtime_ns
    assert len(vc.register([label_maps / "s5.nii.gz", label_maps / "s6.nii.gz"], out=out, **options)) == 2
    other = shutil.copy(label_maps / "s7.nii.gz", tmp_path / "s5.nii.gz")
    with pytest.raises(vc.InputError, match="other data for 's5'"):
        vc.register(other, out=out, **options)
    assert first.stat().st_mtime_ns == written
    assert vc.register(other, out=out, overwrite=True, **options)["s5"].parts == ["la", "ra", "aorta"]


@pytest.mark.slow
@pytest.mark.posix
def test_a_killed_batch_resumes_to_what_one_worker_gives(label_maps, study, tmp_path):
    out = tmp_path / "study"
    command = [
        sys.executable,
        "-m",
        "VirtualChimaeraLib",
        "register",
        label_maps,
        "--labels",
        "mmwhs",
        "--out",
        out,
        "--workers",
        "2",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not list(out.glob("fits/*.json")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    finished = {
        record.stem: (out / "hearts" / f"{record.stem}.vtp").stat().st_mtime_ns for record in out.glob("fits/*.json")
    }
    assert 0 < len(finished) < len(study)
    subprocess.run(command, check=True, capture_output=True)
    assert {name: (out / "hearts" / f"{name}.vtp").stat().st_mtime_ns for name in finished} == finished
    assert table(vc.load_study(out)) == table(study)
