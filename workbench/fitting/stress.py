"""Tests whether a model stays sane on inputs like those that it was fitted to."""

import numpy as np

from workbench.arrays import Floats
from workbench.fitting.problem import Problem
from workbench.model import simulation
from workbench.model.kernels.program import Program, Records

_STRESSED, _EXTRAPOLATED = 1.15, 1.3  # amplitudes that a model must bear, and is charged for
_ALLOWED_RANGES = 1.0  # how far outside the measured range an output may go, in such ranges
_SHORT, _LONG = 1_000, 30_000


def _shuffled(problem: Problem, rows: int) -> Floats:
    """Each input on its own, cut into blocks that are then drawn at random."""
    inputs = problem.sample.signals[:-1]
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


def _records(runs: list[tuple[Floats, float]]) -> Records:
    """Free runs, each on some inputs and from an output."""
    bounds = np.cumsum([0] + [inputs.shape[1] for inputs, _ in runs])
    return Records(
        np.ascontiguousarray(np.hstack([inputs for inputs, _ in runs])),
        np.zeros((1, bounds[-1])),
        np.column_stack([bounds[:-1], bounds[:-1], bounds[1:]]),
        np.array([[start] for _, start in runs]),
        True,
    )


def shuffled_records(problem: Problem) -> Records:
    """A free run on the inputs amplified, and shuffled in blocks against each other."""
    rows = max(2 * _SHORT, problem.sample.rows)
    inputs = _amplified(_shuffled(problem, rows), _EXTRAPOLATED)
    return _records([(inputs, problem.sample.signals[-1, 0])])


class StressTest:
    """The training inputs reversed, amplified, and shuffled in blocks against each other.

    A model passes if its output stays near the measured range, or near that of the problem's
    linear model on the same inputs: so an integrating plant may have an integrating model.
    A `thorough` test also runs for many times the length of the data.
    """

    def __init__(self, problem: Problem, linear: Program, thorough: bool = False) -> None:
        inputs, output = problem.sample.signals[:-1], problem.sample.signals[-1]
        rows = len(output) if thorough else min(len(output), _SHORT)
        wider = _amplified(inputs, _STRESSED)
        runs = [(wider[:, : -rows - 1 : -1], output[-1]), (_shuffled(problem, rows), output[0])]
        if thorough:
            runs += [(wider, output[0]), (_shuffled(problem, min(20 * rows, _LONG)), output[0])]
        self._records = _records(runs)
        seen = np.concatenate(
            [simulation.estimated(linear, self._records)[0], problem.cleaned.measured[0]]
        )
        low, high = np.nanmin(seen), np.nanmax(seen)
        self._low = low - _ALLOWED_RANGES * (high - low)
        self._high = high + _ALLOWED_RANGES * (high - low)

    def passes(self, program: Program) -> bool:
        """Whether the free run stays finite and within bounds."""
        outputs = simulation.estimated(program, self._records)
        return bool(self._low <= outputs.min() and outputs.max() <= self._high)
