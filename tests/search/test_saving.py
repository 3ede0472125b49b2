import copy
import math
import os
import re
import shutil
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.search.plant import PLANT, outcome, plant_table, small_search
from workbench.model.expression.nodes import Number
from workbench.search import checkpoints
from workbench.search.population import Candidate, Traits


def reloaded(search, folder):
    search.save(folder / "run.json")
    return wb.load(folder / "run.json")


def test_ten_generations_saved_and_ten_more_equal_twenty(tmp_path):
    search = small_search(goals=[wb.Goal("rmse", math.inf, 2)]).run(5).add(PLANT).run(5)
    loaded = reloaded(search, tmp_path)
    assert outcome(loaded) == outcome(search)
    assert loaded.history().equals(search.history())
    assert outcome(loaded.run(10)) == outcome(search.run(10)) == outcome(loaded.replay())
    assert (loaded.best(), loaded.best().origin) == (search.best(), search.best().origin)


def test_a_search_can_be_saved_before_and_within_a_generation(tmp_path):
    expected, calls = outcome(small_search().run(2)), iter(range(99))
    assert outcome(reloaded(small_search(), tmp_path).run(2)) == expected
    paused = small_search().step().run(stop=lambda: next(calls) > 5)
    assert outcome(reloaded(paused, tmp_path).step()) == expected


def test_timed_gappy_and_steady_data_go_on_alike(tmp_path):
    table = plant_table().set_axis(pd.date_range("2024-01-01", periods=120, freq="5s"))
    table.iloc[::7, 1] = np.nan
    for dynamic in (True, False):
        data = wb.Dataset(table.drop(table.index[50:60]), output="y", dynamic=dynamic)
        search = wb.Search(data, seed=0, method=wb.method(population=8)).step()
        assert outcome(reloaded(search, tmp_path).step()) == outcome(search.step())


def test_a_diverged_member_of_the_population_is_saved_too(tmp_path):
    search = small_search()
    lost = Candidate(
        wb.Model.of("y", (Number(math.inf),)), traits=Traits(shape=1, risk=math.inf), diverged=True
    )
    population = wb.Population.of([(lost, [math.inf, 1])], search.state.aims)
    search.state = replace(search.state, population=population)
    (found,) = reloaded(search, tmp_path).population.candidates
    assert (found.model, found.traits, found.diverged) == (lost.model, lost.traits, True)


def test_an_objective_that_is_not_known_on_loading_is_named(tmp_path):
    search = small_search(monitor=[replace(wb.OBJECTIVES["size"], name="mine")])
    with pytest.raises(ValueError, match="'mine' is missing or unknown"):
        reloaded(search, tmp_path)


def test_a_named_checkpoint_follows_the_run_and_its_end(tmp_path, monkeypatch):
    path, seen = tmp_path / "kept.json", set()
    search = small_search(checkpoint=path).run(1)
    assert wb.load(path).generation == 1
    monkeypatch.setattr(checkpoints, "SECONDS", 0.0)
    search.run(3, stop=lambda: seen.add(path.stat().st_size))
    assert len(seen) == 3
    assert outcome(wb.load(path)) == outcome(search)


def test_short_runs_add_up_to_a_private_checkpoint(monkeypatch, state_folder, capsys):
    search = small_search().run(2)
    assert search.checkpoint is None
    monkeypatch.setattr(checkpoints, "SECONDS", search.state.seconds)
    path = search.step().checkpoint
    assert path.is_relative_to(state_folder)
    assert str(path) in capsys.readouterr().err
    assert os.name != "posix" or stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    assert wb.load(path).generation == 3
    assert small_search(checkpoint=False).run(1).checkpoint is None


def test_only_the_latest_private_checkpoints_and_open_ones_are_kept(monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoints, "SECONDS", 0.0)
    monkeypatch.setattr(checkpoints, "user_state_path", lambda name: tmp_path)
    state, paths, still_open = small_search().run(1).state, [], checkpoints.Checkpoint(True)
    shutil.rmtree(tmp_path / "checkpoints")
    for number in range(13):
        checkpoint = checkpoints.Checkpoint(True) if number else still_open
        checkpoint.keep(state, Path.touch)
        os.utime(checkpoint.place, (number, number))
        paths.append(checkpoint.place)
    assert set((tmp_path / "checkpoints").glob("*.json")) == {paths[0], *paths[3:]}


def test_a_checkpoint_never_replaces_another_search(tmp_path, capsys):
    path = tmp_path / "run.json"
    first = small_search(checkpoint=path).run(3)
    first.save(path)
    first.run(1)
    small_search(checkpoint=path).run(0)
    assert list(tmp_path.iterdir()) == [path]
    small_search(checkpoint=path).run(1)
    first.run(1)
    kept = {file.name: wb.load(file).generation for file in tmp_path.iterdir()}
    assert kept == {"run.json": 1, "run.1.json": 4, "run.2.json": 5}
    assert re.search(r"(?s)run\.1\.json.*run\.2\.json", capsys.readouterr().err)


def test_a_checkpoint_that_fails_does_not_end_the_run(tmp_path, capsys):
    search = small_search(checkpoint=tmp_path / "kept.json")
    tmp_path.rmdir()
    assert search.run(2).generation == 2
    assert "could not save" in capsys.readouterr().err


def test_the_copy_of_a_search_without_checkpoints_writes_none(monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS", 0.0)
    assert copy.deepcopy(small_search(checkpoint=False)).run(1).checkpoint is None
    assert copy.deepcopy(small_search()).run(1).checkpoint is not None
