"""A user's own objectives, equations and primitives."""

from functools import partial

import numpy as np
import pytest

import workbench as wb
from tests.luck import for_most_seeds
from workbench.model.expression.nodes import Call, walk
from workbench.search.objectives import custom


def worst(model, data):
    """The largest free-run error."""
    return np.nanmax(np.abs(model.residuals(data)))


def small_search(plant, *objectives, seed=0, **options):
    method = wb.method(population=16)
    return wb.Search(plant, ["rmse", *objectives], method=method, max_lag=5, seed=seed, **options)


def test_a_plain_function_is_ranked_and_takes_a_goal(plant):
    search = small_search(plant, worst, goals=[wb.Goal(worst, 0.5)]).run(2)
    assert list(search.front.column("worst")) == [worst(model, plant) for model in search.front]
    assert search.goals[0].objective == "worst"
    assert search.front.aims.ranked[1].meaning == "The largest free-run error."


def test_a_wrapped_function_has_a_label_and_a_unit(plant):
    peak = custom(partial(worst), name="peak", label="Peak error", unit="{output}")
    monitored = small_search(plant, monitor=[peak]).run(1).front.aims.monitored
    assert monitored[0].axis_label("K") == "Peak error (K)"


def test_divergence_and_nan_count_as_infinity(score):
    assert score(worst, "y[k] = 2 + y[k-1]**2") == np.inf
    assert score(lambda model, data: np.nan, "y[k] = u[k]") == np.inf


@pytest.mark.parametrize("fault", [lambda: {}["key"], lambda: None, lambda: np.ones(3)])
def test_a_function_that_fails_is_named_and_nothing_is_lost(fault, plant):
    broken = False

    def flaky(model, data):
        return fault() if broken else model.size

    search = small_search(plant, flaky).run(1)
    state, broken = search.state, True
    for attempt in (lambda: search.run(3), lambda: search.set_objectives(["size", flaky])):
        with pytest.raises(ValueError, match="The objective 'flaky' failed"):
            attempt()
        assert search.state is state
    broken = False
    assert search.run(1).front.to_frame().equals(small_search(plant, flaky).run(2).front.to_frame())


def test_a_function_that_is_defined_again_scores_again(plant):
    search = small_search(plant, worst).run(1)
    search.set_objectives(["rmse", custom(lambda model, data: 7.0, name="worst")])
    assert set(search.archive.column("worst")) == {7.0}


@pytest.mark.parametrize(
    ("function", "message"),
    [(partial(worst), "name="), (wb.objectives.accuracy.ltpe, "built-in"), (3, "no objective")],
)
def test_a_function_needs_a_name_of_its_own(function, message, plant):
    with pytest.raises(ValueError, match=message):
        small_search(plant, function)


@pytest.fixture(scope="module")
def saved(plant, tmp_path_factory):
    search = small_search(plant, custom(worst, label="Worst error"), goals=[wb.Goal(worst, 0.5)])
    search.run(2).save(path := tmp_path_factory.mktemp("own") / "run.json")
    return search, path


def test_a_saved_search_shows_its_scores_and_asks_for_the_function(saved):
    search, path = saved
    loaded = wb.load(path)
    assert loaded.front.to_frame().equals(search.front.to_frame())
    assert loaded.best() == search.best()
    with pytest.raises(ValueError, match=r"load\(path, objectives=\[worst\]\)"):
        loaded.run(3)
    assert loaded.set_objectives(["rmse", "size"]).run(1).generation == 3


def test_with_its_function_a_saved_search_goes_on_as_if_never_stopped(saved):
    search, path = saved
    loaded = wb.load(path, objectives=[worst]).run(1)
    assert loaded.front.to_frame().equals(search.replay().run(1).front.to_frame())
    assert loaded.replay().front.to_frame().equals(loaded.front.to_frame())
    assert loaded.front.aims.ranked[1].label == "Worst error"


def test_a_function_that_changed_since_saving_leaves_no_stale_score(saved):
    loaded = wb.load(saved[1], objectives=[custom(lambda model, data: 7.0, name="worst")])
    assert set(loaded.archive.column("worst")) == set(loaded.population.column("worst")) == {7.0}


def test_a_function_that_the_saved_search_lacks_is_refused(saved):
    with pytest.raises(ValueError, match="it has 'worst'"):
        wb.load(saved[1], objectives=[small_search])


GUESS = "y[k] = 0.1*y[k-1] + 0.1*u[k-2] - 0.1*v[k-1]**2"


def test_refit_finds_the_numbers_of_a_known_structure(plant):
    fitted = wb.analysis.parameters(wb.refit(GUESS, plant), plant)["value"]
    assert list(fitted) == pytest.approx([0.6, 0.8, -0.3], abs=0.01)


@for_most_seeds
def test_a_seed_is_fitted_and_bred_from(plant, seed):
    search = small_search(plant, "size", seed=seed).add(GUESS)
    assert search.front.column("rmse")[0] == pytest.approx(0.05, rel=0.1)
    assert search.run(2).best().rmse(plant) < 0.055


def test_a_search_keeps_to_the_primitives_that_it_is_given(plant):
    method = wb.method("default", primitives=["mul", "tanh"], population=48)
    archive = wb.Search(plant, method=method, max_lag=5, seed=0).run(5).archive
    used = {n.name for model in archive for _, n in walk(model.expression) if isinstance(n, Call)}
    assert "mul" in used
    assert used <= {"add", "sub", "neg", "mul", "tanh", "square", "cube"}  # x*x is written x**2
