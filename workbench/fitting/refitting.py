"""Fits the numbers of a written system, together with what disturbs it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.arrays import Floats
from workbench.checks import whole_number
from workbench.data import Dataset
from workbench.data.columns import listed
from workbench.fitting.disturbances import (
    CANDIDATES,
    WALK,
    WHITE,
    Explanation,
    Orders,
    Remainder,
    follows,
)
from workbench.fitting.estimation import Estimate, Estimation
from workbench.fitting.lags import interpolated
from workbench.fitting.likelihood import with_equation_noise
from workbench.fitting.problem import Problem
from workbench.fitting.tuning import with_one_step_weights
from workbench.model import simulation, steady
from workbench.model.expression.nodes import Number
from workbench.model.kernels.program import parameters, with_values
from workbench.model.model import DivergenceError, Model, remedy
from workbench.model.origin import Origin
from workbench.model.system import Disturbance, Kind

_KINDS = {"auto": CANDIDATES, "none": (WHITE,), "drift": CANDIDATES[5:], "equations": ()}
_ROUNDS, _HOPS, _PIECE, _WARMUP = 12, 24, 40, 30
_LEAST_NOISE = 1e-7  # of an output's range
_INTEGRATION = 0.01  # of the fit's error: how far off the integration may be
_CLOSE, _POOR = 0.35, 0.5  # what a free run leaves of an output's deviation
_DIVERGES = "The equation diverges on this data. Try other starting numbers."


class _Joint(NamedTuple):
    """A plant, and for each output the disturbance that explains what it leaves."""

    bic: float
    estimate: Estimate
    explanations: list[Explanation]


def refit(
    equation: Model | str, data: Dataset, warmup: int | None = None, *, disturbance: str = "auto"
) -> Model:
    """The same system with its numbers fitted to `data`, from those that it holds.

    Each segment's initial state is fitted with them. `warmup` rows of each segment are not scored:
    by default as many as in the model's search, or else only those that its inputs' lags need.

    `disturbance` is "auto" to choose one for each output, "none" to fit the free-run error as it
    is, "drift" for one with a random walk, or "equations" for noise in the equations, which suits
    an unstable plant.
    """
    model = equation if isinstance(equation, Model) else Model.parse(equation)
    if not isinstance(disturbance, str) or disturbance not in _KINDS:
        raise ValueError(f"disturbance must be one of {listed(_KINDS)}, not {disturbance!r}.")
    moves = any(each.kind != Kind.ALGEBRAIC for each in model.equations)
    if disturbance == "equations" and model.dynamic and not moves:
        raise ValueError("disturbance='equations' needs a difference or differential equation.")
    job = Refitting(model, data, warmup)
    if not model.dynamic:
        return job.finished(job.disturbed(job.free_run(), (WHITE,)))
    candidates, rivals = _KINDS[disturbance], []
    joint = job.disturbed(job.free_run(), candidates) if candidates else None
    if joint and joint.estimate.loss < math.inf:
        rivals.append(job.finished(joint))
        if disturbance != "auto" or job.left(joint.estimate) < _POOR:
            return rivals[0]
    if disturbance in ("auto", "equations") and moves:
        rivals += job.with_noisy_equations()
    scores = [job.bic(each) for each in rivals]
    if not min(scores, default=math.inf) < math.inf:
        raise DivergenceError(_DIVERGES + remedy(model))
    return rivals[int(np.argmin(scores))]


class Refitting:
    """A plant on data, made ready. `whole` fits all the rows, and `sample` enough to choose by."""

    def __init__(self, model: Model, data: Dataset, warmup: int | None = None) -> None:
        if not isinstance(data, Dataset):
            raise ValueError("Wrap the table first: Dataset(table, inputs=[...], output=...).")
        if not (shared := [name for name in model.outputs if name in data.outputs]):
            raise ValueError(
                f"The equation is for {listed(model.outputs)}, not {listed(data.outputs)}."
            )
        aligned, stated = model.align(data), model.stated_warmup if warmup is None else warmup
        period = data.period or model.period
        self._origin = Origin.of(data, 0, 0)
        plant = replace(
            model.without_disturbances(), period=period, ranges=self._origin.ranges, origin=None
        )
        if (
            plant.is_plain and data.dynamic and not plant.dynamic
        ):  # so that it runs as its data does
            plant = plant.with_equation(plant.equations[0]._replace(kind=Kind.DIFFERENCE))
        depths = plant.lowerings.outline.depths
        needed = max((depths.get(name, 0) for name in plant.inputs), default=0)
        skipped = max(needed, 1) if stated is None else whole_number("warmup", stated, 0)
        self.plant = replace(plant, stated_warmup=None if stated is None else skipped)

        signals = aligned.signals.copy()
        problems = [
            Problem(data.only(name), max(plant.max_lag, 1), warmup=skipped) for name in shared
        ]
        for name, problem in zip(shared, problems, strict=True):
            signals[len(plant.inputs) + plant.outputs.index(name), problem.outliers] = np.nan
        self._aligned, self._skipped = replace(aligned, signals=signals), skipped * plant.dynamic
        self._windows = (
            problems[0].windows if problems[0].sample is not problems[0].cleaned else None
        )
        self._spans = [np.ptp(self.plant.ranges.get(name, 0.0)) or 1.0 for name in plant.outputs]
        self._integrate(self.plant, 0.1)

    def _integrate(self, plant: Model, error: float) -> None:
        """Settle how finely to integrate these numbers, whose `error` is a share of the range."""
        aligned, wait = self._aligned, self.plant.dynamic
        scheme = plant.lowerings.scheme_on(aligned, _INTEGRATION * error)
        records = simulation.warmed(
            aligned.signals, aligned.bounds, self._skipped, aligned.outputs, wait=wait
        )
        self.sample = self.whole = Estimation(records, scheme)
        if self._windows:
            signals = np.ascontiguousarray(aligned.signals[:, self._windows[0]])
            records = simulation.warmed(
                signals, self._windows[1], self._skipped, aligned.outputs, wait=wait
            )
            self.sample = Estimation(records, scheme)

    def _starts(self) -> Iterator[Model]:
        """The plant as written, and then other numbers that may lead further."""
        plant, white = self.plant, [Disturbance(span) for span in self._spans]
        yield plant
        if plant.is_plain:
            program, records = plant.lowerings.usual().program, self.sample.records
            filled = np.array(
                [interpolated(row, np.array([0, len(row)])) for row in records.signals]
            )
            records = records._replace(signals=filled, initial=np.nan_to_num(records.initial))
            yield plant.with_terms(
                with_values(
                    plant.terms, with_one_step_weights(program, parameters(program), records).values
                )
            )
        if plant.dynamic:
            yield self.sample.in_pieces(max(_PIECE, 4 * self._skipped)).fit(plant, white, 30).system

    def _scattered(self, plant: Model, reach: float, rng: np.random.Generator) -> Model:
        """`plant` with each number scaled at random, by a factor of about exp(`reach`)."""
        bounds, values = {each.number.name: each[1:] for each in plant.named}, {}
        for number in plant.numbered().leaves:
            if isinstance(number, Number) and not number.fixed:
                scaled = number.value * math.exp(reach * rng.normal())
                values[number.name] = float(
                    np.clip(scaled, *bounds.get(number.name, (None, math.inf)))
                )
        return plant.with_values(values)

    def free_run(self) -> Estimate:
        """The best fit of the free-run error, in which each output counts by its range.

        Further starts are scattered about the written numbers and about the best so far, until
        several have ended in the same place.
        """
        white, rng = [Disturbance(span) for span in self._spans], np.random.default_rng(0)
        fits = sorted(
            (self.sample.fit(start, white) for start in self._starts()), key=lambda e: e.loss
        )
        least = self.sample.records.measured.size * _LEAST_NOISE**2
        agreeing = 1 if self.plant.is_plain else 8 if self.plant.has_corners else 3
        for hop in range(_HOPS):
            alike = sum(each.loss < 1.001 * fits[0].loss + least for each in fits)
            if alike > max(len(fits) / 2, agreeing) or fits[0].loss < least:
                break
            start = (
                self._scattered(fits[0].system, 0.3, rng)
                if hop % 2
                else self._scattered(self.plant, 1.0, rng)
            )
            fits = sorted([*fits, self.sample.fit(start, white, 40)], key=lambda e: e.loss)
        best = fits[0]
        if best.loss < math.inf:
            self._integrate(best.system, math.sqrt(best.loss / self.sample.records.measured.size))
            best = self.sample.fit(best.system, white)
        if not (best.loss < math.inf or self.plant.dynamic):
            raise DivergenceError(_DIVERGES)
        return best

    def _residuals(self, run: Floats, whole: bool = False) -> Iterator[Remainder]:
        records = (self.whole if whole else self.sample).records
        for measured, values, span in zip(records.measured, run, self._spans, strict=False):
            yield Remainder(measured - values, records.segments, _LEAST_NOISE * span)

    def left(self, estimate: Estimate, within: bool = False) -> float:
        """The largest share of an output's deviation that a free run on the sample leaves.

        That deviation may be taken `within` the segments, whose levels a drift can set far apart.
        """
        records, shares = self.sample.records, []
        segment = np.searchsorted(records.segments[:, 0], np.arange(records.rows), "right")
        for y, run in zip(records.measured, estimate.values, strict=False):
            if not np.isnan(y).all():
                levels = pd.Series(y).groupby(segment * within).transform("mean").to_numpy()
                shares.append(np.nanstd(y - run) / (np.nanstd(y - levels) + 1e-300))
        return float(max(shares))

    def joint(
        self, estimate: Estimate, found: list[Explanation], candidates: Sequence[Orders]
    ) -> _Joint:
        """Fit the disturbances and the plant in turn, until neither gains from the other."""
        best = _Joint(math.inf, estimate, [])
        for _ in range(_ROUNDS):
            bic = sum(each.bic for each in found)
            if not bic < best.bic - 0.01:
                residuals = self._residuals(estimate.values)
                found = [
                    min(now, each.best(candidates))
                    for now, each in zip(found, residuals, strict=True)
                ]
                if not (bic := sum(each.bic for each in found)) < best.bic - 0.01:
                    break
            best = _Joint(bic, estimate, found)
            estimate = self.sample.fit(estimate.system, [each.disturbance for each in found], 30)
            if not estimate.loss < math.inf:
                break
            residuals = self._residuals(estimate.values)
            found = [
                each.fitted(now.orders, now.roots)
                for now, each in zip(found, residuals, strict=True)
            ]
        return best

    def disturbed(self, free_run: Estimate, candidates: Sequence[Orders]) -> _Joint:
        """The likeliest plant and disturbances, from a fit of the free run or of its changes.

        Where the plant explains most of the outputs and the rest is its own misfit, the likelihood
        would favour the short term. The free run's fit then stands, with what disturbs it.
        """
        best = plain = _Joint(math.inf, free_run, [])
        close = False
        if free_run.loss < math.inf:
            found = [each.best(candidates) for each in self._residuals(free_run.values)]
            plain, best = _Joint(math.inf, free_run, found), self.joint(free_run, found, candidates)
            if all(each.orders == WHITE for each in best.explanations):
                return best
            close = WHITE in candidates and self.left(best.estimate, within=True) < _CLOSE
        for start, walks in self._walking_starts(plain) if WALK in candidates else ():
            if (estimate := self.sample.fit(start, walks, 300)).loss < math.inf:
                found = [each.best(candidates) for each in self._residuals(estimate.values)]
                best = min(best, self.joint(estimate, found, candidates), key=lambda each: each.bic)
        return plain if close and self._misfits(best) else best

    def _walking_starts(self, plain: _Joint) -> Iterator[tuple[Model, list[Disturbance]]]:
        """Plants under random walks, which begin at zero, or else so that the plant is at rest."""
        if walks := [WALK.disturbance((), e.disturbance.deviation) for e in plain.explanations]:
            yield from ((self.plant, walks), (plain.estimate.system, walks))
        records, program = self.sample.records, self.sample.lowered(self.plant).program
        records = simulation.unwarmed(records)._replace(initial=records.initial * np.nan)
        run = simulation.run(program, records, steady.starts(program, records))
        if np.isfinite(run).all():
            shifted = [each.explained(WALK).disturbance for each in self._residuals(run)]
            if not walks or any(each.mean for each in shifted):
                yield self.plant, shifted

    def _misfits(self, joint: _Joint) -> bool:
        """Whether the innovations, or their size, follow the plant, as no true noise does."""
        records, (_, system, values) = self.sample.records, joint.estimate
        innovations = self.sample.sensitivities(
            system, [each.disturbance for each in joint.explanations]
        )[2]
        signals = np.vstack(
            [np.roll(records.signals[: len(system.inputs)], 1, axis=1), values[len(innovations) :]]
        )
        return any(follows(each, signals) for each in innovations)

    def with_noisy_equations(self) -> list[Model]:
        """The plant with noise in its equations: with none on its measurements, and with some."""
        exact = any(each.kind == Kind.DIFFERENCE for each in self.plant.equations)
        found = [with_equation_noise(self.sample, self.plant, not exact)]
        if exact:
            found.append(with_equation_noise(self.sample, found[0].without_disturbances(), True))
        return [self._described(each) for each in found]

    def bic(self, model: Model) -> float:
        """The information criterion of a fitted model, by its estimator, and so alike for all."""
        noises = [each.noise for each in model.equations if each.noise]
        weights = [1 + len(d.ar) + len(d.ma) for each in model.equations if (d := each.disturbance)]
        charge = (len(noises) + sum(weights)) * math.log(self.whole.records.measured.size)
        with np.errstate(all="ignore"):
            return float(
                np.nan_to_num(charge - 2 * model.log_likelihood(self._aligned), nan=math.inf)
            )

    def finished(self, joint: _Joint) -> Model:
        """The model of a joint fit, taken on to all the rows."""
        estimate, found = joint.estimate, [each.disturbance for each in joint.explanations]
        if self.sample is not self.whole:
            estimate = self.whole.fit(estimate.system, found, 5)
            if not estimate.loss < math.inf:
                raise DivergenceError(_DIVERGES + remedy(self.plant))
            pairs = zip(self._residuals(estimate.values, True), joint.explanations, strict=True)
            found = [left.explained(each.orders, each.roots).disturbance for left, each in pairs]
        model, measured = estimate.system, self.whole.records.measured
        runs = dict(zip(model.defined, estimate.values[len(measured) :], strict=True))
        ranges = {name: (float(run.min()), float(run.max())) for name, run in runs.items()}
        model = replace(model, ranges={**ranges, **model.ranges})
        unsure = model.dynamic and replace(model, stated_warmup=None).warmup > max(model.max_lag, 1)
        for name, each, values, span in zip(
            model.outputs, found, measured, self._spans, strict=True
        ):
            # Where the fit is exact and the state is measured, the usual rule serves any data best.
            if (
                model.dynamic
                and not np.isnan(values).all()
                and (unsure or each.deviation > _LEAST_NOISE * span)
            ):
                model = model.with_equation(model.defined[name]._replace(disturbance=each))
        return self._described(model)

    def _described(self, model: Model) -> Model:
        """`model` with its warm-up and its origin."""
        if model.stated_warmup is None and model.dynamic:
            usual, least = int(np.median(np.diff(self._aligned.bounds))), max(model.max_lag, 1)
            more = min(_WARMUP, usual // 5) * (model.warmup > least)
            model = replace(model, stated_warmup=least + more)
        origin = replace(
            self._origin, warmup=model.warmup, max_lag=max(model.max_lag, 1) * model.dynamic
        )
        try:
            error = float(np.nanmin(np.array(model.rmse(self._aligned)) / self._spans))
        except DivergenceError:
            return replace(model, origin=origin)
        return replace(model, origin=replace(origin, error=error))
