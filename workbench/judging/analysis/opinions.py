"""What data says of a model's gains and times: as its structure stands, and with what it may lack.

A search drops every term that is not significant, also where the data could not have shown it. So
a second opinion comes from a linear regression with such terms put back.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.data import Aligned
from workbench.fitting.lags import interpolated, memory
from workbench.judging.analysis.figures import Answer, SmallSteps
from workbench.judging.analysis.intervals import Opinion
from workbench.judging.analysis.uncertainty import Evidence, Regression
from workbench.model.model import Model

_SLOWER = 3.0  # the time constant of a mode that may be missing, over the model's 63% time
_PRIOR_ODDS, _MOST_ODDS = 0.5, 3.0  # that something is missing
_MOST_OTHERS = 3  # inputs that may take over some of an input's effect

_Place = tuple[int, int]


class _Term(NamedTuple):
    """A `signal` that may add to an output, and the `gradient` of its `input`'s figures by it."""

    input: str | None
    signal: Floats
    gradient: Floats


class Opinions:
    """The opinions on the small `steps` of a model, from its errors on `aligned`."""

    def __init__(self, model: Model, aligned: Aligned, steps: SmallSteps) -> None:
        self._model, self._aligned, self._answer = model, aligned, steps.answer
        self._evidence = evidence = Evidence(model, aligned)
        self._fit = Regression(evidence.jacobian, evidence.residuals, aligned.bounds).fit()
        self._figures = steps.answer.figures
        self._gradients = steps.gradients(evidence.names, self._fit)

    def _place(self, output: str, name: str) -> _Place | None:
        model = self._model
        reaches = name in model.dead_times.get(output, ())
        return (model.outputs.index(output), model.inputs.index(name)) if reaches else None

    def own(self, output: str, name: str) -> Opinion | None:
        """The model's opinion on an input's effect, if it has that input."""
        place = self._place(output, name)
        return place and Opinion.of(self._figures[place], self._gradients[place], self._fit)

    def doubting(self, output: str, inputs: Mapping[str, Floats]) -> dict[str, list[Opinion]]:
        """For each of some moving `inputs`, the opinions without and with what may be missing.

        The weight of the second is its odds against all others.
        """
        evidence, row = self._evidence, self._model.outputs.index(output)
        terms, count = [*self._terms(output, inputs)], len(evidence.names)
        owners = [term.input for term in terms]
        columns = np.stack([evidence.column(row, term.signal) for term in terms], axis=-1)
        jacobian = np.concatenate([evidence.jacobian, columns], axis=-1)
        regression = Regression(jacobian, evidence.residuals, self._aligned.bounds)

        def opinion(name: str, added: list[int]) -> Opinion:
            place = self._place(output, name)
            figures = self._figures[place] if place else np.array([0.0, np.nan, np.nan])
            own = self._gradients[place] if place else np.zeros((len(figures), count))
            more = [terms[n].gradient * (owners[n] == name) for n in added]
            fit = regression.fit([*range(count), *(count + n for n in added)])
            return Opinion.of(figures, own, fit, np.transpose(more))

        likeness = np.abs(np.atleast_2d(np.corrcoef([*inputs.values()])))
        found = {}
        for name, alike in zip(inputs, likeness, strict=True):
            others = [[*inputs][i] for i in np.argsort(-alike, kind="stable")[: 1 + _MOST_OTHERS]]
            plain = opinion(
                name,
                [owners.index(name), owners.index(None)][: 1 + (not self._place(output, name))],
            )
            wide = opinion(
                name, [n for n, each in enumerate(owners) if each in (None, name, *others)]
            )
            size = np.nanstd(self._aligned.measured[row]) / inputs[name].std()
            found[name] = [plain, _tempered(plain, wide, math.hypot(plain.figures[0], size / 2))]
        return found

    def _terms(self, output: str, inputs: Mapping[str, Floats]) -> Iterator[_Term]:
        """What an output may lack: for each input, first the likeliest; then what no input owns.

        An input that is left out may act as the others do, and one that is read may do so later or
        sooner. Each may have a slower mode. The level may be off, and the start not at rest.
        """
        model, bounds = self._model, self._aligned.bounds
        row, lengths = model.outputs.index(output), np.diff(bounds)
        times = self._figures[row, :, 1:].sum(axis=1)
        if not np.isfinite(times).any():
            times = np.array([memory(interpolated(self._aligned.measured[row], bounds))])
        usual = (1 + float(np.nanmax(times))) * model.dynamic

        def from_rest(response: Callable[[Floats], Floats], signal: Floats) -> Floats:
            return np.concatenate([response(signal[a:b] - signal[a]) for a, b in pairwise(bounds)])

        for name, signal in inputs.items():
            place, starts = self._place(output, name), np.repeat(signal[bounds[:-1]], lengths)
            if place and model.dynamic:
                yield _Term(name, from_rest(partial(self._later, place), signal), np.eye(3)[2])
            for constant in [usual] * (not place or not usual) + [_SLOWER * usual] * model.dynamic:
                lag = partial(_lagged, constant)
                lagged = starts - signal.mean() + from_rest(lag, signal)
                yield _Term(name, lagged, self._gradient(place, lag))
        since = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
        yield _Term(None, np.ones(len(since)), np.zeros(3))
        if model.dynamic:
            yield _Term(None, np.exp(-since / (_SLOWER * usual)), np.zeros(3))

    def _later(self, place: _Place, signal: Floats) -> Floats:
        """How the answer to `signal` changes with a sample more of delay."""
        from scipy.signal import fftconvolve  # slow to import

        impulse, constant = np.diff(self._answer.steps[place], prepend=0.0), self._figures[place][1]
        if not constant > 0:
            return np.zeros(len(signal))
        tail = impulse[-1] * np.exp(-np.arange(1, min(5 * constant, len(signal))) / constant)
        sooner = fftconvolve(np.diff(signal, prepend=0.0), np.append(impulse, tail))
        return np.asarray(-sooner[: len(signal)])

    def _gradient(self, place: _Place | None, lag: Callable[[Floats], Floats]) -> Floats:
        """The figures' gradient by the weight of a `lag` of gain 1 beside the model."""
        if not (place and np.isfinite(self._figures[place]).all()):
            return np.array([1.0, 0.0, 0.0])
        gain, steps = (each[place][None, None] for each in self._answer)
        size, added = 1e-5 * gain.item(), lag(np.ones(steps.size))
        up, down = (Answer(gain + n, steps + n * added).figures[0, 0] for n in (size, -size))
        return np.asarray((up - down) / (2 * size))


def _tempered(plain: Opinion, wide: Opinion, reach: float) -> Opinion:
    """`wide`, if what is missing moves the gain by about `reach` at most, with its posterior odds.

    As in Hausman's test, the variance of the shift between the two is the difference of theirs.
    """
    before, after = plain.covariance[0, 0], wide.covariance[0, 0]
    shift, variance = wide.figures - plain.figures, max(after - before, after / 10, 1e-200)
    if wide.loose[0] or not np.isfinite([shift[0], variance, reach]).all():
        return wide._replace(weight=_PRIOR_ODDS)
    doubt = variance / (variance + reach**2)
    factor = math.sqrt(doubt) * math.exp(min((1 - doubt) * shift[0] ** 2 / variance / 2, 300))
    return wide._replace(
        figures=wide.figures - doubt * shift,
        covariance=wide.covariance + doubt * (plain.covariance - wide.covariance),
        weight=min(_PRIOR_ODDS * factor, _MOST_ODDS),
    )


def _lagged(constant: float, signal: Floats) -> Floats:
    """`signal` through a lag of gain 1 that starts at zero, or as it is with no time `constant`."""
    from scipy.signal import lfilter  # slow to import

    if not constant:
        return signal
    pole = math.exp(-1 / constant)
    return np.asarray(lfilter([0.0, 1 - pole], [1.0, -pole], signal))
