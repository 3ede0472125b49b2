"""Runs the jobs of a generation on several threads, in a way that can be stopped and resumed."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Generic, TypeVar

Result = TypeVar("Result")


def available_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """A function that says whether Ctrl-C has come. It is raised on leaving, or if it comes again.

    Raised at once, it would mostly strike as a kernel returns, where Numba mishandles it.
    """
    came: list[object] = []
    usual = signal.default_int_handler
    on_main = threading.current_thread() is threading.main_thread()
    if deferring := on_main and signal.getsignal(signal.SIGINT) is usual:
        signal.signal(signal.SIGINT, lambda *_: came.append(signal.signal(signal.SIGINT, usual)))
    try:
        yield lambda: bool(came)
    finally:
        if deferring:
            signal.signal(signal.SIGINT, usual)
    if came:
        raise KeyboardInterrupt


class Batch(Generic[Result]):
    """Numbered jobs whose results do not depend on which thread does them, or when."""

    def __init__(self, job: Callable[[int], Result], count: int) -> None:
        self._job, self._count = job, count
        self._results: dict[int, Result] = {}

    def finish(
        self, pool: ThreadPoolExecutor, workers: int, suspend: Callable[[], bool]
    ) -> list[Result] | None:
        """All the results in order, or None if `suspend` came true first; no work is lost."""
        waiting = [number for number in range(self._count) if number not in self._results]
        queue = iter(waiting)
        others = [pool.submit(self._work, queue, suspend) for _ in waiting[1:workers]]
        try:
            self._work(queue, suspend)
        finally:
            waiting.clear()  # after an error or an interrupt, the other threads find no more work
            for other in others:
                other.result()
        if len(self._results) < self._count:
            return None
        return [self._results[number] for number in range(self._count)]

    def _work(self, queue: Iterator[int], suspend: Callable[[], bool]) -> None:
        while not suspend() and (number := next(queue, None)) is not None:
            self._results[number] = self._job(number)
