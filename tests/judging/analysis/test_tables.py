import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import workbench as wb
from tests import oracle
from workbench import analysis

MODEL = wb.Model.parse("y[k] = 1 + 0.5*y[k-1] + 0.8*u[k-2] - 0.3*v[k]**2")


@pytest.fixture(scope="module")
def table():
    table = oracle.random_table(200)
    return table.assign(y=oracle.simulate(MODEL, table, 1) + 0.1 * (table.y - 1))


def test_with_white_noise_standard_errors_are_those_of_regression():
    table = oracle.random_table(400).assign(u=lambda table: table.u + 1000)
    design = np.column_stack([np.ones(400), table.u, table.v])
    weights, squares, *_ = np.linalg.lstsq(design, table.y)
    model = wb.Model.parse("y = {} + {}*u + {}*v".format(*weights).replace("+ -", "- "))
    expected = np.sqrt(squares / 397 * np.linalg.inv(design.T @ design).diagonal())
    assert list(analysis.parameters(model, table)["standard error"]) == pytest.approx(
        expected, 1e-4
    )


def test_with_coloured_noise_standard_errors_match_the_scatter_of_fits():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"u": np.repeat(rng.normal(size=50), 20)})
    truth = wb.Model.parse("y[k] = 1 + 0.7*y[k-1] + 0.5*u[k-1]")
    clean, found = truth.simulate(table), []
    for _ in range(100):
        noise = lfilter([0.05], [1, -0.9], rng.normal(size=1000))
        data = wb.Dataset(table.assign(y=clean + noise), ["u"], "y")
        found.append(analysis.parameters(wb.refit(truth, data), data)[["value", "standard error"]])
    values, errors = np.transpose(found, (2, 0, 1))
    assert errors.mean(axis=0) == pytest.approx(values.std(axis=0), rel=0.2)


def test_numbers_that_stand_in_for_each_other_have_infinite_errors(table):
    model = wb.Model.parse("y[k] = 1e-17 + 2*tanh(v[k]) + 0.3*u[k] + 0.5*u[k]")
    found = analysis.parameters(model, table)
    assert list(np.isinf(found["standard error"])) == [False, False, True, True]
    assert list(found["where"]) == ["θ1", "θ2*tanh(v[k])", "θ3*u[k]", "θ4*u[k]"]


def test_contributions_follow_each_term_along_the_free_run(table):
    found = analysis.contributions(MODEL, table, warmup=3)
    simulated = table.assign(y=oracle.simulate(MODEL, table, 3))
    terms = np.array([oracle.column(term, simulated)[3:] for term in MODEL.terms])
    assert list(found.index) == ["1", "0.5*y[k-1]", "0.8*u[k-2]", "-0.3*v[k]**2"]
    assert list(found["mean"]) == pytest.approx(terms.mean(axis=1))
    assert list(found["std"]) == pytest.approx(terms.std(axis=1))
    held = wb.Model.parse(f"y[k] = 1 + 0.5*y[k-1] + {terms[2].mean()} - 0.3*v[k]**2")
    errors = (table.y - oracle.simulate(held, table, 3))[3:]
    assert found["rmse if held"].iloc[2] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_horizon_errors_run_from_one_step_to_the_free_run(table):
    found, y = analysis.horizon_errors(MODEL, table, [3, 1], warmup=4), table.y.to_numpy()
    assert list(found.index) == [1, 3, np.inf]
    for horizon, warmup in ((1, 200), (np.inf, 4)):
        errors = (y - oracle.run(MODEL, table, warmup))[4:]
        assert found["model"][horizon] == pytest.approx(np.sqrt(np.mean(errors**2)))
    stale = y[4:] - y[np.maximum(np.arange(4, 200) - 3, 3)]
    assert found["no change"][3] == pytest.approx(np.sqrt(np.mean(stale**2)))


def test_gains_have_their_closed_form(table):
    found = analysis.gains(MODEL, table)
    assert list(found.loc["u"]) == pytest.approx([1.6, 1.6, 1.6, 2])
    expected = -1.2 * table.v.agg(["mean", "max", "min"])
    assert list(found.loc["v"]) == pytest.approx([*expected, 0])
    assert analysis.gains(MODEL, table[["u", "v"]], {"v": 2})["gain"]["v"] == pytest.approx(-2.4)


def test_the_gain_curve_holds_the_other_inputs(table):
    curve = analysis.gain_curve(MODEL, table, "v", {"u": 2})
    assert curve["output"].to_numpy() == pytest.approx(5.2 - 0.6 * curve.index.to_numpy() ** 2)
    assert curve.index[[0, -1]].tolist() == [table.v.min(), table.v.max()]


def test_a_step_response_shows_the_dead_time_and_settles():
    answer = analysis.step_response(MODEL, "u", 2, {"u": 1, "v": 1})
    assert list(answer) == pytest.approx(3.2 * (1 - 0.5 ** np.maximum(answer.index - 1, 0)))
    assert answer.iloc[-1] == pytest.approx(3.2, rel=0.01)
    ramp = analysis.step_response(wb.Model.parse("y[k] = y[k-1] + u[k]"), "u", 1, {"u": 5}, 4)
    assert list(ramp) == [1, 2, 3, 4]


def test_rows_outside_the_training_range_are_marked_by_signal(table):
    model = wb.refit(MODEL, wb.Dataset(table, ["u", "v"], "y"))
    later = table.set_axis(table.index + 1000)
    later.loc[1007, "v"], later.loc[1009, "y"], later.loc[1003, "u"] = 9, -9, np.nan
    outside = analysis.outside_range(model, later).stack()
    assert list(outside[outside].index) == [(1007, "v"), (1009, "y")]
    with pytest.raises(ValueError, match="refit"):
        analysis.outside_range(MODEL, table)
