"""One data set, made ready for the fitting of many equations."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from workbench import limits
from workbench.arrays import Flags, Floats, Ints
from workbench.caching import cached
from workbench.checks import whole_number
from workbench.data import Dataset
from workbench.data.columns import listed
from workbench.fitting import lags
from workbench.fitting.outliers import outliers
from workbench.model import simulation
from workbench.model.expression.nodes import Node, Number
from workbench.model.kernels.program import Program, Records, assemble
from workbench.model.lowering import lower
from workbench.model.model import Model
from workbench.model.origin import Origin
from workbench.model.step import Step
from workbench.model.system import Equation, Kind

_SAMPLE_ROWS, _MOST_SAMPLE_ROWS, _WINDOWS = 3_000, 60_000, 4


def with_noise(program: Program, noise: float | None) -> Program:
    """The program of one line, whose equation errs by `noise` if that is given."""
    if noise is None:
        return program
    lines = program.lines.copy()
    lines["noise"], lines["relative"] = noise, -1
    return program._replace(lines=lines)


class Problem:
    """The data, the lags that models may use, and the rows on which all of them are compared.

    The first `warmup` rows of each segment are not scored, so that no scored row reads an input
    from before its segment's start, unless that start is at rest.
    Without `feedthrough`, `u[k]` may not act on `y[k]`.
    """

    def __init__(
        self,
        data: Dataset,
        max_lag: int | None = None,
        feedthrough: bool = True,
        warmup: int | None = None,
    ) -> None:
        if not isinstance(data, Dataset):
            raise ValueError("Wrap the table first: Dataset(table, inputs=[...], output=...).")
        if data.outputs[1:]:
            raise ValueError(
                f"A search is for one output, and the data has {listed(data.outputs)}. Pass it "
                f"data.only({data.output!r}), or write their equations and refit those together."
            )
        self.data, self.feedthrough = data, bool(feedthrough)
        self.first_lag = int(data.dynamic and not feedthrough)
        if max_lag is not None:
            max_lag = whole_number("max_lag", max_lag, int(data.dynamic), limits.LAG)
        if not data.dynamic:
            max_lag = 0
        self.max_lag = (
            lags.suggested_max_lag(data.signals, data.bounds) if max_lag is None else max_lag
        )
        if warmup is None:
            warmup = self.max_lag and lags.suggested_warmup(data.signals, data.bounds, self.max_lag)
        self.warmup = whole_number("warmup", warmup, 0) * data.dynamic
        self.columns = {name: row for row, name in enumerate(data.inputs)}
        self.records = self._warmed(data.signals, data.bounds)
        self.scored: Flags = simulation.scored(self.records)[0]
        self.count = int(self.scored.sum())
        if self.count < 5 or not np.ptp(self.records.measured[0, self.scored]):
            raise ValueError(
                f"Too few rows: after a warm-up of {self.warmup} in each segment, {self.count} "
                "outputs are left to score, and they must vary. "
                "Use shorter lags, as by a lower max_lag in a search, or give more data."
            )
        scored = self.records.measured[0, self.scored]
        self.variance = float(scored.var())
        self.round_off = (1e-11 * float(np.abs(scored).max())) ** 2  # no lower variance is real
        self.origin = Origin.of(data, self.warmup, self.max_lag)
        self._blank = lower(self.model([Number(0.0)])).program(self.columns)

    def _warmed(self, signals: Floats, bounds: Ints) -> Records:
        records = simulation.warmed(signals, bounds, self.warmup, wait=self.data.dynamic)
        fallback = float(np.nanmean(signals[-1]))  # for a segment that has nothing to score
        return records._replace(initial=np.nan_to_num(records.initial, nan=fallback))

    def assemble(self, terms: Iterable[Node]) -> Program:
        """The program of a sum of terms, for this problem's records."""
        return assemble(list(terms), self.columns, self._blank)

    def model(self, terms: Iterable[Node], noise: float | None = None) -> Model:
        """The model of this data's output that is the sum of `terms`, and errs by `noise`."""
        data, ranges = self.data, self.origin.ranges
        kind = Kind.DIFFERENCE if data.dynamic else Kind.ALGEBRAIC
        equation = Equation(data.output, tuple(terms), kind, noise=noise)
        return Model((equation,), data.period, (), (), ranges, self.warmup, None, self.origin)

    def adopt(self, equation: Model | str) -> Model:
        """A user's model as one of this data, or a ValueError that says why it is not.

        Any other outputs of a system become hidden.
        """
        model, data = equation if isinstance(equation, Model) else Model.parse(equation), self.data
        if data.output not in model.outputs:
            raise ValueError(f"The equation is for {listed(model.outputs)}, not {data.output!r}.")
        model.align(data)
        if model.is_plain:
            return self.model(model.terms, model.equations[0].noise)
        for name in set(model.outputs) - {data.output}:
            model = model.with_equation(model.defined[name]._replace(hidden=True, disturbance=None))
        ranges, period = {**model.ranges, **self.origin.ranges}, data.period or model.period
        return replace(
            model, period=period, ranges=ranges, stated_warmup=self.warmup, origin=self.origin
        )

    def step(self, model: Model) -> Step:
        """The lowered form of a model of this data."""
        return lower(model) if model.is_plain else model.lowerings.usual().step

    def program(self, model: Model) -> Program:
        """The program of a model of this data, for this problem's records."""
        if not model.is_plain:
            return self.step(model).program(self.columns)
        return with_noise(self.assemble(model.terms), model.equations[0].noise)

    @property
    def is_dense(self) -> bool:
        """Whether most outputs follow one that was measured, so that errors can be whitened."""
        return self.data.dynamic and 2 * self.count > len(self.data) - self.warmup * len(
            self.records.initial
        )

    @cached
    def outliers(self) -> Ints:
        """The rows whose output is grossly wrong. Objectives score them, but fitting does not."""
        data = self.data
        return outliers(data.signals, data.bounds, self.evidence, self.is_dense, data.trusted[-1])

    @cached
    def cleaned(self) -> Records:
        """The records without `outliers`. Their signals hold an output on every row."""
        signals, bounds = self.data.signals.copy(), self.data.bounds
        signals[-1, self.outliers] = np.nan
        records = self._warmed(signals, bounds)
        measured = signals[-1:].copy()
        signals[-1] = lags.interpolated(measured[0], bounds)
        return self._bridged(records._replace(measured=measured))

    def _bridged(self, records: Records) -> Records:
        """Where few outputs are missing, straight lines across them serve a warm-up well enough."""
        if records.dense or not self.is_dense:
            return records
        rows = simulation.warm_rows(records)
        records.measured[0, rows] = records.signals[-1, rows]
        return records._replace(dense=True)

    @cached
    def windows(self) -> tuple[Ints, Ints] | None:
        """The rows that a search for structure needs, and their bounds; None for all."""
        whole, rows = self.cleaned, len(self.data)
        wanted = max(_SAMPLE_ROWS, 1000 * rows // self.count, 40 * self.warmup)
        if self.data.dynamic and rows > wanted:
            wanted = max(wanted, min(100 * lags.memory(whole.signals[-1]), _MOST_SAMPLE_ROWS))
        if rows < 1.5 * wanted:
            return None
        if self.data.dynamic:
            length = wanted // _WINDOWS
            # Each window starts at a measured output, and they are spread over those there are.
            known = np.flatnonzero(~np.isnan(whole.measured[0]))
            last = max(np.searchsorted(known, known[-1] - length, "right") - 1, 0)
            starts = np.minimum(known[np.linspace(0, last, _WINDOWS).astype(int)], rows - length)
            kept = np.unique(starts[:, None] + np.arange(length))
            cuts = np.flatnonzero(np.isin(kept, [*starts, *self.data.bounds]))
        else:
            kept = np.sort(np.random.default_rng(0).permutation(rows)[:wanted])
            cuts = np.zeros(1, int)
        return kept, np.append(cuts, len(kept))

    @cached
    def sample(self) -> Records:
        """`cleaned`, or its `windows` where it is long."""
        whole = self.cleaned
        if self.windows is None:
            return whole
        kept, bounds = self.windows
        signals = np.ascontiguousarray(whole.signals[:, kept])
        measured = np.vstack([signals[:-1], whole.measured[:, kept]])
        sample = self._bridged(self._warmed(measured, bounds)._replace(signals=signals))
        enough = simulation.scored(sample).sum() >= min(self.count, _SAMPLE_ROWS) // 10 + 5
        return sample if enough else whole

    @cached
    def sample_count(self) -> int:
        """The number of rows that are scored in `sample`."""
        return int(simulation.scored(self.sample).sum())

    @cached
    def evidence(self) -> Floats:
        """For each input and lag, how strongly the output answers it, in standard errors."""
        evidence = lags.lag_evidence(self.data.signals, self.data.bounds, self.max_lag)
        evidence[:, : self.first_lag] = 0.0
        return evidence

    @cached
    def _measured_past(self) -> tuple[dict[str, int], Records]:
        """The sample with the output as one more input, and with no warm-up."""
        records = simulation.unwarmed(self.sample)
        return self.columns | {self.data.output: len(self.columns)}, records

    def column(self, node: Node) -> Floats:
        """The value of `node` on the rows of the sample, with past outputs as measured."""
        columns, records = self._measured_past
        values: Floats = simulation.run(
            assemble([node], columns, self._blank), records, records.initial
        )[0]
        return values
