"""Registering into a study again, and editing one: what must stay, and what must go."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import VirtualChimaeraLib as vc
from Testing.synthetic import cine_planes, write_guide_points
from VirtualChimaeraLib.cli.main import main
from VirtualChimaeraLib.inputs.finding import find_subjects
from VirtualChimaeraLib.inputs.reading import read_subject
from VirtualChimaeraLib.inputs.schemes import Scheme
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.store.stored_fit import read_evidence
from VirtualChimaeraLib.store.study import ARRAYS, UNDECIDED
from VirtualChimaeraLib.workflows import subject_tasks

NAMED = (
    "id,file,source,surname,age\nAnn Abbot,s0.nii.gz,St Elsewhere,Abbot,61\nBo Baker,s1.nii.gz,St Elsewhere,Baker,7\n"
)
THIRD = "Cy Cole,s5.nii.gz,St Elsewhere,Cole,40\n"


def register(inputs, out, **options):
    return vc.register(inputs, out=out, **{"labels": "mmwhs", "workers": 1, "progress": silent} | options)


def fits(study):
    return sorted(file.read_bytes() for file in study.path.glob("hearts/*"))


def traces(study, *words):
    files = [file for file in study.path.rglob("*") if file.is_file()]
    texts = [file.name + (file.read_text() if file.suffix in (".json", ".csv") else "") for file in files]
    return [word for word in words if any(word in text for text in texts)]


@pytest.fixture(scope="module")
def original(label_maps, tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    for name in ("s0", "s1", "s5"):
        shutil.copy(label_maps / f"{name}.nii.gz", folder)
    (folder / "list.csv").write_text(NAMED + THIRD)
    return register(folder / "list.csv", folder / "study")


@pytest.fixture
def named(original, tmp_path):
    """A study beside its manifest and its inputs."""
    shutil.copytree(original.path.parent, tmp_path, dirs_exist_ok=True)
    return register(tmp_path / "list.csv", tmp_path / "study")


@pytest.fixture
def no_fitting(named, monkeypatch):
    monkeypatch.setattr(subject_tasks, "fit_evidence", None)


@pytest.mark.parametrize("mistake", ["wrong labels", "moved inputs", "its own hearts", "stopped"])
def test_overwriting_replaces_a_fit_only_by_a_finished_one(named, tmp_path, monkeypatch, mistake):
    before, inputs, labels = fits(named), tmp_path / "list.csv", "mmwhs"
    if mistake == "wrong labels":
        labels, message = "acdc", "unclear which part.*earlier fit stays"
    elif mistake == "moved inputs":
        for file in tmp_path.glob("*.gz"):
            file.unlink()
        message = "no such file"
    elif mistake == "its own hearts":
        inputs, message = named.path / "hearts", "study's own files"
    else:
        labels, message = "mmwhs,820=ignore", "full"

        def full(*_):
            raise vc.InputError("full")

        monkeypatch.setattr(subject_tasks, "fit_preview", full)  # the last of a subject's files
    with pytest.raises(vc.InputError, match=message):
        register(inputs, named.path, labels=labels, overwrite=True)
    assert fits(named) == before
    assert len(vc.load_study(named.path).usable()) == 3


def test_a_missing_file_is_called_missing_and_a_deleted_fit_is_made_again(named, tmp_path):
    before, said = fits(named), []
    (tmp_path / "s0.nii.gz").unlink()
    named.file_of("Cy Cole", *ARRAYS).unlink()
    (named.path / "fits" / "._Bo Baker.json").write_bytes(b"\0\5\26\7")
    with pytest.raises(vc.InputError, match="has been deleted"):
        named.outline("Cy Cole")
    study = register(tmp_path / "list.csv", named.path, progress=said.append)
    assert any(re.search("s0.nii.gz: there is no such file", update.text) for update in said)
    assert (fits(study), len(study.usable()), len(study.outline("Cy Cole").masks)) == (before, 3, 3)


@pytest.mark.usefixtures("no_fitting")
def test_a_cleaned_manifest_cleans_the_study(named, tmp_path):
    named.exclude(["Bo Baker"])
    sheet = (named.path / "contact_sheet.png").read_bytes()
    (tmp_path / "list.csv").write_text("id,file,source\nP1,s0.nii.gz,CT\nP2,s1.nii.gz,CT\n")
    study = register(tmp_path / "list.csv", named.path)
    assert {own.id: own.status for own in study.subjects} == {"P1": "ok", "P2": "ok", "Cy Cole": "review"}
    assert [own.id for own in study.usable(include_review=True)] == ["P1"]
    study = register(tmp_path / "list.csv", named.path, prune=True)
    assert (len(study), study.excluded, study["P1"].source, study["P1"].covariates) == (2, {"P2"}, "CT", {})
    assert traces(study, "Abbot", "Baker", "Cole", "Elsewhere", "surname") == []
    assert (named.path / "contact_sheet.png").read_bytes() != sheet

    # The files' own names must not come back.
    study = register([tmp_path / "s0.nii.gz"], named.path)
    assert [(own.id, own.source) for own in study.records().values()] == [("P1", "CT"), ("P2", "CT")]


def test_a_manifest_saved_under_a_new_name_still_unlists_and_a_small_excerpt_does_not(named, tmp_path):
    (tmp_path / "one.csv").write_text(NAMED.partition("Bo Baker")[0])
    assert len(register(tmp_path / "one.csv", named.path).usable()) == 3
    register(tmp_path / "list.csv", named.path)
    (tmp_path / "list v2.csv").write_text(NAMED)
    assert len(register(tmp_path / "list v2.csv", named.path).usable()) == 2


@pytest.mark.posix
def test_nothing_is_pruned_while_an_input_cannot_be_reached(named, tmp_path):
    (tmp_path / "typo.csv").write_text("id,file\nP1,s0.nii.gz\nP2,s1.nii.gz\nP3,s55.nii.gz\n")
    (tmp_path / "s5.nii.gz").unlink()
    (tmp_path / "offline").symlink_to(tmp_path / "absent")
    for inputs in (tmp_path / "typo.csv", tmp_path):
        with pytest.raises(vc.InputError, match="nothing was pruned"):
            register(inputs, named.path, prune=True)
    assert len(fits(named)) == 3


def test_a_table_sets_its_own_columns_and_the_studys_own_table_states_them_all(named, tmp_path):
    (table := tmp_path / "new.csv").write_text("id,sex,age\nAnn Abbot,F,\n")
    named.edit(table=table, progress=silent)
    assert named["Ann Abbot"].covariates == {"surname": "Abbot", "sex": "F"}
    table.write_text("id,newid\nAnn Abbot,P1\n")
    with pytest.raises(vc.InputError, match="new_id"):
        named.edit(table=table)
    rows = [line.split(",") for line in (named.path / "subjects.csv").read_text().splitlines()]
    assert rows[0][6:11] == ["excluded", "surname", "sex", "age", "dice"]
    table.write_text("".join(",".join(row[:7] + row[10:]) + "\n" for row in rows))
    named.edit(table=table, progress=silent)
    assert [own.covariates for own in named.subjects] == [{}] * 3


def test_a_manifest_that_is_reused_for_a_new_batch_unlists_nobody(named, tmp_path, label_maps):
    (tmp_path / "list.csv").write_text(f"file\n{label_maps / 's6.nii.gz'}\n")
    assert len(register(tmp_path / "list.csv", named.path).usable()) == 4


@pytest.mark.usefixtures("no_fitting")
def test_editing_needs_no_files_and_leaves_no_trace(named, tmp_path):
    shape = named.heart("Ann Abbot").points
    for file in tmp_path.glob("*.gz"):
        file.unlink()
    (tmp_path / "new.csv").write_text("id;new_id;source\nbo baker;P2;CT\nAnn Abbot;;CT\n")
    line = ["edit", str(named.path), "--table", str(tmp_path / "new.csv"), "--drop-columns", "Surname"]
    assert main([*line, "--rename", "Ann Abbot", "p2"]) == 2
    assert traces(named, "Baker") == ["Baker"]
    assert main([*line, "--rename", "Ann Abbot", "P1", "--remove", "Cy Cole"]) == 0
    study = vc.load_study(named.path)
    assert [(own.id, own.covariates) for own in study.usable()] == [("P1", {"age": 61}), ("P2", {"age": 7})]
    assert traces(study, "Abbot", "Baker", "Cole", "Elsewhere", "surname") == []
    study.edit(rename={"P1": "P2", "P2": "P1"}, progress=silent)
    assert np.array_equal(study.heart("P2").points, shape)


def test_a_study_keeps_the_very_evidence_that_it_fitted(atlas, heart, label_maps, tmp_path):
    files = [label_maps / "s5.nii.gz", write_guide_points(tmp_path / "points.txt", heart, cine_planes(heart, 12))]
    study = register(files, None)
    for subject in find_subjects(files, Scheme.parse("mmwhs", atlas.anatomy)):
        kept, read = read_evidence(study.file_of(subject.id, *ARRAYS)), read_subject(subject, atlas)
        assert kept.structures == read.structures
        np.testing.assert_equal(vars(kept.samples), vars(read.samples))


def test_a_fault_of_ours_is_called_ours_and_its_traceback_is_kept(label_maps, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(subject_tasks, "fit_evidence", lambda *_: [].pop())
    monkeypatch.setattr("VirtualChimaeraLib.store.model.Layout.from_arrays", lambda *_: [].pop())
    monkeypatch.chdir(tmp_path)
    shutil.copytree(label_maps, "in")
    vc.load_model().save("model")  # a copy has not been prepared by an earlier test
    lines = {"register in/s5.nii.gz --labels mmwhs": 2, "generate -n 1 --model model": 1}
    for line, status in lines.items():
        assert main([*line.split(), "--out", "out"]) == status
        (message,) = capsys.readouterr().err.splitlines()
        assert "fault in VirtualChimaera itself" in message
        assert "pop from empty list" in Path(message.rpartition(" in ")[2]).read_text()


class TestHandedness:
    """ACDC's stacks are mirror images, and these three say least about it."""

    @pytest.fixture
    def stacks(self, data):
        return lambda *numbers: [data / "acdc" / "labels" / f"patient{n:03d}_mask.nii.gz" for n in numbers]

    @pytest.mark.slow
    def test_a_growing_source_votes_again_and_refits_without_the_earlier_files(self, stacks, tmp_path):
        study = register(stacks(85, 142), tmp_path, labels="acdc")
        assert [(own.status, own.mirrored) for own in study.subjects] == [("review", False)] * 2
        study = register(stacks(1, 2, 3, 5, 6, 7, 9, 10), tmp_path, labels="acdc", workers=2)
        assert [(own.status, own.mirrored) for own in study.subjects] == [("ok", True)] * 10

    def test_an_undecided_vote_is_for_review_until_the_user_settles_it(self, stacks, tmp_path):
        assert register(stacks(49), tmp_path, labels="acdc").subjects[0].reason == UNDECIDED
        for handedness, mirrored in (("as-stored", False), (None, False), ("mirrored", True)):
            (subject,) = register(stacks(49), tmp_path, labels="acdc", handedness=handedness).subjects
            assert (subject.status, subject.mirrored) == ("ok", mirrored)
