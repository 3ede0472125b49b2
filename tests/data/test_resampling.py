import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from tests.data.logs import SEEDS, log, timed
from workbench.data import Dataset, resampled


@given(SEEDS)
def test_a_value_logged_on_change_holds_and_is_averaged_over_time(seed):
    rng = np.random.default_rng(seed)
    moves = np.union1d([0], rng.choice(6000, 40))
    table = timed(pd.DataFrame({"y": rng.normal(size=6000)}), "s")
    table["u"] = pd.Series(rng.uniform(size=len(moves)), moves)
    expected = table["u"].ffill().to_numpy().reshape(-1, 60).mean(axis=1)
    logged = table[(table.index % 10 == 0) | table["u"].notna()]
    np.testing.assert_allclose(resampled(logged, 60, output="y")["u"], expected)
    with pytest.raises(ValueError, match="resample="):
        Dataset(logged[:2000].assign(y=lambda t: t["y"].mask(t["u"].notna())), "u", "y")


def test_a_setpoint_logged_a_few_times_holds_to_the_end():
    table = timed(log()).assign(feed=pd.Series([1.0, 3, 2], [0, 100, 200]))
    data = Dataset(table, ["u", "feed"], "y", resample="1min")
    assert data.signals[1].tolist() == [1] * 100 + [3] * 100 + [2] * 800


def test_runs_of_a_clock_that_steps_back_are_resampled_apart():
    autumn = timed(log(rows=300), "min", "2024-10-27", "Europe/Berlin")
    autumn["Time"] = autumn["Time"].dt.tz_localize(None)
    for table, cut in [(autumn, 90), (log(rows=300).assign(Time=60 * (np.arange(300) % 150)), 75)]:
        data = Dataset(table, output="y", resample=120)
        assert data.bounds.tolist() == [0, cut, 150]
        np.testing.assert_allclose(
            data.signals.T, table[["u", "y"]].groupby(table.index // 2).mean()
        )


@pytest.mark.parametrize("stray", ["1970-01-01", "2099-12-31"])
@pytest.mark.parametrize("rows", [[0], [500], [3, 700, 701]])
def test_a_stray_stamp_is_left_out_and_costs_no_memory(stray, rows):
    table = timed(log(), "s")
    table.loc[rows, "Time"] = pd.Timestamp(stray)
    data = Dataset(table, output="y", resample="1s")
    np.testing.assert_array_equal(data.frame.to_numpy(), table.drop(rows)[list(data.frame)])


def test_logs_years_apart_make_no_rows_in_between():
    table = pd.concat([timed(log(), "s", "2014-01-01"), timed(log(), "s")], ignore_index=True)
    assert len(resampled(table, 1)) == 2000
