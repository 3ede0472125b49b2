"""Breeds state equations: each child is a climb from its parent or from a founder."""

import math
from random import Random

from workbench.caching import cached
from workbench.fitting import criteria
from workbench.fitting.constants import TUNING
from workbench.fitting.disturbances import CANDIDATES, WHITE
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import ONE
from workbench.model.kernels.least_squares import Effort
from workbench.search.methods.descents import COARSE, Bred, Descent
from workbench.search.methods.grammar import Grammar
from workbench.search.methods.states.benches import Benches
from workbench.search.methods.states.climbing import Climber, charge, climb, numbers, pruned
from workbench.search.methods.states.drafting import Bench
from workbench.search.methods.states.draws import Context
from workbench.search.methods.states.finishing import accurate, finished, past_play
from workbench.search.methods.states.fits import Fitted
from workbench.search.methods.states.founding import Clues, founder
from workbench.search.methods.states.shapes import LINE, SHAPES
from workbench.search.methods.states.structure import Structure

_MOST_INPUTS = 8  # of a founder
_POOR, _MOST_FOUNDERS = 0.3, 12  # while founders leave more of the variance, others are tried
_HOPELESS = 1e3  # times the variance
_RUNGE_KUTTA = 2.5


class StateBreeder:
    """Makes the children of `Descent`s for one problem."""

    def __init__(self, problem: Problem, grammar: Grammar) -> None:
        self._problem, self._benches = problem, Benches(problem)
        self._grammar, self._multiplies = grammar, "mul" in grammar.primitives
        self._shapes = [
            name
            for name, shape in SHAPES.items()
            if name != LINE and grammar.has(*shape.needs) and grammar.nests(shape.write(ONE, ONE))
        ]
        self._inputs = {problem.columns[name]: lag for name, lag in problem.acting.items()}

    @cached
    def _clues(self) -> list[Clues]:
        return [Clues.of(part) for part in self._problem.parts]

    @property
    def slowness(self) -> float:
        """The time of a climb, over that of one by the midpoint rule."""
        return _RUNGE_KUTTA if self._benches.fine.substeps else 1.0

    def _context(self, bench: Bench, price: float, rng: Random) -> Context:
        slowest = min(2.0 * max(self._benches.memories), len(self._problem.data) / 4)
        shapes, max_lag = self._shapes, self._problem.max_lag
        return Context(
            self._inputs,
            {k: -c.offset / c.scale for k, c in self._benches.measured.items()},
            shapes,
            self._multiplies,
            max_lag,
            slowest,
            price,
            rng,
        )

    def _founded(self, bench: Bench, rng: Random) -> Fitted:
        problem, context = self._problem, self._context(bench, 0.0, rng)
        strongest = sorted(self._inputs, key=lambda column: -problem.evidence[column].max())
        context = context._replace(inputs={c: self._inputs[c] for c in strongest[:_MOST_INPUTS]})
        best = founder(bench, context, self._clues)
        for _ in range(_MOST_FOUNDERS - 1):
            if best.loss < _POOR * bench.records.measured.size:
                break
            best = min(best, founder(bench, context, self._clues), key=lambda each: each.loss)
        return best

    def _start(self, plan: Descent, whitened: bool, rng: Random) -> Climber | None:
        """The parent or a founder, as fitted under the plan's own disturbance."""
        bench, parent = (
            self._benches.coarse if plan.island & COARSE else self._benches.fine,
            plan.parent,
        )
        if parent is None:
            fitted = self._founded(bench, rng)
        else:
            fitted = (
                Fitted.blank(bench).with_structure(Structure.from_text(parent.structure)).started()
            )
        if not fitted.loss < _HOPELESS * bench.records.measured.size:
            return None
        start = Climber.of(fitted, CANDIDATES if whitened else (WHITE,))
        if parent is not None and plan.island == parent.traits.island:
            return start
        fitted = start.fitted.tuned(Effort(TUNING.system_iterations, 1e-3, seeding=True))
        return start.moved(fitted) if fitted.loss < math.inf else start

    def _prices(self, climber: Climber, whitened: bool) -> tuple[float, float]:
        """What a unit of complexity costs for the errors as they are, and as they are fitted."""
        count, correlation = climber.fitted.correlated()
        plain = criteria.plain_rate(count, correlation := correlation * self._problem.is_dense)
        return plain, criteria.whitened_rate(count, correlation) if whitened else plain

    def breed(self, plan: Descent, rng: Random) -> Bred | None:
        """The end of the climb, if it led anywhere."""
        problem, whitened = self._problem, plan.whitened and self._problem.whitens
        if (start := self._start(plan, whitened, rng)) is None:
            return None
        # Whitening hides a misfit, so at its price alone any term would seem worth having.
        price = plan.thrift * math.sqrt(math.prod(self._prices(start, whitened)))
        context = self._context(start.fitted.bench, price, rng)
        end = climb(start, context, TUNING.system_fits, (plan.numbers, plan.states), plan.slack)
        stuck = end is start and plan.parent is not None
        if stuck or len(end.fitted.structure.starts) > plan.states:
            return None
        if (exact := accurate(pruned(end, context), self._benches)) is None:
            return None
        exact = past_play(exact, problem.warmup)
        price = self._prices(exact, whitened)[1]
        end = pruned(exact, context._replace(price=price))
        plant, own = finished(end, problem, self._benches, price), end.fitted.structure
        if plant is None or not (plant.inputs or problem.parts[1:]):
            return None
        sound = all(self._grammar.nests(term) for each in plant.equations for term in each.terms)
        return Bred(plant, own.to_text(), charge(own) - numbers(own) + plant.parameters, sound)
