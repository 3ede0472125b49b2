import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from tests.data.logs import SEEDS, log, respond
from workbench.model.origin import Origin

TABLE = log()


def trained(u="u", units=None):
    model = wb.Model.parse(f"y[k] = 0.8*y[k-1] + 0.2*`{u}`[k-2] + 0.1*`{u}`[k-2]^2")
    data = wb.Dataset(TABLE.rename(columns={"u": u}), u, "y", units=units)
    return replace(model, origin=Origin.of(data, 2, 2))


def marked(table, **units):
    table.attrs["units"] = units
    return table


@pytest.mark.parametrize(
    ("own", "other", "factor", "offset"),
    [
        ("kg/h", "t/h", 1e-3, 0),
        ("°C", "degF", 1.8, 32),
        ("deg C", "K", 1, 273.15),
        ("m3/h", "l/min", 1000 / 60, 0),
        ("bar", "kPa", 100, 0),
    ],
)
def test_data_in_another_unit_is_converted(own, other, factor, offset):
    model, table = trained(units={"u": own, "y": own}), TABLE * factor + offset
    named = table.rename(columns={"u": f"u ({other})", "y": f"y [{other}]"})
    for data in (named, marked(table, u=other, y=other), wb.Dataset(table, "u", "y")):
        with pytest.warns(wb.DataWarning, match=f"converted from {other} to {own}"):
            np.testing.assert_allclose(model.simulate(data), model.simulate(TABLE), atol=1e-9)


def test_a_unit_is_taken_from_the_name_that_a_model_was_trained_on():
    model = trained("Feed (kg/h)")
    assert model.origin.units == {"Feed (kg/h)": "kg/h"}
    with pytest.warns(wb.DataWarning):
        result = model.simulate(pd.DataFrame({"Feed (t/h)": TABLE["u"] / 1000, "y": TABLE["y"]}))
    np.testing.assert_allclose(result, trained().simulate(TABLE))
    wide = "Feed \N{FULLWIDTH LEFT PARENTHESIS}t/h\N{FULLWIDTH RIGHT PARENTHESIS}"
    assert trained(wide).origin.units == {wide: "t/h"}
    assert wb.Dataset(TABLE.rename(columns={"u": "CO(GT)"}), output="y").units == {}


@pytest.mark.parametrize(
    ("own", "other"),
    [("kg/h", "m³/h"), ("bar", "barg"), ("rpm", "Hz"), ("Nm3/h", "m3/h"), ("m", "m**9**9**9")],
)
def test_a_unit_that_cannot_be_converted_is_refused(own, other):
    model = trained(units={"u": own})
    with pytest.raises(ValueError, match=f"'u' in {own}, but the data has it in"):
        model.simulate(marked(TABLE.copy(), u=other))


@given(SEEDS, st.sampled_from([-9999, 32767, -200, 47.3]))
def test_a_bad_input_acts_as_a_missing_one(seed, bad):
    table, model = log(seed), trained()
    table.loc[[300, 301], "u"] = bad
    with pytest.warns(wb.DataWarning, match="2 rows"):
        result = model.simulate(table)
    pd.testing.assert_series_equal(result, model.simulate(table.replace(bad, np.nan)))
    with warnings.catch_warnings(action="ignore"):
        assert model.simulate(model.align(table, trust=True)).max() > 100


def measured(seed, hold=10):
    """A log whose input is read by a noisy sensor."""
    table = log(seed, hold=hold)
    return table.assign(u=table["u"] + np.random.default_rng(seed).normal(0, 0.003, 1000))


@pytest.mark.parametrize(
    ("hold", "stop", "run"),
    [*product((1, 10), [600], ("simulate", "predict")), (10, 1000, "predict")],
)
def test_a_stuck_input_acts_as_a_missing_one(hold, stop, run):
    model, found = trained(), 0
    for seed in range(30):
        table = measured(seed, hold)
        start = (table["u"][300:400] - 0.5).abs().idxmin()
        rows = (table.index >= start) & (table.index < stop)
        stuck = table.assign(u=table["u"].mask(rows, table["u"][start]))
        result = getattr(model, run)(table.assign(u=table["u"].mask(rows)))
        with warnings.catch_warnings(record=True, action="always") as told:
            found += getattr(model, run)(stuck).equals(result) and "sticks" in str(told[0].message)
        assert model.align(stuck, trust="u").signals.shape[1] == 1000
    assert found >= 28


@pytest.mark.parametrize("start", [200, 420, 510])
def test_a_smooth_input_that_stops_and_then_catches_up_is_stuck(start):
    u = 0.5 + 0.4 * np.sin(np.arange(1000) / 33)
    paused = np.r_[u[:start], np.full(80, u[start]), u[start:-80]]
    assert trained().simulate(pd.DataFrame({"u": paused})).count() == 1000
    u[start : start + 80] = u[start]
    with pytest.warns(wb.DataWarning, match="'u' sticks .* 80 rows"):
        assert trained().simulate(pd.DataFrame({"u": u})).count() == 920


HELD = {
    "a step test": lambda u: np.repeat([0.2, 0.5, 0.4, 0.8], 250),
    "uneven steps": lambda u: np.repeat(u[:41], [10] * 20 + [600] + [10] * 20),
    "steps by hand in a running plant": lambda u: np.r_[
        u[:301], np.repeat([u[300], 0.6, 0.4], 133), u[700:]
    ],
    "a test that ends at rest": lambda u: np.r_[u[:600], np.full(400, 0.5)],
    "a forecast from the last value": lambda u: np.r_[u[:600], np.full(400, u[599])],
    "a test that starts at rest": lambda u: np.r_[np.full(400, u[400]), u[400:]],
    "a ramp and a soak": lambda u: np.interp(
        np.arange(1000), [0, 300, 600, 999], [0, *u[:1], *u[:1], 1]
    ),
    "a valve at its stop": lambda u: np.r_[u[:300], np.full(300, u.max()), u[600:]],
}


@pytest.mark.parametrize("kind", HELD)
@given(SEEDS, st.sampled_from([1, 10]))
def test_a_stepped_or_held_input_is_run(kind, seed, hold):
    u = HELD[kind](measured(seed, hold)["u"].to_numpy())
    assert trained().simulate(pd.DataFrame({"u": u})).count() == len(u)


@given(SEEDS)
def test_a_pause_in_a_random_test_signal_is_run(seed):
    table = log(seed, hold=1)[["u"]]
    table.loc[300:600, "u"] = 0.25
    assert trained().simulate(table).count() == 1000


@given(SEEDS)
def test_an_output_that_is_scored_can_show_that_an_input_was_truly_held(seed):
    u = measured(seed)["u"].to_numpy(copy=True)
    u[400:600] = 0.5
    table = pd.DataFrame({"u": u, "y": respond(u, np.random.default_rng(seed))})
    assert trained().align(table).signals.shape[1] == 1000


def test_bad_outputs_are_not_scored():
    table = log(1)
    table.loc[[0, 100], "y"], table.loc[200, "y"], table.loc[400:600, "y"] = -9999, 55, 0.7
    with pytest.warns(wb.DataWarning):
        assert trained().rmse(table) == pytest.approx(0.01, rel=0.5)


@given(SEEDS, st.sampled_from([np.nan, 0.5, 1e6, -9999]))
def test_a_free_run_owes_nothing_to_later_outputs(seed, junk):
    table = log(seed)
    table.loc[1, "y"] = 40
    other = table.assign(y=table["y"].mask(table.index >= 5, junk))
    with warnings.catch_warnings(action="ignore"):
        pd.testing.assert_series_equal(trained().simulate(table, 5), trained().simulate(other, 5))


def test_rows_outside_the_training_range_are_counted_and_run():
    u = np.r_[np.full(50, 0.5), np.full(30, 1.1), 7.0, np.full(19, 0.5)]
    with pytest.warns(wb.DataWarning, match="outside its training range .* on 31 of 100 rows"):
        assert trained().simulate(pd.DataFrame({"u": u})).notna().all()
    with warnings.catch_warnings(action="error"):
        assert "on 30 of 80" in trained().simulate(pd.DataFrame({"u": u[:80]})).attrs["notes"][0]
        assert trained().simulate(TABLE).attrs == {}


@pytest.mark.parametrize(
    "u",
    [TABLE["u"].mask(TABLE.index // 3 == 100, 5.0), np.arange(-1500.0, 1500)],
    ids=["a pulse", "a ramp through 999"],
)
def test_a_test_signal_beyond_the_training_range_is_run(u):
    with pytest.warns(wb.DataWarning, match="outside its training range"):
        assert trained().simulate(pd.DataFrame({"u": u})).count() == len(u)
