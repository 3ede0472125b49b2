"""One search on one task, and how near its recommendation comes to the truth."""

import math
import time
import warnings
from functools import cache

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.tasks import Task, case_tasks

CLOSE = 0.25
GAIN_COUNTS = ["gains", "close", "wrong sign", "intervals", "covered"]


def error(model: wb.Model, task: Task) -> float:
    """The free run's error on the unseen table in the task's unit: the RMS over several outputs."""
    try:
        with warnings.catch_warnings(action="ignore", category=wb.DataWarning):  # of its range
            errors = np.asarray(model.rmse(task.unseen, task.warmup)) / task.unit
    except wb.DivergenceError:
        return math.inf
    return float(np.sqrt(np.mean(errors**2)))


def gain_counts(model: wb.Model, task: Task) -> dict[str, int]:
    """How many of the true gains there are of each kind in `GAIN_COUNTS`.

    An input that the model does not read has a gain of zero, and no interval.
    """
    counts = np.zeros(len(GAIN_COUNTS), int)
    if task.gains:
        table = wb.analysis.gains(model, task.data) if model.inputs else pd.DataFrame()
        table = table.reindex(columns=["gain", "gain low", "gain high"])
        for (output, name), true in task.gains.items():
            key = (output, name) if model.outputs[1:] else name
            gain, low, high = table.loc[[key]].iloc[0] if key in table.index else (0, *[np.nan] * 2)
            ratio = gain / true
            counts += [1, abs(ratio - 1) <= CLOSE, ratio < 0, low <= high, low <= true <= high]
    return dict(zip(GAIN_COUNTS, counts.tolist(), strict=True))


def searched(data: wb.Dataset, seed: int, seconds: float, template: str | None = None) -> wb.Search:
    """A search on one core. The budget is processor time, so other work does not eat into it."""
    deadline = time.process_time() + seconds
    search = wb.Search(data, template=template, seed=seed, workers=1, checkpoint=False)
    search.run(1, show_progress=False)
    return search.run(stop=lambda: time.process_time() > deadline, show_progress=False)


@cache
def load_kernels() -> None:
    """Keep imports and compiling out of the first search's budget, once in each process."""
    searched(next(case_tasks(0)).data, 0, 0.0).best()


def score(task: Task, seed: int, seconds: float) -> dict[str, object]:
    """A row for the table of runs."""
    load_kernels()
    search = searched(task.data, seed, seconds)
    model = search.best()
    return {
        "dataset": task.name,
        "seed": seed,
        "rmse": error(model, task),
        "linear": error(search.linear, task),
        "parameters": model.parameters,
        "irrelevant": len(set(task.irrelevant) & set(model.inputs)),
        "dynamic": task.data.dynamic,
        **({"numbers": task.numbers, **gain_counts(model, task)} if task.numbers else {}),
        "equation": model.plant(4),
    }
