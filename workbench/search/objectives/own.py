"""A user's own objectives, and the way from whatever a user lists to objectives."""

import difflib
import inspect
import re
from collections.abc import Callable, Iterable

from workbench.data import Dataset
from workbench.model.model import DivergenceError, Model
from workbench.search.objectives.objective import MAKERS, OBJECTIVES, Measure, Objective, maker
from workbench.search.objectives.trial import Trial

Function = Callable[[Model, Dataset], float]
Wanted = str | Objective | Function
"""An objective, its name, or a function of (model, data)."""


def custom(
    function: Function, *, name: str | None = None, label: str | None = None, unit: str = ""
) -> Objective:
    """The objective that minimises `function(model, data)`, under the function's name by default.

    The function may be called from several threads at once. A model that diverges in it, or for
    which it gives NaN, scores infinity. The first line of its docstring is the meaning.
    """
    name = name or getattr(function, "__name__", None)
    if not callable(function) or not isinstance(name, str):
        raise ValueError(
            f"{function!r} is not a named function. Use custom(function, name='my_objective')."
        )
    if name in OBJECTIVES:
        raise ValueError(
            f"The name {name!r} belongs to a built-in objective. Rename your function, or use "
            "custom(function, name=...)."
        )

    def measure(trial: Trial) -> float:
        try:
            return float(function(trial.model, trial.problem.data))
        except DivergenceError:
            return float("inf")
        except Exception as error:
            raise ValueError(
                f"The objective {name!r} failed on {trial.model!r}, with {type(error).__name__}: "
                f"{error}. It must take (model, data) and return a number. Mend it, and pass it to "
                "set_objectives; the search has lost nothing."
            ) from error

    written = inspect.getdoc(function) if inspect.isroutine(function) else None
    meaning = (written or "Your own function of the model and the data.").splitlines()[0]
    # Each wrapping is a new version, as the function, or what it reads, may have changed.
    return _described(name, str(label or name), meaning, str(unit), measure, version=measure)


@maker
def unsupplied(name: str, label: str, meaning: str, unit: str) -> Objective:
    """What a saved search keeps of a user's objective: all but its code."""

    def measure(_: Trial) -> float:
        raise ValueError(
            f"The objective {name!r} is your own function, and a saved search holds no code. "
            f"Supply it again: workbench.load(path, objectives=[{name}]). Or go on without it, "
            "through set_objectives."
        )

    return _described(name, label, meaning, unit, measure, version=None)


def _described(
    name: str, label: str, meaning: str, unit: str, measure: Measure, version: object
) -> Objective:
    recipe = "unsupplied", {"name": name, "label": label, "meaning": meaning, "unit": unit}
    return Objective(name, label, meaning, measure, unit, recipe, version=version)


def resolve(wanted: Iterable[Wanted] | Wanted) -> tuple[Objective, ...]:
    """Objectives from names and functions, or a ValueError that lists the names there are."""
    listed = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    return tuple(map(_resolved, listed))


def _resolved(wanted: Wanted) -> Objective:
    if isinstance(wanted, Objective):
        return wanted
    if isinstance(wanted, str) and wanted in OBJECTIVES:
        return OBJECTIVES[wanted]
    name = getattr(wanted, "__name__", wanted)
    if isinstance(name, str) and name in MAKERS and wanted in (name, MAKERS[name]):
        raise ValueError(f"{name} takes arguments: list workbench.objectives.{name}(...).")
    if callable(wanted):
        return custom(wanted)
    if found := re.fullmatch(r"rmse\((.+)\)|k_step\(([0-9]{1,9})\)", str(wanted)):
        return MAKERS["rmse"](found[1]) if found[1] else MAKERS["k_step"](int(found[2]))
    close = difflib.get_close_matches(str(wanted).lower(), OBJECTIVES, 1)
    raise ValueError(
        f"There is no objective {wanted!r}. "
        + "".join(f"Did you mean {name!r}? " for name in close)
        + f"The names are: {', '.join(OBJECTIVES)}."
    )
