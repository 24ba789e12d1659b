"""Inputs that the atlas can follow closely although they are wrong. None may be `ok`."""

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from Testing.synthetic import ACDC, label_volume, short_axis_grid, write_volume
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.runtime.progress import silent


def stretched(grid, factors):
    return Grid(grid.shape, grid.origin, grid.steps * np.array(factors)[:, None])


def bare(shape):
    return Grid(shape, np.zeros(3), np.eye(3))


def interleaved(voxels):
    return np.concatenate([voxels[:, :, ::2], voxels[:, :, 1::2]], axis=2)


STACKS = {
    "": lambda voxels, grid: (voxels, grid),
    "frames in time": lambda voxels, grid: (voxels[:, :, [4] * 10 + [6] * 5 + [4] * 10], grid),
    "without its spacing": lambda voxels, grid: (voxels, bare(grid.shape)),
    "out of order": lambda voxels, grid: (interleaved(voxels), grid),
    "mm of slices": lambda voxels, grid: (voxels, stretched(grid, [1, 1, 2])),
    "no slices are missing": lambda voxels, grid: (voxels, stretched(grid, [1, 1, 0.5])),
    "times the usual size": lambda voxels, grid: (voxels, stretched(grid, [2, 2, 2])),
}


@pytest.mark.parametrize("cause", STACKS)
def test_a_wrong_third_axis_or_size_shows_before_fitting(cause, heart, tmp_path):
    grid = short_axis_grid(heart)
    file = write_volume(tmp_path / "a.nii", *STACKS[cause](label_volume(heart, grid, ACDC), grid))
    (subject,) = vc.register(file, labels="acdc", dry_run=True, progress=silent).subjects
    assert cause in subject.reason
    assert (subject.status == "ready") == (not cause)


def registered(file, labels):
    return vc.register(file, labels=labels, progress=silent)[0]


@pytest.mark.slow
def test_a_wrong_spacing_along_any_axis_shows_in_the_fits_proportions(heart, tmp_path):
    grid = Grid.around(heart.points, 2, 6)
    file = write_volume(tmp_path / "a.nii", label_volume(heart, grid, ACDC), stretched(grid, [1, 0.5, 1]))
    assert "as much one way as another" in registered(file, "acdc").reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("regions", "labels", "cause"),
    [
        (["lv_blood", "rv_blood"], "1=rv,2=lv", "look swapped"),
        (["la_blood", "ra_blood"], "1=ra,2=la", "look swapped"),
        (["rv_blood"], "1=la", "shaped like rv_blood"),
    ],
)
def test_chambers_alone_are_told_by_their_shapes(regions, labels, cause, heart, tmp_path):
    grid = Grid.around(heart.points, 2, 6)
    voxels = label_volume(heart, grid, {region: value for value, region in enumerate(regions, start=1)})
    assert cause in registered(write_volume(tmp_path / "a.nii", voxels, grid), labels).reason


@pytest.mark.slow
def test_a_glimpse_of_the_apex_gives_no_volume_and_no_mirror_image(heart, tmp_path):
    grid = Grid.around(heart.points, 1.5, 6)
    voxels = label_volume(heart, grid, ACDC)
    lowest = np.flatnonzero((voxels == ACDC["lv_blood"]).any(axis=(0, 1)))[0]
    subject = registered(write_volume(tmp_path / "a.nii", voxels[:, :, : lowest + 9], grid), "acdc")
    assert (subject.status, subject.mirrored) == ("review", False)
    assert not {"lv_volume_ml", "rv_volume_ml"} & set(subject.figures)


def test_what_is_chosen_or_passed_over_is_said_and_no_name_is_stored(heart, tmp_path):
    grid = Grid.around(heart.points, 2, 6)
    write_volume(tmp_path / "a.nii", label_volume(heart, grid, {"lv_wall": 1, "rv_blood": 2, "la_blood": 3}), grid)
    (tmp_path / "a.ctbl").write_text("1 LV 0 0 0 255\n2 RV 0 0 0 255\n3 Secret 0 0 0 255\n")
    said = []
    study = vc.register(tmp_path / "a.nii", progress=lambda update: said.append(update.text))
    assert "note: a: passed over: Secret: no part of the atlas" in said
    assert study.rows()[0]["input_notes"] == "the label for lv_blood is taken for lv_wall, since it is hollow"
    assert not any(b"Secret" in file.read_bytes() for file in study.path.rglob("*.*"))
