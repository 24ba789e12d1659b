"""Commands in processes of their own: killed, on a full disk, on a read-only one, and two at once."""

import hashlib
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.cli.main import main
from VirtualChimaeraLib.runtime.outputs import claimed
from VirtualChimaeraLib.runtime.progress import silent

resource = pytest.importorskip("resource", reason="it needs POSIX")
pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "VirtualChimaeraLib"]
KILLS = int(os.environ.get("KILLS", 2))  # of each command
MARKERS = {
    "register": "subjects.csv",
    "train": "model.json",
    "generate": "provenance.json",
    "complete": "provenance.json",
    "evaluate": "metrics.json",
    "export": "manifest.json",
}


@pytest.fixture(scope="module")
def lines(label_maps, study, cohort):
    arguments = {
        "register": [label_maps / "s5.nii.gz", label_maps / "s0.nii.gz", "--labels", "mmwhs", "--workers", "1"],
        "train": [study.path, "--generator", "pca", "--resolution", "600"],
        "generate": ["-n", "20"],
        "complete": [study.path],
        "evaluate": [cohort.path, "--against", study.path],
        "export": [cohort.path, "--format", "nifti", "--spacing", "1.5", "--workers", "1"],
    }
    return {name: [name, *map(str, own), "--overwrite"] for name, own in arguments.items()}


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and ".partial" not in str(file))
    return {file.relative_to(folder): hashlib.sha256(file.read_bytes()).digest() for file in files}


def run(line, out, prefix=(), **options):
    return subprocess.run([*prefix, *COMMAND, *line, "--out", out], capture_output=True, encoding="utf-8", **options)


def assert_refused(result):
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].startswith("virtual-chimaera: ")
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("name", MARKERS)
def test_a_command_that_is_killed_or_cannot_write_loses_nothing_and_can_be_run_again(lines, tmp_path, name):
    line, started = lines[name], time.monotonic()
    assert run(line, tmp_path / "whole").returncode == 0
    took, whole, out, rng = (
        time.monotonic() - started,
        contents(tmp_path / "whole"),
        tmp_path / "out é",
        random.Random(name),
    )

    def full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000))

    assert_refused(result := run(line, out, preexec_fn=full_disk))
    assert f"virtual-chimaera: {out}" in result.stderr
    assert not out.exists()
    for _ in range(KILLS):
        with subprocess.Popen([*COMMAND, *line, "--out", out], stderr=subprocess.DEVNULL) as process:
            time.sleep(rng.uniform(0.4, 1) * took)
            process.kill()
        if (out / MARKERS[name]).exists():
            assert contents(out) == whole
    assert main([*line, "--out", str(out)]) == 0
    assert contents(out).keys() == whole.keys()
    assert not list(out.rglob("*.partial"))
    assert_refused(run(line, tmp_path / "whole", preexec_fn=full_disk))
    assert contents(tmp_path / "whole") == whole


@pytest.mark.skipif(os.geteuid() == 0 and not shutil.which("setpriv"), reason="root writes anywhere")
@pytest.mark.parametrize("name", ["register", "train", "generate", "export"])
def test_a_read_only_or_busy_output_is_refused_before_any_work(lines, tmp_path, name):
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    tmp_path.chmod(0o555)
    assert_refused(result := run(lines[name], tmp_path / "out", as_anyone))
    assert len(result.stderr.splitlines()) == 1
    tmp_path.chmod(0o755)
    with claimed(tmp_path / "out"):
        assert_refused(result := run(lines[name], tmp_path / "out"))
    assert "another run" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not Path("/usr/share/i18n/locales/de_DE").exists(), reason="no locale sources")
def test_a_decimal_comma_locale_changes_no_byte(cohort, tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True)
    script = """import locale, sys, VirtualChimaeraLib as vc
locale.setlocale(locale.LC_ALL, "")
one = vc.load_model().generate(1, out=sys.argv[1] + "/cohort")
vc.register(one.export(sys.argv[1] + "/obj", format="obj", tissue="blood") / "hearts", out=sys.argv[1] + "/study")
one.export(sys.argv[1] + "/abaqus", format="abaqus", extent="ventricles")
print(locale.localeconv()["decimal_point"])"""
    for name, point in (("C.UTF-8", "."), ("de_DE.UTF-8", ",")):
        environment = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": name} if point == "," else None
        said = subprocess.run(
            [sys.executable, "-c", script, tmp_path / point.replace(".", "point")],
            env=environment,
            capture_output=True,
            text=True,
        )
        assert said.stdout.strip() == point, said.stderr
    for name in ("cohort", "obj", "abaqus", "study/hearts"):
        assert contents(tmp_path / "point" / name) == contents(tmp_path / "," / name)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(label_maps, study, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        address, workers = cluster.scheduler_address, []

        def killing():
            """Bring the cluster to two workers, and give a progress function that kills one of them in mid-run."""
            worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny", "--no-dashboard"]
            while sum(own.poll() is None for own in workers) < 2:
                workers.append(
                    subprocess.Popen([*worker, "--nthreads", "1", "--host", "127.0.0.1"], stderr=subprocess.DEVNULL)
                )
            cluster.wait_for_workers(2, timeout=60)
            victim = next(own for own in workers if own.poll() is None)
            return lambda update: update.done == 2 and (victim.kill(), victim.wait())

        try:
            far = vc.load_model().generate(40, scheduler=address, progress=killing(), out=tmp_path / "far")
            solids = {"format": "abaqus", "extent": "ventricles"}
            far.export(tmp_path / "far solids", scheduler=address, progress=killing(), **solids)
            fitted = vc.register(label_maps, labels="mmwhs", scheduler=address, progress=killing())
            assert [own.poll() for own in workers] == [-9, -9, -9, None]
        finally:
            for own in workers:
                own.kill()
                own.wait()
    near = vc.load_model().generate(40, workers=1, progress=silent, out=tmp_path / "near")
    near.export(tmp_path / "near solids", workers=1, progress=silent, **solids)
    assert contents(far.path) == contents(near.path)
    assert contents(tmp_path / "far solids") == contents(tmp_path / "near solids")
    assert not list(tmp_path.rglob("*.partial"))
    assert [(own.id, own.status) for own in fitted.subjects] == [(own.id, own.status) for own in study.subjects]
    assert contents(fitted.path / "hearts") == contents(study.path / "hearts")
    with pytest.raises(vc.InputError, match="no Dask scheduler"):
        vc.load_model().generate(1, scheduler="nonsense://")


def test_a_scheduler_without_workers_or_one_that_stops_is_reported(tmp_path, monkeypatch):
    distributed, said = pytest.importorskip("distributed"), []
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        options = {"scheduler": cluster.scheduler_address, "out": tmp_path / "cohort"}
        with monkeypatch.context() as patch, pytest.raises(vc.InputError, match="has no workers"):
            patch.setattr("VirtualChimaeraLib.runtime.workers.MOST_WAITING_S", 0)
            vc.load_model().generate(1, progress=said.append, **options)
        assert "has no workers" in said[0].text
        with pytest.raises(vc.InputError, match="scheduler stopped"):
            vc.load_model().generate(1, progress=lambda _: cluster.close(), **options)
    assert not list(tmp_path.iterdir())
