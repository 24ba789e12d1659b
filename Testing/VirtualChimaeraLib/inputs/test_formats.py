"""Every kind of input, made from one heart, must give that heart back."""

import itertools
import json
from dataclasses import fields

import numpy as np
import pytest
import SimpleITK as sitk

import VirtualChimaeraLib as vc
from Testing import dicom_files
from Testing.synthetic import (
    CHAMBERS,
    MMWHS,
    RAS,
    WRITERS,
    cine_planes,
    label_volume,
    outlines,
    surface_distance_mm,
    write_guide_points,
    write_label_map,
    write_surface,
    write_volume,
)
from VirtualChimaeraLib.export.label_maps import to_image
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.geometry.vtk_xml import write_mesh
from VirtualChimaeraLib.inputs.finding import find_subjects
from VirtualChimaeraLib.inputs.reading import read_subject
from VirtualChimaeraLib.inputs.schemes import Scheme
from VirtualChimaeraLib.runtime.progress import silent


def read(path, atlas, labels="mmwhs"):
    (subject,) = find_subjects([path], Scheme.parse(labels, atlas.anatomy))
    return read_subject(subject, atlas)


def assert_same_evidence(a, b, atol=1e-3):
    assert a.structures == b.structures
    for field in fields(a.samples):
        np.testing.assert_allclose(getattr(a.samples, field.name), getattr(b.samples, field.name), atol=atol)


def mask_folder(folder, heart):
    grid = Grid.around(heart.points, 1.5, 6)
    names = {"heart_ventricle_left": "lv_blood", "heart_ventricle_right": "rv_blood", "heart_atrium_left": "la_blood"}
    for name, region in (
        names | {"heart_atrium_right": "ra_blood", "liver": "lv_wall", "aorta": "not in view"}
    ).items():
        write_volume(folder / "case" / f"{name}.nii.gz", label_volume(heart, grid, {region: 1}), grid)
    return folder


def layered_segmentation(folder, heart):
    """The epicardium overlaps the blood, so it needs a second layer; the atria are known by terminology alone."""
    grid = Grid.around(heart.points, 1.5, 6)
    layers = [
        label_volume(heart, grid, values)
        for values in ({name: i + 1 for i, name in enumerate(CHAMBERS)}, {"lv_wall": 1, "lv_blood": 1})
    ]
    image = sitk.Compose([to_image(layer.astype(np.uint8), grid) for layer in layers])
    term = "TerminologyEntry:Anatomy~SCT^123037004^Anatomical Structure~SCT^0^{}~^^~Regions~^^~^^|"
    segments = [
        ("LV", 0, 1, ""),
        ("RV", 0, 2, ""),
        ("Segment_3", 0, 3, term.format("Left atrium")),
        ("x", 0, 4, term.format("Right atrium")),
        ("LV epi", 1, 1, ""),
    ]
    for index, values in enumerate(segments):
        for key, value in zip(("ID", "Name", "Layer", "LabelValue", "Tags"), (index, *values), strict=True):
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    sitk.WriteImage(image, str(folder / "case.seg.nrrd"))
    return folder


def surfaces(folder, heart, *, open_ended=False):
    for region, suffix, space in zip(("lv_wall", *CHAMBERS), WRITERS, ("RAS",) * 5, strict=True):
        triangles = heart.boundary([region])
        if open_ended:
            triangles = triangles[
                ~np.isin(triangles, heart.vertices_of(["mitral_valve", "tricuspid_valve"])).all(axis=1)
            ]
        write_surface(
            folder / "case" / f"{region}.{suffix}",
            heart.points,
            triangles[:, ::-1] if suffix == "ply" else triangles,
            space,
        )
    return folder


def curves(folder, heart):
    (folder / "case").mkdir()
    lines = (
        (region, line)
        for region in CHAMBERS
        for plane in cine_planes(heart, 12)
        for line in outlines(heart, [region], *plane)
    )
    for index, (region, line) in enumerate(lines):
        space = ("LPS", "RAS")[index % 2]
        points = [
            {"position": (point * (RAS if space == "RAS" else 1)).tolist()} for point in line[:: len(line) // 16 + 1]
        ]
        markup = {
            "type": "ClosedCurve",
            "coordinateSystem": space,
            "controlPoints": [*points, {"positionStatus": "undefined"}],
        }
        (folder / "case" / f"{region[:2].upper()}_{index}.mrk.json").write_text(json.dumps({"markups": [markup]}))
    return folder


def heights(heart, *gaps):
    return heart.points[:, 2].min() + np.cumsum(np.resize(gaps, 70))


INPUTS = {
    "MetaImage": (lambda folder, heart: write_label_map(folder / "case.mha", heart), 0.4),
    "masks": (mask_folder, 0.4),
    "layers": (layered_segmentation, 0.4),
    "closed surfaces": (surfaces, 0.4),
    "open surfaces": (lambda folder, heart: surfaces(folder, heart, open_ended=True), 0.5),
    "curves": (curves, 0.8),
    "guide points": (lambda folder, heart: write_guide_points(folder / "case.txt", heart, cine_planes(heart)), 0.7),
    "RTSTRUCT": (
        lambda folder, heart: dicom_files.write_structure_set(folder / "case.dcm", heart, heights(heart, 3)),
        0.5,
    ),
    "uneven RTSTRUCT": (
        lambda folder, heart: dicom_files.write_structure_set(folder / "case", heart, heights(heart, 3, 7)),
        0.8,
    ),
    "cvi42": (dicom_files.write_cvi42_workspace, 0.7),
    "SEG": (lambda folder, heart: dicom_files.write_segmentation(folder / "case.dcm", heart), 0.4),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_each_kind_of_input_gives_the_heart_where_it_lies(kind, heart, tmp_path):
    write, limit_mm = INPUTS[kind]
    heart = heart.moved_to(heart.points + np.array([60, -110, 300]))
    (tmp_path / "in").mkdir()
    study = vc.register(
        write(tmp_path / "in", heart),
        labels="mmwhs" if kind == "MetaImage" else None,
        out=tmp_path / "study",
        progress=silent,
    )
    assert (study["case"].status, study["case"].mirrored) == ("ok", False)
    assert faults(study.heart("case")) == []
    assert surface_distance_mm(heart, study.heart("case")) < limit_mm
    kept = b"".join(file.read_bytes() for file in study.path.rglob("*.*") if file.suffix in (".json", ".csv", ".vtp"))
    assert not any(secret.encode() in kept for secret in (*dicom_files.SECRETS.values(), str(tmp_path)))


def test_a_mesh_on_the_atlas_is_taken_as_it_is(heart, tmp_path):
    write_mesh(tmp_path / "case.vtp", heart)
    assert np.array_equal(vc.register(tmp_path, progress=silent).heart("case").points, heart.points)


def test_all_48_axis_orders_and_flips_give_the_same_evidence(heart, atlas, tmp_path):
    original = write_label_map(tmp_path / "a.nrrd", heart, spacing_mm=2.5)
    image, expected = sitk.ReadImage(str(original)), read(original, atlas)
    for order, flips in itertools.product(itertools.permutations(range(3)), itertools.product([False, True], repeat=3)):
        sitk.WriteImage(sitk.Flip(sitk.PermuteAxes(image, order), flips), str(tmp_path / "b.nii"))
        assert_same_evidence(read(tmp_path / "b.nii", atlas), expected)


def test_floats_a_single_frame_and_specks_change_nothing(heart, atlas, tmp_path):
    grid = Grid.around(heart.points, 2.0, 30)
    labels = label_volume(heart, grid)
    expected = read(write_volume(tmp_path / "clean.nii", labels, grid), atlas)
    labels[1:4, 2:5, 1:3], labels[-3, -3, -3] = MMWHS["lv_blood"], MMWHS["la_blood"]
    labels[4, -4, 4] = 850  # a label that is nothing but a speck
    sitk.WriteImage(sitk.JoinSeries([to_image(labels.astype(np.float32), grid)]), str(tmp_path / "odd.nii.gz"))
    assert_same_evidence(read(tmp_path / "odd.nii.gz", atlas), expected)


def test_guide_points_read_the_same_with_other_headers_and_separators(heart, atlas, tmp_path):
    clean = write_guide_points(tmp_path / "a.txt", heart, cine_planes(heart, 25))
    text = (
        clean.read_text().replace("sliceID", "frameID").replace("\t0\n", "\t0.0\n").replace("\t", ";").replace(".", ",")
    )
    (tmp_path / "b.csv").write_text(f"Exported contours\n\n{text.lower()}\n;;;\n")
    assert_same_evidence(read(tmp_path / "b.csv", atlas), read(clean, atlas))
    clean.write_text(clean.read_text() + "1\t2\t3\tLA\t0\t1.0\t5\n")
    with pytest.raises(vc.InputError, match="several time frames"):
        read(clean, atlas)


@pytest.mark.parametrize(
    ("voxels", "cause"),
    [
        (np.zeros((9, 9, 9)), "empty"),
        (np.full((9, 9, 9), 0.5), "not whole numbers"),
        (np.full((9, 9, 9), np.nan), "not whole numbers"),
        (np.ones((9, 9)), "single slice"),
        (np.ones((2, 9, 9, 9)), "several frames"),
        (np.full((10, 10, 20), 7.0), r"7 \(2 ml\)"),
    ],
)
def test_an_image_that_is_no_label_map_names_the_cause(voxels, cause, atlas, tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(voxels, isVector=False), str(tmp_path / "a.nrrd"))
    with pytest.raises(vc.InputError, match=cause):
        read(tmp_path / "a.nrrd", atlas)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
def test_a_truncated_image_is_not_taken_for_a_cropped_heart(name, heart, atlas, tmp_path):
    path = write_label_map(tmp_path / name, heart)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(vc.InputError, match="cut short"):
        read(path, atlas)


def test_a_structure_set_without_chambers_lists_what_it_has(data, atlas):
    with pytest.raises(vc.InputError, match=r"Heart \(33 contours\)"):
        read(data / "rtstruct" / "rtss.dcm", atlas, None)
