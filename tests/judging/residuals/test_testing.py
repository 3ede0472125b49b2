from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.calibration import coloured, slow
from workbench.data import Dataset
from workbench.judging.residuals import correlation_tests
from workbench.model.model import Model
from workbench.model.origin import Origin

ROWS = 600


@pytest.fixture
def table():
    return pd.DataFrame(np.random.default_rng(1).normal(size=(ROWS, 2)), columns=["feed", "heat"])


@pytest.fixture
def noise():
    return pd.Series(np.random.default_rng(2).normal(size=ROWS))


@pytest.fixture
def plant(table, noise):
    return table.assign(y=2 * table.feed.shift(1, fill_value=0) + noise)


def same(a, b):
    pd.testing.assert_frame_equal(a.to_frame(), b.to_frame())


def test_white_noise_passes_both_verdicts_every_time(table, noise):
    result = correlation_tests(noise, table)
    assert (result.passed, result.white) == (True, True)
    assert result.hints == result.not_testable == result.notes == []
    same(result, correlation_tests(noise, table))


def test_excess_is_the_textbook_sum_to_lag_20_whatever_the_lags(table):
    residuals = coloured(np.random.default_rng(0), ROWS)
    result = correlation_tests(residuals, table)
    five = result.to_frame().query("lag <= 20 and test != 'eu'")
    expected = (five.correlation.abs() - 1.96 / np.sqrt(ROWS)).clip(lower=0).sum()
    assert result.excess == pytest.approx(expected)
    assert correlation_tests(residuals, table, lags=5).excess == result.excess
    assert (result.passed, result.white) == (True, False)


def test_hints_use_the_columns_names(table, noise):
    squared = correlation_tests(noise + 0.4 * table.feed.shift(7) ** 2, table)
    assert squared.hints[0] == "residuals follow feed[k-7]²"
    product = correlation_tests(noise + 0.5 * (noise * table.heat).shift(2), table)
    assert product.hints[0] == "residuals follow heat[k-2] × residual[k-2]"
    assert correlation_tests(noise + table.heat.shift(45), table, lags=50).hints[0].endswith("-45]")


def test_a_controller_shows_as_feedback_and_not_as_a_missing_term(table, noise):
    table["heat"] -= 0.5 * noise.shift(2, fill_value=0)
    result = correlation_tests(noise, table)
    assert result.feedback == ["heat follows residual[k-2]"]
    assert result.passed is True


def test_a_missing_slow_input_is_not_taken_for_feedback(noise):
    u = pd.Series(slow(np.random.default_rng(0), ROWS))
    result = correlation_tests(noise + u.shift(3), u)
    assert (result.hints[0], result.feedback) == ("residuals follow u[k-3]", [])


def test_no_lag_reaches_across_experiments_or_holes_in_the_clock(table, noise):
    residuals = noise + table.feed.shift(20, fill_value=0)
    parts = [slice(start, start + 20) for start in range(0, ROWS, 20)]
    listed = correlation_tests([residuals[p] for p in parts], [table[p] for p in parts])
    assert correlation_tests(residuals, table).passed is False
    assert (listed.passed, listed.lags) == (True, 19)
    seconds = np.arange(ROWS) + np.arange(ROWS) // 20 * 1000
    same(listed, correlation_tests(residuals, table.assign(at=pd.to_datetime(seconds, unit="s"))))


def test_a_series_is_matched_by_its_labels(table, noise):
    residuals = noise + table.feed.shift(3)
    same(correlation_tests(residuals.dropna()[::-1], table), correlation_tests(residuals, table))


def test_plain_lists_give_the_same_as_arrays(table, noise):
    rows = table.to_numpy()
    same(correlation_tests(list(noise), rows.tolist()), correlation_tests(noise.to_numpy(), rows))


def test_units_and_offsets_change_nothing(table, noise):
    same(correlation_tests(noise * 1e-8, table * 1e3 + 1e6), correlation_tests(noise, table))


def test_the_output_is_no_input_and_changes_no_verdict(plant, table, noise):
    named = correlation_tests(noise, plant, output="y")
    same(named, correlation_tests(noise, plant, output=plant.y.rename("feed")))
    frame = named.to_frame()
    others = frame[~frame.test.str.startswith("ye")].reset_index(drop=True)
    pd.testing.assert_frame_equal(others, correlation_tests(noise, table).to_frame())


def test_sparse_outputs_are_tested_against_the_inputs_between_them(table, noise):
    residuals = (noise + 2 * table.feed.shift(3))[::10]
    assert correlation_tests(residuals, table).hints[0] == "residuals follow feed[k-3]"


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda e: e[:12], "too few samples: 12"),
        (lambda e: e * np.nan, "too few samples: 0"),
        (lambda e: e * 0 + 3, "constant"),
        (lambda e: e * 1e-16, "round-off"),
    ],
)
def test_what_cannot_be_tested_is_no_pass(table, noise, spoil, reason):
    result = correlation_tests(spoil(noise), table)
    assert (result.passed, result.white, bool(result)) == (None, None, False)
    assert reason in result.not_testable[0]
    assert "not testable" in repr(result)
    assert result.to_frame().empty


def test_round_off_is_judged_against_the_output(table, noise):
    assert correlation_tests(noise * 1e-14, table, output=noise * 1e-13).passed is True
    assert correlation_tests(noise * 1e-7, table, output=noise + 1e9).passed is None


def test_inputs_that_cannot_be_tested_are_named(table, noise):
    result = correlation_tests(noise, table.assign(heat=4.2, valve=table.feed > 1))
    assert result.passed is not None
    assert result.not_testable == [
        "all tests of heat: the input is constant",
        "φ(u², ε) of valve: the input has only two levels",
    ]
    for inputs in [None, table[[]], np.ones(ROWS)]:
        result = correlation_tests(noise, inputs)
        assert (result.passed, result.white) == (None, True)


def test_steady_states_are_tested_at_lag_0_only(table, noise):
    result = correlation_tests(noise + table.heat**2, table, lags=0)
    assert (result.passed, result.white) == (False, None)
    assert result.hints[0] == "residuals follow heat²"
    assert set(result.to_frame().test) == {"ue", "u2e", "u2e2"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e, t: correlation_tests(e.to_numpy()[1:], t), "600 rows but the residuals 599"),
        (lambda e, t: correlation_tests(e, t.set_axis(t.index + 5)), "index"),
        (lambda e, t: correlation_tests([e, e], t), "one entry for each experiment"),
        (lambda e, t: correlation_tests(e.where(e.index != 9, np.inf), t), "infinite at row 9"),
        (lambda e, t: correlation_tests(t, t), "one column"),
        (lambda e, t: correlation_tests(e, "plant.csv"), "input_table must be"),
        (lambda e, t: correlation_tests(e, t, output="yield"), "no column 'yield'"),
        (lambda e, t: correlation_tests(e, t, lags=-1), "lags must be"),
        (lambda e, t: correlation_tests(e, t, lags=10**9), "lags must be"),
        (lambda e, t: correlation_tests(e, t, kind="free"), "kind must be"),
        (lambda e, t: correlation_tests(e, t, warmup=5), "needs a model"),
    ],
)
def test_bad_arguments_are_named(table, noise, call, message):
    with pytest.raises(ValueError, match=message):
        call(noise, table)


def test_a_model_is_tested_in_free_run_or_one_step_ahead(plant):
    data = Dataset(plant, ["feed", "heat"], "y")
    assert correlation_tests(Model.parse("y[k] = 2*feed[k-1]"), data).passed is True
    wrong = Model.parse("y[k] = 0.5*y[k-1] + 2*feed[k-1]")
    result = correlation_tests(wrong, data, kind="one step")
    by_hand = plant.y - 0.5 * plant.y.shift(1) - 2 * plant.feed.shift(1)
    same(result, correlation_tests(by_hand, plant, output="y"))
    assert "one-step residuals" in repr(result)
    assert "free-run residuals" in repr(correlation_tests(wrong, plant))


def test_a_model_is_tested_as_far_as_its_search_reached_and_on_inputs_it_dropped(plant):
    plant["y"] += plant.heat.shift(44, fill_value=0)
    origin = Origin.of(Dataset(plant, ["feed", "heat"], "y"), warmup=5, max_lag=50)
    model = replace(Model.parse("y[k] = 2*feed[k-1]; warmup 5"), origin=origin)
    result = correlation_tests(model, plant)
    assert (result.lags, result.samples) == (50, ROWS - 5)
    assert result.hints[0] == "residuals follow heat[k-44]"


@pytest.mark.parametrize("objective", ["correlation", "correlation_ue", "acf", "ccf", "size"])
def test_a_verdict_says_when_its_rows_were_optimised(plant, objective):
    train, test = Dataset(plant, ["feed"], "y").split(0.5)
    origin = replace(Origin.of(train, 1, 30), objectives=("rmse", objective))
    model = replace(Model.parse("y[k] = 2*feed[k-1]"), origin=origin)
    assert ("optimised" in repr(correlation_tests(model, train))) == (objective != "size")
    assert not correlation_tests(model, test).optimised
