"""Standard GP: one tree, with all its constants tuned (Hinchliffe 2001, sections 3.2 and 5.3)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import ClassVar

from workbench.caching import remembering
from workbench.checks import whole_number
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import tune
from workbench.model.expression.nodes import Call, Node, Number
from workbench.model.kernels.program import Program, parameters, with_values
from workbench.model.model import Model
from workbench.papers.methods.generations import candidate
from workbench.papers.methods.operators import Genotype, random_tree
from workbench.papers.methods.trees import TreeBreeder, TreeSearch, operations
from workbench.papers.methods.unscaling import Affine, rescaled, unscaled
from workbench.search.methods.parts import declare
from workbench.search.population import Candidate

_ROUND, _PROGRESS = 5, 0.99  # steps in a round; the share of the loss that one must get below


@declare
@dataclass(frozen=True)
class StandardGP(TreeSearch):
    """One tree, whose constants get up to `iterations` steps of Levenberg-Marquardt."""

    name: ClassVar[str] = "standard-gp"
    depth: int = 5
    iterations: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("iterations", self.iterations, 0, 10_000)

    def breeder(self, problem: Problem, seed: int) -> "StandardBreeder":
        """Set the method to work on `problem`."""
        return StandardBreeder(self, problem)


class StandardBreeder(TreeBreeder):
    """Children inherit their parents' tuned constants."""

    def __init__(self, settings: StandardGP, problem: Problem) -> None:
        super().__init__(settings, problem, fixed=False)
        self.iterations = settings.iterations
        self._known = remembering(self._fitted, 512)

    def founder(self, rng: Random) -> Genotype:
        """One random tree."""
        return (random_tree(self.alphabet, rng, self.depth),)

    def fitted(self, genes: Genotype) -> Candidate | None:
        """The tree with its constants tuned, or None if it is over a cap."""
        return self._known(genes)

    def adopt(self, model: Model) -> Candidate:
        """A user's equation as one tree."""
        low, span = self.scales[model.output]
        gene = Affine(1.0 / span, rescaled(model.expression, self.scales), -low).whole()
        return Candidate(model, (gene,))

    def _fitted(self, genes: Genotype) -> Candidate | None:
        if self.too_long(genes):
            return None
        (gene,), problem = genes, self.problem
        low, span = self.scales[problem.data.output]
        gain, tree, offset = unscaled(gene, self.scales).times(span).plus(low)
        terms = [Number(gain * offset, True), *([Affine(gain, tree).whole()] if tree else [])]
        program = problem.assemble(terms)
        if not self.admits(terms[-1], program):
            return None
        free = parameters(program)
        program, steps = self._tuned(program) if len(free) else (program, 0)
        gene = _with_constants(gene, iter(program.values[free].tolist()))
        if steps and self.too_long((gene,)):  # tuned constants may take more characters
            return None
        flops = self._flops(operations(gene), len(free), steps)
        return candidate(problem, with_values(terms, program.values), program, (gene,), flops)

    def _tuned(self, program: Program) -> tuple[Program, int]:
        """The program after rounds of tuning until one gains little, and the steps in them."""
        records, steps = self.problem.records, 0
        loss = tune(program, records, 0).loss
        while steps < self.iterations and math.isfinite(loss):
            count = min(_ROUND, self.iterations - steps)
            fit = tune(program, records, count, tolerance=1e-4)
            program, steps = program._replace(values=fit.values), steps + count
            if not fit.loss < _PROGRESS * loss:
                break
            loss = fit.loss
        return program, steps

    def _flops(self, arithmetic: int, constants: int, steps: int) -> float:
        """As if the derivatives were numerical, like the thesis's: one run for each constant."""
        rows = self.problem.count
        run = rows * (arithmetic + 3.0)
        solving = 2.0 * rows * constants * (constants + 1) + 2 / 3 * constants**3
        return run + steps * ((constants + 1) * run + solving)


def _with_constants(gene: Node, values: Iterator[float]) -> Node:
    if type(gene) is Call:
        return Call(gene.name, tuple([_with_constants(arg, values) for arg in gene.args]))
    return Number(next(values)) if type(gene) is Number and not gene.fixed else gene
