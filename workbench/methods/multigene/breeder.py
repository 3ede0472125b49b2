"""Selection, fitting and survival of the default method."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from random import Random
from typing import ClassVar, NamedTuple

import numpy as np

from workbench.caching import cached
from workbench.expression.nodes import Node, Number
from workbench.fitting.linear import best_linear, linear_structures
from workbench.fitting.problem import Problem
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import Fit, tune, with_one_step_weights
from workbench.kernels.program import with_values
from workbench.methods.multigene.anatomy import Anatomy
from workbench.methods.multigene.genes import Genes, scaled
from workbench.methods.multigene.moves import MOVES, Context, grow, tidy
from workbench.methods.multigene.tribes import FRONT, Ladder, by_merit, loss
from workbench.methods.parts import Breeder, Method, declare
from workbench.model import Model, whole_number
from workbench.population import Candidate, Population
from workbench.preferences import shared_fitness
from workbench.primitives import OPERATIONS

_ARITHMETIC = ("add", "sub", "neg")
_MOVES, _MOVE_WEIGHTS = list(MOVES), list(accumulate(MOVES.values()))
_TRIBES, _TRIBE_SIZE, _PATIENCE = 4, 12, 25
_ITERATIONS, _TOLERANCE, _SLACK = 6, 2e-4, 1.02


@declare
@dataclass(frozen=True)
class Multigene(Method):
    """A bias plus weighted genes, with every number tuned to the free-run error.

    `population` children are bred in each generation, from sums and the `primitives`, with at
    most `max_size` nodes and `max_parameters` tuned numbers.
    """

    name: ClassVar[str] = "default"
    population: int = 96
    primitives: tuple[str, ...] = (
        *("mul", "div", "square", "cube", "sqrt", "abs", "exp", "log"),
        *("tanh", "ramp", "min", "max", "lowpass", "resonance"),
    )
    max_size: int = 200
    max_parameters: int = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("max_size", self.max_size, 5, 900)
        whole_number("max_parameters", self.max_parameters, 2, 240)
        if unknown := [name for name in self.primitives if name not in OPERATIONS]:
            raise ValueError(f"There is no primitive {unknown[0]!r}; use {', '.join(OPERATIONS)}.")

    def breeder(self, problem: Problem, seed: int) -> "MultigeneBreeder":
        """Set the method to work on `problem`."""
        return MultigeneBreeder(self, problem, seed)


class Brood(NamedTuple):
    """What the children of one tribe share: each must pass `ladder`, and fit within `largest`."""

    tribe: int
    whitened: bool
    generation: int
    ladder: Ladder
    largest: float


class Plan(NamedTuple):
    """One child: a `parent` to vary, or else a founder with `terms` or random ones."""

    brood: Brood
    parent: Candidate | None = None
    mate: Candidate | None = None
    terms: tuple[Node, ...] = ()


class MultigeneBreeder(Breeder[Plan]):
    """Breeds partly for the front under the goals, and partly in tribes that seek a recommendation."""

    def __init__(self, settings: Multigene, problem: Problem, seed: int) -> None:
        self.settings, self.problem = settings, problem
        primitives = [name for name in settings.primitives if name not in _ARITHMETIC]
        self.genes = Genes(problem, primitives, seed)
        if not self.genes.inputs and not problem.data.dynamic:
            raise ValueError("Every input is constant, so there is nothing to model the output by.")
        self.count = problem.sample_count
        self.whitens = problem.data.dynamic and self.count > 0.5 * len(problem.sample.measured)
        self.anatomy = lru_cache(512)(self._anatomy)

    @cached
    def stress(self) -> StressTest:
        """The test that every child must pass, so that an unstable one never evicts a stable one."""
        return StressTest(self.problem, self.problem.assemble(best_linear(self.problem).terms))

    def _is_whitened(self, tribe: int) -> bool:
        return self.whitens and tribe != FRONT and tribe % 2 == 0

    def _tribes(self, models: Population) -> dict[int, list[Candidate]]:
        """The members of the newest tribe in each place, best first, those within the goals ahead."""
        found: dict[int, list[Candidate]] = {}
        for candidate in models.candidates:
            found.setdefault(int(candidate.traits["tribe"]), []).append(candidate)
        newest = {tribe % _TRIBES: tribe for tribe in sorted(found) if tribe != FRONT}
        within = set(models.within_goals().candidates)
        tribes = {}
        for tribe in newest.values():
            members = [each for each in found[tribe] if each in within] or found[tribe]
            tribes[tribe] = by_merit(members, self._is_whitened(tribe), self.count)
        return tribes

    def select(self, population: Population, generation: int, rng: Random) -> list[Plan]:
        """Parents for the front by shared rank fitness, and for each tribe by merit."""
        aims, everyone = population.aims, population.candidates
        largest = min(
            [self.settings.max_size]
            + [
                g.value
                for g in aims.goals
                if g.objective == "size"
                and len(population)
                and population.preferable.meets(g).all()
            ]
        )
        simple = set(aims.ranked_names) <= {"rmse", "size"}
        share = 0.2 if simple and not aims.goals else 0.5
        plans, tribes = [], self._tribes(population)
        if everyone:
            ladder = Ladder.of(everyone if simple else (), False)
            brood = Brood(FRONT, False, generation, ladder, largest)
            fitness = shared_fitness(population.ranks, population.ranked_scores) ** 3
            parents = rng.choices(
                everyone, fitness.tolist(), k=math.ceil(share * self.settings.population)
            )
            plans = [Plan(brood, parent, rng.choice(everyone)) for parent in parents]
        each = math.ceil((self.settings.population - len(plans)) / _TRIBES)
        within = set(population.within_goals().candidates)
        for place in range(1, _TRIBES + 1):
            tribe = next((tribe for tribe in tribes if (tribe - place) % _TRIBES == 0), FRONT)
            members = tribes.get(tribe, [])
            if not members or generation - members[0].traits["improved"] > _PATIENCE:
                tribe, members = place + _TRIBES * generation, []
            whitened = self._is_whitened(tribe)
            ladder = Ladder.of((m for m in members if m in within), whitened)
            brood = Brood(tribe, whitened, generation, ladder, largest)
            if members:
                weights = [0.75**place for place in range(len(members))]
                parents = rng.choices(members, weights, k=each)
                plans += [Plan(brood, parent, rng.choice(everyone)) for parent in parents]
            else:
                linear = [(Number(0.0),), *self.linear] if place <= 2 and not generation else []
                plans += [Plan(brood, terms=terms) for terms in linear]
                plans += [Plan(brood)] * max(each - len(linear), each // 2)
        return plans

    @cached
    def linear(self) -> list[tuple[Node, ...]]:
        """The linear structures that found the first tribes."""
        return linear_structures(self.problem)

    def _anatomy(self, candidate: Candidate, whitened: bool) -> Anatomy:
        whitening = min(max(candidate.traits["correlation"], 0.0), 0.99) if whitened else 0.0
        return Anatomy(candidate.model.terms, self.problem, whitening)

    def breed(self, plan: Plan, rng: Random) -> Candidate | None:
        """Vary the parent until a move applies, and fit the result."""
        brood, genes = plan.brood, self.genes
        if plan.parent is None:
            terms = plan.terms or self._random_terms(rng)
            return self._fitted(terms, plan, 0.9 * brood.whitened, fresh=True)
        parent = self.anatomy(plan.parent, brood.whitened)
        context = Context(genes, (plan.mate or plan.parent).model.terms, (), rng)
        for _ in range(8):
            move = rng.choices(_MOVES, cum_weights=_MOVE_WEIGHTS)[0]
            varied = move(parent, context)
            if varied is not None:
                terms = tidy(varied)
                if self._allowed(terms, brood.largest):
                    return self._fitted(terms, plan, parent.whitening, fresh=False)
        return None

    def _random_terms(self, rng: Random) -> tuple[Node, ...]:
        genes = self.genes
        terms: Sequence[Node] = (Number(0.0),)
        if self.problem.data.dynamic and rng.random() < 0.5:
            terms = (
                *terms,
                *(scaled(0.0, genes.lagged(genes.output, 1 + i)) for i in range(rng.randint(1, 2))),
            )
        for _ in range(rng.randint(1, 2)):
            program = with_one_step_weights(
                self.problem.assemble(terms), terms, self.problem.sample
            )
            parent = Anatomy(with_values(terms, program.values), self.problem, 0.0)
            terms = tidy(grow(parent, Context(genes, terms, (), rng)) or parent.terms)
        return tuple(terms)

    def _allowed(self, terms: tuple[Node, ...], largest: float) -> bool:
        model = self.problem.model(terms)
        few = model.parameters <= min(self.settings.max_parameters, self.count // 2)
        return few and model.size <= largest and all(map(self.genes.is_defined, terms))

    def _fitted(
        self, terms: tuple[Node, ...], plan: Plan, whitening: float, fresh: bool
    ) -> Candidate | None:
        problem, brood = self.problem, plan.brood
        program, records = problem.assemble(terms), problem.sample
        bar = brood.ladder.bar(len(program.code) + len(terms) - 1) * _SLACK
        fit = Fit(program.values, math.inf, math.inf, 0.0)
        if not fresh:
            fit = tune(
                program,
                records,
                _ITERATIONS,
                whitening=whitening,
                tolerance=_TOLERANCE,
                useful=bar * self.count,
            )
        if not fit.squares < 4 * self.count * problem.variance:
            program = with_one_step_weights(program, terms, records)
            fit = tune(
                program,
                records,
                _ITERATIONS,
                whitening=whitening,
                tolerance=_TOLERANCE,
                useful=bar * self.count,
            )
        if not fit.squares * (1 - brood.whitened * fit.correlation**2) < bar * self.count:
            return None
        terms = with_values(terms, fit.values)
        program = program._replace(values=fit.values)
        if not self._allowed(terms, self.settings.max_size) or not self.stress.passes(program):
            return None
        child = self._candidate(problem.model(terms), fit, brood.tribe, brood.generation)
        if (
            plan.parent is not None
            and loss(child, brood.whitened) > 0.995 * loss(plan.parent, brood.whitened)
            and child.model.size >= plan.parent.model.size
        ):
            child.traits["improved"] = plan.parent.traits["improved"]  # type: ignore[index]
        return child

    def _candidate(self, model: Model, fit: Fit, tribe: int, generation: int) -> Candidate:
        program = self.problem.assemble(model.terms)
        traits = {
            "tribe": tribe,
            "improved": generation,
            "variance": max(fit.squares / self.count, self.problem.round_off),
            "correlation": fit.correlation,
            "shape": zlib.crc32(program.code.data),
        }
        flops = 20.0 * len(program.code) * len(self.problem.sample.measured)
        return Candidate(model, traits=traits, flops=flops)

    def adopt(self, model: Model) -> Candidate:
        """A user's equation, with a bias so that it can be bred from."""
        fit = tune(self.problem.assemble(model.terms), self.problem.sample, 0)
        return self._candidate(model, fit, FRONT, 0)

    def survive(self, population: Population, offspring: Population, rng: Random) -> Population:
        """The best of each tribe and its ladder, and the most preferable of all."""
        return self.refocus(population, offspring)

    def refocus(self, population: Population, archive: Population) -> Population:
        """Under new goals, archived models compete with the living ones."""
        models = population.joined(archive)
        if not len(models):
            return models
        kept = set()
        for tribe, members in self._tribes(models).items():
            kept.update(members[:_TRIBE_SIZE])
            smaller = [each for each in members if each.model.size < members[0].model.size]
            kept.update(Ladder.of(smaller, self._is_whitened(tribe)).rungs[-_TRIBE_SIZE // 2 :])
        fitness = shared_fitness(models.ranks, models.ranked_scores)
        shapes = set()
        for row in np.lexsort((-fitness, models.ranks)):
            candidate = models.candidates[row]
            if (
                len(shapes) < self.settings.population // 2
                and candidate.traits["shape"] not in shapes
            ):
                shapes.add(candidate.traits["shape"])
                kept.add(candidate)
        return models.take(row for row, each in enumerate(models.candidates) if each in kept)

    def keepsakes(self, models: Population) -> list[int]:
        """The ladder of the whitened error."""
        kept = set(Ladder.of(models.candidates, self.whitens).rungs)
        return [row for row, each in enumerate(models.candidates) if each in kept]
