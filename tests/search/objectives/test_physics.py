import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests import oracle
from tests.luck import for_most_seeds
from workbench.search.objectives import bounds, dead_time, from_dict, gain

LINEAR = "y[k] = 0.5*y[k-1] + 0.8*u[k-2] + 0.2*u[k-4] - 0.3*lowpass(v[k], 3)"


@pytest.mark.parametrize(
    ("objective", "violation"),
    [
        (gain("u", sign="+"), 0),
        (gain("v", sign="-"), 0),
        (gain("u", 1, 3), 0),
        (gain("u", sign="-"), 2),
        (gain("v", sign="+"), 0.6),
        (gain("u", high=1.5), 0.5),
        (gain("u", low=2.25, high=np.inf), 0.25),
        (dead_time("u", 1, 2), 0),
        (dead_time("u", low=5), 3),
        (dead_time("u", high=15, unit="seconds"), 5),
    ],
)
def test_a_violation_is_the_distance_from_the_range(objective, violation, score):
    assert score(objective, LINEAR) == pytest.approx(violation, rel=1e-5, abs=0)
    assert score(from_dict(objective.to_dict()), LINEAR) == score(objective, LINEAR)


def test_the_gain_counts_at_its_worst_over_the_operating_range(score, plant):
    worst = 2 * (1 - plant.signals[0].min()) / 0.5
    assert score(gain("u", low=0), "y[k] = 0.5*y[k-1] + (u[k-1] - 1)**2") == pytest.approx(worst)


def test_the_gain_counts_between_the_levels_that_were_logged():
    table = oracle.random_table(80).assign(u=np.tile([-1.0, 1.0], 40))
    search = wb.Search(wb.Dataset(table, ["u"], "y"), [gain("u", low=0)])
    search.add("y[k] = u[k]**3 - u[k]", refit=False)
    assert search.front.scores[0, 0] == pytest.approx(1, abs=0.01)


def test_an_input_without_lasting_effect_meets_a_sign_but_not_a_least_gain(score):
    for ignoring in ("y[k] = v[k]", "y[k] = 0.3*u[k] - 0.1*u[k-1] - 0.2*u[k-2]"):
        assert score(gain("u", sign="+"), ignoring) == score(gain("u", sign="-"), ignoring) == 0
        assert score(gain("u", low=0.1), ignoring) == 0.1


def test_a_model_that_is_undefined_somewhere_meets_no_gain(score):
    assert score(gain("u", high=1e9), "y[k] = 0.5*y[k-1] + log(u[k] - 1)") == np.inf


def test_an_integrator_has_the_sign_of_its_drift(score):
    assert score(gain("u", sign="+"), "y[k] = y[k-1] + 0.1*u[k]") == 0
    assert score(gain("u", sign="-"), "y[k] = y[k-1] + 0.1*u[k]") == np.inf


def test_an_input_that_is_not_read_acts_too_late(score):
    assert score(dead_time("u", high=2), "y[k] = v[k]") == 4
    assert score(dead_time("u", low=2), "y[k] = v[k]") == 0


def test_bounds_hold_in_free_run_and_at_steady_state(score, plant):
    u, swinging = plant.signals[0], "y[k] = u[k] - u[k-1]"
    assert score(bounds(high=1), swinging) == pytest.approx(np.diff(u)[4:].max() - 1)
    assert score(bounds(high=1), "y[k] = 0.9*y[k-1] + u[k]") == pytest.approx(10 * u.max() - 1)
    assert score(bounds(-2, 2), swinging) == 0


def test_stability_is_the_largest_pole_anywhere(score, plant):
    assert score("stability", LINEAR) == pytest.approx(np.exp(-1 / 3))
    assert score("stability", "y[k] = u[k] + 1.2*y[k-1] - 1.21*y[k-2]") == pytest.approx(1.1)
    highest = 0.4 * plant.signals[0].max()
    assert score("stability", "y[k] = 1 + 0.4*u[k]*y[k-1]") == pytest.approx(highest)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gain("u"), "low=, high="),
        (lambda: gain("u", 2, 1), "empty"),
        (lambda: gain("u", low="0"), "must be a number"),
        (lambda: gain("u", low=0, sign="+"), "either sign"),
        (lambda: gain("u", sign="up"), "either sign"),
        (lambda: gain("feed", sign="+"), "'feed'"),
        (lambda: dead_time("u", low=40), "raise max_lag"),
        (lambda: dead_time("u", low=1, unit="h"), "unit must be"),
        (lambda: bounds(low=np.nan), "must be a number"),
        (lambda: wb.objectives.k_step(0), "horizon"),
        (lambda: gain, "takes arguments"),
        (lambda: "k_step", "takes arguments"),
    ],
)
def test_a_wish_that_makes_no_sense_is_refused_before_the_run(make, message, plant):
    with pytest.raises(ValueError, match=message):
        wb.Search(plant, ["rmse", make()], max_lag=5)


def steam_gain(model):
    held = [pd.DataFrame({"steam": [level] * 300, "flow": 0.5}) for level in (0.3, 0.7)]
    return (model.simulate(held[1]).iloc[-1] - model.simulate(held[0]).iloc[-1]) / 0.4


@pytest.mark.parametrize(("wish", "least"), [({"sign": "+"}, 0), ({"low": 0.5}, 0.5)])
@for_most_seeds
def test_a_top_priority_gain_goal_overrules_the_best_fit(wish, least, seed):
    # The two inputs move together, and the closest fit gives steam a negative gain.
    rng = np.random.default_rng(0)
    flow = np.repeat(rng.uniform(0, 1, 60), 5)
    table = pd.DataFrame({"steam": flow + rng.normal(0, 0.05, 300), "flow": flow})
    truth = wb.Model.parse("y[k] = 0.6*y[k-1] - 0.4*steam[k-1] + flow[k-1]")
    table["y"] = truth.simulate(table) + rng.normal(0, 0.01, 300)
    data, heats = wb.Dataset(table, ["steam", "flow"], "y"), gain("steam", **wish)

    search = wb.Search(data, max_lag=3, seed=seed).run(3)
    assert steam_gain(search.best()) < -0.5
    search.set_objectives(["rmse", "size", heats], goals=[wb.Goal(heats, 0, priority=2)]).run(6)
    assert steam_gain(search.best()) >= least
    assert search.best().rmse(data) < 0.25 * table["y"].std()
