"""One child's making: a run of moves, each fitted, and kept if it is an improvement."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.fitting.constants import TUNING
from workbench.fitting.disturbances import CANDIDATES, WHITE, Explanation, Orders
from workbench.model.kernels.least_squares import Effort
from workbench.search.methods.states.draws import Context
from workbench.search.methods.states.fits import Fitted
from workbench.search.methods.states.moves import drafts
from workbench.search.methods.states.screening import prune
from workbench.search.methods.states.shapes import LINE
from workbench.search.methods.states.structure import Sketch, Structure

_QUICKEST = 1.2, 2.0  # rates of decay a step, which the midpoint rule and Runge-Kutta still follow
_WIDEST = 30.0  # times its variable's range, a width at which a shape is as good as a line


def numbers(structure: Structure) -> int:
    """The fitted numbers, less those that each state's free scale and zero make up for."""
    return len(structure.values) - len(structure.pinned) - 2 * len(structure.starts)


def charge(structure: Structure) -> float:
    """The fitted numbers and hidden starts, plus a charge for each choice of structure."""
    sources = structure.sources()
    bends = sum(factor.shape != LINE for factor in structure.factors())
    corners = len(structure.limits) + sum(bool(each.play) for each in sources)
    products = sum(len(term.factors[1:]) for term in structure.terms)
    delays = sum(bool(each.delay) for each in sources)
    twins = len(sources) - len({each.column for each in sources})
    choices = max(len(structure.starts) - 1, 0) + bends + len(sources)
    return numbers(structure) + choices + 1.5 * corners + 0.7 * products + 0.5 * delays + 2 * twins


class Climber(NamedTuple):
    """A fit, and the disturbances that explain what it leaves."""

    fitted: Fitted
    found: list[Explanation]

    @classmethod
    def of(cls, fitted: Fitted, candidates: Sequence[Orders]) -> "Climber":
        """A fit under the best of some disturbances."""
        found = [each.best(candidates) for each in fitted.remainders()]
        return cls(fitted.under(found), found)

    @property
    def candidates(self) -> Sequence[Orders]:
        """The disturbances to choose from afresh: white noise alone, if that is all it has."""
        return (WHITE,) if all(each.orders == WHITE for each in self.found) else CANDIDATES

    def moved(self, fitted: Fitted) -> "Climber":
        """Another fit, under disturbances of the same orders."""
        pairs = zip(fitted.remainders(), self.found, strict=True)
        found = [each.fitted(old.orders, old.roots, 2) for each, old in pairs]
        return Climber(fitted.under(found), found)


def _is_sound(fitted: Fitted, max_lag: int) -> bool:
    """Whether the step follows each state, no dead time is too long, and each shape still bends."""
    own, bench = fitted.structure, fitted.bench
    quickest = _QUICKEST[bool(bench.substeps)] * (bench.substeps or 1) / bench.stride
    return (
        all(abs(own.slope(state, state)) < quickest for state in own.starts)
        and all(own.value(each.delay) < max_lag for each in own.sources())
        and all(
            own.values[each.width] < _WIDEST * float(np.ptp(fitted.values_of(each.variable)))
            for each in own.factors()
            if each.width and each.other is None
        )
    )


def _tried(parent: Fitted, draft: Structure, context: Context, bar: float) -> Fitted | None:
    """The draft as fitted, if it lowers the cost by more than `bar`."""
    rise = context.price * (charge(draft) - charge(parent.structure))
    useful = parent.loss * math.exp(min(-bar - rise, 50.0))
    child = parent.with_structure(draft).tuned(
        Effort(TUNING.system_iterations, TUNING.tolerance, useful, seeding=True)
    )
    better = child.loss < useful and _is_sound(child, context.max_lag)
    return child if better else None


def climb(
    start: Climber, context: Context, fits: int, most: tuple[int, int], slack: float = 0.0
) -> Climber:
    """The best that so many `fits` lead to, with at `most` so many numbers and states.

    The first step may raise the cost by `slack`.
    """
    best = start
    for _ in range(4 * fits):
        parent = best.fitted
        allowed = max(most[0], numbers(parent.structure) - 1)
        for draft in drafts(parent, context):
            if numbers(draft) <= allowed and len(draft.starts) <= most[1]:
                fits -= 1
                if child := _tried(parent, draft, context, TUNING.least_gain - slack):
                    best, slack = best.moved(child), 0.0
                    break
        if fits <= 0:
            break
    return best


def pruned(best: Climber, context: Context) -> Climber:
    """The fit without each limit that it never reaches, and each term not worth its price."""
    fitted, sketch = best.fitted, Sketch(best.fitted.structure)
    sketch.limits = [
        each
        for each in sketch.limits
        if (each.side * (fitted.states[each.state] - sketch.values[each.level])).max() >= 0
    ]
    if len(sketch.limits) < len(fitted.structure.limits):
        best = best._replace(fitted=replace(fitted.with_structure(sketch.done()), loss=fitted.loss))
    while (draft := next(prune(best.fitted, context, False), None)) and (
        tried := _tried(best.fitted, draft, context, 0.0)
    ):
        best = best.moved(tried)
    return best
