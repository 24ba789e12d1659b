"""The manual's examples for the library and the command line."""

import re
import shutil
from pathlib import Path

import pytest

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.cli.main import main

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


LIBRARY, CONSOLE = blocks("docs/usage.md", "python")


@pytest.mark.slow
def test_the_readme_commands_run(label_maps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(label_maps, "segmentations")
    lines = re.findall(r"^virtual-chimaera (.*)", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert [main(line.replace("-n 500", "-n 3").split()) for line in lines] == [0] * 5
    assert len(list(tmp_path.glob("meshes/hearts/*/heart.elem"))) == 3


def test_the_export_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(*blocks("docs/export.md", "python"), {})
    assert [len(list(folder.glob("hearts/*"))) for folder in tmp_path.iterdir()] == [2] * 3


@pytest.mark.slow
def test_the_library_example_runs(label_maps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(label_maps, "segmentations")
    exec(LIBRARY, {})
    assert len(list(tmp_path.glob("run1/hearts/*/lv_blood.stl"))) == 5
    assert vc.load_cohort("one-heart").provenance["modes"] == {"lv 1": 2.0}
