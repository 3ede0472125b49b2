"""Scores the default search's recommendation on data that it has not seen.

    python -m benchmarks.accuracy test FOLDER --peers RESULTS.csv
    python -m benchmarks.accuracy splits FOLDER
    python -m benchmarks.accuracy states      textbook plants with hidden states
    python -m benchmarks.accuracy crossed     the same under noise, drift, feedback and more
    python -m benchmarks.accuracy drift       simple plants under a random walk
    python -m benchmarks.accuracy plants      plants in discrete time, with idle inputs
    python -m benchmarks.accuracy cases       the systems of Hinchliffe (2001)

FOLDER has a manifest.json, and a subfolder with train.csv and test.csv for each data set that it
lists. RESULTS.csv has the columns dataset, peer and rmse. Only `test` reads a test.csv: the
others are the development suite, in which all but `splits` are simulated.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

import workbench as wb
from benchmarks.scoring import CLOSE, GAIN_COUNTS, score
from benchmarks.tasks import SIMULATED, Task, case_tasks, folder_tasks, named, plant_tasks
from workbench.fitting.constants import TUNING

NOT_EQUATIONS = ["hgb"]  # peers that are shown, but give no equation to compete with


def attempt(task: Task, seed: int, seconds: float, changes: list[str]) -> dict[str, object] | None:
    """The `score`, or None with a message, so that one failure does not lose a long run."""
    for name, value in (each.split("=") for each in changes):
        setattr(TUNING, name, type(getattr(TUNING, name))(value))
    try:
        return score(task, seed, seconds)
    except Exception as error:
        print(f"FAILED, and left out: {task.name}, seed {seed}: {error!r}", file=sys.stderr)
        return None


def report(runs: pd.DataFrame, peers: Path | None) -> None:
    """Print medians over the seeds, and geometric means of each rival's error over ours."""
    groups = runs.groupby("dataset", sort=False)
    table = groups[["rmse", "parameters"]].median()
    table = table.assign(worst=groups["rmse"].max(), irrelevant=groups["irrelevant"].sum())
    if "numbers" in runs:
        table = table.drop(columns="irrelevant").join(groups["numbers"].first().rename("own"))
        table = table.join(groups[GAIN_COUNTS].sum())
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
    print(f"\nDivergences: {np.isinf(runs['rmse']).sum()} in {len(runs)} runs")
    if "numbers" in runs:
        report_truth(runs)


def report_truth(runs: pd.DataFrame) -> None:
    """Print how near the recommendations come to plants that are known."""
    for label, ratios in (
        ("Error over noise", runs["rmse"]),
        ("Fitted numbers over the plant's own", runs["parameters"] / runs["numbers"]),
    ):
        each = ratios.groupby(runs["dataset"]).median()
        mean = np.exp(np.log(each[np.isfinite(each)]).mean())
        print(f"{label}: median {each.median():.3f}, geometric mean {mean:.3f}")
    total, close, wrong, stated, covered = runs[GAIN_COUNTS].sum()
    print(f"Gains within {CLOSE:.0%}: {close} of {total} ({close / max(total, 1):.0%})")
    print(f"Gains of the wrong sign: {wrong}")
    print(f"Intervals that cover the gain: {covered} of {stated} ({covered / max(stated, 1):.0%})")


def main() -> None:
    """Run the suite that the command line names."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suite", choices=["test", "splits", *SIMULATED, "plants", "cases"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--peers", type=Path, help="other tools' results on the test files")
    parser.add_argument("--seconds", type=float, default=10.0, help="of processor time")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="searches at once, a process each")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names to run")
    parser.add_argument("--out", type=Path, help="a CSV file for every run and its equation")
    parser.add_argument("--set", nargs="+", default=[], help="NAME=VALUE for constants of Tuning")
    options = parser.parse_args()
    warnings.simplefilter("ignore", wb.DataWarning)
    if options.suite in ("test", "splits") and options.folder is None:
        parser.error(f"{options.suite} needs a folder")

    def tasks(seed: int) -> Iterator[Task]:
        if options.suite in SIMULATED:
            return SIMULATED[options.suite](seed, options.only)
        if options.suite in ("test", "splits"):
            return folder_tasks(options.folder, options.suite == "splits")
        return plant_tasks(seed) if options.suite == "plants" else case_tasks(seed)

    scores = Parallel(options.jobs, return_as="generator", max_nbytes=None)(
        delayed(attempt)(task, seed, options.seconds, options.set)
        for seed in range(options.seeds)
        for task in tasks(seed)
        if named(task.name, options.only)
    )
    runs = pd.DataFrame(filter(None, tqdm(scores, unit=" searches", disable=None)))
    if runs.empty:
        parser.error("no task has such a name, or every search failed")
    if options.out:
        runs.to_csv(options.out, index=False)
    report(runs, options.peers)


if __name__ == "__main__":
    main()
