"""Tests whether a model stays sane on inputs like those that it was fitted to."""

import numpy as np

from workbench.arrays import Floats
from workbench.fitting.problem import Problem
from workbench.kernels.interpreter import run
from workbench.kernels.program import Program, Records

_AMPLIFIED = 1.15
_ALLOWED_RANGES = 2.0  # how far outside the measured range an output may go, in such ranges
_WINDOW = 1_000


def _shuffled(inputs: Floats, block: int, rng: np.random.Generator, rows: int) -> Floats:
    """Each input on its own, cut into blocks that are then drawn at random."""
    starts = rng.integers(inputs.shape[1], size=(len(inputs), -(-rows // block), 1))
    picks = (starts + np.arange(block)).reshape(len(inputs), starts.shape[1] * block)[:, :rows]
    return np.take_along_axis(inputs, picks % inputs.shape[1], axis=1)


def _amplified(inputs: Floats) -> Floats:
    """Wider swings. An input that was never negative comes at most a little nearer to zero."""
    centre, lowest = inputs.mean(axis=1, keepdims=True), inputs.min(axis=1, keepdims=True)
    wider = centre + _AMPLIFIED * (inputs - centre)
    return np.maximum(wider, np.where(lowest >= 0, lowest / _AMPLIFIED, -np.inf))


class StressTest:
    """The training inputs reversed, amplified, and shuffled in blocks against each other.

    A model passes if its output stays near the measured range, or near that of `reference` on the
    same inputs. With a linear reference, an integrating plant may have an integrating model.
    A `thorough` test also runs for many times the length of the data.
    """

    def __init__(self, problem: Problem, reference: Program, thorough: bool = False) -> None:
        sample, rng = problem.sample, np.random.default_rng(0)
        inputs, output = sample.signals[:-1], sample.signals[-1]
        rows = len(output) if thorough else min(len(output), _WINDOW)
        block = max(rows // 12, 1) if problem.data.dynamic else 1
        runs = [_amplified(inputs)[:, ::-1][:, :rows], _shuffled(inputs, block, rng, rows)]
        if thorough:
            runs += [_amplified(inputs), _shuffled(inputs, block, rng, min(20 * rows, 30_000))]
        bounds = np.cumsum([0] + [each.shape[1] for each in runs])
        self.records = Records(
            np.ascontiguousarray(np.hstack(runs)),
            np.full(bounds[-1], np.nan),
            np.column_stack([bounds[:-1], bounds[:-1], bounds[1:]]),
            np.array([output[-1], output[0], output[0], output[0]][: len(runs)]),
        )
        self.reference = run(reference, self.records)
        low, high = np.nanmin(problem.cleaned.measured), np.nanmax(problem.cleaned.measured)
        low, high = np.nanmin(self.reference, initial=low), np.nanmax(self.reference, initial=high)
        self.low, self.high = np.array([low, high]) + _ALLOWED_RANGES * (high - low) * np.array(
            [-1, 1]
        )

    def outputs(self, program: Program) -> Floats:
        """The free run on the test's inputs."""
        return run(program, self.records)

    def passes(self, program: Program) -> bool:
        """Whether the free run stays finite and within bounds."""
        outputs = self.outputs(program)
        return bool(self.low <= outputs.min() and outputs.max() <= self.high)
