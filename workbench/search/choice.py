"""Chooses, among the archived models, the one to use on new data."""

import html
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from workbench.fitting.criteria import criterion, effective_count
from workbench.fitting.problem import Problem
from workbench.fitting.stress import StressTest
from workbench.fitting.tuning import Fit, tune
from workbench.model import Model
from workbench.population import Candidate, Population
from workbench.preferences import Goal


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
    """Picks by an information criterion, among models that pass a thorough stress test."""

    def __init__(self, problem: Problem, linear: Model) -> None:
        self._problem = problem
        self._stress = StressTest(problem, problem.assemble(linear.terms), thorough=True)
        self._fit = lru_cache(20_000)(self._errors)
        self._stable = lru_cache(20_000)(self._passes)

    def _errors(self, candidate: Candidate) -> Fit:
        return tune(self._problem.assemble(candidate.model.terms), self._problem.cleaned, 0)

    def _passes(self, candidate: Candidate) -> bool:
        return self._stress.passes(self._problem.assemble(candidate.model.terms))

    def choose(self, archive: Population) -> Recommendation:
        """The recommendation among `archive`, under its goals."""
        if not len(archive):
            raise ValueError("There is no model yet: run the search first.")
        problem = self._problem
        fits = [self._fit(candidate) for candidate in archive.candidates]
        closest = min(fits, key=lambda fit: fit.squares)
        count = effective_count(problem.count, closest.correlation * problem.data.dynamic)
        merits = [
            criterion(max(fit.squares / problem.count, problem.round_off), model, count)
            for fit, model in zip(fits, archive, strict=True)
        ]
        ordered = archive.take(np.argsort(merits, kind="stable"))
        within = ordered.within_goals(self._stable)
        row = next((i for i, each in enumerate(within.candidates) if self._stable(each)), None)
        if row is None:
            raise ValueError(
                "Every model so far blows up on inputs like the data's. Run for longer."
            )
        missed = [goal for goal in archive.aims.goals if not within.meets(goal)[row]]
        reasons = (
            *_about_goals(archive.aims.goals, missed),
            f"Of {len(within)} such models it best balances error against complexity, with the "
            f"{problem.count:,} scored rows worth about {count:,.0f} independent ones.",
            "It stays in range when the inputs are reversed, amplified and shuffled.",
        )
        scores = dict(zip(archive.aims.names, within.scores[row].tolist(), strict=True))
        return Recommendation(within[row], scores, reasons)


def _about_goals(goals: tuple[Goal, ...], missed: list[Goal]) -> list[str]:
    met = ", ".join(str(goal) for goal in goals if goal not in missed)
    unmet = ", ".join(map(str, missed))
    return [f"It meets {met}."] * bool(met) + [f"No stable model also meets {unmet} yet."] * bool(
        unmet
    )
