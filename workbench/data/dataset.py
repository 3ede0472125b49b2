"""The data that a search learns from."""

import copy
import html
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from workbench import limits
from workbench.arrays import Flags, Floats, Ints
from workbench.data import remarks, roles, spans
from workbench.data.aligned import Aligned, Tables, align, experiments
from workbench.data.cleaning import cleaned
from workbench.data.columns import listed, names_of, spelling
from workbench.data.guessing import default_inputs
from workbench.data.historian import by_tag
from workbench.data.packing import pack, unpack
from workbench.data.resampling import Period, resampled

FEWEST_DYNAMIC = 10
FEWEST_STEADY = 6


class Dataset:
    """A copy of a plant's inputs and outputs, checked and cut into unbroken segments.

    Args:
        tables: A DataFrame, or a list of them, one for each experiment.
        inputs: Column names. The default is every other numeric column that may drive the plant.
        output: The column to model, or several. Each may be missing on most rows.
        dynamic: False if each row is a steady state, unrelated to its neighbours.
        time: The column of time stamps or seconds. The default is the index if that holds
            stamps, or else the only column that does.
        resample: A period to average over, in seconds or as text such as '5min'.
        units: A unit for any column, added to those that `read_table` found.
        keep: Ranges of time, each as (first, last). Only their rows are used.
        exclude: Ranges of time whose rows are not used.
        trust: Names and ranges of time in which no value is taken for a bad one; True for all.
        weights: The column that says how much each row's error counts in a fit.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    dynamic: bool
    time: str | None
    units: dict[str, str]
    aligned: Aligned
    trusted: Flags  # The values of `signals` that `trust` covers.
    _times: pd.Index | None  # The column `time` on the usable rows.
    _missing: dict[str, int]
    _status: dict[str, dict[str, int]]  # How often each word stood in place of a number.
    _uncleaned: Any = None  # The same with its bad values.

    def __init__(
        self,
        tables: Tables,
        inputs: str | Iterable[str] | None = None,
        output: str | Iterable[str] | None = None,
        *,
        dynamic: bool = True,
        time: str | None = None,
        resample: Period | None = None,
        units: Mapping[str, str] | None = None,
        keep: spans.Spans = (),
        exclude: spans.Spans = (),
        trust: spans.Trust = False,
        weights: str | None = None,
    ) -> None:
        given, self.dynamic = experiments(tables), bool(dynamic)
        inputs = inputs if inputs is None else _spelt(inputs, [])
        output = _spelt(output, [])
        frames = [by_tag(frame, output, time, dynamic=self.dynamic) for frame in given]
        names = names_of(frames[0])
        self.inputs, self.outputs = _spelt(inputs, names), _spelt(output, names)
        if not self.outputs:
            raise ValueError(f"Name the column to model with output=: {listed(names)}.")
        kind = {"dynamic": self.dynamic, "resampling": resample is not None}
        self.time, left_out = roles.clock_name(frames, time, self._names, **kind), list[str]()
        if inputs is None:
            offered = frames[0].drop(columns=roles.weights_label(frames[0], weights))
            found, left_out = default_inputs(offered, self.outputs, self.time, **kind)
            self.inputs = tuple(found)
        self._check_roles()
        self.units = roles.units_of(frames, [*self._names, *filter(None, [self.time])], units or {})
        self._missing, self._status = {}, {}
        for name in self._names:
            self._missing[name], self._status[name] = roles.checked_column(frames, name)

        if resample is not None:
            frames = [roles.without_weightless(frame, self.outputs, weights) for frame in frames]
            frames = [
                resampled(frame, resample, output=self.outputs, time=self.time, trust=trust)
                for frame in frames
            ]
        if frames[0] is not given[0] or frames[-1] is not given[-1]:
            tables = frames[0] if isinstance(tables, pd.DataFrame) and not frames[1:] else frames
        aligned = align(tables, self.inputs, self.outputs, dynamic=dynamic, time=self.time)
        aligned = spans.restricted(aligned, frames, self.time, keep, exclude, dynamic=dynamic)
        if weights is not None:
            aligned = aligned.weighted(roles.row_weights(frames, weights, aligned))
        notes = dict.fromkeys(note for frame in frames for note in frame.attrs.get("notes", []))
        index = aligned.index.copy(deep=True)
        self.aligned = replace(aligned, index=index, notes=(*notes, *left_out, *aligned.notes))
        self._times = roles.clock_cells(frames, self.time, aligned.rows)
        self.trusted = aligned.usable(spans.trusted(trust, frames, self.time, self._names))
        self._clean()
        self._check_rows()

    @property
    def output(self) -> str:
        """The first of `outputs`."""
        return self.outputs[0]

    @property
    def signals(self) -> Floats:
        """A row for each input and then each output, over the usable rows in time order."""
        return self.aligned.signals

    @property
    def bounds(self) -> Ints:
        """Where each segment starts in `signals`, and where the last one ends."""
        return self.aligned.bounds

    @property
    def period(self) -> float | None:
        """The sample period in seconds, or None for untimed or steady-state data."""
        return self.aligned.period

    @property
    def frame(self) -> pd.DataFrame:
        """The usable rows as one table, in the order of `signals`."""
        frame = pd.DataFrame(self.signals.T, self.aligned.labels, list(self._names), copy=True)
        if self._times is not None and self.time not in frame:
            frame.insert(0, self.time, self._times)
        frame.attrs["units"] = {name: unit for name, unit in self.units.items() if name in frame}
        return frame

    @property
    def segments(self) -> list[pd.DataFrame]:
        """A table for each unbroken stretch of rows."""
        frame = self.frame
        if frame.index.nlevels > 1 and self.dynamic:
            frame = frame.droplevel(0)
        return [frame.iloc[start:stop] for start, stop in pairwise(self.bounds)]

    @property
    def notes(self) -> list[str]:
        """What was handled in the data, in plain sentences."""
        notes = list(self.aligned.notes)
        for name in self._names:
            if words := self._status[name]:
                notes.append(
                    f"Status text in {name!r} is taken as missing: {listed(words, most=5)} "
                    f"({sum(words.values()):,} in all)."
                )
        for name, signal in zip(self.inputs, self.signals, strict=False):
            if signal.min() == signal.max():
                notes.append(f"The input {name!r} is constant, so these rows hide its effect.")
        if self.dynamic:
            notes += remarks.shutdowns(self.aligned, self.inputs)
        notes += filter(None, [self.doubt])
        for name, count in zip(self.outputs, self._counts, strict=True):
            if count < len(self):
                notes.append(
                    f"The output{f' {name!r}' * (len(self.outputs) > 1)} is measured on {count:,} "
                    f"of {len(self):,} rows, and only those are scored."
                )
        return notes

    @property
    def doubt(self) -> str | None:
        """The note that steady states were probably meant, if these rows show no order in time."""
        if not self.dynamic or self.period or not remarks.lacks_order(self.aligned):
            return None
        return (
            "These rows have no clock, and earlier rows say little about the output, so steady "
            "state was probably meant: give dynamic=False."
        )

    def summary(self) -> pd.DataFrame:
        """Give each signal's role, unit and statistics over the usable rows.

        `missing` and, among those, `status text` count cells in the tables as they were given.
        """
        signals = pd.DataFrame(self.signals.T, columns=list(self._names), copy=False)
        return pd.DataFrame(
            {
                "role": ["input"] * len(self.inputs) + ["output"] * len(self.outputs),
                "unit": [self.units.get(name, "") for name in self._names],
                "values": signals.count(),
                "missing": [self._missing[name] for name in self._names],
                "status text": [sum(self._status[name].values()) for name in self._names],
                **{name: signals.agg(name) for name in ["mean", "std", "min", "max"]},
            }
        )

    def split(self, fraction: float) -> tuple[Self, Self]:
        """Give the first `fraction` of the rows and the rest, with no shuffling.

        The bad values of each part are found from that part alone.
        """
        if not 0 < fraction < 1:
            raise ValueError(f"The fraction to split at must be between 0 and 1, not {fraction}.")
        whole: Self = self._uncleaned or self
        cut = round(fraction * len(whole))
        first, rest = whole._part(0, cut), whole._part(cut, len(whole))
        if self._uncleaned is not None:
            first._clean()
            rest._clean()
        try:
            first._check_rows()
        except ValueError as error:
            raise ValueError(f"In the first part of split({fraction}): {error}") from None
        if not rest._counts.all():
            raise ValueError(f"split({fraction}) leaves no measured output in the second part.")
        return first, rest

    def only(self, output: str) -> Self:
        """Give the same rows and inputs with just one of the outputs."""
        if output not in self.outputs:
            raise ValueError(f"{output!r} is not among the outputs: {listed(self.outputs)}.")
        part, others = copy.copy(self), set(self.outputs) - {output}
        part.outputs, part._uncleaned = (output,), None
        part.units = {name: unit for name, unit in self.units.items() if name not in others}
        kept = [self._names.index(name) for name in part._names]
        part.aligned = replace(self.aligned, signals=self.signals[kept], outputs=1)
        part.trusted = self.trusted[kept]
        return part

    def to_dict(self) -> dict[str, Any]:
        """Give the whole data set in types that JSON can hold, exactly."""
        aligned = self.aligned
        usable = pd.DataFrame(self.signals.T, copy=False).rename(columns=str)
        if aligned.rows is not None:
            usable["row"] = aligned.rows
        if self._times is not None:
            usable["time"] = self._times
        if aligned.weights is not None:
            usable["weight"] = aligned.weights
        for row in np.flatnonzero(self.trusted.any(axis=1)):
            usable[f"trusted {row}"] = self.trusted[row]
        return {
            "inputs": list(self.inputs),
            "outputs": list(self.outputs),
            "dynamic": self.dynamic,
            "time": self.time,
            "period": self.period,
            "units": dict(self.units),
            "missing": {name: self._missing[name] for name in self._names},
            "status": {name: dict(self._status[name]) for name in self._names},
            "notes": list(aligned.notes),
            "bounds": self.bounds.tolist(),
            "usable": pack(usable),
            "index": pack(pd.DataFrame({"row": False}, index=aligned.index)),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """Rebuild what `to_dict` gave."""
        data = cls.__new__(cls)
        try:
            data.inputs = tuple(saved["inputs"])
            data.outputs = tuple(saved.get("outputs") or [saved["output"]])
            data.dynamic, data.time = saved["dynamic"], saved["time"]
            data.units, data._status = dict(saved["units"]), dict(saved["status"])
            data._missing = dict(saved["missing"])
            usable, bounds = unpack(saved["usable"]), np.array(saved["bounds"], np.int64)
            data._times = pd.Index(usable["time"]) if "time" in usable else None
            data.aligned = Aligned(
                np.array([usable[str(i)] for i in range(len(data._names))], np.float64),
                bounds,
                saved["period"],
                unpack(saved["index"]).index,
                usable["row"].to_numpy() if "row" in usable else None,
                tuple(saved["notes"]),
                len(data.outputs),
                weights=np.array(usable["weight"], np.float64) if "weight" in usable else None,
            )
            flags = [f"trusted {row}" for row in range(len(data._names))]
            data.trusted = usable.reindex(columns=flags, fill_value=False).to_numpy(bool).T
            # The compiled kernels index by these bounds without checking them.
            if bounds[0] != 0 or bounds[-1] != len(usable) or (np.diff(bounds) <= 0).any():
                raise ValueError("its segments do not match its rows")
        except (LookupError, TypeError, ValueError, OSError) as error:
            raise ValueError(f"The saved data set is damaged: {error}") from error
        return data

    def __len__(self) -> int:
        return int(self.signals.shape[1])

    def __repr__(self) -> str:
        count = len(self.bounds) - 1
        shape = f"in {count:,} segment{'s' * (count > 1)}" if self.dynamic else "at steady state"
        period = f", every {self.period:g} s" if self.period else ""
        inputs = listed(self.inputs) or "its own past"
        return (
            f"Dataset of {listed(self.outputs)} from {inputs}: {len(self):,} rows {shape}{period}"
        )

    def _repr_html_(self) -> str:
        table = self.summary().to_html(float_format="{:.5g}".format, border=0, max_rows=40)
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        # These classes stop Jupyter from typesetting a name that holds dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{html.escape(repr(self))}</b></p>{table}<ul>{notes}</ul></div>"
        )

    @property
    def _names(self) -> tuple[str, ...]:
        return (*self.inputs, *self.outputs)

    @property
    def _counts(self) -> Ints:
        """How often each output is measured."""
        return np.asarray(np.count_nonzero(~np.isnan(self.aligned.measured), axis=1))

    def _clean(self) -> None:
        self._uncleaned = whole = copy.copy(self)
        self.aligned = cleaned(whole.aligned, self._names, self.trusted, dynamic=self.dynamic)
        if len(self) < len(whole):
            places = whole.aligned.series(np.arange(len(whole), dtype=np.float64), "")
            self._follow(self.aligned.values(places).astype(np.int64))

    def _follow(self, rows: Ints | slice) -> None:
        """Keep `rows` of what runs along the signals."""
        self.trusted = self.trusted[:, rows]
        self._times = None if self._times is None else self._times[rows]

    def _part(self, start: int, stop: int) -> Self:
        part, weights = copy.copy(self), self.aligned.weights
        part.units = dict(self.units)
        part.aligned = replace(
            self.aligned,
            signals=self.signals[:, start:stop].copy(),
            bounds=np.unique(self.bounds.clip(start, stop)) - start,
            index=self.aligned.labels[start:stop],
            rows=None,
            weights=None if weights is None else weights[start:stop].copy(),
        )
        part._follow(slice(start, stop))
        return part

    def _check_roles(self) -> None:
        if both := [name for name in self.outputs if name in self.inputs]:
            raise ValueError(
                f"The output {both[0]!r} is also among the inputs; take it out of them. "
                "A dynamic model uses the output's past by itself."
            )
        if twice := [name for name, count in Counter(self._names).items() if count > 1]:
            raise ValueError(f"The column {twice[0]!r} is named twice; each needs its own name.")
        if not self.inputs and not self.dynamic:
            raise ValueError("A steady-state model needs at least one input; name it in inputs=.")
        if len(self.inputs) > limits.COLUMNS:
            raise ValueError(f"There are more inputs than the limit of {limits.COLUMNS:,}.")

    def _check_rows(self) -> None:
        fewest = FEWEST_DYNAMIC if self.dynamic else FEWEST_STEADY
        handled = "".join(f" {note}" for note in self.aligned.notes)
        if len(self) < fewest:
            raise ValueError(
                f"Too few rows: {len(self)} are usable, and a fit needs {fewest}.{handled}"
            )
        for name, signal in zip(self.outputs, self.aligned.measured, strict=True):
            measured = signal[~np.isnan(signal)]
            if len(measured) < fewest:
                raise ValueError(
                    f"Too few measured outputs: {name!r} has a value on {len(measured)} "
                    f"usable rows, and a fit needs {fewest}.{handled}"
                )
            if measured.min() == measured.max():
                raise ValueError(
                    f"The output {name!r} is constant at {measured[0]:g}, so there is "
                    "nothing to model. Use data in which it moves."
                )
        if np.count_nonzero(np.diff(self.bounds) == 1) > len(self) / 2:
            raise ValueError(
                "Most usable rows stand alone, so there are no dynamics to learn. Fill "
                f"the holes with resample=, or fit steady states with dynamic=False.{handled}"
            )


def _spelt(chosen: str | Iterable[str] | None, names: list[str]) -> tuple[str, ...]:
    """Give one name, several or none as the table spells them."""
    if isinstance(chosen, str) or not isinstance(chosen, Iterable):
        chosen = [] if chosen is None else [chosen]
    return tuple(spelling(str(name), names) for name in chosen)
