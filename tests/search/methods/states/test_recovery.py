"""The default method on simulated plants with hidden states, drift and feedback."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint
from scipy.signal import lfilter

import workbench as wb
from tests.luck import for_most_seeds


def steps(seed, rows, low, high, hold):
    rng = np.random.default_rng(seed)
    return np.repeat(rng.uniform(low, high, rows), rng.integers(hold // 3, hold, rows))[:rows]


def integrated(rates, start, u, period):
    states = [start]
    for value in u[:-1]:
        states.append(
            odeint(lambda x, _, value=value: rates(*x, value), states[-1], [0, period])[1]
        )
    return np.array(states).T


def logged(seed, period, noise=0.02, **signals):
    """The signals on a clock, with noise on all but the first."""
    table, rng = pd.DataFrame(signals), np.random.default_rng(seed)
    for name in table.columns[1:]:
        table[name] += rng.normal(0, noise * table[name].std(), len(table))
    return wb.Dataset(
        table.assign(time=period * table.index), [*signals][:1], [*signals][1:], time="time"
    )


def found(data, seed, is_right, generations=25):
    """The recommendation as soon as it is right, or else at the end."""
    search = wb.Search(data, seed=seed, workers=1, checkpoint=False).step()
    while search.generation < generations and not is_right(search.best()):
        search.step()
    return search.best()


@for_most_seeds
def test_two_tanks_are_found_with_their_square_roots(seed):
    def rates(upper, level, pump):
        return 0.04 * pump - 0.06 * upper**0.5, 0.06 * upper**0.5 - 0.05 * level**0.5

    pump = steps(seed, 700, 1, 5, 70)
    level = integrated(rates, [4, 5], pump, 4)[1]
    model = found(
        logged(seed, 4, pump=pump, level=level),
        seed,
        lambda m: m.integrates and m.parameters <= 4 and "sqrt" in m.operations,
    )
    assert model.parameters <= 4
    held = model.simulate(pd.DataFrame({"pump": np.full(1000, 5.5)}))
    assert held.iloc[-1] == pytest.approx((0.04 * 5.5 / 0.05) ** 2, rel=0.05)


@for_most_seeds
def test_a_hardening_spring_is_found_as_a_position_and_its_rate(seed):
    force = steps(seed, 400, -20, 40, 16)
    x = integrated(lambda x, v, f: (v, f - 100 * x - 6000 * x**3 - 3 * v), [0, 0], force, 0.02)[0]
    model = found(
        logged(seed, 0.02, force=force, x=x),
        seed,
        lambda m: m.hidden == ("x_rate",) and m.parameters == 4,
    )
    assert model.plant().startswith("d(x)/dt = x_rate\n")
    weights = sorted(abs(n.value) for n in model.leaves if hasattr(n, "fixed") and not n.fixed)
    assert weights == pytest.approx([1, 3, 100, 6000], rel=0.1)


@for_most_seeds
def test_one_search_finds_two_outputs_of_one_chain(seed):
    power = steps(seed, 400, 0, 40, 60)
    near, far = integrated(
        lambda a, b, p: ((20 + 2 * p - a) / 90, (a - b) / 50), [50, 50], power, 5
    )
    data = logged(seed, 5, power=power, near=near, far=far)
    model = found(data, seed, lambda m: m.integrates and m.parameters <= 6, 8)
    assert model.parameters <= 6
    assert wb.analysis.gains(model, data)["gain"].tolist() == pytest.approx([2, 2], rel=0.03)


@for_most_seeds
def test_a_valve_with_play_gets_a_hidden_position(seed):
    u, position = steps(seed, 500, 40, 60, 12), np.full(500, 50.0)
    for k in range(1, 500):
        position[k] = np.clip(position[k - 1], u[k] - 3, u[k] + 3)
    y = 50 + lfilter([0, 0.2], [1, -0.8], position - 50)
    model = found(
        logged(seed, 1, u=u, y=y), seed, lambda m: m.hidden == ("u_position",) and m.parameters <= 4
    )
    play = next(n for n in wb.Model(model.equations[-1:]).leaves if hasattr(n, "fixed"))
    assert abs(play.value) == pytest.approx(6, rel=0.05)
    assert model.rmse(pd.DataFrame({"u": u, "y": y})) < 0.1


@for_most_seeds
def test_a_dead_time_of_hours_is_found_on_a_slow_clock(seed):
    u = steps(seed, 600, 20, 60, 40)
    y = 18 + lfilter([0] * 16 + [0.02], [1, -0.9], u - u[0])  # 15 whole samples, then the hold
    model = found(logged(seed, 900, u=u, y=y), seed, lambda m: m.integrates and m.parameters <= 4)
    assert model.integrates
    assert model.dead_times["y"]["u"] == pytest.approx(16, abs=1)


def closed_loop(seed, pole, weight, gain, reset, drift, rows=1500):
    """y[k] = pole y[k-1] + weight u[k-1] under PI control, with a setpoint that steps."""
    rng, setpoint = np.random.default_rng(seed), steps(seed, rows, -1, 1, 150)
    noise = rng.normal(0, 0.01, rows) + rng.normal(0, drift, rows).cumsum()
    (u, y), state, integral = np.zeros((2, rows)), 0.0, 0.0
    for k in range(1, rows):
        state = pole * state + weight * u[k - 1]
        y[k] = state + noise[k]
        integral += reset * (setpoint[k] - y[k])
        u[k] = gain * (setpoint[k] - y[k]) + integral
    table = pd.DataFrame({"setpoint": setpoint, "u": u, "y": y})
    return wb.Dataset(table, ["setpoint", "u"], "y")


@for_most_seeds
def test_the_gain_is_true_under_drift_and_feedback(seed):
    data = closed_loop(seed, 0.93, 0.14, 1.0, 0.05, 0.02)
    model = wb.Search(data, seed=seed, checkpoint=False).run(3).best()
    assert model.inputs == ("u",)
    assert wb.analysis.gains(model, data).loc["u", "gain"] == pytest.approx(2, rel=0.25)


@for_most_seeds
def test_an_unstable_plant_that_feedback_holds_is_recommended(seed, tmp_path):
    search = wb.Search(closed_loop(seed, 1.05, 0.1, 3.0, 0.1, 0.0), seed=seed, checkpoint=False)
    search.run(1).save(tmp_path / "search.json")
    model = wb.load(tmp_path / "search.json").run(1).best()
    numbers = sorted(n.value for n in model.leaves if hasattr(n, "fixed"))
    assert numbers == pytest.approx([0.1, 1.05], rel=0.02)


def test_with_no_states_only_sums_are_bred():
    u = steps(0, 200, -1, 1, 20)
    data = logged(0, 1, u=u, y=lfilter([0, 0.1], [1, -0.9], u))
    search = wb.Search(data, method=wb.method("default", max_states=0), seed=0, checkpoint=False)
    assert all(model.is_sum for model in search.run(2).archive)


@for_most_seeds
def test_a_record_without_noise_gives_the_plant_and_no_more(seed):
    u = steps(seed, 1000, -1, 1, 200)
    table = pd.DataFrame({"u": u, "y": lfilter([0, 0.01], [1, -0.99], u)})
    model = wb.Search(wb.Dataset(table, output="y"), seed=seed, checkpoint=False).run(5).best()
    assert len(model.equations) == 1
    assert model.parameters <= 2
    assert model.rmse(table, 30) < 1e-9


@for_most_seeds
def test_the_rows_before_a_step_count_towards_the_start(seed):
    u, pole = np.repeat([30.0, 40.0], [8, 32]), np.exp(-1 / 60)
    y = 80 + lfilter([0, 2 * (1 - pole)], [1, -pole], u - 30)
    data = logged(seed, 1, noise=0.07, u=u, y=y)
    assert wb.Search(data, seed=seed, checkpoint=False).run(5).best().rmse(data) < 0.3


@for_most_seeds
def test_dry_friction_that_is_stiffer_than_the_sample_period_is_found(seed):
    def rates(position, speed, force):
        return speed, 1.2 * force - 4 * speed - 1.4 * np.tanh(speed / 0.03)

    force = steps(seed, 800, -5, 5, 20)
    position = integrated(rates, [0, 0], force, 0.05)[0]
    data = logged(seed, 0.05, 0.01, force=force, position=position)
    model = found(data, seed, lambda m: m.parameters <= 5 and "tanh" in m.operations)
    assert model.parameters <= 5
    assert model.rmse(data) < 0.012 * position.std()
