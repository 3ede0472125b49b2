"""Selection, breeding and survival of the default method."""

import math
import zlib
from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from random import Random

import numpy as np

from workbench.arrays import Floats
from workbench.caching import cached, remembering
from workbench.fitting import criteria
from workbench.fitting.linear_models import best_linear
from workbench.fitting.problem import Problem, with_noise
from workbench.fitting.risk import Risk
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import (
    Fit,
    equation_noise,
    errors_of,
    from_best_start,
    tune,
    with_one_step_weights,
)
from workbench.model.expression.nodes import Node, Number
from workbench.model.kernels.program import Program, with_values
from workbench.model.model import Model
from workbench.model.simulation import estimated, is_measured
from workbench.search.methods.multigene import islands
from workbench.search.methods.multigene.anatomy import Anatomy
from workbench.search.methods.multigene.climbing import attempt, climb
from workbench.search.methods.multigene.genes import Genes
from workbench.search.methods.multigene.islands import FRONT
from workbench.search.methods.multigene.planning import Climb, Limits, Planner
from workbench.search.methods.multigene.screening import Context
from workbench.search.methods.multigene.seeds import founder, hints
from workbench.search.methods.parts import Breeder
from workbench.search.population import Candidate, Population, Traits
from workbench.search.preferences import shared_fitness

_QUICK = 8.0  # samples: a filter this quick forgets its start within a short warm-up
_POLISHING = 60  # keeps the tuning of long records to all their rows near a fifth of the time


class MultigeneBreeder(Breeder[Climb]):
    """Breeds partly for the front under the goals, and partly in islands for a recommendation."""

    def __init__(
        self,
        problem: Problem,
        children: int,
        primitives: Collection[str],
        limits: Limits,
        seed: int,
    ) -> None:
        self._problem, self._children, self._limits = problem, children, limits
        self._genes = genes = Genes(problem, primitives, seed)
        if not genes.inputs and not problem.data.dynamic:
            raise ValueError("Every input is constant, so there is nothing to model the output by.")
        self._quick_genes = self._open_genes = genes
        if genes.filters and genes.inputs:
            self._quick_genes = Genes(problem, primitives, seed, slowest=_QUICK)
            self._open_genes = Genes(problem, primitives, seed, feedback=False)
        self._anatomy = remembering(self._dissect, 256)
        self._hints = lru_cache(256)(partial(hints, genes))
        self._risk = Risk(problem)

    @cached
    def _stress(self) -> StressTest:
        return StressTest(self._problem, self._problem.assemble(best_linear(self._problem).terms))

    def select(self, population: Population, generation: int, rng: Random) -> list[Climb]:
        """The first generation also holds a constant and the best linear model."""
        problem = self._problem
        planner = Planner(problem, population, self._limits, generation, rng)
        sampled, rough = problem.sample.rows / len(problem.data), []
        if not len(population):
            rough = [
                self.adopt(problem.model([Number(0.0)])),
                self.adopt(best_linear(self._problem)),
            ]
        elif sampled < 1 and rng.random() < _POLISHING * sampled:
            rough = [_least_risky(population)]
        return [*map(planner.polish, rough), *planner.plans(self._children)]

    def effort(self, plan: Climb) -> int:
        """The models that are fitted for one child."""
        return plan.fits or 1

    def breed(self, plan: Climb, rng: Random) -> Candidate | None:
        """Climb from the parent, and keep the end if it is new and sound."""
        parent, rules = plan.parent, plan.rules
        if parent is None:
            return self._found(plan, rng)
        model = self._anatomy(parent, rules.whitened)
        if not plan.fits:
            fit = tune(model.program, self._problem.cleaned, 3, tolerance=1e-5)
            return self._child(with_values(model.terms, fit.values), plan)
        mate = self._anatomy(plan.mate or parent, False)
        clues = self._hints(parent.model) if plan.hinted else []
        context = Context(self._genes_of(plan), mate, clues, plan.contrary, plan.generation, rng)
        start = rules.fitted(model, parent.traits.variance, parent.traits.correlation)
        end = climb(start._replace(cost=start.cost + plan.slack), rules, plan.fits, context)
        return None if end.model is model else self._child(end.model.terms, plan)

    def _found(self, plan: Climb, rng: Random) -> Candidate | None:
        problem, rules, genes = self._problem, plan.rules, self._genes_of(plan)
        model = Anatomy(founder(genes, plan.generation, rng), problem, 0.9 * rules.whitened)
        context = Context(genes, model, [], False, plan.generation, rng)
        program = with_one_step_weights(model.program, model.free, problem.sample)
        draft = model.with_terms(model.terms)._replace(program=program)
        start = attempt(draft, model, rules, math.inf, context)
        return start and self._child(climb(start, rules, plan.fits - 1, context).model.terms, plan)

    def _genes_of(self, plan: Climb) -> Genes:
        if plan.island == FRONT:
            return self._genes
        feeding_back = self._quick_genes if islands.whitens(plan.island) else self._genes
        return feeding_back if islands.feeds_back(plan.island) else self._open_genes

    def _dissect(self, candidate: Candidate, whitened: bool) -> Anatomy:
        terms, correlation = candidate.model.terms, candidate.traits.correlation
        terms = terms if type(terms[0]) is Number else (Number(0.0), *terms)
        return Anatomy(terms, self._problem, criteria.whitening(correlation) * whitened)

    def _child(self, terms: Sequence[Node], plan: Climb) -> Candidate | None:
        """An unstable model is no child, so that it never evicts a stable one."""
        problem, (bias, *genes) = self._problem, terms
        needless = genes and type(bias) is Number and bias.value**2 < problem.round_off
        model = problem.model(genes if needless else (bias, *genes))
        program, rules = problem.assemble(model.terms), plan.rules
        oversize = model.size > rules.largest or model.parameters > rules.most_parameters
        if oversize or not self._stress.passes(program):
            return None
        if noise := equation_noise(problem, program):
            model, program = problem.model(model.terms, noise), with_noise(program, noise)
        run = estimated(program, problem.cleaned)[0]
        traits = self._traits(program, run, plan.island, plan.generation)
        if traits.variance > 2 * problem.variance or traits.risk == math.inf:
            return None
        # About five passes a fit, each of some four operations a node.
        flops = 20.0 * self.effort(plan) * len(program.code) * problem.sample.rows
        same = problem.records.dense and not len(problem.outliers)
        return Candidate(model, (), traits, flops, program=program, free_run=run if same else None)

    def _traits(self, program: Program, run: Floats, island: int, generation: int) -> Traits:
        """`run` is on the cleaned records. A climb goes on from the error at the best start."""
        problem, (squares, lagged) = self._problem, errors_of(run, self._problem.cleaned)
        fit = used = Fit(program.values, squares, squares, lagged)
        if problem.sample is not problem.cleaned or not is_measured(program, problem.sample):
            fit = from_best_start(program, problem.sample)
        risk, plain_risk = self._risk.with_plain(program, used)
        return Traits(
            island=island,
            born=generation,
            shape=zlib.crc32(program.code.data),
            variance=max(min(fit.squares / problem.sample_count, 1e300), problem.round_off),
            correlation=fit.correlation,
            risk=risk,
            merit=risk if islands.whitens(island) else plain_risk,
        )

    def adopt(self, model: Model) -> Candidate:
        """A user's equation as it is."""
        program = self._problem.program(model)
        run = estimated(program, self._problem.cleaned)[0]
        return Candidate(model, (), self._traits(program, run, FRONT, 0))

    def survive(self, population: Population, offspring: Population, rng: Random) -> Population:
        """The most preferable of all, the least risky, and the best of each island."""
        return self._survivors(population.joined(offspring))

    def refocus(self, population: Population, archive: Population) -> Population:
        """Under new goals, some of the new front and the least risky models join the contest."""
        front = archive.preferable
        recalled = front[:: len(front) // (4 * self._children) + 1]
        return self._survivors(
            population.joined(recalled).joined(archive.take(self.elites(archive)))
        )

    def _survivors(self, models: Population) -> Population:
        if not len(models):
            return models
        fitness = shared_fitness(models.ranks, models.ranked_scores)
        ordered = models.take(np.lexsort((-fitness, models.ranks))).candidates
        kept = {*islands.distinct(ordered)[: 2 * self._children], _least_risky(models)}
        kept.update(*islands.living(models))
        return models.take(row for row, each in enumerate(models.candidates) if each in kept)

    def elites(self, models: Population) -> list[int]:
        """The models of lowest risk for their size: of all, and of those within the goals."""
        groups = (models, models.within_goals())
        kept = {
            rung for group in groups for rung in islands.ladder(group.candidates, islands.risk_of)
        }
        return [row for row, each in enumerate(models.candidates) if each in kept]


def _least_risky(models: Population) -> Candidate:
    return min(models.within_goals().candidates, key=islands.risk_of)
