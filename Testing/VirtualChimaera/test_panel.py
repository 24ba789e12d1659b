"""Clicking through the real panel, with real worker processes."""

import json
import os
import signal
import subprocess
import sys
import types
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pytest
import slicer

import VirtualChimaeraLib as vc
from Testing.Host.pythonqt import QtCore
from Testing.synthetic import LOBES, write_lobed_organ
from VirtualChimaeraLib.geometry.validity import faults


def column(table, index):
    return [table.item(row, index).text() for row in range(table.rowCount)]


def descendants(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    found = []
    for child in map(int, children):
        found += [child, *descendants(child)]
    return found


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def start_long_job(app, ui):
    """Returns the processes that it has once it is writing hearts."""
    others = set(descendants(os.getpid()))
    ui.sizeSpin.value = 5000
    app.click(ui.generateButton, wait=False)
    app.until(lambda: ui.progressBar.value > 0)
    return [pid for pid in descendants(os.getpid()) if pid not in others and is_running(pid)]


def test_generate_browse_and_export_need_nothing_but_clicks(app, ui, logic, tmp_path):
    ui.sizeSpin.value = 4
    ui.seedSpin.value = 7
    app.click(ui.generateButton)
    assert app.questions == []
    assert column(ui.heartsTable, 0) == logic.cohort.ids
    assert np.array_equal(logic.cohort[3].points, vc.load_model().generate(4, seed=7)[3].points)

    ui.heartsTable.sortByColumn(1, QtCore.Qt.DescendingOrder)
    ui.heartsTable.setCurrentCell(0, 0)
    largest = max(logic.cohort.ids, key=lambda name: logic.cohort.measurements[name]["lv_volume_ml"])
    assert slicer.mrmlScene.GetFirstNodeByName(f"{largest}: Left ventricle")
    assert ui.heartSlider.value == logic.cohort.ids.index(largest)
    ui.bloodCheck.checked = True
    assert slicer.mrmlScene.GetFirstNodeByName(f"{largest}: Left ventricle blood")

    (tmp_path / "mine.txt").write_text("mine")
    app.choose(ui.formatCombo, "stl")
    app.click(ui.exportButton, tmp_path)
    assert len(list(tmp_path.glob("hearts-stl-1/hearts/*/lv_wall.stl"))) == 4
    assert str(tmp_path / "hearts-stl-1") in ui.statusLabel.text

    assert not ui.edgeSpin.enabled
    app.choose(ui.formatCombo, "abaqus")
    app.choose(ui.extentCombo, "ventricles")
    ui.quadraticCheck.checked = True
    ui.endocardialHelixSpin.value = 45
    app.click(ui.exportButton, tmp_path)
    options = json.loads((tmp_path / "hearts-abaqus-1" / "manifest.json").read_text())["options"]
    assert options == {"tissue": "walls", "extent": "ventricles", "edge_mm": None, "order": 2, "helix_deg": [45, -60]}


@pytest.mark.slow
def test_another_organ_goes_from_label_maps_to_a_cohort_by_clicks(remesher, app, ui, logic, tmp_path):
    for seed in range(3):
        write_lobed_organ(tmp_path / "lobes" / f"{seed}.nrrd", seed, spacing_mm=1.6)
    app.click(ui.addFolderButton, tmp_path / "lobes")
    ui.schemeCombo.currentText = LOBES
    assert "not a region" in ui.registerButton.toolTip
    (tmp_path / "anatomy.json").write_text('{"extends": "haert"}')
    app.click(ui.buildDescribedAtlasButton, [tmp_path / "anatomy.json"])
    assert "Did you mean 'heart'?" in ui.statusLabel.text
    for button in (ui.buildAtlasButton, ui.registerButton, ui.trainButton, ui.generateButton):
        app.click(button)
    assert column(ui.subjectsTable, 1) == ["ok"] * 3
    assert slicer.mrmlScene.GetFirstNodeByName("organ_00000: Stalk").GetPolyData().GetNumberOfPolys() > 100
    assert ui.extentCombo.count == 1


def test_a_foreign_scene_can_name_no_program_and_break_no_setting(app, ui, logic, tmp_path):
    program = tmp_path / "run.bat"
    program.touch()
    logic.getParameterNode().SetParameter("size", '"many"')
    logic.getParameterNode().SetParameter("where", "{")
    logic.settings.report = str(program)
    assert (ui.sizeSpin.value, logic.settings.where, ui.openReportButton.enabled) == (20, {}, False)


@pytest.mark.slow
def test_samples_are_registered_trained_on_and_mixed(app, ui, logic):
    (source,) = app.sample_sources
    source["customDownloader"](source)
    assert ui.inputsList.count == 8
    assert ui.labelsTable.cellWidget(column(ui.labelsTable, 0).index("Myocardium"), 2).currentData == "lv_wall"
    app.click(ui.registerButton)
    assert column(ui.subjectsTable, 1) == ["ok"] * 8
    dice = [float(text) for text in column(ui.subjectsTable, 3)]
    assert dice == sorted(dice)
    assert ui.inputsList.count == 0
    assert logic.shown_subject == column(ui.subjectsTable, 0)[0]
    labels = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert [node.GetName() for node in labels if node.GetDisplayVisibility()] == [f"{logic.shown_subject} input"]

    row = column(ui.subjectsTable, 0).index("synthetic-5-ventricles")
    assert column(ui.subjectsTable, 2)[row] == "LV, RV"
    ui.subjectsTable.setCurrentCell(row, 0)
    assert slicer.mrmlScene.GetFirstNodeByName("synthetic-5-ventricles fit: Left ventricle")
    app.click(ui.excludeButton)
    assert column(ui.subjectsTable, 1)[row] == "excluded"

    app.choose(ui.generatorCombo, "independent")
    ui.stepsSpin.value = 4
    app.click(ui.trainButton)
    assert (logic.model.description["generator"], logic.model.description["subjects"]) == ("independent", 7)
    assert "trained on 7 subjects" in ui.modelLabel.text
    assert not ui.lossPlot.raw.pixmap().isNull()

    app.choose(ui.modelCombo, "tapered")
    app.choose(ui.donorsTable.cellWidget(0, 1), "synthetic-6-ventricles")
    app.choose(ui.donorsTable.cellWidget(2, 1), "synthetic-7-atria")
    app.click(ui.chimaeraButton)
    measured = logic.cohort.measurements["chimaera"]
    for part, donor in (("lv", "synthetic-6-ventricles"), ("la", "synthetic-7-atria")):
        assert measured[f"{part}_volume_ml"] == pytest.approx(logic.study[donor].figures[f"{part}_volume_ml"], rel=0.06)


def test_numbered_labels_are_listed_and_must_be_assigned_before_registering(app, ui, logic, label_maps):
    app.click(ui.addFilesButton, [label_maps / "s5.nii.gz"])
    app.click(ui.registerButton)
    assert "unclear which part" in ui.statusLabel.text
    app.click(ui.listLabelsButton)
    assert column(ui.labelsTable, 0) == ["205", "500", "600"]
    assert all(size.endswith(" ml") for size in column(ui.labelsTable, 1))
    for row, region in enumerate(("lv_wall", "lv_blood", "rv_blood")):
        assert not ui.registerButton.enabled
        assert "which part" in ui.registerHint.text
        app.choose(ui.labelsTable.cellWidget(row, 2), region)
    assert not ui.inventoryTable.visible  # since it was made before the labels were assigned
    app.click(ui.listLabelsButton)
    assert column(ui.inventoryTable, 3) == [
        "ready",
        "Left ventricle wall",
        "Left ventricle blood",
        "Right ventricle blood",
    ]
    app.click(ui.registerButton)
    assert logic.study["s5"].status == "ok"


def test_subjects_are_renamed_described_and_removed_by_clicks_and_the_scene_forgets_them(
    app, ui, logic, study, tmp_path
):
    logic.open_study(study.save(tmp_path / "study"))
    logic.settings.update(images={"s0": "scan"}, fixed_subject="s0")
    ui.subjectsTable.setCurrentCell(column(ui.subjectsTable, 0).index("s0"), 0)
    ui.newIdEdit.text = "P-01"
    app.click(ui.renameButton)
    assert (logic.settings.images, logic.settings.fixed_subject) == ({"P-01": "scan"}, "")
    assert not slicer.mrmlScene.GetFirstNodeByName("s0 fit: Left ventricle")
    ui.subjectsTable.setCurrentCell(column(ui.subjectsTable, 0).index("s6"), 0)
    app.click(ui.removeButton)
    ids = column(ui.subjectsTable, 0)
    assert sorted(ids) == ["P-01", "s1", "s2", "s3", "s4", "s5", "s7"]

    (tmp_path / "more.csv").write_text("id,age,sex\n" + "".join(f"{name},{50 + n},F\n" for n, name in enumerate(ids)))
    app.click(ui.describeButton, [tmp_path / "more.csv"])
    ui.covariatesEdit.text = "age"
    app.click(ui.trainButton)
    assert "Covariates: source, age." in ui.modelLabel.text
    assert "sex (not chosen)" in ui.statusLabel.text


def test_a_stated_handedness_serves_one_registration(app, ui, logic, label_maps):
    app.click(ui.addFilesButton, [label_maps / "s5.nii.gz"])
    ui.schemeCombo.currentText = "mmwhs"
    app.choose(ui.handednessCombo, "as-stored")
    app.click(ui.registerButton)
    assert logic.study.description["conventions"]["source 1"]["basis"] == "stated"
    assert ui.handednessCombo.currentIndex == 0


def test_a_manifests_scan_goes_behind_the_fit(app, ui, logic, label_maps, tmp_path):
    view = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSliceCompositeNode")
    file = label_maps / "s6.nii.gz"
    (tmp_path / "list.csv").write_text(f"id,file,labels,image\n<b>one,{file},mmwhs,{file}\n", encoding="utf-8")
    app.click(ui.addFilesButton, [tmp_path / "list.csv"])
    app.click(ui.registerButton)
    ui.subjectsTable.setCurrentCell(0, 0)
    assert column(ui.subjectsTable, 0) == ["<b>one"]
    assert slicer.mrmlScene.GetNodeByID(view.GetBackgroundVolumeID()).GetStorageNode().GetFileName() == str(file)


def test_sliders_move_the_heart_and_keeping_it_gives_that_heart_valid(app, ui, logic):
    app.click(ui.exploreButton)
    atrium = slicer.mrmlScene.GetFirstNodeByName("Preview: Left atrium")
    average = np.array(atrium.GetPolyData().GetBounds())
    app.choose(ui.partCombo, "la")
    ui.modeSlider1.value = 30
    moved = np.array(atrium.GetPolyData().GetBounds())
    assert logic.settings.modes == {"la 1": 1.5}
    assert np.abs(moved - average).max() > 2
    app.click(ui.keepButton)
    assert faults(logic.cohort[0]) == []
    assert (
        np.abs(slicer.mrmlScene.GetFirstNodeByName("explored: Left atrium").GetPolyData().GetBounds() - moved).max() < 1
    )


@pytest.mark.parametrize("stop", ["cancel", "close the scene"])
@pytest.mark.slow
def test_stopping_a_job_leaves_no_process_and_no_files(app, ui, logic, tmp_path, stop):
    processes = start_long_job(app, ui)
    assert len(processes) >= 2
    assert slicer.mrmlScene.GetFirstNodeByName(
        "heart_00000: Left ventricle"
    )  # shown long before the cohort is finished
    assert "running" in ui.generateButton.toolTip
    if stop == "cancel":
        ui.cancelButton.click()
    else:
        slicer.mrmlScene.Clear(False)
    app.until(lambda: logic.job is None and not any(map(is_running, processes)), timeout_s=30)
    assert ui.statusLabel.text == "Cancelled."
    assert list(tmp_path.glob("VirtualChimaera/*")) == []
    assert ui.generateButton.enabled


@pytest.mark.slow
def test_a_worker_that_dies_gives_a_readable_message(app, ui, logic, tmp_path):
    processes = start_long_job(app, ui)
    os.kill(processes[1], signal.SIGKILL)  # the launcher's child
    app.until(lambda: logic.job is None and not any(map(is_running, processes)), timeout_s=30)
    assert "stopped unexpectedly" in ui.statusLabel.text
    assert list(tmp_path.glob("VirtualChimaera/*")) == []
    assert ui.generateButton.enabled


def test_a_specified_cohort_is_generated_evaluated_and_plotted(app, ui, logic, study):
    logic.open_study(study)
    assert ui.conditionCombo.currentText == "LV volume (ml)"
    assert 60 < ui.lowSpin.value < ui.highSpin.value < 200
    ui.lowSpin.value, ui.highSpin.value = 200, 100
    app.click(ui.addConditionButton)
    assert "must not be greater" in ui.statusLabel.text
    ui.lowSpin.value, ui.highSpin.value = 112, 122
    ui.sizeSpin.value = 5
    app.click(ui.addConditionButton)
    app.choose(ui.fixedPartCombo, "la")
    app.choose(ui.fixedSubjectCombo, "s7")
    app.click(ui.generateButton)
    assert logic.cohort, ui.statusLabel.text
    for row in logic.cohort.measurements.values():
        assert 112 <= row["lv_volume_ml"] <= 122
        assert row["la_volume_ml"] == pytest.approx(study["s7"].figures["la_volume_ml"], rel=0.03)
    first = logic.cohort
    app.click(ui.clearSpecificationButton)
    ui.seedSpin.value = 9
    ui.sizeSpin.value = 1
    app.click(ui.loadSpecificationButton, [first.path / "provenance.json"])
    app.click(ui.generateButton)
    assert logic.cohort.path != first.path
    assert logic.cohort.measurements == first.measurements
    app.click(ui.evaluateButton)
    assert ui.openReportButton.enabled
    assert "vtkMRMLViewNode" in app.layoutManager().description()
    chart = app.layoutManager().plotWidget(0).mrmlPlotViewNode().GetPlotChartNode()
    assert chart.GetNumberOfPlotSeriesNodes() == 8
    plotted = slicer.util.arrayFromTableColumn(chart.GetPlotSeriesNode().GetTableNode(), "Left ventricle, virtual")
    assert 112 <= plotted.min() < plotted.max() <= 122


def test_a_folder_that_is_no_cohort_gives_a_message(app, ui, tmp_path):
    app.click(ui.openCohortButton, tmp_path)
    assert "no cohort here" in ui.statusLabel.text


def test_every_control_has_a_tooltip_and_a_disabled_one_says_why(app, ui):
    form = ElementTree.parse(app.widget.resourcePath("UI/VirtualChimaera.ui"))
    passive = ("QLabel", "ctkCollapsibleButton", "qMRMLWidget", "QWidget", "QTabWidget", "QScrollArea")
    tips = {
        widget.get("name"): widget.findtext("property[@name='toolTip']/string")
        for widget in form.iter("widget")
        if widget.get("class") not in passive
    }
    assert all(tips.values())
    disabled = [name for name in tips if not getattr(ui, name).enabled]
    assert {"registerButton", "trainButton", "exportButton"} <= set(disabled)
    assert all(getattr(ui, name).toolTip not in ("", tips[name]) for name in disabled)


class TestInstalling:
    @pytest.fixture
    def pip(self, app, monkeypatch):
        """A Slicer that lacks torch and libigl until they are asked for."""
        state = types.SimpleNamespace(missing={"torch", "libigl"}, asked=[], pins="", meanwhile=lambda: None)

        def ensure(requirements, constraints, prompt_install, skip_in_testing, requester):
            if skip_in_testing and app.is_testing:
                return
            state.meanwhile()
            state.asked += requirements
            state.pins = Path(constraints).read_text()
            state.missing -= {text.partition(">")[0] for text in requirements}

        monkeypatch.setattr(slicer.packaging, "pip_check", lambda text: text.partition(">")[0] not in state.missing)
        monkeypatch.setattr(slicer.packaging, "pip_ensure", ensure)
        return state

    def test_declining_installs_nothing_and_starts_nothing(self, app, ui, logic, pip):
        app.consents = False
        app.click(ui.generateButton, wait=False)
        assert (pip.asked, logic.job) == ([], None)
        assert "Nothing was installed" in ui.statusLabel.text

    def test_the_first_cohort_asks_once_needs_no_torch_and_keeps_slicers_numpy(self, app, logic, pip):
        logic.generate(1)
        logic.generate(1)
        assert len(app.questions) == 1
        assert pip.asked == ["libigl>=2.6.3"]
        assert f"numpy=={np.__version__}" in pip.pins

    def test_a_run_under_testing_installs_without_asking(self, app, logic, pip):
        app.is_testing = True
        assert len(logic.generate(1)) == 1
        assert pip.asked == ["libigl>=2.6.3"]

    def test_no_second_job_can_start_during_an_installation(self, app, ui, logic, pip):
        enabled = []
        pip.meanwhile = lambda: enabled.append(ui.generateButton.enabled)
        logic.generate(1, wait=False).cancel()
        assert enabled == [False]

    def test_excluding_a_subject_installs_what_it_needs(self, logic, pip, study, tmp_path):
        logic.open_study(study.save(tmp_path / "study"))
        logic.exclude(["s0"])
        assert pip.asked == ["libigl>=2.6.3"]

    def test_an_intel_mac_gets_torch_apart_from_slicers_numpy_and_no_remesher(self, app, logic, pip, monkeypatch):
        from VirtualChimaeraPanel import dependencies

        commands = []
        pip.missing.add("mmgpy")
        monkeypatch.setattr(dependencies, "_is_intel_mac", lambda: True)
        monkeypatch.setattr(slicer.packaging, "pip_install", lambda arguments, requester: commands.append(arguments))
        dependencies.ensure_installed(torch=True, remesher=False)
        (folder,) = dependencies.folders_for_worker(torch=True)
        assert commands == [["--upgrade", "--target", folder, "torch==2.2.2", "numpy==1.26.4"]]
        logic.generate(1)
        logic.export(logic.workspace / "volumes", format="vtu", wait=False).cancel()
        assert pip.asked == ["libigl>=2.6.3"]

    @pytest.mark.parametrize("has_extension", [True, False])
    def test_torch_comes_from_the_pytorch_extension_or_else_from_pip(self, app, logic, pip, monkeypatch, has_extension):
        def install(askConfirmation, torchVersionRequirement):
            pip.missing.discard("torch")

        extension = types.SimpleNamespace(PyTorchUtilsLogic=lambda: types.SimpleNamespace(installTorch=install))
        monkeypatch.setitem(sys.modules, "PyTorchUtils", extension if has_extension else None)
        logic.use_model("independent")
        logic.generate(1, wait=False).cancel()
        assert len(app.questions) == 1
        assert ("torch>=2.2.2" in pip.asked) != has_extension
        assert not pip.missing


@pytest.mark.slow
def test_the_self_test_passes(app):
    app.module.VirtualChimaeraTest().runTest()
