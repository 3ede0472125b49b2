"""Breeds models of one line: a bias plus weighted genes."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from random import Random

from workbench.caching import remembering
from workbench.fitting import criteria
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import tune, with_one_step_weights
from workbench.model.expression.nodes import Node, Number
from workbench.model.kernels.program import with_values
from workbench.model.model import Model
from workbench.search.methods.grammar import Grammar
from workbench.search.methods.multigene import islands
from workbench.search.methods.multigene.anatomy import Anatomy
from workbench.search.methods.multigene.climbing import attempt, climb
from workbench.search.methods.multigene.genes import Genes
from workbench.search.methods.multigene.islands import FRONT
from workbench.search.methods.multigene.planning import Climb
from workbench.search.methods.multigene.screening import Context
from workbench.search.methods.multigene.seeds import founder, hints
from workbench.search.population import Candidate


class SumBreeder:
    """Makes the children of `Climb`s for a problem of one output."""

    def __init__(self, problem: Problem, grammar: Grammar, seed: int) -> None:
        self._problem = problem
        self._genes = genes = Genes(problem, grammar, seed)
        if not genes.inputs and not problem.data.dynamic:
            raise ValueError("Every input is constant, so there is nothing to model the output by.")
        self._open_genes = genes
        if genes.filters and genes.inputs:
            self._open_genes = Genes(problem, grammar, seed, feedback=False)
        self._anatomy = remembering(self._dissect, 256)
        self._hints = lru_cache(256)(partial(hints, genes))

    def breed(self, plan: Climb, rng: Random) -> Model | None:
        """The end of a climb from the parent, if it is new."""
        parent, rules = plan.parent, plan.rules
        if parent is None:
            return self._found(plan, rng)
        model = self._anatomy(parent, rules.whitened)
        if not plan.fits:
            fit = tune(model.program, self._problem.cleaned, 3, tolerance=1e-5)
            return self._plant(with_values(model.terms, fit.values))
        mate = self._anatomy(plan.mate or parent, False)
        clues = self._hints(parent.model) if plan.hinted else []
        context = Context(self._genes_of(plan), mate, clues, plan.contrary, plan.generation, rng)
        start = rules.fitted(model, parent.traits.variance, parent.traits.correlation)
        end = climb(start._replace(cost=start.cost + plan.slack), rules, plan.fits, context)
        return None if end.model is model else self._plant(end.model.terms)

    def _found(self, plan: Climb, rng: Random) -> Model | None:
        problem, rules, genes = self._problem, plan.rules, self._genes_of(plan)
        model = Anatomy(founder(genes, plan.generation, rng), problem, 0.9 * rules.whitened)
        context = Context(genes, model, [], False, plan.generation, rng)
        program = with_one_step_weights(model.program, model.free, problem.sample)
        draft = model.with_terms(model.terms)._replace(program=program)
        start = attempt(draft, model, rules, math.inf, context)
        return start and self._plant(climb(start, rules, plan.fits - 1, context).model.terms)

    def _genes_of(self, plan: Climb) -> Genes:
        feeds_back = plan.island == FRONT or islands.feeds_back(plan.island)
        return self._genes if feeds_back else self._open_genes

    def _dissect(self, candidate: Candidate, whitened: bool) -> Anatomy:
        terms, correlation = candidate.model.terms, candidate.traits.correlation
        terms = terms if type(terms[0]) is Number else (Number(0.0), *terms)
        return Anatomy(terms, self._problem, criteria.whitening(correlation) * whitened)

    def _plant(self, terms: Sequence[Node]) -> Model:
        problem, (bias, *genes) = self._problem, terms
        needless = genes and type(bias) is Number and bias.value**2 < problem.round_off
        return problem.model(genes if needless else (bias, *genes))
