"""Scores the default search's recommendation on data that it has not seen.

    python -m benchmarks.accuracy test FOLDER --peers RESULTS.csv
    python -m benchmarks.accuracy splits FOLDER
    python -m benchmarks.accuracy plants
    python -m benchmarks.accuracy cases

FOLDER has a manifest.json, and a subfolder with train.csv and test.csv for each data set that it
lists. RESULTS.csv has the columns dataset, peer and rmse. Only `test` reads a test.csv: the
other three are the development suite.
"""

import argparse
import json
import math
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.plants import plants
from workbench import cases

SPLITS = (0.6, 0.78)
NOT_EQUATIONS = ["hgb"]  # peers that are shown, but give no equation to compete with


class Task(NamedTuple):
    """Data to search, and a table to score on. Errors are quoted as multiples of `unit`."""

    name: str
    data: wb.Dataset
    unseen: pd.DataFrame | wb.Dataset
    warmup: int
    unit: float = 1.0
    irrelevant: tuple[str, ...] = ()


def folder_tasks(folder: Path, split: bool) -> Iterator[Task]:
    """Each data set's test file, or else forward-in-time splits of its training file."""
    for name, spec in json.loads((folder / "manifest.json").read_text()).items():
        table, warmup = wb.read_table(folder / name / "train.csv"), spec["warmup"]
        roles = {"inputs": spec["inputs"], "output": spec["output"]}
        for share in SPLITS if split else (1.0,):
            cut = round(share * len(table))
            data = wb.Dataset(table[:cut], **roles, dynamic=spec["kind"] == "dynamic")
            if split:
                yield Task(f"{name} {share}", data, table[cut - warmup :], warmup)
            else:
                yield Task(name, data, wb.read_table(folder / name / "test.csv"), warmup)


def plant_tasks(seed: int) -> Iterator[Task]:
    """Simulated plants, scored against their noise-free output in units of the noise."""
    for plant in plants(seed):
        data = wb.Dataset(plant.train, output="y")
        yield Task(plant.name, data, plant.test, 30, plant.noise, plant.irrelevant)


def case_tasks(seed: int) -> Iterator[Task]:
    """The three systems that Hinchliffe (2001) gives, scored on a third set, scaled to [0, 1]."""
    for name in ("static", "narendra", "narendra_delay"):
        case = cases.load(name, seed)
        yield Task(name, case.data, case.test, 30, float(np.ptp(case.data.signals[-1])))


def score(task: Task, seed: int, seconds: float) -> dict[str, object]:
    """One search on one core. The budget is processor time, so other work does not eat into it."""

    def error(model: wb.Model) -> float:
        try:
            return float(model.rmse(task.unseen, task.warmup)) / task.unit
        except wb.DivergenceError:
            return math.inf

    deadline = time.process_time() + seconds
    search = wb.Search(task.data, seed=seed, workers=1, checkpoint=False)
    search.run(1, show_progress=False)
    model = search.run(stop=lambda: time.process_time() > deadline, show_progress=False).best()
    return {
        "dataset": task.name,
        "seed": seed,
        "rmse": error(model),
        "linear": error(search.linear),
        "parameters": model.parameters,
        "irrelevant": len(set(task.irrelevant) & set(model.inputs)),
        "dynamic": task.data.dynamic,
        "equation": model.plant(4),
    }


def report(runs: pd.DataFrame, peers: Path | None) -> None:
    """Print medians over the seeds, and geometric means of each rival's error over ours."""
    groups = runs.groupby("dataset", sort=False)
    table = groups[["rmse", "parameters"]].median()
    table = table.assign(worst=groups["rmse"].max(), irrelevant=groups["irrelevant"].sum())
    rivals = groups[["linear"]].median().add_prefix("our ")
    if peers:
        others = pd.read_csv(peers).groupby(["dataset", "peer"])["rmse"].median().unstack()
        best = others.drop(columns=NOT_EQUATIONS, errors="ignore").min(axis=1)
        rivals = rivals.join(others.assign(**{"best peer": best}))
    print(table.join(rivals).to_string(float_format="{:.4g}".format, na_rep=""))
    logs = rivals.div(table["rmse"], axis=0).apply(np.log)
    kinds = groups["dynamic"].first().map({True: "dynamic", False: "steady state"})
    print("\nTheir error over ours, geometric mean:")
    print(
        logs.groupby(kinds).mean().apply(np.exp).to_string(float_format="{:.2f}".format, na_rep="")
    )


def main() -> None:
    """Run the suite that the command line names."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suite", choices=["test", "splits", "plants", "cases"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--peers", type=Path, help="other tools' results on the test files")
    parser.add_argument("--seconds", type=float, default=10.0)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names to run")
    parser.add_argument("--out", type=Path, help="a CSV file for every run and its equation")
    options = parser.parse_args()
    warnings.simplefilter("ignore", wb.DataWarning)  # unseen data often leaves the training range
    if options.suite in ("test", "splits") and options.folder is None:
        parser.error(f"{options.suite} needs a folder")

    def tasks(seed: int) -> Iterator[Task]:
        if options.suite in ("test", "splits"):
            return folder_tasks(options.folder, options.suite == "splits")
        return plant_tasks(seed) if options.suite == "plants" else case_tasks(seed)

    score(next(case_tasks(0)), 0, 0.0)  # loads the kernels
    runs = pd.DataFrame(
        score(task, seed, options.seconds)
        for seed in range(options.seeds)
        for task in tasks(seed)
        if any(part in task.name for part in options.only)
    )
    if options.out:
        runs.to_csv(options.out, index=False)
    report(runs, options.peers)


if __name__ == "__main__":
    main()
