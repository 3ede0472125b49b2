"""Times written systems beside SciPy, and scores one on the cascaded tanks.

    python -m benchmarks.systems [FOLDER]

FOLDER holds the tanks' train.csv and test.csv, with the columns pump and level.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import odeint
from scipy.optimize import least_squares

import workbench as wb
from benchmarks.timing import seconds
from workbench.arrays import Floats

TANKS = """
hidden upper in (0, 20), lower in (0, 20)
param inflow = 0.05, out = 0.05, into = 0.05, drain = 0.05, leak = 0.001, loss = 0.001
param weir = 0.5, spill = 0.2, offset = 0, top = 10
d(upper)/dt = inflow*pump - out*sqrt(upper) - leak*upper - weir*max(upper - 10, 0)
d(lower)/dt = into*sqrt(upper) - drain*sqrt(lower) - loss*lower + spill*max(upper - 10, 0)
    - 2*max(lower - 12, 0)
level = min(lower + offset, top)
period 4
"""
HEATERS = """
hidden H
param gain = {}, loss = {}, lag = {}
d(H)/dt = gain*power - loss*(H - 20)**1.25
d(near)/dt = (H - near)/lag
d(far)/dt = (near - far)/(3*lag)
period 2
"""
TRUE, GUESS = (0.8, 0.01, 10.0), (0.3, 0.03, 4.0)


def by_scipy(numbers: Floats, power: Floats, start: Floats) -> Floats:
    """HEATERS by `odeint`, which restarts only where the input steps."""
    gain, loss, lag = numbers

    def rates(x: Floats, _: float, u: float) -> list[float]:
        heat = gain * u - loss * max(x[0] - 20, 0) ** 1.25
        return [heat, (x[0] - x[1]) / lag, (x[1] - x[2]) / (3 * lag)]

    cuts, states = [0, *np.flatnonzero(np.diff(power)) + 1, len(power) - 1], [start[None]]
    for first, last in itertools.pairwise(cuts):
        times = 2.0 * np.arange(last - first + 1)
        states.append(odeint(rates, states[-1][-1], times, (power[first],), rtol=1e-6)[1:])
    return np.vstack(states)[:, 1:]


def record(rows: int) -> pd.DataFrame:
    """A simulated run of HEATERS with noise, which does not start at rest."""
    rng = np.random.default_rng(0)
    power = np.repeat(rng.uniform(0.2, 1, rows // 10 + 1), 10)[:rows]
    outputs = by_scipy(np.array(TRUE), power, np.array([70.0, 30, 45]))
    table = pd.DataFrame(outputs + rng.normal(0, 0.05, outputs.shape), columns=["near", "far"])
    return table.assign(power=power)


def timed(rows: int) -> None:
    """Simulate, predict and fit on so many rows."""
    table, model = record(rows), wb.Model.parse(HEATERS.format(*TRUE))
    power, outputs = table["power"].to_numpy(), table[["near", "far"]].to_numpy()
    ours = seconds(lambda: model.simulate(table))
    theirs = seconds(lambda: by_scipy(np.array(TRUE), power, np.full(3, 40.0)), 1)
    print(f"{rows:,} rows: simulate {1e3 * ours:.1f} ms, {theirs / ours:.1f}× odeint", end="; ")
    print(f"predict 8 ahead {1e3 * seconds(lambda: model.predict(table, 8), 1):.0f} ms", end="; ")
    data = wb.Dataset(table, ["power"], ["near", "far"])
    ours = seconds(lambda: wb.refit(HEATERS.format(*GUESS), data), 1)
    found = list(wb.refit(HEATERS.format(*GUESS), data).values.values())
    print(f"refit {ours:.2f} s, within {np.abs(np.divide(found, TRUE) - 1).max():.2%}", end="")
    if rows <= 10_000:

        def errors(unknowns: Floats) -> Floats:
            return np.ravel(by_scipy(unknowns[:3], power, unknowns[3:]) - outputs)

        first = [*GUESS, 40, *outputs[0]]
        theirs = seconds(lambda: least_squares(errors, first, x_scale="jac"), 1)
        print(f", {theirs / ours:.1f}× one start of least_squares on odeint", end="")
    print()


def tanks(folder: Path) -> None:
    """The free-run test error of TANKS, fitted to the training file."""
    train, test = (wb.read_table(folder / name) for name in ("train.csv", "test.csv"))
    model = wb.refit(TANKS, wb.Dataset(train, ["pump"], "level"))
    print(f"{model}\ntest RMSE {model.rmse(test, 50):.3f} V, from {model.parameters} numbers")


if __name__ == "__main__":
    for count in (500, 10_000, 1_000_000):
        timed(count)
    if sys.argv[1:]:
        tanks(Path(sys.argv[1]))
