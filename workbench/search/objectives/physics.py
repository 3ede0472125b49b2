"""Objectives from what an engineer knows of the plant.

Those that take a range score how far the model lies outside it. So the goal 0 is a constraint,
and a search can tell which of two models that break it comes nearer.
"""

import math
import numbers
from dataclasses import dataclass

import numpy as np

from workbench.arrays import Floats
from workbench.data.columns import unknown_column
from workbench.fitting.problem import Problem
from workbench.judging.outputs import chosen_outputs
from workbench.model import simulation
from workbench.search.objectives.objective import Objective, declare, maker, places
from workbench.search.objectives.trial import Trial

_SIGNS: dict[object, int] = {"+": 1, "positive": 1, 1: 1, "-": -1, "negative": -1, -1: -1}


@dataclass(frozen=True)
class _Range:
    """The values from `low` to `high`. An end that is None is open."""

    low: float | None
    high: float | None

    @classmethod
    def of(cls, what: str, low: float | None, high: float | None) -> "_Range":
        for name, end in (("low", low), ("high", high)):
            if end is not None and (not isinstance(end, numbers.Real) or math.isnan(end)):
                raise ValueError(f"{name} of {what} must be a number, not {end!r}.")
        if (
            low == math.inf
            or high == -math.inf
            or (low is not None and high is not None and low > high)
        ):
            raise ValueError(f"The range of {what} is empty: low is {low}, and high is {high}.")
        low, high = (None if end is None or math.isinf(end) else float(end) for end in (low, high))
        if low is None and high is None:
            raise ValueError(f"Give {what} a range, with low=, high= or both.")
        return cls(low, high)

    def excess(self, values: Floats) -> float:
        """How far the worst of `values` lies outside; NaN if one is NaN."""
        below = 0.0 if self.low is None else self.low - values.min()
        above = 0.0 if self.high is None else values.max() - self.high
        return float(np.max([0.0, below, above])) + 0.0  # never -0

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"at most {self.high:g}" if self.low is None else f"at least {self.low:g}"
        return f"from {self.low:g} to {self.high:g}"


def _check_names(problem: Problem, input: str, output: str | None) -> None:
    if input not in problem.columns:
        raise unknown_column(input, list(problem.columns))
    places(problem, output)


def _named(kind: str, *signals: str | None) -> str:
    given = ", ".join(str(each) for each in signals if each is not None)
    return f"{kind}({given})" if given else kind


def _path(input: str, output: str | None) -> str:
    return input if output is None else f"{input} to {output}"


def _only(output: str | None) -> dict[str, str]:
    return {} if output is None else {"output": output}


@declare("Largest pole")
def stability(trial: Trial) -> float:
    """The size of the largest pole over the operating range; below 1 is stable."""
    return trial.steady_states.radius


@maker
def gain(
    input: str,
    low: float | None = None,
    high: float | None = None,
    *,
    sign: str | None = None,
    output: str | None = None,
) -> Objective:
    """The objective `gain(input)`: how far its steady-state gain leaves a range, at the worst.

    `sign="+"` is short for `low=0`, and `sign="-"` for `high=0`. A model that ignores the input
    meets either; to insist on an effect, give a bound away from zero. Unless an `output` is named,
    the range holds for each.
    """
    what = f"the gain of {input!r}"
    if sign is not None:
        if not isinstance(sign, str | int) or sign not in _SIGNS or (low, high) != (None, None):
            raise ValueError(f"Give {what} either sign='+' or sign='-', or else low= and high=.")
        low, high = (0, None) if _SIGNS[sign] > 0 else (None, 0)
    allowed = _Range.of(what, low, high)

    def measure(trial: Trial) -> float:
        problem, gains = trial.problem, trial.steady_states.gains
        return allowed.excess(gains[:, places(problem, output), problem.columns[input]])

    return Objective(
        _named("gain", input, output),
        f"Gain violation of {_path(input, output)}",
        f"How far the steady-state gain of {_path(input, output)} is from being {allowed}.",
        measure,
        f"{{output}} per unit of {input}",
        ("gain", {"input": input, **vars(allowed), **_only(output)}),
        lambda problem: _check_names(problem, input, output),
    )


@maker
def dead_time(
    input: str,
    low: float | None = None,
    high: float | None = None,
    *,
    unit: str = "samples",
    output: str | None = None,
) -> Objective:
    """The objective `dead_time(input)`: how far the input's smallest lag lies outside a range.

    `unit` is "samples" or "seconds". An input that is not read counts as acting just after the
    largest lag of the search, or the range's end if that is later. Unless an `output` is named, the
    range holds for each.
    """
    allowed = _Range.of(f"the dead time of {input!r}", low, high)
    if unit not in ("samples", "seconds"):
        raise ValueError(f"unit must be 'samples' or 'seconds', not {unit!r}.")

    def step(problem: Problem) -> float:
        return 1.0 if unit == "samples" else problem.data.period or math.nan

    def excess(lag: float, problem: Problem) -> float:
        return round(allowed.excess(np.array([lag * step(problem)])), 9)

    def measure(trial: Trial) -> float:
        problem, lags = trial.problem, trial.model.dead_times
        never = max(problem.max_lag, (allowed.high or 0) / step(problem)) + 1
        names = chosen_outputs(problem.data, output)
        return max(excess(lags[name].get(input, never), problem) for name in names)

    def check(problem: Problem) -> None:
        _check_names(problem, input, output)
        if not problem.data.dynamic:
            raise ValueError("Steady-state data has no dead time.")
        if math.isnan(step(problem)):
            raise ValueError("The data has no sample period, so give the dead time in samples.")
        if all(excess(lag, problem) for lag in range(problem.first_lag, problem.max_lag + 1)):
            raise ValueError(
                f"No lag from {problem.first_lag} to {problem.max_lag} gives {input!r} a dead "
                f"time of {allowed} {unit}. Widen the range, or raise max_lag."
            )

    return Objective(
        _named("dead_time", input, output),
        f"Dead-time violation of {_path(input, output)}",
        f"How far the dead time of {_path(input, output)} is from being {allowed} {unit}.",
        measure,
        unit,
        ("dead_time", {"input": input, **vars(allowed), "unit": unit, **_only(output)}),
        check,
    )


@maker
def bounds(
    low: float | None = None, high: float | None = None, *, output: str | None = None
) -> Objective:
    """The objective `bounds`: how far the output leaves a range, in free run or at steady state.

    Unless an `output` is named, the range holds for each.
    """
    allowed, whose = _Range.of("the output", low, high), output or "the output"

    def measure(trial: Trial) -> float:
        rows, steady = places(trial.problem, output), trial.steady_states
        free_run = np.atleast_2d(trial.free_run)[rows]
        free_run = np.delete(free_run, simulation.warm_rows(trial.problem.records), axis=1)
        return allowed.excess(np.append(free_run, steady.outputs[steady.rests][:, rows]))

    return Objective(
        _named("bounds", output),
        "Bounds violation" + f" of {output}" * (output is not None),
        f"How far {whose} is from being {allowed}, in free run and at steady state.",
        measure,
        "{output}",
        ("bounds", vars(allowed) | _only(output)),
        lambda problem: places(problem, output),
    )
