"""What data says of a model's gains and times: as its structure stands, and with what it may lack.

A search drops every term that is not significant, also where the data could not have shown it. So
further opinions come from linear regressions with such terms put back.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from workbench.arrays import Floats
from workbench.data import Aligned
from workbench.fitting.lags import interpolated, memory
from workbench.judging.analysis.figures import Answer, SmallSteps
from workbench.judging.analysis.intervals import Opinion
from workbench.judging.analysis.linearisation import is_linear
from workbench.judging.analysis.uncertainty import Evidence, Regression
from workbench.model.model import Model

_SLOWER = 3.0  # the time constant of a mode that may be missing, over the model's 63% time
_BEND = 0.7  # the width of a bend that may be missing, in deviations of its signal
_PRIOR_ODDS, _MOST_ODDS = 0.5, 3.0  # that a mode or an input is missing
_MOST_OTHERS = 3  # inputs that may take over some of an input's effect

_Place = tuple[int, int]
_Response = Callable[[Floats], Floats]


class _Lack(Enum):
    """What a model may lack."""

    INPUT = auto()  # one that it leaves out, and that acts as the others do
    SCALE = auto()  # a number for a gain that was set to one
    DELAY = auto()
    BEND = auto()  # a curve that was fitted to the whole range may have the wrong slope here
    MODE = auto()  # a slower one
    START = auto()  # another level, or a slower mode that does not start at rest


class _Term(NamedTuple):
    """A `signal` that may add to an output, and the `gradient` of its `input`'s figures by it."""

    lack: _Lack
    input: str | None
    signal: Floats
    gradient: Floats


class Opinions:
    """The opinions on the small `steps` of a model, from its errors on `aligned`."""

    def __init__(self, model: Model, aligned: Aligned, steps: SmallSteps) -> None:
        self._model, self._aligned, self._answer = model, aligned, steps.answer
        self._evidence = evidence = Evidence(model, aligned)
        self._fit = Regression(evidence.jacobian, evidence.residuals, aligned.bounds).fit()
        self._figures, self._point = steps.answer.figures, steps.point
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

        The last has all but bends, and its weight is its odds against all others.
        """
        evidence, row = self._evidence, self._model.outputs.index(output)
        terms, count = [*self._terms(output, inputs)], len(evidence.names)
        columns = np.stack([evidence.column(row, term.signal) for term in terms], axis=-1)
        jacobian = np.concatenate([evidence.jacobian, columns], axis=-1)
        regression = Regression(jacobian, evidence.residuals, self._aligned.bounds)

        def opinion(name: str, lacks: set[_Lack], others: list[str]) -> Opinion | None:
            place, owners = self._place(output, name), (None, name, *others)
            lacks = lacks | {_Lack.SCALE}
            added = [n for n, t in enumerate(terms) if t.lack in lacks and t.input in owners]
            if not any(terms[n].input == name for n in added):
                return None
            figures = self._figures[place] if place else np.array([0.0, np.nan, np.nan])
            own = self._gradients[place] if place else np.zeros((len(figures), count))
            more = [terms[n].gradient * (terms[n].input == name) for n in added]
            fit = regression.fit([*range(count), *(count + n for n in added)])
            return Opinion.of(figures, own, fit, np.transpose(more))

        likeness, found = np.abs(np.atleast_2d(np.corrcoef([*inputs.values()]))), {}
        for name, alike in zip(inputs, likeness, strict=True):
            others = [[*inputs][i] for i in np.argsort(-alike, kind="stable")[: 1 + _MOST_OTHERS]]
            plain = opinion(name, set(), []) or self.own(output, name)
            plain = plain or opinion(name, {_Lack.INPUT, _Lack.START}, [])
            assert plain
            size = np.nanstd(self._aligned.measured[row]) / inputs[name].std()
            reach, found[name] = math.hypot(plain.figures[0], size / 2), [plain]
            for lack in (_Lack.DELAY, _Lack.BEND):
                if other := opinion(name, {lack}, []):
                    found[name].append(_tempered(plain, other, reach / 2)._replace(weight=1.0))
            wide = opinion(name, {*_Lack} - {_Lack.BEND}, others)
            found[name].append(_tempered(plain, wide or plain, reach))
        return found

    def _terms(self, output: str, inputs: Mapping[str, Floats]) -> Iterator[_Term]:
        model, bounds = self._model, self._aligned.bounds
        row, lengths = model.outputs.index(output), np.diff(bounds)
        times = self._figures[row, :, 1:].sum(axis=1)
        if not np.isfinite(times).any():
            times = np.array([memory(interpolated(self._aligned.measured[row], bounds))])
        usual = (1 + float(np.nanmax(times))) * model.dynamic

        def from_rest(response: _Response, signal: Floats) -> Floats:
            """A `response` of gain 1, with each segment at rest before it starts."""
            parts = [signal[a] + response(signal[a:b] - signal[a]) for a, b in pairwise(bounds)]
            return np.concatenate(parts)

        for name, signal in inputs.items():
            place, modes = self._place(output, name), {_Lack.MODE: _SLOWER * usual}
            if not place:
                modes[_Lack.INPUT] = usual
            elif 0 < abs(gain := self._figures[place][0]) < math.inf:
                own, moves = partial(self._like, place), signal - self._point[name]
                answer, scaled = from_rest(own, moves), np.array([1.0, 0.0, 0.0])
                if is_one(gain):
                    yield _Term(_Lack.SCALE, name, answer, scaled)
                if model.dynamic:
                    changes = np.diff(answer, prepend=0.0)
                    changes[bounds[:-1]] = 0.0
                    yield _Term(_Lack.DELAY, name, -gain * changes, np.array([0.0, 0.0, 1.0]))
                if not is_linear(model):
                    yield _Term(_Lack.BEND, name, _bent(answer), scaled)
                    if model.dynamic:
                        yield _Term(_Lack.BEND, name, from_rest(own, _bent(moves)), scaled)
            for lack, constant in modes.items():
                if model.dynamic or lack == _Lack.INPUT:
                    lag = partial(_lagged, constant)
                    lagged = from_rest(lag, signal - signal.mean())
                    yield _Term(lack, name, lagged, self._gradient(place, lag))
        since = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
        yield _Term(_Lack.START, None, np.ones(len(since)), np.zeros(3))
        if model.dynamic:
            yield _Term(_Lack.START, None, np.exp(-since / (_SLOWER * usual)), np.zeros(3))

    def _like(self, place: _Place, signal: Floats) -> Floats:
        """`signal` through the model's own dynamics at a gain of 1, with a lag for their tail."""
        from scipy.signal import fftconvolve  # slow to import

        gain, constant, _ = self._figures[place]
        steps = self._answer.steps[place] / gain
        tail = 1 + (steps[-1] - 1) * np.exp(-np.arange(1, len(signal)) / np.fmax(constant, 1e-3))
        impulse = np.diff(np.append(steps, tail)[: len(signal)], prepend=0.0)
        return np.asarray(fftconvolve(signal, impulse)[: len(signal)])

    def _gradient(self, place: _Place | None, lag: _Response) -> Floats:
        """The figures' gradient by the weight of a `lag` of gain 1 beside the model."""
        if not (place and np.isfinite(self._figures[place]).all()):
            return np.array([1.0, 0.0, 0.0])
        gain, steps = (each[place][None, None] for each in self._answer)
        size, added = 1e-5 * gain.item(), lag(np.ones(steps.size))
        up, down = (Answer(gain + n, steps + n * added).figures[0, 0] for n in (size, -size))
        return np.asarray((up - down) / (2 * size))


def is_one(gain: float) -> bool:
    """Whether a gain is ±1 by a model's structure, which then says nothing of its doubt."""
    return bool(abs(abs(gain) - 1) < 1e-9)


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
    covariance = wide.covariance + doubt * (plain.covariance - wide.covariance)
    # The gain is linear in what was added, so only the plain part of it is a ratio.
    covariance[-1] = covariance[:, -1] = plain.covariance[-1]
    return wide._replace(
        figures=wide.figures - doubt * shift,
        covariance=covariance,
        weight=min(_PRIOR_ODDS * factor, _MOST_ODDS),
    )


def _bent(moves: Floats) -> Floats:
    """A function of some `moves` that has a slope of 1 at zero, and dies away on both sides."""
    return np.asarray(moves * np.exp(-((moves / (_BEND * moves.std() + 1e-100)) ** 2) / 2))


def _lagged(constant: float, signal: Floats) -> Floats:
    """`signal` through a lag of gain 1 that starts at zero, or as it is with no time `constant`."""
    from scipy.signal import lfilter  # slow to import

    if not constant:
        return signal
    pole = math.exp(-1 / constant)
    return np.asarray(lfilter([0.0, 1 - pole], [1.0, -pole], signal))
