"""Weights for rows and the absolute loss, against NumPy and SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares, linprog
from scipy.signal import lfilter

import workbench as wb
from tests.luck import for_most_seeds


def scattered(seed):
    rng = np.random.default_rng(seed)
    x, w = rng.uniform(0, 3, 80), rng.uniform(0.1, 5, 80)
    return pd.DataFrame({"x": x, "w": w, "y": 1 + 2 * x + rng.uniform(-1, 1, 80)})


def two_sensors(seed):
    """A lag, whose output is in turns measured well and badly."""
    rng = np.random.default_rng(seed)
    u, noise = np.repeat(rng.uniform(-2, 2, 50), 8), np.where(np.arange(400) % 100 < 50, 0.01, 1)
    y = lfilter([0, 0.4], [1, -0.8], u) + noise * rng.normal(size=400)
    return pd.DataFrame({"u": u, "w": noise**-2, "y": y})


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_weights_give_weighted_least_squares_and_its_errors(seed):
    table = scattered(seed)
    data = wb.Dataset(table, output="y", dynamic=False, weights="w")
    model = wb.refit("param a, b\ny = a*x + b", data)
    weights, covariance = np.polyfit(table.x, table.y, 1, w=table.w**0.5, cov=True)
    assert data.inputs == ("x",)
    assert [*model.values.values()] == pytest.approx(weights)
    errors = wb.analysis.parameters(model, data)["standard error"]
    assert errors.to_numpy() == pytest.approx(covariance.diagonal() ** 0.5, rel=0.35)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([None, "w"]), st.sampled_from([1e-6, 1, 1e6]))
def test_an_absolute_loss_reaches_the_optimum_of_the_linear_programme(seed, weights, scale):
    table = scattered(seed)
    w, rows = table.w if weights else np.ones(80), np.column_stack([table.x, np.ones(80)])
    best = linprog(
        np.r_[0, 0, w, w],
        A_eq=np.hstack([rows, np.eye(80), -np.eye(80)]),
        b_eq=table.y,
        bounds=[(None, None)] * 2 + [(0, None)] * 160,
    ).fun
    data = wb.Dataset(table.assign(y=scale * table.y), ["x"], "y", dynamic=False, weights=weights)
    model = wb.refit("y = 1*x + 1", data, loss="absolute")
    assert w @ np.abs(model.residuals(data)) / scale == pytest.approx(best, rel=1e-3)


def test_weights_apply_to_the_free_run():
    table = two_sensors(0)
    data = wb.Dataset(table, output="y", weights="w")
    model = wb.refit("param a = 0.5, b\ny[k] = a*y[k-1] + b*u[k-1]", data, disturbance="none")

    def errors(p):
        run = lfilter([0, p[1]], [1, -p[0]], table.u) + p[2] * p[0] ** np.arange(400)
        return (table.w**0.5 * (table.y - run))[1:]

    assert [*model.values.values()] == pytest.approx(least_squares(errors, [0.5, 1, 0]).x[:2], 1e-4)


@for_most_seeds
def test_a_search_heeds_the_rows_that_weigh_most(seed):
    table = two_sensors(seed)
    search = wb.Search(data := wb.Dataset(table, output="y", weights="w"), seed=seed).run(3)
    assert wb.analysis.gains(search.best(), data)["gain"].item() == pytest.approx(2, rel=0.005)
    errors = search.front[0].residuals(data)
    weighted = np.sqrt(np.nanmean(errors**2 * table.w) / table.w.mean())
    assert search.front.column("rmse")[0] == pytest.approx(weighted)


@for_most_seeds
def test_a_search_on_absolute_errors_follows_the_median(seed, tmp_path):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 3, 300)
    y = 2 * x + rng.normal(0, 0.01, 300) + (rng.random(300) < 0.3) * rng.uniform(0, 2, 300)
    data = wb.Dataset(pd.DataFrame({"x": x, "y": y}), output="y", dynamic=False)
    search = wb.Search(data, loss="absolute", seed=seed).run(3)
    assert np.abs(search.best().simulate(data) - 2 * x).max() < 0.03
    search.save(tmp_path / "search.json")
    loaded = wb.load(tmp_path / "search.json")
    assert (loaded.problem.loss, loaded.front.aims.names) == (
        "absolute",
        ["absolute_error", "size"],
    )


def test_a_row_of_no_weight_is_not_measured():
    table = scattered(0)
    table.loc[:9, ["w", "y"]] = 0.0, 5.0
    data = wb.Dataset(table, output="y", dynamic=False, weights="w")
    rest = wb.Dataset(table[10:], output="y", dynamic=False, weights="w")
    fits = [wb.refit("param a, b\ny = a*x + b", each).values for each in (data, rest)]
    assert fits[0] == pytest.approx(fits[1])


def test_weights_follow_their_rows_through_sorting_splitting_and_saving():
    table = two_sensors(0).assign(time=np.arange(400.0), w=np.arange(1.0, 401))
    table.loc[100, "u"] = np.nan
    data = wb.Dataset(table[::-1], ["u"], "y", time="time", weights="w", trust=True)
    for each in (data, *data.split(0.5), wb.Dataset.from_dict(data.to_dict())):
        assert np.ptp(each.aligned.weights / (each.frame["time"] + 1)) < 1e-12


@pytest.mark.parametrize(
    ("value", "weights", "message"),
    [
        (-1, "w", "negative at row 7"),
        (np.nan, "w", "missing at row 7"),
        (np.inf, "w", "7"),
        (1, "W2", "W2"),
        (1, [1] * 80, "the name of a column"),
    ],
)
def test_bad_weights_are_refused(value, weights, message):
    table = scattered(0)
    table.loc[7, "w"] = value
    with pytest.raises(ValueError, match=message):
        wb.Dataset(table, ["x"], "y", dynamic=False, weights=weights)


def test_a_bad_loss_is_refused():
    data = wb.Dataset(two_sensors(0), ["u"], "y")
    with pytest.raises(ValueError, match="loss must be one of"):
        wb.Search(data, loss="huber")
    with pytest.raises(ValueError, match="absolute loss is of the free run"):
        wb.refit("y[k] = 0.5*u[k-1]", data, loss="absolute", disturbance="drift")


def test_a_row_of_no_weight_reaches_no_mean_in_resampling():
    table = two_sensors(0).assign(time=np.arange(400.0), w=np.arange(400) % 2)
    spoilt = table.assign(y=table.y + 0.3 * (table.w == 0))
    data = wb.Dataset(spoilt, ["u"], "y", time="time", weights="w", resample=2, trust=True)
    assert data.signals[-1] == pytest.approx(table.y[1::2].to_numpy())
