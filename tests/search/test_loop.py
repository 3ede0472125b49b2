import copy
import gc
import itertools
import pickle
import signal
import threading
import weakref
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.luck import for_most_seeds
from tests.search.plant import PLANT, outcome, plant_table, small_search
from workbench import Goal, cases
from workbench.search import loop, progress
from workbench.search.methods import Breeder, Method

SMALL = [Goal("size", 7, priority=2)]


def on_call(number, action=lambda: True):
    """A `stop` that does `action` when it is asked for the `number`th time."""
    calls = itertools.count(1)
    return lambda: next(calls) == number and action() is True


@pytest.fixture(scope="module")
def straight():
    return small_search().run(6)


def test_the_front_holds_the_true_scores_of_its_models(straight):
    frame = straight.front.to_frame()
    assert list(frame) == ["rmse", "size", "equation"]
    assert (wb.rank(frame) == 0).all()
    for rmse, size, equation in frame.itertuples(index=False):
        model = wb.Model.parse(equation)
        assert (rmse, size) == (pytest.approx(model.rmse(plant_table(), warmup=3)), model.size)


def test_a_second_run_continues_the_first(straight):
    assert outcome(small_search().run(2).run(0).step().run(3)) == outcome(straight)


def test_the_seed_decides_the_result_and_the_workers_do_not(straight):
    assert outcome(small_search(workers=2).run(6)) == outcome(straight)
    assert outcome(small_search(seed=2).run(6)) != outcome(straight)


def test_a_suspended_generation_goes_on_where_it_stopped(straight):
    search, pauses = small_search(), 0
    while search.generation < 6:
        search.run(6 - search.generation, stop=on_call(6))
        pauses += 1
    assert pauses > 12
    assert outcome(search) == outcome(straight)


def test_seconds_are_a_deadline_and_suspended_work_counts(monkeypatch):
    search, now = small_search(), [0.0]
    monkeypatch.setattr(loop, "working_seconds", lambda: now[0])

    def tick():
        now[0] += 1.0
        return False

    assert search.run(seconds=0, stop=tick).generation == 1
    for _ in range(20):
        began = now[0]
        search.run(seconds=4, stop=tick)
        assert now[0] - began == 4
    assert search.generation > 2
    assert 0.5 * now[0] < search.state.seconds <= now[0]


def test_steering_changes_the_front_at_once_and_loosening_brings_models_back():
    search = small_search().run(4)
    before = list(search.front)
    assert list(search.prefer(SMALL).front) == [model for model in before if model.size <= 7]
    assert list(search.front) != before
    assert list(search.prefer([]).front) == before


def test_nothing_is_lost_while_a_goal_is_tight():
    search = small_search().run(3)
    before = search.front.scores
    after = search.prefer(SMALL).run(3).prefer([]).front.scores
    assert all((after <= row).all(axis=1).any() for row in before)


@for_most_seeds
def test_a_size_goal_gives_better_small_models(seed):
    data, method = cases.load("narendra").train, wb.method(population=16)

    def small_models(goals):
        search = wb.Search(data, goals=goals, method=method, max_lag=12, seed=seed, workers=1)
        archive = search.run(10, show_progress=False).archive
        share = np.mean(search.population.column("size") <= 15)
        return share, archive.column("rmse")[archive.column("size") <= 15].min()

    (share, error), (free_share, free_error) = map(small_models, ([Goal("size", 15, 2)], []))
    assert share > 2 * free_share
    assert error < free_error


def test_the_log_replays_every_kind_of_change():
    search = small_search(goals=SMALL).add("y[k] = 0.5*y[k-1] + 1*u[k-1]").run(2)
    search.prefer([Goal("rmse", 0.1)]).prefer([Goal("rmse", 0.1)]).add(PLANT, refit=False).run(2)
    search.set_objectives(["size"], monitor=["rmse"]).step().set_objectives(["rmse", "size"])
    assert [change.generation for change in search.log] == [0, 0, 2, 2, 4, 5]
    search.workers = 2
    assert outcome(search.replay()) == outcome(search)


def test_steering_from_another_thread_in_mid_generation_replays():
    search = small_search(workers=2).run(2)

    def steer():
        thread = threading.Thread(target=search.prefer, args=[SMALL])
        thread.start()
        thread.join()

    search.run(2, stop=on_call(8, steer))
    assert outcome(search) == outcome(small_search().run(2).prefer(SMALL).run(2))


def test_an_added_equation_is_fitted_and_competes():
    search = small_search().add("y[k] = 0.1*y[k-1] + 0.1*u[k-1] + 0.1*u[k-2]**2")
    weights = [term.args[0].value for term in search.front[0].terms]
    assert weights == pytest.approx([0.6, 0.5, 0.3], abs=0.02)


def test_new_objectives_are_scored_on_the_archive_and_keep_their_goals():
    search = small_search(objectives=["rmse"], goals=[Goal("rmse", 0.1)]).run(2)
    search.set_objectives(["size", "rmse"])
    assert search.archive.column("size").tolist() == [model.size for model in search.archive]
    assert search.goals == (Goal("rmse", 0.1),)
    assert search.set_objectives(["size"]).goals == ()


@pytest.mark.parametrize("workers", [1, 2])
def test_an_interrupt_pauses_and_loses_nothing(straight, workers, capsys):
    search, threads = small_search(workers=workers).step(), threading.active_count()
    search.run(5, stop=on_call(5, lambda: signal.raise_signal(signal.SIGINT)))
    assert search.interrupted
    assert search.generation == 1
    assert "Interrupted" in capsys.readouterr().err
    assert threading.active_count() == threads
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert outcome(search.run(6 - search.generation)) == outcome(straight)
    assert not search.interrupted


def test_an_interrupt_ends_a_loop_of_steps():
    def measure(trial):
        signal.raise_signal(signal.SIGINT)
        return 0.0

    search = small_search(monitor=[replace(wb.OBJECTIVES["size"], name="own", measure=measure)])
    with pytest.raises(KeyboardInterrupt):
        search.step()


def test_an_error_in_a_worker_reaches_the_caller_and_the_search_survives():
    broken = replace(wb.OBJECTIVES["size"], name="broken", measure=lambda trial: 1 / 0)
    search = small_search(monitor=[broken], workers=2)
    with pytest.raises(ZeroDivisionError):
        search.run(1)
    assert search.set_objectives(["rmse"]).step().generation == 1


def test_a_search_runs_only_once_at_a_time():
    search = small_search()
    with pytest.raises(ValueError, match="already running"):
        search.run(1, stop=search.step)


def test_a_search_can_be_copied_and_sent_to_another_process(straight):
    search = small_search().run(3)
    for twin in (copy.deepcopy(search), pickle.loads(pickle.dumps(search))):
        assert outcome(twin.run(3)) == outcome(straight)


class BarrenBreeder(Breeder):
    def select(self, population, generation, rng):
        return [None] * generation

    def breed(self, plan, rng):
        return None

    def survive(self, population, offspring, rng):
        return offspring


@dataclass(frozen=True)
class Barren(Method):
    name: ClassVar[str] = "barren"

    def breeder(self, problem, seed):
        return BarrenBreeder()


@pytest.mark.parametrize("generations", [0, 3])
def test_a_search_with_no_models_still_shows_itself(generations):
    search = small_search(method=Barren(2)).run(generations).prefer(SMALL)
    assert list(search.front.to_frame()) == ["rmse", "size", "equation"]
    assert list(search.history()) == ["generation", "evaluations", "seconds", "rmse", "size"]
    assert f"generation {generations}, 0 models" in repr(search)
    with pytest.raises(ValueError, match="no model yet"):
        search.best()


def test_the_timeline_stays_short_and_even():
    generations = small_search(method=Barren(2)).run(300).history().generation
    assert generations.tolist() == list(range(1, 301, 4))


def test_only_a_long_run_shows_progress_and_never_scrolls(monkeypatch, capsys):
    search = small_search().run(1)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1e9)
    search.run(1)
    assert "%" not in capsys.readouterr().err
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    search.run(3)
    shown = capsys.readouterr().err
    assert "lowest rmse" in shown
    assert "\n" not in shown


@pytest.mark.parametrize("inputs", [0, 12])
def test_any_count_and_type_of_inputs_works(inputs):
    table, rng = plant_table(), np.random.default_rng(0)
    others = {"x1": table.u > 0, "x2": 5} | {
        f"x{i}": rng.integers(9, size=120) for i in range(3, 13)
    }
    table = pd.DataFrame(others if inputs else {}).assign(y=table.y)
    assert small_search(table).run(2).best().simulate(table).notna().all()


@pytest.mark.parametrize(("inputs", "output"), [(1e5, 1e-3), (1e-4, 1e6)])
def test_the_equation_shown_is_the_model_that_was_scored(inputs, output):
    table = (plant_table() + 20) * [inputs / 20, output / 20]
    search = small_search(table).run(4)
    for model, rmse in zip(search.front, search.front.column("rmse"), strict=True):
        shown = wb.Model.parse(model.equation()).simulate(table, 3)
        assert np.abs(shown - model.simulate(table, 3)).max() <= 1e-9 * np.ptp(table.y)
        assert np.sqrt(np.mean((shown - table.y)[3:] ** 2)) == pytest.approx(rmse)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: wb.Search(plant_table()), "Dataset"),
        (lambda: small_search(objectives=["rsme"]), "Did you mean 'rmse'"),
        (lambda: small_search(objectives=[]), "at least one"),
        (lambda: small_search(monitor=["size"]), "twice"),
        (lambda: small_search(objectives=["rmse"], monitor=["size"], goals=SMALL), "not among"),
        (lambda: small_search(method="best"), "no method 'best'"),
        (lambda: small_search(seed=-1), "seed"),
        (lambda: small_search(workers=0), "workers"),
        (lambda: small_search([plant_table(2, seed) for seed in range(9)]), "Too few rows"),
        (lambda: small_search(checkpoint="no/such/folder.json"), "Cannot save"),
        (lambda: small_search().run(-1), "generations"),
        (lambda: small_search().run(seconds=np.nan), "seconds"),
        (lambda: small_search().run(stop=5), "stop"),
        (lambda: small_search().prefer({"size": 3}), "Goals are a list"),
        (lambda: small_search().add("z[k] = u[k]"), "'z'"),
        (lambda: small_search().add("y[k] = w[k]"), "'w'"),
        (lambda: small_search().add("y[k] = u[k-9]"), "lags run from 0 to 3"),
        (lambda: small_search(feedthrough=False).add("y[k] = u[k]"), "lags run from 1"),
        (lambda: small_search().add("y[k] = 3*y[k-1] + u[k]", refit=False), "diverges"),
    ],
)
def test_bad_input_is_named_before_any_search(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()


@pytest.mark.parametrize("name", ["default", "mbf-gp", "standard-gp", "polynomial"])
def test_a_search_that_is_dropped_frees_its_data_without_the_collector(name):
    options = {"method": wb.method(name, population=8), "checkpoint": False}
    small_search(**options).run(1)  # compiling may leave cycles of its own
    gc.disable()
    try:
        problem = weakref.ref(small_search(**options).run(2).problem)
        assert problem() is None
    finally:
        gc.enable()
