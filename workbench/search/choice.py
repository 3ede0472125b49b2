"""Chooses, among the archived models, the one to use on new data."""

import html
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from workbench.fitting.criteria import written_complexity
from workbench.fitting.problem import Problem
from workbench.fitting.risk import Risk
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import as_used
from workbench.model.model import Model
from workbench.search.population import Candidate, Population

_REMEMBERED = 20_000
_NEAR_SIZE, _FAR_CLOSER = 1.25, 3.0


@dataclass(frozen=True)
class Recommendation:
    """A model, its `scores` on the search's objectives, and the `reasons` for choosing it."""

    model: Model
    scores: dict[str, float]
    reasons: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join([repr(self.model), *self.reasons])

    def _repr_html_(self) -> str:
        reasons = "".join(f"<li>{html.escape(reason)}</li>" for reason in self.reasons)
        equation = html.escape(self.model._repr_latex_())
        return f'<div>{equation}</div><ul class="tex2jax_ignore mathjax_ignore">{reasons}</ul>'


class Chooser:
    """Picks the model of lowest `Risk` among those that pass a thorough `StressTest`."""

    def __init__(self, problem: Problem, linear: Model) -> None:
        self._problem = problem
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
        scores = dict(zip(archive.aims.names, within.scores[row].tolist(), strict=True))
        return Recommendation(within[row], scores, tuple(self._reasons(within, row)))

    def _is_sound(self, candidate: Candidate, rivals: Population) -> bool:
        """Whitening can hide a gross misfit, but a far closer model of like size shows it up."""
        largest, bar = _NEAR_SIZE * candidate.model.size, self._error(candidate) / _FAR_CLOSER
        return self._is_stable(candidate) and not any(
            rival.model.size <= largest and self._error(rival) < bar and self._is_stable(rival)
            for rival in rivals.candidates
        )

    def _reasons(self, models: Population, row: int) -> list[str]:
        # An objective with arguments, such as a gain, scores a violation, which its label says.
        labels = {each.name: each.label for each in models.aims.ranked if each.recipe}
        stated: dict[bool, list[str]] = {True: [], False: []}
        for goal in models.aims.goals:
            label = labels.get(goal.objective, goal.objective)
            stated[models.meets(goal)[row]].append(f"{label} ≤ {goal.value:g}")
        met, missed = ", ".join(stated[True]), ", ".join(stated[False])
        reasons = [
            f"It has the lowest estimated error on new data of {len(models):,} models, once "
            "complexity, correlated errors and poorly determined numbers are charged for."
        ]
        for i, objective in enumerate(models.aims.objectives):
            closest = int(models.scores[:, i].argmin())
            if objective.follows_error and models.scores[closest, i] < models.scores[row, i]:
                reasons.append(
                    f"The closest fit has {objective.name} {models.scores[closest, i]:.4g} at size "
                    f"{models[closest].size}, against {models.scores[row, i]:.4g} at size "
                    f"{models[row].size}, but the data does not show that its gain would last."
                )
                break
        reasons.append("It stays in range when the inputs are reversed, amplified and shuffled.")
        reasons += [f"It meets {met}."] * bool(met)
        reasons += [f"No stable model also meets {missed} yet."] * bool(missed)
        if outliers := len(self._problem.outliers):
            reasons.append(f"Gross outliers in the output were left out of the choice: {outliers}.")
        return reasons
