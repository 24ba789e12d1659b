import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.runtime import progress
from VirtualChimaeraLib.runtime.archive import read_archive, stamp, write_archive, write_description
from VirtualChimaeraLib.runtime.files import file_stem
from VirtualChimaeraLib.runtime.ledger import LEDGER
from VirtualChimaeraLib.runtime.outputs import result_folder
from VirtualChimaeraLib.runtime.tables import as_written, read_table, write_table
from VirtualChimaeraLib.runtime.workers import Workers


def write_result(folder, text, overwrite=False, fail=False):
    with result_folder(folder, "marker.json", overwrite) as draft:
        write_description(draft / "marker.json", "test", {"text": text})
        if fail:
            raise KeyboardInterrupt


def text_in(folder):
    return json.loads((folder / "marker.json").read_text())["text"]


def test_a_result_is_replaced_only_when_asked_and_only_when_the_new_one_is_whole(tmp_path):
    folder = tmp_path / "out"
    write_result(folder, "first")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds a result"):
        write_result(folder, "second")
    with pytest.raises(KeyboardInterrupt):
        write_result(folder, "second", overwrite=True, fail=True)
    assert text_in(folder) == "first"
    write_result(folder, "third", overwrite=True)
    assert sorted(file.name for file in folder.iterdir()) == [LEDGER, "marker.json", "notes.txt"]
    assert (text_in(folder), (folder / "notes.txt").read_text()) == ("third", "mine")
    assert list(tmp_path.iterdir()) == [folder]


def test_a_folder_of_other_files_is_never_overwritten(tmp_path):
    (tmp_path / "thesis.tex").write_text("years")
    (tmp_path / "marker.json").write_text('{"of": "another program"}')
    with pytest.raises(InputError, match="other files"):
        write_result(tmp_path, "result", overwrite=True)


@given(st.text(min_size=1), st.text(min_size=1))
def test_ids_become_distinct_harmless_file_names(a, b):
    assert (file_stem(a) == file_stem(b)) == (a == b)
    assert not set(file_stem(a)) & set('/\\:*?"<>|\0')


@pytest.mark.parametrize(("name", "stem"), [("../x", "%2E.%2Fx"), ("CON", "%43ON"), ("a.", "a%2E"), ("é 1", "é 1")])
def test_awkward_ids_have_known_file_names(name, stem):
    assert file_stem(name) == stem


def test_text_that_looks_like_a_formula_stays_text(tmp_path):
    ids = ["=SUM(A1)", "'=quoted", "-3", "plain", "'plain"]
    write_table(tmp_path / "t.csv", [{"id": name, "value": -1.5} for name in ids])
    rows = list(read_table(tmp_path / "t.csv", ["id"]).values())
    assert not any(row["id"][0] in "=+-@" for row in rows)
    assert [as_written(row["id"]) for row in rows] == ids
    assert rows[0]["value"] == "-1.5"


def test_archives_that_are_cut_pickled_foreign_or_newer_are_refused(tmp_path):
    path = tmp_path / "a.npz"
    write_archive(path, "atlas", {}, {"numbers": np.arange(999)})
    with pytest.raises(InputError, match="not a VirtualChimaera model"):
        read_archive(path, "model")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="not a readable"):
        read_archive(path, "atlas")
    np.savez(path, description=np.frombuffer(json.dumps(stamp("atlas")).encode(), np.uint8), code=np.array([print]))
    with pytest.raises(InputError, match="not a readable"):
        read_archive(path, "atlas")
    np.savez(path, description=np.frombuffer(json.dumps(stamp("atlas") | {"format_version": 99}).encode(), np.uint8))
    with pytest.raises(InputError, match="newer release"):
        read_archive(path, "atlas")


def test_time_left_follows_the_pace_and_not_the_start_up(monkeypatch):
    clock, updates = iter([0, 30, 32]), []
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": staticmethod(lambda: next(clock))}))
    meter = progress.Meter("Working", 42, updates.append)
    meter.advance()
    meter.advance()
    assert list(map(str, updates)) == ["Working 1/42", "Working 2/42, 1:20 left"]


def test_a_task_that_kills_its_worker_fails_alone():
    with Workers(2, 2) as pool:
        results = list(pool.map(lambda n: os._exit(1) if n == 3 else n * n, range(12), lambda n: "crashed"))
    assert results == [n * n if n != 3 else "crashed" for n in range(12)]
