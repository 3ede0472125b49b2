"""The one model type: an equation that simulates, predicts, and can be saved and exported."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from workbench import storage
from workbench.arrays import Floats
from workbench.caching import cached
from workbench.checks import whole_number
from workbench.data import Aligned, Dataset, Tables
from workbench.data.columns import listed
from workbench.data.new_data import adapted, align_new
from workbench.data.spans import Trust
from workbench.model import simulation
from workbench.model.divergence import first_divergence
from workbench.model.equation import Equation
from workbench.model.expression.nodes import from_json, to_json
from workbench.model.kernels.program import Program, Records, assemble
from workbench.model.origin import Origin

Data: TypeAlias = Tables | Dataset | Aligned


class DivergenceError(ValueError):
    """A simulation ran away, or left the domain of one of its functions."""


@dataclass(frozen=True, repr=False)
class Model(Equation):
    """An equation that runs on tables, whose columns it matches by name.

    Wherever a table is taken, so is a list of them (one an experiment), a `Dataset`, or what this
    model's `align` gave.
    """

    origin: Origin | None = field(default=None, compare=False)

    def simulate(self, table: Data, warmup: int | None = None) -> "pd.Series[float]":
        """The free run from the inputs alone, on the table's index.

        The first `warmup` measured outputs of each segment set the start, and come back as
        measured; no later one is read. The default is the largest lag, and at least 1. With no
        measured output, the run starts from the steady state of the first inputs. A run that
        diverges raises a `DivergenceError` that names the row.
        """
        return self._series(table, warmup, None)

    def predict(self, table: Data, horizon: int = 1, warmup: int = 1) -> "pd.Series[float]":
        """Each row's output as predicted from the outputs measured up to `horizon` rows earlier.

        The first `warmup` rows of each segment are always known, and come back as measured. A
        steady-state model needs no outputs, and this is the same as `simulate`.
        """
        return self._series(table, warmup, horizon)

    def residuals(
        self, data: Data, warmup: int | None = None, horizon: int | None = None
    ) -> Floats:
        """Measured minus modelled output on the usable rows, and NaN where that is not scored.

        They are of the free run unless `horizon` is given. The warm-up is by default that of the
        model's search, and lasts until an output has been measured.
        """
        aligned = self.align(data)
        if warmup is None and self.origin:
            warmup = self.origin.warmup
        errors, measured = np.empty(0), aligned.signals[-1]
        if not np.isnan(measured).all():
            records = self._started(aligned, warmup, wait=self.dynamic)
            errors = measured - self._run(aligned, records, horizon)
            errors[simulation.warm_rows(records)] = np.nan
        if np.isnan(errors).all():
            raise ValueError(f"No measured {self.output!r} follows the warm-up, so none is scored.")
        return errors

    def rmse(self, data: Data, warmup: int | None = None, horizon: int | None = None) -> float:
        """The root mean square of `residuals`, in the output's unit."""
        return simulation.root_mean_square(self.residuals(data, warmup, horizon))

    def export(self, target: str) -> str:
        """Standalone source text in one of `export.TARGETS`, such as "python", "c" or "st"."""
        from workbench.export import Subject, export

        known = self.origin
        subject = Subject(self, known.units, known.ranges, known.time) if known else Subject(self)
        return export(subject, target)

    def to_sympy(self) -> Any:
        """The right-hand side as a SymPy expression, in symbols such as `u[k-1]`."""
        from workbench.export.symbolic import to_sympy

        return to_sympy(self)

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
        output, dynamic = str(saved["output"]), bool(saved["dynamic"])
        return cls(output, terms, dynamic, saved["period"], origin or None).checked()

    @cached
    def columns(self) -> dict[str, int]:
        """The row of each input in the signals that `align` gives."""
        return {name: row for row, name in enumerate(self.inputs)}

    @cached
    def program(self) -> Program:
        """The equation as the kernels take it, for the signals that `align` gives."""
        return assemble(self.terms, self.columns)

    def align(
        self, table: Data, time: str | None = None, *, trust: Trust = False, scored: bool = True
    ) -> Aligned:
        """This model's signals in `table`, which must be sampled at the model's period.

        `time` names the clock's column, by default as in the model's own data. Bad values are left
        out, but for those to `trust`. Unless `scored`, outputs are only checked for codes.
        """
        units, ranges = (self.origin.units, self.origin.ranges) if self.origin else ({}, {})
        if isinstance(table, Dataset):
            aligned = adapted(
                self._part_of(table), [*self.inputs, self.output], table.units, units, ranges
            )
        elif isinstance(table, Aligned):
            if len(table.signals) != len(self.inputs) + 1:
                raise ValueError("These signals were aligned for another model.")
            aligned = table
        else:
            time = time or (self.origin.time if self.origin else None)
            known: dict[str, Any] = {
                "units": units,
                "ranges": ranges,
                "trust": trust,
                "scored": scored,
            }
            aligned = align_new(
                table, self.inputs, self.output, dynamic=self.dynamic, time=time, **known
            )
        aligned.check_period(self.period)
        return aligned

    def _part_of(self, data: Dataset) -> Aligned:
        names, needed = [*data.inputs, data.output], [*self.inputs, self.output]
        if missing := [name for name in needed if name not in names]:
            raise ValueError(f"The model needs {listed(missing)}; the data has {listed(names)}.")
        if self.dynamic and not data.dynamic:
            raise ValueError("The model is dynamic, but the data is of steady states.")
        signals = data.signals[[names.index(name) for name in needed]]
        if np.isnan(signals[:-1]).any():
            raise ValueError(f"The model reads {data.output!r}, which is missing on some rows.")
        return replace(data.aligned, signals=signals)

    def _series(self, table: Data, warmup: int | None, horizon: int | None) -> "pd.Series[float]":
        aligned, values = self.align(table, scored=horizon is not None), np.empty(0)
        if aligned.signals.size:
            values = self._run(aligned, self._started(aligned, warmup, wait=False), horizon)
        return aligned.series(values, self.output)

    def _started(self, aligned: Aligned, warmup: int | None, wait: bool) -> Records:
        """The records, each segment with an output to start from: measured, or else at rest."""
        samples = max(self.max_lag, 1) if warmup is None else whole_number("warmup", warmup, 0)
        starts = aligned.bounds[:-1]
        records = simulation.warmed(
            aligned.signals, aligned.bounds, samples * self.dynamic, wait=wait
        )
        unknown = np.isnan(records.initial)
        if self.output_lags and unknown.any() and not wait:
            resting = simulation.resting_outputs(
                self, self.columns, aligned.signals[:-1, starts[unknown]]
            )
            if np.isnan(resting).any():
                raise ValueError(
                    "The model has no steady state for the inputs of row "
                    f"{aligned.labels[starts[unknown][np.isnan(resting).argmax()]]}. Give it a "
                    f"measured {self.output!r} to start from, within a warm-up of at least one row."
                )
            records.initial[unknown] = resting
        return records

    def _run(self, aligned: Aligned, records: Records, horizon: int | None) -> Floats:
        ranges = self.origin.ranges if self.origin else {}
        level = max(map(abs, ranges.get(self.output, (0.0,))))
        if horizon is not None and whole_number("horizon", horizon, 1) and self.dynamic:
            values = simulation.steps_ahead(self, self.columns, records, int(horizon))
            level = np.nanmax(np.abs(records.measured), initial=level)
        else:
            values = simulation.free_run(self.program, records)
        if self.output_lags:
            row = first_divergence(self.program, records, values, level)
        else:
            row = None if (finite := np.isfinite(values)).all() else int(finite.argmin())
        if row is not None:
            raise DivergenceError(
                f"The model diverges at row {aligned.labels[row]}, where it gives "
                f"{values[row]:.3g}: it is unstable or undefined for these inputs."
            )
        return values
