"""Chooses, among the archived models, the one to use on new data."""

import math
from functools import lru_cache

import numpy as np

from workbench.arrays import Floats
from workbench.fitting import criteria
from workbench.fitting.problem import Problem
from workbench.fitting.risk import assessed
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import best_run
from workbench.model.kernels.program import Program
from workbench.model.model import Model
from workbench.search.criterion import Criterion
from workbench.search.population import Aims, Candidate, Population, Traits
from workbench.search.recommendation import Recommendation, recommended

_REMEMBERED = 20_000
_TEMPER = 0.5  # a search's models are not fitted to the last digit, so their odds are softened


class Chooser:
    """Picks the model of lowest risk among those that pass a thorough `StressTest`."""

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
            found = assessed(problem, program, best_run(program, problem.cleaned), charge)
            return Candidate(model, traits=Traits().assessed(found, charge))

        self._weighed, self._criterion = lru_cache(_REMEMBERED)(weighed), Criterion(problem)
        self._is_stable = lru_cache(_REMEMBERED)(lambda c: c.traits.held or stress.passes(plant(c)))

    def _risks(self, models: Population) -> Floats:
        """A search on predictions weighs those, of which one in each horizon is independent."""
        weighed = [*map(self._weighed, models.candidates)]
        if (wanted := _prediction(models.aims)) is None:
            return np.array([*map(self._criterion.among(weighed), weighed)])
        (name, horizon), count = wanted, self._problem.count
        squares = models.column(name) ** (1 if name == "variance" else 2)
        prices = np.array([each.traits.charge for each in weighed])
        prices *= criteria.rate(max(count // horizon, min(count, 20)))
        return np.asarray(np.log(np.maximum(squares, self._problem.round_off)) + prices)

    def choose(self, archive: Population) -> Recommendation:
        """The recommendation among `archive`, under its goals."""
        if not len(archive):
            raise ValueError("There is no model yet: run the search first.")
        with np.errstate(all="ignore"):
            within = archive.within_goals(self._is_stable)
            order = np.argsort(risks := self._risks(within), kind="stable")
            within, risks = within.take(order), risks[order]
            row = next(
                (i for i, each in enumerate(within.candidates) if self._is_stable(each)), None
            )
            if row is None:
                raise ValueError(
                    "Every model so far blows up on inputs like the data's. Run longer."
                )
            odds = np.exp(
                -_TEMPER * self._problem.count / 2 * np.nan_to_num(risks - risks[row]).clip(0)
            )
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
