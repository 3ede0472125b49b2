import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.fitting.consensus import dissent
from workbench.fitting.problem import Problem
from workbench.fitting.risk import assessed, started


def levels(*values):
    """Runs of one output, each constant."""
    return np.array(values, float)[:, None, None] * np.ones((1, 1, 4))


def test_dissent_is_the_distance_from_the_median_over_the_usual_one():
    found = dissent(levels(0, 1, 2, 4, 12), np.zeros(5), np.ones(1))
    assert found == pytest.approx(np.log1p(np.array([4, 1, 0, 4, 100]) / (4 + 1)))


def test_a_model_that_is_far_ahead_of_the_rest_is_not_outvoted():
    risks = np.array([0, 3, 3, 3, np.inf])
    assert (risks + dissent(levels(9, 1, 1, 1, 1), risks, np.ones(1))).argmin() == 0


@given(st.integers(0, 1000), st.floats(1e-6, 1e6), st.floats(-100, 100))
def test_dissent_has_no_unit(seed, scale, shift):
    rng = np.random.default_rng(seed)
    runs, risks = rng.normal(size=(7, 2, 20)), rng.uniform(0, 0.3, 7)
    other = (runs + shift) * np.array([[scale], [1.0]])
    found = dissent(other, risks + shift, np.array([scale**2, 1.0]))
    assert found == pytest.approx(dissent(runs, risks, np.ones(2)))


@pytest.mark.parametrize(("error", "rise"), [(0.5, 0.0), (1.0, 0.0), (3.0, np.log(3))])
def test_a_start_that_the_warm_up_misses_costs_the_log_of_the_errors_ratio(error, rise):
    y = np.sin(np.arange(100) / 5)
    problem = Problem(wb.Dataset(pd.DataFrame({"u": np.roll(y, -3), "y": y}), output="y"))
    best = assessed(problem, y[None] + 1, 2)
    assert started(problem, best, y[None] + error).hedged - best.hedged == pytest.approx(rise)
