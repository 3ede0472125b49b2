"""Tests whether a model stays sane on inputs like those that it was fitted to."""

import numpy as np

from workbench.arrays import Floats
from workbench.fitting.constants import TUNING
from workbench.fitting.linear_models import best_linear
from workbench.fitting.problem import Problem
from workbench.model import simulation
from workbench.model.kernels.program import Program, Records

_ALLOWED_RANGES = 1.0  # how far outside the measured range an output may go, in such ranges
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


class StressTest:
    """The training inputs reversed, amplified, and shuffled in blocks against each other.

    A model passes if its output stays near the measured range, or near that of the problem's
    linear model on the same inputs: so an integrating plant may have an integrating model.
    A `thorough` test also runs for many times the length of the data.
    """

    def __init__(self, problem: Problem, thorough: bool = False) -> None:
        inputs, outputs = np.split(problem.sample.signals, [len(problem.columns)])
        rows = outputs.shape[1] if thorough else min(outputs.shape[1], _SHORT)
        wider, first = _amplified(inputs, TUNING.stress), outputs[:, 0]
        runs = [(wider[:, : -rows - 1 : -1], outputs[:, -1]), (_shuffled(problem, rows), first)]
        if thorough:
            runs += [(wider, first), (_shuffled(problem, min(20 * rows, _LONG)), first)]
        self._records = records = _records(runs)
        linear = problem.program(best_linear(problem).without_disturbances(keep_means=True))
        seen = np.hstack([simulation.estimated(linear, records), problem.cleaned.measured])
        low, high = np.nanmin(seen, axis=1), np.nanmax(seen, axis=1)
        self._low = low - _ALLOWED_RANGES * (high - low)
        self._high = high + _ALLOWED_RANGES * (high - low)

    def passes(self, program: Program) -> bool:
        """Whether the free run stays finite and within bounds."""
        outputs = simulation.estimated(program, self._records)
        return bool(
            (self._low <= outputs.min(axis=1)).all() and (outputs.max(axis=1) <= self._high).all()
        )
