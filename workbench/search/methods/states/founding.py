"""The linear equations from which a line of descent begins."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from workbench.fitting.linear_models import best_linear
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import Call, Number, Signal
from workbench.model.kernels.least_squares import Effort
from workbench.search.methods.states.drafting import Bench
from workbench.search.methods.states.draws import (
    Context,
    delayed,
    lagging,
    period_of,
    time_constant,
)
from workbench.search.methods.states.fits import Fitted, anchors
from workbench.search.methods.states.structure import Factor, Sketch, Variable

_FOLDED = 0.25  # the share of founders whose output is rectified
_APART = 0.4  # and of those in which one of several inputs has a lag of its own

Mode = tuple[float, float]
"""A time constant and, if it rings, a period: in samples."""


class Clues(NamedTuple):
    """What linear methods say of one output: its `modes`, and guesses at the inputs' `delays`."""

    modes: list[Mode]
    delays: list[list[int]]

    @classmethod
    def of(cls, part: Problem) -> "Clues":
        """The clues of a problem of one output."""
        linear = best_linear(part)
        weights = np.zeros(linear.max_lag + 1)
        for term in linear.terms:
            match term:
                case Call("mul", (Number(weight), Signal(linear.output, lag))):
                    weights[lag] -= weight
        poles = np.roots(np.trim_zeros(np.append(1.0, weights[1:])))
        rates = np.log(poles[(poles.imag >= 0) & (poles.real > 0.2)].astype(complex))
        modes = [
            (1 / max(-rate.real, 1 / len(part.data)), rate.imag and 2 * math.pi / rate.imag)
            for rate in rates.tolist()
        ]
        first = linear.dead_times[linear.output]
        lags = [part.dead_times[0], [first.get(name, 0) for name in part.columns]]
        return cls(modes, [[0] * len(part.columns), *(np.array(lags, int) - 1).clip(0).tolist()])


def _modes(clues: Clues, stride: int, context: Context) -> list[Mode]:
    """Some of the linear model's modes, or random ones, in any order."""
    rng, modes = context.rng, []
    if rng.random() < 0.65:
        modes = [each for each in clues.modes if each[0] > 0.8 * stride and rng.random() < 0.85]
        modes = sorted(modes, reverse=True)[:3]
        for tau, period in list(modes):
            if period > 10 * tau and rng.random() < 0.7:  # it hardly rings
                modes[modes.index((tau, period))] = 1.6 * tau, 0.0
                modes.append((max(0.5 * tau, stride), 0.0))
    for _ in range(
        rng.choice((1, 2, 2, 2)) if not modes else len(modes) == 1 and rng.random() < 0.4
    ):
        tau, rings = 1.2 * time_constant(stride, context), not modes and rng.random() < 0.3
        tau = max(0.3 * tau, 1.2 * stride) if modes else tau
        modes.append((tau, period_of(tau, stride, rng) * rings))
    rng.shuffle(modes)
    return modes


def founder(bench: Bench, context: Context, clues: Sequence[Clues]) -> Fitted:
    """For each output, the inputs through a chain of lags, which may ring.

    Several outputs may also drive each other, and an output may be blind to its state's sign.
    """
    sketch, rng, drives, ends = Sketch(), context.rng, set[str](), []
    coupled = len(clues) > 1 and rng.random() < 0.5
    for j, own in enumerate(clues):
        lags = rng.choice(own.delays)
        sources: list[Variable] = [delayed(sketch, c, lags[c]) for c in context.inputs]
        drive = [(1e-3, (Factor(source),)) for source in sources]
        modes = _modes(own, bench.stride, context)
        if sources[1:] and rng.random() < _APART:
            modes, place = [max(modes)], rng.randrange(len(sources))
            tau = 1.2 * time_constant(bench.stride, context)
            sources[place] = lagging(sketch, [(1.0, drive[place][1])], tau)
            drive[place] = 1e-3, (Factor(sources[place]),)
        for tau, period in [max(modes)] if coupled else modes:
            drive = [(1.0, (Factor(lagging(sketch, drive, tau, period)),))]
        ends.append(drive[0][1][0])
        sketch.add(~j, 1.0, ends[j])
        sketch.add(~j, 0.0)
        drives |= {t.weight for t in sketch.terms if not t.factors or t.linear_in in sources}
    for end, other in permutations(ends if coupled else (), 2):
        sketch.add(end.variable, 1e-6, other)  # type: ignore[arg-type]
    structure = sketch.done()
    held = frozenset(structure.values.keys() - drives | anchors(structure, {}))
    linear = replace(Fitted.blank(bench), structure=structure, held=held)
    linear = linear.tuned(Effort(1, seeding=True))
    sketch = Sketch(linear.structure)
    if "fold" in context.shapes and rng.random() < _FOLDED:
        j = rng.randrange(len(clues))
        floor, run = float(np.nanmin(bench.records.measured[j])), linear.values_of(ends[j].variable)
        spread = float(run.std()) + 1e-9
        centre = sketch.number(run.mean() - spread * rng.uniform(0.0, 1.5))
        sketch.terms = [term for term in sketch.terms if term.line != ~j]
        sketch.add(~j, 1.3 / spread, ends[j]._replace(shape="fold", centre=centre))
        sketch.add(~j, floor)
    return linear.with_structure(sketch.done()).tuned(Effort(12, 1e-2, seeding=True))
