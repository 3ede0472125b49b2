"""Selection and survival of the default method, which breeds sums beside state equations."""

import math
from collections.abc import Iterable
from random import Random

import numpy as np

from workbench.caching import cached
from workbench.fitting.constants import TUNING
from workbench.fitting.problem import Problem
from workbench.model.model import Model
from workbench.search.criterion import HEDGED, RISK, Criterion, Key
from workbench.search.methods.descents import Descent, descents
from workbench.search.methods.grammar import Grammar
from workbench.search.methods.multigene import islands
from workbench.search.methods.multigene.examining import Examiner
from workbench.search.methods.multigene.planning import Climb, Limits, Planner
from workbench.search.methods.multigene.sums import SumBreeder
from workbench.search.methods.parts import Breeder
from workbench.search.methods.states.breeding import StateBreeder
from workbench.search.methods.written.breeding import WrittenBreeder
from workbench.search.population import Candidate, Population
from workbench.search.preferences import shared_fitness

_POLISHING = 60  # keeps the tuning of long records to all their rows near a fifth of the time
_SUMS_A_PART = 10  # sums that take as long as one climb in a template
_RIVALS = 6  # structures of low risk that are kept, whatever their size

Plan = Climb | Descent | Model
"""A model stands for itself, as a child that needs no breeding."""


class MultigeneBreeder(Breeder[Plan]):
    """Breeds partly for the front under the goals, and partly for a recommendation."""

    def __init__(
        self,
        problem: Problem,
        children: int,
        grammar: Grammar,
        limits: Limits,
        seed: int,
    ) -> None:
        self._problem, self._children, self._limits = problem, children, limits
        self._grammar, self._examiner = grammar, Examiner(problem)
        self._criterion = Criterion(problem)
        self._sums = None
        if not (problem.parts[1:] or problem.template):
            self._sums = SumBreeder(problem, grammar, seed)

    @cached
    def _states(self) -> StateBreeder:
        return StateBreeder(self._problem, self._grammar)

    @cached
    def _written(self) -> WrittenBreeder:
        return WrittenBreeder(self._problem, self._grammar)

    def breeds(self, model: Model) -> bool:
        """Any one sum, with or without a disturbance, and any model of a template."""
        return model.is_sum or bool(self._problem.template)

    def select(self, population: Population, generation: int, rng: Random) -> list[Plan]:
        """Effort goes to the kind of model that leads. The first children are the yardsticks."""
        problem, limits = self._problem, self._limits.under(population)
        sums = population.take(i for i, c in enumerate(population.candidates) if not c.structure)
        systems = population.take(i for i, c in enumerate(population.candidates) if c.structure)
        risk_of = self._criterion.among(population.candidates)
        if problem.template:
            count = math.ceil(self._children / _SUMS_A_PART)
            return [*self._written.fillings(systems, risk_of, count, generation, limits[:2], rng)]
        share = self._share(sums, systems, risk_of)
        plans: list[Plan] = [] if generation else [*self._examiner.yardsticks()]
        if self._sums:
            planner = Planner(problem, sums, limits, generation, rng)
            sampled = problem.sample.rows / len(problem.data)
            if len(sums) and sampled < 1 and rng.random() < _POLISHING * sampled:
                plans.append(planner.polish(_least_risky(sums, risk_of)))
            plans += planner.plans(round((1 - share) * self._children), risk_of)
        count = 0
        if share:
            due = share * self._children / (TUNING.sums_a_system * self._states.slowness)
            count = int(due + rng.random()) if self._sums and generation else math.ceil(due)
        if self._grammar.functions and len(population):
            plans += self._written.grafts(population, risk_of, generation, limits[:2], rng)
        return [*plans, *descents(systems, risk_of, count, generation, *limits, rng)]

    def _share(self, sums: Population, systems: Population, risk_of: Key) -> float:
        """The share of the effort that goes to state equations."""
        if not self._sums or not (self._limits.states and self._problem.acting):
            return float(not self._sums)
        if not (len(sums) and len(systems)):
            return 0.5
        both = [
            each for each in sums.joined(systems).within_goals().candidates if not each.diverged
        ]
        least = [
            min((risk_of(c) for c in both if bool(c.structure) == k), default=1e9) for k in (0, 1)
        ]
        return 0.5 + TUNING.lean * math.tanh(np.nan_to_num((least[0] - least[1]) / TUNING.lead))

    def effort(self, plan: Plan) -> int:
        """The models that are fitted for one child."""
        return (
            TUNING.system_fits
            if isinstance(plan, Descent)
            else plan.fits or 1
            if isinstance(plan, Climb)
            else 1
        )

    def breed(self, plan: Plan, rng: Random) -> Candidate | None:
        """Climb from the parent, and keep the end if it is new and sound."""
        if isinstance(plan, Model):
            fits = plan.size <= self._limits.size and plan.parameters <= self._limits.parameters
            return self.adopt(plan) if fits else None
        if isinstance(plan, Descent):
            bred = (self._written if plan.is_written else self._states).breed(plan, rng)
            return bred and self._examiner.system(bred, plan)
        plant = self._sums.breed(plan, rng) if self._sums else None
        return None if plant is None else self._examiner.sum(plant, plan)

    def adopt(self, model: Model) -> Candidate:
        """An equation as it is."""
        return self._examiner.given(model)

    def survive(self, population: Population, offspring: Population, rng: Random) -> Population:
        """The most preferable of all, the least risky, and the best of each island."""
        return self._survivors(population.joined(offspring), offspring.candidates)

    def refocus(self, population: Population, archive: Population) -> Population:
        """Under new goals, some of the new front and the least risky models join the contest."""
        front = archive.preferable
        recalled = front[:: len(front) // (4 * self._children) + 1]
        return self._survivors(
            population.joined(recalled).joined(archive.take(self.elites(archive)))
        )

    def _survivors(self, models: Population, newest: Iterable[Candidate] = ()) -> Population:
        models = models.take(
            row
            for row, each in enumerate(models.candidates)
            if each.structure or (each.model.is_sum and each.traits.variance < math.inf)
        )
        if not len(models):
            return models
        risk_of = self._criterion.among(models.candidates)
        fitness = shared_fitness(models.ranks, models.ranked_scores)
        ordered = models.take(np.lexsort((-fitness, models.ranks))).candidates
        sums = models.take(i for i, each in enumerate(models.candidates) if not each.structure)
        systems = sorted(
            (c for c in models.candidates if c.structure and not c.diverged), key=risk_of
        )
        kept = {*islands.distinct(ordered)[: 2 * self._children], _least_risky(models, risk_of)}
        kept.add(_least_risky(models, RISK))
        kept.update(islands.distinct(systems)[:_RIVALS], (c for c in newest if c.structure))
        if len(sums):
            kept.update([_least_risky(sums, risk_of)], *islands.living(sums))
        return models.take(row for row, each in enumerate(models.candidates) if each in kept)

    def elites(self, models: Population) -> list[int]:
        """The models of lowest risk for their size: of all, and of those within the goals."""
        kept = set()
        for risk_of in (RISK, HEDGED):
            kept.update(islands.distinct(sorted(models.candidates, key=risk_of))[:_RIVALS])
            for group in (models, models.within_goals()):
                kept.update(islands.ladder(group.candidates, risk_of))
        return [row for row, each in enumerate(models.candidates) if each in kept]


def _least_risky(models: Population, risk_of: Key) -> Candidate:
    return min(models.within_goals().candidates, key=lambda each: (each.diverged, risk_of(each)))
