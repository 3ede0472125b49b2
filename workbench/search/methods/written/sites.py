"""The trees of a system that may change: a template's parts, or else its right-hand sides."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from workbench.arrays import Floats
from workbench.caching import cached
from workbench.data.units import is_celsius
from workbench.fitting import shapes
from workbench.model.expression.nodes import (
    DELAY,
    ZERO,
    Call,
    Node,
    Number,
    Path,
    Signal,
    postfix,
    signals,
    summands,
    total,
)
from workbench.model.expression.simplifying import simplify, simplify_terms
from workbench.model.functions import expanded, traced, uses, visited
from workbench.model.model import Model
from workbench.model.primitives import FILTERS
from workbench.model.system import Function, Kind
from workbench.model.template import with_functions
from workbench.search.methods.written.laws import Variable

_SAMPLES = 200
_NEVER_NEGATIVE = ("abs", "square", "sqrt", "exp")


@dataclass(frozen=True, eq=False)
class Site:
    """The tree of the part or equation `name`, with `columns` for the signals that it may read.

    The `model` has every function that may be called, of which those `offered` only where they are.
    """

    model: Model
    name: str
    columns: Mapping[str, Floats]
    offered: tuple[Function, ...]
    readable: tuple[Node, ...]
    floored: frozenset[Node] = frozenset()
    celsius: frozenset[Node] = frozenset()

    @cached
    def tree(self) -> Node:
        """As it stands."""
        part = self.model.parts.get(self.name)
        return part.body if part else total(self.model.defined[self.name].terms)

    @cached
    def variables(self) -> list[Variable]:
        """What a new law may be of."""
        return [
            Variable(n, self.values(n), n in self.floored, n in self.celsius) for n in self.readable
        ]

    def within(self, node: Node) -> list[Variable]:
        """Those of the variables that `node` reads, or else all."""
        return [each for each in self.variables if each.node in postfix([node])] or self.variables

    def values(self, node: Node) -> Floats:
        """The values that `node` takes along the run."""
        return traced(self.model, expanded(node, self.offered), self.columns)

    def branches(self, node: Node | None = None, path: Path = ()) -> Iterator[tuple[Path, Node]]:
        """The tree, and each part of it that reads a signal."""
        node = self.tree if node is None else node
        if not path or signals(node):
            yield path, node
        for place, arg in enumerate(node.args if isinstance(node, Call) else ()):
            yield from self.branches(arg, (*path, place))

    def with_tree(self, tree: Node, tidy: bool = True) -> Model:
        """The model with another tree here, which is simplified if it is to be `tidy`."""
        model, terms = self.model, tuple(summands(tree))
        equation = None if self.name in model.parts else model.defined[self.name]
        if tidy and equation and equation.kind == Kind.DIFFERENTIAL:  # keep its time constant
            terms = tuple(summands(simplify(tree)))
        elif tidy:
            terms = simplify_terms(terms)
        if equation:
            return with_functions(model.with_terms(terms, self.name), self.offered)
        body = ZERO if terms == (Number(0.0),) else total(terms)
        return with_functions(model.with_bodies({self.name: body}), self.offered)

    def is_defined(self) -> bool:
        """Whether the tree is finite and has no pole, also some way past the values that it met.

        A root must also bear what is a little below zero, as a tank that runs empty is.
        """
        tree, near = expanded(self.tree, self.model.functions), self._box(False)
        sound = np.isfinite(traced(self.model, tree, near)).all()
        for node in postfix([tree]):
            match node:
                case Call("div", (_, below)):
                    sound &= np.ptp(np.sign(traced(self.model, below, near))) == 0
                case Call("sqrt" | "pow") if node in postfix([self.tree]):
                    sound &= not np.isnan(traced(self.model, node, self._box(True))).any()
        return bool(sound)

    def _box(self, emptied: bool) -> dict[str, Floats]:
        """Points up to half a range further, but on the same side of zero unless `emptied`."""
        ends = {}
        for name, values in self.columns.items():
            x = Variable(Signal(name), values)
            low = values.min() - x.span / 2
            if emptied and x.node not in self.floored:
                low = min(low, -x.span / 10)
            elif not x.is_signed:
                low = max(low, 0.0)
            ends[name] = low, values.max() + x.span / 2
        return shapes.points(ends)


def _is_floored(model: Model, node: Node, positive: set[str]) -> bool:
    match node:
        case Signal(name, _):
            low = model.defined[name].low if name in model.defined else None
            return name in positive or bool(low and low.fixed and low.value >= 0)
        case Call("max", (_, Number(value, True))):
            return value >= 0
    return isinstance(node, Call) and node.name in _NEVER_NEGATIVE


def part_site(
    model: Model, name: str, run: Mapping[str, Floats], offered: tuple[Function, ...]
) -> Site:
    """A template's part. A steady-state input that was never below zero is taken to stay so."""
    columns = visited(model, name, run)
    stride = len(next(iter(columns.values()))) // _SAMPLES + 1
    columns = {n: np.append(v[::stride], [v.min(), v.max()]) for n, v in columns.items()}
    positive = {n for n in model.inputs if not model.dynamic and run[n].min() >= 0}
    units = {**model.units, **(model.origin.units if model.origin else {})}
    taken = dict(zip(map(Signal, columns), zip(*uses(model, name), strict=True), strict=True))

    def always(holds: Callable[[Node], bool]) -> frozenset[Node]:
        return frozenset(argument for argument, nodes in taken.items() if all(map(holds, nodes)))

    floored = always(lambda node: _is_floored(model, node, positive))
    celsius = always(lambda node: type(node) is Signal and is_celsius(units.get(node.name, "")))
    return Site(model, name, columns, offered, tuple(taken), floored, celsius)


def equation_site(
    model: Model, name: str, run: Mapping[str, Floats], offered: tuple[Function, ...]
) -> Site:
    """An equation, in which a new law is of a signal that it reads, filtered and late or not."""
    lagging = (DELAY, *FILTERS)
    nodes = postfix(model.defined[name].terms)
    readable = (n for n in nodes if type(n) is Signal or (type(n) is Call and n.name in lagging))
    return Site(model, name, run, offered, tuple(dict.fromkeys(readable)))
