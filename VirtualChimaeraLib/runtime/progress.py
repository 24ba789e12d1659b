"""Progress and time left for long steps."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

_TERMINAL_PAUSE_S = 0.2  # between redrawings of the live line
_LOG_PAUSE_S = 10  # between the lines of a log
_ALWAYS_SHOWN = 2  # units of a step; the second brings the first estimate of the time left
_LINE_WIDTH = 79  # characters, so that a shorter line covers the one before


@dataclass(frozen=True)
class Update:
    """One report from a running step. With no `total` it is a plain message."""

    text: str
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    loss: float | None = None
    file: str | None = None
    is_passing: bool = False  # a message that says what is being done, and is of no interest afterwards

    def __str__(self) -> str:
        line = self.text
        if self.total:
            line += f" {self.done}/{self.total}"
        if self.loss is not None:
            line += f", loss {self.loss:.3f}"
        if self.seconds_left is not None and self.done < self.total:
            minutes, seconds = divmod(round(self.seconds_left), 60)
            line += f", {minutes}:{seconds:02d} left"
        return line


Progress = Callable[[Update], None]


def silent(update: Update) -> None:
    """Report nothing."""


class ConsoleProgress:
    """Writes to standard error: one live line in a terminal, a line every ten seconds in a log."""

    def __init__(self) -> None:
        self._shown_at = 0.0

    def __call__(self, update: Update) -> None:
        in_terminal = sys.stderr.isatty()
        is_running = update.done < update.total
        pause_s = _TERMINAL_PAUSE_S if in_terminal else _LOG_PAUSE_S
        may_be_skipped = is_running and update.done > _ALWAYS_SHOWN
        if may_be_skipped and time.monotonic() - self._shown_at < pause_s:
            return
        self._shown_at = time.monotonic()

        line = str(update)
        if in_terminal:
            line = "\r" + line.ljust(_LINE_WIDTH)
        ending = "" if in_terminal and is_running else "\n"
        print(line, end=ending, file=sys.stderr, flush=True)


console = ConsoleProgress()


class Meter:
    """Counts the units of one step and estimates the time left."""

    def __init__(self, text: str, total: int, progress: Progress, done: int = 0) -> None:
        self._text = text
        self._total = total
        self._progress = progress
        self._done = done
        self._first_unit = done + 1
        self._started = time.monotonic()

    def advance(self, *, loss: float | None = None, file: str | None = None) -> None:
        self._done += 1
        if self._done == self._first_unit:
            # The first unit also pays for starting up, so the pace is taken from the others.
            self._started = time.monotonic()
            seconds_left = None
        else:
            seconds_left = self._seconds_left()
        update = Update(self._text, done=self._done, total=self._total, seconds_left=seconds_left, loss=loss, file=file)
        self._progress(update)

    def _seconds_left(self) -> float:
        elapsed_s = time.monotonic() - self._started
        seconds_per_unit = elapsed_s / (self._done - self._first_unit)
        return seconds_per_unit * (self._total - self._done)

    def over[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Advance once for each item, after the caller has dealt with it."""
        for item in items:
            yield item
            self.advance()
