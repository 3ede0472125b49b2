import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.logs import SEEDS, as_file, log, timed
from workbench.data import Dataset
from workbench.data.reading import read_table

ROWS = np.arange(300)


def period_of(name, clock):
    table = log(rows=300).assign(**{name: clock})
    (period,) = {Dataset(each, output="y").period for each in (table, read_table(as_file(table)))}
    return period


@given(st.sampled_from([1, 5, 60, 600, 3600]), st.sampled_from([45_000.3, 739_000]), st.booleans())
def test_day_numbers_of_excel_and_matlab_give_the_period_in_seconds(period, first, rounded):
    days = first + ROWS * period / 86_400
    assert period_of("Time", days.round(6) if rounded else days) == period


@pytest.mark.parametrize("period", [0.001, 0.1, 0.125, 0.25, 0.5, 1, 60])
def test_seconds_since_midnight_are_no_day_numbers(period):
    assert period_of("Time", 45_000 + ROWS * period) == period


@pytest.mark.parametrize(
    ("name", "period"),
    [("Time (us)", 1e-4), ("Time [µs]", 1e-4), ("t_ns", 1e-7), ("time_ms", 0.1), ("t (s)", 100)],
)
def test_a_clock_counts_in_the_unit_of_its_name(name, period):
    assert period_of(name, 100 * ROWS) == period


def test_stamps_keep_their_nanoseconds():
    assert period_of("Time", timed(log(rows=300), "250ns")["Time"]) == 2.5e-7


@pytest.mark.parametrize(("first", "later"), [(60, 45), (60, 120), (10, 1), (1, 1.25)])
@pytest.mark.parametrize("change", [100, 250])
def test_a_change_of_rate_names_both_periods(first, later, change):
    seconds = np.cumsum(np.where(change > ROWS, first, later))
    for clock in (seconds, pd.to_datetime(seconds, unit="s")):
        table = log(rows=300).assign(Time=clock)
        with pytest.raises(ValueError, match=f"from {first} s to {later} s, near row {change - 1}"):
            Dataset(table, output="y")
        assert Dataset(table, output="y", resample=max(first, later)).period == max(first, later)


@given(SEEDS, st.sampled_from([0.1, 1, 15, 120]))
def test_a_logger_that_runs_a_little_slow_keeps_its_round_period(seed, period):
    steps = period * (1 + np.random.default_rng(seed).exponential(0.0015, 300))
    assert period_of("Time", steps.cumsum()) == period


def test_an_exact_odd_period_is_not_rounded():
    assert period_of("Time", ROWS * 1.005) == 1.005


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Berlin", "2024-10-26"),
        ("Europe/London", "2024-03-30"),
        ("US/Eastern", "2024-11-02"),
    ],
)
def test_named_zones_carry_hourly_data_through_daylight_saving(zone, day):
    table = timed(log(rows=60), "h", day, zone)
    read = read_table(as_file(table, date_format="%Y-%m-%d %H:%M %Z"))
    assert read["Time"].tolist() == table["Time"].tolist()
    assert Dataset(read, output="y").bounds.tolist() == [0, 60]


def test_a_change_to_an_unknown_zone_is_refused():
    with pytest.raises(ValueError, match="'XYT'"):
        read_table(b"t,y\n2024-10-27 01:00 CET,1\n2024-10-27 02:00 XYT,2\n")
