"""The one model type: a system of equations that simulates, predicts, and is saved and exported."""

import html
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from workbench import storage
from workbench.arrays import Floats
from workbench.caching import cached
from workbench.checks import whole_number
from workbench.data import Aligned, Dataset, Tables
from workbench.data.aligned import experiments
from workbench.data.columns import column, listed, names_of
from workbench.data.findings import row_name
from workbench.data.new_data import adapted, align_new
from workbench.data.roles import clock_name
from workbench.data.spans import Trust
from workbench.model import encoding, notation, simulation, steady, writing
from workbench.model.divergence import first_divergence
from workbench.model.exercising import centred, rounded
from workbench.model.expression.nodes import DELAY, Signal, call, postfix
from workbench.model.expression.printing import quote
from workbench.model.kernels.program import Records
from workbench.model.lowering import lower
from workbench.model.origin import Origin
from workbench.model.primitives import FILTERS
from workbench.model.running import Lowered, Lowerings
from workbench.model.system import SETTLING_ROWS, Kind, System

Data: TypeAlias = Tables | Dataset | Aligned
Signals: TypeAlias = Any
"""A Series for one output, and a DataFrame with a column for each of several."""


class DivergenceError(ValueError):
    """A simulation ran away, or left the domain of one of its functions."""


def remedy(system: System) -> str:
    """A sentence for an error, if a step of the integration may take the root of less than zero."""
    parts = set(postfix(term for each in system.equations for term in each.terms))
    for each in system.equations:
        rooted = call("sqrt", Signal(each.name)) in parts
        if rooted and each.kind == Kind.DIFFERENTIAL and not each.low:
            line = f"{'hidden' if each.hidden else 'output'} {quote(each.name)} in (0, inf)"
            return f" To keep {each.name!r} from going below zero, add the line '{line}'."
    return ""


class Run(NamedTuple):
    """A model's `values` on the `aligned` rows: its outputs, and in free run its hidden signals."""

    aligned: Aligned
    records: Records
    values: Floats

    @property
    def errors(self) -> Floats:
        """Measured minus modelled, [output, row], and NaN where that is not scored."""
        errors: Floats = self.records.measured - self.values[: self.aligned.outputs]
        errors[:, simulation.warm_rows(self.records)] = np.nan
        return errors


@dataclass(frozen=True, repr=False)
class Model(System):
    """A system of equations that runs on tables, whose columns it matches by name.

    Wherever a table is taken, so is a list of them (one an experiment), a `Dataset`, or what this
    model's `align` gave.
    """

    origin: Origin | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, text: str, *, period: float | None = None) -> Self:
        """Read text such as `y[k] = 0.5*y[k-1] + 0.2*u[k-1]**2`, as `equation` writes it."""
        return cls._from_system(notation.read(text, period))

    @classmethod
    def _from_system(cls, system: System, origin: Origin | None = None) -> Self:
        return cls(
            **{each.name: getattr(system, each.name) for each in fields(System)}, origin=origin
        )

    def checked(self) -> Self:
        """This model, or a ValueError that says why it cannot be simulated."""
        lower(self)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached
    def lowerings(self) -> Lowerings:
        """The model as one step of straight-line code, at any period."""
        return Lowerings(self._from_system(self))

    @cached
    def max_lag(self) -> int:
        """How many samples back the model reads, dead times included."""
        if self.is_sum:
            return max((signal.lag for signal in self.signals), default=0)
        return max(self.lowerings.outline.depths.values(), default=0)

    @cached
    def warmup(self) -> int:
        """The rows that set the start unless others are given: those that it was fitted with.

        A typed model takes its largest lag, at least 1, and 15 more if it has unmeasured states.
        """
        if self.stated_warmup is not None or not self.dynamic:
            return (self.stated_warmup or 0) * self.dynamic
        step = self.lowerings.outline
        hidden = any(step.depths.get(line.name) and line.anchor < 0 for line in step.lines)
        noisy = any(each.disturbance for each in self.equations)
        unsure = hidden or noisy or not self.operations.isdisjoint(FILTERS)
        return max(self.max_lag, 1) + SETTLING_ROWS * unsure

    def simulate(self, table: Data, warmup: int | None = None) -> Signals:
        """The free run from the inputs alone, on the table's index.

        The outputs measured in the first `warmup` rows of each segment set the start, and come back
        as measured; no later one is read. With none, the run starts from the steady state of the
        first inputs. A run that diverges raises a `DivergenceError` that names the row.
        """
        return self._signals(self.run(table, warmup))

    def predict(self, table: Data, horizon: int = 1, warmup: int = 1) -> Signals:
        """Each row's outputs as predicted from those measured at least `horizon` rows earlier.

        The first `warmup` rows of each segment are always known, and come back as measured. A
        steady-state model needs no outputs, and this is the same as `simulate`.
        """
        return self._signals(self.run(table, warmup, horizon))

    def states(self, table: Data, warmup: int | None = None) -> pd.DataFrame:
        """The hidden signals along the free run, and as estimated during its warm-up."""
        run = self.run(table, warmup)
        return run.aligned.frame(run.values[len(self.outputs) :], self.hidden)

    def along(self, table: Data, warmup: int | None = None) -> dict[str, Floats]:
        """Every signal along the free run, on the usable rows. No output is as measured."""
        aligned = self.align(table)
        lowered, records = self._started(aligned, warmup, not np.isnan(aligned.measured).all())
        lines = [lowered.step.places[name] for name in self.defined]
        values = simulation.estimated(lowered.program, records, lines)[aligned.outputs :]
        return dict(zip((*self.inputs, *self.defined), (*aligned.inputs, *values), strict=True))

    def residuals(
        self, data: Data, warmup: int | None = None, horizon: int | None = None
    ) -> Floats:
        """Measured minus modelled output on the usable rows, and NaN where that is not scored.

        They are of the free run unless `horizon` is given. The warm-up lasts until an output has
        been measured. Several outputs have a column each.
        """
        aligned = self.align(data)
        errors = aligned.measured
        if not np.isnan(errors).all():
            errors = self.run(aligned, warmup, horizon, scoring=True).errors
        self._check_scored(errors)
        return errors.T if len(errors) > 1 else errors[0]

    def _check_scored(self, values: Floats) -> None:
        if np.isnan(values).all():
            names = " or ".join(map(repr, self.outputs))
            raise ValueError(f"No measured {names} follows the warm-up, so none is scored.")

    def rmse(self, data: Data, warmup: int | None = None, horizon: int | None = None) -> Any:
        """The root mean square of `residuals`, in the output's unit: a Series for several."""
        errors = self.residuals(data, warmup, horizon)
        if errors.ndim == 1:
            return simulation.root_mean_square(errors)
        scores = [
            math.nan if np.isnan(e).all() else simulation.root_mean_square(e) for e in errors.T
        ]
        return pd.Series(scores, self.outputs, name="rmse")

    def log_likelihood(self, data: Data, warmup: int | None = None) -> float:
        """The Gaussian log-likelihood of the outputs after the warm-up, under the model's noise."""
        self._check_scored((aligned := self.align(data)).measured)
        lowered, records = self._started(aligned, warmup, True)
        found, scored = simulation.tracked(lowered.program, records), simulation.scored(records)
        self._check_scored(records.measured[scored])
        innovations, variances = found.innovations[scored], found.variances[scored]
        return float(-0.5 * np.sum(np.log(2 * np.pi * variances) + innovations**2 / variances))

    def run(
        self,
        data: Data,
        warmup: int | None = None,
        horizon: int | None = None,
        scoring: bool = False,
    ) -> Run:
        """The free run or predictions, as arrays. In `scoring`, a warm-up waits for an output."""
        aligned = self.align(data, scored=scoring or horizon is not None)
        if not aligned.signals.size:
            empty = simulation.warmed(aligned.signals, np.zeros(1, int), 0, aligned.outputs)
            return Run(aligned, empty, np.empty((len(self.equations), 0)))
        lowered, records = self._started(aligned, warmup, scoring)
        levels = np.array([np.abs(self.ranges.get(name, 0.0)).max() for name in self.outputs])
        if horizon is not None and whole_number("horizon", horizon, 1) and self.dynamic:
            values = simulation.steps_ahead(
                lowered.program, lambda: lowered.step, records, int(horizon)
            )
            levels = np.fmax(np.fmax.reduce(np.abs(records.measured), axis=1), levels)
        else:
            hidden = [lowered.step.places[name] for name in self.hidden]
            values = simulation.free_run(lowered.program, records, hidden)
        row = first_divergence(lowered.program, records, values[: aligned.outputs], levels)
        if row is not None:
            raise DivergenceError(
                f"The model diverges at row {row_name(aligned.labels, row)}, where it gives "
                f"{max(values[: aligned.outputs, row], key=lambda v: (v != v, abs(v))):.3g}: it is "
                f"unstable or undefined for these inputs.{remedy(self)}"
            )
        return Run(aligned, records, values)

    def _started(
        self, aligned: Aligned, warmup: int | None, scoring: bool
    ) -> tuple[Lowered, Records]:
        """The step and the records, each segment with a start: measured, stated or at rest."""
        rows = self.warmup if warmup is None else whole_number("warmup", warmup, 0)
        lowered, records = self.lowerings.on(aligned, rows * self.dynamic, scoring and self.dynamic)
        if not scoring and np.isnan(records.initial).all(axis=1).any():
            found = steady.settled_starts(lowered.program, records)[1]
            if not found.all():
                raise ValueError(
                    "The model has no steady state for the inputs of row "
                    f"{row_name(aligned.labels, aligned.bounds[found.argmin()])}. Give it a "
                    f"measured {self.output!r} to start from, within a warm-up of at least one row."
                    + remedy(self)
                )
        return lowered, records

    def _signals(self, run: Run) -> Signals:
        if self.outputs[1:]:
            return run.aligned.frame(run.values, self.outputs)
        return run.aligned.series(run.values[0], self.output)

    def align(
        self, table: Data, time: str | None = None, *, trust: Trust = False, scored: bool = True
    ) -> Aligned:
        """This model's signals in `table`, at the model's period if anything is counted in samples.

        `time` names the clock's column, by default as in the model's own data. Bad values are left
        out, but for those to `trust`. Unless `scored`, outputs are only checked for codes.
        """
        units, ranges = (self.origin.units, self.origin.ranges) if self.origin else ({}, {})
        if isinstance(table, Dataset):
            names = [*self.inputs, *self.outputs]
            aligned = adapted(self._part_of(table), names, table.units, units, ranges)
        elif isinstance(table, Aligned):
            if (len(table.inputs), table.outputs) != (len(self.inputs), len(self.outputs)):
                raise ValueError("These signals were aligned for another model.")
            aligned = table
        else:
            aligned = align_new(
                table,
                self.inputs,
                self.outputs,
                dynamic=self.dynamic,
                time=time or self.clock_column(table),
                uneven=self.dynamic and not self.sampled,
                units=units,
                ranges=ranges,
                trust=trust,
                scored=scored,
            )
        if self.sampled:
            aligned.check_period(self.period)
        return aligned

    @property
    def seeks_clock(self) -> bool:
        """Whether anything is counted in seconds, so that a table's column of times matters."""
        timed = self.origin is None or self.period is not None
        return timed and (self.integrates or DELAY in self.operations)

    def clock_column(self, table: Tables) -> str | None:
        """The clock's column in the model's own data, or else one that a `Dataset` would take."""
        own, frames = self.origin.time if self.origin else None, experiments(table)
        if not self.seeks_clock or (own and own in (*names_of(frames[0]), frames[0].index.name)):
            return own
        names = (*self.inputs, *self.outputs)
        found = clock_name(frames, None, names, dynamic=True, resampling=not self.sampled)
        return found if found and column(frames[0], found).nunique() > 1 else own

    def _part_of(self, data: Dataset) -> Aligned:
        names = [*data.inputs, *data.outputs]
        needed = [*self.inputs, *(self.outputs * set(self.outputs).isdisjoint(names))]
        if missing := [name for name in needed if name not in names]:
            raise ValueError(f"The model needs {listed(missing)}; the data has {listed(names)}.")
        if self.dynamic and not data.dynamic:
            raise ValueError("The model is dynamic, but the data is of steady states.")
        rows, blank = dict(zip(names, data.signals, strict=True)), np.full(len(data), np.nan)
        for name in set(self.inputs) & set(data.outputs):
            if np.isnan(rows[name]).any():
                raise ValueError(f"The model reads {name!r}, which is missing on some rows.")
        signals = np.array([rows.get(name, blank) for name in (*self.inputs, *self.outputs)])
        return replace(data.aligned, signals=signals, outputs=len(self.outputs))

    def rounded(self, digits: int) -> System:
        """The system about its operating point, with its numbers to at least so many `digits`.

        A number gets as many more as it takes to keep the model's error within 1%.
        """
        known: dict[object, System] = self.__dict__.setdefault("_rounded", {})
        key = whole_number("digits", digits, 1), (self.origin and self.origin.error) or None
        if key not in known:
            plant = centred(self.without_disturbances())
            known[key] = rounded(plant, *key, self.lowerings.scheme(None))
        return known[key]

    def equation(self, digits: int | None = None) -> str:
        """All of the model as text that `parse` reads: exactly, or with the plant `rounded`."""
        lines = writing.plant_lines(self if digits is None else self.rounded(digits), True)
        return "\n".join(
            [
                *lines,
                *writing.disturbance_lines(self),
                *writing.setting_lines(self, digits and digits + 2),
            ]
        )

    def plant(self, digits: int | None = None) -> str:
        """The plant's equations alone, for reading: exactly, or `rounded`."""
        return "\n".join(
            writing.plant_lines(self if digits is None else self.rounded(digits), False)
        )

    def right_side(self, digits: int | None = None) -> str:
        """The plant on one line, without the `y[k] =` that every row of a table would repeat."""
        system = self if digits is None else self.rounded(digits)
        if self.is_sum:
            return writing.right_side(system.equations[0])
        return "; ".join(writing.plant_lines(system, False))

    def latex(self, digits: int | None = 4) -> str:
        """The plant for LaTeX's math mode, a line for each equation: `rounded`, or exactly."""
        return writing.latex(self if digits is None else self.rounded(digits))

    def __repr__(self) -> str:
        disturbed = [each for each in self.equations if each.disturbance or not self.is_plain]
        noise = writing.disturbance_lines(System(tuple(disturbed)), 6)
        notes = (f"# {' '.join(note.split())}" for note in self._remarks)
        return "\n".join([self.plant(6 if self.ranges else None), *noise, *notes])

    @property
    def notes(self) -> tuple[str, ...]:
        """What `refit` did not fit, and the numbers that its data could not tell apart."""
        return self.origin.notes if self.origin else ()

    @property
    def _remarks(self) -> tuple[str, ...]:
        return (*self.origin.numbers, *self.origin.notes) if self.origin else ()

    def _repr_html_(self) -> str | None:
        return self.to_html(self._remarks) if self._remarks else None

    def to_html(self, notes: Iterable[str]) -> str:
        """The equations for a notebook to typeset, above a list of `notes`."""
        items = "".join(f"<li>{html.escape(note)}</li>" for note in notes)
        equations = html.escape(self._repr_latex_())
        return f'<div>{equations}</div><ul class="tex2jax_ignore mathjax_ignore">{items}</ul>'

    def _repr_latex_(self) -> str:
        return f"$${self.latex(4 if self.ranges else None)}$$"

    def export(self, target: str) -> str:
        """Standalone source text in one of `export.TARGETS`, such as "python", "c" or "st"."""
        from workbench.export import export

        return export(self, target)

    def to_sympy(self) -> Any:
        """The right-hand side as a SymPy expression, in symbols such as `u[k-1]`."""
        from workbench.export.symbolic import to_sympy

        return to_sympy(self)

    def save(self, path: storage.FilePath) -> None:
        """Write the model to a JSON file that `workbench.load` reads."""
        storage.write(path, "model", self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The model in types that JSON can hold, exactly."""
        return encoding.to_dict(self) | {"origin": self.origin and asdict(self.origin)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The model that `to_dict` wrote, in this release or an earlier one."""
        origin = saved["origin"] and Origin.from_dict(saved["origin"])
        return cls._from_system(encoding.from_dict(saved), origin or None).checked()
