"""Studies, cohorts and hearts as Python objects, and the examples in their docstrings."""

import doctest
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from VirtualChimaeraLib import api
from VirtualChimaeraLib.cli.main import main
from VirtualChimaeraLib.geometry.polydata import read_mesh
from VirtualChimaeraLib.runtime.progress import silent

pd = pytest.importorskip("pandas", reason="it needs the notebook extra")

PUBLIC_MEMBERS = {
    "Study": "subjects usable heart exclude edit export to_pandas save",
    "Cohort": "measurements covariates provenance export to_pandas",
    "Model": "generate complete explore chimaera conditions measurements assumed",
    "Heart": "measurements landmarks save to_vtk to_pyvista",
}
PUBLIC = {name: getattr(api, name) for name in api.__all__} | {
    f"{owner}.{name}": getattr(getattr(api, owner), name)
    for owner, names in PUBLIC_MEMBERS.items()
    for name in names.split()
}


@pytest.fixture
def workplace(label_maps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "segmentations").mkdir()
    for name in ("s0.nii.gz", "s5.nii.gz"):
        (tmp_path / "segmentations" / name).write_bytes((label_maps / name).read_bytes())
    return tmp_path


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_call_names_its_arguments_and_has_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    assert ">>> " in text
    if inspect.isfunction(PUBLIC[name]):
        documented = set(re.findall(r"^    \**(\w+): ", text, re.MULTILINE))
        assert documented == set(inspect.signature(PUBLIC[name]).parameters) - {"self"}


@pytest.mark.slow
def test_the_examples_in_docstrings_run(study, cohort, workplace):
    names = {"vc": vc, "study": study.save("study"), "cohort": cohort[:3], "heart": cohort[0], "model": vc.load_model()}
    for item in PUBLIC.values():
        scope = dict(names)
        for example in doctest.DocTestParser().get_examples(inspect.getdoc(item)):
            if not example.options.get(doctest.SKIP):
                exec(example.source, scope)
    assert {"heart.vtp", "report", "surfaces", "fits", "kept"} <= {path.name for path in workplace.iterdir()}


def test_the_page_on_notebooks_runs(workplace):
    page = (Path(__file__).parents[2] / "docs" / "notebooks.md").read_text(encoding="utf-8")
    scope = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), scope)
    assert scope["study"].to_pandas().age.to_dict() == {"first": 61, "second": 48}
    assert len(list(workplace.glob("large hearts/hearts/*"))) == 3
    assert scope["lv_lining"].n_cells == len(scope["heart"].boundary(["lv_blood"]))


def test_a_data_frame_says_what_its_manifest_would(cohort):
    files = [cohort.file_of(index) for index in range(3)]
    frame = pd.DataFrame({"File": files, "site": ["007", "007", "=A1"], "age": [61, None, 7]})
    frame.index = pd.Index([7, 8, 9], name="id")
    study = vc.register(frame, workers=1, progress=silent)
    assert {subject.id: subject.covariates for subject in study} == {
        "7": {"site": "007", "age": 61},
        "8": {"site": "007"},
        "9": {"site": "=A1", "age": 7},
    }
    table = study.to_pandas()
    assert list(table.columns[5:9]) == ["excluded", "site", "age", "distance_mm"]
    assert (table.mirrored.dtype, table.age.dtype, table.site["9"]) == (bool, float, "=A1")
    assert "&lt;b&gt;" in vc.register(frame.assign(site="<b>"), workers=1, progress=silent)._repr_html_()
    with pytest.raises(vc.InputError, match="The DataFrame needs a column called file"):
        vc.register(frame.rename(columns={"File": "scan"}))


def test_a_slice_of_a_cohort_is_a_cohort_of_those_hearts_alone(cohort, tmp_path):
    some = cohort[7:2:-2]
    assert some.ids == [cohort.ids[index] for index in (7, 5, 3)]
    assert some.to_pandas().equals(cohort.to_pandas().loc[some.ids])
    assert np.array_equal(some[1].points, cohort[5].points)
    assert (len(vc.load_cohort(some.save(tmp_path / "some"))), some.provenance["selected_from"]) == (3, 12)
    volumes = cohort.to_pandas().lv_volume_ml.sort_values()
    assert cohort[volumes == volumes.max()].ids == [volumes.index[-1]]
    for key in (slice(0, 0), [0, 0], [True], ["nobody"], 12, 1.5, slice("a", "b"), cohort.to_pandas()):
        with pytest.raises(vc.InputError):
            cohort[key]


def test_a_slice_of_a_study_is_a_copy(study):
    best = study[-3:]
    assert {subject.id for subject in best} == {subject.id for subject in study.subjects[-3:]}
    assert best[0] == study[best[0].id]
    assert (best.ids[0] in best, study.ids[0] in best, best[0] in study) == (True, False, True)
    best.edit(table=pd.DataFrame({"id": best.ids, "smoker": [True, False, False]}), progress=silent)
    assert len(best[best.to_pandas().smoker]) == 1
    best.edit(remove=[best[0].id], progress=silent)
    assert (len(best), len(vc.load_study(study.path))) == (2, 8)
    assert repr(best).startswith("<Study of 2: 2 ok")


def test_a_heart_has_its_tables_measurements_and_its_files_arrays(cohort, study, tmp_path):
    heart, fit = cohort[3], study.heart("s5")
    assert (heart.id in cohort, heart in cohort, "s5" in cohort) == (True, True, False)
    with pytest.raises(KeyError, match="Did you mean 'lv_mass_g'"):
        heart.measurements["lv_mas_g"]
    assert heart.measurements == cohort.measurements[heart.id]
    assert fit.measurements.items() <= study["s5"].figures.items()
    assert ("lv_volume_ml" in fit.measurements, "la_volume_ml" in fit.measurements) == (True, False)
    assert np.array_equal(read_mesh(heart.save(tmp_path / "a.vtp")).points, heart.points)
    with pytest.raises(vc.InputError, match="already exists"):
        fit.save(tmp_path / "a.vtp")
    surface = fit.to_pyvista()
    assert np.array_equal(surface["observed"], fit.point_arrays["observed"])
    assert tuple(surface.field_data["regions"]) == fit.regions
    assert all("data:image/png" in shown._repr_html_() for shown in (heart, cohort, study))


def test_list_shows_the_names_and_a_mistyped_one_gets_a_suggestion(capsys, tmp_path):
    assert main(["list"]) == 0
    listed = capsys.readouterr().out
    assert all(f"\n  {name} " in listed for name in ("lv_mass_g", "acdc", "opencarp", "independent"))
    out = ["--out", str(tmp_path / "out")]
    for arguments, meant in (
        (["list", "format"], "formats"),
        (["generate", "-n", "1", "--where", "lv_volum_ml=150", *out], "lv_volume_ml"),
        (["generate", "-n", "1", "--model", "taperd", *out], "tapered"),
        (["generate", "-n", "1", "--sampling", "unifrom", *out], "uniform"),
        (["register", str(tmp_path), "--labels", "acdx", *out], "acdc"),
        (["train", str(tmp_path), "--generator", "indepedent", *out], "independent"),
    ):
        assert main(arguments) == 2
        assert f"Did you mean '{meant}'?" in capsys.readouterr().err
