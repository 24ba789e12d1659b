"""Descriptions: users' files, those that labels imply, and those that atlases embed. No atlas is built here."""

import json
import re
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.anatomy import describing
from VirtualChimaeraLib.anatomy.describing import heart_anatomy, measurable_on, read_anatomy, restricted, stored_anatomy
from VirtualChimaeraLib.anatomy.description import ASSETS, Anatomy, Extent, SolverRoles, ThickWall, Walls
from VirtualChimaeraLib.anatomy.measurements import ruler_of
from VirtualChimaeraLib.anatomy.points import landmarks_on
from VirtualChimaeraLib.anatomy.recipes import LANDMARK_KINDS, MEASUREMENT_KINDS
from VirtualChimaeraLib.runtime.archive import read_archive, write_archive
from VirtualChimaeraLib.runtime.records import to_json
from VirtualChimaeraLib.workflows.mean_atlas import anatomy_for

ROOT = Path(__file__).parents[3]
MANUAL = (ROOT / "docs" / "anatomy.md").read_text(encoding="utf-8")
FORMAT_1 = ROOT / "Testing" / "Stored" / "1"
OLDER_KEYS = ("name", "parts", "chambers", "pools", "vessels", "openings", "colours")
BLADDER = {
    "name": "bladder",
    "parts": {"body": ["wall", "urine"], "neck": ["sphincter"]},
    "chambers": {"body": "urine"},
    "pools": ["urine"],
    "measurements": {"wall_thickness_mm": ["thickness", "wall", "outside", "urine"]},
    "landmarks": {"dome": ["apex", "sphincter", "urine"]},
}


@pytest.fixture
def read(tmp_path):
    def read_stated(stated):
        file = tmp_path / "anatomy.json"
        file.write_text(stated if isinstance(stated, str) else json.dumps(stated))
        return read_anatomy(file)

    return read_stated


def heart_with(**changes):
    return {"extends": "heart", **changes}


def reopened(atlas, file):
    atlas.save(file)
    return vc.load_atlas(file)


def embedded_in(file):
    description, _ = read_archive(file, "atlas")
    return description["anatomy"]


def add_to_the_heart(monkeypatch, **recipes):
    """As a later release would."""
    heart = heart_anatomy()
    later = replace(heart, measurements=heart.measurements | recipes)
    monkeypatch.setattr(describing, "heart_anatomy", lambda: later)


def test_a_whole_file_is_read_and_takes_nothing_from_the_heart(read):
    anatomy = read(BLADDER)
    assert anatomy.regions == ("outside", "wall", "urine", "sphincter")
    assert list(anatomy.recipes) == ["body_volume_ml", "wall_thickness_mm"]
    assert set(anatomy.colours) == {"body", "neck"}
    assert not anatomy.is_heart
    assert stored_anatomy(to_json(anatomy)) == anatomy


def test_the_hearts_own_file_is_a_valid_users_file():
    assert read_anatomy(ASSETS / "heart.json") == heart_anatomy()


def test_the_manuals_example_extends_the_heart(read):
    (example,) = re.findall(r"```json\n(.*?)```", MANUAL, re.DOTALL)
    anatomy = read(example)
    heart = heart_anatomy()
    assert anatomy.is_heart
    assert anatomy.parts["aorta"] == [*heart.parts["aorta"], "aortic_arch"]
    assert anatomy.pools == [*heart.pools, "aortic_arch"]
    assert set(anatomy.recipes) ^ set(heart.recipes) == {"arch_volume_ml", "septal_thickness_mm"}
    assert anatomy.recipes["lv_mass_g"] == ["mass", "lv_wall", 1.055]
    assert (anatomy.solver, anatomy.landmarks) == (heart.solver, heart.landmarks)


def test_the_manual_gives_every_key_and_every_kind_with_its_arguments():
    for record in (Anatomy, Walls, ThickWall, SolverRoles, Extent):
        for key in fields(record):
            assert f"`{key.name}`" in MANUAL
    for name, kind in (MEASUREMENT_KINDS | LANDMARK_KINDS).items():
        arguments = ", ".join(f"`{role}`" for role in kind.arguments)
        assert f"| `{name}` | {arguments} |" in MANUAL


def test_a_number_or_a_colour_replaces_the_hearts_and_leaves_its_neighbours(read):
    anatomy = read(heart_with(walls={"thick": {"lv_wall": {"least_mm": 2}}}, colours={"lv": [0, 0, 1]}))
    assert anatomy.walls == Walls(0.5, {"lv_wall": ThickWall(2, "mitral_valve", "lv_blood")})
    assert anatomy.colours == heart_anatomy().colours | {"lv": [0, 0, 1]}


@pytest.mark.parametrize(
    ("stated", "said"),
    [
        ("{", "line 1 is not JSON"),
        ([], "must be an object"),
        ({"name": "bladder"}, "'parts' is missing"),
        ({"extend": "heart"}, "Did you mean 'extends'?"),
        (heart_with(valves=["lv_blood"]), "lv_blood is a pool"),
        (heart_with(measurements={"axis_mm": ["long_axis", "lv_blood", "mitral_valve"]}), "Check the order"),
        ({"extends": "haert"}, "Did you mean 'heart'?"),
        (BLADDER | {"name": "My\nBladder"}, "Use a short word"),
        (BLADDER | {"parts": {"body": ["urine"]}}, "2 to 60 regions"),
        (BLADDER | {"parts": {"body": ["urine", "wall", "outside"]}}, "none is called outside"),
        (heart_with(measurments={}), "Did you mean 'measurements'?"),
        (heart_with(walls={"least": 1}), "walls: 'least' is not a key. Did you mean 'least_mm'?"),
        (heart_with(walls={"thick": {"lv_wall": {"valves": "mitral_valve"}}}), "Did you mean 'valve'?"),
        (heart_with(walls={"thick": {"rv_wall": {"least_mm": 1}}}), "'walls.thick.rv_wall.valve' is missing"),
        (heart_with(walls={"least_mm": -1}), "walls.least_mm is -1. Give a number above 0."),
        (heart_with(solver={"extent": {}}), "Did you mean 'extents'?"),
        (heart_with(solver={"extents": {"right": {"part": ["rv"]}}}), "Did you mean 'parts'?"),
        (heart_with(solver={"extents": {"root": {"parts": ["aotra"]}}}), "Did you mean 'aorta'?"),
        (heart_with(solver={"myocardium": ["aorta_wal"]}), "solver.myocardium: 'aorta_wal' is not a region"),
        (heart_with(parts={"arch": []}), "arch has no regions"),
        (heart_with(pools="lv_blood"), "'pools' must be a list"),
        (heart_with(pools=["lv_blod"]), "pools: 'lv_blod' is not a region of its parts. Did you mean 'lv_blood'?"),
        (heart_with(chambers={"aortta": "aorta_blood"}), "Did you mean 'aorta'?"),
        (heart_with(chambers={"aorta": "lv_blood"}), "'lv_blood' is not a region of aorta"),
        (heart_with(colours={"lv": [255, 0, 0]}), "three numbers from 0 to 1"),
        (heart_with(unmeasured="lv_mass_g"), "'unmeasured' must be a list"),
        (heart_with(measurements=[]), "'measurements' must be an object"),
        (heart_with(measurements={"x": []}), "measurements.x: it is empty. Start it with one of: volume"),
        (heart_with(measurements={"x": ["volum", "lv_wall"]}), "Did you mean 'volume'?"),
        (heart_with(measurements={"x": ["volume", "lv_wal"]}), "Did you mean 'lv_wall'?"),
        (heart_with(measurements={"x": ["volume", "outside"]}), "'outside' is not a region"),
        (heart_with(measurements={"x": ["mass", "lv_wall"]}), "mass takes region, grams_per_ml"),
        (heart_with(measurements={"x": ["mass", "lv_wall", True]}), "mass takes region, grams_per_ml"),
        (heart_with(measurements={"x": ["mass", "lv_wall", float("nan")]}), "Give a number above 0"),
        (heart_with(measurements={"x": ["thickness", "lv_wall", "outsde", "lv_blood"]}), "Did you mean 'outside'?"),
        (heart_with(measurements={"x": ["rim_area", "lv_blood", "lv_blood"]}), "names a region twice"),
        (heart_with(measurements={"x": ["extreme_thickness", "lv_wall", "mitral_valve", "lv_blood", 0]}), "or -1"),
        (heart_with(measurements={"lv_mass": None}), "Did you mean 'lv_mass_g'?"),
        (heart_with(measurements={"lv_volume_ml": None}), "change 'chambers' instead"),
        (heart_with(measurements={"lv_volume_ml": ["volume", "lv_wall"]}), "change 'chambers' instead"),
        (heart_with(measurements={"lv_apex": ["volume", "lv_wall"]}), "both a measurement and a landmark"),
        (heart_with(landmarks={"x": ["center", "mitral_valve", "la_blood"]}), "Did you mean 'centre'?"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_file_and_says_what_to_do(read, stated, said):
    with pytest.raises(vc.InputError) as refusal:
        read(stated)
    (line,) = str(refusal.value).splitlines()
    assert "anatomy.json: " in line
    assert said in line


def test_a_mistake_is_reported_before_any_label_map_is_read(tmp_path):
    file = tmp_path / "anatomy.json"
    file.write_text(json.dumps(heart_with(pools=["lv_blod"])))
    with pytest.raises(vc.InputError, match="Did you mean 'lv_blood'"):
        vc.build_atlas(tmp_path, labels="mmwhs", anatomy=file, out=tmp_path / "atlas.npz")


def test_a_heart_with_one_extra_label_keeps_its_pools_and_measurements():
    anatomy = anatomy_for("acdc,4=aortic_arch", None)
    heart = heart_anatomy()
    assert (anatomy.name, anatomy.pools, anatomy.solver) == (heart.name, heart.pools, heart.solver)
    assert list(anatomy.recipes) == [*heart.recipes, "aortic_arch_volume_ml"]

    labelled = restricted(anatomy, ["lv_wall", "lv_blood", "rv_blood", "aortic_arch"])
    assert labelled.pools == ["lv_blood", "rv_blood"]
    assert labelled.solver.ventricles == {"lv_wall": "lv_blood"}
    assert {"lv_volume_ml", "lv_mass_g", "septal_thickness_mm", "aortic_arch_volume_ml"} <= set(labelled.recipes)
    assert stored_anatomy(to_json(labelled)) == labelled


def test_labels_that_are_mostly_not_the_hearts_make_an_organ_of_solid_parts():
    anatomy = anatomy_for("1=head,2=tail,3=lv_blood", "Pancreas")
    assert (anatomy.name, anatomy.pools, anatomy.is_heart) == ("pancreas", [], False)


def test_the_bundled_atlas_has_all_of_the_heart_and_embeds_it_when_saved(atlas, tmp_path):
    assert atlas.anatomy == heart_anatomy()
    first = reopened(atlas, tmp_path / "first.npz")
    assert embedded_in(first.file) == to_json(heart_anatomy())
    assert first.fingerprint == atlas.fingerprint
    assert np.array_equal(first.examples, atlas.examples)
    second = reopened(first, tmp_path / "second.npz")
    assert second.file.read_bytes() == first.file.read_bytes()


def test_an_older_heart_gains_the_measurements_and_roles_that_its_regions_allow():
    smaller = restricted(heart_anatomy(), ["lv_wall", "lv_blood", "rv_blood"])
    older = {key: to_json(smaller)[key] for key in OLDER_KEYS} | {"unmeasured": ["septal_thickness_mm"]}
    anatomy = stored_anatomy(older)
    assert anatomy.is_heart
    assert list(anatomy.measurements) == ["lv_mass_g", "lv_wall_thickness_mm"]
    assert anatomy.solver == smaller.solver


@pytest.mark.parametrize("folder", ["", "study", "model", "network", "cohort"])
def test_an_older_organ_gains_nothing_of_the_heart(folder, tmp_path):
    atlas = vc.load_atlas(FORMAT_1 / folder / "atlas.npz")
    anatomy = atlas.anatomy
    assert not anatomy.is_heart
    assert list(anatomy.recipes) == [f"{part}_volume_ml" for part in anatomy.parts]
    assert (anatomy.valves, anatomy.landmarks, anatomy.walls, anatomy.solver) == ([], {}, Walls(), SolverRoles())
    assert embedded_in(reopened(atlas, tmp_path / "atlas.npz").file) == to_json(anatomy)


def test_removals_and_replacements_survive_saving_and_loading(atlas, read, tmp_path):
    measurements = {"lv_sphericity": None, "lv_mass_g": ["mass", "lv_wall", 2.1]}
    anatomy = read(heart_with(measurements=measurements, landmarks={"rv_apex": None}))
    changed = reopened(replace(atlas, anatomy=measurable_on(atlas.mesh, anatomy)), tmp_path / "atlas.npz")
    assert changed.anatomy == anatomy

    points = atlas.mesh.points
    usual = ruler_of(atlas).measure(points)
    figures = ruler_of(changed).measure(points)
    assert set(usual) - set(figures) == {"lv_sphericity"}
    assert figures["lv_mass_g"] == pytest.approx(2 * usual["lv_mass_g"], rel=1e-5)
    assert "rv_apex" not in landmarks_on(changed, points)


def test_a_replacement_that_the_atlas_cannot_measure_does_not_bring_back_the_hearts(read):
    anatomy = read(heart_with(measurements={"lv_mass_g": ["mass", "rv_wall", 1.05]}))
    without_rv_wall = restricted(anatomy, ["lv_wall", "lv_blood", "rv_blood"])
    assert "lv_mass_g" not in stored_anatomy(to_json(without_rv_wall)).recipes


def test_what_needs_regions_that_do_not_touch_is_dropped(atlas, read):
    stated = heart_with(
        measurements={"far_mm": ["rim_diameter", "tricuspid_valve", "lv_blood"]},
        landmarks={"far": ["centre", "tricuspid_valve", "lv_blood"]},
        walls={"thick": {"ra_wall": {"least_mm": 1, "valve": "mitral_valve", "pool": "ra_blood"}}},
    )
    assert measurable_on(atlas.mesh, read(stated)) == replace(heart_anatomy(), unmeasured=["far_mm", "far"])


def test_an_atlas_gains_only_the_later_measurements_whose_surfaces_it_has(atlas, monkeypatch, tmp_path):
    atlas.save(tmp_path / "atlas.npz")
    description, arrays = read_archive(tmp_path / "atlas.npz", "atlas")
    description["anatomy"]["extends"] = ""
    write_archive(tmp_path / "unrelated.npz", "atlas", description, arrays)
    add_to_the_heart(
        monkeypatch,
        rv_mass_g=["mass", "rv_wall", 1.05],
        far_mm=["rim_diameter", "tricuspid_valve", "lv_blood"],
        arch_volume_ml=["volume", "aortic_arch"],
    )
    later = vc.load_atlas(tmp_path / "atlas.npz")
    assert list(ruler_of(later).measure(later.mesh.points)) == [*atlas.anatomy.recipes, "rv_mass_g"]
    assert "rv_mass_g" in embedded_in(reopened(later, tmp_path / "again.npz").file)["measurements"]
    assert vc.load_atlas(tmp_path / "unrelated.npz").anatomy.recipes == atlas.anatomy.recipes


def test_an_older_model_shows_a_later_measurement_only_if_it_showed_its_surfaces(monkeypatch, tmp_path):
    bundled = vc.load_model()
    assert "rv_wall_thickness_mm" in bundled.assumed
    for name in ("model.json", "atlas.npz"):
        (tmp_path / name).write_bytes((bundled.path / name).read_bytes())
    add_to_the_heart(
        monkeypatch,
        rv_long_axis_mm=["long_axis", "tricuspid_valve", "rv_blood"],
        rv_max_wall_thickness_mm=["extreme_thickness", "rv_wall", "tricuspid_valve", "rv_blood", 1],
    )
    model = vc.load_model(tmp_path)
    assert "rv_long_axis_mm" in model.measurements
    assert model.assumed == [*bundled.assumed, "rv_max_wall_thickness_mm"]


def test_a_measurement_is_shown_with_others_only_if_they_cover_all_its_surfaces():
    heart = heart_anatomy()
    assert heart.shown_with([]) == []
    assert heart.shown_with(["lv_volume_ml", "dice"]) == ["lv_volume_ml", "lv_diameter_mm"]
    assert "lv_max_wall_thickness_mm" in heart.shown_with(["lv_wall_thickness_mm"])
    assert "lv_max_wall_thickness_mm" not in heart.shown_with(["septal_thickness_mm"])
    assert "lv_long_axis_mm" in heart.shown_with(["lv_volume_ml", "mitral_annulus_area_mm2"])
