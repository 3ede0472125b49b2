from math import inf
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.search.plant import PLANT
from workbench import Goal, Population
from workbench.search import archive
from workbench.search.archive import archived
from workbench.search.objectives import resolve
from workbench.search.population import Aims, Candidate

AIMS = Aims(resolve(["rmse", "size"]))
PASSIVE = SimpleNamespace(elites=lambda models: ())
batches = st.lists(st.lists(st.tuples(*[st.integers(0, 6)] * 2), max_size=8), max_size=4)


def models(rows, aims=AIMS, **traits):
    return Population.of([(Candidate(PLANT, **traits), row) for row in rows], aims)


def rows_of(population):
    return sorted(map(tuple, population.scores.tolist()))


@given(batches)
def test_the_archive_is_the_pareto_set_of_all_that_it_has_seen(batches):
    kept, seen = models([]), {row for batch in batches for row in batch}
    for batch in batches:
        kept = archived(kept, models(batch), PASSIVE)
    beaten = {b for a in seen for b in seen if a != b and a[0] <= b[0] and a[1] <= b[1]}
    assert rows_of(kept) == sorted(seen - beaten)


def test_a_tie_goes_to_the_model_that_came_first():
    first = models([(1, 1)])
    assert archived(first, models([(1, 1)]), PASSIVE).candidates == first.candidates


def test_a_diverged_model_is_neither_kept_nor_evicts_another():
    kept = models([(5, 5)])
    for newcomers in (models([(1, 1)], diverged=True), models([(inf, 1)])):
        assert rows_of(archived(kept, newcomers, PASSIVE)) == [(5, 5)]


def test_a_method_may_keep_dominated_models_which_stay_off_the_front():
    kept = archived(models([]), models([(1, 1), (2, 2)]), SimpleNamespace(elites=lambda _: [1]))
    assert (len(kept), len(kept.preferable)) == (2, 1)


def test_a_full_archive_drops_crowded_models_and_keeps_the_front(monkeypatch):
    monkeypatch.setattr(archive, "CAPACITY", 50)
    aims = AIMS.with_goals([Goal("size", 1.001, priority=2)])
    lonely = [(1 / size, size) for size in np.geomspace(2, 1e6, 20)]
    front = [(1 / size, size) for size in np.linspace(1, 1.001, 15)]
    crowd = [(1 / size, size) for size in np.linspace(90, 91, 60)]
    kept = archived(models([], aims), models([*front, *crowd, *lonely], aims), PASSIVE)
    assert len(kept) == 45
    assert set(rows_of(kept)) > {*front, *lonely}
