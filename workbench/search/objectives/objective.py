"""What an objective is, and how one is declared."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ParamSpec

from workbench.fitting.problem import Problem
from workbench.judging.outputs import chosen_outputs
from workbench.search.objectives.trial import Trial

Measure = Callable[[Trial], float]
Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Objective:
    """A figure of a model that a search minimises.

    In `unit`, `{output}` stands for the output's unit. `recipe` holds the name of the function in
    `MAKERS` and the arguments that make this objective again, if it is not in `OBJECTIVES`.
    `check` raises a ValueError for a problem that the objective does not suit. One that
    `follows_error` orders models as the free-run error does, and one that `tests_residuals` is
    of the correlation family. `version` tells apart a user's functions of the same name.
    """

    name: str
    label: str
    meaning: str
    measure: Measure = field(compare=False, repr=False)
    unit: str = ""
    recipe: tuple[str, Mapping[str, Any]] | None = field(default=None, hash=False, repr=False)
    check: Callable[[Problem], object] = field(default=id, compare=False, repr=False)
    follows_error: bool = field(default=False, repr=False)
    tests_residuals: bool = field(default=False, repr=False)
    version: object = field(default=None, repr=False)

    def score(self, trial: Trial) -> float:
        """The figure, or infinity where it is not defined."""
        value = float(self.measure(trial))
        return math.inf if math.isnan(value) else value

    @property
    def output(self) -> str | None:
        """The one output that the objective was made for, whose unit is then meant."""
        return self.recipe[1].get("output") if self.recipe else None

    def output_unit(self, outputs: Sequence[str], units: Mapping[str, str]) -> str:
        """The unit of the output that is meant, or of all the `outputs` if they have the same."""
        found = {units.get(name, "") for name in ([self.output] if self.output else outputs)}
        return found.pop() if len(found) == 1 else ""

    def axis_label(self, output_unit: str = "") -> str:
        """The label, with the unit where it is known."""
        compound = "{output}²" in self.unit and not output_unit.isalpha()
        unit = self.unit.replace("{output}", f"({output_unit})" if compound else output_unit)
        known = unit and (output_unit or "{output}" not in self.unit)
        return f"{self.label} ({unit})" if known else self.label

    def to_dict(self) -> dict[str, Any]:
        """The objective in types that JSON can hold."""
        maker, arguments = self.recipe or (None, {})
        return {"name": self.name, "maker": maker, "arguments": dict(arguments)}


OBJECTIVES: dict[str, Objective] = {}
"""The objectives that take no arguments, by name."""

MAKERS: dict[str, Callable[..., Objective]] = {}
"""The functions that make an objective from arguments, by name."""


def places(problem: Problem, output: str | None) -> list[int]:
    """The place of `output` among the problem's outputs, or else of each of them."""
    return list(chosen_outputs(problem.data, output).values())


def declare(label: str, unit: str = "", **flags: Any) -> Callable[[Measure], Measure]:
    """Declare a function as the objective of its name, which means what its docstring says."""

    def register(measure: Measure) -> Measure:
        meaning = (measure.__doc__ or "").strip().splitlines()[0]
        name = measure.__name__
        OBJECTIVES[name] = Objective(name, label, meaning, measure, unit, **flags)
        return measure

    return register


def maker(make: Callable[Arguments, Objective]) -> Callable[Arguments, Objective]:
    """Let a saved search call `make` again, with the arguments in its objective's `recipe`."""
    MAKERS[make.__name__] = make
    return make


def from_dict(saved: Mapping[str, Any]) -> Objective:
    """The objective that `Objective.to_dict` wrote."""
    if saved["maker"] is None:
        return OBJECTIVES[saved["name"]]
    return MAKERS[saved["maker"]](**saved["arguments"])
