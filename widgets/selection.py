"""A table with the user's choice of roles, and the data sets that follow from that choice."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

import workbench as wb
from widgets.wording import short
from workbench.arrays import Floats
from workbench.caching import cached
from workbench.data.bad_values import varied
from workbench.data.columns import column, names_of, numbers

_STRETCHES = 500
_MOST_TRACES = 60


@dataclass(frozen=True, eq=False)
class Selection:
    """The choices of the Data panel. `locked` is the range of rows to test on, in per cent."""

    table: pd.DataFrame
    title: str
    outputs: tuple[str, ...] = ()
    inputs: tuple[str, ...] | None = None
    dynamic: bool = True
    time: str | None = None
    resample: str | float | None = None
    locked: tuple[int, int] = (80, 100)
    given: tuple[wb.Dataset, wb.Dataset | None] | None = None
    """Data that came ready, for the search and for the test. It holds until a choice changes."""
    guessed: bool = False
    """Whether the output is only a guess, which the first one that is chosen replaces."""

    @classmethod
    def of_table(cls, table: pd.DataFrame, title: str) -> Self:
        """A first guess: the last column of varied numbers is the output, the others inputs."""
        guess = cls(table, title)
        if not guess.columns:
            raise ValueError(f"{title} has no column of numbers.")
        moving = [name for name, values in guess.columns.items() if varied(values)]
        return replace(guess, outputs=((moving or list(guess.columns))[-1],), guessed=True)

    @classmethod
    def of_datasets(cls, data: wb.Dataset, test: wb.Dataset | None, title: str) -> Self:
        """The choices that would give `data`, with `test` after it."""
        pieces = [*data.segments, *(test.segments if test else ())]
        if data.dynamic and pieces[1:]:
            table = pd.concat(pieces, keys=range(len(pieces)), names=["experiment"])
        else:
            table = pd.concat(pieces, ignore_index=not data.dynamic)
        table.attrs = {"units": data.units}
        locked = round(100 * len(data) / len(table)), 100
        roles = data.outputs, data.inputs, data.dynamic, data.time
        return cls(table, title, *roles, locked=locked, given=(data, test))

    def changed(self, **choices: Any) -> Self:
        """This selection with other choices."""
        return replace(self, given=None, **choices)

    def with_role(self, name: str, role: str) -> Self:
        """This selection with the column `name` as "input", "output" or "unused"."""
        inputs = {*self.chosen_inputs, name} - ({name} if role != "input" else set())
        kept = () if role == "output" and (self.guessed or not self.dynamic) else self.outputs
        outputs = {*kept, name} - ({name} if role != "output" else set())
        return self.changed(
            inputs=tuple(n for n in self.columns if n in inputs),
            outputs=tuple(n for n in self.columns if n in outputs),
            guessed=self.guessed and role != "output",
        )

    @cached
    def columns(self) -> dict[str, Floats]:
        """The columns that hold numbers."""
        cells = {name: column(self.table, name) for name in names_of(self.table)}
        found = {name: numbers(each) for name, each in cells.items() if each.dtype.kind not in "mM"}
        return {name: values for name, values in found.items() if not np.isnan(values).all()}

    @cached
    def whole(self) -> wb.Dataset | ValueError:
        """All the usable rows, or what is wrong with the choices."""
        if not self.outputs:
            return ValueError("Mark the column to model as Output.")
        settings: dict[str, Any] = {"time": self.time, "resample": self.resample}
        try:
            return wb.Dataset(
                self.table, self.inputs, self.outputs, dynamic=self.dynamic, **settings
            )
        except ValueError as error:
            return error

    @property
    def chosen_inputs(self) -> tuple[str, ...]:
        """The inputs, which are all that suit until the user has chosen."""
        if self.inputs is not None:
            return self.inputs
        if isinstance(self.whole, wb.Dataset):
            return self.whole.inputs
        return tuple(name for name in self.columns if name not in (*self.outputs, self.time))

    def datasets(self) -> tuple[wb.Dataset, wb.Dataset | None]:
        """The data for the search, and that which is locked away. No lag crosses between them."""
        if self.given:
            return self.given
        if isinstance(whole := self.whole, ValueError):
            raise whole
        start, stop = self.locked
        if start == stop:
            return whole, None
        if stop - start == 100:
            raise ValueError("All rows are locked away. Narrow the range to leave the search some.")
        if stop == 100:
            return whole.split(start / 100)
        if start == 0:
            test, data = whole.split(stop / 100)
            return data, test
        head, after = whole.split(stop / 100)
        before, test = head.split(start / stop)
        rest = [*before.segments, *after.segments]
        roles: dict[str, Any] = {"dynamic": whole.dynamic, "time": whole.time, "units": whole.units}
        return wb.Dataset(rest, whole.inputs, whole.outputs, **roles), test

    def signals(self) -> list[dict[str, Any]]:
        """Each column as the browser shows it, in time order where the data set uses it."""
        columns, units = dict(self.columns), self.table.attrs.get("units", {})
        if isinstance(whole := self.whole, wb.Dataset):
            columns.pop(whole.time or "", None)
            columns |= dict(zip((*whole.inputs, *whole.outputs), whole.signals, strict=True))
        roles = dict.fromkeys(self.chosen_inputs, "input") | dict.fromkeys(self.outputs, "output")
        return [
            {"name": name, "unit": str(units.get(name, "")), "role": roles.get(name, "unused")}
            | _outline(values, traced=place < _MOST_TRACES or name in self.outputs)
            for place, (name, values) in enumerate(columns.items())
        ]

    def span(self) -> list[str]:
        """Labels for the two ends of the traces."""
        if isinstance(whole := self.whole, ValueError):
            return ["row 1", f"row {len(self.table):,}"]
        frame = whole.frame
        clock = frame[whole.time] if whole.time in frame else frame.index.to_series()
        if clock.dtype.kind == "M":
            return [str(clock.iloc[0]), str(clock.iloc[-1])]
        return ["row 1", f"row {len(whole):,}"]


def _outline(values: Floats, traced: bool) -> dict[str, Any]:
    """The range of a signal, and its extremes in each stretch, so that no spike is lost."""
    values = np.where(np.isfinite(values), values, np.nan)
    starts = np.unique(np.linspace(0, len(values), _STRETCHES, endpoint=False).astype(int))
    ends = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    low, high = np.fmin.reduce(ends, axis=None), np.fmax.reduce(ends, axis=None)
    scaled = (ends - low) / ((high - low) or 1.0)
    return {
        "range": f"{short(low)} to {short(high)}",
        "values": scaled.tobytes() if traced else None,
    }
