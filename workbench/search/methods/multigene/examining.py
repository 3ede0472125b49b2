"""Makes a bred plant a candidate: tests it under stress, and works out its disturbance and risk."""

import math
import zlib
from dataclasses import replace

from workbench.arrays import Floats
from workbench.caching import amended, cached
from workbench.fitting import criteria
from workbench.fitting.constants import TUNING
from workbench.fitting.feedback import loops
from workbench.fitting.linear_models import best_linear
from workbench.fitting.problem import Problem, with_noise
from workbench.fitting.risk import Assessment, assessed, started, tracked_risk
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import best_run, equation_noise, errors_of, from_best_start
from workbench.model.expression.nodes import Number
from workbench.model.kernels.program import Program
from workbench.model.model import Model
from workbench.model.simulation import estimated, is_measured
from workbench.search.methods.descents import AS_WRITTEN, WRITTEN, Bred, Descent
from workbench.search.methods.multigene import islands
from workbench.search.methods.multigene.islands import FRONT
from workbench.search.methods.multigene.planning import Climb
from workbench.search.methods.multigene.unstable import unstable_models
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
        if problem.template:
            charge, program = criteria.written_complexity(model), problem.program(plant)
            traits = Traits(WRITTEN, shape=zlib.crc32(program.code.data))
            found = assessed(problem, self._run(program, True), charge)
            return self._judged(Candidate(model, (), traits, structure=AS_WRITTEN), found)
        if not plant.is_sum:
            return Candidate(model)
        program = problem.assemble(plant.terms)
        if model.equations[0].noise and loops(problem.data) and not self._stress.passes(program):
            charge = criteria.complexity(program, problem.count)
            risk = tracked_risk(problem, problem.program(model), charge)
            return Candidate(
                model, (), Traits(shape=1, risk=risk, hedged=risk, charge=charge, held=True)
            )
        traits, found = self._sum_traits(program, self._run(program, True), FRONT, 0)
        return self._judged(Candidate(model, (), traits), found)

    def sum(self, plant: Model, plan: Climb) -> Candidate | None:
        """A sum, which carries its disturbance if it was fitted to the whitened error."""
        problem, rules = self._problem, plan.rules
        program = problem.assemble(plant.terms)
        oversize = plant.size > rules.largest or plant.parameters > rules.most_parameters
        if oversize or not self._stress.passes(program):
            return None
        whitened, noise = rules.whitened, None
        if not whitened:
            program = with_noise(program, noise := equation_noise(problem, program))
        run = self._run(program, whitened)
        traits, found = self._sum_traits(program, run, plan.island, plan.generation)
        if found.risk == math.inf or (traits.variance > 2 * problem.variance and not whitened):
            return None
        flops = _FLOPS * (plan.fits or 1) * len(program.code) * problem.sample.rows
        if whitened and ((own := found.disturbances[0]).ar or own.ma or program.has_filters):
            return self._judged(
                Candidate(problem.model(plant.terms, None, own), (), traits, flops), found
            )
        child = Candidate(problem.model(plant.terms, noise), (), traits, flops, program=program)
        same = problem.sample is not problem.cleaned or is_measured(program, problem.cleaned)
        return self._judged(child, found, run if same else None)

    def _judged(self, child: Candidate, found: Assessment, used: Floats | None = None) -> Candidate:
        """With its criteria, and with its run as a user gets it, unless that is known as `used`."""
        problem, program = self._problem, child.program or self._problem.program(child.model)
        if used is None:
            found = started(problem, found, used := estimated(program, problem.cleaned))
        whole = problem.records.dense and not (len(problem.outliers) or problem.parts[1:])
        traits, run = child.traits.assessed(found), used[0] if whole else None
        return amended(child, traits=traits, program=program, free_run=run)

    def _run(self, program: Program, whitened: bool) -> Floats:
        """From the best start, unless the record is so long that its warm-up serves as well."""
        problem = self._problem
        if problem.sample is problem.cleaned:
            return best_run(program, problem.cleaned, whitened)
        return estimated(program, problem.cleaned)

    def _sum_traits(
        self, program: Program, run: Floats, island: int, born: int
    ) -> tuple[Traits, Assessment]:
        """A climb goes on from the error at the best start."""
        problem, charge = self._problem, criteria.complexity(program, self._problem.count)
        squares, lagged = (
            errors_of(run[0], problem.sample)
            if problem.sample is problem.cleaned
            else from_best_start(program, problem.sample)[2:]
        )
        found = assessed(problem, run, charge)
        variance = max(min(squares / problem.sample_count, 1e300), problem.round_off)
        correlation = lagged / squares if 0 < squares < math.inf else 0.0
        rate = criteria.plain_rate(problem.sample_count, correlation * problem.is_dense)
        merit = found.hedged if islands.whitens(island) else math.log(variance) + charge * rate
        traits = Traits(
            island, born, zlib.crc32(program.code.data), variance, correlation, merit=merit
        )
        return traits, found

    def system(self, bred: Bred, plan: Descent) -> Candidate | None:
        """A system with its disturbances. Unstable ones may still be bred from."""
        problem, model = self._problem, bred.plant
        model = model if model.dynamic else problem.adopt(model)
        program = problem.program(model)
        run = self._run(program, plan.whitened)
        if (found := assessed(problem, run, bred.charge)).risk == math.inf:
            return None
        found = found._replace(hedged=found.hedged - TUNING.readable)
        for name, each in zip(
            model.outputs * problem.data.dynamic, found.disturbances, strict=False
        ):
            model = model.with_equation(model.defined[name]._replace(disturbance=each))
        traits = Traits(plan.island, plan.generation, zlib.crc32(program.code.data))
        flops = _FLOPS * TUNING.system_fits * len(program.code) * problem.sample.rows
        unfit = model.size > plan.largest or not bred.sound
        unfit = unfit or not (problem.template or self._thorough.passes(program))
        child = self._judged(
            Candidate(model, (), traits, flops, unfit, structure=bred.structure), found
        )
        before = plan.parent.traits if plan.parent and not plan.slack else Traits()
        change = min(child.traits.risk - before.risk, child.traits.hedged - before.hedged)
        return amended(child, traits=replace(child.traits, merit=change))
