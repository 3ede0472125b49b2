"""What a user should know about the usable rows, though nothing is done about it."""

from collections.abc import Sequence

import numpy as np

from workbench.arrays import Floats
from workbench.data.aligned import Aligned
from workbench.data.bad_values import REACH, runs

_MOST_ROWS, _MOST_INPUTS = 5000, 30


def shutdowns(aligned: Aligned, names: Sequence[str]) -> list[str]:
    """Point out where an input rests at zero for long, and the output is out of its usual range."""
    output, notes = aligned.measured[0], []
    for name, signal in zip(names, aligned.inputs, strict=False):
        off = np.abs(signal) <= 0.02 * np.abs(signal).max()
        if not off[::REACH].any():
            continue
        holds = max(int(np.count_nonzero(np.diff(signal[~off]))), 1)
        starts, stops = runs(off)
        long = stops - starts >= max(REACH, 3 * (~off).sum() / holds)
        running = output[~off & ~np.isnan(output)]
        if not long.any() or holds < 10 or len(running) < REACH:
            continue
        low, high = np.quantile(running, [0.05, 0.95])
        down = []
        for start, stop in zip(starts[long], stops[long], strict=True):
            late = output[(start + stop) // 2 : stop]
            if ((late < low) | (late > high)).sum() > 0.9 * np.count_nonzero(~np.isnan(late)):
                down.append((start, stop))
        # A signal that is off every so often, as sunshine is, shows the plant's normal life.
        if 0 < len(down) <= 5:
            first, last = aligned.labels[[down[0][0], down[0][1] - 1]]
            notes.append(
                f"The plant may be shut down on {sum(b - a for a, b in down):,} rows, where "
                f"{name!r} is near zero, first from row {first} to row {last}. They are kept: to "
                "model only the running plant, leave them out with exclude=."
            )
    return notes[:1]


def lacks_order(aligned: Aligned) -> bool:
    """Tell whether a row's own inputs explain its output, and earlier rows add little."""
    signals = aligned.signals[: len(aligned.inputs) + 1, :_MOST_ROWS]
    inputs, output = signals[:-1][:_MOST_INPUTS], signals[-1]
    rows = np.flatnonzero(np.isfinite(output[REACH:] + output[REACH - 1 : -1])) + REACH
    if len(rows) < 8 * len(inputs) + 20 or not len(inputs) or not np.ptp(output[rows]):
        return False
    inputs = (inputs - inputs.mean(axis=1, keepdims=True)) / (inputs.std(axis=1)[:, None] + 1e-300)
    own = [*inputs[:, rows], *inputs[:, rows] ** 2]
    sums = np.cumsum(inputs, axis=1)
    past = [
        each
        for lag in (1, 3, 10, REACH - 1)
        for each in sums[:, rows - 1] - sums[:, rows - 1 - lag]
    ]
    steady, lagged = _rest(output[rows], own), _rest(output[rows], own + past)
    carried = _rest(output[rows], [*own, *past, output[rows - 1]])
    return bool(
        steady < 0.7 * output[rows].var() and lagged > 0.75 * steady and carried > 0.25 * steady
    )


def _rest(output: Floats, columns: list[Floats]) -> float:
    """Give the variance that least squares leaves, allowing for the number of columns."""
    table = np.column_stack([np.ones(len(output)), *columns])
    errors = output - table @ np.linalg.lstsq(table, output)[0]
    return float(errors @ errors / (len(output) - table.shape[1]) + 1e-12 * output.var())
