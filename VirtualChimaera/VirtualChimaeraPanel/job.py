"""One worker process, watched from Qt's event loop. No thread is involved: Slicer's would stall while it idles."""

import json
import logging
import math
import os
import shutil
import signal
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import slicer
from slicer.i18n import tr as _

import VirtualChimaeraLib
from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.frontend import Update, explain, tidy

from .later import call_later

_POLL_MS = 40
_WAIT_STEP_S = 0.005  # between rounds of the event loop, while a console call waits
_KILL_AFTER_S = 1.4  # longer than a cancelled worker takes to stop by itself
_LOG_LINES = 40  # kept of the worker's other output, in case it dies
_CHUNK_BYTES = 65536

# Windows cannot delete a folder that a process runs in. This one stays, and holds nothing that Python could import.
_WORKING_FOLDER = Path(__file__).parents[1] / "Resources"


class Job:
    """Ends with `result` set, with `error` set, or `cancelled`."""

    def __init__(
        self, on_update: Callable[[Update], None], on_end: Callable[["Job"], None], first_paths: list[str]
    ) -> None:
        """`first_paths` are searched for packages before Slicer's own."""
        self._first_paths = first_paths
        self.command = ""
        self.out: Path | None = None
        self._out_is_new = False
        self.result: Any = None
        self.error = ""
        self.cancelled = False
        self.ended = False
        self._on_update = on_update
        self._on_end = on_end
        self._scratch = TemporaryDirectory(prefix="virtual-chimaera-", ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)  # for files that the worker reads or writes; goes when it ends
        self._reported: dict[str, Any] = {}  # the worker's "pid", and at last its "result" or its "error"
        self._log = deque[str](maxlen=_LOG_LINES)
        self._unread = b""
        self._kill_at = math.inf

    def start(self, command: str, arguments: Mapping[str, Any], finish: Callable[[Any], Any]) -> None:
        """`finish` turns the worker's answer into the job's result."""
        python = shutil.which("PythonSlicer")
        if python is None:
            raise InputError(_("Slicer's own Python, PythonSlicer, was not found. Reinstall Slicer."))
        self.command = command
        self.out = arguments.get("out")
        self._out_is_new = self.out is not None and not Path(self.out).exists()
        self._finish = finish

        order = json.dumps({"command": command, "arguments": arguments}, default=os.fspath)
        order_file = self.folder / "job.json"
        order_file.write_text(order, encoding="utf-8")
        self._process = slicer.util.launchConsoleProcess(
            [python, "-u", "-m", f"{__package__}.worker", str(order_file)],
            useStartupEnvironment=False,
            updateEnvironment={"PYTHONPATH": _python_path(self._first_paths)},
            cwd=str(_WORKING_FOLDER),
        )
        os.set_blocking(self._process.stdout.fileno(), False)
        call_later(_POLL_MS, self._poll)

    def cancel(self) -> None:
        """Close the worker's pipe, which tells it to stop."""
        if self.ended or self.cancelled:
            return
        self.cancelled = True
        self._kill_at = time.monotonic() + _KILL_AFTER_S
        self._read()
        self._process.stdout.close()

    def wait(self) -> Any:
        """Keep the window alive until the job ends; return its result or raise its error."""
        while not self.ended:
            slicer.app.processEvents()
            time.sleep(_WAIT_STEP_S)
        if self.error or self.cancelled:
            raise InputError(self.error or _("Cancelled."))
        return self.result

    def _poll(self) -> None:
        has_exited = self._process.poll() is not None
        if not has_exited:
            call_later(_POLL_MS, self._poll)
        if not self.cancelled:
            self._read()
        if has_exited:
            self._end()
        elif time.monotonic() > self._kill_at:
            self._kill()

    def _kill(self) -> None:
        pid = self._reported.get("pid", self._process.pid)
        with suppress(OSError):
            os.kill(pid, signal.SIGTERM)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            while chunk := os.read(self._process.stdout.fileno(), _CHUNK_BYTES):
                self._unread += chunk
        lines = self._unread.split(b"\n")
        self._unread = lines.pop()  # the last line is unfinished
        for line in lines:
            if line.strip():  # an empty one is a heartbeat
                self._take(line)

    def _take(self, line: bytes) -> None:
        report = _report_in(line)
        if report is None:
            self._log.append(line.decode(errors="replace").strip())
            return
        update = report.pop("update", None)
        self._reported |= report
        if update and not self.cancelled:
            self._on_update(Update(**update))

    def _end(self) -> None:
        self._process.stdout.close()
        try:
            if not self.cancelled:
                self._take_answer()
        except (InputError, OSError) as error:
            self.error = explain(error)
        except Exception as error:
            self.error = _("The result was made, but could not be shown: {cause}").format(cause=explain(error))
        with suppress(OSError, InputError):  # Windows keeps what a dying worker still has open
            self._clean_up()
        self.ended = True
        self._on_end(self)

    def _take_answer(self) -> None:
        if "result" in self._reported:
            self.result = self._finish(self._reported["result"])
        else:
            self.error = self._reported.get("error") or self._cause_of_death()

    def _clean_up(self) -> None:
        self._scratch.cleanup()
        if self.out:
            tidy(Path(self.out))
            if self._out_is_new:
                with suppress(OSError):  # it goes only if it is empty, as a killed worker leaves it
                    Path(self.out).rmdir()

    def _cause_of_death(self) -> str:
        logging.error("VirtualChimaera's worker ended with:\n%s", "\n".join(self._log))
        clue = self._log[-1] if self._log else _("it may have run out of memory")
        message = _("The worker stopped unexpectedly (exit code {code}): {clue}. The application log has more.")
        return str(message.format(code=self._process.returncode, clue=clue))


def _python_path(first_paths: list[str]) -> str:
    """The worker must find the same library and panel as this process, wherever they are installed."""
    library_root = Path(VirtualChimaeraLib.__file__).parents[1]
    panel_root = Path(__file__).parents[1]
    roots = [*first_paths, str(library_root), str(panel_root)]
    if inherited := os.environ.get("PYTHONPATH"):
        roots.append(inherited)
    return os.pathsep.join(roots)


def _report_in(line: bytes) -> dict[str, Any] | None:
    """None for a line that something else in the worker printed."""
    if not line.startswith(b'{"'):
        return None
    try:
        return dict(json.loads(line))
    except ValueError:
        return None
