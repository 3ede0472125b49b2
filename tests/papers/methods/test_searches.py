from collections import Counter
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.luck import for_most_seeds
from workbench import cases
from workbench.fitting.problem import Problem
from workbench.papers.methods.monomials import Regression
from workbench.search.population import Population

NAMES = ["standard-gp", "mbf-gp", "mogp", "polynomial", "subset"]
NARENDRA, STATIC, WIENER = (cases.load(name).train for name in ("narendra", "static", "wiener"))


def search(name, data=NARENDRA, objectives=("rmse", "size"), settings=(), **options):
    method = wb.method(name, **{"population": 20, **dict(settings)})
    options = {"seed": 0, "workers": 1, "max_lag": 10, "checkpoint": False} | options
    return wb.Search(data, objectives, method=method, **options)


def run(started, generations):
    return started.run(generations, show_progress=False)


@pytest.mark.parametrize("data", [NARENDRA, STATIC], ids=["dynamic", "steady"])
@pytest.mark.parametrize("name", NAMES)
def test_each_equation_on_the_front_simulates_to_its_score(name, data):
    found = run(search(name, data), 8)
    assert len(found.population) == 20
    for model, error in zip(found.front, found.front.column("rmse"), strict=True):
        written = wb.Model.parse(model.equation())
        assert written.rmse(data, warmup=10) == pytest.approx(error, rel=1e-6)


@pytest.mark.parametrize("data", [NARENDRA, STATIC], ids=["dynamic", "steady"])
@pytest.mark.parametrize("name", NAMES)
@for_most_seeds
def test_each_method_comes_to_beat_the_mean(name, data, seed):
    found, bar = search(name, data, seed=seed), 0.9 * np.std(data.signals[-1])
    assert any(run(found, 4).best().rmse(data) < bar for _ in range(10))


@pytest.mark.parametrize("name", NAMES)
def test_a_search_repeats_across_workers_and_a_save(name, tmp_path):
    run(search(name, workers=2), 3).save(tmp_path / "run.json")
    resumed, straight = run(wb.load(tmp_path / "run.json"), 3), run(search(name), 6)
    pd.testing.assert_frame_equal(resumed.population.to_frame(), straight.population.to_frame())
    assert resumed.state.flops == straight.state.flops > 0


@pytest.mark.parametrize("name", NAMES)
def test_one_objective_never_loses_its_best_model(name):
    def improves(seed):
        found = search(name, objectives=["scaled_rmse"], seed=seed)
        errors = [found.step().population.scores.min() for _ in range(12)]
        assert errors == sorted(errors, reverse=True)
        return errors[-1] < errors[0]

    assert any(map(improves, range(5)))


@pytest.mark.parametrize("generations", [0, 2])
@pytest.mark.parametrize("name", NAMES)
def test_a_users_equation_joins_the_population_and_is_bred_from(name, generations, tmp_path):
    own = "y[k] = 1 + 0.4*y[k-1] + u[k-1] + 0.1*lowpass(tanh(u[k]), 3) + 0.1*u[k-2]/(1 + y[k-2]**2)"
    found = run(search(name, objectives=["rmse"]), generations).add(own, "y[k] = 3")
    error = found.population.column("rmse")[-2]
    run(found, 6).save(tmp_path / "run.json")
    assert len(found.population) == 20
    assert wb.load(tmp_path / "run.json").population.column("rmse").min() <= error


@pytest.mark.parametrize("name", NAMES)
def test_an_adopted_equation_keeps_its_structure_in_its_genes(name):
    found = search(name)
    model = wb.refit("y[k] = 1 + 0.5*y[k-1] + u[k-1] + 0.01*u[k-2]*y[k-1]", NARENDRA, warmup=10)
    breeder = found.method.breeder(found.problem, 0)
    again = breeder.fitted(breeder.adopt(model).genes).model
    assert set(again.signals) == set(model.signals)
    assert again.rmse(NARENDRA) == pytest.approx(model.rmse(NARENDRA), rel=0.15)


@for_most_seeds
def test_goals_steer_the_population(seed):
    def lengths(goal):
        found = search("mogp", objectives=["scaled_rmse", "length"], goals=[goal], seed=seed)
        return np.median(run(found, 20).population.column("length"))

    assert lengths(wb.Goal("length", 30, priority=2)) < 50 < lengths(wb.Goal("scaled_rmse", 0, 2))


def test_copies_cost_no_operations():
    found = search("mbf-gp", settings={"crossover": 0, "mutation": 0})
    assert found.step().state.flops == run(found, 3).state.flops


def test_restricted_mates_come_from_the_parents_own_niche():
    found = search("polynomial", settings={"mating_restriction": True}).step()
    corners = [[1e-3 * i, 1 - 1e-3 * i] for i in range(10)]
    scores = np.array([*corners, *np.fliplr(corners)])
    population = Population(found.population.candidates, scores, found.population.aims)
    side = {each: row // 10 for row, each in enumerate(population.candidates)}

    def crossings(method):
        select = partial(method.breeder(found.problem, 0).select, population, 1)
        return Counter(side[a] != side[b] for seed in range(5) for a, b in select(Random(seed)))

    assert not crossings(found.method)[True]
    assert crossings(replace(found.method, mating_restriction=False))[True] > 20


def test_polynomial_mogp_dominates_the_papers_stepwise_and_orthogonal_models():
    names = ["terms", "degree", "lag", "variance", "ltpe"]
    # Just under their structures' scores on these rows, which the test of the Wiener case checks.
    stepwise, orthogonal = [7, 2, 2, 1.668e-3, 8.5e-3], [7, 2, 2, 5.19e-3, 40e-3]
    goals = list(map(wb.Goal, names, stepwise))

    def succeeds(seed):
        settings = {"population": 100}
        found = search("polynomial", WIENER, names, settings, goals=goals, max_lag=2, seed=seed)
        return any((found.step().front.scores <= stepwise).all(axis=1).any() for _ in range(60))

    assert np.less_equal(stepwise, orthogonal).all()
    assert any(map(succeeds, range(12)))


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("mbf-gp", "crossover", 0.9),
        ("mbf-gp", "mutation", -0.1),
        ("mbf-gp", "elite", 1),
        ("mbf-gp", "covariance", 0),
        ("mbf-gp", "tanh", "yes"),
        ("mogp", "primitives", ["lowpass"]),
        ("mogp", "primitives", "add"),
        ("standard-gp", "max_length", 3),
        ("standard-gp", "constants", float("nan")),
        ("polynomial", "noise_lags", 11),
        ("subset", "degree", 0),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, setting, value):
    with pytest.raises(ValueError, match=setting):
        search(name, settings={setting: value})


@pytest.mark.parametrize("name", NAMES)
def test_a_scored_candidate_keeps_no_simulation(name):
    found = run(search(name), 2)
    assert all(each.free_run is None for each in found.archive.joined(found.population).candidates)


def test_noise_terms_never_reach_before_their_segment():
    table = pd.DataFrame({"u": [0.0] * 3 + [1.0] * 37})
    table["y"] = table.u.ewm(alpha=0.3).mean()
    problem = Problem(wb.Dataset([table, table], output="y"), max_lag=8)
    assert problem.warmup < 8  # the steps start at rest
    past, each = Regression(problem, noise_lags=8).past, problem.count // 2
    first_rows = [[problem.count] * 8, [0, *[problem.count] * 7]]
    assert past[:2].tolist() == first_rows
    assert past[each].tolist() == first_rows[0]
