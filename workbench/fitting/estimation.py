"""Fits a written system to records, with each segment's initial state, under given disturbances."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.caching import cached
from workbench.fitting.disturbances import Remainder, filter_row
from workbench.model import simulation, steady
from workbench.model.expression.nodes import DELAY, Call, Number, postfix
from workbench.model.integration import Scheme
from workbench.model.kernels import least_squares
from workbench.model.kernels.least_squares import NO_SITES, Effort
from workbench.model.kernels.program import Program, Records, parameters
from workbench.model.lowering import lower
from workbench.model.model import Model
from workbench.model.system import Disturbance, Kind

THOROUGH, _HEAT = Effort(100, 1e-8, seeding=True), Effort(5, 1e-2, seeding=True)
_RELOWERINGS, _DELAY_REACH = 30, 1.5  # the second is in samples
_DECADES = 1e30
_PIECE = 40  # the fewest rows between starts, in multiple shooting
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
    """Fits on some `records`, whose outputs are in the order of the system's.

    So are the inputs, unless `columns` gives their rows.
    """

    records: Records
    scheme: Scheme
    uneven: bool = False
    columns: Mapping[str, int] | None = None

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
        lines = [step.places[name] for name in system.defined]
        return Tunable(step.program(self.columns), names, table, lines)

    def _starts(self, tunable: Tunable, records: Records, like: Estimate | None) -> Floats:
        """Each segment's lines at rest, but for states that begin as in an estimate `like` this."""
        program, begun = tunable.program, {}
        if like is not None and like.loss < math.inf:
            firsts = like.values[len(records.measured) :, records.segments[:, 0]]
            rows = zip(tunable.lines, firsts, like.system.equations, strict=True)
            begun = {line: row for line, row, each in rows if each.kind == Kind.DIFFERENTIAL}
            program = program._replace(lines=program.lines.copy())
            program.lines["start"][[*begun]] = [row[0] for row in begun.values()]
        starts = steady.starts(program, records)
        for line, row in begun.items():
            starts[:, line] = row
        return starts

    def _solved(
        self,
        tunable: Tunable,
        disturbances: Sequence[Disturbance],
        effort: Effort,
        like: Estimate | None = None,
    ) -> tuple[Floats, float, Floats, Floats, Floats]:
        """The program's values, the loss, the `starts` and `pasts` of the run, and any columns."""
        program, bounds = tunable.program, tunable.bounds
        records, lines = self._unmeasured, program.lines[len(program.lines) - len(program.prior) :]
        if (means := np.array([each.mean for each in disturbances])).any():
            measured, initial = records.measured - means[:, None], records.initial - means
            records = records._replace(measured=measured, initial=initial)
        starts = self._starts(tunable, records, like)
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
        effort: Effort = THOROUGH,
        rounds: int = _RELOWERINGS,
        like: Estimate | None = None,
        signed: bool = False,
    ) -> Estimate:
        """Levenberg-Marquardt from the system's own numbers, and from starts `like` an estimate's.

        The loss is infinite if the run diverges, or is of no use to the `effort`. Dead times move
        a little in each of the `rounds`. If `signed`, numbers keep their signs and move by factors.
        """
        best, lowered = Estimate(math.inf, system, np.empty(0)), self.lowered(system)
        for left in reversed(range(rounds)):
            program, names, bounds, lines = lowered
            tunable = _signed(lowered) if signed else lowered
            values, loss, starts, pasts, _ = self._solved(tunable, disturbances, effort, like)
            if not loss < min(best.loss * (1 - 1e-6), effort.useful):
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

    def race(
        self,
        system: Model,
        disturbances: Sequence[Disturbance],
        starts: Iterable[Mapping[str, float]],
        held: Container[str] = (),
        signed: bool = False,
    ) -> Model:
        """`system` at the best place that a few steps lead to, from any of some `starts`.

        Those have values by the names in `numbered`. Numbers that are `held` take no step.
        """
        lowered, best, least = self.lowered(system), system, math.inf
        program, names, free = lowered.program, lowered.names, parameters(lowered.program)
        kept = np.array([name in held for name in names], bool)[:, None]
        for start in starts:
            values = program.values.copy()
            given = [
                start.get(name, value) for name, value in zip(names, values[free], strict=True)
            ]
            values[free] = np.clip(given, *lowered.bounds.T)
            tunable = lowered._replace(program=program._replace(values=values))
            tunable = _signed(tunable) if signed else tunable
            tunable = tunable._replace(bounds=np.where(kept, values[free, None], tunable.bounds))
            values, loss, *_ = self._solved(tunable, disturbances, _HEAT)
            if loss < least:
                least, best = (
                    loss,
                    system.with_values(dict(zip(names, values[free].tolist(), strict=True))),
                )
        return best

    def promises(
        self, like: Estimate, system: Model, disturbances: Sequence[Disturbance], probes: list[str]
    ) -> Floats:
        """The share of the loss that each of some `probes` would remove, with all other numbers.

        `system` is that of an estimate `like` it, plus terms with these named weights of zero.
        """
        tunable = self.lowered(system)
        _, loss, *_, grams = self._solved(
            tunable, disturbances, Effort(seeding=True, gram=True), like
        )
        names = tunable.names
        if not (loss < math.inf and np.isfinite(grams).all() and set(probes) <= set(names)):
            return np.zeros(len(probes))
        others = [place for place, name in enumerate(names) if name not in probes]
        order, gram = [*others, *map(names.index, probes), len(names)], np.tril(grams[0])
        gram += np.tril(gram, -1).T
        return least_squares.explained(
            np.ascontiguousarray(gram[np.ix_(order, order)]), len(others)
        )

    def remainders(self, run: Floats, least: Iterable[float]) -> list[Remainder]:
        """What a `run` leaves of each output, whose noise is no less than `least`."""
        errors = simulation.residuals(self.records, run)
        return [Remainder(e, self.records.segments, f) for e, f in zip(errors, least, strict=True)]

    def sensitivities(
        self, system: Model, disturbances: Sequence[Disturbance]
    ) -> tuple[list[str], Floats, Floats]:
        """The numbers' names, the outputs' derivatives by them, and the residuals, all whitened.

        The last two are indexed [output, row, number] and [output, row], and are NaN where nothing
        is scored. Each segment's initial state is fitted, and what it can make up for is taken out.
        """
        tunable, records = self.lowered(system), self.records
        program, names = tunable.program, tunable.names
        held, count = np.repeat(program.values[parameters(program), None], 2, axis=1), len(names)
        effort = Effort(30, 1e-6, seeding=True, columns=True)
        _, loss, *_, columns = self._solved(tunable._replace(bounds=held), disturbances, effort)
        scored = simulation.scored(records) & (loss < math.inf)
        weight = (columns[..., count] ** 2).sum() / max(scored.sum(), 1) + 1e-300
        for start, _, stop in records.segments:
            own, state = columns[:, start:stop, : count + 1], columns[:, start:stop, count + 1 :]
            gram = np.einsum("jki,jkn->in", state, state) + weight * np.eye(state.shape[2])
            own -= state @ np.linalg.lstsq(gram, np.einsum("jki,jkn->in", state, own))[0]
        columns[~scored] = np.nan
        return names, columns[..., :count], columns[..., count]

    def in_pieces(self) -> "Estimation":
        """The same fit by multiple shooting, which a plant that runs away does not lead astray."""
        records, warmup = self.records, int(np.diff(self.records.segments[:, :2]).min())
        rows = max(_PIECE, 4 * warmup)
        cuts = [
            np.arange(start, max(stop - rows // 2, start + 1), rows)
            for start, _, stop in records.segments
        ]
        bounds, outputs = np.append(np.concatenate(cuts), records.rows), len(records.measured)
        pieces = simulation.warmed(
            np.vstack([records.signals[:-outputs], records.measured]),
            bounds,
            max(warmup, 1),
            outputs,
            wait=True,
        )
        return replace(
            self, records=pieces._replace(weights=records.weights, scales=records.scales)
        )


def _signed(tunable: Tunable) -> Tunable:
    """The same with bounds that keep each number within many decades of its value."""
    values = tunable.program.values[parameters(tunable.program)]
    ends = np.sort(np.outer(values, [1 / _DECADES, _DECADES]), axis=1)
    low, high = tunable.bounds.T[:, :, None]
    return tunable._replace(bounds=np.where(ends == 0, tunable.bounds, ends.clip(low, high)))
