"""The three kinds of node, and the ways to walk and rebuild a tree of them."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from workbench import limits


class Number(NamedTuple):
    """A constant. Fitting tunes it unless it is `fixed`. Those of one `name` are one number."""

    value: float
    fixed: bool = False
    name: str = ""


class Signal(NamedTuple):
    """A column of the data, or what an equation defines, `lag` samples ago."""

    name: str
    lag: int = 0


class Call(NamedTuple):
    """A primitive, a filter, a `DELAY` or a user's function, applied to its arguments."""

    name: str
    args: tuple["Node", ...]


Node: TypeAlias = Number | Signal | Call
Path: TypeAlias = tuple[int, ...]
"""The argument to take at each step from a root down to one of its nodes."""

ZERO, ONE = Number(0.0, fixed=True), Number(1.0, fixed=True)
DELAY = "delay"


def call(name: str, *args: Node) -> Call:
    """The operation `name` of `args`."""
    return Call(name, args)


def scaled(weight: float, node: Node) -> Node:
    """weight * node, with a weight that fitting tunes."""
    return Call("mul", (Number(weight), node))


def total(terms: Iterable[Node]) -> Node:
    """The sum of one or more terms."""
    return reduce(_plus, terms)


def _plus(left: Node, right: Node) -> Node:
    if type(right) is Call and right.name == "neg":
        return Call("sub", (left, right.args[0]))
    return Call("add", (left, right))


def negated(node: Node) -> Node:
    """Minus `node`, with the sign taken into its leading number where it has one."""
    match node:
        case Number(value, fixed, ""):
            return Number(-value, fixed)
        case Call("mul" | "div" as name, (Number(name="") as weight, rest)):
            return Call(name, (negated(weight), rest))
        case Call("neg", (inner,)):
            return inner
    return Call("neg", (node,))


def summands(node: Node) -> list[Node]:
    """The terms whose sum is `node`, from left to right."""
    terms = []
    while type(node) is Call and node.name in ("add", "sub"):
        terms.append(node.args[1] if node.name == "add" else negated(node.args[1]))
        node = node.args[0]
    return [node, *reversed(terms)]


def walk(node: Node, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    """Every node with its path, in postfix order: arguments before their operation."""
    if type(node) is Call:
        for place, arg in enumerate(node.args):
            yield from walk(arg, (*path, place))
    yield path, node


def postfix(trees: Iterable[Node]) -> list[Node]:
    """The nodes of some trees, from left to right, with arguments before their operation."""
    waiting, found = list(trees), []
    while waiting:
        found.append(node := waiting.pop())
        if type(node) is Call:
            waiting += node.args
    found.reverse()
    return found


def leaves(*trees: Node) -> list[Number | Signal]:
    """The numbers and signals, from left to right."""
    return [node for node in postfix(trees) if not isinstance(node, Call)]


def signals(*trees: Node) -> list[Signal]:
    """The signals that are read, from left to right."""
    return [node for node in postfix(trees) if type(node) is Signal]


def size(*trees: Node) -> int:
    """The number of nodes."""
    return len(postfix(trees))


def replace(node: Node, path: Path, new: Node) -> Node:
    """`node` with `new` in place of the subtree at `path`."""
    if not path:
        return new
    assert isinstance(node, Call)
    place, args = path[0], node.args
    return Call(node.name, (*args[:place], replace(args[place], path[1:], new), *args[place + 1 :]))


def map_signals(node: Node, change: Callable[[Signal], Node]) -> Node:
    """`node` with `change(signal)` in place of each signal."""
    if isinstance(node, Call):
        return Call(node.name, tuple([map_signals(arg, change) for arg in node.args]))
    return change(node) if isinstance(node, Signal) else node


def map_numbers(node: Node, change: Callable[[Number], Node]) -> Node:
    """`node` with `change(number)` in place of each number, from left to right."""
    if isinstance(node, Call):
        return Call(node.name, tuple([map_numbers(arg, change) for arg in node.args]))
    return change(node) if isinstance(node, Number) else node


def calls(*trees: Node) -> set[str]:
    """The names of the operations."""
    return {node.name for node in postfix(trees) if type(node) is Call}


def delayed(node: Node, samples: int) -> Node:
    """`node` as it was `samples` earlier."""
    return map_signals(node, lambda signal: Signal(signal.name, signal.lag + samples))


def to_json(node: Node) -> list[Any]:
    """`node` as nested lists: [value, fixed, any name], [name, lag] or [operation, [arguments]]."""
    if isinstance(node, Call):
        return [node.name, [to_json(arg) for arg in node.args]]
    if isinstance(node, Signal):
        return [node.name, int(node.lag)]
    value = float(node.value) if math.isfinite(node.value) else str(node.value)
    return [value, bool(node.fixed), *filter(None, [node.name])]


def from_json(stored: Any) -> Node:
    """The node that `to_json` wrote."""
    match stored:
        case [value, bool(fixed)]:
            return Number(float(value), fixed)
        case [value, bool(fixed), str(name)]:
            return Number(float(value), fixed, name)
        case [str(name), int(lag)] if 0 <= lag <= limits.LAG:
            return Signal(name, lag)
        case [str(name), list(args)]:
            return Call(name, tuple([from_json(arg) for arg in args]))
    raise ValueError(f"{stored!r:.60} is not a number, a signal or an operation.")
