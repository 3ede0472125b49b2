"""Sets a system to run on aligned data: at its period, on its stamps, and finely enough."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from workbench import limits
from workbench.arrays import Floats
from workbench.caching import cached
from workbench.data import Aligned
from workbench.data.aligned import PERIOD_TOLERANCE
from workbench.model import simulation, steady
from workbench.model.exercising import accurate_scheme, exercise
from workbench.model.integration import SCHEMES, Scheme
from workbench.model.kernels.program import Program, Records
from workbench.model.lowering import lower
from workbench.model.step import Step, Window
from workbench.model.system import System

_CHECKED_ROWS = 4_000
# Integration errors, as shares of the outputs' ranges. A corner costs a method its order.
_SMOOTH, _CORNERED, _OF_NOISE = 2e-6, 3e-5, 0.02
_SLACK = 20.0  # data may take this many times as much, so that it seldom needs a scheme of its own


class Lowered(NamedTuple):
    """A step with its program, for signals in the order of its inputs."""

    step: Step
    program: Program


class Lowerings:
    """The steps of one system, each made when it is first wanted."""

    def __init__(self, system: System) -> None:
        self._system = system
        self.lowered = lru_cache(16)(self._lowered)
        self.scheme = lru_cache(16)(self._scheme)

    @cached
    def plant(self) -> "Lowerings":
        """Those of the plant alone, of whose disturbances only the means are left."""
        return Lowerings(self._system.without_disturbances(keep_means=True))

    def _lowered(self, period: float | None, scheme: Scheme, uneven: bool = False) -> Lowered:
        step = lower(self._system, period, scheme, uneven)
        return Lowered(step, step.program())

    def _scheme(self, period: float | None) -> Scheme:
        """How to integrate over `period`, as the system states or as random steps show."""
        system = self._system
        if not system.integrates:
            return Scheme()
        if system.substeps:  # a longer period is taken in parts, as the Python export takes it
            parts = math.ceil((period or 0.0) / (system.period or 1.0) / (1 + PERIOD_TOLERANCE))
            return Scheme(min(system.substeps * max(parts, 1), limits.SUBSTEPS))
        records, known = exercise(system, 300), all(name in system.ranges for name in system.inputs)

        def run(scheme: Scheme) -> Floats:
            return _unaided(self.lowered(period, scheme).program, records)

        return accurate_scheme(
            run, SCHEMES[0 if known and system.ranges else 1], self._tolerance, system.has_corners
        )

    @cached
    def _tolerance(self) -> float:
        """How far off the integration may be: far less than any noise that the system states."""
        system = self._system
        shares = [
            each.disturbance.deviation / float(np.ptp(system.ranges.get(each.name, 0.0)) or np.inf)
            for each in system.equations
            if each.disturbance
        ]
        return max(
            _CORNERED if system.has_corners else _SMOOTH,
            _OF_NOISE * min([*shares, 0.01]) * bool(shares),
        )

    @property
    def outline(self) -> Step:
        """A step that has the lines and lags of every other, and is quick to make."""
        return self.lowered(None, Scheme()).step

    def usual(self, period: float | None = None) -> Lowered:
        """The step over `period`, by default the system's own."""
        return self.lowered(period, self.scheme(period))

    def scheme_on(
        self, aligned: Aligned, tolerance: float | None = None, least: Scheme = SCHEMES[0]
    ) -> Scheme:
        """The scheme for `aligned`, which is finer than the usual one if those inputs need it.

        With a `tolerance`, as a share of the outputs' ranges, it is the cheapest from `least` on
        that keeps to it.
        """
        settled, bounds = not self._system.integrates or self._system.substeps, aligned.bounds
        if self._system.substeps and aligned.steps is not None:
            return self.scheme(float(aligned.steps.max()))
        scheme = self.scheme(self._period(aligned)) if settled or tolerance is None else least
        tolerance = _SLACK * self._tolerance if tolerance is None else max(tolerance, _SMOOTH)

        def run(scheme: Scheme) -> Floats:
            lowered, signals = self._prepared(aligned, scheme)
            first = np.append(
                bounds[bounds < min(bounds[-1], _CHECKED_ROWS)], min(bounds[-1], _CHECKED_ROWS)
            )
            records = simulation.warmed(signals[:, : first[-1]].copy(), first, 1, aligned.outputs)
            return _unaided(lowered.program, records)

        return (
            scheme if settled else accurate_scheme(run, scheme, tolerance, self._system.has_corners)
        )

    def on(self, aligned: Aligned, warmup: int, wait: bool) -> tuple[Lowered, Records]:
        """The step for `aligned`, and the records for it."""
        lowered, signals = self._prepared(aligned, self.scheme_on(aligned))
        records = simulation.warmed(signals, aligned.bounds, warmup, aligned.outputs, wait=wait)
        return lowered, simulation.weighed(records, aligned.weights)

    def _period(self, aligned: Aligned) -> float | None:
        """The period at which to run on `aligned`, unless that is the system's own."""
        system = self._system
        own = (
            not system.dynamic
            or (system.sampled and system.period)
            or aligned.period == system.period
        )
        return None if own else aligned.period

    def _prepared(self, aligned: Aligned, scheme: Scheme) -> tuple[Lowered, Floats]:
        if aligned.steps is None:
            return self.lowered(self._period(aligned), scheme), aligned.signals
        lowered = self.lowered(self._period(aligned), scheme, True)
        return lowered, _with_stamps(aligned, lowered.step)


def _unaided(program: Program, records: Records) -> Floats:
    return simulation.run(program, simulation.unwarmed(records), steady.starts(program, records))


def _with_stamps(aligned: Aligned, step: Step) -> Floats:
    """The signals, with each step's length and the means that dead times need after the inputs."""
    assert aligned.steps is not None
    steps = np.where(aligned.steps > 0, aligned.steps, aligned.period or 1.0)
    means = [_held_mean(aligned, steps, step.inputs.index(name), w) for name, w in step.windows]
    return np.vstack([aligned.inputs, steps, *means, aligned.measured])


def _held_mean(aligned: Aligned, steps: Floats, row: int, window: Window) -> Floats:
    """For each row, the mean over `window` of an input that holds its value between stamps."""
    means = np.empty(len(steps))
    for start, stop in zip(aligned.bounds, aligned.bounds[1:], strict=False):
        values, lengths = aligned.inputs[row, start:stop], steps[start:stop]
        times, moves = lengths.cumsum(), values - values[0]
        ends = np.append(times, times[-1] + 2 * lengths.max())
        areas = np.append(0.0, (moves * np.diff(ends)).cumsum())
        since, until = (times - window.delay + (share - 1) * lengths for share in window[1:])
        area = np.interp(until, ends, areas) - np.interp(since, ends, areas)
        means[start:stop] = values[0] + area / (until - since)
    return means
