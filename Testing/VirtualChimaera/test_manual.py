"""The manual's Python examples."""

import re
from pathlib import Path

import slicer

import VirtualChimaeraLib as vc

LIBRARY, CONSOLE = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / "usage.md").read_text(encoding="utf-8"), re.DOTALL
)


def test_the_library_example_runs(label_maps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "segmentations").symlink_to(label_maps)
    exec(LIBRARY, {})
    assert len(list(tmp_path.glob("run1/hearts/*/lv_blood.stl"))) == 5
    assert vc.load_cohort("one-heart").provenance["modes"] == {"lv 1": 2.0}


def test_the_console_example_runs(logic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(CONSOLE, {"slicer": slicer})
    assert len(list(tmp_path.glob("exported/hearts/*.vtp"))) == 4
    assert logic.model.description["subjects"] == 4
    assert slicer.mrmlScene.GetFirstNodeByName("chimaera ra blood")
