"""The points at which a model is held, and its steady states there."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.arrays import Floats
from workbench.data import Aligned
from workbench.data.columns import unknown_column
from workbench.fitting.lags import interpolated
from workbench.model.model import Model
from workbench.model.running import Lowered
from workbench.model.steady import SteadyStates

Point = Mapping[str, Any] | None

_POINTS = 64  # rows of the data that stand for its operating range, and as many blends of them


def plant_near(model: Model, points: Mapping[str, Any]) -> Lowered:
    """The plant's step, integrated finely enough for the inputs' ranges and for these values."""
    if model.integrates:
        seen = {n: np.append(points[n], model.ranges.get(n, ())) for n in model.inputs}
        ranges = {
            n: (v.min(), v.max() + 0.1 * abs(v[0]) * (not np.ptp(v))) for n, v in seen.items()
        }
        if ranges.items() - model.ranges.items():
            model = replace(model, ranges={**model.ranges, **ranges})
    return model.lowerings.plant.usual()


def steady_states(
    model: Model, points: Mapping[str, Any], plant: Lowered | None = None
) -> SteadyStates:
    """The plant at `points`: a value or an array for each input, and outputs near which to rest."""
    names, count = (*model.inputs, *model.outputs), len(model.inputs)
    rows = np.vstack(np.broadcast_arrays(*(points.get(name, np.nan) for name in names)))
    program = (plant or plant_near(model, points)).program
    return SteadyStates.of(program, rows[:count], rows[count:].T)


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
    model: Model, given: Point, usual: Mapping[str, float] | None = None
) -> dict[str, float]:
    """Each input, and any output that is known: as `given`, else as `usual`, else mid-range."""
    names, chosen = [*model.inputs, *model.outputs], {} if given is None else dict(given)
    point = {name: (low + high) / 2 for name, (low, high) in model.ranges.items()}
    for name in chosen.keys() - {*names, *point.keys() - model.hidden}:
        if name in model.hidden or not chosen.keys() >= {*model.inputs}:  # a row has other columns
            raise unknown_column(name, names)
    point |= {**(usual or {}), **chosen}
    names = [name for name in names if name in point or name in model.inputs]
    for name in names:
        if not isinstance(point.get(name), numbers.Real) or not math.isfinite(point[name]):
            raise ValueError(
                f"The operating point needs a number for {name!r}, as in {{{name!r}: 1.5}}."
            )
    return {name: float(point[name]) for name in names}
