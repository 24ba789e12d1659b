"""Fits of generated hearts, whose truth is known. The benchmarks measure unseen real ones."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import VirtualChimaeraLib as vc
from Testing.synthetic import (
    ACDC,
    CHAMBERS,
    MMWHS,
    label_volume,
    long_axis,
    short_axis_grid,
    surface_distance_mm,
    write_volume,
)
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.store.study import UNDECIDED

VENTRICLES = ("lv_blood", "rv_blood")


@pytest.fixture
def fit(tmp_path):
    def register(labels, grid, scheme="mmwhs"):
        study = vc.register(write_volume(tmp_path / "case.nrrd", labels, grid), labels=scheme, progress=silent)
        assert faults(study.heart("case")) == []
        return study["case"], study.heart("case")

    return register


@pytest.fixture(scope="module")
def grid(heart):
    return Grid.around(heart.points, 1.5, 45)


def observed_share(mesh, region):
    return mesh.point_arrays["observed"][mesh.vertices_of([region])].mean()


def test_whole_and_partial_subjects_fit_and_say_what_they_showed(study, cohort):
    assert [study[f"s{index}"].parts for index in (0, 5, 7)] == [
        ["lv", "rv", "la", "ra", "aorta"],
        ["lv", "rv"],
        ["la", "ra", "aorta"],
    ]
    assert all(subject.status == "ok" and subject.figures["dice"] > 0.95 for subject in study.subjects)
    assert np.linalg.norm(study.heart("s0").points - cohort[0].points, axis=1).mean() < 1.5
    assert (observed_share(study.heart("s5"), "rv_blood"), observed_share(study.heart("s5"), "la_blood")) == (1, 0)
    assert observed_share(study.heart("s0"), "ra_wall") < 0.6  # only its lining


@pytest.mark.parametrize(("seed", "scale"), [(1, 1.0), (2, 0.4), (3, 1.3)])
def test_pose_and_size_come_from_the_anatomy(fit, heart, seed, scale):
    moved = heart.moved_to(scale * Rotation.random(random_state=seed).apply(heart.points) + 500)
    steps = Rotation.random(random_state=seed + 9).as_matrix() * scale * np.array([[1.2], [1.5], [2.0]])
    oblique = Grid((170, 136, 102), moved.points.mean(axis=0) - np.array([85, 68, 51]) @ steps, steps)
    subject, mesh = fit(label_volume(moved, oblique), oblique)
    assert (subject.status, subject.mirrored) == ("ok", False)
    assert surface_distance_mm(moved, mesh) < 0.4 * scale


@pytest.mark.parametrize(
    "regions", [("lv_wall",), ("lv_blood",), ("rv_blood",), ("la_blood",), ("ra_blood",), ("aorta_blood",)]
)
def test_one_structure_is_enough(fit, heart, grid, regions):
    subject, mesh = fit(label_volume(heart, grid, {region: MMWHS[region] for region in regions}), grid)
    assert (subject.status, subject.mirrored, subject.parts) == ("ok", False, [regions[0].split("_")[0]])
    own = heart.vertices_of(regions)
    assert np.linalg.norm(mesh.points - heart.points, axis=1)[own].mean() < 3.5  # the right way round, too


def test_a_chamber_cut_by_the_image_edge_is_partly_seen_and_not_small(fit, heart, grid):
    ventricle = heart.points[heart.vertices_of(["lv_blood"])]
    box = (slice(0, int(grid.to_indices(np.percentile(ventricle, 72, axis=0))[0])), slice(None), slice(None))
    subject, mesh = fit(label_volume(heart, grid)[box], grid.cropped(box))
    assert subject.status == "ok"
    assert 0.6 < observed_share(mesh, "lv_blood") < 0.8
    assert mesh.volumes_ml()["lv_blood"] == pytest.approx(heart.volumes_ml()["lv_blood"], rel=0.06)


def test_a_stack_that_stops_short_of_the_base_keeps_the_ventricles_size(fit, heart):
    stack = short_axis_grid(heart, below_base_mm=-12)
    labels = label_volume(heart, stack, ACDC)
    labels[:, :, :4] = 0  # imaged, but not outlined
    subject, mesh = fit(labels, stack, "acdc")
    assert (labels == 3).sum() * stack.voxel_ml < 0.85 * heart.volumes_ml()["lv_blood"]
    assert (subject.status, observed_share(mesh, "mitral_valve")) == ("ok", 0)
    assert mesh.volumes_ml()["lv_blood"] == pytest.approx(heart.volumes_ml()["lv_blood"], rel=0.1)


def test_slices_shifted_by_breathing_are_put_back(fit, heart):
    stack = short_axis_grid(heart)
    labels = label_volume(heart, stack, ACDC)
    steady = fit(labels, stack, "acdc")[0]
    for index, shift in {2: (4, 0), 5: (-2, -3)}.items():
        labels[:, :, index] = np.roll(labels[:, :, index], shift, (0, 1))
    subject, mesh = fit(labels, stack, "acdc")
    assert steady.figures["largest_slice_shift_mm"] < 1
    assert subject.figures["largest_slice_shift_mm"] == pytest.approx(6, abs=1.5)
    assert (steady.remark, subject.remark.startswith("slices moved")) == ("", True)
    assert surface_distance_mm(heart, mesh, VENTRICLES) < 0.9


def test_an_arch_and_long_veins_do_not_drag_the_fit(fit, heart, grid):
    labels = label_volume(heart, grid)
    for lid, pool in (
        ("aorta_outlet", "aorta_blood"),
        *((f"{side}_superior_pulmonary_vein", "la_blood") for side in ("left", "right")),
    ):
        start = heart.points[heart.vertices_of([lid])].mean(axis=0)
        away = start - heart.points[heart.vertices_of([pool])].mean(axis=0)
        path = start + np.linspace(0, 38, 60)[:, None] * away / np.linalg.norm(away)
        if pool == "aorta_blood":
            angles = np.linspace(0, np.pi, 200)[:, None]
            path = start + 30 * (np.sin(angles) * [0, 0, 1] + (1 - np.cos(angles)) * [0.6, 1.1, 0])
            path = np.vstack([path, path[-1] - np.linspace(0, 110, 200)[:, None] * [0, 0, 1]])
        line = np.ones(grid.shape, bool)
        line[tuple(grid.to_indices(path).round().astype(int).clip(0, np.array(grid.shape) - 1).T)] = False
        labels[
            (ndimage.distance_transform_edt(line) * 1.5 < (11 if pool == "aorta_blood" else 4.5)) & (labels == 0)
        ] = MMWHS[pool]
    subject, mesh = fit(labels, grid)
    assert subject.status == "ok"
    assert surface_distance_mm(heart, mesh) < 0.45
    assert np.linalg.norm(mesh.points - heart.points, axis=1).max() < 13


def test_a_mirrored_source_is_found_corrected_and_still_overlaid(cohort, atlas, tmp_path):
    for index in range(4):
        stack = short_axis_grid(cohort[index])
        write_volume(
            tmp_path / f"s{index}.nii.gz",
            label_volume(cohort[index], stack, ACDC),
            Grid(stack.shape, stack.origin * [1, -1, 1], stack.steps * [1, -1, 1]),
        )
    said = []
    study = vc.register(tmp_path, labels="acdc", progress=said.append)
    assert [(subject.status, subject.mirrored) for subject in study.subjects] == [("ok", True)] * 4
    assert any("mirror images" in update.text for update in said)
    assert faults(study.heart("s0")) == []
    assert surface_distance_mm(cohort[0].moved_to(cohort[0].points * [1, -1, 1]), study.heart("s0"), VENTRICLES) < 1
    assert faults(atlas.placed(study.positions(study["s0"])[0])) == []  # training sees it the usual way round


@pytest.mark.slow
def test_one_mirrored_heart_among_usual_ones_is_for_review(cohort, tmp_path):
    for index in range(3):
        grid = Grid.around(cohort[index].points, 2, 6)
        write_volume(tmp_path / f"s{index}.nii", label_volume(cohort[index], grid)[:: -1 if index == 1 else 1], grid)
    study = vc.register(tmp_path, labels="mmwhs", progress=silent)
    assert [subject.id for subject in study.usable()] == ["s0", "s2"]
    assert "mirror image" in study["s1"].reason


@pytest.mark.parametrize("scale", [0.001, 0.1, 10])
def test_wrong_units_are_noticed(fit, heart, grid, scale):
    with pytest.raises(vc.InputError, match="units"):
        fit(label_volume(heart, grid), Grid(grid.shape, grid.origin, grid.steps * scale))


def test_the_wrong_one_of_two_similar_schemes_is_caught(fit, heart):
    with pytest.raises(vc.InputError, match="look swapped"):
        fit(label_volume(heart, short_axis_grid(heart), ACDC), short_axis_grid(heart), "mnms")


@pytest.mark.parametrize("fault", ["aorta from the right ventricle", "atrium adrift", "boxes"])
def test_what_the_atlas_cannot_represent_is_never_ok(heart, grid, tmp_path, fault):
    labels = label_volume(heart, grid)
    if fault == "boxes":
        labels[:] = 0
        for index, region in enumerate(CHAMBERS):
            labels[20 + 25 * index : 40 + 25 * index, 30:70, 40:60] = MMWHS[region]
    else:
        value = MMWHS["aorta_blood" if fault.startswith("aorta") else "la_blood"]
        shift = (np.array([8, -22, 12]) if fault.startswith("aorta") else -30 * long_axis(heart)[2][2]).astype(int)
        moved = np.roll(labels == value, shift, (0, 1, 2))
        labels[labels == value] = 0
        labels[moved] = value
    write_volume(tmp_path / "in" / "bad.nrrd", labels, grid)
    write_volume(tmp_path / "in" / "good.nrrd", label_volume(heart, grid), grid)
    study = vc.register(tmp_path / "in", labels="mmwhs", progress=silent)
    assert [subject.id for subject in study.usable()] == ["good"]
    assert study.subjects[0].reason


def test_real_files_of_each_kind_meet_the_required_figures(data):
    # The stack's header says nothing of the patient, and the atrium has no others of its source to tell its pose.
    rows = {
        "hvsmr2/usual/pat14_label.nii.gz": ("hvsmr", 0.92, ""),
        "hvsmr2/unusual/pat0_label.nii.gz": ("hvsmr", 0.9, "aorta_blood leaves from rv_blood"),
        "acdc/labels/patient007_mask.nii.gz": ("acdc", 0.93, UNDECIDED),
        "decathlon-atrium/la_003_0.nii.gz": ("1=la_blood", 0.88, "it is unclear which way up this lone atrium is"),
    }
    for file, (labels, least, reason) in rows.items():
        (subject,) = vc.register(data / file, labels=labels, progress=silent).subjects
        assert (subject.status, subject.reason) == ("review" if reason else "ok", reason)
        assert subject.mirrored == (labels == "acdc")
        assert subject.figures["dice"] > least
    assert all(s.figures["distance_mm"] < 1.2 for s in vc.register(data / "guide-points", progress=silent).subjects)
