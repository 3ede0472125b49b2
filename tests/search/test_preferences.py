from math import inf, nan

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench import Goal, rank
from workbench.search.preferences import niche_size, rank_fitness, ranks, shared_fitness

NAMES = ["a", "b", "c"]
points = st.tuples(*[st.sampled_from([0.0, 1.0, 2.0, 3.0, inf])] * 3)
goal_sets = st.lists(
    st.builds(
        Goal, st.sampled_from(NAMES), st.sampled_from([-inf, 0, 1, 2, inf]), st.integers(1, 3)
    ),
    unique_by=lambda goal: (goal.objective, goal.priority),
    max_size=6,
)


def dominates(a, b, on):
    return all(a[i] <= b[i] for i in on) and any(a[i] < b[i] for i in on)


def preferable_by_the_book(a, b, goals):
    """Fonseca and Fleming's rule, step by step (Hinchliffe 2001, section 6.2.2)."""
    for level in sorted({1, *(goal.priority for goal in goals)}, reverse=True):
        bounds = {NAMES.index(g.objective): g.value for g in goals if g.priority == level}
        if level == 1:
            wished = [NAMES.index(goal.objective) for goal in goals if bounds]
            bounds |= {i: -inf for i in range(len(a)) if i not in wished}
        missed = [i for i in bounds if a[i] > bounds[i]]
        met = [i for i in bounds if a[i] <= bounds[i]]
        if dominates(a, b, missed):
            return True
        if any(a[i] != b[i] for i in missed):
            return False
        if any(b[i] > bounds[i] for i in met):
            return True
    return dominates(a, b, met)


def preferable(a, b, goals):
    return ranks(np.array([a, b], float), NAMES[: len(a)], goals)[1] == 1


@settings(max_examples=100)
@given(st.lists(points, min_size=1, max_size=12), goal_sets)
def test_a_rank_counts_the_models_that_the_published_rule_prefers(rows, goals):
    expected = [sum(preferable_by_the_book(a, b, goals) for a in rows) for b in rows]
    assert rank(pd.DataFrame(rows, columns=NAMES), goals).tolist() == expected


@given(st.lists(points, min_size=6, max_size=8), goal_sets)
def test_preferability_is_irreflexive_and_transitive(rows, goals):
    beats = np.array([[preferable(a, b, goals) for b in rows] for a in rows])
    assert not beats.diagonal().any()
    assert (beats >= beats @ beats).all()


@given(points, points)
def test_with_no_goals_it_is_pareto_dominance(a, b):
    assert preferable(a, b, []) == dominates(a, b, range(3))


@pytest.mark.parametrize(
    ("priority", "a", "b", "wins"),
    [
        (1, (4, 4), (1, 6), True),
        (1, (6, 4), (7, 1), True),
        (1, (6, 4), (4, 6), False),
        (1, (1, 4), (4, 3), False),
        (2, (4, 9), (6, 1), True),
        (2, (4, 3), (1, 4), True),
    ],
)
def test_worked_examples(priority, a, b, wins):
    goals = [Goal("a", 5, priority), Goal("b", 5)]
    assert (preferable(a, b, goals), preferable(b, a, goals)) == (wins, False)


def test_a_lone_goal_of_high_priority_is_a_constraint_on_the_pareto_front():
    table = pd.DataFrame([(1, 4), (4, 3), (4, 4), (6, 1)], columns=["a", "b"])
    assert rank(table, [Goal("a", 5, priority=2)]).tolist() == [0, 0, 2, 3]


def test_rank_keeps_the_index_ignores_text_and_takes_nan_as_worst():
    table = pd.DataFrame({"a": [1, nan, 2], "b": [1, 1, 0], "equation": "y = u"}, list("xyz"))
    assert rank(table).to_dict() == {"x": 0, "y": 2, "z": 0}
    assert rank(table.astype(object)).to_dict() == {"x": 0, "y": 2, "z": 0}
    assert rank(table[:0]).empty


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda table: Goal("a", nan), "must be a number"),
        (lambda table: Goal("a", "3"), "must be a number"),
        (lambda table: Goal(3, "a"), "starts with an objective"),
        (lambda table: Goal("a", 3, 0), "priority"),
        (lambda table: Goal("a", 3, 1.5), "priority"),
        (lambda table: rank(table, [Goal("z", 1)]), "'z'"),
        (lambda table: rank(table, [Goal("a", 1), Goal("a", 2)]), "two goals"),
        (lambda table: rank(table, {"a": 1}), "Goals are a list"),
        (lambda table: rank(table.to_numpy()), "DataFrame"),
    ],
)
def test_bad_goals_are_named(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt(pd.DataFrame({"a": [1.0]}))


def test_fitness_falls_from_n_to_1_and_is_averaged_within_a_rank():
    assert rank_fitness(np.array([3, 0, 0, 7, 3, 3])).tolist() == [3, 5.5, 5.5, 1, 3, 3]


@pytest.mark.parametrize("objectives", [2, 3, 5, 9])
@pytest.mark.parametrize("count", [2, 50, 1000])
def test_the_niche_size_solves_its_equation(count, objectives):
    sigma = niche_size(count, objectives)
    assert sigma > 0
    assert (1 + sigma) ** objectives - 1 == pytest.approx(count * sigma**objectives)
    assert niche_size(count, 2) == pytest.approx(2 / (count - 1))


def test_sharing_follows_the_thesis():
    """Equations 6-7, 6-8 and 6-10, within each rank and on that rank's own scale."""
    scores = np.random.default_rng(0).random((30, 2)) * [1e-3, 100]
    rank_of = np.array([0] * 20 + [20] * 9 + [29])
    expected = rank_fitness(rank_of)
    for members in (np.flatnonzero(rank_of == value) for value in set(rank_of)):
        scaled = scores[members] / (np.ptp(scores[members], axis=0) if members[1:].size else 1)
        niches = [sum(max(1 - max(abs(p - q)) / (2 / 29), 0) for q in scaled) for p in scaled]
        weights = 1 / np.array(niches)
        expected[members] = expected[members].sum() * weights / weights.sum()
    assert (expected != rank_fitness(rank_of)).any()
    np.testing.assert_allclose(shared_fitness(rank_of, scores), expected)


def test_an_infinite_score_does_not_crowd_the_others_together():
    scores = np.array([[0, 5], [1, 5], [2, 5], [inf, 5], [inf, 5]])
    fitness = shared_fitness(np.zeros(5, int), scores)
    np.testing.assert_allclose(fitness, np.array([2, 2, 2, 1, 1]) * 15 / 8)
