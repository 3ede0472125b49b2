import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.plants import GAIN, POLE, answer, steps
from workbench.fitting.problem import Problem
from workbench.search.objectives import resolve
from workbench.search.population import Aims, Candidate
from workbench.search.recommendation import recommended

RNG = np.random.default_rng(0)
U = steps(RNG, 600, 40)
TABLE = pd.DataFrame({"<u>": U, "y": answer(U) + RNG.normal(0, 0.05, len(U))})
PROBLEM = Problem(wb.Dataset(TABLE, output="y"))
TRUE = f"y[k] = {POLE}*y[k-1] + {GAIN * (1 - POLE)}*`<u>`[k-4]"
PADDED = f"{TRUE} + 1e-5*tanh(`<u>`[k-2]*`<u>`[k-9])"
POOR = "y[k] = 1.5*`<u>`[k-12]"


def recommend(odds, linear=TRUE, goals=()):
    """The recommendation of the first of some equations, which have these odds."""
    models = [PROBLEM.adopt(text) for text in odds]
    scored = [(Candidate(model), [model.rmse(TABLE), model.size]) for model in models]
    archive = wb.Population.of(scored, Aims(resolve(["rmse", "size"])).with_goals(goals))
    return recommended(PROBLEM, PROBLEM.adopt(linear), archive, 0, np.array([*odds.values()]))


def test_the_model_remembers_only_its_near_equals():
    model = recommend({TRUE: 1.0, POOR: 1e-9, PADDED: 0.3}).model
    assert [(wb.Model.parse(text), odds) for text, odds in model.origin.rivals] == [
        (wb.Model.parse(PADDED), 0.3)
    ]


def test_the_shortest_model_that_is_nearly_as_good_is_offered():
    found = recommend({PADDED: 1.0, POOR: 0.0, TRUE: 0.0})
    assert found.shortest == PROBLEM.adopt(TRUE)
    assert any("nearly as good: y[k] = " in each for each in found.reasons)
    found = recommend({TRUE: 1.0, POOR: 0.0})
    assert found.shortest is found.model
    assert "nearly as good" not in repr(found)


@pytest.mark.parametrize(
    ("chosen", "linear", "said"),
    [
        (PADDED, TRUE, "A linear model does as well."),
        (PADDED, POOR, "times as large"),
        (TRUE, POOR, "This is a linear model"),
    ],
)
def test_it_is_set_beside_a_linear_model(chosen, linear, said):
    assert said in repr(recommend({chosen: 1.0}, linear))


def test_goals_are_told_and_names_stay_text():
    found = recommend({TRUE: 1.0}, goals=[wb.Goal("size", 50), wb.Goal("rmse", 1e-3)])
    assert found.reasons[-2:] == (
        "It meets size ≤ 50.",
        "No stable model also meets rmse ≤ 0.001 yet.",
    )
    assert "<u>" in found.reasons[0]
    assert "<u>" not in found._repr_html_()
