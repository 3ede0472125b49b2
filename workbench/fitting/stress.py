"""Tests whether a model stays sane on inputs like those that it was fitted to."""

import numpy as np

from workbench.arrays import Floats
from workbench.caching import per_owner
from workbench.fitting.constants import TUNING
from workbench.fitting.linear_models import best_linear
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import best_run
from workbench.model import simulation
from workbench.model.kernels.program import Program, Records

_ALLOWED_RANGES = 1.0  # how far outside the measured range an output may go, in such ranges
_CLOSE, _FASTER = 0.1, 2.0  # an integrator's error over the output's deviation, and its speed
_SHORT, _LONG = 1_000, 30_000


def _shuffled(problem: Problem, rows: int) -> Floats:
    """Each input on its own, cut into blocks that are then drawn at random."""
    inputs = problem.sample.signals[: len(problem.columns)]
    count, length = inputs.shape
    block = max(min(length, rows) // 10, 1) if problem.data.dynamic else 1
    blocks = -(-rows // block)
    starts = np.random.default_rng(rows).integers(length, size=(count, blocks, 1))
    picks = (starts + np.arange(block)).reshape(count, blocks * block)[:, :rows]
    return np.take_along_axis(inputs, picks % length, axis=1)


def _amplified(inputs: Floats, factor: float) -> Floats:
    """Wider swings. An input that was never negative comes at most a little nearer to zero."""
    centre, lowest = inputs.mean(axis=1, keepdims=True), inputs.min(axis=1, keepdims=True)
    wider = centre + factor * (inputs - centre)
    kept: Floats = np.maximum(wider, np.where(lowest >= 0, lowest / factor, -np.inf))
    return kept


def _records(runs: list[tuple[Floats, Floats]]) -> Records:
    """Free runs, each on some inputs and from some outputs."""
    bounds = np.cumsum([0] + [inputs.shape[1] for inputs, _ in runs])
    return Records(
        np.ascontiguousarray(np.hstack([inputs for inputs, _ in runs])),
        np.zeros((len(runs[0][1]), bounds[-1])),
        np.column_stack([bounds[:-1], bounds[:-1], bounds[1:]]),
        np.array([starts for _, starts in runs]),
        True,
    )


@per_owner
def shuffled_records(problem: Problem) -> Records:
    """A free run on amplified and shuffled inputs, which is scored once its start has faded."""
    rows, first = 2 * _SHORT, problem.sample.signals[len(problem.columns) :, 0]
    records = _records([(_amplified(_shuffled(problem, rows), TUNING.stress), first)])
    return records._replace(segments=np.array([[0, rows // 4, rows]]), dense=False)


class StressTest:
    """The training inputs reversed, amplified, and shuffled in blocks against each other.

    A model passes if its output stays near the measured range, or near that of the problem's
    linear model on the same inputs, or if it integrates as the plant plainly does.
    A `thorough` test also runs for many times the length of the data.
    """

    def __init__(self, problem: Problem, thorough: bool = False) -> None:
        inputs, outputs = np.split(problem.sample.signals, [len(problem.columns)])
        rows = outputs.shape[1] if thorough else min(outputs.shape[1], _SHORT)
        wider, first = _amplified(inputs, TUNING.stress), outputs[:, 0]
        runs = [(wider[:, : -rows - 1 : -1], outputs[:, -1]), (_shuffled(problem, rows), first)]
        if thorough:
            runs += [(wider, first), (_shuffled(problem, min(20 * rows, _LONG)), first)]
        self._sample, self._records = problem.sample, (records := _records(runs))
        linear = problem.program(best_linear(problem).without_disturbances(keep_means=True))
        seen = np.hstack([simulation.estimated(linear, records), problem.cleaned.measured])
        low, high = np.nanmin(seen, axis=1), np.nanmax(seen, axis=1)
        self._low = low - _ALLOWED_RANGES * (high - low)
        self._high = high + _ALLOWED_RANGES * (high - low)

    def passes(self, program: Program) -> bool:
        """Whether the free run stays finite and within bounds, or else only integrates."""
        outputs = simulation.estimated(program, self._records)
        lows, highs = outputs.min(axis=1), outputs.max(axis=1)
        if (self._low <= lows).all() and (highs <= self._high).all():
            return True
        return bool(np.isfinite(outputs).all()) and self._integrates(program, outputs)

    def _integrates(self, program: Program, stressed: Floats) -> bool:
        """Whether a model that fits closely moves no faster under stress than on the data."""
        sample = self._sample
        usual = best_run(program, sample)
        left = np.nanstd(sample.measured - usual, axis=1) / np.nanstd(sample.measured, axis=1)
        speeds = [
            np.abs(np.delete(np.diff(run), records.segments[1:, 0] - 1, axis=1)).max(axis=1)
            for run, records in ((usual, sample), (stressed, self._records))
        ]
        return bool((left < _CLOSE).all() and (speeds[1] <= _FASTER * speeds[0]).all())
