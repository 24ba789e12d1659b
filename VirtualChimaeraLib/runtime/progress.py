"""Progress and time left for long steps."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Update:
    """One report from a running step. With no `total` it is a plain message."""

    text: str
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    loss: float | None = None
    file: str | None = None

    def __str__(self) -> str:
        line = f"{self.text} {self.done}/{self.total}" if self.total else self.text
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
        live = sys.stderr.isatty()
        running = update.done < update.total
        if running and update.done > 2 and time.monotonic() - self._shown_at < (0.2 if live else 10):
            return
        self._shown_at = time.monotonic()
        line = f"\r{update!s:<79}" if live else str(update)
        print(line, end="" if live and running else "\n", file=sys.stderr, flush=True)


console = ConsoleProgress()


class Meter:
    """Counts the units of one step and estimates the time left."""

    def __init__(self, text: str, total: int, progress: Progress, done: int = 0) -> None:
        self._text, self._total, self._progress = text, total, progress
        self._done, self._first = done, done + 1
        self._started = time.monotonic()

    def advance(self, *, loss: float | None = None, file: str | None = None) -> None:
        self._done += 1
        if self._done == self._first:  # the first unit also pays for starting up, so the pace is taken from the others
            self._started, left = time.monotonic(), None
        else:
            left = (time.monotonic() - self._started) / (self._done - self._first) * (self._total - self._done)
        self._progress(Update(self._text, self._done, self._total, left, loss, file))

    def over[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Advance once for each item, after the caller has dealt with it."""
        for item in items:
            yield item
            self.advance()
