"""Time what objectives add to a generation, and ranking beside `moocore`.

Run `python -m benchmarks.objectives`. Times are CPU seconds on one thread.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import moocore
import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.timing import seconds
from workbench import cases
from workbench.search.objectives import Trial

GENERATIONS, SEEDS = 15, 3


def plant(rows: int) -> wb.Dataset:
    """A simulated nonlinear plant with four inputs, and noise on its output."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.repeat(rng.uniform(0, 1, (rows // 5, 4)), 5, 0), columns=list("abcd"))
    truth = wb.Model.parse("y[k] = 0.7*y[k-1] + a[k-1]*b[k-3] - tanh(3*c[k-2]) + d[k-1]**2")
    table["y"] = truth.simulate(table) + rng.normal(0, 0.05, rows)
    return wb.Dataset(table, list("abcd"), "y")


def generation(data: wb.Dataset, objectives: list[str | wb.Objective]) -> float:
    """The mean time of a generation."""
    searches = [wb.Search(data, objectives, seed=seed, workers=1).step() for seed in range(SEEDS)]
    times = [seconds(partial(s.run, GENERATIONS, show_progress=False), 1) for s in searches]
    return sum(times) / (SEEDS * GENERATIONS)


def cost_of_correlation() -> None:
    """Print a generation's time with Φ ranked, and the part of it that computing Φ takes."""
    correlation, spent = wb.OBJECTIVES["correlation"], [0.0]

    def timed(trial: Trial) -> float:
        began = time.process_time()
        value = correlation.measure(trial)
        spent[0] += time.process_time() - began
        return value

    print(f"{'four inputs':24}{'rmse, size':>12}{'and Φ':>10}{'Φ itself':>10}")
    for name, data in {
        "extruder, 400 rows": cases.load("extruder_dynamic").train,
        "plant, 2,000 rows": plant(2_000),
        "plant, 50,000 rows": plant(50_000),
    }.items():
        plain, spent[0] = generation(data, ["rmse", "size"]), 0.0
        tested = generation(data, ["rmse", "size", replace(correlation, measure=timed)])
        own = spent[0] / (SEEDS * (GENERATIONS + 1)) / plain
        print(f"{name:24}{plain * 1e3:9.0f} ms{tested * 1e3:7.0f} ms{own:10.0%}")


def cost_of_ranking() -> None:
    """Print the time to rank 1,000 models on 7 objectives."""
    table = pd.DataFrame(np.random.default_rng(0).random((1_000, 7)), columns=list("abcdefg"))
    goals = [wb.Goal("a", 0.5, priority=2), wb.Goal("b", 0.3), wb.Goal("c", 0.7)]
    print("\nranking 1,000 models on 7 objectives")
    jobs: dict[str, Callable[[], object]] = {
        "rank, no goals": partial(wb.rank, table),
        "rank, goals on 2 levels": partial(wb.rank, table, goals),
        "moocore.pareto_rank": partial(moocore.pareto_rank, table.to_numpy()),
    }
    for name, job in jobs.items():
        print(f"{name:24}{seconds(job, 10) * 1e3:9.1f} ms")


if __name__ == "__main__":
    cost_of_correlation()
    cost_of_ranking()
