"""Damaged, oversized and hostile files: the right result, or one line that names the cause."""

import io
import json
import random
import struct
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

import VirtualChimaeraLib as vc
from Testing.synthetic import cine_planes, write_guide_points
from VirtualChimaeraLib.cli.main import main
from VirtualChimaeraLib.inputs.finding import find_subjects
from VirtualChimaeraLib.inputs.reading import read_subject
from VirtualChimaeraLib.inputs.schemes import Scheme
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.runtime.records import to_json
from VirtualChimaeraLib.sampling.specification import conditions
from VirtualChimaeraLib.workflows.requesting import make_request

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats() | st.sampled_from(["", "lv", "lv_volume_ml", "1..2"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["lv_volume_ml", "share", "where", "study", "points", "parts", "name"]), inner, max_size=3
        )
    ),
    max_leaves=5,
)


def read(path, atlas, labels="mmwhs"):
    return [read_subject(subject, atlas) for subject in find_subjects([path], Scheme.parse(labels, atlas.anatomy))]


def patched(path, offset, layout, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)


@pytest.fixture
def image(label_maps):
    return sitk.ReadImage(label_maps / "s5.nii.gz")


@pytest.mark.parametrize("suffix", ["nii", "nrrd", "mha"])
def test_floats_and_a_single_frame_are_ordinary(atlas, image, label_maps, tmp_path, suffix):
    sitk.WriteImage(sitk.JoinSeries([sitk.Cast(image, sitk.sitkFloat32)]), file := tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(
        *(read(own, atlas)[0].samples.points for own in (file, label_maps / "s5.nii.gz")), atol=1e-3
    )


@pytest.mark.parametrize("suffix", ["nii", "nrrd", "mha"])
@pytest.mark.parametrize("fault", ["cut short", "single slice", "frames", "whole numbers", "NaN", "spacing", "empty"])
def test_an_unusable_image_is_refused_in_one_line(image, tmp_path, capfd, suffix, fault):
    file, floats = tmp_path / f"bad.{suffix}", sitk.Cast(image, sitk.sitkFloat32)
    with_nan = floats + 0
    with_nan[:, :, : image.GetSize()[2] // 2] = float("nan")
    made = {
        "single slice": image[:, :, 30],
        "frames": sitk.JoinSeries([image] * 2),
        "whole numbers": floats / 7,
        "NaN": with_nan,
        "empty": image * 0,
    }
    sitk.WriteImage(made.get(fault, image), file)
    if fault == "cut short":
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    elif fault == "spacing" and suffix == "nii":
        patched(file, 80, "<3f", 0, 0, 0)
        patched(file, 254, "<h", 0)
    elif fault == "spacing":
        file.write_bytes(file.read_bytes().replace(b"1.5", b"0.0", 3))
    assert main(["register", str(file), "--labels", "mmwhs", "--out", str(tmp_path / "out")]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert file.name in line
    assert fault in line or "not a readable" in line or (fault == "NaN" and "whole numbers" in line)


@pytest.mark.posix
def test_oversized_input_is_refused_under_a_memory_cap(image, tmp_path):
    import resource

    sitk.WriteImage(image, tmp_path / "lv.nii")
    patched(tmp_path / "lv.nii", 42, "<3h", 9000, 9000, 9000)
    (tmp_path / "lv.ply").write_text("ply\nformat ascii 1.0\nelement vertex 2000000000\nproperty float x\nend_header\n")
    (tmp_path / "lv.stl").write_bytes(bytes(80) + struct.pack("<I", 2**31) + bytes(500))
    with (tmp_path / "list.csv").open("wb") as file:
        file.truncate(2**33)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (2**40,)})
    with zipfile.ZipFile(tmp_path / "claims.npz", "w") as archive:
        archive.writestr("description.npy", header.getvalue())
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w") as archive:
        archive.writestr("description.npy", b"")
        archive.infolist()[0].file_size = 2**31 + 1
    cases = {
        "register lv.nii --labels mmwhs": "voxels",
        "register lv.ply": "vertices",
        "register lv.stl": "cut short",
        "register list.csv": "MB of text",
        "register lv.nii --atlas claims.npz": "not a readable atlas",
        "register lv.nii --atlas bomb.npz": "unpacks",
        "generate -n 100000000000": "100,000",
    }
    script = """import sys, VirtualChimaeraLib.cli.main as cli
for line in sys.argv[1:]: cli.main([*line.split(), "--out", "out"])"""
    said = subprocess.run(
        [sys.executable, "-c", script, *cases],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
    ).stderr.splitlines()
    assert [cause in line for cause, line in zip(cases.values(), said, strict=True)] == [True] * len(cases), said


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 4])):
        at = rng.randrange(len(data) + 1) if rng.random() < 0.5 else rng.randrange(min(len(data), 300) + 1)
        data[at : at + rng.choice([0, 1, 3, len(data)])] = rng.choice(
            [b"", b"\0", b'"', b"\n", b",", b"\t", b"-", b"nan", b"1e999", b"9" * 30, b"[]", b"\xff", b"null"]
        )
    return bytes(data)


@pytest.mark.parametrize("name", ["points.txt", "lv.mrk.json", "list.csv", "a.seg.nrrd"])
def test_fuzzed_inputs_are_read_or_refused(atlas, heart, tmp_path, name):
    file, rng = tmp_path / name, random.Random(name)
    write_guide_points(tmp_path / "points.txt", heart, cine_planes(heart, 30)[1:4], {"LV_ENDOCARDIAL": ["lv_blood"]})
    points = [{"position": point} for point in heart.points[::900].tolist()]
    (tmp_path / "lv.mrk.json").write_text(json.dumps({"markups": [{"type": "Curve", "controlPoints": points}]}))
    (tmp_path / "list.csv").write_text("id,file,labels,age\na,points.txt,acdc,70\nb,lv.mrk.json,1=lv_blood,6.5\n")
    ball = sitk.GetImageFromArray(np.pad(np.ones((6, 6, 6), np.uint8), 2))
    for key, value in {"ID": "a", "Name": "LV", "Layer": "0", "LabelValue": "1"}.items():
        ball.SetMetaData(f"Segment0_{key}", value)
    sitk.WriteImage(ball, tmp_path / "a.seg.nrrd")
    clean, refused = file.read_bytes(), 0
    for _ in range(150):
        file.write_bytes(mutated(clean, rng))
        try:
            assert all(np.isfinite(evidence.samples.points).all() for evidence in read(file, atlas))
        except vc.InputError:
            refused += 1
    assert 10 < refused < 150


@settings(max_examples=300)
@given(st.text("lv_olume=.,;|1e-* \n", max_size=20))
def test_fuzzed_conditions_and_schemes_are_read_or_refused(atlas, text):
    with suppress(vc.InputError):
        assert all(isinstance(own, tuple | float | list) for own in conditions(text).values())
    with suppress(vc.InputError):
        assert set(sum(Scheme.parse(text, atlas.anatomy).meanings.values(), ())) <= set(atlas.mesh.regions)


@settings(max_examples=150)
@given(st.sampled_from(["hearts", "seed", "sampling", "where", "strata", "fixed", "request"]), JSON)
def test_fuzzed_specifications_are_read_or_refused(tmp_path_factory, key, value):
    (file := tmp_path_factory.getbasetemp() / "fuzzed.json").write_text(json.dumps({"hearts": 1, key: value}))
    with suppress(vc.InputError):
        assert json.dumps(to_json(make_request(vc.load_model(), file)))


def test_damage_anywhere_in_a_stored_result_is_refused_or_harmless(study, cohort, tmp_path):
    uses = {
        study.save(tmp_path / "study"): lambda own: [
            (own.positions(s), own.outline(s.id), own.heart(s.id)) for s in own.subjects[:1]
        ],
        cohort.save(tmp_path / "cohort"): lambda own: (own.measurements, own[0]),
        vc.load_model().save(tmp_path / "model"): lambda own: (own.generator, own.population, own.assumed),
    }
    rng, first, refused = random.Random(0), (study.subjects[0].id, cohort.ids[0]), 0
    for stored, use in uses.items():
        for file in [*stored.path.glob("*.*"), *(own for own in stored.path.glob("*/*") if own.stem in first)]:
            clean = file.read_bytes()
            for _ in range(12):
                file.write_bytes(mutated(clean, rng))
                try:
                    use(type(stored)(stored.path))
                except vc.InputError:
                    refused += 1
            file.write_bytes(clean)
    assert refused > 100


def test_a_model_of_mixed_files_another_atlas_or_a_newer_release_is_refused(atlas, study, tmp_path):
    model = vc.load_model().save(tmp_path / "model")
    other = vc.train(study, generator="pca", resolution=600, progress=silent)
    (model.path / "generator.npz").write_bytes((other.path / "generator.npz").read_bytes())
    with pytest.raises(vc.InputError, match="not all of one model"):
        model.generate(1)
    replace(atlas, mesh=atlas.mesh.moved_to(atlas.mesh.points + 1)).save(model.path / "atlas.npz")
    with pytest.raises(vc.InputError, match="another atlas"):
        vc.load_model(model.path).generate(1)
    replace(atlas, tetrahedra=atlas.tetrahedra + 1).save(model.path / "atlas.npz")
    with pytest.raises(vc.InputError, match="not a readable atlas"):
        vc.load_model(model.path).generate(1)
    (model.path / "model.json").write_text(json.dumps({"format": "virtual-chimaera-model", "format_version": 99}))
    with pytest.raises(vc.InputError, match="newer release"):
        vc.load_model(model.path)


def test_ids_stay_text_in_paths_tables_and_the_report(cohort, tmp_path):
    ids = ["../x", "=SUM(A1)", "<b>bold</b>", "NUL", "é. "]
    rows = "".join(f'"{name}",{cohort.file_of(index)}\n' for index, name in enumerate(ids))
    (tmp_path / "list.csv").write_text(f"id,file\n{rows}<i>lost</i>,absent.nii\n", encoding="utf-8")
    options = {"progress": silent}
    study = vc.register(tmp_path / "list.csv", out=tmp_path / "in" / "study", workers=1, **options)
    whole = vc.load_model().complete(study, out=tmp_path / "in" / "whole", **options)
    assert sorted(whole.ids) == sorted(name.strip() for name in ids)
    whole.export(tmp_path / "in" / "export", format="stl", **options)
    whole.info = replace(whole.info, model=replace(whole.info.model, note="<u>mine</u>"))
    vc.evaluate(whole, against=study, out=tmp_path / "in" / "report", **options)
    assert sorted(path.name for path in (tmp_path / "in").iterdir()) == ["export", "report", "study", "whole"]
    assert len(list(tmp_path.glob("in/export/hearts/*/lv_wall.stl"))) == len(ids)
    for table in tmp_path.glob("in/*/*.csv"):
        assert "'=SUM(A1)" in table.read_text(encoding="utf-8")
    page = (tmp_path / "in" / "report" / "report.html").read_text(encoding="utf-8")
    assert "&lt;u&gt;mine" in page
    assert not any(text in page for text in ("<u>", "bold<", "bold&", "lost"))


def test_a_cohort_table_saved_from_a_spreadsheet_gives_its_values_or_names_the_edit(cohort, tmp_path):
    table = cohort.save(tmp_path / "copy").path / "cohort.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join(["My hearts", header.upper(), "", *rows]).replace(",", ";"))
    assert vc.load_cohort(table.parent).measurements == cohort.measurements
    for edited, cause in (([*rows, "Total,1"], "more rows"), ([f"{row} deg" for row in rows], "holds text")):
        table.write_text("\n".join([header, *edited]))
        with pytest.raises(vc.InputError, match=cause):
            len(vc.load_cohort(table.parent))
