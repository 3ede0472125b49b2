"""The one way that the benchmarks time a job."""

import time
from collections.abc import Callable


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time of some runs."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        job()
        times.append(time.process_time() - began)
    return min(times)
