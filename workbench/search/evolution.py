"""How one state of a search leads to the next: by a generation, or by steering."""

import math
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import numpy as np

from workbench.caching import amended
from workbench.fitting.problem import Problem
from workbench.model.model import Model
from workbench.search.archive import archived
from workbench.search.methods import Method
from workbench.search.population import Aims, Candidate, Population
from workbench.search.state import Change, State
from workbench.search.workers import Batch

Scored = tuple[Candidate, list[float]]
Birth = tuple[Scored | None, int]
"""A child, if one was worth scoring, and how many models were fitted for it."""


class Evolution:
    """A method at work on a problem. Each result depends only on the seed and the state given."""

    def __init__(self, method: Method, problem: Problem, seed: int) -> None:
        self._breeder, self._problem, self._seed = method.breeder(problem, seed), problem, seed

    def brood(self, state: State) -> Batch[Birth]:
        """Select parents, and give the jobs that vary, fit and score their children."""
        rng = self._random(state, "select")
        plans = self._breeder.select(state.population, state.generation, rng)
        return Batch(partial(self._child, state, plans), len(plans))

    def following(self, state: State, births: list[Birth]) -> State:
        """The next generation: the survivors among parents and children, and the new archive."""
        offspring = Population.of((child for child, _ in births if child), state.aims)
        rng = self._random(state, "survive")
        return replace(
            state,
            population=self._breeder.survive(state.population, offspring, rng),
            archive=archived(state.archive, offspring, self._breeder),
            generation=state.generation + 1,
            evaluations=state.evaluations + sum(effort for _, effort in births),
            flops=state.flops + sum(child.flops for child in offspring.candidates),
        )

    def steered(self, state: State, change: Change) -> State:
        """`state` under the aims of `change`, with its equations added and the change logged."""
        aims, breeder = change.aims, self._breeder
        with np.errstate(all="ignore"):
            population = self._rescored(state.population, aims)
            archive = self._rescored(state.archive, aims)
            adopted = (
                breeder.adopt(m) if breeder.breeds(m) else Candidate(m) for m in change.added
            )
            added = [self._scored(candidate, aims) for candidate in adopted]
        newcomers = Population.of(added, aims)
        archive = archived(archive, population.joined(newcomers), breeder)
        population = breeder.refocus(population, self._bred(archive)).joined(self._bred(newcomers))
        return replace(state, population=population, archive=archive, log=(*state.log, change))

    def breeds(self, model: Model) -> bool:
        """Whether the method can breed from `model`."""
        return self._breeder.breeds(model)

    def _bred(self, models: Population) -> Population:
        return models.take(
            row
            for row, each in enumerate(models.candidates)
            if each.structure or self.breeds(each.model)
        )

    def _random(self, state: State, purpose: object) -> Random:
        """A stream for each child and step, so that no result depends on the order of the work."""
        return Random(f"{self._seed} {state.generation} {purpose}")

    def _child(self, state: State, plans: Any, number: int) -> Birth:
        with np.errstate(all="ignore"):
            child = self._breeder.breed(plans[number], self._random(state, number))
            scored = None if child is None else self._scored(child, state.aims)
        return scored, self._breeder.effort(plans[number])

    def _scored(self, candidate: Candidate, aims: Aims) -> Scored:
        problem, trial = self._problem, candidate.trial(self._problem)
        ranges = (problem.origin.ranges[name] for name in problem.data.outputs)
        error = min(
            math.sqrt(each) / (high - low)
            for each, (low, high) in zip(trial.mean_squares, ranges, strict=True)
        )
        ranked, known = tuple(aims.ranked_names), error if error < math.inf else None
        origin = amended(problem.origin, objectives=ranked, error=known)
        trial.model = model = amended(candidate.model, origin=origin)
        scores = [objective.score(trial) for objective in aims.objectives]
        return amended(candidate, model=model, free_run=None), scores

    def _rescored(self, models: Population, aims: Aims) -> Population:
        """`models` under `aims`. Only the objectives that are new to them are computed."""
        known = dict(zip(models.aims.objectives, models.scores.T, strict=True))
        if fresh := [objective for objective in aims.objectives if objective not in known]:
            trials = (each.trial(self._problem) for each in models.candidates)
            rows = [[objective.score(trial) for objective in fresh] for trial in trials]
            known.update(zip(fresh, np.reshape(rows, (-1, len(fresh))).T, strict=True))
        scores = np.column_stack([known[objective] for objective in aims.objectives])
        return Population(models.candidates, scores, aims)
