"""`refit` on simulated plants whose numbers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from scipy.signal import lfilter

import workbench as wb
from tests import oracle
from tests.model.systems import SYSTEMS, inputs_for
from workbench import Model

FIRST_ORDER = "y[k] = 0 + 0.8*y[k-1] + 0.3*u[k-3]"


def logged(model, rows, seed, noise=0.01, **start):
    """A record of the system as SciPy integrates it, with noise as a share of each deviation."""
    table, rng = inputs_for(model, rows, seed), np.random.default_rng(seed)
    outputs = oracle.run_system(model, table, start)[list(model.outputs)]
    return table.join(outputs + noise * outputs.std().to_numpy() * rng.normal(size=outputs.shape))


def dataset(model, table):
    timed = table.assign(time=np.arange(len(table)) * (model.period or 1.0))
    return wb.Dataset(timed, model.inputs, list(model.outputs), time="time")


def gain(model):
    _, pole, weight = (leaf.value for leaf in model.leaves if hasattr(leaf, "value"))
    return weight / (1 - pole)


@pytest.mark.parametrize("seed", range(3))
def test_it_recovers_a_plant_with_a_hidden_state_and_two_outputs_that_is_not_at_rest(seed):
    plant = SYSTEMS["heaters"]
    table = logged(plant, 500, seed, H1=80, T1=25, T2=50)
    table.loc[table.index % 4 > 0, "T2"] = np.nan
    guess = plant.with_values({"gain": 1.5, "loss": 0.01, "coupling": 0.03, "lag": 5})
    model = wb.refit(guess.equation(), dataset(plant, table))
    assert model.values == pytest.approx(plant.values, rel=0.03)
    unseen = logged(plant, 200, 9, H1=30, T1=60, T2=30)
    assert (model.rmse(unseen) < 0.015 * unseen[["T1", "T2"]].std()).all()
    again = Model.parse(model.equation())
    assert again == model
    assert again.predict(unseen, 3).equals(model.predict(unseen, 3))


def test_dead_times_are_fitted_between_the_samples():
    plant = Model.parse("d(y)/dt = (2*delay(u, 12.5) - y)/9", period=2)
    table = logged(plant, 400, 0, 0.002, y=1)
    model = wb.refit(
        "param K = 1, T = 20, L = 3\nd(y)/dt = (K*delay(u, L) - y)/T", dataset(plant, table), 10
    )
    assert model.values == pytest.approx({"K": 2, "T": 9, "L": 12.5}, rel=0.005)


def test_constants_bounds_and_shared_numbers_hold():
    u = oracle.steps(np.random.default_rng(0), 400, 0, 14)
    data = wb.Dataset(
        pd.DataFrame({"u": u, "y": np.minimum(lfilter([0.2], [1, -0.8], u), 9.5)}), output="y"
    )
    text = "hidden x\nx[k] = a*x[k-1] + (1 - a)*u[k]\ny = min(x, top)\n"
    assert wb.refit(text + "param a = 0.5, top = 8", data).values == pytest.approx(
        {"a": 0.8, "top": 9.5}
    )
    assert wb.refit(text + "param a = 0.5\nconst top = 10", data).values["top"] == 10
    assert wb.refit(text + "param a = 0.5 in (0, 0.7), top = 8", data).values["a"] == 0.7
    assert "const(10)" in wb.refit("y[k] = min(1*lowpass(u[k], 3), const(10))", data).equation()


def drifting(seed, closed, levels=(0, 0)):
    """A gain of 2 under a random walk, driven by steps or by a PI controller."""
    rng, rows = np.random.default_rng(seed), 1000
    wanted, walk = oracle.steps(rng, rows, -1, 1, 60), rng.normal(0, 0.08, rows).cumsum()
    u, x, y, integral = np.zeros(rows), np.zeros(rows), np.zeros(rows), 0.0
    for k in range(3, rows):
        x[k] = 0.9 * x[k - 1] + 0.2 * u[k - 3]
        y[k] = x[k] + walk[k] + rng.normal(0, 0.02)
        integral += 0.05 * (wanted[k] - y[k])
        u[k] = 0.5 * (wanted[k] - y[k]) + integral if closed else wanted[k]
    return wb.Dataset(pd.DataFrame({"u": u, "y": y}) + list(levels), output="y")


@pytest.mark.parametrize("closed", [False, True])
def test_a_drifting_disturbance_does_not_bend_the_gain(closed):
    records = [drifting(seed, closed) for seed in range(5)]
    models = [wb.refit(FIRST_ORDER, data) for data in records]
    errors = np.abs([gain(model) - 2 for model in models])
    plain = np.abs([gain(wb.refit(FIRST_ORDER, data, disturbance="none")) - 2 for data in records])
    assert np.median(errors) < min(0.3, np.median(plain))
    assert all(sum(model.equations[0].disturbance.ar) > 0.97 for model in models)
    assert all(
        model.rmse(data, horizon=1) < 0.095 for model, data in zip(models, records, strict=True)
    )


@pytest.mark.parametrize("levels", [(40, 50), (0, 300), (500, -20)])
@pytest.mark.parametrize(
    "text",
    [
        "y[k] = 0.8*y[k-1] + 0.1*u[k-3]",
        "y[k] = 1.5*lowpass(u[k-3], 5)",
        "param K = 1, T = 5\nd(y)/dt = (K*delay(u, 2) - y)/T",
    ],
)
def test_a_random_walk_takes_up_an_offset_that_the_equation_lacks(text, levels):
    about_zero, data = drifting(0, True), drifting(0, True, levels)
    expected, model = wb.refit(text, about_zero), wb.refit(text, data)
    found, wanted = (
        wb.analysis.gains(*each)["gain"].median()
        for each in ((model, data), (expected, about_zero))
    )
    assert found == pytest.approx(wanted, rel=0.05)
    for warmup in (0, 20):
        assert model.rmse(data, warmup) < 2 * expected.rmse(about_zero, warmup)
    assert wb.Model.parse(model.equation()) == wb.Model.from_dict(model.to_dict()) == model


def walking(seed, rows, level=0.0):
    """A gain of 2 from rest, under a random walk that begins at `level`."""
    rng = np.random.default_rng(seed)
    u = oracle.steps(rng, rows, 0, 1, 20)
    y = lfilter([0, 0, 0, 0.2], [1, -0.9], u - u[0]) + 2 * u[0] + rng.normal(0, 0.02, rows)
    return pd.DataFrame({"u": u, "y": y + level + rng.normal(0, 0.02, rows).cumsum()})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["two levels", "steady drift"])
def test_a_drift_far_larger_than_the_plants_moves_makes_no_integrator_of_it(kind, seed):
    table = walking(seed, 1000)
    tables = [table, walking(seed + 9, 1000, 5.0)]
    if kind == "steady drift":
        tables = table.assign(y=table.y + np.linspace(0, 5, 1000))
    model = wb.refit(FIRST_ORDER, wb.Dataset(tables, ["u"], "y"))
    assert gain(model) == pytest.approx(2, abs=0.3)


def test_the_mean_of_a_walk_is_that_of_all_the_rows_of_a_long_record():
    table = walking(0, 100_000) + np.array([500.0, 0.0])
    model = wb.refit("y[k] = 0.8*y[k-1] + 0.3*u[k-3]", wb.Dataset(table, ["u"], "y"))
    assert (table.y - model.simulate(table, 0)).mean() == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("level", [20, -5])
@pytest.mark.parametrize("limits", ["", "output y in (0, 10)"])
def test_a_walk_takes_up_an_offset_that_lies_outside_the_plants_domain(limits, level):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"u": oracle.steps(rng, 600, 0.5, 1.5, 30)})
    table["y"] = wb.Model.parse("d(y)/dt = 0.1*u - 0.06*sqrt(y)").simulate(table)
    table["y"] += level + rng.normal(0, 0.003, 600).cumsum()
    text = f"param a = 0.12, b = 0.05\nd(y)/dt = a*u - b*sqrt(y)\n{limits}"
    model = wb.refit(text, wb.Dataset(table, ["u"], "y"))
    assert model.values == pytest.approx({"a": 0.1, "b": 0.06}, rel=0.05)


def test_an_arma_disturbance_is_recovered_through_gaps():
    rng = np.random.default_rng(0)
    u, noise = oracle.steps(rng, 4000), lfilter([1, 0.5], [1, -0.7], rng.normal(0, 0.1, 4000))
    y = np.where(rng.random(4000) < 0.1, np.nan, lfilter([0, 0, 0, 0.2], [1, -0.9], u) + noise)
    model = wb.refit(FIRST_ORDER, wb.Dataset(pd.DataFrame({"u": u, "y": y}), output="y"))
    deviation, ar, ma, _ = model.equations[0].disturbance
    found = lfilter([1, *ma], [1, *np.negative(ar)], np.eye(1, 9)[0]) * deviation
    np.testing.assert_allclose(found, lfilter([0.1, 0.05], [1, -0.7], np.eye(1, 9)[0]), atol=0.012)
    assert gain(model) == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("start", ["0.5*y[k-1] + 1*u[k-1]", "1.2*y[k-1] + 0.05*u[k-1]"])
@pytest.mark.parametrize("sensor", [0, 0.03])
def test_an_unstable_plant_under_feedback_is_fitted(start, sensor):
    rng = np.random.default_rng(0)
    wanted, x, u, y = oracle.steps(rng, 800, -1, 1), 0.0, np.zeros(800), np.zeros(800)
    for k in range(800):
        x = 1.05 * x + 0.1 * u[k - 1] + rng.normal(0, 0.01)
        y[k] = x + rng.normal(0, sensor)
        u[k] = 3 * (wanted[k] - y[k])
    model = wb.refit(f"y[k] = {start}", wb.Dataset(pd.DataFrame({"u": u, "y": y}), output="y"))
    assert [term.args[0].value for term in model.terms] == pytest.approx([1.05, 0.1], abs=0.005)


def test_an_unstable_plant_with_a_hidden_state_is_fitted():
    rng, step = (
        np.random.default_rng(0),
        expm(0.05 * np.array([[0, 1, 0], [4, -0.2, 2], [0, 0, 0]])),
    )
    wanted, x, rows = oracle.steps(rng, 600, -1, 1), np.zeros(2), []
    for aim in wanted:
        rows.append((aim - 6 * x[0] - 2 * x[1], x[0] + rng.normal(0, 0.001)))
        x = step[:2] @ [*x, rows[-1][0]] + [0, rng.normal(0, 0.002)]
    text = "hidden w\nparam g = 1, b = 1\nd(y)/dt = w\nd(w)/dt = g*y - 0.2*w + b*u\nperiod 0.05"
    model = wb.refit(text, wb.Dataset(pd.DataFrame(rows, columns=["u", "y"]), output="y"))
    assert model.values == pytest.approx({"g": 4, "b": 2}, rel=0.03)


def test_a_plant_that_misfits_keeps_the_numbers_that_simulate_best():
    plant = Model.parse("d(y)/dt = (u**3 - y)/10", period=1)
    data, text = dataset(plant, logged(plant, 600, 0, 0.005, y=1)), "d(y)/dt = 0.1*u - 0.1*y + 0"
    model, plain = wb.refit(text, data), wb.refit(text, data, disturbance="none")
    assert model.terms == plain.terms
    assert model.rmse(data, horizon=1) < 0.5 * plain.rmse(data, horizon=1)


def test_the_wiener_equation_is_recovered_from_a_record_that_is_not_at_rest():
    case = wb.cases.load("wiener")
    model = wb.refit(
        "hidden v\nd(v)/dt = (u - v)/7\ny = 1 + 1.5*v + 0.3*v**2\nperiod 2", case.train
    )
    assert max(model.rmse(case.validation), model.rmse(case.test)) < 1e-4


def test_short_experiments_each_have_their_own_start():
    plant = SYSTEMS["spring"]
    tables = [
        logged(plant, 25, seed, 0.002, position=seed % 3 - 1, speed=1 - seed % 2)
        for seed in range(12)
    ]
    text = """
        hidden speed; param c = 1, k = 1; period 0.5
        d(position)/dt = speed
        d(speed)/dt = force - c*speed - k*position - 0.5*position**3
    """
    model = wb.refit(text, wb.Dataset(tables, output="position"))
    assert model.values == pytest.approx({"c": 0.3, "k": 2}, rel=0.01)


def test_a_steady_state_system_is_fitted_without_a_disturbance():
    table = oracle.random_table(50).eval("y = 3*u/(0.4 + u)").eval("z = 3*v")
    data = wb.Dataset(table, ["u", "v"], ["y", "z"], dynamic=False)
    model = wb.refit("param top = 1, half = 1\ny = top*u/(half + u)\nz = top*v", data)
    assert model.values == pytest.approx({"top": 3, "half": 0.4})
    assert "disturbance" not in model.equation()


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("z[k] = u[k]", {}, "is for 'z'"),
        ("y[k] = w[k]", {}, "needs 'w'"),
        (FIRST_ORDER, {"disturbance": "pink"}, "must be one of"),
        ("y = 2*delay(u, 1.5)", {"disturbance": "equations"}, "needs a difference or"),
        ("y[k] = sqrt(-1 - u[k]**2)", {}, "diverges"),
    ],
)
def test_what_cannot_be_fitted_is_named(text, options, cause):
    with pytest.raises(ValueError, match=cause):
        wb.refit(text, wb.Dataset(oracle.random_table(60), output="y"), **options)


@pytest.mark.filterwarnings("error")
def test_noise_in_the_equations_leaves_a_number_whose_bounds_meet():
    u = oracle.steps(np.random.default_rng(0), 200)
    y = lfilter([0, 0.4], [1, -0.8], u) + 1e-3 * np.sin(np.arange(200) ** 2)
    text = "param a = 0.8 in (0.8, 0.8), b = 1; y[k] = a*y[k-1] + b*u[k-1]"
    model = wb.refit(
        text, wb.Dataset(pd.DataFrame({"u": u, "y": y}), output="y"), disturbance="equations"
    )
    assert model.values == pytest.approx({"a": 0.8, "b": 0.4}, rel=0.01)


@pytest.mark.filterwarnings("error")
def test_an_output_that_is_never_measured_is_no_misfit():
    u, rows = oracle.steps(np.random.default_rng(0), 300), np.arange(300)
    y = lfilter([0, 0.4], [1, -0.8], u) + 0.01 * np.sin(rows / 5) + 1e-3 * np.sin(rows**2)
    text = "param b = 1; y[k] = 0.8*y[k-1] + b*u[k-1]; z = 2*y"
    model = wb.refit(text, wb.Dataset(pd.DataFrame({"u": u, "y": y}), output="y"))
    assert model.values["b"] == pytest.approx(0.4, rel=0.01)
