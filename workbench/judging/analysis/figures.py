"""The gain, time constant and delay of a small step, and how a model's numbers move them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.judging.analysis import operating
from workbench.judging.analysis.linearisation import state_space
from workbench.judging.analysis.uncertainty import Fit
from workbench.model.kernels.program import Program
from workbench.model.kernels.program import parameters as tunable
from workbench.model.lowering import lower
from workbench.model.model import Model
from workbench.model.running import Lowered

FIGURES = ("gain", "time constant", "delay")
_LONGEST, _SHORTEST = 1 << 16, 32  # samples of a step response
_SHARES = (1e-7, 1e-4)  # the least and the most by which a difference moves a number


class Answer(NamedTuple):
    """The `gains`, [output, input], and the `steps` that lead to them, [output, input, sample]."""

    gains: Floats
    steps: Floats

    @property
    def figures(self) -> Floats:
        """The `FIGURES`, [output, input, figure], with times in samples.

        They are those of the first-order lag and dead time that reaches 28.3% and 63.2% of the gain
        when the model does: the two-point method. It is exact for such a lag.
        """
        with np.errstate(all="ignore"):
            left = 1 - self.steps / self.gains[..., None]
            decays = np.pad(-np.log(left.clip(1e-9)), ((0, 0), (0, 0), (1, 0)))
            early, late = (_crossing(decays, level) for level in (1 / 3, 1.0))
        constant = 1.5 * (late - early)
        return np.stack([self.gains, constant, late - constant], axis=-1)


def _crossing(rising: Floats, level: float) -> Floats:
    """When each curve, which starts at sample -1, first reaches `level`; NaN if it never does."""
    reached = rising >= level
    first = reached.argmax(axis=-1)[..., None]
    before, after = (np.take_along_axis(rising, first - n, -1)[..., 0] for n in (1, 0))
    time = first[..., 0] - 1 - (after - level) / (after - before)
    return np.where(reached.any(axis=-1), time.clip(0), np.nan)


class SmallSteps:
    """A model's answer to small steps of its inputs about an operating `point`."""

    def __init__(self, model: Model, point: Mapping[str, float]) -> None:
        plant = model.without_disturbances(keep_means=True).numbered()
        step = lower(plant, None, model.lowerings.plant.scheme(None))
        self._model, self.point, self._plant = model, point, Lowered(step, step.program())
        self.answer = self._answer(self._plant.program)

    def over(self, samples: float) -> Answer:
        """The answer over at least so many `samples`."""
        return self._answer(self._plant.program, int(min(samples, _LONGEST)) + 1)

    def _answer(self, program: Program, samples: int = _SHORTEST) -> Answer:
        """The answer over at least so many `samples`, and until it is well on its way."""
        model = self._model
        state = operating.steady_states(model, self.point, self._plant._replace(program=program))
        gains = state.gains[0]
        following, now = state_space(state.slopes(False), len(model.inputs))
        power, drive = np.hsplit(following, [len(following)])
        seen, steps = np.hsplit(now[state.shown], [len(following)])
        seen, steps, settles = seen[None], steps[None], np.isfinite(gains) & (gains != 0)
        with np.errstate(all="ignore"):
            while len(steps) < samples or (
                len(steps) < _LONGEST and not ((steps / gains > 0.8).any(axis=0) | ~settles).all()
            ):
                seen, power = np.concatenate([seen, seen @ power]), power @ power
                steps = np.concatenate([steps[:1], seen[:-1] @ drive]).cumsum(axis=0)
        return Answer(gains, np.moveaxis(steps, 0, -1))

    def gradients(self, names: list[str], fit: Fit) -> Floats:
        """The figures' derivatives by the numbers in `names`, [output, input, figure, number].

        The differences run along the axes of `fit`, since numbers that nearly make up for each
        other would magnify the errors of any others.
        """
        program, shape = self._plant.program, self.answer.figures.shape
        places = tunable(program)[[self._plant.step.numbers.index(name) for name in names]]
        sizes = np.abs(program.values[places]) + fit.units
        shares = np.abs(fit.axes / sizes).max(axis=1, initial=0.0, keepdims=True)
        moves = fit.axes / shares * (0.01 * shares).clip(*_SHARES)

        def figures(move: Floats) -> Floats:
            values = program.values.copy()
            values[places] += move
            return self._answer(
                program._replace(values=values), self.answer.steps.shape[-1]
            ).figures

        with np.errstate(all="ignore"):
            changes = np.reshape(
                [figures(move) - figures(-move) for move in moves], (len(moves), np.prod(shape))
            )
            return np.reshape(changes.T @ np.linalg.inv(2 * moves).T, (*shape, len(names)))
