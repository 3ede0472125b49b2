import numpy as np
import pandas as pd
from scipy.signal import lfilter

import workbench as wb
from tests.luck import for_most_seeds
from workbench.search.choice import Chooser
from workbench.search.population import Candidate, Population

TRUE = "y[k] = 0.95*y[k-1] + 0.1*u[k-1]"


def log(seed, drift=0.0, rows=1000):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-1, 1, rows), rng.integers(10, 60, rows))[:rows]
    disturbance = rng.normal(0, 0.02, rows) + rng.normal(0, drift, rows).cumsum()
    return pd.DataFrame({"u": u, "y": lfilter([0, 0.1], [1, -0.95], u) + disturbance})


def chosen(table, equations, objectives=("rmse", "size")):
    """The place of the recommendation among some equations, taken as they are."""
    search = wb.Search(wb.Dataset(table, output="y"), objectives, seed=0, checkpoint=False)
    models = [search.problem.adopt(each) for each in equations]
    return models.index(search.add(*models, refit=False).best())


@for_most_seeds
def test_the_plant_wins_over_a_closer_fit_of_its_drift(seed):
    table = log(seed, drift=0.05)
    data, slow = wb.Dataset(table, output="y"), " + 0.1*lowpass(u[k], 200) + 0.1*lowpass(u[k], 50)"
    closer = wb.refit(f"{TRUE} + 0.1{slow}", data, 30, disturbance="none").without_disturbances()
    assert closer.rmse(data, 30) < wb.Model.parse(TRUE).rmse(data, 30)
    assert chosen(table, [closer, TRUE]) == 1


@for_most_seeds
def test_of_two_that_the_data_cannot_tell_apart_the_shorter_wins(seed):
    data = wb.Dataset(table := log(seed), output="y")
    fits = (wb.refit(text, data, 30) for text in (TRUE + " + 0.01*u[k-2]**2", TRUE))
    assert chosen(table, list(fits)) == 1


def test_a_gross_misfit_loses_to_a_close_fit_of_like_size():
    assert chosen(log(0), ["y[k] = 0.95*y[k-1] + 0.04*u[k-1]", TRUE]) == 1


def test_a_model_that_blows_up_only_on_a_long_run_is_passed_over():
    table = log(0)[:300].assign(y=lambda t: t["y"] + 5)
    assert chosen(table, ["y[k] = 1.002*y[k-1]", "y[k] = 0.5"]) == 1


def test_a_search_on_predictions_recommends_for_their_horizon():
    table, follower = log(0, drift=0.3), "y[k] = 0.99*y[k-1]"
    assert chosen(table, [TRUE, follower]) == 0
    assert chosen(table, [TRUE, follower], [wb.objectives.k_step(8), "size"]) == 1


@for_most_seeds
def test_where_no_model_is_right_one_that_goes_its_own_way_on_new_inputs_loses(seed):
    table = log(seed).assign(y=lambda t: np.tanh(t["y"]), v=lambda t: t["u"])
    gains = (0.054, 0.056, 0.058, 0.06, 0.062)
    usual = [f"y[k] = 0.95*y[k-1] + {gain}*u[k-1] + 0.001*(v[k-1] - u[k-1])" for gain in gains]
    wild = [each.replace("0.001", "0.05") for each in usual[2:4]]
    table["v"] += np.random.default_rng(seed).normal(0, 1e-4, len(table))
    search = wb.Search(wb.Dataset(table, ["u", "v"], "y"), seed=0, checkpoint=False)
    models = [search.problem.adopt(each) for each in wild + usual]
    archive = Population.of([(Candidate(each), [0.0, 0.0]) for each in models], search.archive.aims)
    assert Chooser(search.problem, search.linear).choose(archive).model in models[len(wild) :]
