"""The chosen model, with what can be said for and against it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from workbench.arrays import Floats
from workbench.caching import amended, cached, per_owner
from workbench.data import Dataset
from workbench.fitting.problem import Problem
from workbench.judging.analysis.account import Account
from workbench.model.model import Model
from workbench.search.population import Candidate, Population

_MOST_RIVALS, _LEAST_ODDS = 4, 0.02
_REMEMBERED = 16
_SHORTER, _LONGEST_QUOTED = 0.8, 100  # a share of the model's size, and characters

_Rivals = tuple[tuple[Candidate, float], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Recommendation:
    """A `model`, its `scores` on the search's objectives, and what to know of it, as `reasons`.

    All but the first two are worked out when they are first read.
    """

    model: Model
    scores: dict[str, float]
    _account: Account
    _linear: Model
    _models: Population
    _row: int
    _outliers: int

    @cached
    def shortest(self) -> Model:
        """The shortest model within the goals that is nearly as good. It may be `model` itself."""
        shorter = [each for each in self._models if each.size < self.model.size]
        shorter.sort(key=lambda each: each.size)
        return next(filter(self._account.is_matched_by, shorter), self.model)

    @cached
    def reasons(self) -> tuple[str, ...]:
        """The gains, the fit, the disturbance and any doubt, in plain sentences."""
        reasons = [
            *self._account.parts(),
            *self._account.sentences,
            *self._account.beside_linear(self._linear),
        ]
        shortest = self.shortest
        if shortest is not self.model and shortest.size <= _SHORTER * self.model.size:
            text = shortest.plant(4).replace("\n", "; ")
            reasons.append(
                f"A model of size {shortest.size}, against {self.model.size}, is nearly as good"
                + (f": {text}." if len(text) <= _LONGEST_QUOTED else "; it is `shortest`.")
            )
        reasons += self._goals()
        if self._outliers:
            reasons.append(
                f"Gross outliers in the output were left out of the choice: {self._outliers}."
            )
        return tuple(reasons)

    def _goals(self) -> list[str]:
        # An objective with arguments, such as a gain, scores a violation, which its label says.
        models = self._models
        labels = {each.name: each.label for each in models.aims.ranked if each.recipe}
        stated: dict[bool, list[str]] = {True: [], False: []}
        for goal in models.aims.goals:
            label = labels.get(goal.objective, goal.objective)
            stated[models.meets(goal)[self._row]].append(f"{label} ≤ {goal.value:g}")
        met, missed = ", ".join(stated[True]), ", ".join(stated[False])
        return [f"It meets {met}."] * bool(met) + [
            f"No stable model also meets {missed} yet."
        ] * bool(missed)

    def __repr__(self) -> str:
        return "\n".join([repr(self.model), *self.reasons])

    def _repr_html_(self) -> str:
        return self.model.to_html(self.reasons)


def recommended(
    problem: Problem, linear: Model, models: Population, row: int, odds: Floats
) -> Recommendation:
    """The recommendation of `models[row]`, with the `linear` model as a yardstick.

    `odds` holds each model's posterior weight over that of the chosen one, and 0 if it is unfit.
    """
    likeliest = [n for n in np.argsort(-odds, kind="stable") if n != row and odds[n] >= _LEAST_ODDS]
    rivals = tuple((models.candidates[n], float(odds[n])) for n in likeliest[:_MOST_RIVALS])
    account = _accounts(problem)(models.candidates[row], rivals)
    scores = dict(zip(models.aims.names, models.scores[row].tolist(), strict=True))
    return Recommendation(
        account.model, scores, account, linear, models, row, len(problem.outliers)
    )


@per_owner
def _accounts(problem: Problem) -> Callable[[Candidate, _Rivals], Account]:
    """The latest accounts are kept, since a search seldom changes its choice."""
    return lru_cache(_REMEMBERED)(partial(_account, problem.data))


def _account(data: Dataset, chosen: Candidate, rivals: _Rivals) -> Account:
    model = chosen.model
    if model.origin and rivals:
        texts = tuple((each.model.equation(), odds) for each, odds in rivals)
        model = amended(model, origin=replace(model.origin, rivals=texts))
    return Account(model, data)
