"""A search's state in types that JSON can hold. Each candidate and each set of aims stands once."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from workbench.arrays import Floats
from workbench.fitting.problem import Problem
from workbench.model import encoding
from workbench.model.expression.nodes import from_json, to_json
from workbench.model.model import Model
from workbench.search import objectives
from workbench.search.population import Aims, Candidate, Population, Traits
from workbench.search.preferences import Goal
from workbench.search.state import Change, Milestone, State
from workbench.storage import number

_COUNTERS = {"generation": int, "evaluations": int, "flops": float, "seconds": float}
_TRAITS: dict[str, Any] = {each.name: each.type for each in fields(Traits) if each.name != "noise"}


def _rows(scores: Floats) -> list[list[float | str]]:
    return [[number(value) for value in row] for row in scores.tolist()]


def _scores(rows: list[list[float | str]], aims: Aims) -> Floats:
    return np.array(rows, object).astype(float).reshape(len(rows), len(aims.names))


def _aims_to_dict(aims: Aims) -> dict[str, Any]:
    return {
        "ranked": [each.to_dict() for each in aims.ranked],
        "monitored": [each.to_dict() for each in aims.monitored],
        "goals": [[goal.objective, number(goal.value), goal.priority] for goal in aims.goals],
    }


def _aims_from_dict(saved: dict[str, Any]) -> Aims:
    return Aims(
        tuple(map(objectives.from_dict, saved["ranked"])),
        tuple(map(objectives.from_dict, saved["monitored"])),
        tuple(Goal(name, float(value), priority) for name, value, priority in saved["goals"]),
    )


def _traits_to_dict(traits: Traits) -> dict[str, Any]:
    figures = {name: getattr(traits, name) for name in _TRAITS} if traits.shape else {}
    return {name: number(value) for name, value in (figures | dict(traits.noise)).items()}


def _traits_from_dict(saved: dict[str, Any]) -> Traits:
    figures = {"island" if name == "tribe" else name: float(v) for name, v in saved.items()}
    own = {name: kind(figures.pop(name)) for name, kind in _TRAITS.items() if name in figures}
    return Traits(**own, noise=figures)


def _model_to_dict(model: Model, problem: Problem) -> dict[str, Any]:
    """A model, without what it shares with the whole search."""
    own = {name: ends for name, ends in model.ranges.items() if name not in problem.origin.ranges}
    period = None if problem.data.period else model.period
    return encoding.to_dict(replace(model, period=period, ranges=own, stated_warmup=None))


def _model_from_dict(saved: dict[str, Any] | list[Any], problem: Problem) -> Model:
    """In format version 1, a model was the list of its terms."""
    if isinstance(saved, list):
        model = problem.model(map(from_json, saved)).checked()
    else:
        model = Model.from_dict({"period": problem.data.period} | saved | {"origin": None})
    if unknown := set(model.inputs) - set(problem.columns):
        raise ValueError(f"an equation reads {unknown.pop()!r}, which the data lacks.")
    return problem.attached(model)


def _candidate_to_dict(candidate: Candidate, problem: Problem) -> dict[str, Any]:
    origin = candidate.model.origin
    return {
        "model": _model_to_dict(candidate.model, problem),
        "ranked": origin.objectives if origin else (),
        "error": origin and origin.error,
        "genes": [to_json(gene) for gene in candidate.genes],
        "traits": _traits_to_dict(candidate.traits),
        "flops": number(candidate.flops),
        "diverged": bool(candidate.diverged),
        "structure": candidate.structure,
    }


def _candidate_from_dict(saved: dict[str, Any], problem: Problem) -> Candidate:
    error = saved.get("error") and float(saved["error"])
    origin = replace(problem.origin, objectives=tuple(saved["ranked"]), error=error)
    model = _model_from_dict(saved["terms" if "terms" in saved else "model"], problem)
    return Candidate(
        replace(model, origin=origin),
        tuple(map(from_json, saved["genes"])),
        _traits_from_dict(saved["traits"]),
        float(saved["flops"]),
        bool(saved["diverged"]),
        structure=str(saved.get("structure", "")),
    )


def state_to_dict(state: State, problem: Problem) -> dict[str, Any]:
    """`state` for JSON."""
    models = state.archive.joined(state.population)
    places = {candidate: place for place, candidate in enumerate(models.candidates)}
    every = dict.fromkeys([c.aims for c in state.log] + [m.aims for m in state.timeline])
    aims = {each: place for place, each in enumerate(every)}
    return {
        **{name: kind(getattr(state, name)) for name, kind in _COUNTERS.items()},
        "aims": [_aims_to_dict(each) for each in aims],
        "log": [
            [each.generation, aims[each.aims], [_model_to_dict(m, problem) for m in each.added]]
            for each in state.log
        ],
        "timeline": [
            [each.generation, each.evaluations, each.seconds, aims[each.aims], _rows(each.scores)]
            for each in state.timeline
        ],
        "candidates": [_candidate_to_dict(candidate, problem) for candidate in models.candidates],
        "scores": _rows(models.scores),
        "archive": [places[candidate] for candidate in state.archive.candidates],
        "population": [places[candidate] for candidate in state.population.candidates],
    }


def state_from_dict(saved: dict[str, Any], problem: Problem) -> State:
    """The state that `state_to_dict` wrote."""
    aims = [_aims_from_dict(each) for each in saved["aims"]]
    log = tuple(
        Change(int(generation), aims[place], tuple(_model_from_dict(m, problem) for m in added))
        for generation, place, added in saved["log"]
    )
    timeline = tuple(
        Milestone(generation, evaluations, seconds, aims[place], _scores(rows, aims[place]))
        for generation, evaluations, seconds, place, rows in saved["timeline"]
    )
    candidates = [_candidate_from_dict(each, problem) for each in saved["candidates"]]
    scores = _scores(saved["scores"], log[-1].aims).tolist()
    models = Population.of(zip(candidates, scores, strict=True), log[-1].aims)
    population, archive = models.take(saved["population"]), models.take(saved["archive"])
    counters: dict[str, Any] = {name: kind(saved[name]) for name, kind in _COUNTERS.items()}
    return State(population, archive, log, timeline=timeline, **counters)
