"""Formulas in which all that repeats is computed once, and the primitives' slopes as formulas."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from types import FunctionType
from typing import Any

import numpy as np

from workbench.model.expression.nodes import Call, Node, Number, Signal, call, negated
from workbench.model.expression.parsing import expression
from workbench.model.expression.printing import OPERATORS, Dialect
from workbench.model.primitives import PRIMITIVES

ZERO = Number(0.0, True)
CHOICE = "choice"  # of a condition, the value if it holds, and the value if not
NUMBER = "named number"  # of its value and its name

_TESTS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_TESTS |= {"equal": "==", "not_equal": "!="}
_UFUNCS = {"subtract": "sub", "multiply": "mul", "divide": "div", "negative": "neg"}
_UFUNCS |= {"power": "pow", "absolute": "abs", "minimum": "min", "maximum": "max"}
_FORMS = {name: f"{{}} {sign} {{}}" for name, sign in _TESTS.items()}
_FORMS |= {CHOICE: "{1} if {0} else {2}", NUMBER: "{}"}
_TEXT = Dialect(repr, lambda each: each.name, OPERATORS, _FORMS)


class Formulas:
    """A graph of operations, each known by a signal such as `#12`. Any other signal is a variable.

    The arguments of the operations that a language `repeats` in spelling them get names.
    """

    def __init__(self, repeats: Collection[str]) -> None:
        self._repeats, self._numbers = repeats, count(1)
        self._signals: dict[Call, Signal] = {}
        self._calls: dict[Node, Call] = {}
        self._wanted: dict[Node, str] = {}
        self._written: dict[Node, Node] = {}

    def of(self, name: str, *args: Node) -> Node:
        """The operation `name` of `args`, spelt by its definition if it has one."""
        if name in PRIMITIVES and PRIMITIVES[name].definition:
            return self.filled(definition(name), dict(zip("ab", args, strict=False)))
        match name, args:
            case "mul", (Number(1.0), other) | (other, Number(1.0)):
                return other
            case "mul", (Number(-1.0), other) | (other, Number(-1.0)):
                return negated(other) if isinstance(other, Number) else self.of("neg", other)
        node = Call(name, args)
        signal = self._signals.setdefault(node, Signal(f"#{len(self._signals)}"))
        self._calls[signal] = node
        if name == CHOICE:
            self.named(signal)
        for arg in args if name in self._repeats else ():
            self.named(arg)
        return signal

    def filled(self, tree: Node, values: Mapping[str, Node]) -> Node:
        """`tree`, with these `values` in place of its signals."""
        if isinstance(tree, Call):
            return self.of(tree.name, *(self.filled(arg, values) for arg in tree.args))
        return values[tree.name] if isinstance(tree, Signal) else Number(float(tree.value), True)

    def named(self, node: Node, name: str = "") -> Node:
        """`node`, which is to have a variable of its own."""
        self._wanted[node] = self._wanted.get(node) or name
        return node

    def statements(self, results: Mapping[str, Node], letter: str) -> Iterator[str]:
        """Assignments to each of `results`, after those to any variables that they still need."""
        uses = Counter(results.values())
        for signal, node in reversed(self._calls.items()):
            if uses[signal] and signal not in self._written:
                uses.update(node.args)
        trees = dict(self._written)
        for signal, node in self._calls.items():
            if uses[signal] and signal not in trees:
                trees[signal] = Call(node.name, tuple(trees.get(arg, arg) for arg in node.args))
                if signal in self._wanted or (uses[signal] > 1 and node.name not in _TESTS):
                    name = self._wanted.get(signal) or f"{letter}{next(self._numbers)}"
                    yield f"{name} = {_TEXT.write(trees[signal])}"
                    trees[signal] = self._written[signal] = Signal(name)
        for name, result in results.items():
            yield f"{name} = {_TEXT.write(trees.get(result, result))}"


def definition(name: str) -> Node:
    """The primitive `name` spelt with simpler ones, as a tree in `a` and `b`."""
    return expression(str(PRIMITIVES[name].definition))


def slope(name: str, side: int) -> Node:
    """The slope that a primitive declares by one argument, as a tree in `a`, `b` and `v`."""
    declared = PRIMITIVES[name].slopes[side]
    names = declared.__globals__ | {"math": np}  # whose functions take more than floats
    try:
        return _traced(FunctionType(declared.__code__, names, closure=declared.__closure__), ())
    except (TypeError, AttributeError):
        raise ValueError(
            f"The slope of {name} cannot be exported. Write it with arithmetic, `if` and the "
            "functions that are primitives."
        ) from None


def _traced(function: Callable[..., Any], answers: tuple[bool, ...]) -> Node:
    """What `function` computes if its first tests have these `answers`, and any after them."""
    asked: list[Node] = []

    def ask(test: Node) -> bool:
        asked.append(test)
        return len(asked) > len(answers) or answers[len(asked) - 1]

    result = _tree(function(*(_Tracer(Signal(letter), ask) for letter in "abv")))
    if len(asked) == len(answers):
        return result
    ways = (_traced(function, (*answers, answer)) for answer in (True, False))
    return call(CHOICE, asked[len(answers)], *ways)


@dataclass(eq=False)
class _Tracer(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for a number, and notes what is done with it."""

    tree: Node
    ask: Callable[[Node], bool]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any) -> Any:
        node = Call(_UFUNCS.get(ufunc.__name__, ufunc.__name__), tuple(map(_tree, args)))
        if node.name in _TESTS:
            return self.ask(node)
        return _Tracer(node, self.ask) if node.name in PRIMITIVES else NotImplemented

    def __bool__(self) -> bool:
        return self.ask(call("not_equal", self.tree, ZERO))


def _tree(value: Any) -> Node:
    return value.tree if isinstance(value, _Tracer) else Number(float(value), True)
