import math

import pytest

import workbench as wb
from widgets.wording import attainment, intention
from workbench import Goal
from workbench.search.population import Aims, Candidate

RANKED = wb.OBJECTIVES["rmse"], wb.OBJECTIVES["size"]
TRADE = "to find the best trade-offs between rmse and size"


@pytest.mark.parametrize(
    ("goals", "words"),
    [
        ([], TRADE),
        ([Goal("size", 30, 2)], f"first to reach size ≤ 30, then {TRADE}"),
        ([Goal("size", 30)], "to lower rmse, or else to get nearer to size ≤ 30"),
        (
            [Goal("size", 30), Goal("rmse", 1)],
            f"first to reach size ≤ 30 and rmse ≤ 1, then {TRADE}",
        ),
        ([Goal("rmse", 1), Goal("size", math.inf)], f"first to reach rmse ≤ 1, then {TRADE}"),
        (
            [Goal("rmse", 1, 2), Goal("size", 9, 3)],
            f"first to reach size ≤ 9, then to reach rmse ≤ 1, then {TRADE}",
        ),
    ],
)
def test_the_sentence_follows_the_order_of_the_priorities(goals, words):
    assert intention(Aims(RANKED, goals=tuple(goals))) == f"The search is trying {words}."


@pytest.mark.parametrize(
    ("goals", "words"),
    [
        ([], ""),
        ([Goal("size", 10)], "1 model meets the goal."),
        ([Goal("size", 20), Goal("rmse", 2)], "2 models meet all goals."),
        ([Goal("size", 5)], "No model meets size ≤ 5 yet."),
        (
            [Goal("rmse", 1), Goal("size", 10, 2)],
            "No model meets rmse ≤ 1 together with the other goals yet.",
        ),
    ],
)
def test_the_goal_that_stands_in_the_way_is_named(goals, words):
    scored = [(Candidate(wb.Model.parse("y = 1")), row) for row in ([2, 10], [1, 20])]
    assert attainment(wb.Population.of(scored, Aims(RANKED, goals=tuple(goals)))) == words
