"""Searches for polynomial models in the user's units (Rodríguez-Vázquez and Fleming)."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from random import Random
from typing import ClassVar

from workbench import limits
from workbench.checks import whole_number
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import ONE, Node, size, total
from workbench.model.model import Model
from workbench.papers.methods.generations import Generational, GenerationalBreeder
from workbench.papers.methods.monomials import (
    Regression,
    expanded,
    in_order,
    product,
    regressors,
)
from workbench.papers.methods.operators import (
    Alphabet,
    Genotype,
    gene_mutation,
    low_level_crossover,
    random_tree,
)
from workbench.search.methods.parts import declare
from workbench.search.population import Candidate


@dataclass(frozen=True)
class PolynomialSearch(Generational):
    """Up to `max_terms` monomials in signals from 1 to `lags` samples back.

    With `noise_lags`, each model is fitted beside that many past residuals, by extended least
    squares. Their weights are kept in the candidate's traits.
    """

    population: int = 100
    crossover: float = 0.9
    mutation: float = 0.1
    sharing: bool = True
    lags: int = 10
    noise_lags: int = 0
    max_terms: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("lags", self.lags, 1, limits.LAG)
        whole_number("noise_lags", self.noise_lags, 0, limits.EQUATION_TERMS)
        whole_number("max_terms", self.max_terms, 1, limits.EQUATION_TERMS)


@declare
@dataclass(frozen=True)
class PolynomialGP(PolynomialSearch):
    """Trees of sums and products, of up to `max_nodes` nodes, and `depth` levels when new."""

    name: ClassVar[str] = "polynomial"
    depth: int = 4
    max_nodes: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("depth", self.depth, 1, 8)
        whole_number("max_nodes", self.max_nodes, 3, 2 * limits.EQUATION_DEPTH)

    def breeder(self, problem: Problem, seed: int) -> "PolynomialBreeder":
        """Set the method to work on `problem`."""
        return PolynomialBreeder(self, problem)


@declare
@dataclass(frozen=True)
class SubsetGA(PolynomialSearch):
    """Subsets of the fixed list of all monomials up to `degree`."""

    name: ClassVar[str] = "subset"
    max_terms: int = 10
    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("degree", self.degree, 1, 20)

    def breeder(self, problem: Problem, seed: int) -> "SubsetBreeder":
        """Set the method to work on `problem`."""
        return SubsetBreeder(self, problem)


class PolynomialBreeder(GenerationalBreeder):
    """An individual is one tree, which stands for the monomials that it multiplies out to."""

    def __init__(self, settings: PolynomialGP, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.settings, self.regression = settings, Regression(problem, settings.noise_lags)
        self.alphabet = Alphabet(("add", "mul"), (ONE, *regressors(problem, settings.lags)))

    def founder(self, rng: Random) -> Genotype:
        """One random tree."""
        return (random_tree(self.alphabet, rng, self.settings.depth),)

    def crossed(self, first: Genotype, second: Genotype, rng: Random) -> Iterable[Genotype]:
        """Swap subtrees."""
        return low_level_crossover(first, second, rng)

    def mutated(self, genes: Genotype, rng: Random) -> Genotype:
        """Replace a subtree."""
        return gene_mutation(genes, self.alphabet, rng, self.settings.depth)

    def fitted(self, genes: Genotype) -> Candidate | None:
        """The tree's monomials with their weights fitted, or None if it is over a cap."""
        small = size(genes[0]) <= self.settings.max_nodes
        monomials = expanded(genes[0], self.settings.max_terms) if small else None
        if monomials is None or max(map(len, monomials)) > limits.EQUATION_DEPTH:
            return None
        return replace(self.regression.fit(in_order(monomials)), genes=genes)

    def adopt(self, model: Model) -> Candidate:
        """A user's equation, which breeds as the sum of its monomials."""
        return Candidate(model, (total(_products(model)),))


class SubsetBreeder(GenerationalBreeder):
    """An individual has a gene for each of its monomials."""

    def __init__(self, settings: SubsetGA, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.settings, self.regression = settings, Regression(problem, settings.noise_lags)
        self.factors = regressors(problem, settings.lags)

    def _random_term(self, rng: Random) -> Node:
        """A monomial of the list. Each degree is as likely, or the highest would swamp the rest."""
        degree = rng.randint(0, self.settings.degree)
        return product(tuple(sorted(rng.choices(self.factors, k=degree))))

    def founder(self, rng: Random) -> Genotype:
        """A subset of uniformly random size."""
        count = rng.randint(1, self.settings.max_terms)
        return tuple([self._random_term(rng) for _ in range(count)])

    def crossed(self, first: Genotype, second: Genotype, rng: Random) -> Iterable[Genotype]:
        """Both children get the terms that their parents share, and the rest are dealt by lot."""
        children: tuple[list[Node], list[Node]] = [], []
        for term in dict.fromkeys(first + second):
            for child in children if term in first and term in second else [rng.choice(children)]:
                child.append(term)
        return map(tuple, children)

    def mutated(self, genes: Genotype, rng: Random) -> Genotype:
        """Trade a term for another of the list, add one or drop one, with equal odds."""
        i, (dropped, added) = rng.randrange(len(genes)), rng.choice([(1, 1), (0, 1), (1, 0)])
        return genes[:i] + (self._random_term(rng),) * added + genes[i + dropped :]

    def fitted(self, genes: Genotype) -> Candidate | None:
        """The subset with its weights fitted, or None if it is empty or too large."""
        monomials = in_order(term for gene in genes for term in expanded(gene, 1) or ())
        if not 0 < len(monomials) <= self.settings.max_terms:
            return None
        return replace(self.regression.fit(monomials), genes=tuple(map(product, monomials)))

    def adopt(self, model: Model) -> Candidate:
        """A user's equation, which breeds as the subset of its monomials."""
        return Candidate(model, _products(model))


def _products(model: Model) -> Genotype:
    monomials = expanded(model.expression, limits.EQUATION_DEPTH)
    return tuple(map(product, in_order(monomials or [(signal,) for signal in model.signals])))
