"""The one model type: an equation that simulates, predicts, and can be saved and exported."""

import math
import numbers
import zlib
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from workbench import simulation, storage
from workbench.arrays import Floats
from workbench.caching import cached
from workbench.data import Aligned, Dataset, Tables, align
from workbench.data.columns import listed
from workbench.equation import Equation
from workbench.expression.nodes import from_json, to_json
from workbench.kernels.program import Program, Records, assemble

_PERIOD_TOLERANCE = 0.02


class DivergenceError(ValueError):
    """A simulation ran away, or left the domain of one of its functions."""


@dataclass(frozen=True)
class Origin:
    """What a model knows of the data and the search that it came from.

    `ranges` has each signal's lowest and highest value there, and `time` names the clock's column.
    `objectives` are the names of those that were ranked.
    """

    fingerprint: int
    ranges: dict[str, tuple[float, float]]
    units: dict[str, str]
    time: str | None
    warmup: int
    max_lag: int
    objectives: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: Dataset, warmup: int, max_lag: int) -> Self:
        """The origin of models that are fitted to `data`."""
        lows, highs = np.nanmin(data.signals, 1).tolist(), np.nanmax(data.signals, 1).tolist()
        ranges = dict(zip((*data.inputs, data.output), zip(lows, highs, strict=True), strict=True))
        return cls(
            zlib.crc32(data.signals[-1].data), ranges, data.units, data.time, warmup, max_lag
        )

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The origin that `dataclasses.asdict` wrote."""
        ranges = {name: (float(low), float(high)) for name, (low, high) in saved["ranges"].items()}
        return cls(**saved | {"ranges": ranges, "objectives": tuple(saved["objectives"])})

    def trained_on(self, data: Dataset) -> bool:
        """Whether `data` holds the very outputs that the model was fitted to."""
        return zlib.crc32(data.signals[-1].data) == self.fingerprint


@dataclass(frozen=True, repr=False)
class Model(Equation):
    """An equation that runs on tables, whose columns it matches by name.

    Wherever a table is taken, so is a list of them (one an experiment) or a `Dataset`.
    """

    origin: Origin | None = field(default=None, compare=False)

    def simulate(self, table: Tables | Dataset, warmup: int | None = None) -> "pd.Series[float]":
        """The free run from the inputs alone, on the table's index.

        The first `warmup` measured outputs of each segment set the start, and come back as
        measured; no later one is read. The default is the largest lag, and at least 1. With no
        measured output, the run starts from the steady state of the first inputs. A run that
        diverges raises a `DivergenceError` that names the row.
        """
        aligned = self.align(table)
        return aligned.series(self._checked_run(aligned, warmup, None), self.output)

    def predict(
        self, table: Tables | Dataset, horizon: int = 1, warmup: int = 1
    ) -> "pd.Series[float]":
        """Each row's output as predicted from the outputs measured up to `horizon` rows earlier.

        The first `warmup` rows of each segment come back as measured. A steady-state model needs
        no outputs, and this is the same as `simulate`.
        """
        aligned = self.align(table)
        return aligned.series(self._checked_run(aligned, warmup, horizon), self.output)

    def residuals(
        self, data: Tables | Dataset, warmup: int | None = None, horizon: int | None = None
    ) -> Floats:
        """Measured minus modelled output on the usable rows, and NaN where that is not scored.

        They are of the free run unless `horizon` is given. The warm-up is by default that of the
        model's search, and lasts until an output has been measured.
        """
        aligned = self.align(data)
        if warmup is None and self.origin:
            warmup = self.origin.warmup
        errors: Floats = aligned.signals[-1] - self._checked_run(aligned, warmup, horizon, True)
        errors[simulation.warm_rows(self._warmed(aligned, warmup, wait=True))] = np.nan
        if np.isnan(errors).all():
            raise ValueError(f"No measured {self.output!r} follows the warm-up, so none is scored.")
        return errors

    def rmse(
        self, data: Tables | Dataset, warmup: int | None = None, horizon: int | None = None
    ) -> float:
        """The root mean square of `residuals`, in the output's unit."""
        return math.sqrt(np.nanmean(self.residuals(data, warmup, horizon) ** 2))

    def save(self, path: storage.FilePath) -> None:
        """Write the model to a JSON file that `workbench.load` reads."""
        storage.write(path, "model", self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The model in types that JSON can hold, exactly."""
        return {
            "output": self.output,
            "terms": [to_json(term) for term in self.terms],
            "dynamic": self.dynamic,
            "period": self.period,
            "origin": self.origin and asdict(self.origin),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The model that `to_dict` wrote."""
        terms = tuple(from_json(term) for term in saved["terms"])
        origin = saved["origin"] and Origin.from_dict(saved["origin"])
        return cls(str(saved["output"]), terms, saved["dynamic"], saved["period"], origin).checked()

    @cached
    def columns(self) -> dict[str, int]:
        """The row of each input in the signals that `align` gives."""
        return {name: row for row, name in enumerate(self.inputs)}

    @cached
    def program(self) -> Program:
        """The equation as the kernels take it, for the signals that `align` gives."""
        return assemble(self.terms, self.columns)

    def align(self, table: Tables | Dataset) -> Aligned:
        """This model's signals in `table`, which must be sampled at the model's period."""
        if isinstance(table, Dataset):
            names = [*table.inputs, table.output]
            if missing := [name for name in (*self.inputs, self.output) if name not in names]:
                raise ValueError(
                    f"The model needs {listed(missing)}; the data has {listed(names)}."
                )
            if self.dynamic and not table.dynamic:
                raise ValueError("The model is dynamic, but the data is of steady states.")
            rows = [names.index(name) for name in (*self.inputs, self.output)]
            found = table.aligned
            aligned = Aligned(
                found.signals[rows], found.bounds, found.period, found.index, found.rows
            )
        else:
            time = self.origin and self.origin.time
            aligned = align(table, self.inputs, self.output, dynamic=self.dynamic, time=time)
        if (
            self.period
            and aligned.period
            and abs(aligned.period / self.period - 1) > _PERIOD_TOLERANCE
        ):
            raise ValueError(
                f"The model steps every {self.period:g} s, but the data is sampled every "
                f"{aligned.period:g} s. Resample it: Dataset(..., resample={self.period:g})."
            )
        return aligned

    def _warmed(self, aligned: Aligned, warmup: int | None, wait: bool) -> Records:
        samples = max(self.max_lag, 1) if warmup is None else whole_number("warmup", warmup, 0)
        return simulation.warmed(
            aligned.signals, aligned.bounds, samples * self.dynamic, wait=wait and self.dynamic
        )

    def _checked_run(
        self, aligned: Aligned, warmup: int | None, horizon: int | None, wait: bool = False
    ) -> Floats:
        if not aligned.signals.shape[1]:
            return np.empty(0)
        records = self._warmed(aligned, warmup, wait)
        unknown = np.isnan(records.initial)
        if unknown.any() and any(name == self.output for name, _ in self.signals):
            first_inputs = aligned.signals[:-1, aligned.bounds[:-1][unknown]]
            records.initial[unknown] = simulation.resting_outputs(self, self.columns, first_inputs)
            unscored = (records.segments[:, 1] == records.segments[:, 2]) & wait
            records.initial[unknown & unscored] = 0.0
            if (lost := np.isnan(records.initial)).any():
                raise ValueError(
                    "The model has no steady state for the inputs of row "
                    f"{aligned.labels[aligned.bounds[lost.argmax()]]}. Give it a measured "
                    f"{self.output!r} to start from, within a warm-up of at least one row."
                )
        if horizon is None or not whole_number("horizon", horizon, 1) * self.dynamic:
            values = simulation.free_run(self.program, records)
        else:
            values = simulation.steps_ahead(self, self.columns, records, horizon)
        if (row := simulation.first_divergence(self.program, records, values)) is not None:
            raise DivergenceError(
                f"The model diverges at row {aligned.labels[row]}, where it gives "
                f"{values[row]:.3g}: it is unstable or undefined for these inputs."
            )
        return values


def whole_number(name: str, value: object, least: int, most: float = math.inf) -> int:
    """The argument `name` as an int, or a ValueError if it is not one in range."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f"from {least}" + (f" to {most:,}" if most < math.inf else "")
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)
