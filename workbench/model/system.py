"""A system of equations in the user's names and units: all of a model that is symbolic."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self

from workbench.caching import cached
from workbench.model.expression.nodes import (
    DELAY,
    ZERO,
    Call,
    Node,
    Number,
    Signal,
    calls,
    leaves,
    map_numbers,
    size,
    total,
)
from workbench.model.primitives import FILTERS, OPERATIONS

SETTLING_ROWS = 15  # of a warm-up, for states that are not measured


class Kind(StrEnum):
    """Whether an equation gives its signal from sample to sample, its rate, or its value."""

    DIFFERENCE = "difference"
    DIFFERENTIAL = "differential"
    ALGEBRAIC = "algebraic"


class Disturbance(NamedTuple):
    """What adds to a measurement: d[k] = Σ ar[i] d[k-1-i] + e[k] + Σ ma[i] e[k-1-i].

    e is white, with this standard `deviation`. The `mean` adds as well.
    """

    deviation: float
    ar: tuple[float, ...] = ()
    ma: tuple[float, ...] = ()
    mean: float = 0.0

    @property
    def drifts(self) -> bool:
        """Whether it holds a random walk, which may stand at any level."""
        return abs(sum(self.ar) - 1) < 1e-6


class Equation(NamedTuple):
    """The signal `name`, or its rate, is the sum of `terms`.

    It is an output unless it is `hidden`. It stays from `low` to `high`, and begins at `start`
    where nothing else is known. `noise` is the deviation of white noise in the equation itself,
    for each sample or, in a differential one, each root of a second.
    """

    name: str
    terms: tuple[Node, ...]
    kind: Kind = Kind.DIFFERENCE
    hidden: bool = False
    low: Number | None = None
    high: Number | None = None
    start: float | None = None
    noise: float | None = None
    disturbance: Disturbance | None = None

    @property
    def trees(self) -> tuple[Node, ...]:
        """The terms, and then any limits."""
        return (*self.terms, *filter(None, (self.low, self.high)))


class Function(NamedTuple):
    """A user's function, whose `body` reads its `arguments` as signals, or one a search `found`."""

    name: str
    arguments: tuple[str, ...]
    body: Node
    found: bool = False


class Named(NamedTuple):
    """A number that has a name, and the bounds within which it is fitted."""

    number: Number
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True, repr=False)
class System:
    """Equations, with their `named` numbers and `functions`, sampled every `period` seconds.

    The rest does not make another model. `ranges` has the lowest and highest usual value of any
    signal, `stated_warmup` is the warm-up that it was fitted with, and `substeps` is how many
    Runge-Kutta steps to take in a sample, if that is not to be found out. `units` has those that
    the text states, of named numbers and of signals.
    """

    equations: tuple[Equation, ...]
    period: float | None = None
    named: tuple[Named, ...] = ()
    functions: tuple[Function, ...] = ()
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict, compare=False)
    stated_warmup: int | None = field(default=None, compare=False)
    substeps: int | None = field(default=None, compare=False)
    units: Mapping[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def of(
        cls, output: str, terms: Iterable[Node], dynamic: bool = True, period: float | None = None
    ) -> Self:
        """The system of one equation: `output` is the sum of `terms`."""
        kind = Kind.DIFFERENCE if dynamic else Kind.ALGEBRAIC
        return cls((Equation(output, tuple(terms), kind),), period)

    @cached
    def defined(self) -> dict[str, Equation]:
        """Each equation by the name of its signal."""
        return {each.name: each for each in self.equations}

    @cached
    def parts(self) -> dict[str, Function]:
        """The functions that a search found, by name."""
        return {each.name: each for each in self.functions if each.found}

    @cached
    def outputs(self) -> tuple[str, ...]:
        """The names of the signals that are defined and not hidden."""
        return tuple(each.name for each in self.equations if not each.hidden)

    @property
    def hidden(self) -> tuple[str, ...]:
        """The names of the other signals that are defined."""
        return tuple(each.name for each in self.equations if each.hidden)

    @property
    def output(self) -> str:
        """The name of the first output."""
        return self.outputs[0]

    @property
    def terms(self) -> tuple[Node, ...]:
        """The terms of the first output's equation."""
        first = self.equations[0]
        return (self.defined[self.output] if first.hidden else first).terms

    @property
    def expression(self) -> Node:
        """Those terms as one tree."""
        return total(self.terms)

    @cached
    def leaves(self) -> list[Number | Signal]:
        """The numbers and signals of every equation, from left to right."""
        return leaves(*(tree for each in self.equations for tree in each.trees))

    @cached
    def signals(self) -> tuple[Signal, ...]:
        """The distinct lagged signals that are read, the system's own among them."""
        return tuple(dict.fromkeys(leaf for leaf in self.leaves if isinstance(leaf, Signal)))

    @cached
    def inputs(self) -> tuple[str, ...]:
        """The names of the signals that are read and not defined."""
        return tuple(dict.fromkeys(name for name, _ in self.signals if name not in self.defined))

    @cached
    def operations(self) -> set[str]:
        """The names of all the operations that are used."""
        trees = [term for each in self.equations for term in each.terms]
        return calls(*trees, *(each.body for each in self.functions))

    @cached
    def is_sum(self) -> bool:
        """Whether this is one sum of primitives and plain numbers, with any disturbance."""
        first, *others = self.equations
        declared = first.hidden or first.low or first.high or first.start is not None
        simple = not (others or self.named or self.functions or declared)
        return simple and first.kind != Kind.DIFFERENTIAL and self.operations <= OPERATIONS.keys()

    @property
    def is_plain(self) -> bool:
        """Whether this is one such sum with no disturbance, and so one line once lowered."""
        return self.is_sum and not self.equations[0].disturbance

    @cached
    def sampled(self) -> bool:
        """Whether anything is counted in samples, which ties the system to its period."""
        return (
            any(each.kind == Kind.DIFFERENCE for each in self.equations)
            or any(signal.lag for signal in self.signals)
            or not self.operations.isdisjoint(FILTERS)
        )

    @property
    def integrates(self) -> bool:
        """Whether an equation is differential."""
        return any(each.kind == Kind.DIFFERENTIAL for each in self.equations)

    @property
    def has_corners(self) -> bool:
        """Whether a limit or a function has a corner, which hinders integration and fitting."""
        limited = any(each.low or each.high for each in self.equations)
        return limited or not self.operations.isdisjoint(("min", "max", "abs"))

    @property
    def dynamic(self) -> bool:
        """Whether the past matters. If not, the system is of steady states."""
        return self.sampled or self.integrates or DELAY in self.operations

    @cached
    def size(self) -> int:
        """The number of nodes as written: every number, signal and operation counts one.

        Where a search filled in parts, only those count, and one that is zero counts nothing.
        """
        if self.parts:
            return size(*[each.body for each in self.parts.values() if each.body != ZERO])
        count = size(*[each.body for each in self.functions])
        for each in self.equations:
            subtracted = sum(type(term) is Call and term.name == "neg" for term in each.terms[1:])
            count += size(*each.trees) + len(each.terms) - 1 - subtracted
        return count

    @cached
    def numbers(self) -> list[Number]:
        """The numbers that fitting tunes, wherever they stand."""
        inner = leaves(*[each.body for each in self.functions])
        return [n for n in [*self.leaves, *inner] if isinstance(n, Number) and not n.fixed]

    @cached
    def parameters(self) -> int:
        """The number of the plant's constants that fitting tunes."""
        free = [number.name for number in self.numbers]
        return free.count("") + len(set(free) - {""})

    @cached
    def dead_times(self) -> dict[str, dict[str, float]]:
        """For each signal, the fewest samples in which each input that reaches it does so.

        That is its smallest lag or dead time: a differential equation adds none of its own.
        """
        functions = {each.name: each for each in self.functions}
        found: dict[str, dict[str, float]] = {name: {} for name in self.defined}

        def soonest(parts: Iterable[dict[str, float]], later: float = 0) -> dict[str, float]:
            pairs = sorted((pair for part in parts for pair in part.items()), key=lambda p: -p[1])
            return {name: lag + later for name, lag in pairs}

        def reach(node: Node, known: Mapping[str, dict[str, float]]) -> dict[str, float]:
            if not isinstance(node, Call):
                return (
                    soonest([known.get(node.name, {node.name: 0})], node.lag)
                    if isinstance(node, Signal)
                    else {}
                )
            args = [reach(arg, known) for arg in node.args]
            if function := functions.get(node.name):
                return reach(function.body, dict(zip(function.arguments, args, strict=True)))
            time = (
                node.args[-1].value
                if node.name == DELAY and isinstance(node.args[-1], Number)
                else 0
            )
            return soonest(args, time and time / (self.period or 1.0))

        for _ in self.equations:
            for each in self.equations:
                found[each.name] = soonest(reach(term, found) for term in each.terms)
        return found

    @property
    def values(self) -> dict[str, float]:
        """Each named number, constants included."""
        return {each.number.name: each.number.value for each in self.named}

    def with_terms(self, terms: Iterable[Node], name: str | None = None) -> Self:
        """This system with other terms in the equation of `name`, or of the first output."""
        return self.with_equation(self.defined[name or self.output]._replace(terms=tuple(terms)))

    def with_equation(self, new: Equation) -> Self:
        """This system with `new` in place of the equation of the same name."""
        equations = tuple(new if each.name == new.name else each for each in self.equations)
        return replace(self, equations=equations)

    def with_bodies(self, bodies: Mapping[str, Node]) -> Self:
        """This system with other `bodies` for some of its functions, by name."""
        functions = (
            each._replace(body=bodies.get(each.name, each.body)) for each in self.functions
        )
        return replace(self, functions=tuple(functions))

    def with_numbers(self, change: Callable[[Number], Number]) -> Self:
        """This system with `change(number)` in place of each number, in the order of the text."""
        equations = tuple(
            each._replace(
                terms=tuple(map_numbers(term, change) for term in each.terms),
                low=each.low and change(each.low),
                high=each.high and change(each.high),
            )
            for each in self.equations
        )
        functions = tuple(f._replace(body=map_numbers(f.body, change)) for f in self.functions)
        named = tuple(each._replace(number=change(each.number)) for each in self.named)
        return replace(self, equations=equations, functions=functions, named=named)

    def numbered(self) -> Self:
        """This system with the names #1, #2, … for those fitted numbers that have none."""
        count = iter(range(1, 2**62))
        return self.with_numbers(
            lambda n: n if n.name or n.fixed else Number(n.value, False, f"#{next(count)}")
        )

    def with_values(self, values: Mapping[str, float]) -> Self:
        """This system with new `values` for some of its numbers, by their names in `numbered`."""
        own = self.values
        return self.numbered().with_numbers(
            lambda n: Number(values.get(n.name, n.value), n.fixed, n.name * (n.name in own))
        )

    def without_disturbances(self, keep_means: bool = False) -> Self:
        """The plant alone, or with only the constant that each disturbance adds."""

        def left(own: Disturbance | None) -> Disturbance | None:
            return own._replace(ar=(), ma=()) if keep_means and own and own.mean else None

        plain = (e._replace(noise=None, disturbance=left(e.disturbance)) for e in self.equations)
        return replace(self, equations=tuple(plain))
