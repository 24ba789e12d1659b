import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.anatomy.measurements import ruler_of
from VirtualChimaeraLib.cli.main import main
from VirtualChimaeraLib.geometry.similarity import rigid_distance
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.geometry.vtk_xml import write_mesh
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.sampling.coordinates import SAMPLINGS
from VirtualChimaeraLib.sampling.specification import both, conditions
from VirtualChimaeraLib.sampling.steering import Steering


def generate(n, model=None, **options):
    return vc.load_model(model).generate(n, progress=silent, **options)


def values(cohort, name):
    return np.array([row[name] for row in cohort.measurements.values()])


def test_a_trials_ranges_and_targets_hold_on_the_delivered_meshes(atlas, tmp_path):
    line = "generate -n 8 --where lv_volume_ml=180..260 --where aortic_annulus_diameter_mm=21..27,la_volume_ml=90 --out"
    assert main([*line.split(), str(tmp_path / "c")]) == 0
    cohort = vc.load_cohort(tmp_path / "c")
    for heart in cohort:
        assert faults(heart) == []
        assert 180 <= heart.volumes_ml()["lv_blood"] <= 260
        assert heart.volumes_ml()["la_blood"] == pytest.approx(90, rel=0.01)
        assert 21 <= ruler_of(atlas).measure(heart.points)["aortic_annulus_diameter_mm"] <= 27
    assert any("lv_volume_ml goes beyond the training subjects" in note for note in cohort.provenance["notes"])
    assert cohort.provenance["assumed"] == ["rv_wall_thickness_mm", "la_wall_thickness_mm", "ra_wall_thickness_mm"]


def test_steering_gives_what_rejection_would():
    slopes, rng = np.array([[0.2, 0.1], [0.0, 0.1], [0.05, 0.0]]), np.random.default_rng(0)
    steering = Steering(lambda u: np.exp(u @ slopes), 3, {"a": (1.3, np.inf), "b": (0, 1.2)})
    steered = np.array([steering.steered(u, rng) for u in rng.standard_normal((400, 3))])
    drawn = rng.standard_normal((200_000, 3))
    kept = drawn[(np.exp(drawn @ slopes[:, 0]) > 1.3) & (np.exp(drawn @ slopes[:, 1]) < 1.2)]
    np.testing.assert_allclose(steered.mean(axis=0), kept.mean(axis=0), atol=0.15)
    np.testing.assert_allclose(steered.std(axis=0), kept.std(axis=0), rtol=0.15)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"lv_volume_ml": (900, 1000)}, r"lv_volume_ml can be had from \d\d\S* to \d\d\d\."),
        ({"mitral_annulus_diameter_mm": (28, 29), "mitral_annulus_area_mm2": (900, 950)}, "With the other conditions"),
        ("lv_volume=1..2", "neither a measurement nor a covariate"),
        ("lv_volume_ml=200..100", "from low to high"),
        ("lv_volume_ml=1,5..200", "no value for lv_volume_ml"),
        ("source=Mars", "They have: source 1"),
    ],
)
def test_an_impossible_request_is_refused_with_what_can_be_had(where, message, tmp_path):
    with pytest.raises(vc.InputError, match=message):
        generate(500, where=where, out=tmp_path / "c")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_strata_and_a_fixed_part_come_from_a_file_and_provenance_alone_rebuilds_them(study, tmp_path):
    own = study.save(tmp_path / "study")
    strata = [
        {"name": "small", "share": 1, "where": {"la_volume_ml": [None, 60]}},
        {"name": "large", "share": 3, "where": "la_volume_ml=70.."},
    ]
    stated = {"hearts": 8, "seed": 3, "strata": strata, "fixed": {"study": "study", "subject": "s5", "parts": ["lv"]}}
    (tmp_path / "trial.json").write_text(json.dumps(stated))
    cohort = generate(None, specification=tmp_path / "trial.json")
    atria = values(cohort, "la_volume_ml")
    assert ((atria <= 60).sum(), (atria >= 70).sum()) == (2, 6)
    assert (cohort.path / "cohort.csv").read_text().count("large") == 6
    lining = cohort[0].vertices_of(["lv_blood"])
    assert all(rigid_distance(heart.points[lining], own.heart("s5").points[lining]) < 0.5 for heart in cohort)

    shutil.rmtree(own.path)
    longer = generate(10, specification=cohort.path / "provenance.json", workers=2)
    assert all(cohort.file_of(index).read_bytes() == longer.file_of(index).read_bytes() for index in range(8))
    with pytest.raises(vc.InputError, match="another model"):
        generate(None, "independent", specification=cohort.path / "provenance.json")


def test_a_stratum_and_the_common_conditions_both_hold_or_the_request_is_refused(tmp_path):
    strata = [{"name": "a", "share": 9, "where": "lv_volume_ml=..150"}, {"name": "rare", "share": 0.01}]
    cohort = generate(3, where="lv_volume_ml=145..220", strata=strata)
    assert all(145 <= volume <= 150 for volume in values(cohort, "lv_volume_ml"))
    assert any("'rare' gets none of 3 hearts" in note for note in cohort.provenance["notes"])
    with pytest.raises(vc.InputError, match=r"Stratum 'a'.*200\.\.220 and \.\.150"):
        generate(3, where="lv_volume_ml=200..220", strata=strata)
    (tmp_path / "trial.json").write_text('{"where": "lv_volume_ml=145..220"}')
    cohort = generate(3, where="lv_volume_ml=..150", specification=tmp_path / "trial.json")
    assert all(145 <= volume <= 150 for volume in values(cohort, "lv_volume_ml"))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("a|B", "b|c", ["B"]),
        ("1|2", "2", ["2"]),
        ("200", "200..220", (200, 202)),
        ("a", "b", None),
        ("a", "1..2", None),
    ],
)
def test_conditions_of_every_kind_combine(first, second, expected):
    pair = conditions({"x": first}), conditions({"x": second})
    if expected:
        assert both(*pair) == {"x": expected}
    else:
        with pytest.raises(vc.InputError, match="both conditions"):
            both(*pair)


def test_extremes_are_both_tails_and_space_filling_leaves_no_quantile_empty(cohort):
    volumes = values(generate(4, sampling="extremes:ra_volume_ml"), "ra_volume_ml")
    usual = np.quantile(values(cohort, "ra_volume_ml"), [0.15, 0.85])
    assert volumes[::2].max() < usual[0] < usual[1] < volumes[1::2].min()
    drawn = np.array([SAMPLINGS["space-filling"](5, index, None, 64) for index in range(4)])
    assert (range(4) == np.sort(np.digitize(drawn, [-0.6745, 0, 0.6745]), axis=0).T).all()


@pytest.mark.slow
def test_covariates_choose_the_population_and_children_keep_a_childs_atria(cohort, tmp_path):
    rows = ["file,source,age"]
    for index, heart in enumerate(cohort):
        write_mesh(tmp_path / f"{index}.vtp", heart.moved_to(heart.points * (0.6 if index % 2 else 1)))
        rows.append(f"{index}.vtp,children,{index}" if index % 2 else f"{index}.vtp,adults,{40 + index}")
    (tmp_path / "list.csv").write_text("\n".join(rows))
    study = vc.register(tmp_path / "list.csv", workers=1, progress=silent)
    model = vc.train(study, generator="tapered", resolution=1500, progress=silent)
    for where, source in (("source=Children", "children"), ({"age": (30, None)}, "adults")):
        real = np.median([subject.figures["lv_volume_ml"] for subject in study.subjects if subject.source == source])
        drawn = generate(16, model, where=where, sampling="space-filling")
        assert np.median(values(drawn, "lv_volume_ml")) == pytest.approx(real, rel=0.15)
    mixed = generate(16, model)
    assert np.corrcoef(np.log([values(mixed, "lv_volume_ml"), values(mixed, "la_volume_ml")]))[0, 1] > 0.9


class TestEvaluation:
    @pytest.fixture
    def evaluate(self, study, tmp_path):
        return lambda cohort, against=study: vc.evaluate(
            cohort, against=against, out=tmp_path / "report", progress=silent
        )

    def test_a_fair_cohort_passes_in_one_page_that_compares_only_what_was_seen(self, evaluate, study, tmp_path):
        own = study.save(tmp_path / "study")
        own.write_record(replace(own["s6"], status="review", reason="<script>alert(1)</script>"))
        metrics = evaluate(generate(24, seed=1), own.path)
        verdicts = {name: check["passed"] for name, check in metrics["checks"].items()}
        assert verdicts == {"validity": True, "coverage": True, "spread": True, "privacy": None}
        assert metrics["reference"]["held_out"] is None  # the bundled model's own subjects are not here
        assert [metrics["measurements"][f"{part}_volume_ml"]["real"]["n"] for part in ("lv", "la")] == [6, 6]
        assert "real" not in metrics["measurements"]["la_wall_thickness_mm"]
        assert metrics["generalisation_mm"]["whole"] < 1.5
        page = (tmp_path / "report" / "report.html").read_text(encoding="utf-8")
        assert (metrics["reference"]["left_out"], "Not checked" in page) == ({"review": 1}, True)
        assert not any(text in page for text in ("<script", "http://", "https://", "href="))

    @pytest.mark.slow
    def test_copies_of_one_good_heart_fail_coverage(self, evaluate):
        cohort = generate(24, seed=1)
        for index in range(1, len(cohort)):
            shutil.copy(cohort.file_of(0), cohort.file_of(index))
        checks = evaluate(cohort)["checks"]
        assert [checks[name]["passed"] for name in ("validity", "coverage", "spread")] == [True, False, False]

    def test_a_copy_of_a_patient_and_a_broken_heart_are_caught(self, evaluate, study):
        cohort = generate(4, vc.train(study, generator="tapered", progress=silent), seed=1)
        patient = study.heart("s2")
        write_mesh(cohort.file_of(1), patient.moved_to(patient.points[:, [1, 2, 0]] + 40))
        broken = cohort[2]
        broken.points[0] += 30
        write_mesh(cohort.file_of(2), broken)
        metrics = evaluate(cohort)
        assert cohort.ids[1] in [copy["heart"] for copy in metrics["closeness"]["copies"]]
        assert (list(metrics["invalid"]), metrics["reference"]["held_out"]) == ([cohort.ids[2]], False)
