"""Runs one job in a PythonSlicer process, which has no application and no scene.

Reports go to standard output, one JSON object a line. That pipe is also the lifeline: when the panel closes
it, or Slicer dies, the next heartbeat fails and the job stops.
"""

import _thread
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.frontend import Preview, Update, explain, inventory_as_json, scans_in

_HEARTBEAT_S = 0.1
_TIDYING_S = 0.8  # what an interrupted job gets for removing its files
_REPORT_GAP_S = 0.1  # more frequent updates would only keep the window busy
_STANDARD_OUTPUT = 1
_writing = threading.Lock()


def _write(data: bytes) -> None:
    with _writing:
        os.write(_STANDARD_OUTPUT, data)


def _send(**report: Any) -> None:
    # The first newline ends any line that something else has left unfinished.
    _write(b"\n" + json.dumps(report).encode() + b"\n")


def _watch_lifeline() -> None:
    with suppress(OSError):
        while True:
            _write(b"\n")
            time.sleep(_HEARTBEAT_S)
    _thread.interrupt_main()
    time.sleep(_TIDYING_S)
    os._exit(1)


class _Progress:
    """Sends every message and each step's first and last update, and thins out the rest."""

    def __init__(self) -> None:
        self._sent_at = 0.0

    def __call__(self, update: Update) -> None:
        is_milestone = update.done in (0, 1, update.total)
        is_due = time.monotonic() - self._sent_at > _REPORT_GAP_S
        if is_milestone or is_due:
            self._sent_at = time.monotonic()
            _send(update=asdict(update))


_progress = _Progress()


def _register(inputs: list[str], **options: Any) -> dict[str, str]:
    study = vc.register(inputs, progress=_progress, **options)
    return scans_in(inputs, options["labels"], study.atlas)


def _dry_run(inputs: list[str], **options: Any) -> Any:
    inventory = vc.register(inputs, dry_run=True, progress=_progress, **options)
    _progress(Update(f"Of the subjects, {inventory.tally}"))
    return inventory_as_json(inventory)


_COMMANDS: dict[str, Callable[..., Any]] = {
    "register": _register,
    "edit": lambda study, **options: vc.load_study(study).edit(progress=_progress, **options),
    "dry run": _dry_run,
    "atlas": lambda **options: vc.build_atlas(progress=_progress, **options),
    "preview": lambda model, file: Preview.write(vc.load_model(model), Path(file)),
    "train": lambda **options: vc.train(progress=_progress, **options),
    "generate": lambda model, **options: vc.load_model(model).generate(progress=_progress, **options),
    "explore": lambda model, **options: vc.load_model(model).explore(**options),
    "chimaera": lambda model, **options: vc.load_model(model).chimaera(**options),
    "complete": lambda model, **options: vc.load_model(model).complete(progress=_progress, **options),
    "evaluate": lambda **options: vc.evaluate(progress=_progress, **options)["measurements"],
    "export": lambda cohort, **options: vc.load_cohort(cohort).export(progress=_progress, **options),
}


def _take_fair_share() -> None:
    """Slicer gives itself the lowest priority on Linux, and only root can raise that.

    Linux shares the processor between sessions before it looks at priorities, so a session of its own helps.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            os.setsid()


def main() -> None:
    _take_fair_share()
    threading.Thread(target=_watch_lifeline, daemon=True).start()
    _send(pid=os.getpid())  # PythonSlicer is a launcher, so the panel does not know it
    order = json.loads(Path(sys.argv[1]).read_bytes())
    try:
        command = _COMMANDS[order["command"]]
        result = command(**order["arguments"])
    except Exception as error:
        _send(error=explain(error))
    else:
        # Any other result is a folder, which the panel opens for itself.
        is_plain_data = isinstance(result, dict | list)
        _send(result=result if is_plain_data else None)


if __name__ == "__main__":
    main()
