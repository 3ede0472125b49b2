"""Runs the jobs of a generation on several threads, in a way that can be stopped and resumed."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Result = TypeVar("Result")


def available_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Batch(Generic[Result]):
    """Numbered jobs whose results do not depend on which thread does them, or when."""

    def __init__(self, job: Callable[[int], Result], count: int) -> None:
        self._job, self._count = job, count
        self._results: dict[int, Result] = {}

    def finish(
        self, pool: ThreadPoolExecutor, workers: int, suspend: Callable[[], bool]
    ) -> list[Result] | None:
        """All the results in order, or None if `suspend` came true first. Finished jobs are kept."""
        waiting = [number for number in range(self._count) if number not in self._results]
        queue = iter(waiting)
        others = [pool.submit(self._work, queue, suspend) for _ in range(workers - 1)]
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
