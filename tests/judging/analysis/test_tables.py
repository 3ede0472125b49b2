import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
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
    found = analysis.parameters(model, table)["standard error"]
    assert list(found) == pytest.approx(expected, 0.05)  # chance may lend white noise some colour


@pytest.mark.parametrize("stated", ["", "disturbance y = 0.05 ar (0.9)"])
def test_with_coloured_noise_standard_errors_are_those_of_its_true_covariance(stated):
    rng, rows = np.random.default_rng(0), 1500
    u, v = oracle.steps(rng, rows), rng.normal(size=rows)
    design, colour = (
        np.column_stack([u, v])[1:],
        toeplitz(0.05**2 / 0.19 * 0.9 ** np.arange(rows - 1)),
    )
    weighted = np.linalg.solve(colour, design) if stated else design
    fit = np.linalg.solve(weighted.T @ design, weighted.T)
    model, found = wb.Model.parse(f"y[k] = 2*u[k] + 0.5*v[k]\n{stated}"), []
    for _ in range(10):
        y = 2 * u + 0.5 * v + lfilter([0.05], [1, -0.9], rng.normal(size=rows))
        table = pd.DataFrame({"u": u, "v": v, "y": y})
        found.append(analysis.parameters(model, table, 1)["standard error"])
    expected = np.sqrt((fit @ colour @ fit.T).diagonal())
    assert np.mean(found, axis=0) == pytest.approx(expected, rel=0.15)


def test_an_unstable_plant_under_feedback_has_the_errors_of_one_step_regression():
    rng = np.random.default_rng(0)
    u, y = rng.normal(size=600), np.zeros(600)
    for k in range(1, 600):
        y[k] = 1.2 * y[k - 1] + 0.5 * u[k - 1] + 0.1 * rng.normal()
        u[k] -= 1.5 * y[k]
    model = wb.Model.parse("y[k] = 1.2*y[k-1] + 0.5*u[k-1]\nnoise y = 0.1")
    design = np.column_stack([y, u])[:-1]
    found = analysis.parameters(model, pd.DataFrame({"u": u, "y": y}))["standard error"]
    assert list(found) == pytest.approx(
        0.1 * np.linalg.inv(design.T @ design).diagonal() ** 0.5, 0.2
    )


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
    assert list(found.loc["u", :"dead time"]) == pytest.approx([1.6, 1.6, 1.6, 2])
    expected = -1.2 * table.v.agg(["mean", "max", "min"])
    assert list(found.loc["v", :"dead time"]) == pytest.approx([*expected, 0])
    assert analysis.gains(MODEL, table[["u", "v"]], {"v": 2})["gain"]["v"] == pytest.approx(-2.4)


def test_a_model_without_feedback_rests_and_has_finite_gains(table):
    model = wb.Model.parse("y = u*v**2")
    assert analysis.gains(model, table, {"u": 2, "v": 3})["gain"].to_dict() == {"u": 9, "v": 12}
    assert analysis.gain_curve(model, table, "u", {"v": 3})["output"].notna().all()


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


@pytest.mark.filterwarnings("ignore:.*outside its training range")
def test_rows_outside_the_training_range_are_marked_by_signal(table):
    model = wb.refit(MODEL, wb.Dataset(table, ["u", "v"], "y"), disturbance="none")
    later = table.set_axis(table.index + 1000)
    later.loc[1007, "v"], later.loc[1009, "y"], later.loc[1003, "u"] = 9, -9, np.nan
    outside = analysis.outside_range(model, later).stack()
    assert list(outside[outside].index) == [(1007, "v"), (1009, "y")]
    with pytest.raises(ValueError, match="refit"):
        analysis.outside_range(MODEL, table)
