"""Scores the parts that a search fills into templates, and `refit` from poor starts.

    python -m benchmarks.templates parts     simulated plants with unknown laws
    python -m benchmarks.templates starts    the same plants written out, with wrong numbers
    python -m benchmarks.templates measured FOLDER

FOLDER has `benchmarks`, the folder of `benchmarks.accuracy`, and `raw/tclab_data.txt`.
"""

import argparse
import re
import time
import zlib
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import workbench as wb
from benchmarks.grey_boxes import GREY_BOXES, GreyBox
from benchmarks.scoring import load_kernels, searched
from benchmarks.tasks import named
from benchmarks.textbook.records import Conditions, open_loop, record
from workbench.arrays import Floats

NOISE, CLOSE_PART, CLOSE_NUMBER = 0.02, 0.03, 0.05
TANKS = """
hidden upper in (-inf, 10), lower in (-inf, top), overflow
param top = 10, share = 0.5, play = 0.2 in (0, 2), fill = 0.05
unknown between, out
overflow = max(fill*pump - between(upper), 0)*min(max(upper - 9, 0), 1)
d(upper)/dt = fill*pump - between(upper)
d(lower)/dt = between(upper) + share*overflow - out(lower)
level[k] = max(lower[k], min(lower[k] + play, level[k-1]))  # the sensor sticks as the level falls
period 4
"""
BOARD = """
hidden H1, H2, flow
param a = 0.005, b = 0.003, link = 0.002, lag = 20 in (1, 40)
const rest1 = 20.83, rest2 = 19.93  # the first readings
unknown loss increasing and zero at zero
flow = link*((temperature1 - rest1) - (temperature2 - rest2))
d(H1)/dt = a*heater1 - loss(H1) - flow
d(H2)/dt = b*heater2 - loss(H2) + flow
d(temperature1)/dt = (rest1 + H1 - temperature1)/lag
d(temperature2)/dt = (rest2 + H2 - temperature2)/lag
period 1
"""
MEASURED = {"cascaded_tanks": (TANKS, 50), "tclab": (BOARD, 10)}  # with the test's warm-up


def logged(box: GreyBox, seed: int, drift: float = 0.0) -> tuple[wb.Dataset, Floats]:
    """A record of 1,000 rows, and the true states and inputs on each."""
    plant = box.plant
    rng = np.random.default_rng([seed, zlib.crc32(plant.name.encode())])
    table = record(plant, Conditions(noise=NOISE, drift=drift), rng)[0]
    inputs = table[[*plant.inputs]].to_numpy()
    opened = replace(plant, outputs={str(place): place for place in range(len(plant.start))})
    data = wb.Dataset(table, [*plant.inputs], [*plant.outputs], time="time")
    return data, np.hstack([open_loop(opened, inputs, inputs[0]), inputs])


def part_error(model: wb.Model, box: GreyBox, name: str, rows: Floats) -> float:
    """The largest error of a part wherever the plant went, over the part's largest value."""
    part = box.parts[name]
    visits = [each for row in rows.tolist() for each in part.arguments(*row)]
    table = pd.DataFrame(visits).add_prefix("z")
    lines = [line for line in model.plant().splitlines() if line.startswith("def ")]
    alone = wb.Model.parse("\n".join([f"y = {name}({', '.join(table.columns)})", *lines]))
    true = np.array([part.law(*each) for each in visits])
    return float(
        np.abs(alone.simulate(alone.align(table, trust=True)) - true).max() / np.abs(true).max()
    )


def number_error(model: wb.Model, box: GreyBox) -> float:
    """The largest relative error of a named number."""
    return max(abs(model.values[name] / true - 1) for name, true in box.values.items())


def filled(name: str, seed: int, seconds: float, drift: float) -> dict[str, object]:
    """A row for one search."""
    load_kernels()
    data, rows = logged(box := GREY_BOXES[name], seed, drift)
    search = searched(data, seed, seconds, template=box.template)
    model = search.best()
    return {
        "plant": name,
        "part": max(part_error(model, box, each, rows) for each in box.parts),
        "numbers": number_error(model, box),
        "fits": search.state.evaluations,
        "found": "; ".join(e[4:] for e in model.plant(3).splitlines() if e.startswith("def ")),
    }


def parts(runs: pd.DataFrame) -> None:
    """Print the found parts, and the medians of their errors."""
    print(runs.to_string(float_format="{:.2%}".format, index=False))
    print(
        runs.groupby("plant")[["part", "numbers"]].median().to_string(float_format="{:.2%}".format)
    )
    good = (runs["part"] <= CLOSE_PART) & (runs["numbers"] <= CLOSE_NUMBER)
    print(f"Within {CLOSE_PART:.0%} and {CLOSE_NUMBER:.0%}: {good.sum()} of {len(good)}")


def restarted(name: str, seed: int, decades: float) -> dict[str, object]:
    """Whether `refit` ends at the truth from numbers that are each up to some `decades` off."""
    data, _ = logged(box := GREY_BOXES[name], seed)
    lines = [line for line in box.template.splitlines() if "unknown" not in line]
    for part, (_, written, _) in box.parts.items():
        lines.append(f"def {part}({'x, y' if re.search('[/(]y', written) else 'x'}) = {written}")
    true = wb.Model.parse("\n".join(lines)).with_values(box.values)
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    factors = {
        n.name: n.value * 10 ** rng.uniform(-decades, decades) for n in true.numbered().numbers
    }
    began, error = time.process_time(), np.inf
    with suppress(wb.DivergenceError):
        error = np.max(wb.refit(true.with_values(factors), data).rmse(data) / true.rmse(data, 30))
    return {
        "decades": decades,
        "found": error < 1.05,
        "seconds": time.process_time() - began,
        "plant": name,
    }


def measured(folder: Path, name: str, seed: int, seconds: float) -> str:
    """A template's recommendation for a measured record, with its free-run test error."""
    load_kernels()
    template, warmup = MEASURED[name]
    train, test = (
        wb.read_table(folder / "benchmarks" / name / f"{each}.csv") for each in ("train", "test")
    )
    if name == "tclab":  # the board's own log has the second temperature too
        second = wb.read_table(folder / "raw" / "tclab_data.txt")["Temperature 2 (degC)"].to_numpy()
        train["temperature2"], test["temperature2"] = np.split(second, [len(train)])
    outputs = [column for column in train.columns if column.startswith(("level", "temperature"))]
    model = searched(wb.Dataset(train, output=outputs), seed, seconds, template).best()
    errors = np.array(model.rmse(test, warmup), ndmin=1).round(3)
    return (
        f"{name}, seed {seed}: test RMSE {errors}, {model.parameters} numbers\n{model.plant(4)}\n"
    )


def main() -> None:
    """Run the suite that the command line names."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suite", choices=["parts", "starts", "measured"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seconds", type=float, default=10.0, help="of processor time")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--drift", type=float, default=0.0, help="a random walk's step")
    parser.add_argument("--jobs", type=int, default=1, help="searches at once, a process each")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names to run")
    options = parser.parse_args()
    run, names = Parallel(options.jobs), MEASURED if options.suite == "measured" else GREY_BOXES
    tasks = list(product((n for n in names if named(n, options.only)), range(options.seeds)))
    if options.suite == "parts":
        parts(
            pd.DataFrame(
                run(delayed(filled)(*each, options.seconds, options.drift) for each in tasks)
            )
        )
    elif options.suite == "starts":
        runs = pd.DataFrame(
            run(delayed(restarted)(*each, n) for each in tasks for n in (0.5, 1, 2))
        )
        print(runs.pivot_table("found", "plant", "decades", "sum", margins=True))
        print(runs.groupby("decades")["seconds"].median().round(2))
    elif options.folder is None:
        parser.error("measured needs a folder")
    else:
        print(
            *run(delayed(measured)(options.folder, *each, options.seconds) for each in tasks),
            sep="\n",
        )


if __name__ == "__main__":
    main()
