"""Results arriving in their folders: when killed, when refused, and where there are no locks."""

import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from itertools import count
from pathlib import Path

import pytest

from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.runtime.archive import write_description
from VirtualChimaeraLib.runtime.ledger import LEDGER, WORK, files_in
from VirtualChimaeraLib.runtime.outputs import changing, claimed, is_vacant, result_folder
from VirtualChimaeraLib.store.stored import Stored

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def write(folder, text):
    with result_folder(folder, "a.json", overwrite=True) as draft:
        write_description(draft / "a.json", "test", {"text": text})
        (draft / "hearts").mkdir()
        for name in ("z.txt", "hearts/both", f"hearts/{text}"):
            (draft / name).write_text(text)


def in_a_child(action):
    """Its exit status: what `action` returns, or what it leaves with."""
    if os.name != "posix":
        pytest.skip("it needs POSIX")
    if not (child := os.fork()):
        try:
            os._exit(action() or 0)
        finally:
            os._exit(99)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def dies_at(step, action):
    """Whether `action` had that many steps that change a folder, and was killed at the last."""

    def run():
        steps = count()
        for name in ("rename", "replace", "unlink", "rmdir"):
            real = getattr(os, name)
            setattr(os, name, lambda *a, real=real, **k: os._exit(9) if next(steps) == step else real(*a, **k))
        action()

    status = in_a_child(run)
    assert status in (0, 9)
    return status == 9


def test_death_at_any_step_leaves_one_whole_result_and_the_users_files(tmp_path):
    seen = set()
    for step in count():
        write(out := tmp_path / str(step), "old")
        (out / "hearts" / "mine").write_text("mine")
        died = dies_at(step, lambda out=out: write(out, "new"))
        assert not (out / "a.json").exists() or (out / "z.txt").read_text() in (out / "a.json").read_text()
        Stored(out)
        seen.add(text := (out / "z.txt").read_text())
        assert set(files_in(out)) == {LEDGER, "a.json", "z.txt", "hearts/both", "hearts/mine", f"hearts/{text}"}
        assert text in (out / "a.json").read_text()
        write(out, "again")
        assert not (out / WORK).exists()
        if not died:
            break
    assert seen == {"old", "new"}


def test_death_while_a_result_is_removed_leaves_a_folder_that_can_be_used(tmp_path):
    def remove(folder):
        with changing(folder, lambda: list(files_in(folder))):
            pass

    for step in count():
        write(out := tmp_path / str(step), "old")
        if not dies_at(step, lambda out=out: remove(out)):
            break
        write(out, "again")
        assert not (out / "hearts" / "old").exists()
    assert step > 4
    assert is_vacant(out)


@pytest.mark.parametrize("refusals", [2, 1000])
def test_a_refused_move_is_tried_again_and_never_costs_the_finished_result(tmp_path, monkeypatch, refusals):
    tries, replace = count(), Path.replace

    def as_on_windows(source, target):
        if source.name == "hearts" and next(tries) < refusals:
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr("VirtualChimaeraLib.runtime.files.PATIENCE_S", (0, 0, 0))
        patch.setattr(Path, "replace", as_on_windows)
        if refusals > 3:
            with pytest.raises(InputError, match="finished, but hearts could not be moved"):
                write(tmp_path, "new")
        else:
            write(tmp_path, "new")
    Stored(tmp_path)
    assert (tmp_path / "hearts" / "new").is_file()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
@pytest.mark.posix
def test_without_flock_runs_still_exclude_each_other_and_a_killed_one_blocks_nothing(tmp_path, monkeypatch, code):
    def no_flock(*_):
        raise OSError(code, os.strerror(code))

    def is_refused():
        with pytest.raises(InputError, match="another run"):
            Context().run(write, tmp_path, "second")

    def die_holding_it():
        with claimed(tmp_path):
            os._exit(0)

    monkeypatch.setattr("fcntl.flock", no_flock)
    monkeypatch.setattr("VirtualChimaeraLib.runtime.locks.LEASE_S", 1.5)
    with claimed(tmp_path):
        is_refused()
    assert in_a_child(die_holding_it) == 0
    write(tmp_path, "third")
    assert not (tmp_path / WORK).exists()


def test_runs_that_race_for_a_folder_never_share_it(tmp_path):
    def contend():
        for _ in range(150):
            with suppress(InputError), claimed(tmp_path / "out"):
                (tmp_path / "inside").touch(exist_ok=False)
                time.sleep(0.001)
                (tmp_path / "inside").unlink()

    with ThreadPoolExecutor(4) as pool:
        for future in [pool.submit(contend) for _ in range(4)]:
            assert future.exception() is None
