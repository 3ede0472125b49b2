"""The linear yardstick, on simulated plants whose transfer functions are known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import workbench as wb
from benchmarks.scoring import error, gain_counts
from benchmarks.tasks import drift_tasks, state_tasks
from tests.luck import for_most_seeds
from workbench.fitting.linear_models import best_linear
from workbench.fitting.problem import Problem
from workbench.fitting.transfer import _left_by_runs


def lags_of(model, name):
    return sorted(signal.lag for signal in model.signals if signal.name == name)


def lagged(seed, rows=600, noise=0.0, inputs=1, delay=3):
    """A lag on the first input, beside others that do nothing."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-1, 1, (rows, inputs))).add_prefix("u")
    clean = lfilter([0] * delay + [0.5], [1, -0.8], table.u0)
    return table.assign(y=clean + noise * rng.normal(size=rows))


@for_most_seeds
def test_two_light_resonances_and_a_lag_are_found_behind_a_dead_time(seed):
    roots = [0.9, *(0.98 * np.exp(1j * np.array([0.3, -0.3, 0.9, -0.9])))]
    rng = np.random.default_rng(seed)
    u = rng.normal(size=2000)
    y = lfilter([0] * 12 + [1, 0.5, -0.8], np.poly(roots).real, u)
    noise, table = 0.05 * y.std(), pd.DataFrame({"u": u, "y": y})
    train = table[:1000].assign(y=y[:1000] + rng.normal(0, noise, 1000))
    assert wb.linear_model(wb.Dataset(train, output="y")).rmse(table[1000:], 50) < 0.3 * noise


@pytest.mark.parametrize("name", ["long_pipe", "house", "buffer_tank", "flexible_shaft"])
@for_most_seeds
def test_a_linear_textbook_plant_is_found_well_within_the_noise(name, seed):
    (task,) = state_tasks(seed, [name])
    model = wb.linear_model(task.data)
    assert model.outputs == task.data.outputs
    assert error(model, task) < 0.6


@pytest.mark.parametrize("name", ["00 open", "01 closed", "02 open", "03 closed"])
@for_most_seeds
def test_the_gain_is_true_under_a_random_walk(name, seed):
    (task,) = drift_tasks(seed, [name])
    model = wb.linear_model(task.data)
    assert gain_counts(model, task)["close"] == 1
    assert sum(model.equations[0].disturbance.ar) > 0.95
    assert lags_of(model, "u")[0] > 0


@for_most_seeds
def test_idle_inputs_are_left_out_and_white_noise_is_measured(seed):
    model = wb.linear_model(wb.Dataset(lagged(seed, noise=0.1, inputs=7), output="y"))
    assert (model.inputs, lags_of(model, "u0"), lags_of(model, "y")) == (("u0",), [3], [1])
    assert model.equations[0].disturbance == (pytest.approx(0.1, rel=0.1), (), (), 0)


@settings(max_examples=8)
@given(st.integers(0, 100), st.integers(0, 20), st.integers(-6, 6), st.sampled_from([0, 1e3]))
def test_an_exact_plant_is_found_exactly_in_any_units(seed, delay, power, offset):
    table = (lagged(seed, 300, delay=delay) + offset) * [10.0**power, 10.0**-power]
    model = wb.linear_model(wb.Dataset(table, output="y"))
    assert (model.parameters, lags_of(model, "u0"), model.is_plain) == (3, [delay], True)
    assert model.rmse(table, 30) < 1e-6 * table.y.std()


@for_most_seeds
def test_sparse_outputs_in_several_experiments_are_enough(seed):
    tables = [lagged(10 * seed + i, noise=0.02) for i in range(3)]
    sparse = [table.assign(y=table.y.where(table.index % 5 == 0)) for table in tables]
    assert wb.linear_model(wb.Dataset(sparse, output="y")).rmse(lagged(99), 30) < 0.02


def test_the_lags_stay_within_those_of_the_problem():
    data = wb.Dataset(lagged(0, noise=0.05, delay=0), output="y")
    model = best_linear(Problem(data, max_lag=2, feedthrough=False))
    assert {signal.lag for signal in model.signals} <= {1, 2}


def test_steady_states_get_least_squares_on_every_input():
    table = lagged(0, 50, inputs=3).assign(held=1.0)
    design = table.drop(columns="y").to_numpy()
    model = wb.linear_model(data := wb.Dataset(table, output="y", dynamic=False))
    expected = table.y - design @ np.linalg.lstsq(design, table.y)[0]
    np.testing.assert_allclose(model.residuals(data), expected, atol=1e-7)
    assert model.is_plain


@given(st.integers(0, 100), st.integers(1, 6), st.integers(1, 4))
def test_each_run_of_columns_leaves_what_least_squares_does(seed, count, most):
    columns = np.random.default_rng(seed).normal(size=(30, 2 + count + 1))
    left = _left_by_runs(columns.T @ columns, count, most)
    for first, more in np.ndindex(left.shape):
        used = [0, 1, *range(2 + first, 2 + min(first + more + 1, count))]
        expected = np.linalg.lstsq(columns[:, used], columns[:, -1])[1]
        assert left[first, more] == pytest.approx(expected.item())
