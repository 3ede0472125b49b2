"""A problem of several outputs, and the programs of models with disturbances."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import workbench as wb
from workbench.fitting.problem import Problem
from workbench.model import simulation
from workbench.model.lowering import lower
from workbench.model.system import Disturbance

LINES = ["a[k] = 0.8*a[k-1] + 0.5*u[k-1]", "b[k] = 0.6*b[k-1] + 30*u[k-4]"]


def two_lags(rows=400, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    u = rng.uniform(-1, 1, rows)
    a, b = lfilter([0, 0.5], [1, -0.8], u), lfilter([0, 0, 0, 0, 30], [1, -0.6], u)
    a, b = (y + rng.normal(0, noise * y.std(), rows) for y in (a, b))
    return pd.DataFrame({"u": u, "a": a, "b": b})


def problem_of(table, **options):
    return Problem(wb.Dataset(table, ["u"], ["a", "b"], trust=True), **options)


def test_each_output_has_its_own_gaps_and_outliers():
    table = two_lags(noise=0.05)
    table.loc[100, "a"], table.loc[200, "b"], table.loc[300, "b"] = 50.0, np.nan, -9e3
    data = wb.Dataset(table, ["u"], ["a", "b"], trust=True)
    data.trusted = ~data.trusted
    problem = Problem(data)
    assert np.argwhere(np.isnan(problem.records.measured)).tolist() == [[1, 200]]
    assert np.argwhere(np.isnan(problem.cleaned.measured)).tolist() == [
        [0, 100],
        [1, 200],
        [1, 300],
    ]
    assert problem.cleaned.signals[2, 300] == pytest.approx(table.b[[299, 301]].mean())
    assert (problem.count, problem.outliers.tolist()) == (2 * 370 - 1, [100, 300])


def test_the_parts_share_the_lags_and_the_windows():
    table = two_lags(20_000)
    table["b"] = table.b.shift(60).where(table.index % 4 == 0)
    problem = problem_of(table)
    assert problem.sample.rows < 10_000
    for part, measured, name in zip(problem.parts, problem.sample.measured, "ab", strict=True):
        assert (part.data.outputs, part.parts) == ((name,), (part,))
        assert (part.max_lag, part.warmup) == (problem.max_lag, problem.warmup)
        np.testing.assert_array_equal(part.sample.measured[0], measured)


@pytest.mark.parametrize("lines", [LINES, LINES[::-1], ["c[k] = 2*a[k-1]", *LINES[::-1]]])
def test_a_system_runs_in_the_order_of_the_data(lines):
    problem, model = problem_of(table := two_lags()), wb.Model.parse("\n".join(lines))
    assert problem.adopt(model).outputs == ("a", "b")
    for each in (model, problem.adopt(model)):
        run = simulation.estimated(problem.program(each), problem.records)
        np.testing.assert_allclose(run.T[30:], table[["a", "b"]][30:], atol=1e-9)


def test_one_sum_is_refused_for_several_outputs():
    problem = problem_of(two_lags())
    with pytest.raises(ValueError, match="is for 'a', not 'a'"):
        problem.adopt(LINES[0])
    with pytest.raises(ValueError, match=r"data.only\('a'\)"):
        problem.assemble(wb.Model.parse(LINES[0]).terms)


@given(st.lists(st.floats(-0.45, 0.45), max_size=2), st.lists(st.floats(-0.9, 0.9), max_size=1))
def test_a_disturbed_sum_has_the_program_of_its_lowering(ar, ma):
    problem = Problem(wb.Dataset(two_lags(60), ["u"], "a"))
    terms = wb.Model.parse(f"{LINES[0]} + tanh(lowpass(u[k-2], 3))").terms
    model = problem.model(terms, None, Disturbance(0.1, tuple(ar), tuple(ma)))
    assert problem.adopt(model) == model
    for quick, full in zip(problem.program(model), lower(model).program(), strict=True):
        assert str(quick) == str(full)


def slow_plant(seed, rows=2000, drift=0.0):
    """Steps in two inputs, already under way. `late` acts after 150 samples, `early` after 5."""
    rng, pole = np.random.default_rng(seed), np.exp(-1 / 60)
    late, early = (np.repeat(rng.uniform(-1, 1, 50), rng.integers(60, 140, 50)) for _ in "ab")
    late, early = late[: rows + 500], early[: rows + 500]
    y = lfilter([1 - pole], [1, -pole], np.roll(late, 150) - 0.7 * np.roll(early, 5))
    noise = rng.normal(0, 0.02, len(y)) + rng.normal(0, drift, len(y)).cumsum()
    return pd.DataFrame({"late": late, "early": early, "y": y + noise, "noise": noise})[500:]


@pytest.mark.parametrize("drift", [0.0, 0.003])
@pytest.mark.parametrize("seed", range(3))
def test_a_long_dead_time_before_a_slow_lag_is_found(seed, drift):
    problem = Problem(wb.Dataset(slow_plant(seed, drift=drift), ["late", "early"], "y"))
    assert 150 < problem.max_lag < 185
    assert problem.dead_times.tolist() == [[pytest.approx(150, abs=5), pytest.approx(5, abs=5)]]


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_shows_no_dead_time(seed):
    data = wb.Dataset(slow_plant(seed, drift=0.02), ["late", "early"], "noise")
    problem = Problem(data, feedthrough=False)
    assert (problem.max_lag, problem.dead_times.tolist()) == (30, [[1, 1]])


def test_each_output_has_its_own_dead_time():
    assert problem_of(two_lags(noise=0.1)).dead_times.tolist() == [[1], [4]]


def test_a_system_with_no_memory_is_scored_after_the_same_warm_up():
    problem = problem_of(table := two_lags())
    model = problem.adopt("a = u\nb = 2*u")
    errors = (table.b - 2 * table.u)[30:]
    assert model.rmse(table)["b"] == pytest.approx(np.sqrt(np.mean(errors**2)))
