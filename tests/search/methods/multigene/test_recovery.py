"""The default method on simulated plants whose noise-free output is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import workbench as wb
from tests.luck import for_most_seeds
from workbench import cases

NOISE = 0.1


def steps(rng, rows, longest=12):
    return np.repeat(rng.uniform(-1, 1, rows), rng.integers(2, longest, rows))[:rows]


def hammerstein(rows, seed=0, delay=2):
    u = steps(np.random.default_rng(seed), rows)
    return pd.DataFrame({"u": u, "y": lfilter([0] * delay + [0.15], [1, -0.85], u + 0.7 * u**2)})


def noisy(table, seed=0):
    noise = np.random.default_rng(seed).normal(0, NOISE * table["y"].std(), len(table))
    return table.assign(y=table["y"] + noise)


def best(table, seed, generations=8, **options):
    search = wb.Search(wb.Dataset(table, output="y"), seed=seed, workers=1, **options)
    return search.run(generations).best()


def error(model, clean, warmup=30):
    """The free-run error against the noise-free output, in units of the noise."""
    return model.rmse(clean, warmup) / (NOISE * clean["y"].std())


@for_most_seeds
def test_it_finds_a_plant_under_noise_and_leaves_out_inputs_that_do_nothing(seed):
    idle = {"spare": steps(np.random.default_rng(5), 600), "fixed": 3.0}
    model = best(noisy(hammerstein(600)).assign(**idle), seed)
    assert model.inputs == ("u",)
    assert error(model, hammerstein(600, seed=1)) < 1 / 3


@for_most_seeds
def test_units_and_offsets_do_not_matter(seed):
    def in_units(table):
        return table.assign(u=1e5 + 50 * table["u"], y=1e-3 + 2e-5 * table["y"])

    model = best(in_units(noisy(hammerstein(600))), seed)
    assert error(model, in_units(hammerstein(600, 1))) < 0.5


@for_most_seeds
def test_it_finds_a_dead_time_beyond_the_usual_lags(seed):
    model = best(noisy(hammerstein(800, delay=55)), seed)
    assert error(model, hammerstein(600, 1, delay=55), warmup=80) < 0.5


@for_most_seeds
def test_a_lone_early_step_is_not_lost_in_the_warm_up(seed):
    u = np.repeat([0.0, 1.0], [6, 194])
    clean = pd.DataFrame({"u": u, "y": lfilter([0, 0, 0, 0.3], [1, -0.7], u)})
    response = best(noisy(clean), seed, 4).simulate(clean, warmup=1)
    assert np.abs(response - clean["y"]).max() < 0.1


@pytest.mark.parametrize("spacing", [10, 50])
@for_most_seeds
def test_sparse_outputs_are_enough(spacing, seed):
    table = noisy(hammerstein(100 * spacing))
    sparse = table.assign(y=table["y"].where(table.index % spacing == 7))
    assert error(best(sparse, seed, 6), hammerstein(600, 1)) < 1.0


@for_most_seeds
def test_gross_outliers_do_not_wreck_the_fit(seed):
    table, rng = noisy(hammerstein(800)), np.random.default_rng(3)
    table.loc[rng.choice(800, 8, replace=False), "y"] += rng.choice([-8, 8], 8)
    assert error(best(table, seed), hammerstein(600, 1)) < 1 / 3


@for_most_seeds
def test_many_short_experiments_are_enough(seed):
    table = noisy(hammerstein(1200))
    pieces = [table[start : start + 20] for start in range(0, 1200, 20)]
    assert error(best(pieces, seed), hammerstein(600, 1)) < 1.0


@for_most_seeds
def test_an_integrating_plant_gets_an_integrating_model(seed):
    u = steps(np.random.default_rng(0), 500)
    tank = pd.DataFrame({"u": u, "y": lfilter([0, 0.2], [1, -1], u)})
    held = pd.DataFrame({"u": np.full(200, 0.5), "y": 0.0})
    assert best(noisy(tank), seed).simulate(held).iloc[-1] == pytest.approx(19.9, rel=0.25)


@for_most_seeds
def test_a_pure_time_series_needs_no_inputs(seed):
    table = pd.DataFrame({"y": 3 + 0.99 ** np.arange(200) * np.sin(0.3 * np.arange(200))})
    assert best(table, seed, 3).rmse(table, 30) < 1e-6


def test_without_feedthrough_no_input_acts_at_once():
    search = wb.Search(wb.Dataset(hammerstein(200, delay=0), output="y"), feedthrough=False, seed=0)
    before = pd.DataFrame({"u": 0.4 * np.sin(np.arange(60.0))})
    after = before.assign(u=before["u"] + 0.5 * (before.index == 59))
    reading = [model for model in search.run(3).archive if model.inputs]
    assert reading
    for model in reading:
        assert model.simulate(after).iloc[-1] == pytest.approx(model.simulate(before).iloc[-1])


@for_most_seeds
def test_it_recovers_a_rational_plant_exactly_and_so_passes_the_correlation_tests(seed):
    case = cases.load("narendra_delay")
    goals = [wb.Goal("scaled_rmse", 0.01), wb.Goal("correlation", np.inf)]
    search = wb.Search(case.train, ["scaled_rmse", "correlation"], goals=goals, seed=seed)
    search.run(60, stop=lambda: search.archive.column("scaled_rmse").min(initial=1) < 1e-9)
    assert search.front.column("correlation").min() == 0
    assert search.best().rmse(case.test) < 1e-6


@for_most_seeds
def test_steady_state_data_takes_the_same_method(seed):
    case = cases.load("static")
    model = wb.Search(case.data, seed=seed).run(8).best()
    assert model.rmse(case.test) < 1e-3
    assert "u3" not in model.inputs


@for_most_seeds
def test_a_hard_goal_can_go_against_the_data(seed):
    gain = wb.objectives.gain("u", high=-0.1)
    goals = [wb.Goal(gain, 0, priority=2)]
    model = best(noisy(hammerstein(200)), seed, 12, objectives=["rmse", "size", gain], goals=goals)
    low, high = (
        model.simulate(pd.DataFrame({"u": [u] * 2000, "y": 0.0})).iloc[-1] for u in (-0.5, 0.5)
    )
    assert high - low <= -0.099
