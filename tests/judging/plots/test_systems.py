import numpy as np
import pytest
from matplotlib.figure import Figure

import workbench as wb
from tests.judging.heaters import HEATERS, TEXT, exact, logged
from workbench import plots

TABLE = logged(150)
DATA = wb.Dataset(TABLE, ["Q1", "Q2"], ["T1", "T2"], units={"T1": "K", "T2": "K"})


def line(ax, name):
    return next(each for each in ax.lines if each.get_label().partition(",")[0] == name)


@pytest.mark.parametrize(
    ("plot", "heads"),
    [
        (plots.simulation, ["T1 (K)", "T2 (K)"]),
        (plots.residuals, ["residual of T1 (K)", "residual of T2 (K)"]),
        (plots.horizon, ["RMSE of T1 (K)", "RMSE of T2 (K)"]),
        (plots.step_response, ["change in T1 (K)", "", "change in T2 (K)", ""]),
        (plots.gain_curve, ["steady-state T1 (K)", "", "steady-state T2 (K)", ""]),
    ],
)
def test_each_output_has_its_panels_unless_one_is_chosen(plot, heads):
    keyword = "axes" if "" in heads else "ax"
    found = plot(HEATERS, DATA, **{keyword: (figure := Figure())})
    figure.draw_without_rendering()
    assert [ax.get_ylabel() for ax in found] == heads
    plot(HEATERS, DATA, output="T2", **{keyword: (figure := Figure())})
    assert [ax.get_ylabel() for ax in figure.axes] == heads[len(heads) // 2 :]


def test_data_shows_all_outputs_and_contributions_all_equations():
    assert [ax.get_ylabel() for ax in plots.data(DATA, "Q2", Figure())] == [
        "T1 (K)",
        "T2 (K)",
        "Q2",
    ]
    found = plots.contributions(HEATERS, DATA, ax=Figure())
    assert [ax.get_ylabel() for ax in found] == ["d(H)/dt", "d(T1)/dt", "d(T2)/dt"]
    assert found[1].get_xlabel().endswith("(K per s)")


def test_a_baseline_is_drawn_only_beside_its_own_output():
    first, second = plots.simulation(HEATERS, DATA, wb.Model.parse("T2 = 0.2*Q2"), 40, Figure())
    assert line(second, "baseline").get_ydata() == pytest.approx(0.2 * TABLE.Q2[40:])
    assert line(second, "model").get_ydata() == pytest.approx(exact(TABLE).T2[40:], abs=0.05)
    assert "baseline" not in str(first.get_legend_handles_labels()[1])


def test_states_are_the_hidden_signals_with_the_limits_that_they_reach():
    inputs = TABLE[["Q1", "Q2"]]
    (ax,) = plots.states(HEATERS, inputs, axes=Figure())
    assert line(ax, "model").get_ydata() == pytest.approx(exact(TABLE).H, abs=1e-3)
    (ax,) = plots.states(wb.Model.parse(TEXT.replace("(0, 20)", "(0, 4)")), inputs, axes=Figure())
    assert ax.get_legend_handles_labels()[1] == ["model", "limit 4"]


def test_uneven_stamps_are_drawn_at_their_times():
    table = TABLE[np.arange(150) % 7 % 3 > 0][:40]
    seconds = (table.index - table.index[0]).total_seconds()
    table = table.reset_index().assign(time=table.index)
    ax = plots.simulation(HEATERS, table, ax=Figure(), output="T1")
    assert line(ax, "measured").get_xdata() == pytest.approx(seconds)
    assert ax.get_xlabel() == "time from the start (s)"
