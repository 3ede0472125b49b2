import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracle
from workbench import DivergenceError, Model

FILTERED = Model.parse("y[k] = 0.4*y[k-1] - 0.2*y[k-3] + tanh(u[k-2]) + lowpass(v[k], 6)")


@given(oracle.models(filters=False), st.integers(1, 45))
def test_simulate_equals_its_twin(model, warmup):
    table = oracle.random_table(40)
    expected = oracle.simulate(model, table, warmup)
    np.testing.assert_allclose(model.simulate(table, warmup), expected, rtol=1e-9, atol=1e-11)


@settings(max_examples=15)
@given(oracle.models())
def test_free_run_is_iterated_one_step_prediction(model):
    table = oracle.random_table(15)
    free = model.simulate(table, warmup=1)
    for k in range(1, len(table)):
        table.loc[k, "y"] = model.predict(table)[k]
    np.testing.assert_allclose(table.y, free, rtol=1e-9, atol=1e-11)


@settings(max_examples=30)
@given(
    oracle.models() | st.just(FILTERED),
    st.sampled_from([1, 2, 3, 7, 18]),
    st.sampled_from([0, 1, 4]),
    st.sampled_from([0.0, 0.5]),
)
def test_a_prediction_is_the_free_run_from_horizon_rows_earlier(model, horizon, warmup, missing):
    tables = [oracle.random_table(rows, rows) for rows in (20, 2, 11)]
    for table in tables:
        table.loc[np.random.default_rng(2).random(len(table)) < missing, "y"] = np.nan
    both = pd.concat(tables, keys=range(3), names=["experiment"])
    aligned, found = model.align(both), model.predict(both, horizon, warmup)
    for k in range(20):
        expected = model.simulate(aligned, max(warmup, k - horizon + 1))
        rows = both.index.get_level_values(1) == k
        np.testing.assert_allclose(found.to_numpy()[rows], expected.to_numpy()[rows], atol=1e-10)


def test_a_horizon_past_the_end_is_the_free_run():
    table = oracle.random_table(50)
    assert FILTERED.predict(table, 10**30, warmup=5).equals(FILTERED.simulate(table, 5))


def test_a_long_horizon_ends_once_the_model_has_forgotten():
    table = oracle.random_table(40_000)
    found = FILTERED.predict(table, 20_000)
    np.testing.assert_allclose(found, FILTERED.simulate(table, 1), rtol=1e-12)


@pytest.mark.parametrize(
    ("right", "u", "rest"),
    [
        ("0.9*y[k-1] + 0.2*u[k-1]", 3.0, 6.0),
        ("0.9*y[k-1] + 0.2*u[k-1]", 0.0, 0.0),
        ("0.99999*y[k-1] + u[k]", 1e5, 1e10),
        ("1.5*y[k-1] - 0.7*y[k-2] + 1e-14*u[k]", 1e5, 5e-9),
        ("y[k-1] + 0.1*u[k] - 0.05*sqrt(y[k-1])", 2.0, 16.0),
        ("y[k-1] + 0.1*u[k] - 0.1*log(y[k-1])", 2.0, np.exp(2)),
        ("y[k-1] + 0.1*y[k-1]*(u[k] - y[k-1])", 2.0, 2.0),
        ("y[k-1] + 0.1*u[k] - 0.2*tanh(y[k-1] - 350)", 1.0, 350 + np.arctanh(0.5)),
        ("0.5*y[k-1] + lowpass(u[k]**2, 30)", 3.0, 18.0),
    ],
)
def test_with_no_measured_output_a_run_starts_at_rest(right, u, rest):
    model, table = Model.parse(f"y[k] = {right}"), pd.DataFrame({"u": [u] * 5})
    np.testing.assert_allclose(model.simulate(table), rest, rtol=1e-9)
    np.testing.assert_allclose(model.simulate(table.assign(y=7.0), warmup=0), rest, rtol=1e-9)


@given(oracle.models())
def test_the_start_at_rest_is_where_constant_inputs_lead(model):
    table = pd.DataFrame({"u": [0.8] * 200, "v": 1.2})
    settled = oracle.simulate(model, table, 0, initial=0.0)[-1]
    np.testing.assert_allclose(model.simulate(table[:5]), settled, rtol=1e-6, atol=1e-9)


def test_an_integrator_says_that_it_has_no_rest():
    with pytest.raises(ValueError, match="no steady state for the inputs of row 0"):
        Model.parse("y[k] = y[k-1] + u[k]").simulate(oracle.random_table(9).drop(columns="y"))


@pytest.mark.parametrize(
    ("right", "rows"),
    [
        ("1.5*y[k-1] + u[k]", 30),
        ("1.5*y[k-1] + u[k]", 3000),
        ("1.05*y[k-1] + u[k]", 150),
        ("1.001*y[k-1] + u[k]", 6000),
        ("-1.1*y[k-1] + u[k]", 150),
        ("2.1*y[k-1] - 1.1*y[k-2] + u[k]", 100),
        ("y[k-1] - 1.2*y[k-2] + lowpass(u[k], 5)", 150),
        ("y[k-1]**2 + u[k]", 10),
        ("sqrt(y[k-1] - u[k])", 50),
        ("1/(u[k] - u[k])", 5),
    ],
)
def test_a_diverging_run_is_an_error_that_names_the_row(right, rows):
    table = oracle.random_table(rows).rename(index=lambda k: f"r{k}")
    with pytest.raises(DivergenceError, match=r"diverges at row r\d+"):
        Model.parse(f"y[k] = {right}").simulate(table)


def test_a_blow_up_is_no_result_even_if_it_dies_down():
    table = pd.DataFrame({"u": [2.0] * 100 + [0.1] * 100, "y": 1.0})
    with pytest.raises(DivergenceError):
        Model.parse("y[k] = u[k]*y[k-1] + 1").simulate(table)


def test_a_large_experiment_hides_no_divergence_in_another():
    tables = [oracle.random_table(5) * 1e30, oracle.random_table(40)]
    with pytest.raises(DivergenceError, match=r"row \(1, "):
        Model.parse("y[k] = 1.5*y[k-1] + u[k]").simulate(tables)


@pytest.mark.parametrize(
    ("right", "start", "end"),
    [
        ("y[k-1] + u[k]", 0.0, 5e4),
        ("2*y[k-1] - y[k-2] + u[k]", 0.0, 5e4**2 / 2),
        ("3*y[k-1] - 3*y[k-2] + y[k-3] + u[k]", 0.0, 5e4**3 / 6),
        ("y[k-1] + 0.1*y[k-1]*(1 - y[k-1])", 1e-12, 1.0),
        ("0.5*y[k-1] + 1e12*u[k]", 1e-12, 2e12),
        ("1e30*u[k]", 0.0, 1e30),
    ],
)
def test_a_run_that_is_only_large_is_a_result(right, start, end):
    table = pd.DataFrame({"u": np.repeat([0.0, 1.0], 50_000), "y": start})
    assert Model.parse(f"y[k] = {right}").simulate(table).iloc[-1] == pytest.approx(end, rel=1e-3)


def test_an_unstable_model_may_still_predict_a_few_steps():
    table, model = oracle.random_table(300), Model.parse("y[k] = 2*y[k-1]")
    np.testing.assert_allclose(model.predict(table, 3)[3:], 8 * table.y[:-3])
    with pytest.raises(DivergenceError):
        model.predict(table, 100)
