"""Each input's effect on each output, with how well the data gives it."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.data import Dataset, Tables
from workbench.fitting.feedback import Loop, loops
from workbench.judging.analysis import operating
from workbench.judging.analysis.figures import FIGURES, SmallSteps
from workbench.judging.analysis.intervals import Opinion, interval
from workbench.judging.analysis.operating import Point
from workbench.judging.analysis.opinions import Opinions, is_one
from workbench.judging.analysis.responses import surroundings
from workbench.judging.analysis.runs import by_output
from workbench.judging.outputs import chosen_outputs
from workbench.judging.residuals.testing import offered_data
from workbench.model.model import Model


def gains(
    model: Model, data: Tables | Dataset, operating_point: Point = None, output: str | None = None
) -> pd.DataFrame:
    """Each input's steady-state `gain` at the operating point, which is by default the data's mean.

    `lowest` and `highest` are over the data's operating range, as the objective `gain` takes it.
    `gain low` and `gain high` are a 95% interval, which is infinite where the data sets no bound.
    A dynamic model adds each input's `dead time`: its smallest lag or delay, in samples. It also
    adds the `time constant` and `delay` of a small step, each with its interval, in seconds if the
    data is timed. With several outputs, the rows are by output and input.
    """
    model, point, _ = surroundings(model, data, operating_point)
    aligned, own = model.align(data), (*model.inputs, *model.outputs)
    offered = zip(data.inputs, data.signals, strict=False) if isinstance(data, Dataset) else ()
    signals = {name: values for name, values in offered if name not in model.outputs}
    signals |= dict(zip(own, aligned.signals, strict=True))
    covering = operating.operating_range(replace(aligned, signals=np.array([*signals.values()])))
    points = {
        name: np.append(here := point.get(name, np.nan), np.where(np.isnan(row), here, row))
        for name, row in zip(signals, covering, strict=True)
    }
    found, tables = operating.steady_states(model, points).gains, {}
    outputs = chosen_outputs(model, output)
    with np.errstate(all="ignore"):
        doubts = _Doubts(model, data, operating_point)
        intervals = {name: doubts.table(name).drop(columns="gain") for name in outputs}
    names = [*model.inputs, *(name for name in doubts.inputs if name in signals.keys() - own)]
    for name, place in outputs.items():
        gain = np.pad(found[:, place], ((0, 0), (0, len(names) - len(model.inputs))))
        columns = {"gain": gain[0], "lowest": np.fmin.reduce(gain), "highest": np.fmax.reduce(gain)}
        table = pd.DataFrame(columns, pd.Index(names, name="input"))
        if model.dynamic:
            table["dead time"] = pd.Series(
                model.dead_times[name], dtype=None if model.dead_times[name] else float
            )
        tables[name] = table.join(intervals[name])
    return by_output(tables, "index")


def misread(model: Model, loop: Loop) -> bool:
    """Whether the data cannot give the plant of a loop, or the model holds its controller."""
    at_once = loop.at_once and model.dead_times.get(loop.output, {}).get(loop.input) == 0
    at_once = at_once and not model.integrates
    return not loop.moved or at_once or not set(loop.setpoints).isdisjoint(model.inputs)


def misread_inputs(model: Model, data: Dataset) -> set[str]:
    """The inputs and setpoints of the loops that are `misread`."""
    found = [loop for loop in loops(data) if misread(model, loop)]
    return {name for loop in found for name in (loop.input, *loop.setpoints)}


class _Doubts:
    """The opinions on a model's figures. There are none if its errors cannot be worked out.

    `inputs` has the model's own, and all others of the data that are not just setpoints.
    """

    def __init__(self, model: Model, data: Tables | Dataset, given: Point) -> None:
        if not isinstance(data, Dataset) and model.align(data).steps is None:
            with suppress(ValueError):
                data = offered_data(model, data)
        self._model, point, _ = surroundings(model, data, given)
        aligned, steps = model.align(data), SmallSteps(self._model, point)
        found = loops(data) if isinstance(data, Dataset) else ()
        offered = zip(data.inputs, data.signals, strict=False) if isinstance(data, Dataset) else ()
        aside = {*model.defined, *(name for loop in found for name in loop.setpoints)}
        self.inputs: dict[str, Floats] = dict(zip(model.inputs, aligned.inputs, strict=True))
        self.inputs |= {name: values for name, values in offered if name not in aside}
        self._looped = misread_inputs(model, data) if isinstance(data, Dataset) else set()
        self._measured = dict(zip(model.outputs, aligned.measured, strict=True))
        self._figures = dict(zip(model.outputs, steps.answer.figures, strict=True))
        self._own: Opinions | None = None
        self._rivals: list[tuple[Opinions, float]] = []
        with suppress(ValueError):
            self._own = Opinions(self._model, aligned, steps)
        for text, odds in model.origin.rivals if model.origin and self._own else ():
            with suppress(ValueError):
                rival = Model.parse(text)
                shared = {n: point[n] for n in (*rival.inputs, *rival.outputs) if n in point}
                rival, near, _ = surroundings(rival, data, shared)
                opinions = Opinions(rival, rival.align(data), SmallSteps(rival, near))
                self._rivals.append((opinions, odds))

    def _opinions(self, output: str) -> dict[str, list[Opinion]]:
        """All the opinions on each input of which the data says anything."""
        moving = {name: values for name, values in self.inputs.items() if np.ptp(values)}
        found = {}
        if self._own and moving:
            for name, (*own, wide) in self._own.doubting(output, moving).items():
                shared = [each._replace(weight=1 / len(own)) for each in own]
                for rival, odds in self._rivals:
                    if (each := rival.own(output, name)) and not is_one(each.figures[0]):
                        shared.append(each._replace(weight=odds))
                total = sum(each.weight for each in shared)
                found[name] = [*shared, wide._replace(weight=wide.weight * total)]
        return {name: each for name, each in found.items() if name not in self._looped}

    def table(self, output: str) -> pd.DataFrame:
        """Each input's figures for one output, and their intervals."""
        model, judged = self._model, self._own and not np.isnan(self._measured[output]).all()
        known = dict(zip(model.inputs, self._figures[output], strict=True))
        opinions, columns = self._opinions(output) if judged else {}, dict[str, Floats]()
        for n, figure in enumerate(FIGURES[: None if model.dynamic else 1]):
            values = {name: known.get(name, (0.0, math.nan, math.nan))[n] for name in self.inputs}
            rows = [
                (value, *interval(opinions.get(name, []), n, value))
                for name, value in values.items()
            ]
            table = np.reshape(rows, (-1, 3)) * (1 if judged else [1, math.nan, math.nan])
            table = table.clip(0) * (model.period or 1.0) if n else table
            columns |= dict(zip((figure, f"{figure} low", f"{figure} high"), table.T, strict=True))
        return pd.DataFrame(columns, [*self.inputs])
