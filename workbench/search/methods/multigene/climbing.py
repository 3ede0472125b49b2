"""One child's making: a short run of moves, each fitted, and kept if it is an improvement."""

import math
from collections.abc import Callable
from typing import NamedTuple

from workbench.fitting import criteria
from workbench.fitting.constants import TUNING
from workbench.fitting.tuning import Fit, tune, with_one_step_weights
from workbench.model.kernels.program import Program
from workbench.search.methods.multigene.anatomy import Anatomy, Draft
from workbench.search.methods.multigene.moves import drafts
from workbench.search.methods.multigene.screening import Context

Price = Callable[[int, Program], float]


class Rules(NamedTuple):
    """What a climb minimises, and within which limits.

    A model's cost is the log of its error variance, `whitened` or not, plus the `price` of its
    size and program.
    """

    whitened: bool
    price: Price
    largest: float
    most_parameters: int

    def loss(self, variance: float, correlation: float) -> float:
        """The variance that counts."""
        return criteria.whitened_variance(variance, correlation) if self.whitened else variance

    def fitted(self, model: Anatomy, variance: float, correlation: float) -> "Fitted":
        """A model whose errors have this variance and lag-one correlation."""
        cost = math.log(self.loss(variance, correlation)) + self.price(model.size, model.program)
        return Fitted(model, variance, correlation, cost)


class Fitted(NamedTuple):
    """A fitted model, the `variance` and `correlation` of its errors, and its cost."""

    model: Anatomy
    variance: float
    correlation: float
    cost: float


def _fitted(draft: Draft, parent: Anatomy, useful: float) -> Fit:
    """Tune from the parent's numbers, or from one-step weights where those lead nowhere."""
    problem, program, free = parent.problem, draft.program, draft.free
    records, count = problem.sample, problem.sample_count
    settings = parent.whitening, TUNING.tolerance, useful * count
    fit = tune(program, records, TUNING.sum_iterations, free, *settings)
    if fit.squares < 4 * count * problem.variance:
        return fit
    return tune(
        with_one_step_weights(program, free, records),
        records,
        TUNING.sum_iterations,
        free,
        *settings,
    )


def attempt(
    draft: Draft, parent: Anatomy, rules: Rules, bar: float, context: Context
) -> Fitted | None:
    """The draft, fitted, if its cost comes out below `bar`."""
    problem = parent.problem
    useful = math.exp(min(bar - rules.price(draft.size, draft.program), 700.0))
    fit = _fitted(draft, parent, useful)
    variance = max(fit.squares / problem.sample_count, problem.round_off)
    if not rules.loss(variance, fit.correlation) < useful:
        return None
    terms = draft.settled(fit.values)
    if not all(map(context.genes.is_defined, terms)):
        return None
    model = Anatomy(terms, problem, criteria.whitening(fit.correlation) * rules.whitened)
    return rules.fitted(model, variance, fit.correlation) if model.size <= rules.largest else None


def climb(start: Fitted, rules: Rules, fits: int, context: Context) -> Fitted:
    """The best model that `fits` fitted drafts lead to from `start`."""
    best = start
    for _ in range(20 * fits):  # a model at its limits has few moves left that apply
        parent = best.model
        for draft in drafts(parent, context):
            if draft.size <= rules.largest + 2 and len(draft.free) <= rules.most_parameters:
                best = attempt(draft, parent, rules, best.cost - TUNING.least_gain, context) or best
                fits -= 1
            if not fits:
                return best
    return best
