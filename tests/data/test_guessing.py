import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from tests.data.logs import SEEDS, log, timed
from workbench.data import Dataset

TABLE, ROWS = timed(log()), np.arange(1000)


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("TT-4", (1.8 * TABLE["y"] + 32).round(2), "a copy of 'y'"),
        ("ullage", 100 - TABLE["y"], "a copy of 'y'"),
        ("y_raw", TABLE["y"] + np.random.default_rng(1).normal(0, 0.01, 1000), "a copy of 'y'"),
        ("TIC1.SP", TABLE["y"][9::10].to_numpy().repeat(10).round(1), "a setpoint"),
        ("Set Point (°C)", 23.0, "a setpoint"),
        ("Operating hours", ROWS // 60, "a clock"),
        ("uptime", 60.0 * (ROWS % 400), "a clock"),
        ("c7", 1.7e9 + 60 * ROWS, "only rises"),
        ("RunNo", ROWS // 250, "a counter"),
    ],
)
def test_a_column_that_drives_nothing_is_left_out_with_the_reason(name, values, why):
    data = Dataset(TABLE.assign(**{name: values}), output="y")
    assert data.inputs == ("u",)
    assert why in data.notes[0]
    assert repr(name) in data.notes[0]
    assert Dataset(TABLE.assign(**{name: values}), ["u", name], "y").inputs == ("u", name)


def test_real_inputs_that_look_alike_stay():
    rng = np.random.default_rng(0)
    table = TABLE.assign(**{"FIC2.SP": 40 + TABLE["u"], "stairs": ROWS // 200})
    table["direct"] = TABLE["y"] + rng.normal(0, 0.02, 1000)
    assert Dataset(table, output="y").inputs == ("u", "FIC2.SP", "stairs", "direct")
    assert Dataset(pd.DataFrame({"x": ROWS**0.5, "y": 2 * ROWS**0.5}), output="y").inputs == ("x",)


@given(SEEDS)
def test_rows_with_no_order_in_time_are_said_to_be_steady_states(seed):
    a, b, noise = np.random.default_rng(seed).uniform(1, 2, (3, 300))
    table = pd.DataFrame({"a": a, "b": b, "y": a / b + 0.2 * noise})
    assert "steady state was probably meant" in Dataset(table, output="y").notes[0]
    assert Dataset(table, output="y", dynamic=False).notes == []
    assert Dataset(table.assign(y=table["y"] + np.roll(a, 1)), output="y").doubt is None
    assert Dataset(log(seed, hold=30), output="y").doubt is None
