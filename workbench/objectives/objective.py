"""What an objective is, and how one is found by its name."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.fitting.problem import Problem
from workbench.objectives.trial import Trial

Measure = Callable[[Trial], float]


@dataclass(frozen=True)
class Objective:
    """A figure of a model that a search minimises.

    In `unit`, `{output}` stands for the output's unit. `recipe` holds the name of the function in
    `MAKERS` and the arguments that make this objective again, if it is not in `OBJECTIVES`.
    `check` raises a ValueError for a problem that the objective does not suit.
    """

    name: str
    label: str
    meaning: str
    measure: Measure = field(compare=False, repr=False)
    unit: str = ""
    recipe: tuple[str, Mapping[str, Any]] | None = field(default=None, hash=False, repr=False)
    check: Callable[[Problem], object] = field(default=id, compare=False, repr=False)

    def score(self, trial: Trial) -> float:
        """The figure, or infinity where it is not defined."""
        value = float(self.measure(trial))
        return math.inf if math.isnan(value) else value

    def axis_label(self, output_unit: str = "") -> str:
        """The label, with the unit where it is known."""
        unit = self.unit.replace("{output}", output_unit)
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


def declare(label: str, unit: str = "") -> Callable[[Measure], Measure]:
    """Declare a function as the objective of its name. Its docstring's first line is the meaning."""

    def register(measure: Measure) -> Measure:
        meaning = (measure.__doc__ or "").strip().splitlines()[0]
        OBJECTIVES[measure.__name__] = Objective(measure.__name__, label, meaning, measure, unit)
        return measure

    return register


def from_dict(saved: Mapping[str, Any]) -> Objective:
    """The objective that `Objective.to_dict` wrote."""
    if saved["maker"] is None:
        return OBJECTIVES[saved["name"]]
    return MAKERS[saved["maker"]](**saved["arguments"])


def resolve(wanted: Iterable[str | Objective] | str | Objective) -> tuple[Objective, ...]:
    """Objectives from their names, or a ValueError that lists the names there are."""
    found = []
    for each in [wanted] if isinstance(wanted, str | Objective) else wanted:
        if not isinstance(each, Objective) and not (isinstance(each, str) and each in OBJECTIVES):
            close = difflib.get_close_matches(str(each).lower(), OBJECTIVES, 1)
            raise ValueError(
                f"There is no objective {each!r}. "
                + "".join(f"Did you mean {name!r}? " for name in close)
                + f"The names are: {', '.join(OBJECTIVES)}."
            )
        found.append(each if isinstance(each, Objective) else OBJECTIVES[each])
    return tuple(found)
