"""What the user sees of the module in Slicer's window: its views, its Data tree and its dock."""

import numpy as np
import pytest
import slicer
import vtk

from Testing.Host.application import PANEL_PIXELS
from Testing.Host.pythonqt import QtCore
from VirtualChimaeraLib.geometry.similarity import Similarity

from .test_scene import RAS, folder_name, model_nodes, world_points


@pytest.fixture
def tree(app):
    return slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)


@pytest.fixture
def red(app):
    """The red view's slice node and layers."""
    made = []
    for class_name in ("vtkMRMLSliceNode", "vtkMRMLSliceCompositeNode"):
        node = slicer.mrmlScene.CreateNodeByClass(class_name)
        node.UnRegister(None)
        node.SetLayoutName("Red")
        made.append(slicer.mrmlScene.AddNode(node))
    yield made
    for node in made:  # closing the scene would keep them
        slicer.mrmlScene.RemoveNode(node)


def test_a_clone_is_left_alone_and_the_original_moves_on(logic, cohort, tree):
    original = logic.show(cohort)[0]
    slicer.vtkSlicerSubjectHierarchyModuleLogic.CloneSubjectHierarchyItem(tree, tree.GetItemByDataNode(original))
    clone = model_nodes()[-1]
    item = tree.CreateItem(tree.GetItemParent(tree.GetItemByDataNode(original)), clone)  # as the desktop does
    before = world_points(clone)
    assert logic.show(heart=1)[0] is original
    np.testing.assert_allclose(world_points(clone), before)
    assert tree.GetItemParent(item) == tree.GetSceneItemID()
    assert folder_name(original) == cohort.ids[1]


def test_a_hidden_folder_does_not_hide_the_next_cohort(logic, cohort, tree):
    model = logic.show(cohort)[0]
    display = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLFolderDisplayNode")
    tree.SetItemDataNode(tree.GetItemParent(tree.GetItemByDataNode(model)), display)
    display.SetVisibility(False)
    assert not display.GetHierarchyVisibility(model)
    assert display.GetHierarchyVisibility(logic.show(cohort)[0])


def test_a_segmentation_takes_the_hearts_place_and_has_terms_and_colours(logic, cohort):
    logic.show(cohort)
    segmentation = logic.to_segmentation().GetSegmentation()
    assert model_nodes() == []
    wall, blood = segmentation.GetSegment("lv_wall"), segmentation.GetSegment("lv_blood")
    assert "SCT^87878005^Left ventricle" in wall.GetTerminology()
    assert np.abs(np.subtract(wall.GetColor(), blood.GetColor())).max() > 0.2


def test_a_fit_has_faint_guesses_and_no_other_subjects_scan(logic, study, cohort, red):
    _, layers = red
    scan = slicer.util.addVolumeFromArray(np.zeros((3, 3, 3), np.uint8), name="scan")
    logic.open_study(study)
    logic.settings.images = {"s0": "scan"}
    logic.show_fit("s0")
    assert layers.GetBackgroundVolumeID() == scan.GetID()
    logic.show_fit("s1")
    assert layers.GetBackgroundVolumeID() != scan.GetID()

    chosen = slicer.util.addVolumeFromArray(np.zeros((3, 3, 3), np.uint8), name="chosen")
    logic.show(cohort)
    logic.place_over(chosen)
    models = logic.show_fit("s5")
    assert layers.GetBackgroundVolumeID() not in (scan.GetID(), chosen.GetID())
    assert [model.GetDisplayNode().GetOpacity() < 0.5 for model in models] == [False, False, True, True, True]
    logic.show()
    assert layers.GetBackgroundVolumeID() == chosen.GetID()


def test_slices_pass_through_what_a_subject_shows(logic, study, red):
    logic.open_study(study)
    ventricles = np.concatenate([world_points(model) for model in logic.show_fit("s5")[:2]])
    assert red[0].GetSliceToRAS().GetElement(2, 3) == pytest.approx(ventricles[:, 2].mean(), abs=10)


def test_a_mirrored_heart_is_under_no_mirroring_transform_and_faces_outwards(app, cohort):
    from VirtualChimaeraPanel.scene.hearts import ShownHeart, show_heart

    mirror = Similarity(np.diag([-1.0, 1, 1]), np.zeros((1, 3)))
    heart = ShownHeart("heart 0", "mirrored", cohort[0], cohort.atlas.anatomy, mirror)
    (pool, *_) = show_heart(heart, walls=False, blood=True, is_first=True)
    assert np.linalg.det(slicer.util.arrayFromTransformMatrix(pool.GetParentTransformNode())) > 0
    points = world_points(pool)
    expected = mirror(cohort[0].points[cohort[0].vertices_of(["lv_blood"])]) * RAS
    np.testing.assert_allclose(points.min(axis=0), expected.min(axis=0), atol=1e-3)
    normals = slicer.util.arrayFromModelPointData(pool, "Normals")
    assert np.mean(np.sum(normals * (points - points.mean(axis=0)), axis=1) > 0) > 0.9


def test_the_first_change_after_an_error_counts_and_the_error_is_in_words(ui, logic):
    logic.report("lv_volume_ml can be had from 50 to 280.", has_failed=True)
    assert ui.statusLabel.text == "LV volume (ml) can be had from 50 to 280."
    ui.holdSeedCheck.click()
    assert (ui.holdSeedCheck.checked, logic.settings.holds_seed, logic.has_failed) == (True, True, False)


def test_a_reopened_fit_is_cut_again(app, logic, study, tmp_path):
    logic.open_study(study)
    logic.show_fit("s1")
    logic.cut_open()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    app.until(lambda: logic.shown_subject == "s1", timeout_s=5)
    assert all(model.GetDisplayNode().GetClipNode() for model in model_nodes())


def test_a_legend_is_in_the_3d_view_alone_and_goes_with_its_heart(app, logic, study, cohort):
    logic.open_study(study)
    logic.complete("s5")
    (legend,) = slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode")
    assert (legend.GetVisibility(), legend.GetVisibility2D()) == (True, False)
    logic.show(cohort)
    assert not legend.GetVisibility()
    logic.show_fit("s0")
    app.processEvents()
    assert not slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode")


def test_the_table_and_the_slider_follow_each_other(ui, logic, cohort):
    logic.show(cohort)
    ui.heartSlider.value = 3
    assert ui.heartsTable.currentRow() == 3
    logic.to_segmentation()
    ui.heartsTable.raw.cellClicked.emit(3, 0)
    assert folder_name(model_nodes()[0]) == cohort.ids[3]


def test_blood_pools_are_added_to_the_preview_and_not_to_a_cohort_heart(app, ui, logic, cohort):
    logic.show(cohort)
    app.click(ui.exploreButton)
    ui.bloodCheck.checked = True
    assert {folder_name(model) for model in model_nodes()} == {"Preview"}


def test_choosing_no_volume_puts_the_heart_back(ui, logic, cohort):
    at_rest = world_points(logic.show(cohort)[0])
    volume = slicer.util.addVolumeFromArray(np.zeros((3, 3, 3), np.uint8))
    volume.SetOrigin(300, 0, 0)
    ui.volumeSelector.setCurrentNode(volume)
    assert world_points(model_nodes()[0])[:, 0].mean() > 200
    ui.volumeSelector.setCurrentNode(None)
    np.testing.assert_allclose(world_points(model_nodes()[0]), at_rest)


def test_the_heart_fills_the_3d_view_and_the_slice_sliders_span_it(logic, cohort, red):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLCameraNode")
    points = np.concatenate([world_points(model) for model in logic.show(cohort)])
    projection = node.GetCamera().GetCompositeProjectionTransformMatrix(1.4, -1, 1)
    seen = np.column_stack([points, np.ones(len(points))]) @ slicer.util.arrayFromVTKMatrix(projection).T
    assert 0.8 < np.abs(seen[:, :2] / seen[:, 3:]).max() < 1
    bounds = np.zeros(6)
    slicer.mrmlScene.GetNodeByID(red[1].GetBackgroundVolumeID()).GetRASBounds(bounds)
    assert np.all(np.diff(bounds)[::2] >= np.ptp(points, axis=0))


def test_twelve_hearts_are_drawn_in_one_pause_and_labelled(app, logic, cohort):
    app.unpaused_changes = 0
    models = logic.show(cohort, count=12)
    assert app.unpaused_changes == 0
    (captions,) = slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")
    labels = [captions.GetNthControlPointLabel(index) for index in range(captions.GetNumberOfControlPoints())]
    assert labels == cohort.ids[:12]
    models[0].SetAndObservePolyData(vtk.vtkPolyData())
    assert app.unpaused_changes > 0  # so the host does count


def test_the_short_axis_view_faces_the_apex_and_a_cut_passes_through_it(logic, cohort, red):
    wall = logic.show(cohort)[0]
    heart = cohort[0]
    valve = heart.points[heart.vertices_of(["mitral_valve"])].mean(axis=0) * RAS
    points = world_points(wall)
    apex = points[np.linalg.norm(points - valve, axis=1).argmax()]
    logic.show_cardiac_planes()
    normal = slicer.util.arrayFromVTKMatrix(red[0].GetSliceToRAS())[:3, 2]
    assert abs(normal @ (apex - valve)) / np.linalg.norm(apex - valve) > 0.98

    knife = logic.cut_open()[0].GetDisplayNode().GetClipNode().GetImplicitFunctionWorld()
    assert max(abs(knife.FunctionValue(point)) for point in (apex, valve)) < 8
    assert not logic.cut_open(wanted=False)[0].GetDisplayNode().GetClipping()


def test_a_click_on_the_plot_shows_that_heart_or_subject(app, logic, cohort, study):
    layout = app.layoutManager()
    layout.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUp3DView)
    logic.show(cohort)
    logic.open_study(study)
    axes = ("lv_volume_ml", "rv_volume_ml")
    logic.plot(*axes)

    def click(figures):
        values = np.array([figures[name] for name in axes])
        layout.plotWidget(0).plotView().click(values, values - 20, values + 30)
        app.processEvents()

    click(cohort.measurements[cohort.ids[-1]])
    assert logic.shown_heart == cohort.ids[-1]
    click(study["s1"].figures)
    assert logic.shown_subject == "s1"
    logic.hide_plot()
    assert layout.layout == slicer.vtkMRMLLayoutNode.SlicerLayoutOneUp3DView


def test_a_reopened_scene_is_cut_and_plotted_again(app, logic, cohort, tmp_path):
    logic.show(cohort.save(tmp_path / "cohort"), 2)
    logic.cut_open()
    logic.plot()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    app.until(lambda: logic.shown_heart == cohort.ids[2], timeout_s=5)
    assert all(model.GetDisplayNode().GetClipNode() for model in model_nodes())
    assert app.layoutManager().plotWidget(0).mrmlPlotViewNode().GetPlotChartNode().GetNumberOfPlotSeriesNodes() == 2


def test_a_second_click_gives_new_hearts_unless_the_seed_is_held(app, ui, logic):
    ui.sizeSpin.value = 1
    volumes = []
    for is_held in (False, False, True):
        ui.holdSeedCheck.checked = is_held
        app.click(ui.generateButton)
        volumes.append(logic.cohort.measurements["heart_00000"]["lv_volume_ml"])
    assert volumes[0] != volumes[1] == volumes[2]


def test_a_failure_while_showing_a_result_is_not_called_done(app, ui, logic, monkeypatch):
    from VirtualChimaeraPanel.viewer import Viewer

    monkeypatch.setattr(Viewer, "show", lambda *_: 1 / 0)
    ui.sizeSpin.value = 1
    app.click(ui.generateButton)
    assert logic.has_failed
    assert "could not be shown" in ui.statusLabel.text


def test_a_long_path_widens_nothing_and_the_main_controls_stay_in_sight(app, ui, logic, cohort, tmp_path):
    logic.show(cohort)
    logic.settings.workspace = str(tmp_path / ("long" * 50))
    logic.report(logic.settings.workspace, has_failed=True)
    for page, button in {ui.heartsPage: ui.generateButton, ui.exportPage: ui.exportButton}.items():
        ui.pages.setCurrentWidget(page)
        for _ in range(3):  # Qt settles nested layouts over several rounds
            app.processEvents()
        assert app.window.size() == QtCore.QSize(*PANEL_PIXELS)
        assert button.raw.visibleRegion().boundingRect() == button.raw.rect()
        assert not ui.statusLabel.raw.visibleRegion().isEmpty()
    ui.pages.setCurrentWidget(ui.heartsPage)
