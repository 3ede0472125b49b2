import pytest

from workbench import Goal, Model, Population
from workbench.search.objectives import resolve
from workbench.search.population import Aims, Candidate

MODELS = [Model.parse(f"y = {weight}*`<b>$x$</b>`") for weight in (1, 2, 3, 4)]
SCORES = [(3, 1), (1, 9), (2, 5), (4, 6)]


def population(*goals):
    aims = Aims(resolve(["rmse", "size"]), goals=goals)
    return Population.of(zip(map(Candidate, MODELS), SCORES, strict=True), aims)


def test_it_is_a_sequence_of_models():
    front = population().preferable
    assert list(front) == [MODELS[1], MODELS[2], MODELS[0]]
    assert (front[-1], front.index(MODELS[2])) == (MODELS[0], 1)
    assert Model.parse(MODELS[1].equation()) in front
    assert MODELS[3] not in front
    assert front[1:].column("size").tolist() == [5, 1]
    with pytest.raises(IndexError):
        front[3]
    with pytest.raises(ValueError, match="'mae' is not among rmse, size"):
        front.column("mae")


def test_goals_that_cannot_be_met_give_way_to_those_of_higher_priority():
    assert list(population(Goal("rmse", 1), Goal("size", 1, 2)).within_goals()) == MODELS[:1]
    assert list(population(Goal("rmse", 0, 2), Goal("size", 5)).within_goals()) == MODELS[::2]


def test_joining_adds_only_the_models_that_are_new():
    everyone = population()
    assert list(everyone[:3].joined(everyone[1:])) == MODELS


def test_changing_the_frame_leaves_the_population_alone():
    everyone = population()
    frame = everyone.to_frame()
    frame.loc[0, "rmse"] = 0
    assert everyone.column("rmse")[0] == 3


def test_names_stay_text_in_html():
    shown = population()._repr_html_()
    assert "&lt;b&gt;" in shown
    assert "<b>" not in shown
