"""Fits the numbers of a written system, together with what disturbs it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.arrays import Floats, Ints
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
from workbench.fitting.estimation import THOROUGH, Estimate, Estimation
from workbench.fitting.likelihood import with_equation_noise
from workbench.fitting.problem import Problem
from workbench.fitting.risk import sizes
from workbench.fitting.starts import from_many_starts
from workbench.model import simulation, steady
from workbench.model.kernels.least_squares import Effort
from workbench.model.kernels.program import Records
from workbench.model.model import DivergenceError, Model, remedy
from workbench.model.origin import Origin
from workbench.model.system import Disturbance, Kind

_KINDS = {"auto": CANDIDATES, "none": (WHITE,), "drift": CANDIDATES[5:], "equations": ()}
_ROUNDS, _WARMUP = 12, 30
_LEAST_NOISE = 1e-7  # of an output's range
_INTEGRATION = 0.01  # of the fit's error: how far off the integration may be
_CLOSE, _POOR = 0.35, 0.5  # what a free run leaves of an output's deviation
_DIVERGES = "The equation diverges on this data. Try other starting numbers."


class _Joint(NamedTuple):
    """A plant, and for each output the disturbance that explains what it leaves."""

    bic: float
    estimate: Estimate
    explanations: list[Explanation]


def _steps(iterations: int) -> Effort:
    return THOROUGH._replace(iterations=iterations)


def fitted(
    model: Model, data: Dataset, warmup: int | None, disturbance: str, loss: str = "squared"
) -> Model:
    """The same system with its numbers fitted to `data`, as `workbench.refit` describes."""
    if not isinstance(disturbance, str) or disturbance not in _KINDS:
        raise ValueError(f"disturbance must be one of {listed(_KINDS)}, not {disturbance!r}.")
    moves = any(each.kind != Kind.ALGEBRAIC for each in model.equations)
    if disturbance == "equations" and model.dynamic and not moves:
        raise ValueError("disturbance='equations' needs a difference or differential equation.")
    job = Refitting(model, data, warmup, loss)
    if loss == "absolute" and disturbance not in ("auto", "none"):
        raise ValueError(
            f"An absolute loss is of the free run, not of disturbance={disturbance!r}."
        )
    disturbance = "none" if loss == "absolute" else disturbance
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

    def __init__(self, model: Model, data: Dataset, warmup: int | None, loss: str) -> None:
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
            Problem(data.only(name), max(plant.max_lag, 1), warmup=skipped, loss=loss)
            for name in shared
        ]
        for name, problem in zip(shared, problems, strict=True):
            signals[len(plant.inputs) + plant.outputs.index(name), problem.outliers] = np.nan
        self._aligned, self._skipped = replace(aligned, signals=signals), skipped * plant.dynamic
        self._windows = (
            problems[0].windows if problems[0].sample is not problems[0].cleaned else None
        )
        self._spans = np.array([np.ptp(plant.ranges.get(n, 0.0)) or 1.0 for n in plant.outputs])
        self._absolute = loss == "absolute"
        self._integrate(self.plant, 0.1)

    def _integrate(self, plant: Model, error: float) -> None:
        """Settle how finely to integrate these numbers, whose `error` is a share of the range."""
        scheme = plant.lowerings.scheme_on(self._aligned, _INTEGRATION * error)
        self.sample = self.whole = Estimation(
            self._records(slice(None), self._aligned.bounds), scheme
        )
        if self._windows:
            self.sample = Estimation(self._records(*self._windows), scheme)

    def _records(self, rows: Ints | slice, bounds: Ints) -> Records:
        aligned, weights = self._aligned, self._aligned.weights
        signals = np.ascontiguousarray(aligned.signals[:, rows])
        records = simulation.warmed(
            signals, bounds, self._skipped, aligned.outputs, wait=self.plant.dynamic
        )
        return simulation.weighed(
            records, None if weights is None else weights[rows], self._absolute
        )

    def free_run(self) -> Estimate:
        """The best fit of the free-run error, in which each output counts by its range."""
        white = [Disturbance(span) for span in self._spans]
        best = from_many_starts(self.sample, self.plant, white)
        if best.loss < math.inf:
            self._integrate(best.system, math.sqrt(best.loss / self.sample.records.measured.size))
            best = self.sample.fit(best.system, white, like=best)
        if not (best.loss < math.inf or self.plant.dynamic):
            raise DivergenceError(_DIVERGES)
        return best

    def _residuals(self, run: Floats) -> list[Remainder]:
        return self.sample.remainders(run, _LEAST_NOISE * self._spans)

    def left(self, estimate: Estimate, within: bool = False) -> float:
        """The largest share of an output's deviation that a free run on the sample leaves.

        That deviation may be taken `within` the segments, whose levels a drift can set far apart.
        """
        records, shares = self.sample.records, []
        segment = np.searchsorted(records.segments[:, 0], np.arange(records.rows), "right")
        errors = simulation.residuals(records, estimate.values, True)
        for y, left in zip(records.measured, errors, strict=True):
            if not np.isnan(y).all():
                levels = pd.Series(y).groupby(segment * within).transform("mean").to_numpy()
                shares.append(np.nanstd(left) / (np.nanstd(y - levels) + 1e-300))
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
            disturbances = [each.disturbance for each in found]
            estimate = self.sample.fit(estimate.system, disturbances, _steps(30), like=estimate)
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
            if (estimate := self.sample.fit(start, walks, _steps(300))).loss < math.inf:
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
            estimate = self.whole.fit(estimate.system, found, _steps(5))
            if not estimate.loss < math.inf:
                raise DivergenceError(_DIVERGES + remedy(self.plant))
            remainders = self.whole.remainders(estimate.values, _LEAST_NOISE * self._spans)
            pairs = zip(remainders, joint.explanations, strict=True)
            found = [left.explained(each.orders, each.roots).disturbance for left, each in pairs]
        if self._absolute:
            deviations = np.sqrt(sizes(self.whole.records, estimate.values, True)[0])
            found = [*map(Disturbance, np.maximum(deviations, _LEAST_NOISE * self._spans).tolist())]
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
