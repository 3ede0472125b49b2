import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import workbench as wb
from tests.luck import for_most_seeds
from tests.plants import (
    GAIN,
    LAG,
    TIME_CONSTANT,
    answer,
    closed_loop,
    open_loop,
    steps,
    unstable_loop,
)
from workbench.judging.analysis.account import Account
from workbench.judging.analysis.intervals import Opinion, interval

LAGGING = f"y[k] = 0.9*y[k-1] + 0.1*u[k-{LAG}] + 0.1"


def fitted(table, text=LAGGING, disturbance="auto", **options):
    data = wb.Dataset(table, [c for c in table if c not in ("y", "t")], "y", **options)
    return wb.refit(text, data, disturbance=disturbance), data


def ends(model, data, name="u", figure="gain"):
    return tuple(wb.analysis.gains(model, data).loc[name, [f"{figure} low", f"{figure} high"]])


def told(model, data):
    return " ".join(Account(model, data).sentences)


@settings(max_examples=10)
@given(st.floats(2.0, 3000.0), st.integers(0, 40), st.sampled_from([-3.0, 0.01]))
def test_a_first_order_lag_has_its_own_time_constant_and_delay_in_seconds(constant, lag, gain):
    pole = math.exp(-1 / constant)
    text = f"y[k] = {pole!r}*y[k-1] + {gain * (1 - pole)!r}*u[k-{lag + 1}]"
    found = wb.analysis.gains(wb.Model.parse(text, period=2.0), pd.DataFrame({"u": [0.0, 1.0]}))
    expected = [gain, 2 * constant, 2 * lag]
    assert list(found.loc["u", ["gain", "time constant", "delay"]]) == pytest.approx(
        expected, 1e-4, 1e-2
    )
    assert found.filter(like=" low").isna().all(axis=None)


@for_most_seeds
def test_a_steady_state_interval_is_that_of_ordinary_least_squares(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"u": rng.normal(size=60)})
    table["y"] = 3 * table.u + rng.normal(size=60)
    expected = sm.OLS(table.y, sm.add_constant(table.u)).fit().conf_int().loc["u"]
    assert ends(*fitted(table, "y = 2*u + 1", dynamic=False)) == pytest.approx(
        tuple(expected), 5e-3
    )


def test_intervals_cover_the_truth_under_drift_and_stay_narrow():
    covered, widths = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        table = closed_loop(rng, steps(rng)) if seed % 2 else open_loop(rng, steps(rng))
        row = wb.analysis.gains(*fitted(table, disturbance="drift")).loc["u"]
        truth = {"gain": GAIN, "time constant": TIME_CONSTANT, "delay": LAG - 1}
        covered.append([row[f"{n} low"] <= true <= row[f"{n} high"] for n, true in truth.items()])
        widths.append(row["gain high"] - row["gain low"])
    assert (np.sum(covered, axis=0) >= 5).all()
    assert np.median(widths) < GAIN / 5


@for_most_seeds
def test_a_slower_mode_that_the_model_lacks_is_allowed_for(seed):
    rng = np.random.default_rng(seed)
    u = steps(rng, hold=10)
    table = open_loop(rng, u, drift=0.0, noise=0.2)
    table["y"] += lfilter([0, 0.3 * 0.02], [1, -0.98], u)
    low, high = ends(*fitted(table, disturbance="none"))
    assert low < GAIN + 0.3 < high


@for_most_seeds
def test_a_lag_that_never_settles_has_a_wide_interval(seed):
    rng = np.random.default_rng(seed)
    u = np.repeat([0.0, 1.0], [20, 60])
    table = pd.DataFrame({"u": u, "y": lfilter([0, 0.01], [1, -0.99], u) + rng.normal(0, 0.04, 80)})
    model, data = fitted(table, "y[k] = 0.98*y[k-1] + 0.01*u[k-1]", "none")
    low, high = ends(model, data)
    assert low < 1 < 2 < high
    assert "too short" in told(model, data)


@pytest.mark.parametrize(("error", "high"), [(0.2, 1 / (1 - 1.96 * 0.2)), (0.6, math.inf)])
def test_a_gain_that_is_one_over_a_doubtful_leak_has_the_leaks_interval_inverted(error, high):
    opinion = Opinion(np.ones(3), np.full((4, 4), error**2), np.zeros(3, bool), 10**6)
    assert interval([opinion], 0, 1.0) == pytest.approx((1 / (1 + 1.96 * error), high), 0.15)


def test_rivals_widen_the_interval_and_are_saved_with_the_model(tmp_path):
    rng = np.random.default_rng(0)
    model, data = fitted(open_loop(rng, steps(rng), drift=0.0), disturbance="none")
    rival = "const a = 0.9, b = 0.3\ny[k] = a*y[k-1] + b*u[k-4]"
    replace(model, origin=replace(model.origin, rivals=((rival, 0.5),))).save(tmp_path / "m.json")
    assert ends(model, data)[1] < 2.1
    assert ends(wb.load(tmp_path / "m.json"), data)[1] == pytest.approx(3.0, 0.02)


def test_one_frequency_does_not_give_the_gain():
    rng = np.random.default_rng(0)
    table = open_loop(rng, np.sin(np.arange(900) / 4), drift=0.0)[300:]
    model, data = fitted(table, disturbance="none")
    low, high = ends(model, data)
    assert high - low > GAIN
    assert "unknown: 'u' moved at one frequency only. To find out, step 'u' by" in told(model, data)


def test_a_loop_at_one_setpoint_does_not_give_the_gain():
    model, data = fitted(closed_loop(np.random.default_rng(0), np.zeros(800)), disturbance="drift")
    assert ends(model, data) == ends(model, data.frame) == (-math.inf, math.inf)
    assert all(part in told(model, data) for part in ("'u' follows 'y'", "controller in manual"))


def test_a_controllers_inverse_is_not_taken_for_the_plant():
    rng = np.random.default_rng(0)
    model, data = fitted(
        closed_loop(rng, steps(rng)), "y[k] = 0.9*y[k-1] - u[k] + 0.9*u[k-1] + 5", "none"
    )
    assert ends(model, data) == (-math.inf, math.inf)
    assert told(model, data).endswith("the model may be the controller's inverse.")


@for_most_seeds
def test_inputs_that_are_left_out_are_told_apart(seed):
    rng = np.random.default_rng(seed)
    table = open_loop(rng, steps(rng), drift=0.0).assign(idle=steps(rng, hold=70), held=5.0)
    model, data = fitted(table, disturbance="none")
    low, high = ends(model, data, "idle")
    assert -0.02 < low < 0 < high < 0.02
    assert all(
        part in told(model, data) for part in ("No effect on 'y' was found", "'held' never moved")
    )
    twins = fitted(table[["u", "y"]].assign(twin=2 * table.u), disturbance="none")
    assert ends(*twins) == (-math.inf, math.inf)
    assert "'u' and 'twin' moved together" in told(*twins)


@for_most_seeds
def test_the_account_has_units_seconds_and_the_verdict(seed):
    rng = np.random.default_rng(seed)
    table = open_loop(rng, steps(rng), drift=0.0, noise=0.002).assign(t=np.arange(1200) * 2.0)
    text = told(*fitted(table, time="t", units={"u": "%", "y": "°C"}))
    for part in ("is 2 °C per %", "time constant of 30 s", "white noise", "no trace of the inputs"):
        assert part in text


@for_most_seeds
def test_a_poor_model_is_said_to_be_poor(seed):
    rng = np.random.default_rng(seed)
    u = steps(rng, hold=20)
    table = pd.DataFrame({"u": u, "y": answer(u * u + u / 2) + rng.normal(0, 0.05, len(u))})
    text = told(*fitted(table, disturbance="none"))
    assert "explains little" in text
    assert "residual tests fail" in text


def test_an_unstable_plant_is_said_to_be_so():
    data = wb.Dataset(unstable_loop(np.random.default_rng(0)), "u", "y")
    text = told(wb.Model.parse("y[k] = 1.05*y[k-1] + 0.1*u[k-1]\nnoise y = 0.01"), data)
    assert "unstable: left alone, a deviation doubles every 14 samples" in text
    assert "sample ahead, it misses 'y' by 0.0" in text


def test_a_dead_zone_at_the_mean_inputs_gives_no_single_gain():
    rng = np.random.default_rng(0)
    model = wb.Model.parse("y[k] = 0.8*y[k-1] + 0.2*max(u[k-1] - 1, 0)")
    table = pd.DataFrame({"u": steps(rng, 600, 20)})
    table["y"] = model.simulate(table) + rng.normal(0, 0.01, 600)
    assert "no single gain" in told(model, wb.Dataset(table, "u", "y"))


@pytest.mark.parametrize("shown", ["x", "min(x, 1.2)"])
def test_a_gain_that_is_set_to_one_has_the_interval_of_a_fitted_one(shown):
    rng, text = np.random.default_rng(0), f"hidden x\nd(x)/dt = (u - x)/10\ny = {shown}"
    table = pd.DataFrame({"u": steps(rng, 900, 45)})
    table["y"] = wb.Model.parse(text).simulate(table) + rng.normal(0, 0.05, 900)
    model, data = fitted(table, text)
    model = replace(model, origin=replace(model.origin, rivals=((model.equation(), 1.0),) * 4))
    free = fitted(table, text.replace("(u", "(1.1*u"))
    assert np.ptp(ends(model, data)) == pytest.approx(np.ptp(ends(*free)), rel=0.5)
    assert np.isfinite(ends(model, data, figure="delay")).all()
    assert "'y' is 1 (95%" in told(model, data)


@pytest.mark.parametrize(
    "text",
    [
        "hidden x\nx[k] = min(u[k], max(u[k] - 0.5, x[k-1]))\ny[k] = 0.8*y[k-1] + 0.3*x[k-1]",
        "y = 2*max(u - 1, 0)",
    ],
)
def test_play_or_a_steady_dead_zone_gives_no_single_gain(text):
    rng, model = np.random.default_rng(0), wb.Model.parse(text)
    table = pd.DataFrame({"u": steps(rng, 600, 20)})
    table["y"] = model.simulate(table) + rng.normal(0, 0.01, 600)
    assert "no single gain" in told(model, wb.Dataset(table, "u", "y", dynamic=model.dynamic))


def test_a_constant_explains_nothing_of_what_moved_in_the_warm_up():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"u": steps(rng, 300), "y": rng.normal(0, 1, 300)})
    table.loc[:29, "y"] += np.linspace(8, 0, 30)
    model = wb.Model.parse("y[k] = 0\nwarmup 30")
    assert "explains little, 0%," in told(model, wb.Dataset(table, "u", "y"))


@pytest.mark.parametrize(("friction", "rings"), [(0.04, True), (0.3, False)])
def test_a_resonance_is_not_passed_off_as_a_lag(friction, rings):
    model = wb.Model.parse(f"hidden v\nd(y)/dt = v\nd(v)/dt = 0.1*u - 0.04*y - {friction}*v")
    table = pd.DataFrame({"u": steps(rng := np.random.default_rng(0), 600)})
    table["y"] = model.simulate(table) + rng.normal(0, 0.01, 600)
    text = told(model, wb.Dataset(table, "u", "y"))
    assert ("rings" in text) == rings
    assert ("period of 32 samples and a damping ratio of 0.1," in text) == rings


def test_each_output_is_set_beside_the_linear_model():
    model, linear = (wb.Model.parse(f"p = 2*u\nq = {q}") for q in ("u + u**2", "u + 1"))
    table = pd.DataFrame({"u": (rng := np.random.default_rng(0)).normal(size=200)})
    table = table.join(model.simulate(table) + rng.normal(0, 0.1, (200, 2)))
    (said,) = Account(model, wb.Dataset(table, "u", ["p", "q"])).beside_linear(linear)
    assert "is no larger on 'p' and " in said
    assert said.endswith("times as large on 'q'.")


def test_no_interval_is_quoted_for_a_plant_that_never_settled():
    u = np.repeat([0.0, 1.0], [10, 16])
    table = open_loop(np.random.default_rng(0), u, drift=0.0, noise=0.03)
    assert "to 'y' is unknown: the record is too short" in told(*fitted(table, disturbance="none"))


def test_a_model_is_said_not_to_settle_at_inputs_that_were_never_held():
    rng, text = np.random.default_rng(0), "y[k] = 0.8*y[k-1] + 0.05*y[k-1]**2 + 0.2*u[k-1]"
    table = pd.DataFrame({"u": np.append(0.0, rng.normal(size=400))})
    table["y"] = wb.Model.parse(text).simulate(table) + rng.normal(0, 0.005, 401)
    assert "at some logged inputs the model does not settle" in told(*fitted(table, text))
