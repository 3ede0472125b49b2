"""What all the published searches share: ranking, roulette, three operators and an elite."""

import math
import numbers
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from random import Random

import numpy as np

from workbench.arrays import Flags, Floats
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import Node
from workbench.model.kernels.program import Program
from workbench.model.simulation import estimated
from workbench.papers.methods.operators import Genotype, roulette
from workbench.search.methods.parts import Breeder, Method
from workbench.search.population import Candidate, Population, Traits
from workbench.search.preferences import niche_size, rank_fitness, shared_fitness

_ATTEMPTS = 5  # at a child within the caps, before its parent is copied instead
_RUNAWAY = 20.0  # ranges of the output, by which a free run may leave its middle
_KEPT_ROWS = 2_000  # longer free runs would take too much memory in the caches of fitted genes


@dataclass(frozen=True)
class Generational(Method):
    """The best share `elite` goes on unchanged, and children replace the rest.

    A child comes of `crossover` or `mutation` with these probabilities, and is otherwise a copy.
    `sharing` moves fitness to lonely models. With `mating_restriction`, mates share a niche.
    """

    population: int = 50
    crossover: float = 0.7
    mutation: float = 0.2
    elite: float = 0.1
    sharing: bool = False
    mating_restriction: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.type is bool and not isinstance(value, bool):
                raise ValueError(f"{setting.name} must be True or False, not {value!r}.")
            usable = isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
            if setting.type is float and not usable:
                raise ValueError(f"{setting.name} must be a number from 0, not {value!r}.")
        if self.crossover + self.mutation > 1 + 1e-12:
            raise ValueError("crossover and mutation are probabilities that add up to 1 at most.")
        if self.elite >= 1:
            raise ValueError(f"elite is a share of the population below 1, not {self.elite!r}.")


Parents = tuple[Candidate, Candidate] | None
"""A parent and its mate, or None for a member of the first population."""


class GenerationalBreeder(Breeder[Parents]):
    """The papers' generation. A method supplies its individuals, operators and fitting."""

    def __init__(self, settings: Generational, problem: Problem) -> None:
        if not problem.data.inputs and not problem.data.dynamic:
            raise ValueError("A steady-state model needs at least one input.")
        if problem.data.outputs[1:]:
            raise ValueError(
                f"The method {settings.name!r} is for one output. Use the default method, or take "
                f"each output alone, as with data.only({problem.data.output!r})."
            )
        self.rates, self.problem = settings, problem
        self.elite = min(
            math.ceil(settings.elite * settings.population - 1e-9), settings.population - 1
        )

    @abstractmethod
    def founder(self, rng: Random) -> Genotype:
        """A random individual."""

    @abstractmethod
    def crossed(self, first: Genotype, second: Genotype, rng: Random) -> Iterable[Genotype]:
        """The children of one crossover."""

    @abstractmethod
    def mutated(self, genes: Genotype, rng: Random) -> Genotype:
        """The child of one mutation."""

    @abstractmethod
    def fitted(self, genes: Genotype) -> Candidate | None:
        """The individual with its parameters fitted, or None if it is over a cap."""

    def select(self, population: Population, generation: int, rng: Random) -> list[Parents]:
        """Parents by linear ranking under the aims in force, with reselection."""
        if not generation:
            return [None] * self.rates.population
        members, fitness = population.candidates, self._fitness(population)
        count = self.rates.population - self.elite
        rows = roulette(range(len(members)), fitness, count, rng)
        if self.rates.mating_restriction:
            mates = [
                roulette(members, fitness * near, 1, rng)[0] for near in niches(population, rows)
            ]
        else:
            mates = roulette(members, fitness, count, rng)
        return [(members[row], mate) for row, mate in zip(rows, mates, strict=True)]

    def breed(self, plan: Parents, rng: Random) -> Candidate:
        """A child by crossover, mutation or reproduction."""
        while plan is None:
            if child := self.fitted(self.founder(rng)):
                return child
        (parent, mate), draw = plan, rng.random()
        for _ in range(_ATTEMPTS if draw < self.rates.crossover + self.rates.mutation else 0):
            if draw < self.rates.crossover:
                children = self.crossed(parent.genes, mate.genes, rng)
            else:
                children = [self.mutated(parent.genes, rng)]
            for genes in children:
                if child := self.fitted(genes):
                    return child
        return replace(parent, flops=0.0)

    def survive(self, population: Population, offspring: Population, rng: Random) -> Population:
        """The elite of the parents, by rank, then fitness, then lot; and the children."""
        if not len(population):
            return offspring
        lots = np.array([rng.random() for _ in population.candidates])
        order = np.lexsort((lots, -self._fitness(population), population.ranks))
        return population.take(order[: self.elite]).joined(offspring)[: self.rates.population]

    def _fitness(self, population: Population) -> Floats:
        if self.rates.sharing:
            return shared_fitness(population.ranks, population.ranked_scores)
        return rank_fitness(population.ranks)


def niches(population: Population, rows: Iterable[int]) -> list[Flags]:
    """For each of `rows`, the other models within the niche size of it; all, if there are none.

    Distance is the ∞-norm of the scores, scaled by the range of the preferable models.
    """
    scores = np.nan_to_num(population.ranked_scores, nan=1e300).clip(-1e300, 1e300)
    front = np.ma.masked_invalid(population.preferable.ranked_scores)
    reach = niche_size(*scores.shape) * np.ma.ptp(front, axis=0).filled(0.0)
    found = []
    for row in rows:
        near = (np.abs(scores - scores[row]) <= reach).all(axis=1)
        near[row] = False
        found.append(near if near.any() else ~near)
    return found


def candidate(
    problem: Problem, terms: Iterable[Node], program: Program, genes: Genotype, flops: float
) -> Candidate:
    """A fitted individual. It has diverged if its free run strays far from the output's range."""
    low, high = problem.origin.ranges[problem.data.output]
    free_run = estimated(program, problem.records)[0]
    diverged = not np.abs(free_run - (low + high) / 2).max() <= _RUNAWAY * (high - low)
    kept = free_run if len(free_run) <= _KEPT_ROWS else None
    return Candidate(problem.model(terms), genes, Traits(), flops, diverged, program, kept)
