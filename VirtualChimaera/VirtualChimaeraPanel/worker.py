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
from VirtualChimaeraLib.runtime.errors import explain
from VirtualChimaeraLib.runtime.progress import Update

_HEARTBEAT_S, _TIDYING_S, _REPORT_GAP_S = 0.1, 0.8, 0.1
_writing = threading.Lock()
_reported_at = 0.0


def _send(**event: Any) -> None:
    with _writing:
        os.write(1, b"\n" + json.dumps(event).encode() + b"\n" if event else b"\n")


def _watch_lifeline() -> None:
    with suppress(OSError):
        while True:
            _send()
            time.sleep(_HEARTBEAT_S)
    _thread.interrupt_main()
    time.sleep(_TIDYING_S)
    os._exit(1)


def _progress(update: Update) -> None:
    global _reported_at
    if update.done in (0, 1, update.total) or time.monotonic() - _reported_at > _REPORT_GAP_S:
        _reported_at = time.monotonic()
        _send(update=asdict(update))


def _register(inputs: list[str], **options: Any) -> dict[str, str]:
    """Returns the scans that manifests name, which a study does not keep."""
    from VirtualChimaeraLib.inputs.finding import find_subjects
    from VirtualChimaeraLib.inputs.schemes import Scheme

    study = vc.register(inputs, progress=_progress, **options)
    subjects = find_subjects(map(Path, inputs), Scheme.parse(options["labels"], study.atlas.anatomy))
    return {subject.id: str(subject.image) for subject in subjects if subject.image}


def _labels(inputs: list[str], atlas: str) -> list[Any]:
    from VirtualChimaeraLib.workflows.labels import labels_in

    return [(label.names, label.value, label.size) for label in labels_in(map(Path, inputs), vc.load_atlas(atlas))]


def _preview(model: str, file: str) -> None:
    from VirtualChimaeraLib.runtime.archive import write_archive
    from VirtualChimaeraLib.workflows.exploring import linear_preview

    average, moves = linear_preview(vc.load_model(model))
    arrays = {name: array.astype("float16") for name, array in moves.items()}
    write_archive(Path(file), "preview", {}, {"average": average, **arrays})


_COMMANDS: dict[str, Callable[..., Any]] = {
    "register": _register,
    "edit": lambda study, **options: vc.load_study(study).edit(progress=_progress, **options),
    "labels": _labels,
    "atlas": lambda **options: vc.build_atlas(progress=_progress, **options),
    "preview": _preview,
    "train": lambda **options: vc.train(progress=_progress, **options),
    "generate": lambda model, **options: vc.load_model(model).generate(progress=_progress, **options),
    "explore": lambda model, **options: vc.load_model(model).explore(**options),
    "chimaera": lambda model, **options: vc.load_model(model).chimaera(**options),
    "complete": lambda model, **options: vc.load_model(model).complete(progress=_progress, **options),
    "evaluate": lambda **options: vc.evaluate(progress=_progress, **options)["measurements"],
    "export": lambda cohort, **options: vc.load_cohort(cohort).export(progress=_progress, **options),
}


def main() -> None:
    threading.Thread(target=_watch_lifeline, daemon=True).start()
    _send(pid=os.getpid())  # PythonSlicer is a launcher, so the panel does not know it
    job = json.loads(Path(sys.argv[1]).read_bytes())
    try:
        result = _COMMANDS[job["command"]](**job["arguments"])
    except Exception as error:
        _send(error=explain(error))
    else:
        _send(result=result if isinstance(result, dict | list) else None)


if __name__ == "__main__":
    main()
