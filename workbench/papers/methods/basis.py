"""Multiple basis function GP, and MOGP (Hinchliffe 2001, sections 3.3, 5.3.2 and 6.2.3)."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import ClassVar, NamedTuple

import numpy as np

from workbench import limits
from workbench.caching import remembering
from workbench.checks import whole_number
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import ONE, Call, Node, Number
from workbench.model.expression.simplifying import split_weight
from workbench.model.model import Model
from workbench.papers.methods.generations import candidate
from workbench.papers.methods.operators import Genotype, high_level_crossover, random_tree
from workbench.papers.methods.recursive import recursive_weights
from workbench.papers.methods.sums import (
    Sums,
    pseudo_inverse_flops,
    pseudo_inverse_weights,
    weighted_terms,
)
from workbench.papers.methods.trees import TreeBreeder, TreeSearch, operations
from workbench.papers.methods.unscaling import Affine, rescaled, unscaled
from workbench.search.methods.parts import declare
from workbench.search.population import Candidate


@declare
@dataclass(frozen=True)
class BasisGP(TreeSearch):
    """A bias plus weighted genes, of which a founder has from 1 to `genes`.

    The share `high_level` of crossovers swaps whole genes. Steady-state weights come from the
    pseudo-inverse, and dynamic ones from recursive least squares, from P = `covariance` · I.
    """

    name: ClassVar[str] = "mbf-gp"
    genes: int = 10
    high_level: float = 0.5
    covariance: float = 1e6

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("genes", self.genes, 1, limits.EQUATION_TERMS - 1)
        if self.high_level > 1:
            raise ValueError(f"high_level is a share from 0 to 1, not {self.high_level!r}.")
        if not self.covariance:
            raise ValueError("covariance must be above 0, or no weight could move.")

    def breeder(self, problem: Problem, seed: int) -> "BasisBreeder":
        """Set the method to work on `problem`."""
        return BasisBreeder(self, problem)


@declare
@dataclass(frozen=True)
class MultiObjectiveGP(BasisGP):
    """MBF-GP with fitness sharing and the function set of the thesis's Table 6-1."""

    name: ClassVar[str] = "mogp"
    sharing: bool = True
    primitives: tuple[str, ...] = ("add", "sub", "mul", "div", "pow", "square", "cube")


class Basis(NamedTuple):
    """A gene's value in the user's units, and its count of operations."""

    value: Affine
    operations: int


class BasisBreeder(TreeBreeder):
    """Fits only the weights: a gene's constants change by breeding alone."""

    def __init__(self, settings: BasisGP, problem: Problem) -> None:
        super().__init__(settings, problem, fixed=True)
        self.settings, self.sums = settings, Sums(problem)
        self.basis = remembering(self._basis, 4096)
        self._known = remembering(self._fitted, 512)

    def founder(self, rng: Random) -> Genotype:
        """A uniformly random number of random genes."""
        count = rng.randint(1, self.settings.genes)
        return tuple([random_tree(self.alphabet, rng, self.depth) for _ in range(count)])

    def crossed(self, first: Genotype, second: Genotype, rng: Random) -> Iterable[Genotype]:
        """Swap whole genes, or else subtrees."""
        if rng.random() < self.settings.high_level:
            return high_level_crossover(first, second, rng)
        return super().crossed(first, second, rng)

    def fitted(self, genes: Genotype) -> Candidate | None:
        """The genes with their weights fitted, or None if they are over a cap."""
        return self._known(genes)

    def adopt(self, model: Model) -> Candidate:
        """A user's equation, with a gene for each of its terms."""
        trees = [split_weight(term)[1] for term in model.terms]
        genes = [rescaled(_frozen(tree), self.scales) for tree in trees if tree != ONE]
        return Candidate(model, tuple(genes or [ONE]))

    def _basis(self, gene: Node) -> Basis | None:
        value = unscaled(gene, self.scales)
        if value.tree is not None and not self.admits(value.tree, self.sums.term(value.tree)):
            return None
        return Basis(value, operations(gene))

    def _fitted(self, genes: Genotype) -> Candidate | None:
        if self.too_long(genes):
            return None
        # A constant gene, or one that repeats another, adds nothing to what the weights can fit.
        scalings: dict[Node, tuple[float, float]] = {ONE: (1.0, 0.0)}
        arithmetic = 0
        for basis in map(self.basis, genes):
            if basis is None:
                return None
            gain, tree, offset = basis.value
            scalings.setdefault(tree or ONE, (gain, offset))
            arithmetic += basis.operations
        if len(scalings) > limits.EQUATION_TERMS:
            return None

        problem, trees, scaling = self.problem, list(scalings), np.array(list(scalings.values()))
        (low, span), (gains, offsets) = self.scales[problem.data.output], scaling.T
        program, places = self.sums.program(trees)
        if problem.data.dynamic:
            covariance = float(self.settings.covariance)
            weights = recursive_weights(program, problem.records, scaling, low, span, covariance)
        else:
            columns = gains * (self.sums.columns(trees) + offsets)
            weights = pseudo_inverse_weights(columns, (self.sums.target - low) / span)
        weights *= span * gains
        weights[0] += low + weights @ offsets
        program.values[places] = weights
        terms = weighted_terms(trees, weights.tolist())
        flops = self._flops(arithmetic, len(genes) + 1)
        return candidate(problem, terms, program, genes, flops)

    def _flops(self, arithmetic: int, weights: int) -> float:
        rows = self.problem.count
        scoring = rows * (arithmetic + 2.0 * weights + 3)
        if self.problem.data.dynamic:
            return 2 * scoring + rows * (3.0 * weights**2 + 7 * weights)
        return scoring + pseudo_inverse_flops(rows, weights)


def _frozen(node: Node) -> Node:
    if isinstance(node, Call):
        return Call(node.name, tuple([_frozen(arg) for arg in node.args]))
    return Number(node.value, True) if isinstance(node, Number) else node
