"""The one estimator, against statsmodels' Kalman filter and against plants of known state."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter
from statsmodels.tsa.statespace.sarimax import SARIMAX

import workbench as wb
from tests import oracle
from tests.model.systems import SYSTEMS, inputs_for
from workbench import Model
from workbench.fitting.disturbances import Orders, Remainder


def with_gaps(table, names, rng, share=0.3):
    table = table.copy()
    for name in names:
        table.loc[(rng.random(len(table)) < share) & (table.index > 0), name] = np.nan
    return table


@settings(max_examples=15)
@given(st.integers(0, 999), st.floats(-0.9, 0.9), st.floats(-0.8, 0.8), st.floats(-0.9, 0.9))
def test_an_arma_disturbance_has_the_likelihood_and_predictions_of_statsmodels(
    seed, first, second, ma
):
    rng = np.random.default_rng(seed)
    disturbance = Orders(2, 1).disturbance([first, second, ma], 0.7)
    (a1, a2), table = disturbance.ar, with_gaps(oracle.random_table(80, seed), "y", rng)
    model = Model.parse(f"y[k] = 2*u[k]\ndisturbance y = 0.7 ar ({a1}, {a2}) ma ({ma})")
    rest = (table.y - 2 * table.u).to_numpy()
    theirs = SARIMAX(rest, order=(2, 0, 1), tolerance=0).filter([a1, a2, ma, 0.49])
    assert model.log_likelihood(table, 1) == pytest.approx(theirs.llf_obs[1:].sum(), rel=1e-7)
    np.testing.assert_allclose(
        (model.predict(table) - 2 * table.u)[1:], theirs.forecasts[0, 1:], atol=1e-7
    )

    explained = Remainder(rest, np.array([[0, 0, 80]]), 0.0).explained(
        Orders(2, 1), [first, second, ma]
    )
    best = SARIMAX(rest, order=(2, 0, 1), tolerance=0).loglike(
        [a1, a2, ma, explained.disturbance.deviation**2]
    )
    count = np.isfinite(rest).sum()
    assert explained.bic == pytest.approx(
        -2 * best - count * (1 + np.log(2 * np.pi)) + 3 * np.log(count)
    )


@pytest.mark.parametrize("horizon", [1, 4])
def test_a_linear_system_with_two_outputs_and_gaps_follows_statsmodels(horizon):
    model = Model.parse(
        """
        hidden a = 1, b = -1
        a[k] = 0.9*a[k-1] + 0.2*b[k-1] + u[k]
        b[k] = -0.3*a[k-1] + 0.7*b[k-1]
        y = a + b
        z = 2*b
        noise a = 0.2, b = 0.1
        disturbance y = 0.5, z = 0.3
        range a in (0, 10), b in (-5, 0)
        """
    )
    rng, rows = np.random.default_rng(0), 60
    table = with_gaps(oracle.random_table(rows, 1, "uyz"), "yz", rng)
    A, C, Q = (
        np.array([[0.9, 0.2], [-0.3, 0.7]]),
        np.array([[1.0, 1], [0, 2]]),
        np.diag([0.04, 0.01]),
    )
    pushes = np.array([table.u, np.zeros(rows)])
    kalman = KalmanFilter(2, 2, tolerance=0)
    kalman.bind(np.ascontiguousarray(table[["y", "z"]]))
    kalman["design"], kalman["obs_cov"], kalman["transition"] = C, np.diag([0.25, 0.09]), A
    kalman["selection"], kalman["state_cov"] = np.eye(2), Q
    kalman["state_intercept"] = np.roll(pushes, -1, axis=1)
    kalman.initialize_known(A @ [1, -1] + pushes[:, 0], A @ np.diag([9, 2.25]) @ A.T + Q)
    theirs = kalman.filter()

    ahead = theirs.filtered_state
    for _ in range(horizon):
        ahead = A @ np.roll(ahead, 1, axis=1) + pushes
    np.testing.assert_allclose(
        model.predict(table, horizon)[horizon:], (C @ ahead).T[horizon:], atol=1e-7
    )
    np.testing.assert_allclose(model.states(table, rows), theirs.filtered_state.T, atol=1e-7)
    assert model.log_likelihood(table, 1) == pytest.approx(theirs.llf_obs[1:].sum(), rel=1e-8)


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(2, 12))
def test_sparse_measurements_leave_a_prediction_as_close_as_the_free_run(seed, spacing):
    model, rng = (
        Model.parse("y[k] = 1.7*y[k-1] - 0.72*y[k-2] + 0.02*u[k-1]"),
        np.random.default_rng(seed),
    )
    table = pd.DataFrame({"u": oracle.steps(rng, 1000, 1, 3, 80)})
    truth = table.u[0] + lfilter([0, 0.02], [1, -1.7, 0.72], table.u - table.u[0])
    table["y"] = np.where(table.index % spacing, np.nan, truth + rng.normal(0, 0.001, 1000))
    for run in (model.predict(table, 1), model.predict(table, 7), model.simulate(table, 200)):
        assert np.sqrt(np.mean((run - truth) ** 2)) < 0.003


@pytest.mark.parametrize("weight", [0, 1e-9, 1e-6])
def test_a_filter_that_hardly_counts_takes_up_no_error(weight):
    model = Model.parse(f"y[k] = 2*u[k] + {weight}*lowpass(u[k], 5000)")
    table = pd.DataFrame({"u": np.ones(30), "y": 3.0})
    assert model.simulate(table, 5).iloc[-1] == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e6])
def test_a_warm_up_finds_filters_that_were_not_at_rest(scale):
    model = Model.parse("y[k] = 2*lowpass(u[k-2], 20) - resonance(v[k], 40, 9)")
    whole = oracle.random_table(260) * scale
    whole.loc[:50, "u"] *= 3
    table = whole.assign(y=oracle.column(model.expression, whole))[60:]
    assert (
        model.rmse(table, 20)
        < 1e-3 * table.y.std()
        < 0.01 * np.std(model.simulate(table, 0) - table.y)
    )


@pytest.mark.parametrize("nudge", [-1e-8, 0, 1e-8])  # at rest it is blind, and this picks a side
@pytest.mark.parametrize("part", ["train", "validation", "test"])
def test_the_true_wiener_equation_leaves_no_error(part, nudge):
    data, state = getattr(wb.cases.load("wiener"), part), "lowpass(u[k-1], 5)"
    assert Model.parse(f"y[k] = 2 + {1 + nudge}*{state} + 0.5*{state}**2").rmse(data, 14) < 1e-4


@pytest.mark.parametrize("name", ["tanks", "heaters", "spring"])
def test_a_warm_up_finds_the_hidden_states_of_a_plant_in_motion(name):
    model = SYSTEMS[name]
    table = inputs_for(model, 300)
    hidden, table = model.states(table)[100:], table.join(model.simulate(table))[100:]
    errors = (model.states(table, 40) - hidden)[40:].abs().max()
    assert (errors < 0.01 * hidden.std()).all()


def test_an_output_starts_at_its_measurement_less_the_mean_of_its_disturbance():
    model = Model.parse("y[k] = 0.9*y[k-1] + 0.2*u[k]\ndisturbance y = 0.001 mean -30")
    plant = 40 + 10 * 0.9 ** np.arange(30)
    table = pd.DataFrame({"u": 20.0, "y": plant - 30})
    np.testing.assert_allclose(model.simulate(table, 3), plant - 30, atol=0.01)
    np.testing.assert_allclose(model.simulate(table, 0), 10)


@pytest.mark.parametrize("limit", ["1e6", "1e12", "1e30", "1e300"])
def test_a_limit_that_is_out_of_reach_changes_no_run(limit):
    text = "hidden x in (0, {})\nx[k] = 0.8*x[k-1] + 0.2*u[k]\ny[k] = 0.5*y[k-1] + x[k-1]"
    table = pd.DataFrame({"u": np.linspace(1, 2, 40)})
    table["y"] = Model.parse(text.format("inf")).simulate(table)
    np.testing.assert_allclose(Model.parse(text.format(limit)).simulate(table), table.y, rtol=1e-4)


def test_a_drifting_disturbance_is_held_through_the_free_run():
    model = Model.parse("y[k] = 2*u[k]\ndisturbance y = 0.1 ar (1)")
    assert model.simulate(pd.DataFrame({"u": np.ones(30), "y": 3.0}), 5).iloc[-1] == pytest.approx(
        3
    )


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_systems_prediction_is_its_free_run_from_horizon_rows_earlier(name):
    model, rng = SYSTEMS[name], np.random.default_rng(1)
    table = inputs_for(model, 30)
    noisy = model.simulate(table).mul(rng.normal(1, 0.01, 30), axis=0)
    table = with_gaps(table.join(noisy), model.outputs, rng)
    found = np.asarray(model.predict(table, 4))
    for k in range(1, 30):
        np.testing.assert_allclose(
            found[k], np.asarray(model.simulate(table, max(k - 3, 1)))[k], rtol=1e-9
        )
