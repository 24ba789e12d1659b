"""Running one function over many tasks, on every core or on a Dask cluster."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Self

from threadpoolctl import threadpool_limits

from .errors import InputError, extra
from .progress import Progress, Update, silent

# One thread a task, wherever it runs, so that results do not depend on the number of workers.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_TASKS_PER_PROCESS = 4  # submitted at a time, so that no process waits and few results pile up
_TASKS_ON_A_CLUSTER = 2000  # submitted at a time
_CONNECTING_S = 10  # for a scheduler to answer
_WATCHING_S = 2.0  # how often to ask after a cluster that is slow to answer
MOST_WAITING_S = 3600.0  # for a cluster's first worker, which may be in a queue


class _Submitted[Task, Result](NamedTuple):
    task: Task
    future: Future[Result]


def _end_with_parent(lifeline: Connection) -> None:
    """Run in each worker. Nothing is ever sent on `lifeline`, so reading it returns only when the parent is gone."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit this process to one thread. The matrices of a single shape are too small to gain from more."""
    with threadpool_limits(1):
        yield


def _on_one_thread[Task, Result](function: Callable[[Task], Result], task: Task) -> Result:
    # The limit is never lifted, because the worker's other tasks may be running.
    threadpool_limits(1)
    return function(task)


def _worker_count(wanted: int | None, worthwhile: int) -> int:
    if wanted is not None:
        if wanted < 1:
            raise InputError(f"{wanted} workers cannot do anything. Ask for at least 1.")
        return wanted
    if worthwhile <= 1:
        return 1
    from loky import cpu_count

    return min(cpu_count(), worthwhile)


class Workers:
    """A pool of processes that end with this one, however it ends. With one worker, tasks run here.

    Loky starts them without importing the user's script, which therefore needs no `__main__` guard. With a
    `scheduler`, its workers take their place; they must see the same files under the same paths.
    """

    def __init__(
        self, wanted: int | None, worthwhile: int, scheduler: str | None = None, progress: Progress = silent
    ) -> None:
        """`wanted` is the user's count; by default it is one a core, but no more than are `worthwhile`."""
        self._count = _worker_count(wanted, worthwhile)
        self._scheduler = scheduler
        self._progress = progress
        self._executor: Any = None
        self._client: Any = None
        self._closing = ExitStack()
        self._crashes: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __enter__(self) -> Self:
        if self._scheduler:
            self._pool()  # a wrong address is refused before any work
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def _close(self) -> None:
        self._closing.close()
        self._executor = None

    def map[Task, Result](
        self, function: Callable[[Task], Result], tasks: Sequence[Task], crashed: Callable[[Task], Result] | None = None
    ) -> Iterator[Result]:
        """Results in the order of `tasks`. `crashed` gives the result of a task that kills its worker."""
        if self._scheduler:
            yield from self._map_on_pool(partial(_on_one_thread, function), tasks, crashed, _TASKS_ON_A_CLUSTER)
        elif self._count > 1:
            yield from self._map_on_pool(function, tasks, crashed, _TASKS_PER_PROCESS * self._count)
        else:
            with one_thread():
                yield from map(function, tasks)

    def _map_on_pool[Task, Result](
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        crashed: Callable[[Task], Result] | None,
        most_at_once: int,
    ) -> Iterator[Result]:
        """A crash breaks a whole pool of processes, so every task that was in it is a suspect.

        The suspects run again in a new pool, one at a time, and only one that crashes alone is blamed. Dask needs
        none of this, since it has already tried the task on several workers.
        """
        waiting = deque(tasks)
        running: deque[_Submitted[Task, Result]] = deque()
        suspect_count = 0
        while waiting or running:
            at_once = 1 if suspect_count else most_at_once
            try:
                while waiting and len(running) < at_once:
                    future = self._submit(function, waiting[0])  # if this raises, the task is still waiting
                    running.append(_Submitted(waiting.popleft(), future))
                result = self._result(running[0].future)
            except self._crashes as error:
                if crashed is None:
                    raise BrokenExecutor from error
                if not self._scheduler:
                    self._close()
                    if not suspect_count:
                        suspect_count = len(running)
                        waiting.extendleft(submitted.task for submitted in reversed(running))
                        running.clear()
                        continue
                result = crashed(running[0].task)
            running.popleft()
            suspect_count = max(suspect_count - 1, 0)
            yield result

    def _submit[Task, Result](self, function: Callable[[Task], Result], task: Task) -> Future[Result]:
        with self._blaming_a_lost_scheduler():
            future: Future[Result] = self._pool().submit(function, task)
        return future

    def _result[Result](self, future: Future[Result]) -> Result:
        with self._blaming_a_lost_scheduler():
            if self._client:
                self._wait_on_cluster(future)
            return future.result()

    def _wait_on_cluster(self, future: Future[Any]) -> None:
        """Tell the user when the scheduler has no workers, and give up if it stays so."""
        idle_since = None
        while not wait([future], timeout=_WATCHING_S).done:
            has_workers = bool(self._client.nthreads())
            if has_workers:
                idle_since = None
            elif idle_since is None:
                idle_since = time.monotonic()
                patience = f"Waiting up to {MOST_WAITING_S / 60:.0f} minutes for one"
                self._progress(Update(f"The scheduler at {self._scheduler} has no workers. {patience}"))
            elif time.monotonic() - idle_since > MOST_WAITING_S:
                raise InputError(f"{self._scheduler}: the scheduler has no workers. Start some, and run again.")

    @contextmanager
    def _blaming_a_lost_scheduler(self) -> Iterator[None]:
        """Dask reports the loss in many ways, by what it was doing at the time."""
        try:
            yield
        except (Exception, CancelledError) as error:
            if self._client is None or self._scheduler_answers():
                raise
            raise InputError(f"{self._scheduler}: the Dask scheduler stopped. Start it, and run again.") from error

    def _scheduler_answers(self) -> bool:
        with suppress(Exception):
            self._client.nthreads()
            return bool(self._client.status == "running")
        return False

    def _pool(self) -> Any:
        if self._executor is None:
            self._executor = self._cluster(self._scheduler) if self._scheduler else self._processes()
        return self._executor

    def _processes(self) -> Any:
        from loky import ProcessPoolExecutor

        # The workers end when the held end closes, as it does when this process dies.
        lifeline, self._held_end = Pipe(duplex=False)
        executor = ProcessPoolExecutor(self._count, initializer=_end_with_parent, initargs=(lifeline,), env=_ONE_THREAD)
        self._closing.callback(executor.shutdown, kill_workers=True)
        return executor

    def _cluster(self, address: str) -> Any:
        distributed = extra("distributed", name="cluster", purpose="A scheduler")
        try:
            client = distributed.Client(address, timeout=_CONNECTING_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{address}: no Dask scheduler answers there. Start it, or check the address.") from error
        self._closing.callback(client.close)
        self._client = client
        self._crashes = (distributed.KilledWorker,)
        return client.get_executor(pure=False)
