"""The records that state equations are fitted to: in standard scores, and perhaps coarser."""

import numpy as np

from workbench.arrays import Floats
from workbench.caching import cached
from workbench.fitting import lags
from workbench.fitting.constants import TUNING
from workbench.fitting.problem import Problem
from workbench.model import simulation
from workbench.model.kernels.program import Records
from workbench.search.methods.states.drafting import Bench
from workbench.search.methods.states.structure import Source, Variable
from workbench.search.methods.states.units import Change


def _means(signals: Floats, firsts: list[int], stride: int) -> Floats:
    """The mean of what is known in `stride` samples from each of `firsts`."""
    windows = signals[:, np.clip(np.add.outer(firsts, np.arange(stride)), 0, signals.shape[1] - 1)]
    counts = (~np.isnan(windows)).sum(axis=2)
    return np.ascontiguousarray(np.nansum(windows, axis=2) / np.where(counts, counts, np.nan))


def coarser(records: Records, stride: int) -> Records:
    """Every so many rows: each input's mean until the next, and each output's mean about it."""
    rows: list[int] = []
    segments = []
    for start, free, stop in records.segments.tolist():
        if kept := range(start + stride // 2, stop - stride + 1, stride):
            warm = min(-((start - free) // stride), len(kept))
            segments.append((len(rows), len(rows) + warm, len(rows) + len(kept)))
            rows += kept
    firsts, weights = [row - stride // 2 for row in rows], records.weights
    measured = _means(records.measured, firsts, stride)
    if len(weights):  # a mean has the mean of its rows' variances
        weights = _means(np.where(weights > 0, weights, np.nan)[None] ** -2, firsts, stride)[0]
        weights = np.nan_to_num(weights**-0.5)
    initial = np.zeros((len(segments), len(measured)))
    signals = _means(records.signals, rows, stride)
    return Records(signals, measured, np.array(segments), initial, False, weights, records.scales)


class Benches:
    """`measured` leads from each signal's standard score to its own unit."""

    def __init__(self, problem: Problem) -> None:
        self._problem, signals, inputs = problem, problem.sample.signals, len(problem.columns)
        self._centres, self._spreads = signals.mean(axis=1), signals.std(axis=1)
        self._spreads[self._spreads <= 1e-12 * np.abs(self._centres)] = 1.0
        keys: list[Variable] = [
            *map(Source, range(inputs)),
            *(~j for j in range(len(problem.parts))),
        ]
        changes = map(Change, self._spreads.tolist(), self._centres.tolist())
        self.measured = dict(zip(keys, changes, strict=True))
        self.fine_is_whole = problem.windows is None
        self.memories = [max(lags.memory(each), 1) for each in problem.cleaned.signals[inputs:]]

    def widened(self, records: Records) -> Records:
        """The records with their warm-ups scored too, but for a dead time: they show the start."""
        late = int(self._problem.dead_times.max(initial=0))
        return simulation.scored_from(records, min(late, self._problem.warmup))

    def _bench(self, records: Records, stride: int) -> Bench:
        centres, spreads, inputs = (
            self._centres[:, None],
            self._spreads[:, None],
            len(self._problem.columns),
        )
        records = self.widened(records)._replace(
            signals=(records.signals - centres) / spreads,
            measured=(records.measured - centres[inputs:]) / spreads[inputs:],
            scales=np.ones(len(records.scales)),
        )
        quick = min(self.memories) < TUNING.smooth_memory * stride
        records = coarser(records, stride) if stride > 1 else records
        return Bench(records, np.ones(len(self.memories)), stride, int(quick))

    @cached
    def fine(self) -> Bench:
        """The problem's sample."""
        return self._bench(self._problem.sample, 1)

    @cached
    def coarse(self) -> Bench:
        """All the rows at a coarser step if they are oversampled, or else the sample."""
        problem = self._problem
        shortest = int(np.median(np.diff(problem.data.bounds)))
        stride = min(
            min(self.memories) // TUNING.coarse_memory,
            len(problem.data) // TUNING.coarse_rows,
            shortest // 50,
        )
        stride -= 1 - stride % 2  # so that a mean has a middle
        if stride < 3 or len(problem.data) // stride > problem.sample.rows:
            return self.fine
        return self._bench(problem.cleaned, stride)

    def in_units(self, bench: Bench) -> Bench:
        """The same bench in the user's units, with time in seconds."""
        records, inputs = bench.records, len(self._problem.columns)
        centres, spreads = self._centres[:, None], self._spreads[:, None]
        records = records._replace(
            signals=records.signals * spreads + centres,
            measured=records.measured * spreads[inputs:] + centres[inputs:],
            scales=self._spreads[inputs:][: len(records.scales)].copy(),
        )
        period = self._problem.data.period or 1.0
        return bench._replace(records=records, spreads=self._spreads[inputs:], period=period)
