"""Decides where a generation's effort goes: to the front under the goals, and to each island."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from random import Random
from typing import NamedTuple

from workbench.fitting import criteria
from workbench.fitting.constants import TUNING
from workbench.fitting.problem import Problem
from workbench.model.kernels.program import Program
from workbench.search.criterion import Key
from workbench.search.methods.multigene import islands
from workbench.search.methods.multigene.climbing import Price, Rules
from workbench.search.methods.multigene.islands import FRONT, KINDS
from workbench.search.population import Candidate, Population
from workbench.search.preferences import shared_fitness

_LEAP = 5.0  # a rise in the log of the variance that lets almost any step through


class Limits(NamedTuple):
    """The most nodes, tuned numbers and states that a model may have."""

    size: float
    parameters: int
    states: int = 0

    def under(self, models: Population) -> "Limits":
        """These limits, and any goal on the size that the whole front meets."""
        goals = (goal for goal in models.aims.goals if goal.objective == "size" and len(models))
        caps = [goal.value for goal in goals if models.preferable.meets(goal).all()]
        return self._replace(size=min([self.size, *caps]))


class Climb(NamedTuple):
    """One child: a climb of some `fits` from `parent`, or from a founder if there is none.

    With no fits, the parent is only tuned to all the rows. The first step may raise the cost by
    `slack`. If `hinted`, the parent's residuals propose genes; `contrary` is as in `Context`.
    """

    island: int
    generation: int
    rules: Rules
    fits: int
    parent: Candidate | None = None
    mate: Candidate | None = None
    slack: float = 0.0
    hinted: bool = False
    contrary: bool = False


class Planner:
    """The plans for one generation."""

    def __init__(
        self, problem: Problem, models: Population, limits: Limits, generation: int, rng: Random
    ) -> None:
        self._problem, self._models, self._generation, self._rng = problem, models, generation, rng
        ranked, self._limits = models.aims.ranked, limits
        # A climb sees only error and size, so other objectives need short climbs, often scored.
        self._blind = any(not each.follows_error and each.name != "size" for each in ranked)
        self._hinted = any(each.tests_residuals for each in ranked)
        self._contrary = any(each.recipe and each.recipe[0] == "gain" for each in ranked)

    def plans(self, children: int, risk_of: Key) -> list[Climb]:
        """Steering moves effort from the islands to the front."""
        steered = self._blind or self._models.aims.goals
        share = (TUNING.steered_front if steered else TUNING.front) * bool(len(self._models))
        groups = zip(
            islands.living(self._models), islands.shares(self._models, risk_of), strict=True
        )
        plans: list[Climb] = []
        for kind, (members, portion) in enumerate(groups):
            plans += self._for_island(
                kind, members, max(round((1 - share) * portion * children), 1)
            )
        return [*plans, *self._for_front(math.ceil(share * children))] if share else plans

    def polish(self, parent: Candidate) -> Climb:
        """The plan to tune `parent` to all the rows."""
        return Climb(FRONT, self._generation, self._rules(False, 0.0), 0, parent)

    def _for_island(self, kind: int, members: list[Candidate], count: int) -> Iterator[Climb]:
        rng, generation = self._rng, self._generation
        whitened = islands.whitens(kind) and self._problem.whitens
        if islands.has_stalled(members, generation):
            rules = self._rules(whitened, 0.0)
            yield from [
                Climb(KINDS * generation + kind, generation, rules, TUNING.sum_fits)
            ] * count
            return
        island = islands.island_of(members[0])
        rules = self._rules(whitened, members[0].traits.correlation)
        for _ in range(count):
            parent = members[min(int(rng.expovariate(0.7)), len(members) - 1)]
            mate = rng.choice(members if rng.random() < 0.5 else self._models.candidates)
            fits = rng.randint(1, TUNING.sum_fits) if self._blind else TUNING.sum_fits
            slack = TUNING.kick * (rng.random() < TUNING.kicks)
            yield Climb(island, generation, rules, fits, parent, mate, slack, self._hinted)

    def _for_front(self, count: int) -> Iterator[Climb]:
        """Parents by Fonseca and Fleming's shared rank fitness, sharpened."""
        models, rng = self._models, self._rng
        fitness = shared_fitness(models.ranks, models.ranked_scores) ** 3
        plan = Climb(
            FRONT,
            self._generation,
            Rules(False, _front_price(models), *self._limits[:2]),
            TUNING.sum_fits,
        )
        if self._blind:
            plan = plan._replace(rules=self._rules(False, 0.0), fits=2, slack=_LEAP)
            count = 3 * count
        plan = plan._replace(hinted=self._hinted, contrary=self._contrary)
        for parent in rng.choices(models.candidates, fitness.tolist(), k=count):
            yield plan._replace(parent=parent, mate=rng.choice(models.candidates))

    def _rules(self, whitened: bool, correlation: float) -> Rules:
        count, correlation = self._problem.sample_count, correlation * self._problem.is_dense
        rate = (criteria.whitened_rate if whitened else criteria.plain_rate)(count, correlation)
        return Rules(whitened, partial(_complexity_price, rate, count), *self._limits[:2])


def _complexity_price(rate: float, count: int, _: int, program: Program) -> float:
    return rate * criteria.complexity(program, count)


def _front_price(models: Population) -> Price:
    """A price at which a model's cost is negative only if no smaller one has a lower error."""
    rungs = islands.ladder(models.candidates, lambda each: each.traits.variance)
    sizes = [rung.model.size for rung in rungs]
    prices = [-math.log(rung.traits.variance) for rung in rungs]
    prices.insert(0, prices[0] - _LEAP)
    return lambda size, _: prices[bisect_right(sizes, size)]
