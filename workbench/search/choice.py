"""Chooses, among the archived models, the one to use on new data."""

import math
from functools import lru_cache

import numpy as np

from workbench.fitting.criteria import written_complexity
from workbench.fitting.problem import Problem
from workbench.fitting.risk import Risk
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import as_used
from workbench.model.model import Model
from workbench.search.population import Candidate, Population
from workbench.search.recommendation import Recommendation, recommended

_REMEMBERED = 20_000
_NEAR_SIZE, _FAR_CLOSER = 1.25, 3.0


class Chooser:
    """Picks the model of lowest `Risk` among those that pass a thorough `StressTest`."""

    def __init__(self, problem: Problem, linear: Model) -> None:
        self._problem, self._linear = problem, linear
        stress = StressTest(problem, problem.assemble(linear.terms), thorough=True)
        risk = Risk(problem)

        def is_stable(candidate: Candidate) -> bool:
            return stress.passes(problem.program(candidate.model))

        def risk_of(candidate: Candidate) -> float:
            model, known = candidate.model, candidate.traits.risk
            charge = None if model.is_plain else written_complexity(model)
            return known if known < math.inf else risk(problem.program(model), charge)

        def error_of(candidate: Candidate) -> float:
            squares = as_used(problem.program(candidate.model), problem.sample).squares
            return math.sqrt(squares + problem.round_off * problem.sample_count)

        self._error = lru_cache(_REMEMBERED)(error_of)
        self._is_stable = lru_cache(_REMEMBERED)(is_stable)
        self._risk = lru_cache(_REMEMBERED)(risk_of)

    def choose(self, archive: Population) -> Recommendation:
        """The recommendation among `archive`, under its goals."""
        if not len(archive):
            raise ValueError("There is no model yet: run the search first.")
        with np.errstate(all="ignore"):
            risks = [self._risk(candidate) for candidate in archive.candidates]
        within = archive.take(np.argsort(risks, kind="stable")).within_goals(self._is_stable)
        row = next(
            (i for i, each in enumerate(within.candidates) if self._is_sound(each, within)), None
        )
        if row is None:
            raise ValueError("Every model so far blows up on inputs like the data's. Run longer.")
        excess = np.array([*map(self._risk, within.candidates)]) - self._risk(
            within.candidates[row]
        )
        odds = np.exp(-self._problem.count * np.nan_to_num(excess).clip(0, 1e3) / 2)
        odds *= [
            odd > 1e-3 and self._is_stable(c)
            for c, odd in zip(within.candidates, odds, strict=True)
        ]
        return recommended(self._problem, self._linear, within, row, odds)

    def _is_sound(self, candidate: Candidate, rivals: Population) -> bool:
        """Whitening can hide a gross misfit, but a far closer model of like size shows it up."""
        largest, bar = _NEAR_SIZE * candidate.model.size, self._error(candidate) / _FAR_CLOSER
        return self._is_stable(candidate) and not any(
            rival.model.size <= largest and self._error(rival) < bar and self._is_stable(rival)
            for rival in rivals.candidates
        )
