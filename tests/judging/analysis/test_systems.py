import control
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests import oracle
from tests.judging.heaters import HEATERS, NOISE, TEXT, exact, logged, matrices
from tests.model.systems import SYSTEMS
from workbench import analysis

TABLE = logged()
RATES, DRIVE = matrices()
GAINS = -np.linalg.solve(RATES, DRIVE)[1:]


@pytest.mark.parametrize("name", SYSTEMS)
@settings(max_examples=3)
@given(st.integers(0, 2**32))
def test_the_state_space_follows_a_system_through_small_moves(name, seed):
    model, rng = SYSTEMS[name], np.random.default_rng(seed)
    linear = analysis.linearise(model, {each: rng.uniform(0.6, 1.0) for each in model.inputs})
    moves = rng.normal(size=(12, len(model.inputs))) * (np.arange(12) > 0)[:, None]

    def run(size):
        table = pd.DataFrame(size * moves, columns=model.inputs) + pd.Series(linear.point)
        return oracle.run_system(model, table, linear.point)[list(model.outputs)].to_numpy()

    system = control.ss(linear.A, linear.B, linear.C, linear.D, True)
    expected = control.forced_response(system, inputs=moves.T, squeeze=False).outputs.T
    assert linear.rests
    assert np.ptp(run(0.0), axis=0) == pytest.approx(0, abs=1e-7)
    assert (run(1e-3) - run(-1e-3)) / 2e-3 == pytest.approx(expected, abs=2e-4)


def test_a_differential_system_has_the_poles_of_its_matrix_exponential():
    linear = analysis.linearise(wb.Model.parse(TEXT, period=2), {"Q1": 50, "Q2": 20})
    assert linear.poles == pytest.approx(np.sort(np.exp(2 * np.linalg.eigvals(RATES)))[::-1], 1e-5)
    assert (linear.outputs, linear.output, linear.period) == (("T1", "T2"), "T1", 2)
    assert [linear.point[n] for n in ("H", "T1", "T2")] == pytest.approx([5, *GAINS @ [50, 20]])
    assert pd.DataFrame(linear.gains).T.to_numpy() == pytest.approx(GAINS)


def test_a_plant_that_is_stiff_only_at_the_operating_point_is_linearised_there():
    linear = analysis.linearise(wb.Model.parse("d(y)/dt = u - y**2", period=1), {"u": 400})
    assert (linear.point["y"], *linear.poles) == pytest.approx((20, 0), abs=1e-3)


def test_a_disturbance_is_no_part_of_the_linear_plant():
    model = wb.Model.parse("y[k] = 0.5*y[k-1] + u[k]\ndisturbance y = 0.1 ar (1)")
    linear = analysis.linearise(model, {"u": 1})
    assert (linear.rests, list(linear.poles), linear.gains) == (True, [0.5], {"u": 2})


def test_gains_are_by_output_and_input_with_dead_times_in_the_samples_of_the_data():
    found = analysis.gains(HEATERS, TABLE)
    assert list(found.index) == [("T1", "Q1"), ("T1", "Q2"), ("T2", "Q1"), ("T2", "Q2")]
    assert found[["gain", "lowest", "highest"]].T.to_numpy() == pytest.approx(
        np.tile(GAINS.ravel(), (3, 1))
    )
    assert list(found["dead time"]) == [2, 0, 2, 0]
    assert analysis.gains(HEATERS, TABLE, output="T2").equals(found.loc["T2"])


def test_an_input_that_never_reaches_an_output_has_no_gain_and_no_dead_time():
    model = wb.Model.parse("y[k] = 2*u[k-3]\nz[k] = v[k-1] + y[k]")
    found = analysis.gains(model, oracle.random_table(30))
    assert list(found["gain"]) == [2, 0, 2, 1]
    assert list(found["dead time"]) == pytest.approx([3, np.nan, 3, 1], nan_ok=True)


def test_the_gain_curve_flattens_where_a_hidden_state_reaches_its_limit():
    model = wb.Model.parse(TEXT.replace("(0, 20)", "(0, 5)"))
    curve = analysis.gain_curve(model, TABLE, "Q1", {"Q2": 10})
    heat = curve.index.to_numpy()
    for name, (own, other) in zip(model.outputs, GAINS, strict=True):
        assert curve[name, "output"].to_numpy() == pytest.approx(
            own * np.minimum(heat, 50) + 10 * other
        )
        assert curve[name, "gain"].to_numpy() == pytest.approx(own * (heat < 50))


def test_a_step_response_is_that_of_the_continuous_plant_after_its_dead_time():
    model, point = wb.Model.parse(TEXT, period=2), {"Q1": 50, "Q2": 20}
    found = analysis.step_response(model, "Q1", 3, point)
    plant = control.ss(RATES, DRIVE[:, :1], np.eye(3)[1:], 0)
    expected = 3 * control.step_response(plant, 2.0 * found.index[:-2], squeeze=True).outputs.T
    assert found.to_numpy() == pytest.approx(np.vstack([np.zeros((2, 2)), expected]), abs=1e-5)
    assert list(found.iloc[-1]) == pytest.approx(3 * GAINS[:, 0], rel=0.01)
    assert analysis.step_response(model, "Q1", 3, point, len(found), "T2").equals(found["T2"])


def test_a_step_starts_from_rest_though_the_model_states_another_start():
    model = wb.Model.parse("hidden x = 3\nd(x)/dt = u - x**2\ny = 2*x", period=0.1)
    found = analysis.step_response(model, "u", 3, {"u": 1}, 20)
    assert list(found) == pytest.approx(
        4 * np.tanh(0.2 * found.index + np.arctanh(0.5)) - 2, abs=1e-4
    )


@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_named_numbers_have_the_errors_of_the_information_in_both_outputs(seed):
    table, columns = logged(800, seed), []
    for name, value in HEATERS.values.items():
        change = exact(table, **{name: value * 1.0001}) - exact(table, **{name: value * 0.9999})
        columns.append(
            (change[[*NOISE]] / pd.Series(NOISE))[100:].to_numpy().ravel() / (2e-4 * value)
        )
    found = analysis.parameters(HEATERS, table, 100)
    expected = np.sqrt(np.linalg.inv(np.inner(columns, columns)).diagonal())
    assert found["value"].to_dict() == HEATERS.values
    assert list(found["standard error"]) == pytest.approx(expected, rel=0.3)


def test_standard_errors_allow_for_a_start_far_from_rest():
    model = wb.Model.parse(
        "hidden upper; param a = 0.04, b = 0.05; period 4\n"
        "d(upper)/dt = 0.1*pump - a*sqrt(upper); d(level)/dt = a*sqrt(upper) - b*sqrt(level)"
    )
    rng, truth = np.random.default_rng(0), {"a": 0.04, "b": 0.05, "upper": 20.0, "level": 1.0}
    table = pd.DataFrame({"pump": oracle.steps(rng, 150, 0.4, 1.4)})

    def level(**changed):
        values = truth | changed
        return oracle.run_system(model.with_values(values), table, values).level.to_numpy()

    clean = level()
    columns = [(level(**{n: v * 1.0001}) - clean)[1:] / (1e-4 * v) for n, v in truth.items()]
    expected = 0.01 * np.sqrt(np.linalg.inv(np.inner(columns, columns)).diagonal()[:2])
    found = analysis.parameters(model, table.assign(level=clean + 0.01 * rng.normal(size=150)), 1)
    assert list(found["standard error"]) == pytest.approx(expected, rel=0.4)


def test_numbers_are_listed_once_wherever_they_stand_and_constants_not_at_all():
    text = "def f(x) = 0.5*x\nconst c = 2\noutput y in (0, 9)\ny[k] = c*f(u[k]) + f(v[k]) + 0.1"
    found = analysis.parameters(wb.Model.parse(text), oracle.random_table(50))
    assert found["where"].to_dict() == {"θ1": "θ1", "θ2": "θ2*x"}
    assert list(found["value"]) == [0.1, 0.5]
    assert analysis.parameters(wb.Model.parse("y = u"), oracle.random_table(50)).empty


def test_uneven_stamps_give_the_errors_of_the_rows_that_remain():
    table = logged(800)
    changes = table[["Q1", "Q2"]].diff().ne(0).any(axis=1)
    thinned = table[changes | (np.arange(800) % 3 > 0)]
    errors = [analysis.parameters(HEATERS, each)["standard error"] for each in (table, thinned)]
    assert list(errors[1]) == pytest.approx(errors[0] * np.sqrt(800 / len(thinned)), rel=0.3)


def test_contributions_are_by_equation_and_leave_out_the_disturbance():
    truth, inputs = exact(TABLE), TABLE[["Q1", "Q2"]]
    found = analysis.contributions(HEATERS, inputs, 0)
    assert list(found) == ["mean", "std", "rmse of T1 if held", "rmse of T2 if held"]
    assert list(found.loc["T1", "0.2*H"][:2]) == pytest.approx(
        [0.2 * truth.H.mean(), 0.2 * truth.H.std(ddof=0)], 1e-4
    )
    assert found["mean"]["T2", "share*(T1 - T2)"] == pytest.approx(
        0.02 * (truth.T1 - truth.T2).mean(), 1e-4
    )
    drifting = wb.Model.parse("y[k] = 0.5*y[k-1] + u[k]\ndisturbance y = 0.1 ar (1)")
    offset = pd.DataFrame({"u": np.ones(60), "y": 7.0})
    assert list(analysis.contributions(drifting, offset)["mean"]) == pytest.approx([1, 1], 0.01)


def test_horizon_errors_have_two_columns_for_each_output_with_its_own_gaps():
    table = TABLE.assign(T2=TABLE.T2.where(np.arange(300) % 4 == 0))
    found = analysis.horizon_errors(HEATERS, table, [4], 40)
    assert list(found) == [(n, kind) for n in NOISE for kind in ("model", "no change")]
    assert found["T2", "no change"][4] == pytest.approx(
        np.sqrt((table.T2.diff(4)[40:] ** 2).mean())
    )
    assert list(found.xs("model", axis=1, level=1).loc[np.inf]) == pytest.approx(
        [*NOISE.values()], 0.3
    )


def test_stated_ranges_serve_as_the_training_range():
    model = wb.Model.parse(f"{TEXT}\nrange Q1 in (0, 100), Q2 in (0, 100), T2 in (0, 12)")
    outside = analysis.outside_range(model, TABLE)
    assert outside.sum().to_dict() == {"Q1": 0, "Q2": 0, "T1": 0, "T2": (TABLE.T2 > 12).sum()}
    assert analysis.linearise(model).point["Q1"] == 50


def test_what_is_no_output_is_named():
    with pytest.raises(ValueError, match="one of the outputs: 'T1'"):
        analysis.gains(HEATERS, TABLE, output="H")
    with pytest.raises(ValueError, match="'H'"):
        analysis.linearise(HEATERS, {"Q1": 1, "Q2": 1, "H": 1})


@pytest.mark.parametrize("mean", [0, 50])
def test_steady_states_are_found_and_shown_with_the_disturbances_mean(mean):
    model = wb.Model.parse(f"d(y)/dt = u + y - y**3\ndisturbance y = 0.01 ar (1) mean {mean}")
    table = pd.DataFrame({"u": np.linspace(-0.1, 0.1, 21), "y": mean - 1.0})
    curve = wb.analysis.gain_curve(model, table, "u")
    assert curve.iloc[100].tolist() == pytest.approx([mean - 1, 0.5])
    assert wb.analysis.linearise(model, {"u": 0, "y": mean - 0.9}).point["y"] == pytest.approx(
        mean - 1
    )


def test_contributions_part_an_equation_that_is_written_over_its_time_constant():
    table = TABLE[["Q1", "T1"]]
    found, spread = (
        analysis.contributions(wb.Model.parse(f"d(T1)/dt = {rate}"), table)
        for rate in ("(2*Q1 + 3 - T1)/20", "0.1*Q1 + 0.15 - 0.05*T1")
    )
    assert list(found.index) == ["(2*Q1)/20", "3/20", "-T1/20"]
    assert found.to_numpy() == pytest.approx(spread.to_numpy())
