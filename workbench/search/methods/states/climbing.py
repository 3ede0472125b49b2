"""One child's making: a run of moves, each fitted, and kept if it is an improvement."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from workbench.fitting.constants import TUNING
from workbench.fitting.disturbances import Explanation, Orders
from workbench.model.kernels.least_squares import Effort
from workbench.search.methods.states.drafting import Bench
from workbench.search.methods.states.draws import Context
from workbench.search.methods.states.fits import Fitted
from workbench.search.methods.states.moves import drafts
from workbench.search.methods.states.screening import prune
from workbench.search.methods.states.shapes import LINE
from workbench.search.methods.states.structure import Structure

_QUICKEST = 1.2, 2.0  # rates of decay a step, which the midpoint rule and Runge-Kutta still follow


def numbers(structure: Structure) -> int:
    """The fitted numbers, less those that each state's free scale and zero make up for."""
    return len(structure.values) - len(structure.pinned) - 2 * len(structure.starts)


def charge(structure: Structure) -> float:
    """The fitted numbers and hidden starts, plus a charge for each choice of structure."""
    bends = sum(factor.shape != LINE for factor in structure.factors())
    products = sum(len(term.factors[1:]) for term in structure.terms)
    sources = structure.sources()
    delays = sum(bool(each.delay) for each in sources)
    delays += 4 * (len(sources) - len({each.column for each in sources}))
    return (
        numbers(structure)
        + max(len(structure.starts) - 1, 0)
        + bends
        + 0.7 * products
        + len(sources)
        + 0.5 * delays
    )


class Climber(NamedTuple):
    """A fit, and the disturbances that explain what it leaves."""

    fitted: Fitted
    found: list[Explanation]

    @classmethod
    def of(cls, fitted: Fitted, candidates: Sequence[Orders]) -> "Climber":
        """A fit under the best of some disturbances."""
        found = [each.best(candidates) for each in fitted.remainders()]
        return cls(fitted.under(found), found)

    def moved(self, fitted: Fitted) -> "Climber":
        """Another fit, under disturbances of the same orders."""
        pairs = zip(fitted.remainders(), self.found, strict=True)
        found = [each.fitted(old.orders, old.roots, 2) for each, old in pairs]
        return Climber(fitted.under(found), found)


def _is_sound(structure: Structure, bench: Bench, max_lag: int) -> bool:
    """Whether the bench's step can follow each state, and no dead time is too long."""
    quickest = _QUICKEST[bool(bench.substeps)] * (bench.substeps or 1) / bench.stride
    followed = all(abs(structure.slope(state, state)) < quickest for state in structure.starts)
    return followed and all(structure.value(each.delay) < max_lag for each in structure.sources())


def _tried(
    parent: Fitted, draft: Structure, context: Context, bar: float
) -> tuple[float, Fitted] | None:
    """The draft as fitted, and by how much it lowers the cost, if that is by more than `bar`."""
    rise = context.price * (charge(draft) - charge(parent.structure))
    useful = parent.loss * math.exp(min(-bar - rise, 50.0))
    child = parent.with_structure(draft).tuned(
        Effort(TUNING.system_iterations, TUNING.tolerance, useful, seeding=True)
    )
    if not (child.loss < useful and _is_sound(child.structure, child.bench, context.max_lag)):
        return None
    return math.log(parent.loss / (child.loss + 1e-300)) - rise, child


def climb(
    start: Climber, context: Context, fits: int, most: tuple[int, int], slack: float = 0.0
) -> Climber:
    """The best that so many `fits` lead to, with at `most` so many numbers and states.

    The first step may raise the cost by `slack`.

    While a fit is poor, almost any new term helps a little, and would stand in the way of the
    right one. So a small gain from a longer draft waits until some others have been tried.
    """
    best, waiting, worth, waited = start, None, 0.0, 0
    for _ in range(4 * fits):
        parent = best.fitted
        for draft in drafts(parent, context):
            if (
                numbers(draft) > max(most[0], numbers(parent.structure) - 1)
                or len(draft.starts) > most[1]
            ):
                continue
            longer = max(charge(draft) - charge(parent.structure), 0.0)
            fits, waited = fits - 1, waited + 1
            if tried := _tried(
                parent, draft, context, max(TUNING.least_gain, worth * longer) - slack
            ):
                waiting, worth = tried[1], tried[0] / longer if longer and not slack else math.inf
                if worth > TUNING.clear_gain:
                    break
        if waiting and (worth > TUNING.clear_gain or waited > TUNING.rivals or fits <= 0):
            best, waiting, worth, waited, slack = best.moved(waiting), None, 0.0, 0, 0.0
        if fits <= 0:
            break
    return best


def pruned(best: Climber, context: Context) -> Climber:
    """The fit without every term that is not worth its price."""
    while (draft := next(prune(best.fitted, context, False), None)) and (
        tried := _tried(best.fitted, draft, context, 0.0)
    ):
        best = best.moved(tried[1])
    return best
