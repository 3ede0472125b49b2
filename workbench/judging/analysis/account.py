"""An account of a model on its data, in sentences that an engineer can act on."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.caching import cached, remembering
from workbench.data import Dataset
from workbench.fitting.feedback import loops
from workbench.fitting.lags import interpolated
from workbench.judging.analysis.effects import misread_inputs
from workbench.judging.analysis.figures import SmallSteps
from workbench.judging.analysis.gain_sentences import gain_sentences
from workbench.judging.analysis.linearisation import is_linear, linearise
from workbench.judging.analysis.phrases import amount, duration, number, series
from workbench.judging.analysis.refitting import numbers_in_words
from workbench.judging.analysis.responses import surroundings
from workbench.judging.analysis.runs import free_run
from workbench.judging.residuals import CorrelationTests, correlation_tests
from workbench.model import simulation
from workbench.model.expression.nodes import ZERO
from workbench.model.model import Model
from workbench.model.system import Disturbance

_LITTLE, _MOSTLY = 0.5, 0.9  # shares of an output's variance
_NEARLY, _NEARLY_AHEAD = 1.1, 1.01  # ratios of errors: in free run, and a sample ahead
_RINGS, _OVERSHOOT = 0.5, 0.15  # a damping ratio, and about the overshoot that it gives
_REMEMBERED = 256


class Account:
    """What `data` says for and against a `model` that was fitted to it."""

    def __init__(self, model: Model, data: Dataset) -> None:
        self.model, self._data, self._period = model, data, data.period or model.period
        self._errors = remembering(self._errors_of, _REMEMBERED)

    @cached
    def sentences(self) -> list[str]:
        """On feedback, stability, the gains, the fit with its disturbance, and the residuals."""
        with np.errstate(all="ignore"):
            stability = self._stability()
            found = [
                *self._feedback(),
                *stability,
                *gain_sentences(self.model, self._data, not stability),
                *self._ringing(),
            ]
            if self._misread:
                found.append("However well it fits, the model may be the controller's inverse.")
            if self._misread and self._misread.issuperset(self.model.inputs):
                return found
            return [*found, *map(self._fit, self.model.outputs), self._verdict()]

    def parts(self) -> list[str]:
        """On the parts that a template left open, and on its numbers."""
        if not self.model.parts:
            return []
        zero = [name for name, each in self.model.parts.items() if each.body == ZERO]
        found = [
            f"{name!r} is zero: no law that was tried improves the fit enough." for name in zero
        ]
        errors, doubts = numbers_in_words(self.model, self._data)
        return [*found, *[f"With standard errors: {'; '.join(errors)}."] * bool(errors), *doubts]

    def is_matched_by(self, other: Model) -> bool:
        """Whether `other` errs by hardly more on any output, and is no less stable."""
        ratios, ahead = self._ratios(other)
        near = bool(ratios.max() <= (_NEARLY_AHEAD if ahead else _NEARLY))
        return near and (self._growth(other) < 0 or self._growth(self.model) >= 0)

    def beside_linear(self, linear: Model) -> list[str]:
        """A sentence on what the model gains over a `linear` one, if it explains anything."""
        if self._misread or not self.model.inputs:
            return []
        if is_linear(self.model):
            return ["This is a linear model."]
        if self.is_matched_by(linear):
            return ["A linear model does as well."]
        ratios, ahead = self._ratios(linear)
        if not 1 < ratios.max() < math.inf:
            return []
        more = [
            _times(ratio) + f" on {name!r}" * (len(ratios) > 1)
            for name, ratio in zip(self.model.outputs, ratios, strict=True)
        ]
        return [f"A linear model's error is {series(more)}{', a sample ahead' * ahead}."]

    @cached
    def _misread(self) -> set[str]:
        """Those of the model's inputs through which it may hold a controller."""
        return misread_inputs(self.model, self._data) & {*self.model.inputs}

    def _errors_of(self, model: Model, horizon: int | None) -> Floats:
        """Each output's RMSE on the rows that this model is scored on; infinite if it diverges."""
        with suppress(ValueError), np.errstate(all="ignore"):
            found = np.array(model.rmse(self._data, self.model.warmup, horizon), ndmin=1)
            return found[[model.outputs.index(name) for name in self.model.outputs]]
        return np.full(len(self.model.outputs), np.inf)

    @cached
    def _deviations(self) -> Floats:
        """Each output's, on the rows that are scored if it moves there."""
        aligned, warmup = self.model.align(self._data), self.model.warmup
        records = simulation.warmed(
            aligned.signals, aligned.bounds, warmup, aligned.outputs, wait=True
        )
        found = np.ma.masked_where(~simulation.scored(records), aligned.measured)
        found = found.std(axis=1).filled(0.0)
        return np.asarray(np.where(found > 0, found, np.nanstd(aligned.measured, axis=1)))

    def _ratios(self, other: Model) -> tuple[Floats, bool]:
        """Its errors over the model's, and whether they are a sample ahead or in free run.

        A free run says little of an unstable plant, or of one whose disturbance drifts.
        """
        drifts = any(e.disturbance and e.disturbance.drifts for e in self.model.equations)
        ahead = self._growth(self.model) > 0 or (drifts and self._explained.min() < _MOSTLY)
        theirs, ours = (self._errors(each, 1 if ahead else None) for each in (other, self.model))
        floor = 1e-9 * self._deviations
        with np.errstate(all="ignore"):
            return (theirs + floor) / (ours + floor), bool(ahead)

    @cached
    def _explained(self) -> Floats:
        return np.asarray(1 - (self._errors(self.model, None) / self._deviations) ** 2)

    def _growth(self, model: Model) -> float:
        """How fast the slowest mode grows in a sample, at the data's mean; 0 for an integrator."""
        with suppress(ValueError):
            linear = linearise(*surroundings(model, self._data)[:2])
            sizes = np.abs(linear.poles)
            if np.isfinite(pd.json_normalize(linear.gains).to_numpy(float)).all():
                sizes = sizes[np.abs(linear.poles - 1) > 1e-9]  # play only holds a state
            rate = math.log(max(sizes.max(initial=0.0), 1e-300))
            return rate if abs(rate) * len(self._data) > 0.05 else 0.0
        return math.nan

    def _feedback(self) -> list[str]:
        parts = [
            f"{loop.input!r} follows {loop.output!r}"
            + f" towards {series([*map(repr, loop.setpoints)])}" * bool(loop.setpoints)
            for loop in loops(self._data)
        ]
        return [f"The data is from a closed loop: {series(parts)}."] * bool(parts)

    def _stability(self) -> list[str]:
        if self._misread:
            return []
        if (growth := self._growth(self.model)) > 0:
            doubling = duration(math.log(2) / growth, self._period)
            return [f"The plant is unstable: left alone, a deviation doubles every {doubling}."]
        return ["The plant does not settle: it integrates, or is far slower than this record."] * (
            growth == 0
        )

    def _ringing(self) -> list[str]:
        """A time constant and a delay alone would pass a resonance off as a lag."""
        model = self.model
        if self._misread or not (model.dynamic and self._growth(model) < 0):
            return []
        model, point, _ = surroundings(model, self._data)
        poles = linearise(model, point).poles
        rates = np.log(poles[(poles.imag > 0) & (np.abs(poles) < 1)])
        rates = rates[-rates.real < _RINGS * np.abs(rates)]
        if not len(rates):
            return []
        rate, steps = rates[0], SmallSteps(model, point)
        gains, answers = steps.over(2 * math.pi / rate.imag)
        if not ((answers / gains[..., None])[gains != 0] > 1 + _OVERSHOOT).any():
            return []
        period = duration(2 * math.pi / rate.imag, self._period)
        return [
            f"The model overshoots and rings, with a period of {period} and a damping ratio of "
            f"{number(-rate.real / abs(rate))}, so a time constant and a delay describe only "
            "its rise."
        ]

    def _fit(self, output: str) -> str:
        model, unit = self.model, self._data.units.get(output)
        place, own = model.outputs.index(output), model.defined[output].disturbance
        explained, error = self._explained[place], self._errors(model, None)[place]
        if math.isinf(error) or (explained < 0 and not self._growth(model) < 0):
            ahead = amount(self._errors(model, 1)[place], unit)
            return (
                f"Its free run strays. Predicting a sample ahead, it misses {output!r} by {ahead}."
            )
        if own and own.drifts and explained < _MOSTLY:
            return self._drift(output)
        share = f"{math.floor(1000 * max(explained, 0.0)) / 10:.{int(explained > 0.98)}f}%"
        share = "over 99.9%" if explained > 0.9995 else share
        verdict = f"explains {share}" if explained >= _LITTLE else f"explains little, {share},"
        text = (
            f"The model {verdict} of the variance of {output!r}, and errs by {amount(error, unit)}"
        )
        text += " in free run" * model.dynamic
        return f"{text}; what is left {_nature(own, self._period)}." if own else f"{text}."

    def _drift(self, output: str) -> str:
        """A random walk has no variance, so its changes are set beside the plant's."""
        model, unit, place = (
            self.model,
            self._data.units.get(output),
            self.model.outputs.index(output),
        )
        run, bounds = free_run(model, self._data), self._data.bounds
        answers = SmallSteps(*surroundings(model, self._data)[:2]).answer.figures[place]
        times = answers[:, 1:].sum(axis=1)
        span = 2 * np.nanmax(times) if np.isfinite(times).any() else len(self._data) / 20
        span = int(np.clip(span, 1, max(np.diff(bounds).max() // 4, 1)))
        errors = interpolated(run.errors[place], bounds)
        signals = pd.DataFrame({"inputs": run.values[place], "drift": errors})
        changes = signals.groupby(np.repeat(bounds[1:], np.diff(bounds))).diff(span)
        driven, drift = np.sqrt((changes**2).mean())
        return (
            f"In {duration(span, self._period)}, the inputs move {output!r} by about "
            f"{amount(driven, unit)} and a drift, like a random walk, by {amount(drift, unit)}"
            f"{', so the model explains little' * bool(driven < drift)}."
        )

    @cached
    def tests(self) -> CorrelationTests:
        """The residual tests: a sample ahead under feedback, a coloured disturbance or growth."""
        model, closed = self.model, {loop.input for loop in loops(self._data)}
        coloured = any(
            e.disturbance and (e.disturbance.ar or e.disturbance.ma) for e in model.equations
        )
        ahead = closed or coloured or not self._growth(model) < 0
        tests = correlation_tests(model, self._data, kind="one step" if ahead else "free run")
        # A controller passes the residual of this very sample on to its input.
        curves = [
            replace(curve, values=np.append(0.0, curve.values[1:]))
            if curve.input in closed
            else curve
            for curve in tests.curves
        ]
        return replace(tests, curves=tuple(curves))

    def _verdict(self) -> str:
        if (self._explained > 1 - 1e-15).all():
            return "The residuals are only round-off."
        try:
            tests = self.tests
        except ValueError as error:
            return f"The residuals cannot be tested. {error}"
        if tests.passed is None:
            return "The residuals cannot be tested against the inputs on this data."
        if tests.passed:
            return "The residuals hold no trace of the inputs."
        return f"The residual tests fail, so something may be missing ({tests.hints[0]})."


def _times(ratio: float) -> str:
    if ratio >= 2:
        return f"{number(ratio)} times as large"
    return f"{ratio - 1:.0%} larger" if ratio > 1.005 else "no larger"


def _nature(own: Disturbance, period: float | None) -> str:
    if own.drifts:
        return "drifts like a random walk"
    if not (own.ar or own.ma):
        return "is taken as white noise"
    radius = np.abs(np.roots([1.0, *np.negative(own.ar)])).max(initial=1 / math.e)
    lasts = -1 / math.log(min(radius, 1 - 1e-9))
    return f"is a disturbance that lasts about {duration(lasts, period)}"
