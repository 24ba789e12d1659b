"""Running one function over many tasks, on every core."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar

from loky import ProcessPoolExecutor, cpu_count
from threadpoolctl import threadpool_limits

from .errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

# One thread a task, here or in a worker, so that results do not depend on the number of workers.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def _end_with_parent(lifeline: Connection) -> None:
    def wait() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


class Workers:
    """A pool of processes that end with this one, however it ends. With one worker, tasks run here.

    Loky starts them without importing the user's script, which therefore needs no `__main__` guard.
    """

    def __init__(self, wanted: int | None, worthwhile: int) -> None:
        """`wanted` is the user's count; by default it is one a core, but no more than are `worthwhile`."""
        if wanted is not None and wanted < 1:
            raise InputError(f"{wanted} workers cannot do anything. Ask for at least 1.")
        self._count = wanted or max(min(cpu_count(), worthwhile), 1)
        self._executor: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], crashed: Callable[[Task], Result] | None = None
    ) -> Iterator[Result]:
        """Results in the order of `tasks`. `crashed` gives the result of a task that kills its worker."""
        if self._count == 1:
            with threadpool_limits(1):
                yield from map(function, tasks)
            return
        waiting, running = deque(tasks), deque[tuple[Task, Future[Result]]]()
        suspects = 0  # after a crash, this many tasks run alone to find the cause
        while waiting or running:
            try:
                while waiting and len(running) < (1 if suspects else 4 * self._count):
                    running.append((waiting[0], self._pool().submit(function, waiting[0])))
                    waiting.popleft()
                result = running[0][1].result()
            except BrokenExecutor:
                self.__exit__()
                if crashed is None:
                    raise
                if not suspects:
                    suspects = len(running)
                    waiting.extendleft(task for task, _ in reversed(running))
                    running.clear()
                    continue
                result = crashed(running[0][0])
            running.popleft()
            suspects = max(suspects - 1, 0)
            yield result

    def _pool(self) -> Any:
        if self._executor is None:
            lifeline, self._held_end = Pipe(duplex=False)
            self._executor = ProcessPoolExecutor(
                self._count, initializer=_end_with_parent, initargs=(lifeline,), env=_ONE_THREAD
            )
        return self._executor
