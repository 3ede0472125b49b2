import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import workbench as wb
from tests import oracle
from workbench.judging.analysis import linearise


@given(oracle.models(), st.integers(0, 99))
def test_the_state_space_follows_the_model_through_small_moves(model, seed):
    rng = np.random.default_rng(seed)
    linear = linearise(model, dict(zip("uv", rng.uniform(0.5, 1.5, 2), strict=True)))
    assume(linear.rests and linear.time_constant < 100 and model.inputs)
    moves = rng.normal(size=(40, len(model.inputs)))
    moves[0] = 0.0

    def run(size):
        table = pd.DataFrame(size * moves, columns=model.inputs) + pd.Series(linear.point)
        return oracle.run(model, table, 0, linear.point["y"])

    assume(np.abs(run(1e-6) + run(-1e-6) - 2 * run(0.0)).max() < 1e-9)  # a corner has no slope
    state, expected = np.zeros(len(linear.A)), []
    for move in moves:
        expected.append((linear.C @ state + linear.D @ move)[0])
        state = linear.A @ state + linear.B @ move
    assert run(0.0) == pytest.approx(linear.point["y"], abs=1e-9)
    assert (run(1e-6) - run(-1e-6)) / 2e-6 == pytest.approx(expected, rel=1e-4, abs=1e-5)
    steady = linear.C @ np.linalg.solve(np.eye(len(state)) - linear.A, linear.B) + linear.D
    assert list(linear.gains.values()) == pytest.approx(steady[0], abs=1e-9)


def test_poles_are_those_of_the_feedback_and_the_filters():
    model = wb.Model.parse("y[k] = 0.5*y[k-1] + resonance(lowpass(u[k-3], 2), 10, 8)", period=5)
    linear = linearise(model, {"u": 1})
    ring = np.exp(-0.1 + 2j * np.pi / 8)
    expected = np.sort_complex([0.5, np.exp(-0.5), ring, ring.conjugate()])
    assert np.sort_complex(linear.poles) == pytest.approx(expected)
    assert (linear.time_constant, linear.point["y"], linear.period) == pytest.approx((10, 2, 5))


def test_the_output_chooses_among_steady_states():
    model = wb.Model.parse("y[k] = tanh(3*y[k-1]) + 0.1*u[k]")
    low, high = (linearise(model, {"u": 0, "y": y}).point["y"] for y in (-1, 1))
    assert high == pytest.approx(-low) == pytest.approx(0.99490153)


def test_an_integrator_is_linearised_where_it_is_told():
    linear = linearise(wb.Model.parse("y[k] = y[k-1] - 2*u[k-1]"), {"u": 0, "y": 3})
    assert (linear.rests, linear.point["y"], linear.gains["u"]) == (False, 3, -np.inf)
    assert linear.time_constant == np.inf


def test_a_steady_state_model_has_only_a_direct_term():
    linear = linearise(wb.Model.parse("y = u*v**2"), {"u": 2, "v": 3})
    assert (linear.A.shape, linear.D.tolist()) == ((0, 0), [[9, 12]])


@pytest.mark.parametrize(
    ("point", "message"),
    [(None, "number for 'u'"), ({"U": 1}, "'U'"), ({"u": np.nan}, "number"), ({"u": -1}, "undef")],
)
def test_a_bad_operating_point_is_named(point, message):
    with pytest.raises(ValueError, match=message):
        linearise(wb.Model.parse("y[k] = 0.5*y[k-1] + log(u[k])"), point)
