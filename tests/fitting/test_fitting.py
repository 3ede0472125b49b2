import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import workbench as wb
from workbench import cases
from workbench.fitting import criteria
from workbench.fitting.problem import Problem
from workbench.fitting.risk import assessed
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import best_run, inverse_of


def first_order(rows=500, noise=0.05, pole=0.8, delay=1, seed=0):
    rng = np.random.default_rng(seed)
    u = rng.uniform(-1, 1, rows)
    y = lfilter([0] * delay + [0.5], [1, -pole], u) + rng.normal(0, noise, rows)
    return pd.DataFrame({"u": u, "y": y})


def problem_of(table, **options):
    return Problem(wb.Dataset(table, output="y"), **options)


def program(problem, text):
    return problem.assemble(wb.Model.parse(text).terms)


def test_the_linear_model_is_the_plant_when_that_is_linear():
    model = wb.linear_model(wb.Dataset(first_order(noise=0.0, delay=9), output="y"))
    assert model.rmse(first_order(noise=0.0, delay=9, seed=1), 30) < 1e-8


def test_refitting_finds_inner_constants():
    table = first_order(noise=0.0).eval("y = 2*tanh(1.5*y)")
    model = wb.refit("y[k] = 1*tanh(2*lowpass(u[k-1], 2))", wb.Dataset(table, output="y"), 80)
    numbers = [leaf.value for leaf in model.leaves if hasattr(leaf, "value")]
    assert numbers == pytest.approx([2, 1.5 * 2.5, -1 / np.log(0.8)], rel=1e-4)


@pytest.mark.parametrize(("delay", "rows", "lags"), [(1, 500, 30), (70, 500, 75), (1, 60, 10)])
def test_the_largest_lag_follows_the_data(delay, rows, lags):
    assert problem_of(first_order(rows, delay=delay)).max_lag == lags


@given(st.integers(0, 1000))
def test_exactly_the_gross_outliers_are_found(seed):
    table, rng = first_order(seed=seed), np.random.default_rng(seed)
    rows = np.sort(rng.choice(np.arange(5, 495, 7), 5, replace=False))
    table.loc[rows, "y"] += rng.choice([-1, 1], 5) * rng.uniform(5, 500, 5)
    data = wb.Dataset(table, output="y", trust=True)
    assert not len(Problem(data).outliers)
    data.trusted = ~data.trusted
    assert Problem(data).outliers.tolist() == rows.tolist()


@pytest.mark.parametrize("name", cases.CASES)
def test_clean_data_has_no_outliers(name):
    assert not len(Problem(cases.load(name).data).outliers)


def test_the_answer_to_a_pulse_is_no_outlier():
    u = (np.arange(600) % 97 == 50).astype(float)
    y = np.roll(u, 3) + np.random.default_rng(0).normal(0, 0.01, 600)
    assert not len(problem_of(pd.DataFrame({"u": u, "y": y})).outliers)


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("0.8*y[k-1] + 0.5*u[k-1]", True),
        ("1.01*y[k-1] + 0.01*u[k-1]", False),
        ("0.8*y[k-1] + 0.5*u[k-1] + y[k-1]**3", False),
        ("0.01/(u[k] - 1.1)**4", False),
    ],
)
def test_the_stress_test_stops_models_that_blow_up(text, passes):
    problem = problem_of(first_order())
    test = StressTest(problem, thorough=True)
    assert test.passes(program(problem, f"y[k] = {text}")) == passes


def test_complexity_counts_numbers_and_choices():
    problem = problem_of(first_order())
    text = "y[k] = 1 + 2*y[k-1] + 3*tanh(u[k-3])*u[k-3]"
    # 3 numbers, 3 signals, one input at a gap of 4, and 2 nonlinearities
    expected = 3 + 3 * 0.2 + 1.0 + 0.5 * np.log(4) + 2
    assert criteria.complexity(program(problem, text), 500) == pytest.approx(expected)


def risk(problem, program):
    run = best_run(program, problem.cleaned)
    return assessed(problem, run, criteria.complexity(program, problem.count)).risk


def test_the_risk_of_white_errors_is_the_bayesian_criterion_for_each_row():
    problem = problem_of(first_order())
    true = program(problem, "y[k] = 0.8*y[k-1] + 0.5*u[k-1]")
    run, count = best_run(true, problem.cleaned), problem.count
    variance = np.mean((problem.records.measured[0] - run[0])[problem.scored] ** 2)
    assert assessed(problem, run, 2).risk == pytest.approx(
        np.log(variance) + 2 * np.log(count) / count
    )


def test_the_true_structure_has_less_risk_than_a_closer_fit_or_a_poorer_one():
    problem = problem_of(first_order())
    true = "y[k] = 0.8*y[k-1] + 0.5*u[k-1]"
    texts = [true, true + " + 0.01*u[k-17]**2 + 0.01*y[k-9]", "y[k] = 0.5*u[k-1]"]
    models = [wb.refit(text, problem.data, 30) for text in texts]
    assert models[1].rmse(problem.data) < models[0].rmse(problem.data)
    assert np.argmin([risk(problem, problem.assemble(model.terms)) for model in models]) == 0


def test_a_long_dead_time_does_not_count_against_the_closer_model():
    table = first_order(800, noise=0.0, delay=55)
    table["y"] = lfilter([0] * 55 + [0.5], [1, -0.8], table.u + 0.7 * table.u**2)
    table["y"] += np.random.default_rng(0).normal(0, 0.05, 800)
    problem = problem_of(table)
    true = program(problem, "y[k] = 2.5*lowpass(u[k-55] + 0.7*u[k-55]**2, 4.48)")
    linear = program(problem, "y[k] = 0.58 + 2.5*lowpass(u[k-55], 4.48)")
    assert risk(problem, true) < risk(problem, linear) - 0.5


def test_a_long_record_is_searched_in_windows_that_respect_its_segments():
    tables = [first_order(30_000, noise=0.0, seed=seed) for seed in range(3)]
    problem = problem_of(tables)
    assert len(problem.sample.measured) < 10_000
    assert wb.linear_model(problem.data).rmse(tables, 30) < 1e-8


def test_windows_go_where_the_output_was_measured():
    table = first_order(300_000, noise=0.0)
    table["y"] = table["y"].where((table.index > 30_000) & (table.index < 80_000))
    assert wb.linear_model(wb.Dataset(table, output="y")).rmse(first_order(noise=0.0), 30) < 1e-8


def test_a_record_that_is_not_at_rest_keeps_its_whole_warm_up():
    assert problem_of(first_order(100), max_lag=60).warmup == 60


@pytest.mark.parametrize("warmup", [0, 3, 200])
def test_refitting_keeps_the_warm_up_that_is_asked_for(warmup):
    data = wb.Dataset(first_order(), output="y")
    assert wb.refit("y[k] = 0.5*y[k-1] + 1*u[k-1]", data, warmup).origin.warmup == warmup


def test_the_linear_yardstick_of_a_growing_series_does_not_grow():
    model = wb.linear_model(wb.Dataset(pd.DataFrame({"y": 1.03 ** np.arange(100)}), output="y"))
    start = pd.DataFrame({"y": np.append(np.ones(5), np.full(995, np.nan))})
    assert model.simulate(start, warmup=5).abs().max() < 1e4


def test_a_drifting_disturbance_does_not_get_a_nearly_integrating_yardstick():
    table, drift = first_order(600), np.random.default_rng(1).normal(0, 0.05, (2, 600)).cumsum(1)
    data = wb.Dataset(table.assign(y=table["y"] + drift[0], idle=drift[1]), output="y")
    shifted = table.assign(idle=drift[1].max())
    assert wb.linear_model(data).rmse(shifted, 30) < 2 * np.abs(drift[0]).max()


@given(st.lists(st.sampled_from([0.0, -1e-30, 1e-300, 1.0, 1e20]), min_size=9, max_size=9))
def test_products_that_rounding_has_spoilt_still_have_an_inverse(entries):
    with np.errstate(over="ignore"):
        assert not np.isnan(inverse_of(np.reshape(entries, (3, 3)))).any()
