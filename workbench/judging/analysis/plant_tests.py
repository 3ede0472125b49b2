"""Why some data does not give a gain, and the plant test that would."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data import Dataset
from workbench.fitting.feedback import loops
from workbench.fitting.lags import interpolated, memory
from workbench.judging.analysis.effects import misread
from workbench.model.model import Model

_SETTLED = 5.0  # time constants
_CLEAR = 10.0  # a test's answer, over what the disturbance does meanwhile
_ALIKE, _TONE, _SLOW = 0.9, 0.9, 0.1  # shares of an input's variance


class Cause(Enum):
    """What keeps data from giving a gain."""

    CONSTANT = auto()
    UNMOVED_LOOP = auto()
    CONTROLLER = auto()
    COLLINEAR = auto()
    ONE_FREQUENCY = auto()
    TOO_SHORT = auto()
    TOO_FAST = auto()
    TOO_WEAK = auto()


class PlantTest(NamedTuple):
    """A `step` of an `input`, to `hold` for so many samples, for a gain that a `cause` hides.

    The `partner` is the output that the input follows, or the input that moves with it.
    """

    input: str
    step: float
    hold: float
    cause: Cause
    partner: str | None = None


def is_unknown(row: pd.Series, data: Dataset, output: str, name: str) -> bool:
    """Whether the interval in a row of `gains` is too wide to be of use.

    It is, if it is wider than the gain is large, and than a gain that would matter little: one that
    moves the output by a quarter of its deviation, when the input moves by its own.
    """
    names = [*data.inputs, *data.outputs]
    y, u = (np.nanstd(data.signals[names.index(each)]) for each in (output, name))
    width = row["gain high"] - row["gain low"]
    return bool(math.isinf(width) or (width > abs(row["gain"]) and width * u > y / 4))


def plant_test(model: Model, data: Dataset, output: str, name: str, row: pd.Series) -> PlantTest:
    """The test that would give the gain in a `row` of `gains`.

    The output should settle, and move well beyond its disturbance. But the step stays from a
    quarter to a half of the range that the input has already seen.
    """
    signals = dict(zip((*data.inputs, *data.outputs), data.signals, strict=True))
    u, y = signals[name], interpolated(signals[output], data.bounds)
    loop = next((each for each in loops(data) if each.input == name and misread(model, each)), None)
    hold = 0.0
    if "delay" in row:
        hold = (row["delay"] + _SETTLED * row["time constant"]) / (
            data.period or model.period or 1.0
        )
        if loop or not math.isfinite(hold):  # a controller makes the output forget sooner
            hold = _SETTLED * (1 + bool(loop)) * memory(y)
        hold = max(hold, _SETTLED)
    step = float(np.ptp(u)) / 2 or abs(float(u[0])) / 10 or 1.0
    if loop:
        cause = Cause.CONTROLLER if loop.moved else Cause.UNMOVED_LOOP
        return PlantTest(name, step, hold, cause, loop.output)
    if np.ptp(u) and 0 < abs(row["gain"]) < math.inf:
        errors = np.atleast_2d(model.residuals(data).T)[model.outputs.index(output)]
        errors, span = interpolated(errors, data.bounds), int(np.clip(hold, 1, len(y) // 2))
        wander = float(np.std(errors[span:] - errors[:-span]))
        step = float(np.clip(_CLEAR * wander / abs(row["gain"]), step / 2, step))
    others = {each: signals[each] for each in data.inputs if each != name and np.ptp(signals[each])}
    cause, partner = _cause(u, others, hold, int(np.diff(data.bounds).max()))
    if cause in (Cause.ONE_FREQUENCY, Cause.TOO_SHORT, Cause.TOO_FAST):
        hold *= 2  # such data shows only the quicker part of the plant
    return PlantTest(name, step, hold, cause, partner)


def _cause(
    u: Floats, others: dict[str, Floats], hold: float, rows: int
) -> tuple[Cause, str | None]:
    if not np.ptp(u):
        return Cause.CONSTANT, None
    if others:
        scaled = np.array([(each - each.mean()) / each.std() for each in others.values()]).T
        weights = np.linalg.lstsq(scaled, u - u.mean())[0]
        if np.var(scaled @ weights) > _ALIKE * u.var():
            return Cause.COLLINEAR, [*others][int(np.abs(weights).argmax())]
    if not hold:
        return Cause.TOO_WEAK, None
    power = np.abs(np.fft.rfft((u - u.mean()) * np.hanning(len(u)))) ** 2
    power, peak = power / power.sum(), int(power.argmax())
    if peak > 3 and power[peak - 2 : peak + 3].sum() > _TONE:
        return Cause.ONE_FREQUENCY, None
    if rows < 2 * hold:
        return Cause.TOO_SHORT, None
    slow = power[: 1 + int(len(u) / (2 * hold))].sum()
    return Cause.TOO_FAST if slow < _SLOW else Cause.TOO_WEAK, None
