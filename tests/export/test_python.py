import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracle
from tests.export.trials import (
    GROWING,
    HEATERS,
    SYSTEMS,
    TANKS,
    UNDEFINED,
    assert_close,
    has_rest,
    step_table,
    system,
    trials,
    with_gaps,
    with_holes,
    with_units,
)
from workbench import DivergenceError, Model
from workbench.model.expression.nodes import Number, Signal, call

LAGGED = Model.parse("y[k] = 0.5*y[k-1] + lowpass(u[k-2], 4)*v[k]", period=60)


def module_of(model):
    module = {}
    exec(model.export("python").encode(), module)
    return SimpleNamespace(**module)


def exported(model):
    return module_of(model).simulate


@pytest.mark.parametrize(("model", "table"), trials(2))
def test_it_equals_simulate_for_any_warm_up_and_any_holes(model, table):
    simulate = exported(model)
    for rows in (table, with_holes(table)):
        for warmup in (None, 0, 1, 6, 1000):
            assert_close(simulate(rows, warmup), model.simulate(rows, warmup))


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_equals_simulate_with_gaps_in_each_output(name):
    model, table = system(name)
    simulate, late = exported(model), with_gaps(model, table)[1:]
    for rows in (table, late, *[with_holes(table)] * has_rest(model)):
        for warmup in (None, 6, 1000, *[0, 1] * has_rest(model)):
            assert_close(simulate(rows, warmup), model.simulate(rows, warmup))


@pytest.mark.parametrize(
    "text",
    [
        "hidden x\nd(x)/dt = 900*(u - x)\nd(y)/dt = 0.3*(x - y)\nrange u in (0, 2), y in (0, 2)",
        "y[k] = 0.3*y[k-1] + 0.3*y[k-70] + 0.4*u[k]",
        "output y in (0, 1.2)\nd(y)/dt = 0.3*u - 0.2*y\nsubsteps 1",
    ],
)
def test_stiff_equations_old_lags_and_a_rest_at_a_limit_equal_simulate(text):
    model, table = system(text)
    simulate, table = exported(model), with_gaps(model, pd.concat([table] * 2, ignore_index=True))
    for warmup in (0, 76):
        assert_close(simulate(table, warmup), model.simulate(table, warmup))


def stamped(table, steps):
    return table.set_axis(pd.to_timedelta(np.resize(steps, len(table)).cumsum(), unit="s"))


@pytest.mark.parametrize("name", ["tanks", "heaters"])
@pytest.mark.parametrize("steps", [[0.5], [1.5], [1, 0.2, 2.5, 1, 0.7]])
def test_a_differential_model_runs_at_any_period_and_on_uneven_stamps(name, steps):
    model, table = system(name)
    table = stamped(with_gaps(model, table), steps)
    for warmup in (0, 12):
        # The export takes a long step in parts, each with its noise. `simulate` takes it whole, and
        # divides every step as finely as the longest needs.
        share = 3e-4 if steps[1:] or (warmup and steps[0] > 1) else 1e-9
        assert_close(exported(model)(table, warmup), model.simulate(table, warmup), share=share)


@pytest.mark.parametrize("text", [TANKS, HEATERS.replace("noise core = 0.02", "")])
def test_steps_longer_than_its_own_are_as_accurate(text):
    model, table = system(text)
    table = stamped(table, np.multiply([1, 9, 2.5, 6], model.period or 1))
    assert_close(exported(model)(table, 8), model.simulate(table, 8), share=3e-3)


@pytest.mark.parametrize("steps", [[3], [2, 1.6, 2.4]])
def test_a_model_with_a_dead_time_refuses_other_stamps(steps):
    model, table = system("dead times")
    with pytest.raises(ValueError, match="steps every 2 s"):
        exported(model)(stamped(table, steps))


def test_step_takes_rows_measurements_by_name_and_the_seconds_between():
    model, table = system("heaters")
    table, plant = stamped(with_gaps(model, table), [0.5]), module_of(model)
    state = plant.State()
    found = [plant.step(state, row, row.dropna(), seconds=0.5) for _, row in table.iterrows()]
    assert_close(found, model.simulate(table, len(table)))
    for arguments, message in [
        (({"u": 1},), "no 'v'"),
        (({"u": 1, "v": 1}, 2.0), "a value for each"),
        (({"u": 1, "v": 1}, None, 0), "seconds must be positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            plant.step(state, *arguments)


def test_the_module_runs_with_numpy_alone(tmp_path):
    (tmp_path / "plant.py").write_text(Model.parse("y[k] = 0.5*y[k-1] + u[k]").export("python"))
    script = (
        "import sys, plant; print(plant.simulate({'u': [1, 0, 0]}).tolist(), "
        "{'pandas', 'workbench', 'scipy'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.strip() == "[2.0, 1.0, 0.5] set()"


@settings(max_examples=25, deadline=None)
@given(st.text(min_size=1).filter(lambda name: name.strip() != "y"), st.text())
def test_any_name_and_unit_stay_text(name, unit):
    model = with_units(Model.of("y", (call("mul", Number(2.0), Signal(name)),)), {name: unit})
    assert exported(model)({name: [1, 2]}).tolist() == [2, 4]


def test_columns_are_matched_by_name_and_a_dropped_one_is_named():
    table = oracle.random_table(20)
    shuffled = table[["y", "v", "u"]].rename(columns={"v": " v "}).assign(note="text")
    assert_close(exported(LAGGED)(shuffled), LAGGED.simulate(table))
    with pytest.raises(ValueError, match="no column 'v'"):
        exported(LAGGED)(table.drop(columns="v"))


def test_integers_flags_and_status_text_are_read_as_simulate_reads_them():
    table = pd.DataFrame(
        {
            "u": [1, 2, "Bad", 4, 5, 6],
            "v": pd.array([True, False, True, True, None, True]),
            "y": [1.5, "junk", None, 2, np.inf, 1],
        }
    )
    assert_close(exported(LAGGED)(table), LAGGED.simulate(table))


@pytest.mark.parametrize("clock", ["index", "zoned", "column", "named", "row numbers"])
def test_no_lag_crosses_a_hole_in_the_clock(clock):
    table, model = oracle.random_table(40), LAGGED
    stamps = pd.date_range("2024-03-31", periods=40, freq="min")
    if clock == "named":
        table, model = table.assign(t=np.arange(40.0)), with_units(LAGGED, {"t": "min"}, time="t")
        table.attrs["units"] = {"t": "min"}
    elif clock == "column":
        table = table.assign(when=stamps)
    elif clock != "row numbers":
        table.index = stamps.tz_localize("Europe/Berlin" if clock == "zoned" else None)
    pieces = table.iloc[:17], table.iloc[20:]
    holed = pd.concat(pieces, ignore_index=clock in ("named", "column"))
    assert_close(exported(model)(holed), pd.concat(map(model.simulate, pieces)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.set_axis(pd.date_range("2024", periods=9, freq="s")), "every 60 s"),
        (lambda t: t.set_axis(pd.date_range("2024", periods=9, freq="-1min")), "earlier time"),
        (lambda t: pd.concat([t, t], keys=[1, 2]), "one experiment at a time"),
        (lambda t: t.assign(u=np.inf), "'u' is infinite at row 0"),
        (lambda t: t.assign(u="1,5"), "'u' holds no numbers"),
        (lambda t: {"u": t.u, "v": t.v[:4]}, "'v' must have one value for each"),
    ],
)
def test_a_table_that_would_give_a_wrong_run_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        exported(LAGGED)(change(oracle.random_table(9)))


@pytest.mark.parametrize("warmup", [-1, 1.5])
def test_a_warm_up_is_a_whole_number(warmup):
    with pytest.raises(ValueError, match="warmup"):
        exported(LAGGED)(oracle.random_table(9), warmup)


@pytest.mark.parametrize("rows", [0, 1])
def test_the_shortest_tables_run(rows):
    table = oracle.random_table(rows)
    assert exported(LAGGED)(table).tolist() == table.y.tolist()


@pytest.mark.parametrize(("text", "is_result"), GROWING.items())
def test_it_tells_divergence_from_growth_as_simulate_does(text, is_result):
    model, table = Model.parse(text), step_table(200)
    if is_result:
        assert_close(exported(model)(table), model.simulate(table))
        return
    with pytest.raises(DivergenceError) as own:
        model.simulate(table)
    with pytest.raises(ValueError, match=str(own.value).partition(",")[0] + ","):
        exported(model)(table)


@pytest.mark.parametrize("text", [*UNDEFINED, "y = log(u)"])
def test_an_undefined_row_is_named(text):
    with pytest.raises(ValueError, match="diverges at row 2"):
        exported(Model.parse(text))({"u": [1, 1, -1, 1], "y": [1, 1, 1, 1]})


def test_an_integrator_asks_for_a_measured_start():
    with pytest.raises(ValueError, match="no steady state"):
        exported(Model.parse("y[k] = y[k-1] + u[k]"))({"u": [1, 1]})


@pytest.mark.parametrize(("name", "unit"), [("time", 1), ("t (min)", 60), ("Time [µs]", 1e-6)])
@pytest.mark.parametrize("steps", [[3.0], [0.5, 3.0, 1.0]])
def test_a_typed_differential_model_and_its_export_find_a_column_of_times(name, unit, steps):
    model, seconds = Model.parse("output y = 0; d(y)/dt = (u - y)/9"), np.cumsum(steps * 12)
    table = pd.DataFrame({name: seconds / unit, "u": 1.0})
    for simulate in (model.simulate, exported(model)):
        np.testing.assert_allclose(
            simulate(table), -np.expm1((seconds[0] - seconds) / 9), atol=1e-4
        )


@pytest.mark.parametrize("values", [np.full(20, 20.0), np.sin(np.arange(20))])
def test_a_column_called_t_that_does_not_rise_is_no_clock(values):
    model = Model.parse("output y = 0; d(y)/dt = (u - y)/9", period=2)
    for simulate in (model.simulate, exported(model)):
        found = simulate(pd.DataFrame({"t": values, "u": 1.0}))
        np.testing.assert_allclose(found, -np.expm1(-2 * np.arange(20) / 9), atol=1e-5)
