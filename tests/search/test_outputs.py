"""A search for several outputs, on two simulated heaters. One sensor reads in millikelvin."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench.objectives import Trial, bounds, dead_time, gain, k_step, resolve, rmse

import workbench as wb
from tests.fitting.test_refitting import dataset, logged
from workbench.fitting.problem import Problem
from workbench.papers import baselines, studies
from workbench.search.methods.parts import METHODS, Breeder, Method
from workbench.search.population import Candidate

PLANT = wb.Model.parse(
    """
    hidden H
    d(H)/dt = (2*Q1 - H)/10
    d(T1)/dt = (H - T1)/20
    d(T2)/dt = (1000*delay(Q2, 7.5) - 300*H - T2)/15
    period 3; substeps 2
    """
)


@dataclass(frozen=True)
class Nudging(Method):
    """Scales the numbers of whatever it is given."""

    name = "nudging"
    population: int = 4

    def breeder(self, problem, seed):
        return Nudger()


class Nudger(Breeder):
    def breeds(self, model):
        return True

    def select(self, population, generation, rng):
        return rng.choices(population, k=4)

    def breed(self, plan, rng):
        return Candidate(plan.with_numbers(lambda n: n._replace(value=n[0] * rng.gauss(1, 0.02))))

    def survive(self, population, offspring, rng):
        return offspring


@pytest.fixture(scope="module")
def data():
    table = logged(PLANT, 240, 0, 0.03, H=1, T1=2, T2=300)
    table.loc[table.index % 3 != 2, "T2"] = np.nan
    data = dataset(PLANT, table)
    data.units |= {"T1": "K", "T2": "mK"}
    return data


def scores(data, model, *objectives):
    problem = Problem(data, 10)
    trial = Trial(problem.adopt(model), problem)
    return [each.score(trial) for each in resolve(objectives)]


@settings(max_examples=5, deadline=None)
@given(factor=st.floats(0.5, 2))
def test_errors_are_pooled_with_each_output_counting_alike(data, factor):
    model = Problem(data, 10).adopt(PLANT.equation().replace("1000", f"{1000 * factor}"))
    deviations = data.frame[["T1", "T2"]][10:].std(ddof=0)
    own, ahead = model.rmse(data), model.rmse(data, horizon=4)
    pooled = [deviations.T1 * np.sqrt(np.mean((e / deviations) ** 2)) for e in (own, ahead)]
    misfit = np.log(own**2) @ data.frame[["T1", "T2"]][10:].count()
    found = scores(data, model, "rmse", "k_step(4)", rmse("T1"), "rmse(T2)", "aic")
    assert found == pytest.approx([*pooled, *own, misfit + 2 * model.parameters])


def test_correlations_are_those_of_the_outputs_together():
    text = "a[k] = 0.8*a[k-1] + 0.5*u[k-1]\nb[k] = 0.6*b[k-1] + 3*u[k-4]"
    table = pd.DataFrame({"u": np.random.default_rng(0).uniform(-1, 1, 200)})
    table = table.join(wb.Model.parse(text.replace("+", "+ 0.2*u[k-2]**2 +")).simulate(table))
    data, names = wb.Dataset(table, "u", ["a", "b"]), ("correlation", "correlation_ue", "acf")
    alone = np.array([scores(data.only(line[0]), line, *names) for line in text.splitlines()])
    assert scores(data, text, *names) == pytest.approx([*alone[:, :2].sum(0), alone[:, 2].max()])


@pytest.mark.parametrize(
    ("objective", "name", "score"),
    [
        (gain("Q1", sign="+"), "gain(Q1)", 600),
        (gain("Q1", sign="+", output="T1"), "gain(Q1, T1)", 0),
        (gain("Q2", high=900, output="T2"), "gain(Q2, T2)", 100),
        (dead_time("Q2", low=5, output="T2"), "dead_time(Q2, T2)", 2.5),
        (dead_time("Q2", high=4), "dead_time(Q2)", 7),
        (bounds(0, 10, output="T1"), "bounds(T1)", 0),
        *((wb.OBJECTIVES[n], n, s) for n, s in {"terms": 7, "lag": 4, "degree": 1}.items()),
    ],
)
def test_physics_holds_for_each_output_or_the_one_named(data, objective, name, score):
    assert objective.name == name
    assert scores(data, PLANT, objective) == [pytest.approx(score)]


def test_the_degree_looks_through_a_named_part(data):
    text = "hidden z\nz = Q1*Q2\nd(T1)/dt = z**2 - T1\nT2 = T1"
    assert scores(data, text, "degree") == [4]
    assert scores(data, f"{text}\noutput T1 in (0, 9)", "degree") == [np.inf]


def test_a_search_is_steered_saved_and_replayed(data, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "nudging", Nudging)
    own = [k_step(2), gain("Q1", 0, output="T1"), bounds(0, output="T2"), dead_time("Q2", 1)]
    monitor = [*sorted(wb.OBJECTIVES), *own]
    search = wb.Search(data, ["rmse(T1)", "rmse(T2)"], method="nudging", max_lag=10, seed=0)
    search.add("\n".join(reversed(PLANT.equation().splitlines())), refit=False).run(2)
    search.set_objectives(["rmse(T1)", "rmse(T2)"], monitor, [wb.Goal(rmse("T2"), 50, 2)])
    search.run(1).save(tmp_path / "search.json")
    again = wb.load(tmp_path / "search.json").run(1)
    assert not np.isnan(again.archive.scores).any()
    assert again.front.to_frame().equals(search.run(1).front.to_frame())
    assert again.front.to_frame().equals(again.replay().front.to_frame())
    assert repr(again).startswith("Search for 'T1', 'T2' (nudging")
    assert again.front.column("rmse(T2)")[0] == pytest.approx(again.front[0].rmse(data)["T2"])
    assert wb.plots.front(again).get_xlabel() == "Free-run RMSE of T2 (mK)"


def test_a_table_has_a_line_for_each_equation(data):
    front = wb.Search(data, method=Nudging()).add(PLANT, refit=False).front
    _, *lines = repr(front).splitlines()
    assert len(lines) == 3
    assert len({line.index("d(") for line in lines}) == 1
    assert front._repr_html_().count("<br>") == 2


@pytest.mark.parametrize("method", ["standard-gp", "mbf-gp", "mogp", "polynomial", "subset"])
def test_a_published_method_says_to_take_each_output_alone(data, method):
    with pytest.raises(ValueError, match=r"is for one output.*data.only\('T1'\)"):
        wb.Search(data, method=method)


def test_what_does_not_suit_several_outputs_is_refused(data):
    steady = wb.Dataset(data.frame, data.inputs, data.outputs, dynamic=False)
    with pytest.raises(ValueError, match="each output alone"):
        wb.Search(steady)
    with pytest.raises(ValueError, match="one of the outputs: 'T1', 'T2'"):
        wb.Search(data, ["rmse(T3)"], method=Nudging())
    with pytest.raises(ValueError, match="not 'T1', 'T2'"):
        wb.Search(data, method=Nudging()).add("T1[k] = 0.5*T1[k-1]")
    for fit in (baselines.linear, baselines.stepwise, baselines.orthogonal):
        with pytest.raises(ValueError, match=r"data.only\('T1'\)"):
            fit(data)


def test_a_report_lists_each_outputs_error_and_each_equations_terms(data):
    errors = studies.errors({"plant": PLANT}, {"all": data}, 10)
    assert errors.loc["plant", "all"].to_dict() == PLANT.rmse(data, 10).to_dict()
    assert studies.genes(PLANT).index.tolist() == ["H", "T1", "T2"]
