"""The logic on real MRML."""

import numpy as np
import pytest
import slicer
import vtk
from scipy.spatial.transform import Rotation

import VirtualChimaeraLib as vc
from Testing.synthetic import MMWHS, cine_planes, outlines, surface_distance_mm, write_label_map
from VirtualChimaeraLib.geometry.polydata import to_polydata
from VirtualChimaeraLib.geometry.similarity import rigid_distance
from VirtualChimaeraLib.inputs.markups import read_markups

RAS = np.array([-1, -1, 1])
PARTS = ["Left ventricle", "Right ventricle", "Left atrium", "Right atrium", "Aorta"]


def world_points(model):
    points = slicer.util.arrayFromModelPoints(model)
    matrix = vtk.vtkMatrix4x4()
    if model.GetParentTransformNode():
        model.GetParentTransformNode().GetMatrixTransformToWorld(matrix)
    return (np.column_stack([points, np.ones(len(points))]) @ slicer.util.arrayFromVTKMatrix(matrix).T)[:, :3]


def model_nodes():
    return [node for node in slicer.util.getNodesByClass("vtkMRMLModelNode") if not node.GetHideFromEditors()]


def folder_name(node):
    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)
    return tree.GetItemName(tree.GetItemParent(tree.GetItemByDataNode(node)))


def values_at(volume, points_ras):
    matrix = vtk.vtkMatrix4x4()
    volume.GetRASToIJKMatrix(matrix)
    ijk = (np.column_stack([points_ras, np.ones(len(points_ras))]) @ slicer.util.arrayFromVTKMatrix(matrix).T).round()
    return slicer.util.arrayFromVolume(volume)[tuple(ijk[:, 2::-1].astype(int).T)]


def test_a_heart_is_a_folder_with_one_coloured_node_a_part(logic, cohort):
    models = logic.show(cohort, count=3)
    assert [folder_name(model) for model in models] == [name for name in cohort.ids[:3] for _ in PARTS]
    assert [model.GetName().split(": ")[-1] for model in models[:5]] == PARTS
    assert len({model.GetDisplayNode().GetColor() for model in models}) == 5
    lefts = [world_points(model)[:, 0].min() for model in models[1::5]]
    assert lefts[0] - lefts[1] > 100  # side by side, not on top of each other


def test_blood_pools_lie_over_their_labels_in_a_volume_that_slicer_read(logic, cohort, tmp_path):
    file = write_label_map(tmp_path / "scan.nii.gz", cohort[1])
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(file), "scan")
    logic.show(cohort, 1)
    pools = logic.set_visible(walls=False, blood=True)
    centres = np.array([world_points(model).mean(axis=0) for model in pools])
    assert values_at(volume, centres)[[0, 2, 3, 4]].tolist() == [
        MMWHS[f"{part}_blood"] for part in ("lv", "la", "ra", "aorta")
    ]


def test_slicer_reads_heart_files_and_stl_exports_where_the_logic_shows_them(logic, cohort, tmp_path):
    wall = logic.show(cohort)[0]
    stl = cohort.export(tmp_path / "out", format="stl") / "hearts" / cohort.ids[0] / "lv_wall.stl"
    loaded = [slicer.modules.models.logic().AddModel(str(file)) for file in (cohort.file_of(0), stl)]
    np.testing.assert_allclose(world_points(loaded[0]), cohort[0].points * RAS, atol=1e-4)
    np.testing.assert_allclose(loaded[1].GetPolyData().GetBounds(), wall.GetPolyData().GetBounds(), atol=0.01)


def test_stepping_through_a_cohort_reuses_its_nodes(logic, cohort):
    first = logic.show(cohort)
    count = slicer.mrmlScene.GetNumberOfNodes()
    before = world_points(first[0])
    for index in range(len(cohort)):
        assert logic.show(heart=index) == first
    assert slicer.mrmlScene.GetNumberOfNodes() == count
    assert not np.array_equal(before.mean(axis=0), world_points(first[0]).mean(axis=0))
    logic.show(count=4)
    logic.show(count=1)
    assert slicer.mrmlScene.GetNumberOfNodes() == count


def test_a_node_that_the_user_deleted_comes_back(logic, cohort):
    slicer.mrmlScene.RemoveNode(logic.show(cohort)[0])
    assert len(logic.show(heart=1)) == len(model_nodes()) == 5


def test_a_heart_is_placed_over_a_volume_or_a_subject_without_changing_size(logic, cohort, study):
    volume = slicer.util.addVolumeFromArray(np.zeros((11, 11, 11), np.uint8))
    volume.SetOrigin(300, -200, 100)
    at_rest = world_points(logic.show(cohort, 3)[0])
    centre = np.concatenate([world_points(model) for model in logic.place_over(volume)]).mean(axis=0)
    assert np.linalg.norm(centre - [305, -195, 105]) < 5

    logic.open_study(study)
    placed = world_points(logic.place_over("s0")[0])
    fit = study.heart("s0")
    assert np.linalg.norm(placed.mean(axis=0) - (fit.points[fit.vertices_of(["lv_wall"])] * RAS).mean(axis=0)) < 8
    assert rigid_distance(placed, at_rest) < 1e-3
    np.testing.assert_allclose(world_points(logic.place_over(None)[0]), at_rest)


def test_a_fit_is_shown_over_the_subjects_own_voxels(logic, study, label_maps):
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(label_maps / "s1.nii.gz"), "scan")
    logic.open_study(study)
    models = logic.show_fit("s1")
    assert all(model.GetDisplayNode().GetVisibility2D() for model in models)
    (node,) = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    shown = slicer.util.arrayFromSegmentBinaryLabelmap(node, "la_blood", volume)
    assert np.array_equal(shown > 0, slicer.util.arrayFromVolume(volume) == MMWHS["la_blood"])


def test_a_heart_becomes_a_segmentation_with_its_volumes(logic, cohort):
    logic.show(cohort, 2)
    segmentation = logic.to_segmentation().GetSegmentation()
    mass = vtk.vtkMassProperties()
    mass.SetInputData(segmentation.GetSegment("rv_blood").GetRepresentation("Closed surface"))
    assert mass.GetVolume() / 1000 == pytest.approx(cohort.measurements[cohort.ids[2]]["rv_volume_ml"], abs=0.02)


def test_segmentation_model_and_curve_nodes_register_where_they_lie(logic, cohort, label_maps):
    scene = slicer.mrmlScene
    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_rotvec([0.4, 1, -2]).as_matrix(), [40, -70, 15]])
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, matrix)

    segmentation = slicer.modules.segmentations.logic().LoadSegmentationFromFile(
        str(label_maps / "s0.nii.gz"), False, "=drawn/1"
    )
    names = {value: name for name, value in MMWHS.items()}
    for index in range(len(names)):
        segment = segmentation.GetSegmentation().GetNthSegment(index)
        segment.SetName(names[segment.GetLabelValue()])
    nodes = [segmentation]
    folders = {name: tree.CreateFolderItem(tree.GetSceneItemID(), name) for name in ("models", "curves")}
    for name, region in {"LV": "lv_blood", "Right ventricle": "rv_blood", "LA": "la_blood", "RA": "ra_blood"}.items():
        nodes.append(
            slicer.modules.models.logic().AddModel(to_polydata(cohort[1].points * RAS, cohort[1].boundary([region])))
        )
        nodes[-1].SetName(name)
        tree.CreateItem(folders["models"], nodes[-1])
        for plane in cine_planes(cohort[2], 15):
            for line in outlines(cohort[2], [region], *plane):
                curve = scene.AddNewNodeByClass("vtkMRMLMarkupsClosedCurveNode", f"{name}_{len(nodes)}")
                control_points = line[:: len(line) // 14 + 1]
                slicer.util.updateMarkupsControlPointsFromArray(curve, control_points * RAS)
                tree.CreateItem(folders["curves"], curve)
                nodes.append(curve)
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())

    study = logic.register(nodes)
    for index, name in enumerate(("=drawn/1", "models", "curves")):
        truth = cohort[index].moved_to((cohort[index].points * RAS @ matrix[:3, :3].T + matrix[:3, 3]) * RAS)
        assert study[name].status == "ok"
        assert surface_distance_mm(truth, study.heart(name)) < 1.2, name


def test_a_completed_heart_shows_its_uncertainty_as_a_colour_map(logic, study):
    logic.open_study(study)
    logic.complete("s5")
    ventricle, _, atrium, *_ = model_nodes()
    assert atrium.GetDisplayNode().GetScalarVisibility()
    assert atrium.GetDisplayNode().GetActiveScalarName() == "uncertainty_mm"
    seen = np.median(slicer.util.arrayFromModelPointData(ventricle, "uncertainty_mm"))
    guessed = np.median(slicer.util.arrayFromModelPointData(atrium, "uncertainty_mm"))
    assert guessed > 3 * seen
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode")  # the subject's own labels
    assert not logic.show(vc.load_model().explore({}))[0].GetDisplayNode().GetScalarVisibility()


def test_settings_and_hearts_survive_saving_and_reopening_the_scene(app, ui, logic, cohort, tmp_path):
    saved = cohort.save(tmp_path / "cohort")
    ui.seedSpin.value = 42
    ui.sizeSpin.value = 333
    before = [world_points(model) for model in logic.show(saved, 4, count=2)]
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(False)
    assert (ui.seedSpin.value, model_nodes(), logic.cohort) == (0, [], None)

    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert (ui.seedSpin.value, ui.sizeSpin.value, ui.heartSlider.value, ui.sideBySideSpin.value) == (42, 333, 4, 2)
    for points, model in zip(before, model_nodes(), strict=True):
        np.testing.assert_allclose(world_points(model), points, atol=1e-3)
    ui.heartSlider.value = 7
    assert [folder_name(model) for model in model_nodes()[::5]] == cohort.ids[7:9]

    saved.path.rename(tmp_path / "moved")
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert len(model_nodes()) == 10
    assert "folder is missing" in ui.heartSlider.toolTip


def test_slicers_own_views_draw_the_heart(logic, cohort):
    from Testing.Host.views import SliceView, ThreeDView

    three_d = ThreeDView((160, 160))
    axial = SliceView("Red", "Axial", (160, 160))
    logic.show(cohort)
    for view in (three_d, axial):
        red, green, blue = view.pixels().astype(int).transpose(2, 0, 1)
        left_ventricle = (red > 1.8 * green) & (red > 90)
        right_atrium = (green > 1.6 * red) & (green > blue) & (green > 90)
        # The patient's left is on the viewer's right.
        assert np.nonzero(left_ventricle)[1].mean() > np.nonzero(right_atrium)[1].mean() + 25


@pytest.mark.parametrize("kind", ["vtkMRMLMarkupsCurveNode", "vtkMRMLMarkupsClosedCurveNode"])
def test_a_saved_curve_is_read_as_slicer_draws_it(kind, logic, tmp_path):
    curve = slicer.mrmlScene.AddNewNodeByClass(kind)
    for point in [(0, 0, 0), (30, 2, 0), (34, 10, 0), (20, 50, 0), (-10, 30, 1)]:
        curve.AddControlPoint(point)
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsJsonStorageNode")
    storage.SetFileName(str(tmp_path / "LV.mrk.json"))
    storage.WriteData(curve)
    (markup,) = read_markups(tmp_path / "LV.mrk.json")
    gaps_mm = np.linalg.norm(slicer.util.arrayFromMarkupsCurvePoints(curve)[:, None] - markup.points * RAS, axis=2)
    assert gaps_mm.min(axis=1).max() < 1e-3


def test_a_dry_run_takes_names_from_a_label_maps_colours_and_reads_a_volume_mesh(logic, label_maps):
    label_map = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode", "map")
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLVolumeArchetypeStorageNode")
    storage.SetFileName(str(label_maps / "s5.nii.gz"))
    storage.ReadData(label_map)
    colours = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLColorTableNode")
    colours.SetTypeToUser()
    colours.SetNumberOfColors(601)
    for value, name in {205: "Myocardium", 500: "Left ventricle", 600: "RV"}.items():
        colours.SetColor(value, name, 1, 0, 0, 1)
    label_map.CreateDefaultDisplayNodes()
    label_map.GetDisplayNode().SetAndObserveColorNodeID(colours.GetID())

    cube = vtk.vtkImageData()
    cube.SetDimensions(2, 2, 2)
    cube.SetSpacing(40, 40, 40)
    tetrahedra = vtk.vtkDataSetTriangleFilter()
    tetrahedra.SetInputData(cube)
    tetrahedra.Update()
    model = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLModelNode", "LA")
    model.SetAndObserveMesh(tetrahedra.GetOutput())

    rows = logic.register([label_map, model], dry_run=True).rows()
    assert [row["taken_for"] for row in rows] == ["lv_wall", "lv_blood", "rv_blood", "la_blood"]
    assert rows[-1]["volume_ml"] == pytest.approx(64, rel=0.02)
    assert logic.study is None
