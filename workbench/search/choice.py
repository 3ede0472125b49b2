"""Chooses, among the archived models, the one to use on new data."""

import math
from functools import lru_cache
from itertools import islice

import numpy as np

from workbench.arrays import Floats
from workbench.fitting import criteria
from workbench.fitting.consensus import dissent, trial_run
from workbench.fitting.problem import Problem
from workbench.fitting.risk import assessed, started
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import best_run
from workbench.model.kernels.program import Program
from workbench.model.model import Model
from workbench.model.simulation import estimated
from workbench.search.criterion import HEDGED, Criterion
from workbench.search.population import Aims, Candidate, Population, Traits
from workbench.search.recommendation import Recommendation, recommended

_REMEMBERED, _VOTERS = 20_000, 48
_TEMPER = 0.5  # a search's models are not fitted to the last digit, so their odds are softened


class Chooser:
    """Picks the model of lowest risk among those that pass a thorough `StressTest`.

    A template's models need not: its plant may well run away on other inputs.
    """

    def __init__(self, problem: Problem, linear: Model) -> None:
        self._problem, self._linear = problem, linear
        stress = StressTest(problem, thorough=True)

        def plant(candidate: Candidate) -> Program:
            return problem.program(candidate.model.without_disturbances(keep_means=True))

        def weighed(candidate: Candidate) -> Candidate:
            """With its criteria, which another method has not worked out."""
            if candidate.traits.charge < math.inf:
                return candidate
            model, program = candidate.model, plant(candidate)
            charge = criteria.written_complexity(model)
            charge = criteria.complexity(program, problem.count) if model.is_sum else charge
            found = assessed(problem, best_run(program, problem.cleaned), charge)
            found = started(problem, found, estimated(problem.program(model), problem.cleaned))
            return Candidate(model, traits=Traits().assessed(found))

        self._weighed, self._criterion = lru_cache(_REMEMBERED)(weighed), Criterion(problem)
        self._trial_run = lru_cache(4 * _VOTERS)(lambda each: trial_run(problem, plant(each)))
        self._is_stable = lru_cache(_REMEMBERED)(
            lambda each: bool(problem.template) or each.traits.held or stress.passes(plant(each))
        )

    def _risks(self, models: Population) -> tuple[Floats, bool]:
        """Each model's criterion, and whether that is hedged.

        A search on predictions weighs those, of which one in each horizon is independent.
        """
        weighed = [*map(self._weighed, models.candidates)]
        if (wanted := _prediction(models.aims)) is None:
            risk_of = self._criterion.among(weighed)
            return np.array([*map(risk_of, weighed)]), risk_of is HEDGED
        (name, horizon), count = wanted, self._problem.count
        squares = models.column(name) ** (1 if name == "variance" else 2)
        prices = np.array([each.traits.charge for each in weighed])
        prices *= criteria.rate(max(count // horizon, min(count, 20)))
        return np.log(np.maximum(squares, self._problem.round_off)) + prices, False

    def _best(self, models: Population, risks: Floats, voted: bool) -> int:
        """The first stable model or, if `voted`, that of least risk and `dissent` together."""
        stable = (row for row, each in enumerate(models.candidates) if self._is_stable(each))
        if not (rows := list(islice(stable, _VOTERS if voted else 1))):
            raise ValueError("Every model so far blows up on inputs like the data's. Run longer.")
        if len(rows) == 1 or models.candidates[rows[0]].traits.held or risks[rows[0]] == math.inf:
            return rows[0]
        runs = np.array([self._trial_run(models.candidates[row]) for row in rows])
        left = models.candidates[rows[0]].trial(self._problem).mean_squares
        variances = np.add(left, [part.round_off for part in self._problem.parts])
        return rows[int(np.argmin(risks[rows] + dissent(runs, risks[rows], variances)))]

    def choose(self, archive: Population) -> Recommendation:
        """The recommendation among `archive`, under its goals."""
        if not len(archive):
            raise ValueError("There is no model yet: run the search first.")
        with np.errstate(all="ignore"):
            within = archive.within_goals(self._is_stable)
            risks, hedged = self._risks(within)
            order = np.argsort(risks, kind="stable")
            within, risks = within.take(order), risks[order]
            row = self._best(within, risks, hedged and self._problem.data.dynamic)
            behind = np.nan_to_num(risks - risks[row]).clip(0)
            odds = np.exp(-_TEMPER * self._problem.count / 2 * behind)
        odds *= [
            odd > 1e-3 and self._is_stable(c)
            for c, odd in zip(within.candidates, odds, strict=True)
        ]
        return recommended(self._problem, self._linear, within, row, odds)


def _prediction(aims: Aims) -> tuple[str, int] | None:
    """The ranked error of predictions and its horizon, unless that of a free run comes first."""
    for objective in aims.ranked:
        if objective.follows_error:
            break
        if objective.name == "variance" or (objective.recipe and objective.recipe[0] == "k_step"):
            return objective.name, objective.recipe[1]["horizon"] if objective.recipe else 1
    return None
