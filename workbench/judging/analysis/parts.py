"""The parts that a search found, over the range that the data visited."""

from contextlib import suppress

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data import Dataset, Tables
from workbench.data.columns import listed
from workbench.judging.analysis.runs import free_run, timed
from workbench.judging.analysis.uncertainty import Certainty
from workbench.model.expression.nodes import Call, Signal
from workbench.model.functions import traced, visited
from workbench.model.model import Model
from workbench.model.system import System

_POINTS, _NUDGE, _DEVIATIONS = 200, 1e-6, 1.96


def arguments(model: Model, data: Tables | Dataset, part: str) -> dict[str, Floats]:
    """The values that each argument of a found part takes along the free run."""
    if part not in model.parts:
        raise ValueError(f"{part!r} is none of the parts that were found: {listed(model.parts)}.")
    aligned = free_run(model, data).aligned
    return visited(timed(model, aligned), part, model.along(aligned))


def only_parts(model: Model) -> list[str]:
    """The names of the parts that were found, or a ValueError if there are none."""
    if not model.parts:
        raise ValueError(
            "The model has no found parts: those come from Search(data, template=...)."
        )
    return [*model.parts]


def part_curve(
    model: Model, data: Tables | Dataset, part: str | None = None, argument: str | None = None
) -> pd.DataFrame:
    """A found part's `value` across the range of one argument, and its 95% band: `low` and `high`.

    By default that is the first part and its first argument. Any other stands at its median. The
    band allows for the errors of the numbers and, in a recommended model, for its near equals.
    """
    part = part or only_parts(model)[0]
    values = arguments(model, data, part)
    if (argument := argument or next(iter(values))) not in values:
        raise ValueError(f"{argument!r} is none of the arguments of {part!r}: {listed(values)}.")
    grid = np.linspace(values[argument].min(), values[argument].max(), _POINTS)
    columns = {name: np.full(_POINTS, np.median(each)) for name, each in values.items()}

    def curve(system: System) -> Floats:
        return traced(system, Call(part, tuple(map(Signal, columns))), columns | {argument: grid})

    middle, variances = curve(model), np.zeros(_POINTS)
    if model.parameters:
        certainty = Certainty(model, data)
        own = {n.name: n.value for n in model.numbered().numbers}
        steps = {name: _NUDGE * (abs(own[name]) or _NUDGE) for name in certainty.names}
        slopes = [
            (curve(model.with_values({n: own[n] + h})) - middle) / h for n, h in steps.items()
        ]
        gradients, fit = np.reshape(slopes, (-1, _POINTS)).T, certainty.fit
        variances = np.einsum("ij,jk,ik->i", gradients, fit.covariance, gradients).clip(0)
        variances[fit.is_loose(gradients)] = np.inf
    rivals = model.origin.rivals if model.origin else ()
    for text, odds in rivals:
        with suppress(ValueError):
            gap = np.nan_to_num(curve(Model.parse(text)) - middle)
            variances = variances + odds * gap**2 / (1 + sum(each for _, each in rivals))
    reach = _DEVIATIONS * np.sqrt(variances)
    table = {"value": middle, "low": middle - reach, "high": middle + reach}
    return pd.DataFrame(table, pd.Index(grid, name=argument))
