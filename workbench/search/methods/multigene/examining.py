"""Makes a bred plant a candidate: tests it under stress, and works out its disturbance and risk."""

import math
import zlib
from dataclasses import replace

from workbench.caching import cached
from workbench.fitting import criteria
from workbench.fitting.constants import TUNING
from workbench.fitting.feedback import loops
from workbench.fitting.linear_models import best_linear
from workbench.fitting.problem import Problem, with_noise
from workbench.fitting.risk import Assessment, assessed, predicted
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import best_run, equation_noise, errors_of, from_best_start
from workbench.model.expression.nodes import Number
from workbench.model.kernels.program import Program
from workbench.model.model import Model
from workbench.model.simulation import estimated
from workbench.search.methods.multigene import islands
from workbench.search.methods.multigene.islands import FRONT
from workbench.search.methods.multigene.planning import Climb
from workbench.search.methods.multigene.unstable import unstable_models
from workbench.search.methods.states.breeding import Bred, Descent
from workbench.search.population import Candidate, Traits

_FLOPS = 20.0  # for a fit, a node and a row: about five passes, each of some four operations


class Examiner:
    """An unstable sum is no child, so that it never evicts a stable one."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @cached
    def _stress(self) -> StressTest:
        return StressTest(self._problem)

    @cached
    def _thorough(self) -> StressTest:
        return StressTest(self._problem, thorough=True)

    def yardsticks(self) -> list[Model]:
        """A constant, the best linear model, and any unstable ones."""
        problem = self._problem
        if problem.parts[1:]:
            return [best_linear(problem)]
        level = float(problem.cleaned.signals[-1, problem.scored].mean())
        return [problem.model([Number(level)]), best_linear(problem), *unstable_models(problem)]

    def given(self, model: Model) -> Candidate:
        """A model as it is. One that only feedback holds is judged by its predictions."""
        problem, plant = self._problem, model.without_disturbances(keep_means=True)
        if not plant.is_sum:
            return Candidate(model)
        program = problem.assemble(plant.terms)
        if model.equations[0].noise and loops(problem.data) and not self._stress.passes(program):
            charge = criteria.complexity(program, problem.count)
            risk = predicted(problem, problem.program(model), charge)
            return Candidate(model, (), Traits(shape=1, risk=risk, charge=charge, held=True))
        return Candidate(model, (), self._sum_traits(program, FRONT, 0)[0])

    def sum(self, plant: Model, plan: Climb) -> Candidate | None:
        """A sum, which carries its disturbance if it was fitted to the whitened error."""
        problem, rules = self._problem, plan.rules
        program = problem.assemble(plant.terms)
        oversize = plant.size > rules.largest or plant.parameters > rules.most_parameters
        if oversize or not self._stress.passes(program):
            return None
        traits, (_, found) = self._sum_traits(program, plan.island, plan.generation)
        if traits.risk == math.inf or (
            traits.variance > 2 * problem.variance and not rules.whitened
        ):
            return None
        flops = _FLOPS * (plan.fits or 1) * len(program.code) * problem.sample.rows
        if rules.whitened and (found[0].ar or found[0].ma):
            return Candidate(problem.model(plant.terms, None, found[0]), (), traits, flops)
        noise = equation_noise(problem, program)
        model = problem.model(plant.terms, noise) if noise else plant
        return Candidate(model, (), traits, flops, program=with_noise(program, noise))

    def _sum_traits(self, program: Program, island: int, born: int) -> tuple[Traits, Assessment]:
        """A climb goes on from the error at the best start."""
        problem, whitened = self._problem, island != FRONT and islands.whitens(island)
        charge = criteria.complexity(program, problem.count)
        if problem.sample is problem.cleaned:
            run = best_run(program, problem.sample, whitened)
            squares, lagged = errors_of(run[0], problem.sample)
        else:
            run = estimated(program, problem.cleaned)
            _, _, squares, lagged = from_best_start(program, problem.sample)
        found = assessed(problem, run, charge)
        variance = max(min(squares / problem.sample_count, 1e300), problem.round_off)
        correlation = lagged / squares if 0 < squares < math.inf else 0.0
        rate = criteria.plain_rate(problem.sample_count, correlation * problem.is_dense)
        merit = found.risk if whitened else math.log(variance) + charge * rate
        shape = zlib.crc32(program.code.data)
        return Traits(island, born, shape, variance, correlation, found.risk, merit, charge), found

    def system(self, bred: Bred, plan: Descent) -> Candidate | None:
        """State equations with their disturbances. Unstable ones may still be bred from."""
        problem, model = self._problem, bred.plant
        program = problem.program(model)
        whole = problem.sample is problem.cleaned
        run = (
            best_run(program, problem.sample, plan.whitened)
            if whole
            else estimated(program, problem.cleaned)
        )
        risk, found = assessed(problem, run, bred.charge)
        if risk == math.inf:
            return None
        for name, each in zip(model.outputs, found, strict=True):
            model = model.with_equation(model.defined[name]._replace(disturbance=each))
        before = plan.parent.traits.risk if plan.parent and not plan.slack else math.inf
        traits = Traits(plan.island, plan.generation, zlib.crc32(program.code.data))
        traits = replace(traits, risk=risk, merit=risk - before, charge=bred.charge)
        flops = _FLOPS * TUNING.system_fits * len(program.code) * problem.sample.rows
        unfit = model.size > plan.largest or not self._thorough.passes(program)
        return Candidate(model, (), traits, flops, unfit, structure=bred.structure.to_text())
