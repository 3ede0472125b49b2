"""Fits a written system to records, with each segment's initial state, under given disturbances."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.caching import cached
from workbench.fitting.disturbances import filter_row
from workbench.model import simulation, steady
from workbench.model.expression.nodes import DELAY, Call, Number, postfix
from workbench.model.integration import Scheme
from workbench.model.kernels import least_squares
from workbench.model.kernels.least_squares import NO_SITES, Effort
from workbench.model.kernels.program import Program, Records, parameters
from workbench.model.lowering import lower
from workbench.model.model import Model
from workbench.model.system import Disturbance

_RELOWERINGS, _DELAY_REACH = 30, 1.5  # the second is in samples
_REMOTEST = 1e4  # deviations from zero; a signal that is further off is as good as constant


class Estimate(NamedTuple):
    """A fitted `system`, its whitened `loss`, and the `values` of its outputs and equations."""

    loss: float
    system: Model
    values: Floats


class Tunable(NamedTuple):
    """A plant's `program`, the `names` and `bounds` of its numbers, and its equations' lines."""

    program: Program
    names: list[str]
    bounds: Floats
    lines: list[int]


@dataclass(frozen=True, eq=False)
class Estimation:
    """Fits on some `records`, whose inputs and outputs are in the order of the system's."""

    records: Records
    scheme: Scheme
    uneven: bool = False

    def lowered(self, system: Model) -> Tunable:
        """`system` with its numbers named. A dead time may move only near its present lags."""
        numbered = system.numbered()
        step, period = lower(numbered, None, self.scheme, self.uneven), system.period or 1.0
        bounds = {each.number.name: (each.low, each.high) for each in system.named}
        trees = [term for each in numbered.equations for term in each.terms]
        for node in postfix([*trees, *(each.body for each in numbered.functions)]):
            match node:
                case Call(name, (_, Number(value, False, own))) if name == DELAY:
                    (low, high), reach = bounds.get(own, (0.0, math.inf)), _DELAY_REACH * period
                    bounds[own] = max(low, value - reach, 0.0), min(high, value + reach)
        names, free = step.numbers, (-math.inf, math.inf)
        table = np.array([bounds.get(name, free) for name in names], float).reshape(-1, 2)
        return Tunable(step.program(), names, table, [step.places[name] for name in system.defined])

    def _solved(
        self, program: Program, bounds: Floats, disturbances: Sequence[Disturbance], effort: Effort
    ) -> tuple[Floats, float, Floats, Floats, Floats]:
        """The program's values, the loss, the `starts` and `pasts` of the run, and any columns."""
        records, lines = self._unmeasured, program.lines[len(program.lines) - len(program.prior) :]
        if (means := np.array([each.mean for each in disturbances])).any():
            measured, initial = records.measured - means[:, None], records.initial - means
            records = records._replace(measured=measured, initial=initial)
        starts = steady.starts(program, records)
        size = 1 + np.nanmax(np.abs(records.measured), initial=0.0)
        sizes = size + np.abs(starts[:, len(program.lines) - len(lines) :]).max(axis=0)
        spreads = np.where(lines["unscaled"], sizes, 1.0)
        # A line that starts as measured is off by as much as its random walk is.
        levels = self._offsets * [each.drifts for each in disturbances]
        walks = np.diag(np.append(levels, 0.0)[lines["anchor"]] ** 2)
        program = program._replace(prior=program.prior * np.outer(spreads, spreads) + walks)
        noise = np.array([*map(filter_row, disturbances, levels)])
        values, loss, _, pasts, columns = least_squares.fit(
            program, records, starts, noise, effort, parameters(program), bounds, NO_SITES
        )
        return values, loss, starts, pasts, columns

    @cached
    def _unmeasured(self) -> Records:
        """The records, in which no measurement takes the place of the model's output."""
        return self.records._replace(dense=False)

    @cached
    def _offsets(self) -> Floats:
        """How far off each output may be for want of a constant, given the signals' levels."""
        signals = np.ma.masked_invalid([*self.records.signals, *self.records.measured])
        spreads = signals.std(axis=1)
        remotest = (np.abs(signals.mean(axis=1)) / spreads).filled(0.0).clip(0, _REMOTEST).max()
        offsets: Floats = 10 * (1 + remotest) * spreads[len(self.records.signals) :].filled(0.0)
        return offsets

    def fit(
        self,
        system: Model,
        disturbances: Sequence[Disturbance],
        iterations: int = 100,
        rounds: int = _RELOWERINGS,
    ) -> Estimate:
        """Levenberg-Marquardt from the system's own numbers. If it diverges, so does the loss.

        Dead times move a little in each of the `rounds`.
        """
        effort = Effort(iterations, 1e-8, seeding=True)
        best, lowered = Estimate(math.inf, system, np.empty(0)), self.lowered(system)
        for left in reversed(range(rounds)):
            program, names, bounds, lines = lowered
            values, loss, starts, pasts, _ = self._solved(program, bounds, disturbances, effort)
            if not loss < best.loss * (1 - 1e-6):
                break
            fitted = dict(zip(names, values[parameters(program)].tolist(), strict=True))
            system, program = system.with_values(fitted), program._replace(values=values)
            run = simulation.run(program, self._unmeasured, starts, pasts, np.array(lines))
            best = Estimate(loss, system, run)
            if not left or DELAY not in system.operations:
                break
            lowered = self.lowered(system)
            same = np.array_equal(program.code, lowered.program.code)
            if same and np.allclose(bounds, lowered.bounds):
                break
        return best

    def sensitivities(
        self, system: Model, disturbances: Sequence[Disturbance]
    ) -> tuple[list[str], Floats, Floats]:
        """The numbers' names, the outputs' derivatives by them, and the residuals, all whitened.

        The last two are indexed [output, row, number] and [output, row], and are NaN where nothing
        is scored. Each segment's initial state is fitted, and what it can make up for is taken out.
        """
        (program, names, *_), records = self.lowered(system), self.records
        held, count = np.repeat(program.values[parameters(program), None], 2, axis=1), len(names)
        effort = Effort(30, 1e-6, seeding=True, columns=True)
        _, loss, *_, columns = self._solved(program, held, disturbances, effort)
        scored = simulation.scored(records) & (loss < math.inf)
        weight = (columns[..., count] ** 2).sum() / max(scored.sum(), 1) + 1e-300
        for start, _, stop in records.segments:
            own, state = columns[:, start:stop, : count + 1], columns[:, start:stop, count + 1 :]
            gram = np.einsum("jki,jkn->in", state, state) + weight * np.eye(state.shape[2])
            own -= state @ np.linalg.lstsq(gram, np.einsum("jki,jkn->in", state, own))[0]
        columns[~scored] = np.nan
        return names, columns[..., :count], columns[..., count]

    def in_pieces(self, rows: int) -> "Estimation":
        """Multiple shooting: the same fit, starting afresh every so many rows."""
        records, warmup = self.records, int(np.diff(self.records.segments[:, :2]).min())
        cuts = [
            np.arange(start, max(stop - rows // 2, start + 1), rows)
            for start, _, stop in records.segments
        ]
        bounds, outputs = np.append(np.concatenate(cuts), records.rows), len(records.measured)
        pieces = simulation.warmed(
            records.signals, bounds, max(min(warmup, rows // 4), 1), outputs, wait=True
        )
        return replace(self, records=pieces)
