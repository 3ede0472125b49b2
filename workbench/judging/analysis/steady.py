"""Where a model comes to rest when its inputs are held, and how it answers small changes there."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.arrays import Floats
from workbench.data import Aligned
from workbench.data.columns import unknown_column
from workbench.fitting.lags import interpolated
from workbench.model.model import Model
from workbench.model.steady import SteadyStates

_POINTS = 64  # rows of the data that stand for its operating range, and as many blends of them


def steady_states(model: Model, points: Floats) -> SteadyStates:
    """The plant at `points`, [signal, point]: its inputs, and outputs near which to seek rest."""
    program, inputs = model.lowerings.plant.usual().program, len(model.inputs)
    return SteadyStates.of(program, points[:inputs], points[inputs:].T)


def steady_state(model: Model, point: Mapping[str, float]) -> SteadyStates:
    """The plant at a single point."""
    return steady_states(
        model, np.array([[point[name]] for name in (*model.inputs, *model.outputs)])
    )


def operating_range(aligned: Aligned) -> Floats:
    """Points that cover the data: rows at each signal's extremes, others, and blends of those.

    Unlike the corners of a box, blends keep to the combinations of inputs that the plant has seen.
    They are indexed [signal, point], and an output that is never measured is NaN.
    """
    signals, rng = aligned.signals, np.random.default_rng(0)
    count, known = signals.shape[1], np.flatnonzero(~np.isnan(signals).all(axis=1))
    extremes = [int(way(signals[row])) for way in (np.nanargmin, np.nanargmax) for row in known]
    rows = np.unique([*extremes, *rng.choice(count, min(count, _POINTS), replace=False)])
    seen = signals[:, rows]
    for row in known[len(aligned.inputs) :]:
        seen[row] = interpolated(signals[row], np.array([0, count]))[rows]
    # Each blend lies on the way from one signal's lowest row to its highest.
    spanned = np.arange(_POINTS) % max(len(aligned.inputs), 1)
    ends = np.searchsorted(rows, extremes).reshape(2, -1)[:, spanned]
    share = (np.arange(_POINTS) + 0.5) / _POINTS
    blends = (1 - share) * seen[:, ends[0]] + share * seen[:, ends[1]]
    return np.hstack([seen, blends])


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
