"""Where a model comes to rest when its inputs are held, and how it answers small changes there."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.arrays import Flags, Floats
from workbench.caching import cached
from workbench.data.columns import unknown_column
from workbench.fitting.lags import interpolated
from workbench.judging.analysis.settling import NEUTRAL, largest_radius, settle
from workbench.model import simulation
from workbench.model.kernels.program import FEEDBACK, INPUT
from workbench.model.model import Model

_POINTS = 64  # rows of the data that stand for its operating range, and as many blends of them


@dataclass(frozen=True, eq=False)
class SteadyStates:
    """A model at several operating points. Every array has a row for each point.

    Where the output `rests` nowhere, as an integrator's does not, its level is the one that the
    search for a steady state began from. `slopes` holds ∂f/∂node for each node of the program.
    """

    model: Model
    levels: Floats
    rests: Flags
    slopes: Floats

    @property
    def outputs(self) -> Floats:
        """The steady-state output, or NaN where there is none."""
        return np.where(self.rests, self.levels, np.nan)

    @cached
    def feedback(self) -> Floats:
        """∂f/∂y[k-1], ∂f/∂y[k-2] and so on."""
        code = self.model.program.code
        nodes = np.flatnonzero(code[:, 0] == FEEDBACK)
        feedback = np.zeros((len(self.levels), code[nodes, 2].max(initial=0)))
        for node in nodes:
            feedback[:, code[node, 2] - 1] += self.slopes[:, node]
        return feedback

    def gain(self, name: str) -> Floats:
        """The change of the steady-state output for a unit change of the input `name`.

        Where the output never rests, the gain is infinite, with the sign of the way it is driven.
        """
        code = self.model.program.code
        nodes = (code[:, 0] == INPUT) & (code[:, 1] == self.model.columns.get(name, -1))
        slopes = self.slopes[:, nodes]
        with np.errstate(all="ignore"):
            drive, leak = slopes.sum(axis=1), 1.0 - self.feedback.sum(axis=1)
            cancelled = np.abs(drive) <= 1e-12 * np.abs(slopes).sum(axis=1)
            gains = np.where(self.rests & (leak > NEUTRAL), drive / leak, drive * np.inf)
        return np.where(cancelled & np.isfinite(drive), 0.0, gains)

    @property
    def radius(self) -> float:
        """The size of the largest pole at any of the points, the filters' poles included."""
        if not np.isfinite(self.feedback).all():
            return math.inf
        return max(largest_radius(self.feedback), simulation.slowest_decay(self.model))


def steady_states(model: Model, points: Mapping[str, Floats]) -> SteadyStates:
    """`model` at `points`, which hold its inputs, and outputs near which to seek a steady state."""
    near = points[model.output]
    inputs = np.array([points[name] for name in model.inputs]).reshape(-1, len(near))
    known = model.origin.ranges.get(model.output) if model.origin else None
    others = known or simulation.resting_guesses(model)
    starts = np.column_stack([near, np.broadcast_to(others, (len(near), len(others)))])
    return SteadyStates(model, *settle(model.program, np.ascontiguousarray(inputs.T), starts))


def steady_state(model: Model, point: Mapping[str, float]) -> SteadyStates:
    """`model` at a single point."""
    return steady_states(model, {name: np.array([value]) for name, value in point.items()})


def operating_range(names: tuple[str, ...], signals: Floats) -> dict[str, Floats]:
    """Points that cover the data: rows at each signal's extremes, others, and blends of those.

    Unlike the corners of a box, blends keep to the combinations of inputs that the plant has seen.
    """
    count, rng = signals.shape[1], np.random.default_rng(0)
    extremes = [*np.nanargmin(signals, axis=1), *np.nanargmax(signals, axis=1)]
    rows = np.unique([*extremes, *rng.choice(count, min(count, _POINTS), replace=False)])
    seen = signals[:, rows]
    seen[-1] = interpolated(signals[-1], np.array([0, count]))[rows]
    # Each blend lies on the way from one signal's lowest row to its highest.
    spanned = np.arange(_POINTS) % max(len(names) - 1, 1)
    ends = np.searchsorted(rows, extremes).reshape(2, -1)[:, spanned]
    share = (np.arange(_POINTS) + 0.5) / _POINTS
    blends = (1 - share) * seen[:, ends[0]] + share * seen[:, ends[1]]
    return dict(zip(names, np.hstack([seen, blends]), strict=True))


def operating_point(
    model: Model, given: Mapping[str, Any] | None, usual: Mapping[str, float] | None = None
) -> dict[str, float]:
    """A value for each of the model's signals: as `given`, else as `usual`, else mid-range."""
    ranges = model.origin.ranges if model.origin else {}
    point = {model.output: 0.0} | {name: (low + high) / 2 for name, (low, high) in ranges.items()}
    point |= usual or {}
    chosen = {} if given is None else dict(given)
    for name in chosen.keys() - {*point, *model.inputs}:
        if not all(each in chosen for each in model.inputs):  # a whole row may hold other columns
            raise unknown_column(name, [*model.inputs, model.output])
    point |= chosen
    for name in (*model.inputs, model.output):
        if not isinstance(point.get(name), numbers.Real) or not math.isfinite(point[name]):
            raise ValueError(
                f"The operating point needs a number for {name!r}, as in {{{name!r}: 1.5}}."
            )
    return {name: float(point[name]) for name in (*model.inputs, model.output)}
