"""Files as other programs write them, seen through a dry run."""

import gzip
import itertools
import json
import shutil

import meshio
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import VirtualChimaeraLib as vc
from Testing import dicom_files
from Testing.synthetic import label_volume, write_surface, write_volume
from VirtualChimaeraLib.cli.main import main
from VirtualChimaeraLib.export.label_maps import to_image
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.inputs import itk_files
from VirtualChimaeraLib.inputs.images import read_grid
from VirtualChimaeraLib.runtime.progress import silent

NUMBERS = {"lv_wall": 1, "lv_blood": 2, "rv_blood": 3}
VENTRICLES = ["lv_wall", "lv_blood", "rv_wall", "rv_blood"]


def dry_run(inputs, labels=None):
    (subject,) = vc.register(inputs, labels=labels, dry_run=True, progress=silent).subjects
    return subject


def assert_read_as(subject, heart, regions, tolerance=0.03):
    volumes = {listed.taken_for: listed.volume_ml for listed in subject.labels if listed.taken_for != "passed over"}
    true_ml = heart.volumes_ml()
    expected = {name: sum(true_ml[region] for region in name.split("+")) for name in regions}
    assert (subject.status, volumes) == ("ready", pytest.approx(expected, rel=tolerance)), subject.reason


@pytest.fixture(scope="module")
def grid(heart):
    return Grid.around(heart.points, 2, 6)


@pytest.fixture(scope="module")
def voxels(heart, grid):
    return label_volume(heart, grid, NUMBERS)


def write_masks(folder, heart, grid, /, **regions_by_name):
    for name, regions in regions_by_name.items():
        write_volume(folder / f"{name}.nii.gz", label_volume(heart, grid, dict.fromkeys(regions, 1)), grid)
    return folder


@pytest.mark.parametrize(("qform_code", "sform_code"), list(itertools.product([0, 1], [0, 1, 2])))
@pytest.mark.parametrize("unit", ["mm", "meter"])
def test_a_nifti_file_is_placed_as_itk_and_so_slicer_places_it(qform_code, sform_code, unit, tmp_path):
    image = nibabel.Nifti1Image(np.ones((3, 4, 5), np.uint8), None)
    image.set_qform([[0, 2, 0, 7], [1.5, 0, 0, 8], [0, 0, 4, 9], [0, 0, 0, 1]], qform_code)
    image.set_sform([[-1.5, 0, 0, 1], [0, 0, 4, 2], [0, 2, 0, 3], [0, 0, 0, 1]], sform_code)
    image.header.set_xyzt_units(unit)
    (tmp_path / "a.nii").write_bytes(image.to_bytes())
    by_itk = sitk.ReadImage(tmp_path / "a.nii").TransformIndexToPhysicalPoint((1, 2, 3))
    np.testing.assert_allclose(read_grid(tmp_path / "a.nii").to_space(np.array([1, 2, 3])), by_itk, rtol=1e-5)


@pytest.mark.parametrize(
    ("sform_mm", "pixdim_mm", "skew", "note"), [(2, 2, 0.02, ""), (1, 2, 0, "pixdim's"), (2, 1, 0, "the sform's")]
)
def test_a_skewed_header_is_read_and_of_two_spacings_the_one_used_is_named(
    sform_mm, pixdim_mm, skew, note, heart, voxels, tmp_path
):
    image = nibabel.Nifti1Image(voxels, None)
    sform = np.diag([sform_mm] * 3 + [1.0])
    sform[1, 2:] = skew, 40
    image.set_sform(sform, 2)
    image.header["pixdim"][1:4] = pixdim_mm
    (tmp_path / "a.nii").write_bytes(image.header.binaryblock + image.to_bytes()[348:])
    subject = dry_run(tmp_path / "a.nii", "1=myo,2=lv,3=rv")
    assert_read_as(subject, heart, NUMBERS)
    assert [text.rpartition("; ")[2] for text in subject.notes] == ([f"{note} is used"] if note else [])


@pytest.mark.parametrize("name", ["é.nrrd", "X.MHA", "é.mhd"])
def test_a_converted_nifti_file_is_read_under_any_name(name, heart, voxels, grid, tmp_path, monkeypatch):
    monkeypatch.setattr(itk_files, "NEEDS_ASCII", True)
    converted = tmp_path / f"b.{name.partition('.')[2].lower()}"
    sitk.WriteImage(sitk.ReadImage(write_volume(tmp_path / "a.nii", voxels, grid)), converted, useCompression=True)
    assert_read_as(dry_run(converted.rename(tmp_path / name), "1=myo,2=lv,3=rv"), heart, NUMBERS)


TABLES = {
    "dataset.json": json.dumps({"labels": {"background": 0, "MLV": 1, "LVC": 2, "RV": 3, "both": [2, 3]}}),
    "maps/dataset.json": json.dumps({"labels": {"0": "background", "1": "myocardium", "2": "LV", "3": "RV"}}),
    "maps/snap.txt": '# ITK-SnAP\n 0 0 0 0 0 0 0 "Clear Label"\n 1 9 0 0 1 1 1 "LV wall"\n 2 0 9 0 0.5 1 1 "LV"\n'
    ' 3 0 0 9 1 1 1 "Right ventricle"\n',
    "maps/a_ColorTable.ctbl": "# 4 values\n1 Myocardium 1 2 3 255\n2 Left_ventricle 1 2 3 255\n3 RV 1 2 3 255\n",
    "maps/colours.csv": '"LabelValue","Name","Color_R"\n1,"Myocardium",9\n2,"LV",9\n3,"RV",9\n',
}


@pytest.mark.parametrize("table", TABLES)
def test_a_table_names_the_labels_whether_it_is_found_or_given(table, heart, voxels, grid, tmp_path):
    image = write_volume(tmp_path / "data/maps/a-label.nii.gz", voxels, grid)
    (tmp_path / "data" / table).write_text(TABLES[table])
    assert_read_as(dry_run(tmp_path / "data"), heart, NUMBERS)
    assert_read_as(dry_run(image, "3=ignore"), heart, ["lv_wall", "lv_blood"])
    alone = shutil.copy(image, tmp_path / "alone.nii.gz")
    assert_read_as(dry_run(alone, str(tmp_path / "data" / table)), heart, NUMBERS)


def write_named_nifti(path, voxels, names):
    image = nibabel.Nifti1Image(voxels, np.diag([-2, -2, 2, 1]))
    table = "".join(f'<Label Key="{key}" Red="1"><![CDATA[{name}]]></Label>\n' for key, name in enumerate(names, 1))
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, f"<LabelTable>{table}</LabelTable>".encode()))
    path.write_bytes(gzip.compress(image.to_bytes(), 1))
    return path


def test_the_names_in_a_nifti_header_come_before_a_scheme(heart, voxels, tmp_path):
    file = write_named_nifti(tmp_path / "a.nii.gz", voxels, ["heart_myocardium", "heart_ventricle_left", "spleen"])
    assert_read_as(dry_run(file, "acdc"), heart, ["lv_wall", "lv_blood"])


@pytest.mark.parametrize(("labels", "region"), [("totalsegmentator", "la_blood"), ("1=ra_blood", "ra_blood")])
def test_a_lone_mask_goes_by_its_name_unless_a_list_is_about_it(labels, region, heart, grid, tmp_path):
    write_masks(tmp_path, heart, grid, heart_atrium_left_ED=["la_blood"])
    assert [listed.taken_for for listed in dry_run(tmp_path, labels).labels] == [region]


def test_a_whole_heart_is_never_taken_for_a_chamber(heart, grid, voxels, tmp_path):
    whole = [region for region in heart.regions[1:] if "aorta" not in region]
    folder = write_masks(tmp_path / "p", heart, grid, heart=whole, aorta=["aorta_blood"], liver=["lv_wall"])
    unnamed = shutil.copy(folder / "heart.nii.gz", tmp_path / "x.nii.gz")
    named = write_named_nifti(tmp_path / "total.nii.gz", voxels, ["heart", "aorta", "liver"])
    cases = [(folder, None), (folder / "heart.nii.gz", "1=lv_blood"), (unnamed, None), (named, "totalsegmentator")]
    for inputs, labels in cases:
        assert "-ta heartchambers_highres" in dry_run(inputs, labels).reason
    assert dry_run(unnamed, "1=lv_blood").status == "doubtful"
    assert_read_as(dry_run(folder, "heart=ignore"), heart, ["aorta_blood"], tolerance=0.05)


def test_a_hollow_chamber_is_its_wall_and_a_wall_is_of_what_it_surrounds(heart, grid, tmp_path):
    write_masks(tmp_path / "a", heart, grid, LV=["lv_wall"], LV_endo=["lv_blood"], RV=["rv_blood"])
    assert_read_as(dry_run(tmp_path / "a"), heart, NUMBERS)
    write_masks(tmp_path / "b", heart, grid, myocardium=["lv_wall", "rv_wall"])
    assert_read_as(dry_run(tmp_path / "b"), heart, ["lv_wall+rv_wall"])
    for outer in (VENTRICLES, VENTRICLES[:2]):
        for name, regions in (("endo_lv", ["lv_blood"]), ("endo_rv", ["rv_blood"]), ("epi", outer)):
            write_surface(tmp_path / "c" / f"heart_{name}.ply", heart.points, heart.boundary(regions))
        assert_read_as(dry_run(tmp_path / "c"), heart, ["lv_blood", "rv_blood", "+".join(outer)])


def test_ventricles_with_their_walls_are_doubted_and_the_hint_settles_it(heart, grid, tmp_path):
    write_masks(tmp_path, heart, grid, LV=VENTRICLES[:2], RV=VENTRICLES[2:])
    doubted = dry_run(tmp_path)
    hint = doubted.reason.partition("label list ")[2].partition(", ")[0]
    assert doubted.status == "doubtful"
    assert_read_as(dry_run(tmp_path, hint), heart, ["lv_wall+lv_blood", "rv_wall+rv_blood"])


def test_overlapping_versions_of_a_chamber_are_refused_and_a_false_namesake_is_passed_over(heart, grid, tmp_path):
    write_masks(
        tmp_path, heart, grid, LV=["lv_blood"], RA_pacing=["tricuspid_valve"], LA_layer=["la_wall"], RV_JS=["rv_blood"]
    )
    assert_read_as(dry_run(tmp_path), heart, ["lv_blood", "rv_blood"])
    write_masks(tmp_path, heart, grid, Ventricle_L=VENTRICLES[:2])
    assert "such as Ventricle_L=ignore" in dry_run(tmp_path).reason
    assert_read_as(dry_run(tmp_path, "Ventricle_L=ignore"), heart, ["lv_blood", "rv_blood"])


def test_scar_is_wall_and_a_scan_beside_rescaled_labels_is_passed_over(voxels, tmp_path):
    with_scar = voxels.astype(float)
    with_scar[:30][voxels[:30] == NUMBERS["lv_wall"]] = 7
    affine = np.diag([-2, -2, 2, 1])
    nibabel.Nifti1Image(with_scar, affine, dtype=np.int16).to_filename(tmp_path / "a.nii.gz")
    noise = np.random.default_rng(0).integers(0, 999, (20, 20, 20), np.int16)
    nibabel.Nifti1Image(noise, affine).to_filename(tmp_path / "ct.nii.gz")
    (tmp_path / "dataset.json").write_text('{"labels": {"myocardium": 1, "LV": 2, "RV": 3, "scar": 7}}')
    assert [listed.taken_for for listed in dry_run(tmp_path).labels] == [*NUMBERS, "lv_wall"]


def test_two_spacings_that_could_both_be_right_are_doubted(voxels, tmp_path):
    image = nibabel.Nifti1Image(voxels, np.diag([-2, -2, 2, 1]))
    image.header["pixdim"][1:4] = 1.5
    (tmp_path / "a.nii.gz").write_bytes(image.header.binaryblock + image.to_bytes()[348:])
    assert "two spacings disagree" in dry_run(tmp_path, "1=myo,2=lv,3=rv").reason


def test_a_crumb_at_the_images_edge_is_passed_over(heart, grid, voxels, tmp_path):
    with_crumb = voxels.copy()
    with_crumb[:6, :6, -4:] = 4
    subject = dry_run(write_volume(tmp_path / "a.nii", with_crumb, grid), "1=myo,2=lv,3=rv,4=la")
    assert_read_as(subject, heart, NUMBERS)
    assert "crumb" in subject.notes[0]


@pytest.mark.parametrize(("suffix", "scale"), [("vtu", 1), ("vtk", 1000), ("vtu", 0.001)])
def test_tagged_tetrahedra_are_read_in_any_solvers_unit(suffix, scale, cohort, heart, tmp_path):
    folder = cohort[:1].export(tmp_path / "out", format="vtu", tissue="walls", progress=silent)
    exported = meshio.read(next(folder.glob("hearts/*.vtu")))
    regions = exported.cell_data["region"][0]
    is_left, is_right = (regions == heart.regions.index(wall) for wall in ("lv_wall", "rv_wall"))
    tags = np.select([is_left, is_right], [1, 2], 20)
    mesh = meshio.Mesh(exported.points * scale, exported.cells, cell_data={"odd": [tags % 2], "elemTag": [tags]})
    mesh.write(tmp_path / f"01.{suffix}")
    assert_read_as(dry_run(tmp_path / f"01.{suffix}", "cemrg-mesh"), heart, ["lv_wall", "rv_wall"])


def test_triangles_in_an_unstructured_grid_are_a_surface(heart, tmp_path):
    meshio.Mesh(heart.points, [("triangle", heart.boundary(["la_blood"]))]).write(tmp_path / "LA.vtk")
    assert_read_as(dry_run(tmp_path / "LA.vtk"), heart, ["la_blood"])


def misplace(dataset):
    dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices = 0.4
    for index, frame in enumerate(dataset.PerFrameFunctionalGroupsSequence):
        position = frame.PlanePositionSequence[0].ImagePositionPatient
        position[2] = round(position[2] + 0.05 * (index % 3), 3)


def give_sides_as_modifiers(dataset):
    for segment in dataset.SegmentSequence[:4]:
        segment.SegmentLabel, side = segment.SegmentLabel.split("_")
        modifier = dicom_files.item(CodeMeaning={"L": "Left", "R": "Right"}[side])
        segment.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [modifier]


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (misplace, {}),
        (give_sides_as_modifiers, {"kind": "FRACTIONAL"}),
        (None, {"kind": "LABELMAP"}),
        (None, {"slices": [*range(0, 40, 2), *range(40, 400, 3)]}),
    ],
)
def test_a_segmentation_is_read_by_its_frames_positions(change, options, heart, tmp_path):
    dataset = pydicom.dcmread(dicom_files.write_segmentation(tmp_path / "a.dcm", heart, **options))
    if change:
        change(dataset)
    dataset.save_as(tmp_path / "a.dcm")
    assert_read_as(dry_run(tmp_path / "a.dcm"), heart, dicom_files.NAMES)


def test_stray_contours_and_a_skipped_slice_leave_a_structure_set_filled(heart, tmp_path):
    heights = np.delete(np.arange(heart.points[:, 2].min(), heart.points[:, 2].max(), 3), 15)
    dot = np.array([0, 0, heights[4]])
    strays = [
        dicom_files.contour(dot + np.array([0, 0, 1.3]), "POINT"),
        dicom_files.contour([dot, dot + np.array([0.3, 0, 0])]),
        dicom_files.contour(dot + np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]])),
    ]
    file = dicom_files.write_structure_set(tmp_path / "a.dcm", heart, heights, strays)
    assert_read_as(dry_run(file), heart, dicom_files.NAMES)


def test_a_workspace_without_its_images_says_where_to_put_them(heart, tmp_path):
    folder = dicom_files.write_cvi42_workspace(tmp_path / "p", heart)
    assert vc.register(folder, dry_run=True, progress=silent).unused == []
    (folder / "dicom").rename(tmp_path / "scans")
    assert "manifest's image column" in dry_run(folder).reason
    (tmp_path / "list.csv").write_text("file,image\np/case.cvi42wsx,scans\n")
    assert dry_run(tmp_path / "list.csv").status == "ready"


def test_a_dry_run_prints_everything_and_writes_nothing(heart, grid, voxels, tmp_path, capsys):
    folder = write_masks(tmp_path / "in" / "p1", heart, grid, LV=["lv_blood"], RV=[], liver=["rv_blood"])
    sitk.WriteImage(to_image(voxels, grid), tmp_path / "in" / "p2.nii")
    assert main(["register", str(folder.parent), "--dry-run", "--out", str(tmp_path / "study")]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    volume_ml = label_volume(heart, grid, {"lv_blood": 1}).sum() * grid.voxel_ml
    for line in ("p1: ready", f"LV {volume_ml:.0f} ml -> lv_blood", "RV (0 ml): it is empty", "p2: refused", "liver"):
        assert line in printed
    assert not (tmp_path / "study").exists()
    assert main(["register", str(tmp_path / "in" / "p2.nii"), "--dry-run"]) == 2
    assert main(["register", str(folder)]) == 2
