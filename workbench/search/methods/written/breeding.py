"""Breeds a system from its own trees: fills in a template, or works in the user's functions."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from random import Random

from workbench.fitting import shapes
from workbench.fitting.constants import TUNING
from workbench.fitting.criteria import written_complexity
from workbench.fitting.disturbances import CANDIDATES, WHITE, Orders
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import Node
from workbench.model.kernels.least_squares import Effort
from workbench.model.model import Model
from workbench.model.notation import Shape
from workbench.search.criterion import Key
from workbench.search.methods.descents import AS_WRITTEN, WHITENED, WRITTEN, Bred, Descent, descents
from workbench.search.methods.grammar import Grammar
from workbench.search.methods.written.fitting import Bench, Climber
from workbench.search.methods.written.founding import LINE_NODES, founder, is_anchored, started
from workbench.search.methods.written.laws import Variable, law, own_call, unscaled
from workbench.search.methods.written.moves import (
    EQUATION_MOVES,
    PART_MOVES,
    Context,
    Move,
    drop,
    snap,
)
from workbench.search.methods.written.sites import Site
from workbench.search.population import Population

_SOUNDNESS, _FORCED = 0.5, 50.0  # rises in the log of the loss


class WrittenBreeder:
    """Makes the children of those `Descent`s that vary a model as it is written."""

    def __init__(self, problem: Problem, grammar: Grammar) -> None:
        self._problem, self._grammar, self._bench = problem, grammar, Bench(problem, grammar)

    def fillings(
        self,
        models: Population,
        risk_of: Key,
        count: int,
        generation: int,
        limits: tuple[float, int],
        rng: Random,
    ) -> list[Descent]:
        """The plans for a template. The first are for parts that are zero, constant, or lines."""
        assert self._problem.template
        plans = descents(models, risk_of, count, generation, *limits, 0, rng)
        for place, plan in enumerate(plans):  # the front needs models that are longer, too
            if plan.parent is None and len(models) and rng.random() < TUNING.further:
                parent = min(rng.choices(models.candidates, k=3), key=risk_of)
                plans[place] = plan._replace(parent=parent, thrift=4.0 ** -rng.random())
        parts = self._problem.template.system.parts.values()
        lines = LINE_NODES * len(parts) * max((len(each.arguments) for each in parts), default=0)
        sizes = (0, len(parts), lines) if parts and not generation else ()
        plans += [plans[0]._replace(largest=size) for size in sizes if size < limits[0]]
        return [
            plan._replace(island=plan.island | WRITTEN, numbers=limits[1], slack=0.0)
            for plan in plans
        ]

    def grafts(
        self,
        models: Population,
        risk_of: Key,
        generation: int,
        limits: tuple[float, int],
        rng: Random,
    ) -> list[Descent]:
        """A plan to work the user's functions into a model, as often one of the best as any."""
        sound = sorted((c for c in models.candidates if not c.diverged), key=risk_of)
        sound = [each for each in sound if each.model.inputs and not each.traits.held]
        if not sound:
            return []
        parent = rng.choice(sound if rng.random() < 0.5 else sound[:3])
        island = WRITTEN + WHITENED * (rng.random() < TUNING.whitened)
        return [Descent(island, generation, limits[1], 0, limits[0], parent)]

    def breed(self, plan: Descent, rng: Random) -> Bred | None:
        """The end of the climb, if it led anywhere."""
        problem, parent, template = self._problem, plan.parent, self._problem.template
        if parent is not None:
            start = started(self._bench, parent.model.without_disturbances())
        else:
            start = founder(self._bench, template, plan, rng) if template else None
        if start is None:
            return None
        candidates = CANDIDATES if plan.whitened and problem.whitens else (WHITE,)
        start = start.under(candidates)
        end = self._climb(start, plan, candidates, rng)
        if (end is start and parent) or not (template or end.model.functions):
            return None
        if (exact := end.accurate()) is None:
            return None
        model = exact.model.with_bodies({n: unscaled(f.body) for n, f in exact.model.parts.items()})
        charge = written_complexity(model)
        if parent and not template:
            charge += parent.traits.charge - written_complexity(parent.model)
        return Bred(model, AS_WRITTEN, charge, exact.is_sound)

    def _draft(
        self, best: Climber, rng: Random, moves: Sequence[Move] | None = None
    ) -> Model | None:
        """The model after one random move at one site."""
        template, site = self._problem.template, rng.choice(best.sites)
        known = template.shapes[site.name] if template else []
        move = rng.choice(moves or (PART_MOVES if template else EQUATION_MOVES))
        draw, offsets, tree = partial(self._law, rng=rng), not is_anchored(known), None
        context = Context(draw, best.most_promising, offsets, self._grammar, rng)
        with suppress(ArithmeticError, ValueError):  # a variable may be vast, or next to nothing
            tree = move(site, context)
        if tree is None or not self._grammar.nests(tree):
            return None
        model = site.with_tree(tree)
        return model if _starts_at_zero(model, site, known) else None

    def _law(self, variables: Sequence[Variable], rng: Random) -> Node:
        """Without a template, the other kinds of breeding see to the built-in laws."""
        if self._problem.template:
            return law(variables, self._grammar, rng)
        return own_call(rng.choice(self._grammar.functions), variables, rng)

    def _climb(
        self, best: Climber, plan: Descent, candidates: Sequence[Orders], rng: Random
    ) -> Climber:
        """The best that a number of fits lead to.

        A law may only pay once another is there. So most fits are at a lower price, and the last
        ones try to shorten the result.
        """
        fits, tried, cheap = TUNING.system_fits, set[Model](), TUNING.cheapest ** rng.random()
        for _ in range(4 * fits if best.sites else 0):
            closing = fits <= TUNING.closing
            draft = self._draft(best, rng, (drop, drop, snap) if closing else None)
            if draft is None or draft.size > max(plan.largest, best.model.size - 1):
                continue
            if draft.parameters > max(plan.numbers, best.model.parameters) or draft in tried:
                continue
            tried.add(draft)
            price = plan.thrift * best.price * (1.0 if closing else cheap)
            if child := _better(best, draft, price, _FORCED if closing else _SOUNDNESS):
                best = child.under(candidates)
                best = best if best.is_sound or not child.is_sound else child
            if not (fits := fits - 1):
                break
        return best


def _better(parent: Climber, draft: Model, price: float, soundness: float) -> Climber | None:
    """The draft as fitted, if it costs less by a row's worth. No step leads from sound to unsound.

    A step the other way may raise the cost by `soundness`.
    """
    rise = price * (written_complexity(draft) - written_complexity(parent.model))
    bar = parent.estimate.loss * math.exp(min(-rise - 1 / parent.bench.count, _FORCED))
    useful = bar if parent.is_sound else bar * math.exp(soundness)
    child = parent.fitted(draft, Effort(TUNING.system_iterations, TUNING.tolerance, useful, True))
    if child and (child.is_sound or (not parent.is_sound and child.estimate.loss < bar)):
        return child
    return None


def _starts_at_zero(model: Model, site: Site, known: Sequence[Shape]) -> bool:
    """Whether a draft is zero where it must be, which no fit would bring about."""
    anchors = [shape for shape in known if shape.kind == "zero at zero"]
    return all(
        shapes.has_shape(model, model.parts[site.name].body, each, site.columns) for each in anchors
    )
