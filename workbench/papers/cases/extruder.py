"""A simulated stand-in for the cooking extruder of Hinchliffe 2001, sections 3.4.4 and 5.4.3.

The melt zone is a row of stirred cells. Shear heats the dough, and its starch gelatinises by
first-order Arrhenius kinetics. Every constant is our own choice, not a measurement.
"""

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.papers.cases.steps import random_steps

SPANS = {
    "screw_speed": (200.0, 400.0),
    "feed_rate": (0.026, 0.034),
    "moisture": (0.18, 0.26),
    "feed_temperature": (27.5, 32.5),
}
STEP_SPANS = SPANS | {"screw_speed": (260.0, 340.0), "moisture": (0.205, 0.235)}
HOLDS = (10, 30)  # samples
PERIOD = 4.0  # s

CELLS = 3
CELL_MASS = 0.2  # kg
HEAT_CAPACITY = 2.0  # kJ/(kg K)
SHEAR_POWER = 7.0  # kW/kg at 300 rpm, 22% moisture and 120 °C
FLOW_INDEX = 0.4
MOISTURE_THINNING = 10.0  # per unit mass fraction
THERMAL_THINNING = 0.01  # 1/K
RATE = 0.1  # 1/s at 120 °C
ACTIVATION = 25_000.0  # E/R, K

_SUBSTEPS = 4
_SETTLING = 100  # samples, which is 20 residence times


def steady_records(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """The settled degree of gelatinisation at `rows` random operating points."""
    inputs = np.array([rng.uniform(*span, rows) for span in SPANS.values()])
    return _table(inputs, settle(inputs)[2, -1])


def dynamic_records(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """The response, from rest, to independent random steps in all four inputs."""
    inputs = np.array([random_steps(rows, span, HOLDS, rng) for span in STEP_SPANS.values()])
    state, product = settle(inputs[:, 0]), np.empty(rows)
    for k in range(rows):
        product[k] = state[2, -1]
        _advance(state, inputs[:, k])
    return _table(inputs, product)


def settle(inputs: Floats) -> Floats:
    """The steady moisture, temperature and gelatinisation of the feed and then of each cell.

    `inputs` is [4, ...] in the order of `SPANS`, and the result is [3, 1 + CELLS, ...].
    """
    state = np.zeros((3, 1 + CELLS, *inputs.shape[1:]))
    state[0], state[1] = inputs[2], 120.0
    for _ in range(_SETTLING):
        _advance(state, inputs)
    return state


def _advance(state: Floats, inputs: Floats) -> None:
    """Move `state` on by one sample period, in place."""
    speed, feed_rate, state[0, 0], state[1, 0] = inputs
    moisture, temperature, cooked = state[:, 1:]
    step = PERIOD / _SUBSTEPS
    shear = SHEAR_POWER * (speed / 300) ** (1 + FLOW_INDEX)
    for _ in range(_SUBSTEPS):
        thinning = MOISTURE_THINNING * (moisture - 0.22) + THERMAL_THINNING * (temperature - 120)
        rate = RATE * np.exp(ACTIVATION * (1 / 393.15 - 1 / (temperature + 273.15)))
        state[:, 1:] += step * feed_rate / CELL_MASS * (state[:, :-1] - state[:, 1:])
        temperature += step * shear * np.exp(-thinning) / HEAT_CAPACITY
        # An implicit step, because hot dough cooks in far less than a substep.
        cooked[:] = (cooked + step * rate) / (1 + step * rate)


def _table(inputs: Floats, product: Floats) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(SPANS, inputs, strict=True)) | {"gelatinisation": product})
