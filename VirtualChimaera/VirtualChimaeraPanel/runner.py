"""The part of the logic that runs jobs and knows where their results are."""

import logging
import textwrap
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from VirtualChimaeraLib.runtime.errors import InputError
from VirtualChimaeraLib.runtime.outputs import is_vacant
from VirtualChimaeraLib.runtime.progress import Update
from VirtualChimaeraLib.store.cohort import Cohort
from VirtualChimaeraLib.store.model import Model, load_model
from VirtualChimaeraLib.store.stored import Stored
from VirtualChimaeraLib.store.study import Study

from .dependencies import ensure_installed
from .job import Job
from .settings import Settings

_MESSAGES_SHOWN, _MESSAGE_LETTERS = 6, 400

Out = str | Path | None


class Work(ScriptedLoadableModuleLogic):
    def __init__(self) -> None:
        super().__init__()
        self.moduleName = "VirtualChimaera"
        self.settings = Settings(self.getParameterNode, self._notify)
        self.job: Job | None = None
        self.listeners: list[Callable[[], None]] = []  # called when anything that a panel shows may have changed
        self.update_listeners: list[Callable[[Update], None]] = []
        self.outcome = ""  # of the last job, for the user
        self._opened: dict[type, tuple[str, Any]] = {}
        self._held: dict[type, Stored] = {}
        scene = slicer.mrmlScene
        self._observers = [
            scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel()),
            scene.AddObserver(scene.EndCloseEvent, lambda *_: self._reopen()),
            scene.AddObserver(scene.EndImportEvent, lambda *_: self._reopen()),
        ]

    def close(self) -> None:
        self.listeners.clear()
        self.update_listeners.clear()
        self.cancel()
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)

    def cancel(self) -> None:
        """Stop the running job. Subjects that were registered by then stay in the study."""
        if self.job:
            self.job.cancel()

    def report(self, outcome: str) -> None:
        """Tell the user how something ended."""
        self.outcome = outcome
        self._notify()

    @property
    def workspace(self) -> Path:
        """Where studies, models and cohorts go unless a call says otherwise."""
        return Path(self.settings.workspace or Path(slicer.app.defaultScenePath, "VirtualChimaera"))

    @property
    def study(self) -> Study | None:
        return self._open(Study, self.settings.study, Study)

    @property
    def cohort(self) -> Cohort | None:
        return self._open(Cohort, self.settings.cohort, Cohort)

    @property
    def model(self) -> Model | None:
        return self._open(Model, self.settings.model or load_model().path.name, load_model)

    def _open[Result: Stored](self, kind: type[Result], path: str, load: Callable[[str], Result]) -> Result | None:
        """None when nothing is chosen, or when a scene names a folder that this computer lacks."""
        if self._opened.get(kind, (None,))[0] != path:
            try:
                self._opened[kind] = path, load(path) if path else None
            except InputError:
                self._opened[kind] = path, None
        opened: Result | None = self._opened[kind][1]
        return opened

    def _adopt(self, result: Stored) -> str:
        """Use a result that is open already. Holding it keeps a temporary one's folder."""
        self._opened[type(result)] = str(result.path), result
        self._held[type(result)] = result
        return str(result.path)

    def _reopen(self) -> None:
        self._opened.clear()
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()

    def _fresh(self, name: str, out: Out) -> Path:
        return Path(out).absolute() if out else unused(self.workspace, name)

    def _prepare(
        self, *, torch: bool = False, remesher: bool = False, on_update: Callable[[Update], None] | None = None
    ) -> Job:
        if self.job:
            raise InputError(_("Another job is running. Wait for it, or cancel it."))
        ensure_installed(torch=torch, remesher=remesher)
        messages: list[str] = []

        def report(update: Update) -> None:
            if not update.total:
                messages.append(update.text)
                logging.info("VirtualChimaera: %s", update.text)
            for listener in (*self.update_listeners, *filter(None, [on_update])):
                listener(update)

        def end(job: Job) -> None:
            self.job = None
            if job.command in ("register", "edit"):  # even a stopped one may have changed the study
                self._opened.pop(Study, None)
            done = [_("Done: {place}").format(place=job.out) if job.out else _("Done."), *_last_of(messages)]
            self.report(_("Cancelled.") if job.cancelled else job.error or "\n".join(done))

        return Job(report, end)

    def _run(
        self, job: Job, command: str, arguments: Mapping[str, Any], finish: Callable[[Any], Any], wait: bool
    ) -> Any:
        job.start(command, arguments, finish)
        self.job, self.outcome = job, ""
        self._notify()
        return job.wait() if wait else job


def _last_of(messages: list[str]) -> list[str]:
    shown = [textwrap.shorten(text, _MESSAGE_LETTERS) for text in messages[-_MESSAGES_SHOWN:]]
    return shown if shown == messages else [*shown, _("The application log has these messages in full.")]


def unused(folder: Path, name: str) -> Path:
    return next(path for number in count(1) if is_vacant(path := folder / f"{name}-{number}"))


def required[Result: Stored](value: Result | None, remedy: str) -> Result:
    if value is None:
        raise InputError(remedy)
    return value
