"""The manual's example for Slicer's console."""

import pytest
import slicer

from Testing.test_manual import CONSOLE


@pytest.mark.slow
def test_the_console_example_runs(logic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(CONSOLE, {"slicer": slicer})
    assert len(list(tmp_path.glob("exported/hearts/*.vtp"))) == 4
    assert logic.model.description["subjects"] == 4
    assert slicer.mrmlScene.GetFirstNodeByName("chimaera: Right atrium blood")
