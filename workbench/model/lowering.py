"""Lowers a system to one step of straight-line code, which everything else reads.

Functions are written out, dead times become lags, differential equations become the stages of a
Runge-Kutta step, and a disturbance becomes further lines. What reads only inputs is written in
place, where the kernels compute it a column at a time.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from workbench import limits
from workbench.model import integration
from workbench.model.checking import Flaw, check, check_constants
from workbench.model.expression.nodes import (
    DELAY,
    ONE,
    ZERO,
    Call,
    Node,
    Number,
    Signal,
    call,
    signals,
    size,
    total,
)
from workbench.model.integration import Scheme, States
from workbench.model.kernels.program import UNDER_WAY
from workbench.model.primitives import FILTERS
from workbench.model.step import Line, Step, Window, measurement
from workbench.model.system import Equation, Kind, System

ELAPSED = "\0elapsed"
"""On uneven stamps, the input that holds the seconds since the row before."""

_ONE_STEP = Scheme()

Arguments: TypeAlias = Mapping[str, Callable[["_Moment"], Node]]


class TooLarge(ValueError):
    """A step that is over the limits, which a coarser integration may not be."""


@dataclass(frozen=True)
class _Moment:
    """When an expression is read: `lag` samples ago, or at a stage of the step since then.

    A stage has its `states`, and is at the share `until` of the step, in a substep that covers the
    shares `span`. On uneven stamps, a delayed input is its mean over a `window`.
    """

    lag: int = 0
    states: States | None = None
    span: tuple[float, float] = (0.0, 0.0)
    until: float = 0.0
    window: Window | None = None
    known: dict[str, Node] = field(default_factory=dict)


class _Delay(NamedTuple):
    """A dead time of some `whole` samples and a `share` of one, which `fraction` computes."""

    whole: int
    share: float
    fraction: Node


def lower(
    system: System, period: float | None = None, scheme: Scheme = _ONE_STEP, uneven: bool = False
) -> Step:
    """The step of `system` over `period` seconds, or its own, or `ELAPSED` if `uneven`."""
    check(system)
    return _Lowering(system, period or system.period or 1.0, scheme, uneven).step()


class _Lowering:
    def __init__(self, system: System, period: float, scheme: Scheme, uneven: bool) -> None:
        self._system, self._period, self._scheme, self._uneven = system, period, scheme, uneven
        self._functions = {each.name: each for each in system.functions}
        self._lines: dict[str, Line] = {}
        self._open: list[str] = []  # the equations that are being lowered
        self._later: dict[Node, Signal] = {}  # what only a later sample reads
        self._shares: dict[float, Node] = {}  # where in a step a delayed input may change
        self._windows: dict[tuple[str, Window], str] = {}
        self._fluid: dict[str, bool] = {}
        self._stateless: dict[str, bool] = {}
        self._nodes = self._depth = 0

    def step(self) -> Step:
        system = self._system
        if moving := [each for each in system.equations if each.kind == Kind.DIFFERENTIAL]:
            self._integrate(moving)
        for each in system.equations:
            self._define(each)
        self._lines |= {
            signal.name: Line(signal.name, (tree,)) for tree, signal in self._later.items()
        }
        step = measurement(system, list(self._lines.values()))
        if not self._uneven:
            return step
        inputs = (*step.inputs, ELAPSED, *self._windows.values())
        return replace(step, inputs=inputs, windows=tuple(self._windows))

    def _line(self, tree: Node) -> Node:
        """`tree` as something that may be read many times at no cost."""
        if not isinstance(tree, Call):
            return tree
        name = f"\0{len(self._lines)}"
        self._lines[name] = Line(name, (tree,))
        return Signal(name)

    def _limited(self, equation: Equation, tree: Node) -> Node:
        tree = call("at least", tree, equation.low) if equation.low else tree
        return call("at most", tree, equation.high) if equation.high else tree

    def _define(self, equation: Equation) -> None:
        """Give the equation its line, after those that it reads at the same sample."""
        if equation.name in self._open:
            raise Flaw(
                equation.name,
                f"{equation.name!r} reads itself through a dead time of less than a sample.",
            )
        if equation.name not in self._lines:
            terms = self._terms(equation, _Moment())
            if equation.low or equation.high:
                noise = self._noise(equation)
                terms = (self._limited(equation, total([*terms, *noise])),)
            self._lines[equation.name] = Line(equation.name, terms)

    def _noise(self, equation: Equation) -> list[Node]:
        """The equation's noise as a term, where it cannot simply add to the line."""
        if not equation.noise or (
            equation.kind != Kind.DIFFERENTIAL and not (equation.low or equation.high)
        ):
            return []
        name = f"{equation.name}\0noise"
        self._lines[name] = Line(name, (ZERO,), noise=equation.noise)
        root = call("sqrt", self._elapsed(1.0))
        return [
            call("mul", root, Signal(name)) if equation.kind == Kind.DIFFERENTIAL else Signal(name)
        ]

    def _terms(self, equation: Equation, at: _Moment) -> tuple[Node, ...]:
        self._open.append(equation.name)
        terms = tuple([self._tree(term, at, {}) for term in equation.terms])
        self._open.pop()
        return terms

    def _tree(self, node: Node, at: _Moment, arguments: Arguments) -> Node:
        self._nodes, self._depth = self._nodes + 1, self._depth + 1
        if self._nodes > limits.STEP_NODES or self._depth > 2 * limits.EQUATION_DEPTH:
            raise TooLarge(
                f"Written out, one step has more than {limits.STEP_NODES:,} nodes, or nests more "
                f"than {2 * limits.EQUATION_DEPTH} deep."
            )
        tree = self._written(node, at, arguments)
        self._depth -= 1
        return tree

    def _written(self, node: Node, at: _Moment, arguments: Arguments) -> Node:
        if isinstance(node, Number):
            return node
        if isinstance(node, Signal):
            return arguments[node.name](at) if node.name in arguments else self._signal(node, at)
        if node.name in self._functions:
            function = self._functions[node.name]
            values = (self._argument(arg, arguments) for arg in node.args)
            return self._tree(function.body, at, dict(zip(function.arguments, values, strict=True)))
        if node.name == DELAY:
            return self._delayed(node, at, arguments)
        if node.name in FILTERS:
            return self._filtered(node, at, arguments)
        return Call(node.name, tuple([self._tree(arg, at, arguments) for arg in node.args]))

    def _argument(self, node: Node, arguments: Arguments) -> Callable[[_Moment], Node]:
        return lambda at: self._tree(node, at, arguments)

    def _signal(self, signal: Signal, at: _Moment) -> Node:
        name = signal.name
        lag = signal.lag + at.lag
        equation = self._system.defined.get(signal.name)
        if lag > limits.LAG:
            raise Flaw(self._open[-1], f"The lag of {name!r} is over the limit of {limits.LAG:,}.")
        if equation is None and at.window:
            return Signal(
                self._windows.setdefault((name, at.window), f"\0mean {len(self._windows)}")
            )
        if equation is None:
            return Signal(name, lag)
        if at.states is not None and not signal.lag:
            if name in at.states:
                return at.states[name]
            if equation.kind == Kind.ALGEBRAIC:
                if name not in at.known:
                    tree = self._limited(equation, total(self._terms(equation, at)))
                    at.known[name] = self._line(tree) if self._reads_lines(tree) else tree
                self._nodes += size(at.known[name])
                return at.known[name]
        if self._is_stateless(name):
            return self._limited(
                equation, total(self._terms(equation, _Moment(lag, window=at.window)))
            )
        if not lag:
            self._define(equation)
        return Signal(name, lag)

    def _is_stateless(self, name: str) -> bool:
        """Whether a signal reads inputs only, so that it can be written in place."""
        if name not in self._stateless:
            equation, self._stateless[name] = self._system.defined[name], False
            read = {each.name for each in signals(*equation.terms)}
            self._stateless[name] = (
                equation.kind != Kind.DIFFERENTIAL
                and not equation.noise
                and (equation.hidden or equation.kind == Kind.ALGEBRAIC)
                and all(map(self._is_stateless, read & self._system.defined.keys()))
            )
        return self._stateless[name]

    def _reads_lines(self, tree: Node) -> bool:
        return any(
            each.name in self._lines or each.name in self._system.defined for each in signals(tree)
        )

    def _recalled(self, tree: Node, lag: int) -> Node:
        """`tree`, of the present sample, as it was `lag` samples ago."""
        if not isinstance(tree, Signal):
            tree = self._later.setdefault(tree, Signal(f"\0earlier {len(self._later)}"))
        return Signal(tree.name, tree.lag + lag)

    def _filtered(self, node: Call, at: _Moment, arguments: Arguments) -> Node:
        moment = at if at.states is None else _Moment()
        node = Call(node.name, tuple([self._tree(arg, moment, arguments) for arg in node.args]))
        check_constants(self._open[-1], node)
        if self._reads_lines(node):
            raise Flaw(
                self._open[-1],
                f"{node.name} filters inputs only; give the lag of anything else its own equation.",
            )
        return node if at.states is None else self._recalled(node, at.lag)

    def _dead_time(self, node: Call, at: _Moment, arguments: Arguments) -> _Delay:
        time = self._tree(node.args[1], at, arguments)
        check_constants(self._open[-1], Call(DELAY, (node.args[0], time)))
        assert isinstance(time, Number)
        whole = math.floor(min(time.value / self._period + 1e-9, limits.LAG + 1))
        share = max(round(time.value / self._period - whole, 12), 0.0)
        if time.fixed:
            return _Delay(whole, share, Number(share, True))
        fraction = call("sub", call("div", time, Number(self._period, True)), Number(whole, True))
        return _Delay(whole, share or 1e-12, fraction)

    def _delayed(self, node: Call, at: _Moment, arguments: Arguments) -> Node:
        """What is held between samples changes within a step; all else is interpolated."""
        (whole, share, fraction), source = self._dead_time(node, at, arguments), node.args[0]
        if self._uneven:
            if self._flows(source, arguments):
                raise Flaw(
                    self._open[-1], "Only an input can be delayed on uneven stamps; use resample=."
                )
            seconds = (whole + share) * self._period + (at.window.delay if at.window else 0.0)
            span = at.window[1:] if at.window else (1.0, 2.0) if at.states is None else at.span
            return self._tree(source, _Moment(window=Window(seconds, span[0], span[1])), arguments)
        if at.states is not None and not self._flows(source, arguments):
            self._shares |= {share: fraction} if share else {}
            return self._tree(source, _Moment(at.lag + whole + (at.span[0] < share)), arguments)
        if at.states is not None:
            nearer = max(math.floor(whole + share + 1 - at.until), 1)
            fraction = call("add", fraction, Number(whole + 1 - at.until - nearer, True))
            whole, share = nearer - at.lag, 1.0
        newer = self._tree(source, _Moment(at.lag + whole), arguments)
        if not share:
            return newer
        older = self._tree(source, _Moment(at.lag + whole + 1), arguments)
        return call(
            "add", call("mul", call("sub", ONE, fraction), newer), call("mul", fraction, older)
        )

    def _flows(self, node: Node, arguments: Arguments) -> bool:
        """Whether `node` may move between samples, as a differential equation's signal does."""
        if arguments:  # only a trial shows what they stand for
            return self._reads_lines(self._tree(node, _Moment(1), arguments))
        return any(self._is_fluid(each.name) for each in signals(node) if not each.lag)

    def _is_fluid(self, name: str) -> bool:
        if name not in self._fluid and (equation := self._system.defined.get(name)):
            self._fluid[name] = equation.kind == Kind.DIFFERENTIAL
            if equation.kind == Kind.ALGEBRAIC:
                self._fluid[name] = self._flows(total(equation.terms), {})
        return self._fluid.get(name, False)

    def _elapsed(self, share: float) -> Node:
        """A share of the step's length, which is 0 on a segment's first row."""
        if self._uneven:
            return call("mul", Number(share, True), call("mul", Signal(ELAPSED), UNDER_WAY))
        return call("mul", Number(share * self._period, True), UNDER_WAY)

    def _integrate(self, moving: list[Equation]) -> None:
        def settled(states: States) -> States:
            return {
                each.name: self._line(self._limited(each, states[each.name])) for each in moving
            }

        def rates(
            span: tuple[float, float], names: Iterable[str], states: States, share: float
        ) -> States:
            at = _Moment(1, states, span, span[0] + share * (span[1] - span[0]))
            return {name: self._line(total(self._terms(defined[name], at))) for name in names}

        states: States = {each.name: Signal(each.name, 1) for each in moving}
        # A trial finds where the delayed inputs change, and which states each rate reads.
        defined, reads = self._system.defined, dict[str, set[str]]()
        trial = rates((0.0, 1.0), states, states, 0.0)

        def read(tree: Node) -> set[str]:
            return set().union(*(reads.get(name, {name}) for name, _ in signals(tree)))

        for name, line in self._lines.items():
            reads[name] = read(total(line.terms))
        sources = {name: read(rate) for name, rate in trial.items()}
        readers = {name: [row for row in states if name in sources[row]] for name in states}
        self._lines.clear()
        self._windows.clear()
        ends = sorted((self._shares | {0.0: ZERO, 1.0: ONE}).items())
        states = settled(states)
        for (since, first), (until, last) in pairwise(ends):
            count = max(math.ceil(self._scheme.substeps * (until - since) - 1e-9), 1)
            length = self._elapsed(1 / count)
            if ends[2:]:
                length = call("mul", call("sub", last, first), length)
            for span in pairwise(since + (until - since) * n / count for n in range(count + 1)):
                stages = integration.Stages(partial(rates, span), readers, settled, self._line)
                states = settled(self._scheme.advance(stages, states, length))
        for each in moving:
            noise = self._noise(each)
            tree = (
                self._limited(each, total([states[each.name], *noise]))
                if noise
                else states[each.name]
            )
            self._lines[each.name] = Line(each.name, (tree,))
