import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text

import workbench as wb
from tests import oracle
from workbench import plots

FEED, LEVEL = r"$\feed$", r"_level $\x$"  # neither is valid as mathematics


@pytest.fixture(scope="module")
def data():
    table = oracle.random_table(150)
    table["y"] += 20 * wb.Model.parse("y[k] = 0.7*y[k-1] + u[k-1]**2 - v[k]").simulate(table)
    table.index = pd.date_range("2024-03-31", periods=150, freq="min", tz="Europe/Oslo")
    table = table.rename(columns={"u": FEED, "y": LEVEL})
    return wb.Dataset(table, [FEED, "v"], LEVEL, units={LEVEL: "m", FEED: "$/h"})


@pytest.fixture(scope="module")
def search(data):
    sign = wb.objectives.gain(FEED, sign="+")
    goals = [wb.Goal(sign, 0, 2), wb.Goal("size", 30)]
    found = wb.Search(data, ["rmse", "size", sign], monitor=["degree"], goals=goals, seed=0)
    return found.run(2)


@pytest.fixture(scope="module")
def model(data):
    return wb.refit(
        f"`{LEVEL}`[k] = 9 + 0.7*`{LEVEL}`[k-1] + 9*`{FEED}`[k-1]**2 - 9*v[k]",
        data,
        5,
        disturbance="none",
    )


def lines(ax):
    return {line.get_label().partition(",")[0]: line for line in ax.lines}


@pytest.mark.parametrize("name", sorted({*plots.__all__} - {"states", "parts"}))
def test_every_plot_draws_names_as_text_on_a_bare_dark_figure(name, model, data, search):
    arguments = {"data": [data], "front": [search], "trade_off": [search]}.get(name, [model, data])
    with plt.style.context("dark_background"):
        figure, open_figures = Figure(), plt.get_fignums()
        if name in ("data", "step_response", "gain_curve"):
            assert getattr(plots, name)(*arguments, axes=figure) == figure.axes
        else:
            assert getattr(plots, name)(*arguments, ax=figure.add_subplot()) is figure.axes[0]
        figure.draw_without_rendering()
    texts = [text for text in figure.findobj(Text) if text.get_text()]
    assert any("(m)" in text.get_text() for text in texts)
    assert all(sum(to_rgb(text.get_color())) > 1.5 for text in texts)
    assert plt.get_fignums() == open_figures


def test_simulation_shows_the_free_run_and_marks_warm_up_and_extrapolation(model, data, search):
    table = data.frame
    table.iloc[60:70, 0] = 1.6
    ax = plots.simulation(model, table, search.linear, ax=Figure().add_subplot())
    assert lines(ax)["model"].get_ydata() == pytest.approx(model.simulate(table, 5)[5:])
    assert f"RMSE {model.rmse(table):.3g} m" in lines(ax)["model"].get_label()
    assert "baseline" in lines(ax)
    minutes = {
        each.get_label(): np.ptp(each.get_paths()[0].vertices[:, 0]) * 1440
        for each in ax.collections
    }
    assert minutes == pytest.approx({"warm-up": 5, "outside the training range": 10}, abs=1e-3)


def test_lines_break_between_experiments_and_lab_samples_are_dots(model, data):
    table = data.frame
    table.loc[np.arange(150) % 10 > 0, LEVEL] = np.nan
    ax = plots.simulation(model, [table[:70], table[70:]], ax=Figure().add_subplot())
    assert np.isnan(lines(ax)["model"].get_ydata()).sum() == 1
    assert lines(ax)["measured"].get_marker() == "o"


def test_steady_state_is_drawn_as_predicted_against_measured():
    table, model = oracle.random_table(30), wb.Model.parse("y = u*v")
    line = lines(plots.simulation(model, table, ax=Figure().add_subplot()))["model"]
    assert line.get_xydata() == pytest.approx(np.column_stack([table.y, table.u * table.v]))


def test_a_long_record_is_thinned_without_losing_a_spike():
    table = oracle.random_table(300_000)
    table.loc[123_457, "y"], table.loc[299_998, "y"] = 50, -50
    drawn = (
        plots.data(wb.Dataset(table, ["u"], "y", trust=True), axes=Figure())[0]
        .lines[0]
        .get_xydata()
    )
    assert len(drawn) < 3_100
    assert {(123_457, 50), (299_998, -50)} <= set(map(tuple, drawn))


def test_the_front_is_drawn_with_its_goals_and_the_chosen_model(search):
    ax = plots.front(search, mark=search.front[0], ax=Figure().add_subplot())
    expected = search.front.to_frame()[["size", "rmse"]].to_numpy()
    assert sorted(lines(ax)["front"].get_xydata().tolist()) == sorted(expected.tolist())
    assert lines(ax)["chosen"].get_xydata().tolist() == [expected[0].tolist()]
    assert lines(ax)["goal: size ≤ 30"].get_xdata()[0] == 30


def test_the_trade_off_has_a_line_for_each_model_in_the_order_of_its_scores(search):
    ax = plots.trade_off(search.front, ax=Figure().add_subplot())
    heights = np.array(ax.collections[0].get_segments())[:, :, 1]
    assert (heights.argsort(0, stable=True) == search.front.scores.argsort(0, stable=True)).all()
    assert len(lines(ax)["goal"].get_xdata()) == 2


def test_what_cannot_be_drawn_is_named(model, data, search):
    for draw, message in [
        (lambda: plots.front(search, x="bic"), "no score on 'bic'"),
        (lambda: plots.front(wb.Search(data)), "run the search"),
        (lambda: plots.gain_curve(model, data, "w"), "does not read 'w'"),
        (lambda: plots.step_response(model, axes=Figure().add_subplot()), "needs 2 axes"),
        (lambda: plots.gain_curve(wb.Model.parse("y = u")), "Pass it data"),
        (lambda: plots.states(model, data), "no hidden signal"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()


def test_plotting_loads_on_demand_and_without_pyplot():
    script = (
        "import sys, workbench as wb; assert 'matplotlib' not in sys.modules;"
        "wb.plots.front; assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("name", "units", "label"),
    [
        ("time", {}, "time (s)"),
        ("time", {"time": "h"}, "time (h)"),
        ("Time (min)", {}, "Time (min)"),
    ],
)
def test_a_numeric_clock_is_labelled_in_its_own_unit(name, units, label):
    table = oracle.random_table(30).assign(**{name: np.arange(30.0)})
    table.attrs["units"] = units
    assert plots.data(wb.Dataset(table, ["u"], "y"), axes=Figure())[-1].get_xlabel() == label
