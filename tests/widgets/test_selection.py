import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from widgets.selection import Selection
from workbench import cases

ROWS = np.arange(200.0)
STAMPS = pd.date_range("2024-03-01", periods=200, freq="min")
LOG = pd.DataFrame({"when": STAMPS, "note": "ok", "u": np.sin(ROWS), "v": ROWS % 7, "y": ROWS})


def test_the_first_guess_models_the_last_numbers_from_the_others():
    data, test = Selection.of_table(LOG, "log").datasets()
    assert (data.inputs, data.output, data.period, len(data), len(test)) == (
        ("u", "v"),
        "y",
        60,
        160,
        40,
    )


@given(st.integers(0, 7), st.integers(1, 3), st.booleans())
def test_the_search_never_sees_a_locked_row_nor_a_lag_across_them(start, width, newest_first):
    table, locked = LOG[::-1] if newest_first else LOG, (10 * start, 10 * (start + width))
    data, test = Selection.of_table(table, "log").changed(locked=locked).datasets()
    hidden = ROWS[20 * start : 20 * (start + width)]
    assert test.signals[-1].tolist() == hidden.tolist()
    assert data.signals[-1].tolist() == np.setdiff1d(ROWS, hidden).tolist()
    assert all((np.diff(segment["y"]) == 1).all() for segment in data.segments)
    assert data.period == test.period == 60


def test_all_rows_or_none_may_be_offered_for_locking():
    selection = Selection.of_table(LOG, "log")
    assert selection.changed(locked=(50, 50)).datasets()[1] is None
    with pytest.raises(ValueError, match="All rows are locked"):
        selection.changed(locked=(0, 100)).datasets()


def test_a_column_has_one_role():
    selection = Selection.of_table(LOG, "log").with_role("u", "output")
    assert {each["name"]: each["role"] for each in selection.signals()} == {
        "u": "output",
        "v": "input",
        "y": "unused",
    }
    with pytest.raises(ValueError, match="Mark the column to model"):
        selection.with_role("u", "input").datasets()


@pytest.mark.parametrize("name", ["narendra", "extruder"])
def test_ready_data_is_kept_until_a_choice_changes(name):
    case = cases.load(name)
    selection = Selection.of_datasets(case.data, case.test, case.title)
    assert selection.datasets() == (case.data, case.test)
    whole, _ = selection.changed(locked=(0, 0)).datasets()
    assert np.array_equal(whole.signals, np.hstack([case.data.signals, case.test.signals]))
    assert (len(whole.segments), whole.units) == (3 if case.dynamic else 1, case.units)


def test_a_trace_of_many_rows_keeps_a_single_spike():
    table = pd.DataFrame({"u": np.arange(100_000) == 61_803, "y": np.arange(100_000.0) % 9})
    trace = np.frombuffer(Selection.of_table(table, "log").signals()[0]["values"])
    assert (len(trace), np.flatnonzero(trace).tolist()) == (1000, [2 * 309 + 1])


def test_a_chosen_output_replaces_the_guess_and_further_ones_join_it():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=list("uabc"))
    selection = Selection.of_table(table, "log").with_role("b", "output").with_role("a", "output")
    assert [part.outputs for part in selection.datasets()] == [("a", "b")] * 2
    assert [each["role"] for each in selection.signals()] == ["input", "output", "output", "unused"]
    assert selection.with_role("a", "input").outputs == ("b",)
    assert selection.changed(dynamic=False).with_role("c", "output").outputs == ("c",)
