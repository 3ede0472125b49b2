import json

import numpy as np
import pandas as pd
import pytest

from workbench.data import Dataset, align, resampled


def log(rows=60):
    u, v, y = np.random.default_rng(rows).normal(size=(3, rows))
    stamps = pd.date_range("2024-01-01", periods=rows, freq="min")
    return pd.DataFrame({"stamp": stamps, "u": u, "v": v, "y": y})


def test_the_default_inputs_are_the_columns_that_can_drive_a_model():
    table = log().assign(mode="auto", index=range(60), lab=[1.0] + [None] * 59, on=True)
    data = Dataset(table, output="y")
    assert (data.inputs, data.time, data.period) == (("u", "v", "on"), "stamp", 60)
    assert all(repr(name) in " ".join(data.notes) for name in ["mode", "index", "lab", "on"])


def test_a_column_called_time_is_the_clock_unless_it_has_another_role():
    table = log().drop(columns="stamp").assign(**{"Time (sec)": 2.0 * np.arange(60)})
    assert Dataset(table, output="y").inputs == ("u", "v")
    assert Dataset(table, "u", "y").period == 2
    assert Dataset(table, "Time (sec)", "y").period is None
    assert Dataset(table, output="y", dynamic=False).inputs == ("u", "v", "Time (sec)")


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (log(), {"output": "Y"}, "no column 'Y'. Did you mean 'y'"),
        (log(), {"output": None}, "output="),
        (log(), {"time": "when"}, "no column 'when'"),
        (log(), {"units": {"w": "kg"}}, "no column 'w'"),
        (log(), {"inputs": ["u", "y"]}, "'y' is also among the inputs"),
        (log(), {"inputs": ["u", "u"]}, "'u' is named twice"),
        (log(), {"inputs": [], "dynamic": False}, "at least one input"),
        (log(), {"inputs": "stamp"}, "'stamp' is not numeric"),
        (log(), {"resample": "soon"}, "not a period"),
        (log(), {"resample": 0}, "not a period"),
        (log(), {"resample": "1us"}, "limit"),
        (log()[["u", "y"]], {"resample": 5}, "needs a clock"),
        (log(4), {}, "Too few rows: 4"),
        (log(0), {}, "Too few rows: 0"),
        (log().assign(y=[1, 2] + [None] * 58), {}, "Too few measured outputs"),
        (log().assign(y=3), {}, "'y' is constant"),
        (log().assign(y=[1, np.inf] * 30), {}, "'y' is infinite at row 1"),
        (log().assign(y="tall"), {}, "'y' is not numeric"),
        (log().assign(u=np.nan), {"inputs": "u"}, "'u' has no values"),
        (log().assign(u=[1, None] * 30), {"inputs": "u"}, "rows stand alone"),
        (log().assign(end=log()["stamp"][0]), {}, "'stamp', 'end'.*time="),
    ],
)
def test_bad_input_is_refused_with_the_cause(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        Dataset(table, **{"output": "y"} | options)


def test_sparse_outputs_short_experiments_and_no_inputs_are_fine():
    sparse = log(1000).assign(y=lambda t: t["y"][::50])
    assert Dataset(sparse, output="y").summary().loc["y", "values"] == 20
    assert len(Dataset([log(3)] * 50, output="y").segments) == 50
    assert Dataset(log(), [], "y").signals.shape == (1, 60)


def test_the_data_is_a_copy():
    table = log()
    data = Dataset(table, "u", "y")
    table.loc[0] = table.loc[1]
    edited = data.frame
    edited.loc[0] = edited.loc[1]
    pd.testing.assert_frame_equal(data.frame, log().drop(columns="v"))


def test_a_split_goes_forward_in_time_and_keeps_the_holes():
    table = log().drop([10, 50])
    first, rest = Dataset(table[::-1], output="y").split(0.5)
    assert (first.bounds.tolist(), rest.bounds.tolist()) == ([0, 10, 29], [0, 20, 29])
    pd.testing.assert_frame_equal(pd.concat(first.segments + rest.segments), table)


@pytest.mark.parametrize("fraction", [0, 1, 80, np.nan, 0.05, 0.999])
def test_a_split_that_leaves_too_little_is_refused(fraction):
    with pytest.raises(ValueError, match="split"):
        Dataset(log(), output="y").split(fraction)


SHAPES = [
    log(),
    log().drop(7)[::-1],
    log().set_index("stamp").tz_localize("Europe/Berlin"),
    log().drop(columns="stamp").assign(u=lambda t: t["u"].drop(9), y=lambda t: t["y"][::2]),
    log().drop(columns="stamp").rename(index="row {}".format),
    log().drop(columns="stamp").assign(time=np.arange(60) / 3).drop(5),
    [log(), log(20).drop(4)],
    [log().set_index("stamp")] * 2,
]


@pytest.mark.parametrize("tables", SHAPES)
def test_a_data_set_survives_json_exactly(tables):
    whole = Dataset(tables, output="y", units={"u": "kg/h"})
    for data in [whole, whole.split(0.6)[1]]:
        copy = Dataset.from_dict(json.loads(json.dumps(data.to_dict(), allow_nan=False)))
        assert copy.signals.tobytes() == data.signals.tobytes()
        assert (copy.bounds.tolist(), copy.period) == (data.bounds.tolist(), data.period)
        assert (copy.notes, copy.units, copy.time) == (data.notes, data.units, data.time)
        pd.testing.assert_index_equal(copy.aligned.index, data.aligned.index)
        pd.testing.assert_frame_equal(copy.frame, data.frame, check_freq=False)


@pytest.mark.parametrize("tables", SHAPES)
def test_the_frame_and_the_segments_align_as_the_data_did(tables):
    data = Dataset(tables, output="y")
    for again in [data.frame, data.segments]:
        result = align(again, data.inputs, "y", dynamic=True, time=data.time)
        np.testing.assert_array_equal(result.signals, data.signals)
        assert result.bounds.tolist() == data.bounds.tolist()


@pytest.mark.parametrize("damage", [{"bounds": [0, 99]}, {"usable": "AAAA"}, {"inputs": None}])
def test_a_damaged_record_is_refused(damage):
    with pytest.raises(ValueError, match="damaged"):
        Dataset.from_dict(Dataset(log(), output="y").to_dict() | damage)


def test_names_stay_text_in_a_notebook():
    table = log().assign(**{"<b>x</b>": 1})
    page = Dataset(table, output="y", units={"u": "<i>"})._repr_html_()
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page
    assert "<i>" not in page


def test_experiments_in_different_units_are_refused():
    first, second = log(), log()
    first.attrs["units"], second.attrs["units"] = {"u": "K"}, {"u": "°C"}
    with pytest.raises(ValueError, match="'u' in different units"):
        Dataset([first, second], output="y")


@pytest.mark.parametrize("period", ["3min", 180, "180", pd.Timedelta(minutes=3)])
def test_resampling_averages_each_interval(period):
    data = Dataset(log()[::-1], output="y", resample=period)
    expected = log().set_index("stamp").resample("3min").mean()
    assert data.period == 180
    np.testing.assert_allclose(data.signals.T, expected)
    assert data.frame["stamp"].tolist() == expected.index.tolist()


def test_resampling_holds_inputs_between_samples_but_not_across_a_hole():
    table = log().drop(range(20, 30))
    data = Dataset(table, "u", "y", resample="30s")
    assert data.bounds.tolist() == [0, 39, 98]
    assert data.signals[0, :4].tolist() == table["u"][[0, 0, 1, 1]].tolist()
    assert data.summary().loc["y", "values"] == 50


def test_a_numeric_clock_is_resampled_in_its_own_unit():
    table = pd.DataFrame({"t (min)": 0.1 * np.arange(6), "u": np.arange(6)})
    grid = resampled(table, 18, time="t (min)")
    np.testing.assert_allclose(grid, [[0, 1], [0.3, 4]])


def test_several_outputs_each_keep_their_own_gaps():
    table = log().assign(v=lambda t: t["v"][::2])
    data = Dataset(table, output=["y", "v"], resample="30s")
    assert (data.inputs, data.outputs, data.output) == (("u",), ("y", "v"), "y")
    assert data.summary()["role"].tolist() == ["input", "output", "output"]
    assert data.summary()["values"].tolist()[1:] == [60, 30]
    assert "'y', 'v' from 'u'" in repr(data)
    rest = Dataset.from_dict(data.split(0.5)[1].to_dict())
    pd.testing.assert_frame_equal(rest.frame, data.frame[-len(rest) :])
    pd.testing.assert_frame_equal(data.only("v").frame, data.frame.drop(columns="y"))
    with pytest.raises(ValueError, match="'v' is constant"):
        Dataset(table.assign(v=1), output=["y", "v"])
