"""Measures what steering gains, and what dirty data costs, on simulated plants."""

import math
import time

import numpy as np

import workbench as wb
from benchmarks.plants import plant
from benchmarks.scoring import score
from benchmarks.tasks import Task
from workbench import cases

SEEDS = range(10)


def size_goal() -> None:
    """The best error within 20 nodes, with a goal on that size and without, after 6 generations."""
    data, goal, wins = cases.load("extruder_dynamic").train, wb.Goal("size", 20, 2), 0
    for seed in SEEDS:
        searches = (wb.Search(data, goals=goals, seed=seed, workers=1) for goals in ([goal], []))
        archives = [search.run(6, show_progress=False).archive for search in searches]
        steered, free = (each.column("rmse")[each.meets(goal)].min() for each in archives)
        wins += steered < free
    print(f"A size goal gives the better small model in {wins} of {len(SEEDS)} seeds.")


def seconds_to_clean_residuals(seed: int) -> float:
    """Until Φ = 0 at a scaled RMS under 0.002 on the delayed Narendra system; inf after 10 s."""
    goals = [wb.Goal("scaled_rmse", 0.01), wb.Goal("correlation", math.inf)]
    names, began = [goal.objective for goal in goals], time.process_time()
    search = wb.Search(cases.load("narendra_delay").train, names, goals=goals, seed=seed, workers=1)
    while (elapsed := time.process_time() - began) < 10:
        if (search.archive.scores <= [0.002, 0.0]).all(axis=1).any():
            return elapsed
        search.step()
    return math.inf


def dirty_data() -> None:
    """The error against the noise-free output, as a multiple of that from clean, full data."""
    ratios = []
    for kind in ("linear", "wiener", "hammerstein", "sandwich", "bilinear"):
        known, rng = plant(kind), np.random.default_rng(0)
        y, rows = known.train["y"], known.train.index
        spikes = rng.choice([-1, 1], len(y)) * rng.uniform(5, 20, len(y)) * y.std()
        outputs = y, y + spikes * (rng.permutation(rows) < len(y) / 100), y.where(rows % 10 == 0)
        sets = [wb.Dataset(known.train.assign(y=each), output="y") for each in outputs]
        errors = np.array([score(Task(kind, each, known.test, 30), 0, 3)["rmse"] for each in sets])
        ratios.append(errors[1:] / errors[0])
    for label, column in zip(
        ("1% gross outliers", "one output in ten"), np.transpose(ratios), strict=True
    ):
        print(f"{label}: median {np.median(column):.2f}×, of {column.round(2)}")


if __name__ == "__main__":
    size_goal()
    print("Seconds to Φ = 0:", np.round([seconds_to_clean_residuals(seed) for seed in SEEDS], 1))
    dirty_data()
