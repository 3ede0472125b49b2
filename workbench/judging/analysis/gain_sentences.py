"""A model's gains in words: those that the data gives, and how to find the others."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd

from workbench.data import Dataset
from workbench.judging.analysis.effects import gains
from workbench.judging.analysis.operating import steady_states
from workbench.judging.analysis.phrases import (
    amount,
    between,
    duration,
    estimate,
    series,
    short_series,
    time_unit,
)
from workbench.judging.analysis.plant_tests import Cause, PlantTest, is_unknown, plant_test
from workbench.judging.analysis.responses import step_response, surroundings
from workbench.model.model import Model

_MOST_TIMED = 4  # gains that get a sentence each
_VARIES = 0.25  # of a gain, over the operating range
_SMALL, _STUCK = 1e-3, 0.1  # shares: of an input's range, and of the answer to the opposite step
_CAUSES = {
    Cause.CONSTANT: "{inputs} never moved",
    Cause.UNMOVED_LOOP: "only the controller moved {inputs}, so this log does not give the plant",
    Cause.CONTROLLER: "the model holds the controller of {inputs}, not just the plant",
    Cause.COLLINEAR: "{inputs} moved together{partners}",
    Cause.ONE_FREQUENCY: "{inputs} moved at one frequency only",
    Cause.TOO_SHORT: "the record is too short for the plant to settle",
    Cause.TOO_FAST: "{inputs} never stayed put for long enough",
    Cause.TOO_WEAK: "the effect is small beside what is left unexplained",
}
_FIRST = {
    Cause.UNMOVED_LOOP: "step the setpoint, or put the controller in manual and ",
    Cause.CONTROLLER: "drop feedthrough and setpoints, or put the controller in manual and ",
}


def gain_sentences(model: Model, data: Dataset, settles: bool) -> list[str]:
    """What `gains` gives. If the plant never `settles`, infinite gains go without saying."""
    table = gains(model, data)
    sentences, unknown = [], defaultdict(list)
    for output in model.outputs:
        known, absent = {}, []
        rows = table.loc[output] if model.outputs[1:] else table
        # An input that is left out is tested for as long as the others would be.
        rows = rows.fillna(rows.filter(["time constant", "delay"]).max())
        for name, row in ((name, rows.loc[name]) for name in rows.index):
            if math.isnan(row["gain low"]):
                continue
            doubtful, read = is_unknown(row, data, output, name), name in model.dead_times[output]
            test = plant_test(model, data, output, name, row) if doubtful else None
            if read and math.isfinite(row["gain"]) and _is_cornered(model, data, output, name):
                sentences.append(
                    f"There is no single gain from {name!r} to {output!r}: at the mean inputs the "
                    "model has play or a limit. See its response to a large step."
                )
            elif test:
                if settles or math.isfinite(row["gain"]):
                    unknown[test.cause].append((output, test, row))
            elif read:
                known[name] = row
            else:
                absent.append(f"{between(row['gain low'], row['gain high'])} from {name!r}")
        if len(known) < 2 or len(table) <= _MOST_TIMED:
            sentences += [_in_full(model, data, output, name, row) for name, row in known.items()]
        elif known:
            parts = [
                f"{_gain(data, output, name, row)} from {name!r}" for name, row in known.items()
            ]
            sentences.append(f"The gains to {output!r} are {short_series(parts)}.")
        if absent:
            sentences.append(
                f"No effect on {output!r} was found, but these gains could hide: "
                f"{short_series(absent)}."
            )
    return sentences + [_unknown(model, data, cause, each) for cause, each in unknown.items()]


def _is_cornered(model: Model, data: Dataset, output: str, name: str) -> bool:
    """Whether a small step up or down from the mean inputs meets play or a limit."""
    if not model.has_corners:
        return False
    model, point, ranges = surroundings(model, data)
    size, sides = _SMALL * np.ptp(ranges[name]), np.array([1.0, -1.0])
    if not size:
        return False
    if model.dynamic:
        ends = [step_response(model, name, size * n, point, output=output).iloc[-1] for n in sides]
    else:
        around = steady_states(model, {**point, name: point[name] + size * sides})
        ends = [*around.gains[:, model.outputs.index(output), model.inputs.index(name)]]
    return bool(np.abs(ends).min() <= _STUCK * np.abs(ends).max())


def _has_sign(row: pd.Series) -> bool:
    return bool(0 < row["gain low"] * row["gain high"] < math.inf)


def _gain(data: Dataset, output: str, name: str, row: pd.Series) -> str:
    above, below = data.units.get(output), data.units.get(name)
    unit = f"{above or ''} per {below or 'unit'}".strip() if above or below else ""
    return estimate(row[["gain", "gain low", "gain high"]], unit, "95%: ")


def _in_full(model: Model, data: Dataset, output: str, name: str, row: pd.Series) -> str:
    text, times = f"The gain from {name!r} to {output!r} is {_gain(data, output, name, row)}", []
    for figure in ("time constant", "delay") * ("delay" in row and _has_sign(row)):
        samples = row[[figure, f"{figure} low", f"{figure} high"]] / (
            data.period or model.period or 1.0
        )
        if samples[figure] >= 0.5:
            unit, scale = time_unit(samples[figure], data.period or model.period)
            times.append(f"a {figure} of {estimate(samples * scale, unit)}")
    text += f", with {series(times)}" * bool(times)
    if np.isinf(row[["lowest", "highest"]]).any():
        text += ". That is at the mean inputs; at some logged inputs the model does not settle"
    elif row["highest"] - row["lowest"] > _VARIES * abs(row["gain"]):
        others = between(row["lowest"], row["highest"])
        text += f". That is at the mean inputs; over the data's range the gain is {others}"
    return f"{text}."


def _unknown(
    model: Model, data: Dataset, cause: Cause, found: list[tuple[str, PlantTest, pd.Series]]
) -> str:
    tests = {test.input: test for _, test, _ in found}
    # Where the plant never settled, an interval rests on the model's form, and even its sign may.
    channels, bounded = [], cause != Cause.TOO_SHORT
    for output, test, row in found:
        low, high = row["gain low"], row["gain high"]
        bounds = f" ({between(low, high)})" if math.isfinite(low) or math.isfinite(high) else ""
        channels.append(f"from {test.input!r} to {output!r}{bounds * bounded}")
    partners = dict.fromkeys(
        repr(t.partner) for t in tests.values() if t.partner not in (None, *tests)
    )
    why = _CAUSES[cause].format(
        inputs=short_series([*map(repr, tests)]),
        partners=f" with {short_series([*partners])}" * bool(partners),
    )
    steps = short_series(
        [f"{name!r} by {amount(t.step, data.units.get(name))}" for name, t in tests.items()]
    )
    how = _FIRST.get(cause, "")
    how += f"step {steps}" + ", one input at a time" * (len(data.inputs) > 1 and not how)
    how += ", up and down" + " several times" * (cause == Cause.TOO_WEAK)
    hold = max(test.hold for _, test, _ in found)
    wait = (
        f"for at least {duration(hold, data.period or model.period)}"
        if hold
        else "until the plant has settled"
    )
    subject = ("The gains {} are" if found[1:] else "The gain {} is").format(short_series(channels))
    roughly = bounded and all(_has_sign(row) for *_, row in found)
    subject += " only roughly known" if roughly else " unknown"
    return f"{subject}: {why}. To find out, {how}, and hold each level {wait}."
