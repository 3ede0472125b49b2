import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.data import align


def log(rows=40, freq="min", start="2024-01-01", tz=None):
    stamps = pd.date_range(start, periods=rows, freq=freq, tz=tz)
    return pd.DataFrame({"u": 1.0 * np.arange(rows), "y": 10.0 * np.arange(rows)}, stamps)


def aligned(tables, **options):
    return align(tables, ["u"], "y", **{"dynamic": True} | options)


def test_columns_of_any_numeric_kind_are_matched_by_name():
    table = pd.DataFrame(
        {"y": [7, 8], 0: [True, False], "a ": pd.array([1, 2], "Int64"), "b": ["0.1", " 2e3"]}
    )
    signals = align(table, ["b", "a", "0"], "y", dynamic=True).signals
    assert signals.tolist() == [[0.1, 2000], [1, 2], [1, 0], [7, 8]]
    assert signals.flags.c_contiguous
    assert signals.flags.writeable
    assert not np.shares_memory(signals, table["y"])


def test_junk_or_nothing_in_the_output_is_missing():
    table = pd.DataFrame({"u": [1, 2, 3], "y": [1.5, np.inf, "junk"]})
    np.testing.assert_array_equal(aligned(table).signals[-1], [1.5, np.nan, np.nan])
    assert np.isnan(aligned(table[["u"]]).signals[-1]).all()
    assert align(table, [], "y", dynamic=True).signals.shape == (1, 3)


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        (pd.DataFrame({"U": [1]}), "no column 'u'. Did you mean 'U'"),
        (pd.DataFrame({"u": [1, -np.inf]}), "'u' is infinite at row 1"),
        (pd.DataFrame([[1, 2]], columns=["u", "u"]), "1 and 2 are both called 'u'"),
        (pd.DataFrame({"u": ["red", "blue"]}), "'u' is not numeric: row 0 holds 'red'"),
        (pd.DataFrame({"u": ["2", "1,5"]}), "row 1 holds '1,5'"),
        ([log(), log()[["y"]]], "Experiment 1: .*no column 'u'"),
        ([log(), log(20, "5min")], "every 300 s.*every 60 s.*resample="),
        (log(60, "10s").pipe(lambda t: t.set_axis(t.index.floor("min"))), "repeat.*resample="),
        ("plant.csv", "read_table"),
        ([], "DataFrame"),
    ],
)
def test_bad_input_is_named(tables, cause):
    with pytest.raises(ValueError, match=cause):
        aligned(tables)


@given(st.sets(st.integers(0, 39), max_size=8), st.sets(st.integers(0, 39)), st.randoms())
def test_segments_are_the_unbroken_runs_and_results_return_to_their_rows(absent, blank, random):
    table = log().assign(u=lambda t: t["u"].mask(t["u"].isin(blank)))
    order = [row for row in range(40) if row not in absent]
    random.shuffle(order)
    usable = sorted(set(order) - blank)
    result = aligned(table.iloc[order])
    assert result.signals[0].tolist() == usable
    starts = [place for place, row in enumerate(usable) if row - 1 not in usable]
    assert result.bounds.tolist() == [*starts, len(usable)]
    pd.testing.assert_series_equal(result.series(result.signals[0], "u"), table["u"].iloc[order])


def test_experiments_come_back_under_an_outer_level():
    tables = [log(5), log(3)[::-1]]
    result = aligned(tables)
    assert result.bounds.tolist() == [0, 5, 8]
    expected = pd.concat(tables, keys=[0, 1], names=["experiment"])
    pd.testing.assert_series_equal(result.series(result.signals[1], "y"), expected["y"])
    assert aligned(expected).bounds.tolist() == [0, 5, 8]


def test_steady_state_rows_are_one_segment():
    table = log().assign(u=lambda t: t["u"].mask(t["u"] == 3))
    result = aligned([table, log(5, "h")], dynamic=False)
    assert (result.bounds.tolist(), result.period) == ([0, 44], None)


@pytest.mark.parametrize(
    ("name", "cells", "period"),
    [
        ("t", 0.1 * np.arange(40), 0.1),
        ("Time (min)", 0.5 * np.arange(40), 30),
        ("t", 1.7e9 + np.arange(40), 1),
        ("t", log().index.astype(str), 60),
        ("t", pd.timedelta_range(0, periods=40, freq="20ms"), 0.02),
    ],
)
def test_a_column_can_be_the_clock(name, cells, period):
    table = log().reset_index(drop=True).assign(**{name: cells}).drop(7).reset_index(drop=True)
    result = aligned(table, time=name)
    assert (result.period, result.bounds.tolist()) == (period, [0, 7, 39])


def test_rows_filtered_out_of_an_untimed_table_leave_a_hole():
    table = log().reset_index(drop=True)
    assert aligned(table.drop([7, 8])).bounds.tolist() == [0, 7, 38]
    assert aligned(table[table["u"] % 2 == 0]).bounds.tolist() == [0, 20]


def test_jitter_is_no_hole():
    table = log(500)
    table.index += pd.to_timedelta(np.random.default_rng(0).uniform(-12, 12, 500), "s")
    result = aligned(table)
    assert (result.period, result.bounds.tolist()) == (60, [0, 500])


def test_uneven_times_are_refused():
    table = log(200).assign(t=np.random.default_rng(0).exponential(size=200).cumsum())
    with pytest.raises(ValueError, match=r"not evenly spaced.*resample="):
        aligned(table, time="t")


def test_overlapping_exports_count_once():
    result = aligned(pd.concat([log()[:30], log()[10:]]))
    assert result.signals[0].tolist() == list(range(40))
    assert result.bounds.tolist() == [0, 40]
    assert "repeats" in " ".join(result.notes)


@pytest.mark.parametrize("late", ["0s", "13s", "30s", "47s"])
def test_lab_results_on_rows_of_their_own_join_the_nearest_sample(late):
    lab = log()[["y"]][5::10].shift(freq=late)
    result = aligned(pd.concat([log()[["u"]], lab]).sort_index(kind="stable"))
    assert result.bounds.tolist() == [0, 40]
    assert np.flatnonzero(result.signals[1] > 0).tolist() == [
        row + (late == "47s") for row in [5, 15, 25, 35]
    ]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("day", "change"), [("2024-10-27", 18), ("2024-03-31", 12)])
def test_daylight_saving_neither_loses_nor_mixes_rows(day, change, order):
    table = log(40, "10min", day, "Europe/Berlin")[::order]
    assert aligned(table).bounds.tolist() == [0, 40]
    naive = aligned(table.tz_localize(None))
    assert naive.signals[0].tolist() == list(range(40))
    assert naive.bounds.tolist() == [0, change, 40]


def test_a_clock_that_restarts_parts_the_runs():
    result = aligned(log().assign(t=np.arange(40) % 10), time="t")
    assert result.signals[0].tolist() == list(range(40))
    assert result.bounds.tolist() == [0, 10, 20, 30, 40]


@pytest.mark.parametrize("rows", [0, 1, 2])
def test_the_smallest_tables_align(rows):
    assert aligned(log(rows)).bounds.tolist() == sorted({0, rows})


def test_each_of_several_outputs_keeps_its_own_gaps():
    table = pd.DataFrame({"u": [1, 2, 3], "a": [4, None, 6], "b": [None, 8, 9]})
    result = align(table, ["u"], ["b", "a", "absent"], dynamic=True)
    assert (result.inputs.tolist(), result.bounds.tolist()) == ([[1, 2, 3]], [0, 3])
    np.testing.assert_array_equal(result.measured, [[np.nan, 8, 9], [4, np.nan, 6], [np.nan] * 3])


@given(st.lists(st.integers(1, 9), min_size=39, max_size=39), st.integers(5, 30))
def test_uneven_steps_are_kept_whatever_their_length(steps, swapped):
    table = log().assign(t=np.cumsum([0, *steps]))
    order = [*range(swapped), swapped + 1, swapped, *range(swapped + 1, 40)]
    result = aligned(table.iloc[order], time="t", uneven=True)
    assert (result.bounds.tolist(), result.period) == ([0, 40], np.median(steps))
    assert result.steps is None if len(set(steps)) == 1 else result.steps.tolist() == [0, *steps]


def test_uneven_rows_part_at_a_restart_a_missing_input_and_a_very_long_step():
    times = np.cumsum([1, 3] * 10)
    table = log().assign(t=[*times, *times[:15], *times[15:] + 100])
    table.iloc[5, 0] = np.nan
    result = aligned(table, time="t", uneven=True)
    assert result.bounds.tolist() == [0, 5, 19, 34, 39]
    assert result.steps[:8].tolist() == [0, 3, 1, 3, 1, 0, 3, 1]


def test_even_or_untimed_rows_have_no_steps_but_experiments_may_differ():
    assert aligned(log().assign(t=0.1 * np.arange(40)), time="t", uneven=True).steps is None
    assert aligned(log().reset_index(drop=True), uneven=True).steps is None
    result = aligned([log(4), log(2, "5min")], uneven=True)
    assert (result.period, result.steps.tolist()) == (60, [0, 60, 60, 60, 0, 300])
