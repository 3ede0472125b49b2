"""The chosen model, with what can be said for and against it."""

import html
from dataclasses import dataclass

from workbench.arrays import Floats
from workbench.caching import cached
from workbench.fitting.problem import Problem
from workbench.model.model import Model
from workbench.search.population import Population


def recommended(
    problem: Problem, linear: Model, models: Population, row: int, odds: Floats
) -> "Recommendation":
    """The recommendation of `models[row]`, with the `linear` model as a yardstick.

    `odds` holds each model's posterior weight over that of the chosen one, and 0 if it is unfit.
    """
    scores = dict(zip(models.aims.names, models.scores[row].tolist(), strict=True))
    return Recommendation(models[row], scores, problem, linear, models, row, odds)


@dataclass(frozen=True, eq=False)
class Recommendation:
    """A model, its `scores` on the search's objectives, and the `reasons` for choosing it."""

    model: Model
    scores: dict[str, float]
    _problem: Problem
    _linear: Model
    _models: Population
    _row: int
    _odds: Floats

    def __repr__(self) -> str:
        return "\n".join([repr(self.model), *self.reasons])

    def _repr_html_(self) -> str:
        reasons = "".join(f"<li>{html.escape(reason)}</li>" for reason in self.reasons)
        equation = html.escape(self.model._repr_latex_())
        return f'<div>{equation}</div><ul class="tex2jax_ignore mathjax_ignore">{reasons}</ul>'

    @cached
    def reasons(self) -> tuple[str, ...]:
        """What the data says of the model, in plain sentences."""
        models, row = self._models, self._row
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
        return tuple(reasons)
