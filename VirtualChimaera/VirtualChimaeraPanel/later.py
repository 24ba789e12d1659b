"""Calling something after a pause. Slicer's own `QTimer.singleShot` makes a timer each time, and never frees it."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import qt

_waiting: list[tuple[float, Callable[[], None]]] = []  # each with the time at which it is due, the first due first


def call_later(milliseconds: int, action: Callable[[], None]) -> None:
    _waiting.append((time.monotonic() + milliseconds / 1000, action))
    _waiting.sort(key=lambda entry: entry[0])
    _wind_up()


@cache
def _timer() -> Any:
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.connect("timeout()", _call_first)
    return timer


def _wind_up() -> None:
    if _waiting:
        _timer().start(max(round(1000 * (_waiting[0][0] - time.monotonic())), 0))


def _call_first() -> None:
    _, action = _waiting.pop(0)
    _wind_up()  # before the action, which may fail or run an event loop of its own
    action()
