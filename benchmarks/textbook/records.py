"""Records of a plant: its inputs, its controller, and what spoils its outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.textbook.plant import Plant, Values, clip
from workbench.arrays import Floats

_RESPONSE_ROWS = 800
_SENSITIVITY = 1.5  # the most by which a controller may amplify a disturbance


@dataclass(frozen=True)
class Conditions:
    """How a record is made. `noise` and `drift` are shares of each output's own deviation."""

    rows: int = 1000  # at the plant's own period
    noise: float = 0.03
    drift: float = 0.0  # a random walk's step, at the plant's own period
    feedback: bool = False  # the first input holds the first output to a setpoint that steps
    authority: float = 1.0  # how far that input may then move, as a multiple of its range
    away: bool = False  # it starts far from rest
    oversampling: int = 1


def steps(plant: Plant, rows: int, rng: Generator, slower: int = 1) -> Floats:
    """Random levels in [-1, 1], [row, input]. For an integrator, each is undone by the next."""
    columns = []
    for _ in plant.inputs:
        holds = slower * rng.integers(1 + plant.hold // 5, 2 * plant.hold, rows)
        levels = rng.uniform(-1, 1, rows)
        if plant.integrates:
            holds, levels = holds.repeat(2), np.outer(levels, [1, -1]).ravel()
        columns.append(levels[np.searchsorted(holds.cumsum(), np.arange(rows), "right")])
    return np.transpose(columns)


def open_loop(plant: Plant, inputs: Floats, before: Floats, period: float | None = None) -> Floats:
    """The outputs that these inputs give, [row, output]."""
    listed = inputs.tolist()
    return plant.run(lambda row, _: listed[row], len(listed), before, period)[1]


@cache
def tuning(plant: Plant) -> tuple[float, float, float]:
    """The first loop's gain, and a robust PI controller's gain and integral time in samples."""
    step = 0.01 * plant.reach * (np.arange(len(plant.inputs)) == 0)
    outputs = open_loop(plant, np.tile(plant.middle + step, (_RESPONSE_ROWS, 1)), plant.middle)
    response = (outputs[:, 0] - outputs[0, 0]) / step[0]
    gain = float(response[-1])
    reset = max(float(np.argmax(response / gain > 0.63)) - plant.delay / plant.period, 1.0)
    spectrum = np.fft.rfft(np.diff(response, prepend=0), 16 * _RESPONSE_ROWS)[1:]
    back = np.exp(-1j * np.linspace(0, np.pi, len(spectrum) + 1)[1:])
    loop, strength = spectrum / gain * (1 + 1 / (reset * (1 - back))), 0.002
    while strength < 1.5 and np.abs(1 + 1.1 * strength * loop).min() > 1 / _SENSITIVITY:
        strength *= 1.1
    return gain, strength / gain, reset


def controller(
    plant: Plant, moves: Floats, errors: Floats, conditions: Conditions
) -> Callable[[int, Values], Values]:
    """PI control of the first output as measured with `errors`."""
    gain, strength, reset = tuning(plant)
    low, high = (plant.middle[0] + conditions.authority * plant.reach[0] * np.r_[-1, 1]).tolist()
    usual = plant.read(plant.rest(plant.middle))[0]
    aims = (usual + 0.7 * gain * plant.reach[0] * moves[:, 0] - errors).tolist()
    others = (plant.middle + 0.5 * plant.reach * moves)[:, 1:].tolist()
    integral = float(plant.middle[0])

    def drive(row: int, outputs: Values) -> Values:
        nonlocal integral
        push = strength * (aims[row] - outputs[0])
        integral = clip(integral + push / (reset * conditions.oversampling), low, high)
        return [clip(integral + push, low, high), *others[row]]

    return drive


def record(plant: Plant, conditions: Conditions, rng: Generator) -> tuple[pd.DataFrame, Floats]:
    """A table with the column `time` in seconds, and the deviation of each output's noise."""
    fine, period = conditions.oversampling, plant.period / conditions.oversampling
    moves = steps(plant, conditions.rows, rng).repeat(fine, axis=0)
    inputs = plant.middle + plant.reach * moves
    before = plant.middle - plant.reach * np.sign(moves[0]) if conditions.away else inputs[0]
    outputs = open_loop(plant, inputs, before, period)
    deviations = outputs.std(axis=0)
    white, walk = rng.normal(size=(2, *outputs.shape))
    errors = conditions.noise * white + conditions.drift * walk.cumsum(axis=0) / np.sqrt(fine)
    errors *= deviations
    if conditions.feedback:
        moves[:, 0] = steps(plant, conditions.rows, rng, slower=3)[:, 0].repeat(fine)
        drive = controller(plant, moves, errors[:, 0], conditions)
        before = before if conditions.away else plant.middle
        inputs, outputs = plant.run(drive, len(moves), before, period)
    columns = np.column_stack([period * np.arange(len(moves)), inputs, outputs + errors])
    table = pd.DataFrame(columns, columns=["time", *plant.inputs, *plant.outputs])
    return table, conditions.noise * deviations
