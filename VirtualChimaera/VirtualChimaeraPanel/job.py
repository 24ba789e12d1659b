"""One worker process, watched from Qt's event loop. No thread is involved: Slicer's would stall while it idles."""

import json
import logging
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

import qt
import slicer
from slicer.i18n import tr as _

import VirtualChimaeraLib
from VirtualChimaeraLib.runtime.errors import InputError, explain
from VirtualChimaeraLib.runtime.outputs import tidy
from VirtualChimaeraLib.runtime.progress import Update

_POLL_MS = 40
_KILL_AFTER_S = 1.4
_LOG_LINES = 40


class Job:
    """Ends with `result` set, with `error` set, or `cancelled`."""

    def __init__(self, on_update: Callable[[Update], None], on_end: Callable[["Job"], None]) -> None:
        self.result: Any = None
        self.error = ""
        self.cancelled = self.ended = False
        self._on_update, self._on_end = on_update, on_end
        self._scratch = TemporaryDirectory(prefix="virtual-chimaera-")
        self.folder = Path(self._scratch.name)  # for files that the worker reads or writes; goes when it ends
        self._events: dict[str, Any] = {}
        self._log = deque[str](maxlen=_LOG_LINES)
        self._unread = b""
        self._deadline = float("inf")

    def start(self, command: str, arguments: Mapping[str, Any], finish: Callable[[Any], Any]) -> None:
        """`finish` turns the worker's answer into the job's result."""
        python = shutil.which("PythonSlicer")
        if python is None:
            raise InputError(_("Slicer's own Python, PythonSlicer, was not found. Reinstall Slicer."))
        self._finish, self.command, self.out = finish, command, arguments.get("out")
        order = self.folder / "job.json"
        order.write_text(json.dumps({"command": command, "arguments": arguments}, default=os.fspath), encoding="utf-8")
        roots = [Path(VirtualChimaeraLib.__file__).parents[1], Path(__file__).parents[1], os.environ.get("PYTHONPATH")]
        self._process = slicer.util.launchConsoleProcess(
            [python, "-u", "-m", f"{__package__}.worker", str(order)],
            useStartupEnvironment=False,
            updateEnvironment={"PYTHONPATH": os.pathsep.join(str(root) for root in roots if root)},
            cwd=str(self.folder),
        )
        os.set_blocking(self._process.stdout.fileno(), False)
        qt.QTimer.singleShot(_POLL_MS, self._poll)

    def cancel(self) -> None:
        if not self.ended and not self.cancelled:
            self.cancelled, self._deadline = True, time.monotonic() + _KILL_AFTER_S
            self._read()
            self._process.stdout.close()

    def wait(self) -> Any:
        """Keep the window alive until the job ends; return its result or raise its error."""
        while not self.ended:
            slicer.app.processEvents()
            time.sleep(0.005)
        if self.error or self.cancelled:
            raise InputError(self.error or _("Cancelled."))
        return self.result

    def _poll(self) -> None:
        exited = self._process.poll() is not None
        if not exited:
            qt.QTimer.singleShot(_POLL_MS, self._poll)
        if not self.cancelled:
            self._read()
        if exited:
            self._end()
        elif time.monotonic() > self._deadline:
            with suppress(OSError):
                os.kill(self._events.get("pid", self._process.pid), signal.SIGTERM)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            while chunk := os.read(self._process.stdout.fileno(), 1 << 16):
                self._unread += chunk
        *lines, self._unread = self._unread.split(b"\n")
        for line in filter(bytes.strip, lines):
            try:
                self._events |= json.loads(line) if line.startswith(b'{"') else self._note(line)
            except ValueError:
                self._note(line)
            if (update := self._events.pop("update", None)) and not self.cancelled:
                self._on_update(Update(**update))

    def _note(self, line: bytes) -> dict[str, Any]:
        self._log.append(line.decode(errors="replace").strip())
        return {}

    def _end(self) -> None:
        self._process.stdout.close()
        try:
            if "result" in self._events and not self.cancelled:
                self.result = self._finish(self._events["result"])
            elif not self.cancelled:
                self.error = self._events.get("error") or self._cause_of_death()
        except (InputError, OSError) as error:
            self.error = explain(error)
        finally:
            if self.out:
                tidy(Path(self.out))
            shutil.rmtree(self.folder, ignore_errors=True)
            self._scratch.cleanup()
            self.ended = True
            self._on_end(self)

    def _cause_of_death(self) -> str:
        logging.error("VirtualChimaera's worker ended with:\n%s", "\n".join(self._log))
        clue = self._log[-1] if self._log else _("it may have run out of memory")
        message = _("The worker stopped unexpectedly (exit code {code}): {clue}. The application log has more.")
        return str(message.format(code=self._process.returncode, clue=clue))
