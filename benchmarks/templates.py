"""Scores the parts that a search fills into templates, and `refit` from poor starts.

    python -m benchmarks.templates parts     simulated plants with unknown laws
    python -m benchmarks.templates starts    the same plants written out, with wrong numbers
    python -m benchmarks.templates measured FOLDER

FOLDER is that of `benchmarks.accuracy`, with the cascaded tanks and the temperature board.
"""

import argparse
import zlib
from dataclasses import replace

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


def main() -> None:
    """Run the suite that the command line names."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suite", choices=["parts", "starts", "measured"])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--seconds", type=float, default=10.0, help="of processor time")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--drift", type=float, default=0.0, help="a random walk's step")
    parser.add_argument("--jobs", type=int, default=1, help="searches at once, a process each")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names to run")
    options = parser.parse_args()
    names = [name for name in GREY_BOXES if named(name, options.only)]
    runs = pd.DataFrame(
        Parallel(options.jobs)(
            delayed(filled)(name, seed, options.seconds, options.drift)
            for name in names
            for seed in range(options.seeds)
        )
    )
    print(runs.to_string(float_format="{:.2%}".format, index=False))
    good = (runs["part"] <= CLOSE_PART) & (runs["numbers"] <= CLOSE_NUMBER)
    print(
        f"Parts within {CLOSE_PART:.0%} and numbers within {CLOSE_NUMBER:.0%}: {good.sum()} of {len(runs)}"
    )


if __name__ == "__main__":
    main()
