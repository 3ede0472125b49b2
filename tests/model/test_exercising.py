"""A rounded equation must still be the model."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import workbench as wb
from tests import oracle
from tests.model.systems import SYSTEMS, inputs_for
from workbench import Model

SECOND_ORDER = "y[k] = 0.01 + 1.9*y[k-1] - 0.91*y[k-2] + 0.01*u[k-1]"


def slow_plant(seed, pole, offset, noise=0.02):
    rng = np.random.default_rng(seed)
    u, poles = oracle.steps(rng, 1500, -1, 1, 200), np.poly([pole, 0.9])
    y = lfilter([0, poles.sum()], poles, u) + rng.normal(0, noise, 1500)
    return pd.DataFrame({"u": offset + u, "y": 2 * offset + y})


@settings(max_examples=12)
@given(
    st.integers(0, 99),
    st.floats(0.9, 0.995),
    st.sampled_from([0, 5, 350]),
    st.sampled_from([0.03, 0.001]),
)
def test_what_is_shown_keeps_the_error_within_one_per_cent(seed, pole, offset, noise):
    table, unseen = (slow_plant(each, pole, offset, noise) for each in (seed, seed + 100))
    model = wb.refit(SECOND_ORDER, wb.Dataset(table, output="y"))
    for text in (model.equation(3), str(model) + "\nwarmup 32"):
        assert Model.parse(text).rmse(table) == pytest.approx(model.rmse(table), rel=0.01)
    assert Model.parse(model.equation(3)).rmse(unseen) == pytest.approx(
        model.rmse(unseen), rel=0.01
    )


def test_signals_far_from_zero_are_written_about_their_operating_point():
    u = oracle.steps(np.random.default_rng(0), 400, 345, 355)
    y = (
        80
        + lfilter([0, 0.41237], [1, -0.71234], u - 350)
        + np.random.default_rng(1).normal(0, 0.2, 400)
    )
    model = wb.refit(
        "y[k] = 0 + 0.5*y[k-1] + 1*u[k-1]", wb.Dataset(pd.DataFrame({"u": u, "y": y}), output="y")
    )
    assert re.fullmatch(
        r"y\[k\] = \d\d(\.\d{,3})? \+ 0\.7\d{,3}\*\(y\[k-1\] - (79|80|81)\)"
        r" \+ 0\.4\d{,3}\*\(u\[k-1\] - 350\)",
        model.plant(3),
    )
    assert r"- 350\right)" in model.latex()


def test_only_the_numbers_that_need_more_digits_get_them():
    model = Model.parse(
        "y[k] = 0.99912345678*y[k-1] + 0.001*u[k] + 1.2345678e-7*v[k]\n"
        "range u in (0, 1), v in (0, 1), y in (0, 1)"
    )
    pole, _, slight = (term.args[0].value for term in model.rounded(2).terms)
    assert (pole, slight) == (pytest.approx(0.99912345678, abs=1e-7), 1.2e-7)


def test_a_typed_model_prints_as_it_was_typed():
    text = "y[k] = 0.123456789*y[k-1] + 273.151234*u[k]"
    assert str(Model.parse(text)) == text


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_rounded_system_keeps_its_names_constants_and_behaviour(name):
    model = SYSTEMS[name]
    model = model.with_numbers(lambda n: n if n.fixed else n._replace(value=n.value * 1.0123456789))
    shown, table = Model.parse(model.equation(2)), inputs_for(model, 200)
    assert (list(shown.values), shown.parameters) == (list(model.values), model.parameters)
    assert len(shown.plant()) < len(model.plant())
    run = np.asarray(model.simulate(table))
    np.testing.assert_allclose(shown.simulate(table), run, atol=1e-3 * np.ptp(run))


def test_a_model_that_runs_away_at_the_end_of_its_input_range_is_still_rounded():
    text = "y[k] = 0.912345678912*y[k-1]*u[k] + 1; range u in (-2, 2), y in (0, 3)"
    assert len(Model.parse(text).plant(3)) < len("y[k] = 0.91234567*y[k-1]*u[k] + 1")


@pytest.mark.parametrize("pole", [1.0512345678912, 1.6123456789123])
def test_an_unstable_model_is_rounded_too(pole):
    text = f"y[k] = {pole}*y[k-1] + 0.1234567891234*u[k-1]; range u in (-1, 1), y in (-1, 1)"
    numbers = [leaf.value for leaf in Model.parse(text).rounded(4).leaves if hasattr(leaf, "value")]
    assert numbers == pytest.approx([pole, 0.1234567891234], rel=1e-3)
    assert max(len(str(number)) for number in numbers) <= 10
