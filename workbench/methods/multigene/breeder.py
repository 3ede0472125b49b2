"""Selection, breeding and survival of the default method."""

import math
import zlib
from collections.abc import Collection
from functools import lru_cache, partial
from random import Random
from typing import NamedTuple

import numpy as np

from workbench.caching import cached
from workbench.expression.nodes import Node, Number
from workbench.fitting import criteria
from workbench.fitting.linear import best_linear
from workbench.fitting.problem import Problem
from workbench.fitting.risk import Risk
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import tune, with_one_step_weights
from workbench.kernels.program import Program, with_values
from workbench.methods.multigene import tribes
from workbench.methods.multigene.anatomy import Anatomy, tidy
from workbench.methods.multigene.climbing import Rules, attempt, climb
from workbench.methods.multigene.genes import Genes
from workbench.methods.multigene.screening import Context
from workbench.methods.multigene.seeds import founder, hints
from workbench.methods.multigene.tribes import FRONT, KINDS, FrontPrice, Tribe
from workbench.methods.parts import Breeder
from workbench.model import Model
from workbench.population import Candidate, Population
from workbench.preferences import shared_fitness

_FITS, _TRIBE_SIZE, _SLACK = 12, 5, 5.0
_FRONT_SHARE, _STEERED_FRONT_SHARE = 0.2, 0.5
_POLISHING = 60  # keeps the tuning of long records to all their rows near a fifth of the time
_KICK = 0.0


class Limits(NamedTuple):
    """The most nodes and tuned numbers that a model may have."""

    size: float
    parameters: int


class Plan(NamedTuple):
    """One child: a climb of some `fits` from `parent`, or from a founder if there is none.

    The first step may raise the cost by `slack`. If `hinted`, the parent's residuals propose
    genes. With no fits, the parent is only tuned to all the rows.
    """

    tribe: int
    generation: int
    rules: Rules
    fits: int
    parent: Candidate | None = None
    mate: Candidate | None = None
    slack: float = 0.0
    contrary: bool = False
    hinted: bool = False


class MultigeneBreeder(Breeder[Plan]):
    """Breeds partly for the front under the goals, and partly in tribes for a recommendation."""

    def __init__(
        self,
        problem: Problem,
        children: int,
        primitives: Collection[str],
        limits: Limits,
        seed: int,
    ) -> None:
        self._problem, self._children, self._limits = problem, children, limits
        self._genes = Genes(problem, primitives, seed, feedback=True)
        if not self._genes.inputs and not problem.data.dynamic:
            raise ValueError("Every input is constant, so there is nothing to model the output by.")
        filters_suffice = bool(self._genes.filters and self._genes.inputs)
        self._open_genes = Genes(problem, primitives, seed + 1, feedback=not filters_suffice)
        self._anatomy = lru_cache(256)(self._dissect)
        self._hints = lru_cache(256)(partial(hints, self._genes))
        self._risk = Risk(problem)

    @cached
    def _linear(self) -> Model:
        return best_linear(self._problem)

    @cached
    def _stress(self) -> StressTest:
        return StressTest(self._problem, self._problem.assemble(self._linear.terms))

    def _living(self, models: Population) -> dict[int, Tribe]:
        return tribes.living(models, self._problem.sample_count, self._problem.is_dense)

    def select(self, population: Population, generation: int, rng: Random) -> list[Plan]:
        """Parents for the front by shared rank fitness, and in each tribe by merit."""
        aims, problem, everyone = population.aims, self._problem, population.candidates
        caps = [goal for goal in aims.goals if goal.objective == "size" and everyone]
        caps = [goal for goal in caps if population.preferable.meets(goal).all()]
        limits = self._limits._replace(size=min([self._limits.size, *(g.value for g in caps)]))
        # A climb sees only error and size, so other objectives need short climbs, often scored.
        blind = any(not each.follows_error and each.name != "size" for each in aims.ranked)
        hinted = any(each.tests_residuals for each in aims.ranked)
        share = _STEERED_FRONT_SHARE if blind or aims.goals else _FRONT_SHARE
        plans = (
            self._for_front(population, generation, share, blind, limits, rng) if everyone else []
        )
        living = self._living(population)
        for kind in range(KINDS):
            tribe = living.get(kind)
            if tribe is None or tribe.has_stalled(generation):
                tribe = Tribe.of(
                    KINDS * generation + kind, [], problem.sample_count, problem.is_dense
                )
            rules = Rules(tribe.whitened, partial(self._price, tribe.rate), *limits)
            for _ in range(math.ceil((1 - share) * self._children / KINDS)):
                plan = Plan(tribe.number, generation, rules, _FITS)
                if members := tribe.members:
                    parent = members[min(int(rng.expovariate(0.7)), len(members) - 1)]
                    mate = rng.choice(members if rng.random() < 0.5 else everyone)
                    fits = rng.randint(1, _FITS) if blind else _FITS
                    plan = plan._replace(
                        parent=parent, mate=mate, fits=fits, slack=0.5 * (rng.random() < _KICK)
                    )
                plans.append(plan)
        sampled = len(problem.sample.measured) / len(problem.data)
        if not everyone:
            simplest = (problem.model([Number(0.0)]), self._linear)
            plans += [plans[0]._replace(fits=0, parent=self.adopt(each)) for each in simplest]
        elif sampled < 1 and rng.random() < _POLISHING * sampled:
            plans.insert(0, plans[0]._replace(fits=0, parent=_least_risky(population)))
        return [plan._replace(hinted=hinted) for plan in plans]

    def _for_front(
        self,
        models: Population,
        generation: int,
        share: float,
        blind: bool,
        limits: Limits,
        rng: Random,
    ) -> list[Plan]:
        fits, everyone = 2 if blind else _FITS, models.candidates
        rate = criteria.rate(self._problem.sample_count)
        rules = Rules(False, partial(self._price, rate) if blind else FrontPrice(everyone), *limits)
        fitness = shared_fitness(models.ranks, models.ranked_scores) ** 3
        contrary = any(each.recipe for each in models.aims.ranked)
        count = math.ceil(share * self._children * (3 if blind else 1))
        return [
            Plan(
                FRONT,
                generation,
                rules,
                fits,
                parent,
                rng.choice(everyone),
                _SLACK * blind,
                contrary,
            )
            for parent in rng.choices(everyone, fitness.tolist(), k=count)
        ]

    def _price(self, rate: float, _: int, program: Program) -> float:
        return rate * criteria.complexity(program, self._problem.sample_count)

    def effort(self, plan: Plan) -> int:
        """The models that are fitted for one child."""
        return plan.fits or 1

    def _dissect(self, candidate: Candidate, whitened: bool) -> Anatomy:
        terms, correlation = candidate.model.terms, candidate.traits["correlation"]
        terms = terms if type(terms[0]) is Number else (Number(0.0), *terms)
        return Anatomy(terms, self._problem, criteria.whitening(correlation) * whitened)

    def breed(self, plan: Plan, rng: Random) -> Candidate | None:
        """Climb from the parent, and keep the end if it is new and stable."""
        problem, rules, parent, fits = self._problem, plan.rules, plan.parent, plan.fits
        if parent and not fits:
            terms = parent.model.terms
            fit = tune(problem.assemble(terms), problem.cleaned, 3, tolerance=1e-5)
            return self._child(with_values(terms, fit.values), plan)
        genes = self._genes if tribes.feeds_back(plan.tribe) else self._open_genes
        if parent is None:
            model = Anatomy(founder(genes, plan.generation, rng), problem, 0.9 * rules.whitened)
        else:
            model = self._anatomy(parent, rules.whitened)
        mate = self._anatomy(plan.mate, False) if plan.mate else model
        clues = self._hints(parent.model) if parent and plan.hinted else []
        context = Context(genes, mate, clues, plan.contrary, plan.generation, rng)
        if parent is None:
            program = with_one_step_weights(model.program, model.free, problem.sample)
            draft = model.with_terms(model.terms)._replace(program=program)
            start = attempt(draft, model, rules, math.inf, context)
            return start and self._child(climb(start, rules, fits - 1, context).model.terms, plan)
        start = rules.step(model, parent.traits["variance"], parent.traits["correlation"])
        end = climb(start._replace(cost=start.cost + plan.slack), rules, fits, context)
        return None if end.model is model else self._child(end.model.terms, plan)

    def _child(self, terms: Collection[Node], plan: Plan) -> Candidate | None:
        """An unstable model is no child, so that it never evicts a stable one."""
        bias, *genes = tidy(list(terms))
        needless = genes and type(bias) is Number and bias.value**2 < self._problem.round_off
        model = self._problem.model(genes if needless else (bias, *genes))
        program = self._problem.assemble(model.terms)
        if model.size > plan.rules.largest or not self._stress.passes(program):
            return None
        traits = self._traits(program, plan.tribe, plan.generation)
        if traits["variance"] > 2 * self._problem.variance or traits["risk"] == math.inf:
            return None
        # About five passes a fit, each of some four operations a node.
        flops = 20.0 * plan.fits * len(program.code) * len(self._problem.sample.measured)
        return Candidate(model, (), traits, flops)

    def _traits(self, program: Program, tribe: int, generation: int) -> dict[str, float]:
        problem = self._problem
        fit = tune(program, problem.sample, 0)
        return {
            "tribe": tribe,
            "born": generation,
            "shape": zlib.crc32(program.code.data),
            "variance": max(min(fit.squares / problem.sample_count, 1e300), problem.round_off),
            "correlation": fit.correlation,
            "complexity": criteria.complexity(program, problem.sample_count),
            "risk": self._risk(program),
        }

    def adopt(self, model: Model) -> Candidate:
        """A user's equation as it is."""
        return Candidate(model, (), self._traits(self._problem.assemble(model.terms), FRONT, 0))

    def survive(self, population: Population, offspring: Population, rng: Random) -> Population:
        """The best of each tribe, and the most preferable of all."""
        return self.refocus(population, offspring)

    def refocus(self, population: Population, archive: Population) -> Population:
        """Under new goals, archived models compete with the living ones."""
        models = population.joined(archive)
        if not len(models):
            return models
        fitness = shared_fitness(models.ranks, models.ranked_scores)
        ordered = models.take(np.lexsort((-fitness, models.ranks))).candidates
        kept: set[Candidate | None] = set(tribes.distinct(ordered)[: 2 * self._children])
        kept.add(_least_risky(models))
        kept.update(
            m for tribe in self._living(models).values() for m in tribe.members[:_TRIBE_SIZE]
        )
        return models.take(row for row, each in enumerate(models.candidates) if each in kept)

    def keepsakes(self, models: Population) -> list[int]:
        """The models of lowest risk for their size: of all, and of those within the goals."""
        groups = (models, models.within_goals())
        kept = {rung for group in groups for rung in tribes.ladder(group.candidates, "risk")}
        return [row for row, each in enumerate(models.candidates) if each in kept]


def _least_risky(models: Population) -> Candidate | None:
    return min(models.within_goals().candidates, key=lambda m: m.traits["risk"], default=None)
