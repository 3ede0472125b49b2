"""Systems, run through their lowered step, against the equations as they are written."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm

from tests import oracle
from tests.model.systems import SYSTEMS, inputs_for
from workbench import DivergenceError, Model
from workbench.model import steady
from workbench.model.integration import Scheme
from workbench.model.lowering import lower


def everything(model, table):
    return pd.concat([model.simulate(table), model.states(table)], axis=1)[list(model.defined)]


def assert_close(found, expected, share):
    spans = np.ptp(np.asarray(expected), axis=0)
    np.testing.assert_allclose(found / spans, expected / spans, rtol=0, atol=share)


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_runs_from_rest_like_its_twin(name):
    model = SYSTEMS[name]
    table = inputs_for(model, 120)
    found = everything(model, table)
    expected = oracle.run_system(model, table, found.iloc[0])
    assert_close(found, expected, 1e-3 if name == "tanks" else 1e-5 if model.integrates else 1e-9)
    assert (
        np.ptp(everything(model, table.iloc[[0] * 9].reset_index(drop=True)), axis=0).max() < 1e-7
    )


def test_a_state_stops_at_its_limit():
    upper = SYSTEMS["tanks"].states(pd.DataFrame({"pump": np.repeat([0.5, 2, 0], 200)})).upper
    assert (upper[0], upper[399], upper[599]) == pytest.approx(
        ((0.05 / 0.04) ** 2, 10, 0), abs=1e-3
    )
    assert upper.between(0, 10).all()


def test_a_stated_or_measured_start_is_the_first_row():
    model = Model.parse("hidden v = 2\nd(x)/dt = v\nd(v)/dt = -x + 0*u", period=0.25)
    table, t = pd.DataFrame({"u": 0.0, "x": [1.0] + [np.nan] * 39}), 0.25 * np.arange(40)
    np.testing.assert_allclose(model.simulate(table), np.cos(t) + 2 * np.sin(t), atol=2e-5)


@pytest.mark.parametrize("period", [0.1, 3, 20])
@pytest.mark.parametrize("name", ["heaters", "dead times"])
def test_a_differential_model_runs_at_any_period(name, period):
    model, times = SYSTEMS[name], period * np.arange(150)
    table = inputs_for(model, 150).set_axis(pd.to_timedelta(times, "s"))
    found = everything(model, table)
    assert_close(
        found[list(model.outputs)],
        oracle.run_system(model, table, found.iloc[0], times)[list(model.outputs)],
        2e-5,
    )


@pytest.mark.parametrize("name", ["heaters", "dead times", "spring"])
def test_a_differential_model_runs_on_uneven_stamps(name):
    model = SYSTEMS[name]
    times = np.random.default_rng(0).uniform(0.1, 3, 100).cumsum().round(3) * model.period
    table = inputs_for(model, 100).set_axis(pd.to_timedelta(times, "s"))
    found, outputs = everything(model, table), list(model.outputs)
    assert_close(
        found[outputs],
        oracle.run_system(model, table, found.iloc[0], times)[outputs],
        2e-3 if name == "dead times" else 1e-4,
    )


def test_a_model_that_counts_samples_keeps_its_period():
    table = inputs_for(SYSTEMS["mixed"], 20).set_axis(pd.to_timedelta(5 * np.arange(20), "s"))
    with pytest.raises(ValueError, match="every 1 s"):
        SYSTEMS["mixed"].simulate(table)


@settings(max_examples=12)
@given(st.floats(-6, 0.5), st.booleans())
def test_a_time_constant_may_be_far_shorter_than_the_period(exponent, limited):
    fast = 10.0**exponent
    text = f"hidden x{' in (0, 2)' * limited}\nd(x)/dt = (u - x)/{fast}\nd(y)/dt = (x - y)/3"
    model = Model.parse(text, period=1)
    table = inputs_for(model, 60)
    step = expm([[-1 / fast, 0, 1 / fast], [1 / 3, -1 / 3, 0], [0, 0, 0]])[:2]
    states = [np.full(2, table.u[0])]
    for u in table.u[:-1]:
        states.append(step @ [*states[-1], u])
    assert_close(everything(model, table), np.array(states), 2e-3 if limited else 1e-4)


def test_data_that_makes_a_model_stiff_gets_finer_steps():
    model = Model.parse("d(y)/dt = 0.01*u*(v - y)", period=1)
    table = inputs_for(model, 50).assign(u=3000.0)
    np.testing.assert_allclose(model.simulate(table)[1:], table.v[:-1], atol=1e-4)


def test_a_delayed_state_is_interpolated():
    model = Model.parse("d(y)/dt = u - 0.2*delay(y, 1.03)", period=0.02)
    response = model.simulate(pd.DataFrame({"u": 1.0, "y": [0.0] + [np.nan] * 100}), 1)
    assert response[100] == pytest.approx(
        2 - 0.1 * (2 - 1.03) ** 2, abs=1e-4
    )  # by the method of steps


def test_several_outputs_come_as_a_table_and_are_scored_each_on_its_own_rows():
    model = SYSTEMS["heaters"]
    table = inputs_for(model, 60).set_axis(range(100, 160))
    run = model.simulate(table)
    assert (list(run), run.index.equals(table.index)) == (["T1", "T2"], True)
    table = table.join(run)
    table.loc[130:, "T1"] += 2.0
    table.loc[table.index % 3 > 0, "T2"] = np.nan
    assert model.rmse(table, 30).to_dict() == pytest.approx({"T1": 2, "T2": 0}, abs=1e-6)
    assert np.isfinite(model.residuals(table, 30)).sum(axis=0).tolist() == [30, 10]


def test_a_steady_state_system_has_no_past():
    model = Model.parse("hidden area\narea = 3*r**2\nvolume = area*h\nmass = 2*volume")
    found = model.simulate(pd.DataFrame({"r": [1, 2], "h": [5, 1]}))
    assert not model.dynamic
    assert found.to_dict("list") == {"volume": [15, 12], "mass": [30, 24]}


def test_an_unstable_system_diverges_and_an_integrating_one_does_not():
    table = pd.DataFrame({"u": np.ones(3000), "y": 0.0})
    with pytest.raises(DivergenceError, match="row"):
        Model.parse("d(y)/dt = 0.05*y + u").simulate(table, 1)
    mass = Model.parse("hidden v\nd(y)/dt = v\nd(v)/dt = u")
    assert mass.simulate(table, 1).iloc[-1] == pytest.approx(2999**2 / 2)


def chain(count, first):
    """Lags in a row, of which the first has the rate `first` and the others 0.5."""
    lines = [f"hidden x{i}; d(x{i})/dt = 0.5*(x{i - 1} - x{i})" for i in range(1, count)]
    return Model.parse(
        "\n".join([f"hidden x0; d(x0)/dt = {first}*(u - x0)", *lines, f"y = x{count - 1}"])
    )


@pytest.mark.parametrize("first", [0.5, 1e4])
def test_thirty_states_run_whether_stiff_or_not(first):
    rates = np.r_[0, first, np.full(29, 0.5)]
    step, state = expm(np.diag(rates[1:], -1) - np.diag(rates)), np.eye(31)[0]
    expected = [0.0, *((np.linalg.matrix_power(step, k) @ state)[-1] for k in range(99))]
    found = chain(30, first).simulate(pd.DataFrame({"u": np.minimum(np.arange(100.0), 1)}))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_step_grows_as_the_couplings_do_and_its_prior_as_the_states():
    short, long = (lower(chain(count, 1e4), scheme=Scheme(8, True)) for count in (10, 30))
    assert len(long.lines) < 3.5 * len(short.lines)
    assert len(long.program().prior) <= 32


def test_a_stiff_ring_of_states_is_solved_with_its_fill_in():
    model = Model.parse(
        """
        hidden a, b, c, flow
        flow = 900*(y - a)
        d(a)/dt = flow + u; d(b)/dt = a - b; d(c)/dt = 700*(b - c); d(y)/dt = 0.3*c - y
        """
    )
    rates = np.zeros((5, 5))
    rates[:4] = [[-900, 0, 0, 900, 1], [1, -1, 0, 0, 0], [0, 700, -700, 0, 0], [0, 0, 0.3, -1, 0]]
    expected = [0.0, *(expm(rates * k)[3, 4] for k in range(29))]
    found = model.simulate(pd.DataFrame({"u": np.minimum(np.arange(30.0), 1)}))
    assert_close(found, np.array(expected), 1e-4)


def test_a_tank_that_runs_empty_is_told_the_line_that_it_lacks():
    text, table = "d(h)/dt = u - 0.2*sqrt(h)", pd.DataFrame({"u": np.r_[0.2, np.zeros(19)]})
    with pytest.raises(DivergenceError, match=r"'output h in \(0, inf\)'"):
        Model.parse(text).simulate(table)
    expected = np.maximum(1 - 0.1 * np.maximum(np.arange(20) - 1, 0), 0) ** 2
    found = Model.parse(text + "; output h in (0, inf)").simulate(table)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_several_segments_need_no_kernels_of_their_own():
    model = chain(2, 0.5)
    tables = [pd.DataFrame({"u": np.ones(9), "y": 1.0})] * 3
    lowered, records = model.lowerings.on(model.align(tables), 2, False)
    assert steady.starts(lowered.program, records).flags.c_contiguous


def test_a_system_too_large_for_the_stiff_method_runs_if_it_does_not_need_it():
    total = " + ".join(f"x{i}" for i in range(30))
    lines = [f"hidden x{i}; d(x{i})/dt = 0.2*u - 0.5*x{i} + 0.01*({total})" for i in range(30)]
    model = Model.parse("\n".join([*lines, "y = x0"]))
    found = model.simulate(pd.DataFrame({"u": np.minimum(np.arange(20.0), 1)}))
    np.testing.assert_allclose(found, [0, *-np.expm1(-0.2 * np.arange(19))], atol=1e-5)
