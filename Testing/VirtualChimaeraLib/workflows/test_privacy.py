"""What models, cohorts and reports may hold about their subjects."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.geometry.vtk_xml import write_mesh
from VirtualChimaeraLib.runtime.archive import write_archive
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.sampling.covariate_choice import choose_covariates
from VirtualChimaeraLib.sampling.specification import conditions
from VirtualChimaeraLib.sampling.variables import levels_meeting, variables_of
from VirtualChimaeraLib.store.format_1 import folded_population

QUICK = {"generator": "tapered", "resolution": 800, "progress": silent}
COLUMNS = {
    "age": ([61, 7, 40, 55, 72, 38], True),
    "sex": ([0, 1, 0, 1, 0, 1], True),
    "birth_weight_g": ([3100, 2900, 3500, 4100, 2700, 3300], True),
    "group": (["DCM", "dcm", "DCM", "DCM", "rare", "other"], True),
    "site_id": (["01"] * 3 + ["02"] * 3, True),
    "tapse": ([1.7, 2.1, 1.9, 2.2, 2.5, 1.4], True),
    "patient_name": (["Ann"] * 3 + ["Bo"] * 3, False),
    "wer": (["Ann", "Bo", "Cy", "Di", "Ed", "Flo"], False),
    "notes": (["none"] * 5 + ["see letter"], False),
    "scanned": (["2021-03-04"] * 3 + ["4 May 2020"] * 3, False),
    "visit": ([20210304] * 3 + [20200504] * 3, False),
    "mrn": ([11] * 3 + [12] * 3, False),
    "hospital": (["004471230"] * 3 + ["004471231"] * 3, False),
    "fallnummer": ([2023.1234, 2023.1301, 2022.5, 2021.77, 2023.9, 2020.1], False),
    "seen_by": (["Dr Jekyll"] * 3 + ["Dr Hyde"] * 3, False),
    "family_history": (["yes"] * 3 + ["no"] * 3, True),
    "lfd": ([104, 233, 871, 12, 5, 640], False),
}


def described(columns):
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def test_by_default_a_model_takes_only_what_describes_a_group():
    subjects = described({name: values for name, (values, _) in COLUMNS.items()})
    choice = choose_covariates(subjects, [], None)
    assert choice.taken == [name for name, (_, is_taken) in COLUMNS.items() if is_taken]
    assert [own.get("group") for own in choice.of_subjects] == ["DCM", "dcm", "DCM", "DCM", None, None]
    assert choose_covariates(subjects, [], "LFD, age").taken == ["age", "lfd"]
    assert "age" in choose_covariates(subjects, [{"age": "years"}, {"age": "months"}], None).left
    for wanted, message in (("wer", "no group of 3"), ("height", "No subject has")):
        with pytest.raises(vc.InputError, match=message):
            choose_covariates(subjects, [], wanted)


def test_a_model_of_format_1_that_holds_every_column_does_not_recite_it(tmp_path):
    subjects = described({name: COLUMNS[name][0] for name in ("patient_name", "wer", "hospital", "visit", "age")})
    codes = np.random.default_rng(0).standard_normal((6, 4))
    write_archive(tmp_path / "subjects.npz", "subjects", {"covariates": subjects}, {"codes": codes})
    assert folded_population(tmp_path / "subjects.npz", 4).covariates == ["age"]


def test_a_condition_tells_codes_apart_and_still_takes_any_spelling_of_a_number():
    levels = variables_of(described({"code": ["01.10"] * 3 + ["1.1"] * 3, "arm": [1] * 3 + [2] * 3}))[1]
    asked = (conditions(text).popitem() for text in ("code=01.10", "code=1.1", "arm=1.0"))
    assert [levels_meeting(sorted(set(levels[name])), own) for name, own in asked] == [["01.10"], ["1.1"], ["1"]]


def study_of(hearts, folder, columns=None):
    folder.mkdir(exist_ok=True)
    columns = {"id": [f"Zoe {folder.name}{index}" for index in range(len(hearts))], **(columns or {})}
    for index, heart in enumerate(hearts):
        write_mesh(folder / f"{index}.vtp", heart)
    rows = [["file", *columns], *([f"{n}.vtp", *own] for n, own in enumerate(zip(*columns.values(), strict=True)))]
    (folder / "list.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return vc.register(folder / "list.csv", out=folder / "study", workers=1, progress=silent)


@pytest.fixture(scope="module")
def patients(cohort, tmp_path_factory):
    columns = {"patient_name": [f"Zoe {letter}" for letter in "ABCDEF"], "age": COLUMNS["age"][0]}
    return study_of(list(cohort)[:6], tmp_path_factory.mktemp("a"), columns)


@pytest.fixture(scope="module")
def others(cohort, tmp_path_factory):
    return study_of(list(cohort)[6:], tmp_path_factory.mktemp("b"))


@pytest.fixture(scope="module")
def model(patients):
    return vc.train(patients, **QUICK)


def text_in(folder):
    return "".join(
        file.name + file.read_text() for file in folder.iterdir() if file.suffix in (".json", ".csv", ".html")
    )


def test_training_says_what_it_took_and_the_model_names_nobody(patients):
    said = []
    model = vc.train(patients, **QUICK | {"progress": said.append})
    assert said[0].text == "Covariates taken: source, age. Left out: patient_name (names)."
    assert "Zoe " not in json.dumps(model.population.stored()[0]) + text_in(model.path)
    with pytest.raises(vc.InputError, match="neither a measurement nor a covariate"):
        model.generate(1, where="patient_name=x")


@pytest.mark.parametrize("kind", ["fixed", "chimaera", "completed"])
def test_a_report_names_nobody_and_fails_hearts_that_hold_real_parts(patients, model, tmp_path, kind):
    study, first = patients.save(tmp_path / "study"), patients.usable()[0].id
    study.exclude([patients.usable()[1].id])
    if kind == "fixed":
        cohort = model.generate(2, fixed={"study": study, "subject": first, "parts": "lv"}, progress=silent)
    else:
        cohort = model.chimaera(study, {"lv": first}) if kind == "chimaera" else model.complete(study, progress=silent)
    metrics = vc.evaluate(cohort, against=study, out=tmp_path / "report", progress=silent)
    text = text_in(tmp_path / "report")
    assert not any(secret in text for secret in ("Zoe ", '"points"', study[first].fingerprint))
    assert kind == "completed" or "Zoe " not in text_in(cohort.path)
    assert metrics["checks"]["privacy"]["passed"] is False


@pytest.mark.slow
def test_copies_of_a_training_subject_never_pass(patients, others, model, tmp_path):
    def privacy(cohort, **options):
        metrics = vc.evaluate(cohort, against=others, out=tmp_path, overwrite=True, progress=silent, **options)
        return metrics["checks"]["privacy"]["passed"]

    cohort = model.generate(3, progress=silent)
    assert (privacy(cohort), privacy(cohort, training=patients)) == (None, True)
    for index in range(len(cohort)):
        shutil.copy(patients.file_of(patients.usable()[0].id, "hearts", ".vtp"), cohort.file_of(index))
    assert (privacy(cohort), privacy(cohort, training=others), privacy(cohort, training=patients)) == (
        None,
        None,
        False,
    )


def test_checks_that_lack_subjects_are_not_checked(model, heart, tmp_path):
    lone = study_of([heart], tmp_path / "c")
    checks = vc.evaluate(model.generate(3, progress=silent), against=lone, out=tmp_path / "r", progress=silent)[
        "checks"
    ]
    assert [checks[name]["passed"] for name in ("validity", "coverage", "spread")] == [True, None, None]


def test_a_cohort_does_not_carry_the_shapes_of_a_built_atlas():
    model = vc.load_model(Path(__file__).parents[2] / "Stored" / "1" / "model")
    cohort = model.generate(1, progress=silent)
    assert (len(model.atlas.examples), len(cohort.atlas.examples)) == (4, 0)


def test_unnamed_sources_of_two_studies_stay_apart(patients, others):
    groups = vc.train([patients, others], **QUICK).population.groups
    assert {group.name: group.subjects for group in groups} == {"source=source 1": 6, "source=source 2": 6}


@pytest.mark.slow
def test_corrected_covariates_reach_the_hearts_after_training_in_place(cohort, tmp_path):
    hearts = [heart.moved_to(heart.points * scale) for heart, scale in zip(cohort, [0.7] * 3 + [1] * 3, strict=False)]
    volumes, models = [], []
    for groups in ("aaabbb", "bbbaaa"):
        study = study_of(hearts, tmp_path / "in", {"group": groups})
        models.append(vc.train(study, out=tmp_path / "model", overwrite=True, **QUICK))
        drawn = models[-1].generate(4, where="group=a", progress=silent)
        volumes.append(np.median([row["lv_volume_ml"] for row in drawn.measurements.values()]))
    assert volumes[0] < 0.7 * volumes[1]
    with pytest.raises(vc.InputError, match="trained again"):
        models[0].generate(1)
