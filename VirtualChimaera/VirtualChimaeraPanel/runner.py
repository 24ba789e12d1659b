"""Running one job at a time, and telling the user how it goes."""

import logging
import textwrap
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.frontend import Update

from .dependencies import ensure_installed, folders_for_worker
from .job import Job
from .results import Results

_MOST_MESSAGES_SHOWN = 6  # in the status line
_MOST_LETTERS_SHOWN = 400  # of each message
_COMMANDS_THAT_CHANGE_THE_STUDY = ("register", "edit")

type UpdateListener = Callable[[Update], None]


class JobRunner:
    """A job is first prepared, so that its caller can put files into its folder, and then run."""

    def __init__(self, results: Results, changed: Callable[[], None]) -> None:
        self._results = results
        self._changed = changed
        self.job: Job | None = None
        self.is_installing = False
        self.outcome = ""  # of the last job, for the user
        self.has_failed = False
        self.update_listeners: list[UpdateListener] = []

    def prepare(self, *, torch: bool = False, remesher: bool = False, on_update: UpdateListener | None = None) -> Job:
        """Install what a job needs, and return the job unstarted. `on_update` hears of this job only."""
        self.install(torch=torch, remesher=remesher)
        messages: list[str] = []
        pass_on = partial(self._pass_on, messages, on_update)
        return Job(pass_on, on_end=partial(self._end, messages), first_paths=folders_for_worker(torch=torch))

    def install(self, *, torch: bool = False, remesher: bool = False) -> None:
        """Slicer keeps its window alive while pip runs, so the panel must count as busy meanwhile."""
        if self.job or self.is_installing:
            raise InputError(_("Another job is running. Wait for it, or cancel it."))
        self.is_installing = True
        try:
            self._changed()
            ensure_installed(torch=torch, remesher=remesher)
        finally:
            self.is_installing = False
            self._changed()

    def run(
        self, job: Job, command: str, arguments: Mapping[str, Any], finish: Callable[[Any], Any], *, wait: bool
    ) -> Any:
        """Start one of the worker's commands. Returns what `finish` makes of its answer, or the job if not waiting."""
        job.start(command, arguments, finish)
        self.job = job
        self.report("")
        return job.wait() if wait else job

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def report(self, outcome: str, *, has_failed: bool = False) -> None:
        self.outcome = outcome
        self.has_failed = has_failed
        self._changed()

    def _pass_on(self, messages: list[str], on_update: UpdateListener | None, update: Update) -> None:
        is_message = not update.total and not update.is_passing
        if is_message:
            messages.append(update.text)
            logging.info("VirtualChimaera: %s", update.text)
        for listener in list(self.update_listeners):
            listener(update)
        if on_update:
            on_update(update)

    def _end(self, messages: list[str], job: Job) -> None:
        self.job = None
        if job.command in _COMMANDS_THAT_CHANGE_THE_STUDY:  # even a stopped one may have changed it
            self._results.forget_study()
        self.report(_outcome_of(job, messages, self._results.workspace), has_failed=bool(job.error))


def _outcome_of(job: Job, messages: list[str], workspace: Path) -> str:
    if job.cancelled:
        return str(_("Cancelled."))
    if job.error:
        return job.error
    heading = _("Done.")
    if job.out:
        place = job.out.name if job.out.parent == workspace else job.out
        heading = _("Done: {place}").format(place=place)
    shown = [textwrap.shorten(text, _MOST_LETTERS_SHOWN) for text in messages[-_MOST_MESSAGES_SHOWN:]]
    if shown != messages:
        shown.append(_("The application log has these messages in full."))
    return "\n".join([heading, *shown])
