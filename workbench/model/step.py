"""The one lowered form: x⁺ = f(x, u, θ) and y = g(x, u, θ) as straight-line code, with noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import NamedTuple, Self

import numpy as np

from workbench.arrays import Floats
from workbench.caching import cached
from workbench.model.expression.nodes import (
    ZERO,
    Call,
    Node,
    Number,
    Signal,
    call,
    leaves,
    signals,
    total,
)
from workbench.model.kernels.program import LINE, Program, assemble
from workbench.model.primitives import FILTERS
from workbench.model.system import Disturbance, Equation, Kind, System

# Where a model states no noise, it is this share of the output's range, or else of its size.
_NOISE_OF_RANGE, _NOISE_OF_SIZE = 0.02, 0.003
_SPREAD_OF_RANGE = 0.3
_BOUNDLESS = 1e15  # limits so far apart stand for none, and say nothing of a state
DOUBLINGS = 14  # a disturbance that never settles is taken to have run for 2**14 samples


class Line(NamedTuple):
    """The signal `name` is the sum of `terms`, plus white noise. `LINE` explains the other fields.

    `spread` is the deviation of its start from what is expected.
    """

    name: str
    terms: tuple[Node, ...]
    noise: float = 0.0
    start: float = math.nan
    guess: float = math.nan
    offset: float = 0.0
    relative: int = -1
    anchor: int = -1
    exact: bool = False
    unscaled: bool = False
    spread: float = 0.0


class Window(NamedTuple):
    """The part of a step from the share `since` to `until`, but `delay` seconds earlier."""

    delay: float
    since: float
    until: float


@dataclass(frozen=True, eq=False)
class Step:
    """`lines` in the order in which they are computed; the last ones give the `outputs`.

    A tree reads the `inputs`, earlier lines, and the past of any line. Its filters read inputs
    only. `shared` has the covariance of the starts of those lines that are correlated. On uneven
    stamps, the last inputs are the step's length and then the means of others over `windows`.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    lines: tuple[Line, ...]
    ranges: Mapping[str, tuple[float, float]]
    shared: Mapping[tuple[str, str], float]
    windows: tuple[tuple[str, Window], ...] = ()

    @cached
    def places(self) -> dict[str, int]:
        """The number of each line, by its name."""
        return {line.name: place for place, line in enumerate(self.lines)}

    @property
    def trees(self) -> list[Node]:
        """A tree for each line, and for the last one each of its terms."""
        return [*(total(line.terms) for line in self.lines[:-1]), *self.lines[-1].terms]

    @cached
    def depths(self) -> dict[str, int]:
        """How many samples back each input and line is read."""
        return dict(sorted(set(signals(*self.trees))))

    @property
    def numbers(self) -> list[str]:
        """The names of the numbers to fit, in the order of the program, if each has one."""
        read = (leaf for leaf in leaves(*self.trees) if isinstance(leaf, Number))
        return list(dict.fromkeys(number.name for number in read if not number.fixed))

    def program(self, columns: Mapping[str, int] | None = None) -> Program:
        """The step as the kernels take it, with the inputs in these rows or else in order."""
        columns = (
            {name: row for row, name in enumerate(self.inputs)} if columns is None else columns
        )
        table = np.array([line[2:-1] for line in self.lines], LINE)
        unsure = dropwhile(
            lambda line: not line.spread and (line.name,) * 2 not in self.shared, self.lines
        )
        prior, count = np.diag([line.spread**2 for line in unsure]), len(self.lines)
        for (first, second), covariance in self.shared.items():
            prior[self.places[first] - count, self.places[second] - count] = covariance
        ranges = np.array([self.ranges.get(name, (math.nan,) * 2) for name in columns], float)
        blank = Program(
            np.empty((0, 3), np.int64), np.empty(0), 0, table, prior, ranges.reshape(-1, 2)
        )
        own = {name: row for name, row in columns.items() if name not in self.places}
        return assemble(self.trees, own, blank, self.places)

    def unfiltered(self) -> tuple[Self, list[str]]:
        """This step with each filter as a line, and their names in the order of the kernels."""
        lines: list[Line] = []
        names: list[str] = []

        def written(node: Node) -> Node:
            if not isinstance(node, Call):
                return node
            args = tuple(map(written, node.args))
            if node.name not in FILTERS:
                return Call(node.name, args)
            names.append(name := f"\0filter {len(names)}")
            weights = recursion(Call(node.name, args))
            parts = zip(weights, (args[0], Signal(name, 1), Signal(name, 2)), strict=False)
            lines.append(Line(name, tuple(call("mul", Number(w, True), part) for w, part in parts)))
            return Signal(name)

        own = [line._replace(terms=tuple(map(written, line.terms))) for line in self.lines]
        return replace(self, lines=(*lines, *own)), names


def recursion(node: Call) -> tuple[float, ...]:
    """A filter's weights on its argument, and then on each of its own past samples."""
    constants = [arg.value for arg in node.args[1:] if isinstance(arg, Number)]
    a1, a2, *_ = FILTERS[node.name].poles(constants[0], constants[-1])
    return (1.0 - a1 - a2, a1, a2)[: 1 + len(constants)]


def innovations_form(disturbance: Disturbance) -> tuple[Floats, Floats, Floats]:
    """(a, g, P) of Harvey's form, whose first state is the disturbance.

    State i is a[i] times the first, plus state i + 1, plus g[i] e. P is their covariance.
    """
    count = max(len(disturbance.ar), len(disturbance.ma) + 1)
    poles, loads = np.zeros(count), np.zeros(count)
    poles[: len(disturbance.ar)] = disturbance.ar
    loads[: len(disturbance.ma) + 1] = disturbance.deviation * np.array([1.0, *disturbance.ma])
    transition, covariance = np.eye(count, k=1), np.outer(loads, loads)
    transition[:, 0] = poles
    for _ in range(DOUBLINGS):
        covariance = covariance + transition @ covariance @ transition.T
        if np.abs(transition := transition @ transition).max() < 1e-9:
            break
    return poles, loads, covariance


def measurement(system: System, plant: Sequence[Line]) -> Step:
    """The step of the `plant`'s lines, with their starts, noise and measurement."""
    lines = {line.name: line for line in plant}
    for equation in system.equations:
        lines[equation.name] = _described(lines[equation.name], equation, system)
    disturbances: list[Line] = []
    measured: list[Line] = []
    shared: dict[tuple[str, str], float] = {}
    for place, name in enumerate(system.outputs):
        equation, line = system.defined[name], Line(f"{name}\0measured", (Signal(name),))
        if (disturbance := equation.disturbance) and disturbance.mean:
            line = line._replace(terms=(*line.terms, Number(disturbance.mean, True)))
        if disturbance and (disturbance.ar or disturbance.ma):
            disturbances += _disturbed(name, disturbance, shared)
            line = line._replace(terms=(*line.terms, Signal(f"{name}\0disturbance 0")))
        elif disturbance:
            line = line._replace(noise=disturbance.deviation)
        elif not lines[name].exact:
            line = _with_usual_noise(line, system, place)
        measured.append(line)
    if len(measured) == 1 and (only := lines[system.output]).exact and only.name == plant[-1].name:
        measured = []  # the last line is the measurement itself
    every = (*lines.values(), *disturbances, *measured)
    return Step(system.inputs, system.outputs, every, system.ranges, shared)


def _with_usual_noise(line: Line, system: System, output: int) -> Line:
    low, high = system.ranges.get(system.outputs[output], (0.0, 0.0))
    if high > low:
        return line._replace(noise=_NOISE_OF_RANGE * (high - low))
    return line._replace(noise=_NOISE_OF_SIZE, relative=output)


def _described(line: Line, equation: Equation, system: System) -> Line:
    """Unless told otherwise, an output's own equation errs, and so its measurement is right."""
    limits = equation.low and equation.high and (equation.low.value, equation.high.value)
    low, high = system.ranges.get(equation.name) or limits or (math.nan, math.nan)
    start = math.nan if equation.start is None else equation.start
    if high - low > _BOUNDLESS:
        low = high = math.nan
    known = high > low
    line = line._replace(start=start, guess=(low + high) / 2)
    if equation.kind != Kind.ALGEBRAIC:
        line = line._replace(
            spread=_SPREAD_OF_RANGE * (high - low) if known else 1.0, unscaled=not known
        )
    if (
        equation.noise
        and equation.kind != Kind.DIFFERENTIAL
        and not (equation.low or equation.high)
    ):
        line = line._replace(noise=equation.noise)
    if equation.hidden:
        return line
    output = system.outputs.index(equation.name)
    static = equation.kind == Kind.ALGEBRAIC and not system.dynamic
    exact = not equation.disturbance and (equation.kind == Kind.DIFFERENCE or static)
    if not (equation.noise or equation.disturbance) and (exact or equation.kind != Kind.ALGEBRAIC):
        line = _with_usual_noise(line, system, output)
    offset = equation.disturbance.mean if equation.disturbance else 0.0
    return line._replace(anchor=output, offset=offset, exact=exact)


def _disturbed(
    name: str, disturbance: Disturbance, shared: dict[tuple[str, str], float]
) -> list[Line]:
    """The lines of an output's disturbance. Adds the covariance of their starts to `shared`."""
    poles, loads, covariance = innovations_form(disturbance)
    names, shock = [f"{name}\0disturbance {i}" for i in range(len(poles))], f"{name}\0shock"
    lines = [Line(shock, (ZERO,), noise=1.0)]
    for i, own in enumerate(names):
        parts = {Signal(names[0], 1): poles[i], Signal(shock): loads[i]}
        terms = [call("mul", Number(float(w), True), part) for part, w in parts.items()]
        lines.append(Line(own, (*terms, *(Signal(n, 1) for n in names[i + 1 : i + 2])), start=0.0))
        shared |= {(own, other): float(covariance[i, j]) for j, other in enumerate(names)}
    return lines
