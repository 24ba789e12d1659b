"""Running one job at a time, and telling the user how it goes."""

import logging
import textwrap
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from slicer.i18n import tr as _

from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.frontend import Update

from .dependencies import ensure_installed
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
        self.outcome = ""  # of the last job, for the user
        self.update_listeners: list[UpdateListener] = []

    def prepare(self, *, torch: bool = False, remesher: bool = False, on_update: UpdateListener | None = None) -> Job:
        """Install what a job needs, and return the job unstarted. `on_update` hears of this job only."""
        if self.job:
            raise InputError(_("Another job is running. Wait for it, or cancel it."))
        ensure_installed(torch=torch, remesher=remesher)
        messages: list[str] = []
        return Job(on_update=partial(self._pass_on, messages, on_update), on_end=partial(self._end, messages))

    def run(
        self, job: Job, command: str, arguments: Mapping[str, Any], finish: Callable[[Any], Any], *, wait: bool
    ) -> Any:
        """Start one of the worker's commands. Returns what `finish` makes of its answer, or the job if not waiting."""
        job.start(command, arguments, finish)
        self.job = job
        self.outcome = ""
        self._changed()
        return job.wait() if wait else job

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def report(self, outcome: str) -> None:
        self.outcome = outcome
        self._changed()

    def _pass_on(self, messages: list[str], on_update: UpdateListener | None, update: Update) -> None:
        is_message = not update.total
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
        self.report(_outcome_of(job, messages))


def _outcome_of(job: Job, messages: list[str]) -> str:
    if job.cancelled:
        return str(_("Cancelled."))
    if job.error:
        return job.error
    heading = _("Done: {place}").format(place=job.out) if job.out else _("Done.")
    shown = [textwrap.shorten(text, _MOST_LETTERS_SHOWN) for text in messages[-_MOST_MESSAGES_SHOWN:]]
    if shown != messages:
        shown.append(_("The application log has these messages in full."))
    return "\n".join([heading, *shown])
