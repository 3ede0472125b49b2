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
from workbench.fitting.feedback import loops
from workbench.fitting.outliers import outliers
from workbench.model import simulation
from workbench.model.expression.nodes import Node, Number
from workbench.model.kernels.program import Program, Records, assemble
from workbench.model.lowering import lower
from workbench.model.model import Model
from workbench.model.origin import Origin
from workbench.model.step import Line, Step, measurement
from workbench.model.system import Disturbance, Equation, Kind
from workbench.model.template import Template

LOSSES = ("squared", "absolute")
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
    Without `feedthrough`, `u[k]` may not act on `y[k]`. Fits minimise the `loss` of the errors,
    and with a `template` every model is one of its kind.

    Records have a row of `measured` for each output, in the data's order. With several outputs,
    `scored` has the rows that score any, `count` adds up over them, and `variance` and `round_off`
    are the first one's. Whatever is of one sum, such as `assemble`, is then asked of the `parts`.
    """

    def __init__(
        self,
        data: Dataset,
        max_lag: int | None = None,
        feedthrough: bool = True,
        warmup: int | None = None,
        loss: str = "squared",
        template: str | None = None,
    ) -> None:
        if not isinstance(data, Dataset):
            raise ValueError("Wrap the table first: Dataset(table, inputs=[...], output=...).")
        if not isinstance(loss, str) or loss not in LOSSES:
            raise ValueError(f"loss must be one of {listed(LOSSES)}, not {loss!r}.")
        self.data, self.feedthrough, self.loss = data, bool(feedthrough), loss
        self.template = None if template is None else Template.read(template, data)
        self.first_lag = int(data.dynamic and not feedthrough)
        if max_lag is not None:
            max_lag = whole_number("max_lag", max_lag, int(data.dynamic), limits.LAG)
        if not data.dynamic:
            max_lag = 0
        if warmup is None and self.template:
            warmup = self.template.system.stated_warmup
        singles = [data.only(name) for name in data.outputs] if data.outputs[1:] else [data]
        if max_lag is None:
            max_lag = max(lags.suggested_max_lag(each.signals, data.bounds) for each in singles)
        if warmup is None:
            warmup = max_lag and max(
                lags.suggested_warmup(each.signals, data.bounds, max_lag) for each in singles
            )
            warmup = max(warmup, self.template.reach if self.template else 0)
        self.max_lag, self.warmup = max_lag, whole_number("warmup", warmup, 0) * data.dynamic
        self._parts = tuple(
            Problem(each, max_lag, feedthrough, self.warmup, loss)
            for each in singles
            if each is not data
        )
        self.columns = {name: row for row, name in enumerate(data.inputs)}
        self.records = self._warmed(data.signals, data.bounds)
        flags = simulation.scored(self.records)
        self.scored: Flags = np.logical_or.reduce(flags)
        self.count, scored = int(flags.sum()), self.records.measured[0, flags[0]]
        if self.count < 5 or not np.ptp(scored):
            raise ValueError(
                f"Too few rows: after a warm-up of {self.warmup} in each segment, {self.count} "
                "outputs are left to score, and they must vary. Use shorter lags for "
                f"{data.output!r}, as by a lower max_lag in a search, or give more data."
            )
        self.variance = float(scored.var())
        self.round_off = (1e-11 * float(np.abs(scored).max())) ** 2  # no lower variance is real
        self.origin = Origin.of(data, self.warmup, self.max_lag)
        for part in self._parts:
            part.windows = self.windows

    @property
    def parts(self) -> tuple["Problem", ...]:
        """A problem for each output alone, with the same lags, warm-up and windows."""
        return self._parts or (self,)

    def _warmed(self, signals: Floats, bounds: Ints, kept: Ints | slice = slice(None)) -> Records:
        """An output that a warm-up lacks starts from NaN, unless its segment has none at all."""
        outputs, weights = len(self.data.outputs), self.data.aligned.weights
        records = simulation.warmed(signals, bounds, self.warmup, outputs, wait=self.data.dynamic)
        if (idle := np.isnan(records.initial).all(axis=1)).any():
            records.initial[idle] = [part._level for part in self.parts]
        weights = None if weights is None else weights[kept]
        return simulation.weighed(records, weights, self.loss == "absolute")

    @cached
    def _level(self) -> float:
        return float(np.nanmean(self.data.signals[-1]))

    @cached
    def _blank(self) -> Program:
        return lower(self.model([Number(0.0)])).program(self.columns)

    def assemble(self, terms: Iterable[Node]) -> Program:
        """The program of a sum of terms, for this problem's records."""
        return assemble(list(terms), self.columns, self._blank)

    def model(
        self,
        terms: Iterable[Node],
        noise: float | None = None,
        disturbance: Disturbance | None = None,
    ) -> Model:
        """The model of this data's output that is the sum of `terms`, and errs by `noise`."""
        data, ranges = self.data, self.origin.ranges
        if self._parts:
            raise ValueError(
                f"One sum is for one output, and the data has {listed(data.outputs)}. Take each "
                f"alone, as with data.only({data.output!r})."
            )
        kind = Kind.DIFFERENCE if data.dynamic else Kind.ALGEBRAIC
        equation = Equation(data.output, tuple(terms), kind, noise=noise, disturbance=disturbance)
        return Model((equation,), data.period, (), (), ranges, self.warmup, origin=self.origin)

    def adopt(self, equation: Model | str) -> Model:
        """A user's model as one of this data, or a ValueError that says why it is not.

        A system's outputs are put in the data's order, and any others become hidden.
        """
        model = equation if isinstance(equation, Model) else Model.parse(equation)
        attached = self.attached(model)
        model.align(self.data)
        if model.is_sum:
            (only,) = model.equations
            return self.model(only.terms, only.noise, only.disturbance)
        if self.data.dynamic and not attached.dynamic:  # so that it runs as its data does
            equations = tuple(each._replace(kind=Kind.DIFFERENCE) for each in attached.equations)
            return replace(attached, equations=equations)
        return attached

    def attached(self, model: Model) -> Model:
        """`model` with this data's outputs, period, ranges and warm-up, and else as it stands."""
        data = self.data
        if not set(data.outputs) <= set(model.outputs):
            raise ValueError(
                f"The equation is for {listed(model.outputs)}, not {listed(data.outputs)}."
            )
        ranges, period = {**model.ranges, **self.origin.ranges}, data.period or model.period
        return replace(
            self._ordered(model),
            period=period,
            ranges=ranges,
            stated_warmup=self.warmup,
            origin=self.origin,
        )

    def _ordered(self, model: Model) -> Model:
        """`model` with exactly the data's outputs, whose order is that of the rows it runs on."""
        if model.outputs == (names := self.data.outputs):
            return model
        ordered = (model.defined[name] for name in names)
        equations = [
            next(ordered) if each.name in names else each._replace(hidden=True, disturbance=None)
            for each in model.equations
        ]
        return replace(model, equations=tuple(equations))

    def step(self, model: Model) -> Step:
        """The lowered form of a model of this data, with the outputs in the data's order."""
        if model.is_sum:  # which is one line as it stands
            return measurement(model, [Line(model.output, model.terms)])
        return self._ordered(model).lowerings.usual().step

    def program(self, model: Model) -> Program:
        """The program of a model of this data, for this problem's records."""
        if model.is_plain:
            return with_noise(self.assemble(model.terms), model.equations[0].noise)
        if not model.is_sum and model.inputs == self.data.inputs:
            return self._ordered(model).lowerings.usual().program
        return self.step(model).program(self.columns)

    @property
    def is_dense(self) -> bool:
        """Whether most outputs follow one that was measured."""
        rows = len(self.data) - self.warmup * len(self.records.initial)
        return self.data.dynamic and all(2 * part.count > rows for part in self.parts)

    @property
    def whitens(self) -> bool:
        """Whether errors may be fitted under a coloured disturbance."""
        return self.is_dense and self.loss == "squared"

    @cached
    def outliers(self) -> Ints:
        """The rows where an output is grossly wrong. Objectives score it, but fitting does not."""
        if self._parts:
            return np.unique(np.concatenate([part.outliers for part in self._parts]))
        data = self.data
        return outliers(data.signals, data.bounds, self.evidence, self.is_dense, data.trusted[-1])

    @cached
    def cleaned(self) -> Records:
        """The records without each output's `outliers`. Their signals have no gaps."""
        signals, bounds = self.data.signals.copy(), self.data.bounds
        outputs = signals[len(self.columns) :]
        for output, part in zip(outputs, self.parts, strict=True):
            output[part.outliers] = np.nan
        records = self._warmed(signals, bounds)._replace(measured=outputs.copy())
        outputs[:] = [lags.interpolated(output, bounds) for output in outputs]
        return self._bridged(records)

    def _bridged(self, records: Records) -> Records:
        """Where few outputs are missing, straight lines across them serve a warm-up well enough."""
        if records.dense or not self.is_dense:
            return records
        rows = simulation.warm_rows(records)
        records.measured[:, rows] = records.signals[len(self.columns) :, rows]
        return records._replace(dense=True)

    @cached
    def windows(self) -> tuple[Ints, Ints] | None:
        """The rows that a search for structure needs, and their bounds; None for all."""
        whole, rows = self.cleaned, len(self.data)
        fewest = min(part.count for part in self.parts)
        wanted = max(_SAMPLE_ROWS, 1000 * rows // fewest, 40 * self.warmup)
        if self.data.dynamic and rows > wanted:
            memory = max(map(lags.memory, whole.signals[len(self.columns) :]))
            wanted = max(wanted, min(100 * memory, _MOST_SAMPLE_ROWS))
        if rows < 1.5 * wanted:
            return None
        if self.data.dynamic:
            length = wanted // _WINDOWS
            # Each window starts at a measured output, and they are spread over those there are.
            known = np.flatnonzero(~np.isnan(whole.measured).all(axis=0))
            last = max(np.searchsorted(known, known[-1] - length, "right") - 1, 0)
            starts = np.minimum(known[np.linspace(0, last, _WINDOWS).astype(int)], rows - length)
            kept = np.unique(starts[:, None] + np.arange(length))
            cuts = np.flatnonzero(np.isin(kept, [*starts, *self.data.bounds]))
        else:
            kept = np.sort(np.random.default_rng(0).permutation(rows)[:wanted])
            cuts = np.zeros(1, int)
        windows = kept, np.append(cuts, len(kept))
        counts = simulation.scored(self._within(*windows)).sum(axis=1)
        needed = np.minimum([part.count for part in self.parts], _SAMPLE_ROWS) // 10 + 5
        return windows if (counts >= needed).all() else None

    def _within(self, kept: Ints, bounds: Ints) -> Records:
        signals = np.ascontiguousarray(self.cleaned.signals[:, kept])
        gapped = np.vstack([signals[: len(self.columns)], self.cleaned.measured[:, kept]])
        records = self._warmed(np.ascontiguousarray(gapped), bounds, kept)
        return self._bridged(records._replace(signals=signals))

    @cached
    def sample(self) -> Records:
        """`cleaned`, or its `windows` where it is long."""
        return self.cleaned if self.windows is None else self._within(*self.windows)

    @cached
    def sample_count(self) -> int:
        """The number of measurements that are scored in `sample`."""
        return int(simulation.scored(self.sample).sum())

    @cached
    def evidence(self) -> Floats:
        """For each input and lag, how strongly an output answers it, in standard errors."""
        if self._parts:
            return np.asarray(np.max([part.evidence for part in self._parts], axis=0))
        evidence = lags.lag_evidence(self.data.signals, self.data.bounds, self.max_lag)
        evidence[:, : self.first_lag] = 0.0
        return evidence

    @cached
    def acting(self) -> dict[str, int]:
        """The inputs that a model may read, each with the first lag at which it may act.

        One that follows an output cannot act at once, and its controller's setpoints only act
        through it. Otherwise the controller's inverse would fit best.
        """
        data, found = self.data, loops(self.data)
        unused = {name for loop in found for name in loop.setpoints}
        followers = {loop.input for loop in found if loop.at_once}
        return {
            name: max(self.first_lag, int(name in followers))
            for name, values in zip(data.inputs, self.sample.signals, strict=False)
            if np.ptp(values) and name not in unused
        }

    @cached
    def dead_times(self) -> Ints:
        """The likeliest lag at which each input first acts on each output: [output, input].

        It is `first_lag` where the data show none. A differential equation takes one sample of
        it by itself, so its `delay` is a sample shorter.
        """
        found = np.zeros((len(self.parts), len(self.columns)), np.int64)
        for row, part in zip(found, self.parts if self.data.dynamic else (), strict=False):
            row[:] = lags.dead_times(part.cleaned.signals, self.data.bounds, part.evidence)
        return np.maximum(found, self.first_lag)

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
