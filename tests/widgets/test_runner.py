import asyncio
import threading

import pytest

import workbench as wb
from widgets.runner import Runner


def searching_threads():
    return [thread for thread in threading.enumerate() if thread.name == "workbench search"]


def test_a_background_run_gives_the_front_of_a_plain_one(fresh):
    runner = Runner(fresh)
    assert runner.status == "Ready"
    runner.start(3)
    runner.join()
    assert (runner.status, fresh.generation, searching_threads()) == ("Paused", 3, [])
    assert fresh.front.to_frame().equals(fresh.replay().front.to_frame())


def test_starting_again_and_again_leaves_one_run(search):
    runner = Runner(search)
    for _ in range(20):
        runner.start()
    runner.pause()
    runner.join()
    assert (runner.error, searching_threads()) == (None, [])


def test_starting_one_search_pauses_another(search, data):
    first, second = Runner(search), Runner(wb.Search(data, max_lag=3))
    first.start()
    second.start(1)
    first.join()
    second.join()
    assert (first.status, second.search.generation) == ("Paused", 1)


def test_a_run_ends_with_the_first_generation_that_meets_the_goals(fresh):
    runner = Runner(fresh.prefer([wb.Goal("rmse", 0.03)]))
    runner.start(until_met=True)
    runner.join()
    assert (fresh.history()["rmse"] <= 0.03).tolist() == [False] * (fresh.generation - 1) + [True]


def test_there_must_be_a_goal_to_run_until(search):
    with pytest.raises(ValueError, match="no goal"):
        Runner(search).start(until_met=True)


def test_waiting_raises_what_ended_the_run(data):
    def broken(model, data):
        return 1 / 0

    runner = Runner(wb.Search(data, ["rmse", broken], max_lag=3))
    runner.start()
    with pytest.raises(ValueError, match=r"'broken' failed.*ZeroDivisionError"):
        asyncio.run(runner.wait())
    assert runner.status == "Stopped"


def test_a_cancelled_wait_pauses_the_run(search):
    runner = Runner(search)
    runner.start()
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(runner.wait(), 0.01))
    runner.join()
    assert runner.status == "Paused"
