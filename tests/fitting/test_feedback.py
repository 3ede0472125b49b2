import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, lfilter

import workbench as wb
from tests.luck import for_most_seeds
from tests.plants import answer, closed_loop, open_loop, steps
from workbench.fitting.feedback import Loop, loops

CONTROLLERS = {
    "PI": {},
    "P": {"reset": 0.0},
    "PID": {"rate": 0.5},
    "saturating": {"limit": 0.8},
    "late": {"late": 1},
}
INPUTS = {
    "white": lambda rng: rng.normal(size=800),
    "drifting": lambda rng: rng.normal(size=800).cumsum() / 10,
    "slow": lambda rng: lfilter(*butter(4, 0.03), rng.normal(size=800)) * 5,
    "sinusoid": lambda rng: np.sin(np.arange(800) * rng.uniform(0.02, 0.5)),
    "steps": lambda rng: steps(rng, 800, 20),
    "measured steps": lambda rng: steps(rng, 800, 50) + 0.03 * rng.normal(size=800),
}


def found(table, output="y", **options):
    inputs = [name for name in table if name not in output]
    return loops(wb.Dataset(table, inputs=inputs, output=output, trust=True, **options))


@pytest.mark.parametrize("logged", [True, False])
@pytest.mark.parametrize("kind", CONTROLLERS)
@for_most_seeds
def test_a_controller_with_setpoint_steps_is_found(kind, logged, seed):
    rng = np.random.default_rng(seed)
    table = closed_loop(rng, steps(rng), **CONTROLLERS[kind])
    expected = Loop("u", "y", kind != "late", ("setpoint",) * logged, True)
    assert found(table if logged else table[["u", "y"]]) == (expected,)


@pytest.mark.parametrize("late", [0, 1])
@pytest.mark.parametrize("dither", [0.0, 0.05])
@for_most_seeds
def test_at_one_setpoint_only_dither_moves_the_input(dither, late, seed):
    table = closed_loop(np.random.default_rng(seed), np.zeros(2000), dither=dither, late=late)
    assert found(table) == (Loop("u", "y", not late, ("setpoint",), bool(dither)),)


@for_most_seeds
def test_a_load_that_is_fed_forward_is_no_setpoint(seed):
    rng = np.random.default_rng(seed)
    table, load = closed_loop(rng, steps(rng)), steps(rng, hold=70)
    table = table.assign(load=load, u=table.u - load / 2)
    assert [loop.setpoints for loop in found(table)] == [("setpoint",)]


@for_most_seeds
def test_the_input_is_paired_with_the_output_that_it_follows(seed):
    rng = np.random.default_rng(seed)
    table = closed_loop(rng, steps(rng))
    table["z"] = answer(table.u - 40, 9) + 0.05 * rng.normal(size=len(table))
    assert [loop[:2] for loop in found(table, ["z", "y"])] == [("u", "y")]


@pytest.mark.parametrize("kind", INPUTS)
def test_open_loops_raise_hardly_any_alarm(kind):
    rngs = [np.random.default_rng(seed) for seed in range(12)]
    tables = [open_loop(rng, INPUTS[kind](rng), lag=n % 4) for n, rng in enumerate(rngs)]
    assert sum(bool(found(table)) for table in tables) <= 1


def test_steady_states_short_records_and_sparse_outputs_show_no_loop():
    rng = np.random.default_rng(0)
    table = closed_loop(rng, steps(rng))
    sparse = table.assign(y=table.y.where(pd.RangeIndex(len(table)) % 10 == 0))
    assert found(table, dynamic=False) == found(table[90:130]) == found(sparse) == ()
