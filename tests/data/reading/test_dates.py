import numpy as np
import pandas as pd
import pytest

from workbench.data import Dataset
from workbench.data.reading import read_table

STAMPS = pd.date_range("2024-03-12 22:00", periods=16, freq="90min", unit="us")


def read(stamps, heading="stamp", **options):
    rows = [f"{stamp};{k % 3};{k * k}" for k, stamp in enumerate(stamps)]
    return read_table("\n".join([f"{heading};u;y", *rows]).encode(), **options)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y-%m-%d %H:%M:%S,000",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M",
        "%y/%m/%d %H:%M",
        "%d.%m.%Y %H.%M.%S",
        "%d-%b-%y %H:%M:%S",
        "%B %d, %Y %H:%M",
        "%a %d %b %Y %H:%M",
        "%Y%m%d %H:%M:%S",
        "%Y-%m-%d %H:%M CET",
    ],
)
def test_stamps_are_read_in_any_usual_spelling(spelling):
    assert read(STAMPS.strftime(spelling))["stamp"].tolist() == STAMPS.tolist()


def test_midnight_may_be_written_as_the_bare_date():
    table = read(["13/03/2024 23:00", "14/03/2024", "14/03/2024 1:00"])
    assert table["stamp"].diff().dropna().dt.total_seconds().tolist() == [3600, 3600]


def test_a_date_and_a_time_in_two_columns_stay_as_written_and_form_the_index():
    table = read(STAMPS.strftime("%d/%m/%Y;%H.%M.%S"), "Date;Time")
    assert table.iloc[0].tolist() == ["12/03/2024", "22.00.00", 0, 0]
    assert table.index.tolist() == STAMPS.tolist()


def test_space_aligned_stamps_keep_the_names_over_their_columns():
    rows = [f"{stamp}  {k}  {k * k}" for k, stamp in enumerate(STAMPS)]
    table = read_table("\n".join(["stamp  u  y", *rows]).encode())
    assert table["y"].tolist() == [k * k for k in range(16)]
    assert table.index.tolist() == STAMPS.tolist()


@pytest.mark.parametrize("second", ["03/04/2024 11:00", "04/04/2024 10:00"])
def test_an_ambiguous_date_names_the_argument_that_settles_it(second):
    stamps = ["03/04/2024 10:00", second]
    with pytest.raises(ValueError, match=r"'stamp'.*03/04/2024.*dayfirst="):
        read(stamps)
    assert read(stamps, dayfirst=True)["stamp"][0].month == 4
    assert read(stamps, dayfirst=False)["stamp"][0].month == 3


def test_a_log_that_runs_past_midnight_shows_which_is_the_day():
    stamps = pd.date_range("2024-04-03 22:00", periods=5, freq="h")
    for spelling in ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"]:
        assert read(stamps.strftime(spelling))["stamp"].tolist() == stamps.tolist()


def test_dates_in_both_orders_are_refused():
    with pytest.raises(ValueError, match="03/14/2024"):
        read(["13/03/2024", "03/14/2024", "15/03/2024"])


def test_offsets_carry_the_clock_through_a_change_of_daylight_saving():
    stamps = pd.date_range("2024-10-27", periods=24, freq="15min", tz="Europe/Berlin")
    table = read(stamps.astype(str))
    assert table["stamp"].tolist() == stamps.tolist()
    assert Dataset(table, output="y").bounds.tolist() == [0, 24]


@pytest.mark.parametrize("order", [1, -1])
def test_times_of_day_run_on_past_midnight(order):
    data = Dataset(read(STAMPS.strftime("%H:%M:%S")[::order]), output="y")
    assert (data.period, data.bounds.tolist()) == (5400, [0, 16])
    assert data.signals[-1].tolist() == [k * k for k in range(16)][::order]


def test_spreadsheet_serials_and_unix_milliseconds_are_dates():
    days = (STAMPS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    milliseconds = (STAMPS - pd.Timestamp("1970-01-01")) // pd.Timedelta("1ms")
    for counts in [days, milliseconds]:
        stamps = read(counts, "Timestamp")["Timestamp"]
        assert stamps.dt.tz_localize(None).tolist() == STAMPS.tolist()
    assert read(40_000 + np.arange(16), "Timestamp")["Timestamp"][0] == 40_000


def test_a_newest_first_export_with_a_hole_needs_no_options():
    data = Dataset(read(STAMPS.delete(5)[::-1]), inputs="u", output="y")
    assert data.bounds.tolist() == [0, 5, 15]
    assert data.signals[-1, 0] == 14**2
