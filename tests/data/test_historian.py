import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.logs import as_file, log, timed
from workbench.data import Dataset, resampled
from workbench.data.reading import read_table

TABLE = timed(log(rows=200))[["Time", "u", "y"]]


def stacked(table=TABLE, tag="Tag", value="Value"):
    return table.melt("Time", var_name=tag, value_name=value)


@given(st.randoms(), st.sampled_from([("Tag", "Value"), ("TagName", "x"), ("item_id", "Wert")]))
def test_a_row_for_each_tag_and_time_gives_the_plain_table(random, names):
    rows = stacked(TABLE, *names).sample(frac=1, random_state=random.randrange(99))
    for table in (rows, read_table(as_file(rows))):
        np.testing.assert_array_equal(Dataset(table, "u", "y").signals.T, TABLE[["u", "y"]])


def test_tags_are_known_without_a_telling_name_but_runs_and_modes_are_none():
    rows = stacked(TABLE, "Messstelle", "Zahl").sort_values("Time", kind="stable")
    pd.testing.assert_frame_equal(read_table(as_file(rows)), TABLE)
    assert list(read_table(as_file(rows), widen=False)) == list(rows)
    with pytest.raises(ValueError, match="average them together"):
        resampled(rows, 120)
    for table in (stacked(TABLE, "run", "level"), TABLE.assign(u=["day", "night"] * 100)):
        assert list(read_table(as_file(table))) == list(table)


@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad"), (192, 0), (0, 1), ("OK", "Uncertain")])
def test_each_tag_keeps_its_unit_and_type_and_loses_its_bad_quality(good, bad):
    rows = stacked(TABLE.assign(pump=["ON", "OFF"] * 100)).assign(Quality=good)
    rows["Unit"] = rows["Tag"].map({"u": "kg/h"})
    rows.loc[[205, 206], "Quality"] = bad
    data = Dataset(read_table(as_file(rows)), output="y")
    expected = TABLE.assign(pump=[1.0, 0] * 100, y=TABLE["y"].drop([5, 6]))
    np.testing.assert_array_equal(data.signals.T, expected[["u", "pump", "y"]])
    assert (data.units, data.summary().loc["y", "status text"]) == ({"u": "kg/h"}, 2)


def test_a_tag_in_two_spellings_is_one_and_a_numeric_signal_is_no_tag():
    rows = stacked(TABLE.rename(columns={"u": "débit"})).assign(Quality="validé")
    rows.loc[1, "Quality"] = "valide\N{COMBINING ACUTE ACCENT}"
    rows.loc[0, "Tag"] = "de\N{COMBINING ACUTE ACCENT}bit"
    assert read_table(as_file(rows))["débit"].tolist() == TABLE["u"].tolist()
    table = pd.DataFrame({"Time": TABLE["Time"], "signal": [0, 1] * 100, "value": TABLE["y"]})
    assert list(read_table(as_file(table))) == list(table)


def test_a_quality_beside_each_tag_rates_that_tag():
    table = TABLE.assign(**{"u Quality": "Good", "y.quality": 192})
    table.loc[3, "u Quality"], table.loc[9, "y.quality"] = "Bad", 24
    expected = TABLE.assign(u=TABLE["u"].drop(3), y=TABLE["y"].drop(9))
    pd.testing.assert_frame_equal(read_table(as_file(table)), expected)


def test_the_hour_that_repeats_in_autumn_stays_apart_for_each_tag():
    table = timed(log(rows=40), "10min", "2024-10-27", "Europe/Berlin")
    table["Time"] = table["Time"].dt.tz_localize(None)
    data = Dataset(read_table(as_file(stacked(table))), output="y")
    np.testing.assert_array_equal(data.signals.T, table[["u", "y"]])


@pytest.mark.parametrize("clock", [TABLE["Time"], pd.Series(np.arange(200.0))])
def test_tags_with_their_own_clocks_are_matched_by_time(clock):
    u, y = TABLE.assign(Time=clock)[10:].reset_index(), TABLE.assign(Time=clock)[:170]
    table = pd.DataFrame({"u Time": u["Time"], "u": u["u"], "y Time": y["Time"], "y": y["y"]})
    for columns in (list(table), ["u", "u Time", "y", "y Time"]):
        data = Dataset(read_table(as_file(table[columns])), output="y")
        np.testing.assert_array_equal(data.signals.T, TABLE.assign(y=y["y"])[["u", "y"]][10:])


def test_the_start_and_end_of_a_batch_are_not_the_clocks_of_tags():
    table = pd.DataFrame({"start": TABLE["Time"], "u": 1.5, "end": TABLE["Time"].shift(-1), "y": 2})
    assert list(read_table(as_file(table))) == list(table)


@pytest.mark.parametrize("words", [("ON", "OFF"), ("Open", "closed"), ("RUNNING", "STOPPED")])
def test_states_written_as_words_are_one_and_zero(words):
    table = TABLE.assign(pump=[words[0], words[1], words[1], "Bad"] * 50)
    for each in (table, read_table(as_file(table))):
        assert Dataset(each, output="y").signals[1].tolist() == [1, 0, 0] * 50


def test_off_among_measurements_is_no_zero_and_three_states_are_no_switch():
    table = read_table(b"a,b\n1.5,low\nOFF,off\n2.5,high\n")
    assert (table["a"].isna().tolist(), table["b"][0]) == ([False, True, False], "low")


@pytest.mark.parametrize("columns", [["u", "Value"], ["Value"]])
def test_the_names_of_batches_are_no_tags(columns):
    table = TABLE.rename(columns={"y": "Value"}).assign(Name=np.repeat(["A", "B"], 100))
    table = table[["Time", "Name", *columns]]
    assert list(read_table(as_file(table))) == list(table)


@pytest.mark.parametrize("other", [np.arange(200) % 150, np.linspace(5, 50, 200)])
def test_a_batch_time_or_a_residence_time_is_no_clock_of_a_tag(other):
    columns = {"Time": np.arange(200), "u": TABLE["u"], "Batch time": other, "y": TABLE["y"]}
    table = read_table(as_file(pd.DataFrame(columns)))
    np.testing.assert_array_equal(table, pd.DataFrame(columns))
