import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.signal import lfilter

from tests.judging.heaters import HEATERS, logged
from workbench import Dataset, Model, correlation_tests

PAIR = Model.parse("y[k] = 2*u[k-1]\nz[k] = -u[k-2]")


def pair(rows, seed=0):
    table = pd.DataFrame(
        np.random.default_rng(seed).normal(size=(rows, 3)), columns=["u", "y", "z"]
    )
    return table.assign(y=table.y + 2 * table.u.shift(1), z=table.z - table.u.shift(2))


def test_the_verdict_covers_every_output_and_the_hint_names_the_one_at_fault():
    table = pair(400)
    table["z"] += table.u.shift(9)
    tests = correlation_tests(PAIR, table)
    assert (tests.passed, tests.hints[0]) == (False, "z: residuals follow u[k-9]")
    alone = correlation_tests(PAIR, table, output="z")
    assert alone.hints[0] == "residuals follow u[k-9]"
    own = tests.to_frame().query("output == 'z'")
    assert list(own.correlation) == list(alone.to_frame().correlation)
    heads = {ax.get_ylabel() for ax in tests.plot(figure=Figure()).axes}
    assert heads == {"", "y: residuals", "y: u", "z: residuals", "z: u"}


def test_several_outputs_together_fail_by_chance_as_seldom_as_one():
    model = Model.parse("\n".join(f"y{n}[k] = u[k]" for n in range(6)))
    failed = 0
    for seed in range(40):
        u, *noises = np.random.default_rng(seed).normal(size=(7, 60))
        table = pd.DataFrame({"u": u} | {f"y{n}": u + e for n, e in enumerate(noises)})
        failed += not correlation_tests(model, table, lags=2).passed
    assert failed <= 6  # 2 are expected, and 11 of six separate tests


def test_only_the_measured_outputs_are_tested():
    table = pair(100).drop(columns="y")
    assert "output" not in correlation_tests(PAIR, table).to_frame()
    with pytest.raises(ValueError, match="gives 'y', but the data's output is 'z'"):
        correlation_tests(PAIR, table, output="y")


def test_bare_residuals_need_the_name_of_their_output_among_several():
    table = pair(100)
    data, errors = Dataset(table, ["u"], ["y", "z"]), (table.z + table.u.shift(2)).to_numpy()
    by_name = correlation_tests(errors, data, output="z").to_frame()
    assert by_name.equals(correlation_tests(errors, data.only("z")).to_frame())
    with pytest.raises(ValueError, match="output="):
        correlation_tests(errors, data)


def test_a_disturbance_colours_the_free_run_by_design_but_not_one_step():
    table = pair(500)[["u"]]
    table["y"] = table.u + lfilter([1], [1, -0.9], np.random.default_rng(1).normal(size=500))
    right, wrong = (Model.parse(f"y[k] = u[k]\ndisturbance y = 1 ar ({a})") for a in (0.9, 0.2))
    free = correlation_tests(right, table)
    assert (free.white, "kind='one step'" in free.notes[0]) == (False, True)
    assert not any(hint.startswith("residuals follow residual") for hint in free.hints)
    own = correlation_tests(right, table, kind="one step").to_frame().query("test == 'ee'")
    assert own.correlation.abs().max() < 0.2
    ahead = correlation_tests(wrong, table, kind="one step")
    assert "residuals follow residual[k-1]" in ahead.hints
    assert "one-step residuals are white" in ahead.notes[0]


def test_on_uneven_stamps_every_row_after_the_warm_up_is_tested():
    table = logged(200)[np.arange(200) % 7 % 3 > 0]
    assert correlation_tests(HEATERS, table, warmup=20).samples == 2 * (len(table) - 20)
