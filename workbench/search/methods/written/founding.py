"""The fits from which the climbs of a written system begin."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np

from workbench.fitting.constants import TUNING
from workbench.fitting.starts import scattered
from workbench.model.expression.nodes import (
    ONE,
    ZERO,
    Node,
    Number,
    Signal,
    scaled,
    summands,
    total,
)
from workbench.model.expression.simplifying import split_weight
from workbench.model.model import Model
from workbench.model.notation import Shape
from workbench.model.template import Template
from workbench.search.methods.descents import Descent
from workbench.search.methods.written.fitting import SETTLING, Bench, Climber, is_finite

_MOST_FOUNDERS, _POOR = 6, 0.05  # while founders err by more of a range, others are tried
LINE_NODES = 5


def started(bench: Bench, model: Model) -> Climber | None:
    """A model as fitted from rest."""
    estimation = bench.estimation(model.substeps)
    estimate = estimation.fit(model, bench.white, SETTLING, 3)
    return Climber(bench, estimation, estimate) if is_finite(estimate) else None


def founder(bench: Bench, template: Template, plan: Descent, rng: Random) -> Climber | None:
    """The best of some fits in which each part is as much of a line as the size allows."""
    room, best = plan.largest / max(len(template.shapes), 1), None
    lines = {
        name: _line(each.arguments, template.shapes[name], room)
        for name, each in template.system.parts.items()
    }
    blank = bench.problem.adopt(template.filled(lines))
    for attempt in range(_MOST_FOUNDERS):
        start = started(bench, _raced(bench, blank, rng, bool(attempt or plan.generation)))
        if start and not (best and best.estimate.loss < start.estimate.loss):
            best = start
        if best and (best.error < _POOR or attempt >= 2):
            break
    return best


def _raced(bench: Bench, blank: Model, rng: Random, bold: bool) -> Model:
    """The best of many lines: zero, and those that would settle a state within the record.

    The written numbers stand as they are until the lines suit them, unless it is `bold`.
    """
    data, generator = bench.problem.data, np.random.default_rng(rng.getrandbits(32))
    reach, starts = rng.choice((0, 0.5, 2)) * bold, [dict[str, float]()]
    parts = blank.numbered().parts.values()
    for _ in range(TUNING.runners):
        start = scattered(blank, reach, generator) if reach else {}
        rate = rng.lognormvariate(0, rng.choice((0, 3))) / (blank.period or 1.0)
        rate /= len(data) ** rng.uniform(0.2, 0.9)
        for weight, gene in (split_weight(t) for each in parts for t in summands(each.body)):
            level = rng.choice((0.0, 0.0, 0.0, 1.0))
            start[weight.name] = level if gene == ONE else rate * rng.lognormvariate(0, 0.7)
        starts.append(start)
    estimation = bench.estimation(None)
    estimation = estimation.in_pieces() if data.dynamic and rng.random() < 0.3 else estimation
    named = {number.name for number in replace(blank, functions=()).numbered().numbers}
    held = named | blank.values.keys() if not bold or rng.random() < 0.6 else set()
    return estimation.race(blank, bench.white, starts[bold:], held)


def _line(arguments: Sequence[str], known: Sequence[Shape], room: float) -> Node:
    """A line of no weight, or as much of one as has `room`."""
    terms: list[Node] = [Number(0.0)] * (room >= 1 and not is_anchored(known))
    if room >= LINE_NODES * len(arguments):
        terms += [scaled(0.0, Signal(name)) for name in arguments]
    return total(terms) if terms else ZERO


def is_anchored(known: Sequence[Shape]) -> bool:
    """Whether a part must be zero at zero, and so takes no constant."""
    return any(shape.kind == "zero at zero" for shape in known)
