from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import workbench as wb
from workbench import baselines, cases


def dataset(table, dynamic=True):
    return wb.Dataset(table, inputs=list(table.columns[:-1]), output="y", dynamic=dynamic)


def test_the_steady_linear_model_is_least_squares():
    data = cases.load("static").train
    regressors, y = np.column_stack([np.ones(100), *data.signals[:-1]]), data.signals[-1]
    expected = y - regressors @ np.linalg.lstsq(regressors, y)[0]
    assert baselines.linear(data).residuals(data) == pytest.approx(expected, abs=1e-5)


def test_the_dynamic_linear_model_is_not_biased_by_noise_on_the_output():
    rng = np.random.default_rng(0)
    u = rng.normal(size=5000)
    y = lfilter([0, 1], [1, -0.8], u) + rng.normal(0, 0.7, 5000)
    _, pole, gain = baselines.linear(dataset(pd.DataFrame({"u": u, "y": y}))).terms
    assert (pole.args[0].value, gain.args[0].value) == pytest.approx((0.8, 1.0), abs=0.02)


@pytest.mark.parametrize("select", [baselines.stepwise, baselines.orthogonal])
def test_selection_finds_the_terms_of_an_exact_polynomial_process(select):
    u = np.random.default_rng(0).uniform(-1, 1, 300)
    y = lfilter([0, 1], [1, -0.5], 0.2 + u + 0.6 * u * np.roll(u, 1))
    data = dataset(pd.DataFrame({"u": u, "y": y}))
    expected = "y[k] = 0.2 + 1*u[k-1] + 0.5*y[k-1] + 0.6*u[k-1]*u[k-2]"
    assert select(data, degree=3, max_lag=3).plant(6) == expected
    assert len(select(data, terms=3).terms) == 3


def test_stepwise_drops_a_term_that_later_ones_make_useless():
    a, b, blur, noise = np.random.default_rng(1).normal(size=(4, 200))
    table = pd.DataFrame({"a": a, "b": b, "proxy": a + b + 0.5 * blur, "y": a + b + 0.05 * noise})
    assert baselines.stepwise(dataset(table, False), degree=1, terms=2).inputs == ("proxy",)
    assert baselines.stepwise(dataset(table, False), degree=1).inputs == ("a", "b")


def test_each_orthogonal_step_takes_the_term_that_lowers_the_error_most():
    data = cases.load("wiener").train
    lagged = [x[2 - lag : -lag] for x in data.signals for lag in (1, 2)]
    pool = [a * b for a, b in combinations_with_replacement([np.ones(128), *lagged], 2)]
    y, chosen = data.signals[-1, 2:], []

    def variance(places):
        columns = np.column_stack([pool[place] for place in places])
        return np.mean((y - columns @ np.linalg.lstsq(columns, y)[0]) ** 2)

    for terms in range(1, 8):
        chosen.append(min(range(len(pool)), key=lambda place: variance([*chosen, place])))
        model = baselines.orthogonal(data, terms=terms)
        assert model.rmse(data, horizon=1) ** 2 == pytest.approx(variance(chosen))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"degree": 0}, "degree"), ({"terms": 1.5}, "terms"), ({"degree": 9, "max_lag": 20}, "many")],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        baselines.orthogonal(cases.load("wiener").train, **arguments)
